"""What it costs to add one document to datasets of several sizes, as the server does when it keeps.

    python benchmarks/small_adds.py 1000 10000 100000 > benchmarks/results/small-adds.json

It counts the bytes that the process reads and writes, on Linux, and its CPU time. The datasets have
entries but no shards, which an add of a new document never opens. The baseline keeps all entries in
`contents.json`, as format 5 did.
"""

import json
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from unittest import mock

import psutil

from doctta_platform.data.keeping import ServedDocument, keep
from doctta_platform.store import datasets
from doctta_platform.store.files import key_of
from doctta_platform.store.tenant import Tenant
from workload import machine

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.bills import NEW, bill
from support.typed_pages import typed_page

# Enough to take in two writes to the index.
_ADDS = 130


def served(seed: int) -> ServedDocument:
    """All have one name, as a scanner's files may."""
    return ServedDocument("scan.pdf", typed_page(bill(NEW, seed)[0], "scan"), b"{}")


def fill(tenant: Tenant, size: int, share: float) -> None:
    """Each batch is that share of what is left. Just over 0.8 leaves the most segments."""
    model, done = served(-1).arrival().entry(), 0
    while done < size:
        batch = range(done, done + max(int(share * (size - done)), 1))
        keys = {number: key_of(number) for number in batch}
        entries = [
            replace(model, id=f"scan-{key}", content_key=key, text_key=key, part=key, number=number)
            for number, key in keys.items()
        ]
        tenant.datasets.named("served").with_entries(entries, {})
        done = batch.stop


@contextmanager
def measured(adds: int, into: dict[str, float]) -> Iterator[None]:
    before, started = psutil.Process().io_counters(), time.process_time()
    yield
    after = psutil.Process().io_counters()
    into["cpu_ms"] = round(1000 * (time.process_time() - started) / adds, 1)
    into["kb_read"] = round((after.read_chars - before.read_chars) / adds / 1000)
    into["kb_written"] = round((after.write_chars - before.write_chars) / adds / 1000)


def cost_of_an_add(size: int, adds: int, share: float = 0.81) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        fill(tenant := Tenant.open(folder, "default"), size, share)
        with measured(adds, cost := dict[str, float]()):
            for seed in range(adds):
                assert keep(tenant, "served", [served(seed)])["added"] == 1
    return cost


def measure(size: int) -> dict[str, object]:
    with mock.patch.object(datasets, "_MOST_RECENT_ENTRIES", sys.maxsize):
        baseline = cost_of_an_add(size, adds=1, share=1)
    return {"documents": size, "indexed": cost_of_an_add(size, _ADDS), "one_list": baseline}


if __name__ == "__main__":
    cost_of_an_add(100, 2)  # So that no import is counted.
    runs = list(map(measure, map(int, sys.argv[1:])))
    print(json.dumps({"machine": machine(), "runs": runs}, indent=1))

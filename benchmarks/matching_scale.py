"""The matcher's time and memory on a small pile and on a large one: made-up bills, a tiny model.

    python benchmarks/matching_scale.py 1000 10000

A template has 20 documents, and a fifth of the pile has none, so templates grow with the pile.
"""

import json
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from random import Random
from string import ascii_lowercase

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.shards import UNLABELLED_COLUMNS, read_rows, write_shards
from doctta_platform.documents.tags import tag_set
from doctta_platform.hardware import tune_process
from doctta_platform.models.distributed import DistributedContext
from doctta_platform.models.tagger import Tagger
from doctta_platform.specs.fields import FieldSettings
from doctta_platform.specs.settings import BackboneSettings
from doctta_platform.store.runs import RunFolder
from doctta_platform.training.work_items import MatchTemplates
from doctta_platform.training.worker import Worker
from workload import machine

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.bills import FIELDS, bill
from support.encoders import write_tiny_encoder
from support.typed_pages import with_values

_VALUES = ("{number}", "{date:%Y-%m-%d}", "{due:%Y-%m-%d}", "{net:.2f}", "{total:.2f}")


def pile(count: int) -> Iterator[LabelledDocument]:
    for number in range(count):
        rng = Random(f"alone {number}" if number % 5 == 0 else number % (count // 20))
        keys = ["".join(rng.choices(ascii_lowercase, k=6)) for _ in range(3 * len(_VALUES))]
        lines = [" ".join(keys[n :: len(_VALUES)]) + f"    {one}" for n, one in enumerate(_VALUES)]
        yield with_values(bill("\n".join(lines), number)[0], f"{number:07d}")


def measure(count: int) -> dict:
    tune_process(threads=1)
    fields = {name: FieldSettings(type=kind) for name, kind in FIELDS.items()}
    with tempfile.TemporaryDirectory() as name:
        (model := Path(name, "model")).mkdir()
        (shards := Path(name, "pile")).mkdir()
        backbone = BackboneSettings(encoder=str(write_tiny_encoder(Path(name, "encoder"))))
        Tagger.from_pretrained(backbone, tag_set(fields), 0).configured(fields=fields).save(model)
        write_shards(pile(count), shards)
        files = {"target": sorted(shards.iterdir())}
        worker = Worker(
            lambda split: read_rows(files.get(split, []), UNLABELLED_COLUMNS),
            DistributedContext(),
            token_budget=4096,
        )
        started = time.process_time()
        found = worker.run(MatchTemplates(RunFolder(Path(name, "run")), model)).pile
    return {
        "documents": count,
        "found": str(found).partition(".")[0],
        "ms_a_document": round(1000 * (time.process_time() - started) / count, 1),
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
    }


if __name__ == "__main__":
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        few, many = pool.map(measure, map(int, sys.argv[1:3]))
    ratios = {f"{key}_vs_fewer": round(many[key] / few[key], 2) for key in list(few)[2:]}
    print(json.dumps({"machine": machine(), **ratios, "runs": [few, many]}, indent=1))

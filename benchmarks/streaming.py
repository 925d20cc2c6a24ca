"""Memory and time of `data add` and `adapt` with the store on S3, at 2,000 and 20,000 pages.

    python benchmarks/streaming.py

The real commands, a tiny model with random weights, and SeaweedFS on loopback. Linux only.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from doctta_platform.filesystem.paths import parse_path, walk
from doctta_platform.store.tenant import Tenant
from synthetic import random_pages, write_random_model
from workload import machine

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.s3 import seaweed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pages", type=int, nargs=2, default=[2000, 20000])
    sizes = parser.parse_args().pages
    with tempfile.TemporaryDirectory() as name, seaweed(Path(name, "s3")) as server:
        os.environ.update(server.environment, CUDA_VISIBLE_DEVICES="", RAY_ADDRESS="local")
        model = write_random_model(Path(name, "model"), width=32, layers=1)
        runs = [measure(Path(name), server.new_store(), model, pages) for pages in sizes]
    few, many = runs
    ratios = {
        command: {
            "memory_vs_fewer": {
                role: round(peak / few[command]["peak_mb"][role], 3)
                for role, peak in many[command]["peak_mb"].items()
            },
            "ms_for_each_further_page": round(
                1000 * (many[command]["seconds"] - few[command]["seconds"]) / (sizes[1] - sizes[0]),
                2,
            ),
        }
        for command in ("add", "adapt")
    }
    print(json.dumps({"machine": machine(), **ratios, "runs": runs}, indent=1))


def measure(folder: Path, store: str, model: Path, pages: int) -> dict:
    (inbox := folder / str(pages)).mkdir()
    for page in (labelled.document for labelled in random_pages(pages)):
        fields = {"id": page.id, "words": page.words, "bboxes": page.boxes}
        (inbox / f"{page.id}.json").write_text(json.dumps(fields))
    watched(store, "models", "import", model, "--name=tiny")
    add, _ = watched(store, "data", "add", "pages", inbox)
    stored = sum(file.size for file in walk(parse_path(store) / "tenants/default/datasets"))
    adapt, summary = watched(store, "adapt", "tiny", "--to=pages", "--set=adapt.epochs=1")
    (trial,) = summary["trials"]
    return {
        "pages": pages,
        "pages_predicted": pages_predicted(store, summary["job"]),
        "stored_bytes_a_page": stored // pages,
        "trial_seconds": round(trial["seconds"], 1),
        "add": add,
        "adapt": adapt,
    }


def pages_predicted(store: str, job: str) -> int:
    from doctta_platform.tasks.predictions import read_predictions

    run = Tenant.open(store, "default").job_of(job).trial_run(1)
    return sum(1 for _ in read_predictions(run.predictions()))


def watched(store: str, *arguments: object) -> tuple[dict, dict]:
    """Gives the command's seconds and peak resident memory, and its JSON."""
    command = ["-m", "doctta_platform", *map(str, arguments), f"--store={store}", "--json"]
    peaks, started = Counter[str](), time.perf_counter()
    with tempfile.TemporaryFile() as output:
        process = psutil.Popen([sys.executable, *command], stdout=output)
        while process.poll() is None:
            with suppress(psutil.Error):
                peaks |= megabytes_by_role(process)
            time.sleep(0.25)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        output.seek(0)
        seconds = round(time.perf_counter() - started, 1)
        return {"seconds": seconds, "peak_mb": dict(peaks)}, json.load(output)


def megabytes_by_role(driver: psutil.Process) -> Counter[str]:
    sizes = Counter({"driver": driver.memory_info().rss // 10**6})
    for child in driver.children(recursive=True):
        role = "worker" if child.name().startswith("ray::RayTrainW") else "other processes"
        sizes[role] += child.memory_info().rss // 10**6
    return sizes


if __name__ == "__main__":
    main()

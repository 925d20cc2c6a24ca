"""`data add`: its time for 40 scans beside the released code's, and its memory as pages grow.

    python benchmarks/adding.py speed     # needs FUNSD's images in DOCTTA_DATA, and a git checkout
    python benchmarks/adding.py memory

Each writes benchmarks/results/adding-<what>.json. Memory is measured on Linux only.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
RELEASED = "806c780"
KINDS = ["jsonl", "folder"]
WORDS = ["invoice", "total", "date", "order", "paper", "ink", "north", "depot", "net", "tax"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["speed", "memory"])
    parser.add_argument("--scans", type=int, default=40)
    parser.add_argument("--pages", type=int, nargs=2, default=[10_000, 100_000])
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--output", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if options.what == "speed":
            found = speed(Path(name), options.scans)
        else:
            found = {kind: memory(Path(name), kind, options.pages) for kind in options.kinds}
    text = json.dumps({"processor": processor(), "cores": psutil.cpu_count(), **found}, indent=1)
    output = options.output or ROOT / "benchmarks" / "results" / f"adding-{options.what}.json"
    output.write_text(text + "\n")
    print(text)


def speed(folder: Path, scans: int) -> dict:
    images = sorted(Path(os.environ["DOCTTA_DATA"], "funsd/testing_data/images").glob("*.png"))
    (inbox := folder / "scans").mkdir()
    for image in images[:scans]:
        shutil.copy(image, inbox)
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASED, "platform"])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    # Ours goes first, so it is the one that finds the libraries and OCR's models uncached.
    runs = {
        name: add(code / "platform", inbox, folder / name)
        for name, code in [("ours", ROOT), ("released", folder)]
    }
    assert {run["pages_by_ocr"] for run in runs.values()} == {scans}
    ratio = runs["released"]["seconds"] / runs["ours"]["seconds"]
    return {"scans": scans, "vs_released": round(ratio, 2), **runs}


def memory(folder: Path, kind: str, sizes: list[int]) -> dict:
    runs = []
    for pages in sizes:
        (inbox := folder / "inbox").mkdir()
        rows = (json.dumps(tiny_page(number)) for number in range(pages))
        if kind == "jsonl":
            with (inbox / "pages.jsonl").open("w") as stream:
                stream.writelines(f"{row}\n" for row in rows)
        else:
            for number, row in enumerate(rows):
                (inbox / f"{number:06d}.json").write_text(row)
        runs.append(add(ROOT / "platform", inbox, folder / f"{kind}-{pages}"))
        assert runs[-1]["pages"] == pages
        print(kind, runs[-1], file=sys.stderr)
        shutil.rmtree(inbox)
    few, many = runs
    ratios = {key: round(many[key] / few[key], 2) for key in ("peak_mb", "command_peak_mb")}
    return {"vs_fewer": ratios, "runs": runs}


def tiny_page(number: int) -> dict:
    words = [str(number), *random.Random(number).choices(WORDS, k=4)]
    boxes = [[100 * place, 50, 100 * place + 80, 70] for place in range(len(words))]
    return {"id": f"page-{number}", "words": words, "bboxes": boxes}


def add(code: Path, inbox: Path, store: Path) -> dict:
    """`peak_mb` adds up the resident memory of the command and of all that it starts."""
    command = ["-m", "doctta_platform", "data", "add", "pages", inbox, f"--store={store}", "--json"]
    variables = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    peak, own_peak, started = 0, 0, time.perf_counter()
    with tempfile.TemporaryFile() as output:
        process = psutil.Popen(
            [sys.executable, *command], stdout=output, env=variables | {"PYTHONPATH": str(code)}
        )
        while process.poll() is None:
            with suppress(psutil.Error, OSError, IndexError):
                own_peak = highest_resident(process)
                family = [process, *process.children(recursive=True)]
                peak = max(peak, own_peak, sum(one.memory_info().rss for one in family))
            time.sleep(0.2)
        seconds = time.perf_counter() - started
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        output.seek(0)
        added = json.load(output)
    return {
        "seconds": round(seconds, 1),
        "peak_mb": peak // 10**6,
        "command_peak_mb": own_peak // 10**6,
        **{key: added[key] for key in ("pages", "pages_by_ocr", "words")},
    }


def highest_resident(process: psutil.Process) -> int:
    """The kernel's own record, which misses no short peak."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def processor() -> str:
    with suppress(OSError):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        return next((line.partition(": ")[2] for line in lines if "model name" in line), "")
    return ""


if __name__ == "__main__":
    main()

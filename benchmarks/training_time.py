"""`train` on 60 real forms labelled from a CSV, from start to end, beside an earlier release's.

    python benchmarks/training_time.py OTHER/.venv/bin/doctta-platform

It needs DOCTTA_DATA. The defaults were chosen on other templates than this one.
"""

import argparse
import csv
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import vrdu

RESULT = Path(__file__).parent / "results" / "training-time.json"
TEMPLATE, TRAINING, HELD_OUT = "amendment", 60, 150


def measure(executable, folder, types):
    """Each side reads the same files into a store of its own."""
    store = tempfile.mkdtemp(dir=folder)

    def run(*arguments):
        command = [executable, *map(str, arguments), f"--store={store}", "--json"]
        return json.loads(subprocess.check_output(command))

    fields = [f"--field={name}={kind}" for name, kind in types.items()]
    run("data", "add", "forms", folder / "forms", *fields, f"--locale={vrdu.LOCALE}")
    started = time.perf_counter()
    trained = run("train", "forms")
    seconds = time.perf_counter() - started
    (outcome,) = Path(store).rglob("source-training/outcome.json")
    results = run("predict", "forms", *sorted((folder / "held-out").glob("*.tsv")))
    return {
        "seconds": round(seconds),
        "epochs": len(json.loads(outcome.read_bytes())["epochs"]),
        "validation_f1": trained["score"],
        "counts": counts(results, folder / "held-out" / "values.csv", types),
    }


def counts(results, values, types):
    """For each form: values right, given and true. Neither side's own scoring is used."""

    def plain(text):
        return re.sub(r"[\W_]", "", str(text).lower())

    with values.open(encoding="utf-8", newline="") as stream:
        rows = {Path(row.pop("file")).stem: row for row in csv.DictReader(stream)}
    found = []
    for result in results:
        true = {(name, plain(cell)) for name, cell in rows[result["document"]].items() if cell}
        given = {
            (name, plain(value["normalised" if name in types else "raw"]))
            for name, value in result["fields"].items()
            if value
        }
        found.append([len(given & true), len(given), len(true)])
    return found


def value_f1(forms):
    right, given, true = np.moveaxis(np.sum(forms, axis=-2), -1, 0)
    return 200 * right / (given + true)


def processor():
    name = re.search(r"model name\s*: (.*)", text := Path("/proc/cpuinfo").read_text())[1]
    flags = [flag for flag in ("avx2", "avx512f", "avx512_bf16") if f" {flag} " in text]
    return {"name": name, "cores": len(os.sched_getaffinity(0)), "flags": flags}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("released", help="The earlier release's executable.")
    executables = {
        "ours": Path(sys.executable).with_name("doctta-platform"),
        "released": parser.parse_args().released,
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        types = vrdu.write(folder / "forms", "registration", TEMPLATE, TRAINING)
        vrdu.write(folder / "held-out", "registration", TEMPLATE, HELD_OUT, offset=TRAINING)
        sides = {side: measure(one, folder, types) for side, one in executables.items()}

    ours, released = (np.array(side.pop("counts")) for side in sides.values())
    draws = np.random.default_rng(0).integers(HELD_OUT, size=(2000, HELD_OUT))
    interval = np.percentile(value_f1(ours[draws]) - value_f1(released[draws]), [2.5, 97.5])
    result = {
        "processor": processor(),
        "seed": 0,
        "ours": sides["ours"] | {"value_f1": round(value_f1(ours), 2)},
        "released": sides["released"] | {"value_f1": round(value_f1(released), 2)},
        "speed_vs_released": round(sides["released"]["seconds"] / sides["ours"]["seconds"], 2),
        "value_f1_change_95": interval.round(2).tolist(),
    }
    RESULT.write_text(json.dumps(result, indent=2) + "\n")
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()

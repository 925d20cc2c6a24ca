"""Whole sweeps from a trained source model: our command beside the plain nesting."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean

import yaml

from doctta_platform.data.benchmarks.splits import write_splits
from doctta_platform.progress import Progress
from doctta_platform.specs.data import SplitFiles
from doctta_platform.specs.job import JobSpec
from doctta_platform.store.tenant import Tenant
from plain_sweep import plain_sweep
from workload import Workload, own_process


def measure_sweep(workload: Workload) -> dict[str, object]:
    # Early stopping is off, so that both sides do the same training.
    spec = _changed(workload.spec, "search", stop_below=100)
    ours, plain = _both_sweeps(workload, spec, plain_trials=spec.search.trials)
    pairs = zip(ours["trials"], plain["trials"], strict=True)
    differences = [a["target"] - b["target"] for a, b in pairs if a["target"] is not None]
    return {
        "sweep_vs_plain": plain["seconds"] / ours["seconds"],
        "sweep": {"ours": ours, "plain": plain, "mean_f1_difference": mean(differences)},
    }


def measure_overhead(workload: Workload) -> dict[str, object]:
    """Trials of no epochs, which still load the model, validate it, tag the target and save it.

    Tagging the whole target is the same arithmetic on both sides and no overhead, so the main
    figure has a target of one page.
    """
    idle = _changed(workload.spec, "adapt", epochs=0)
    with tempfile.TemporaryDirectory() as folder:
        lists = {}
        for split, dataset in workload.splits.by_name().items():
            ids = sorted(dataset.ids())
            lists[split] = f"{folder}/{split}.txt"
            Path(lists[split]).write_text("\n".join(ids[:1] if split == "target" else ids))
        one_page = _seconds_a_trial(
            workload, _changed(idle, "data", split_files=SplitFiles(**lists))
        )
    whole_target = _seconds_a_trial(workload, idle)
    return {
        "overhead_vs_plain": one_page["plain"] / one_page["ours"],
        "overhead_and_tagging_vs_plain": whole_target["plain"] / whole_target["ours"],
        "seconds_an_empty_trial": {"one_page": one_page, "whole_target": whole_target},
    }


def _seconds_a_trial(workload: Workload, spec: JobSpec) -> dict[str, float]:
    """From the end of the first trial to the end of the last, so that start-up is in neither."""
    seconds = {}
    for side, sweep in zip(("ours", "plain"), _both_sweeps(workload, spec, 3), strict=True):
        ends = sorted(trial["ended"] for trial in sweep["trials"])
        seconds[side] = (ends[-1] - ends[0]) / (len(ends) - 1)
    return seconds


def _both_sweeps(workload: Workload, spec: JobSpec, plain_trials: int) -> tuple[dict, dict]:
    """Each is timed from the start of its process to its end."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        store = workload.store_with_source(folder / "store")
        (folder / "job.yaml").write_text(yaml.safe_dump(spec.as_job_file()))
        command = [sys.executable, "-m", "doctta_platform", "sweep", folder / "job.yaml", "--json"]
        started = time.perf_counter()
        summary = json.loads(subprocess.check_output([*command, "--store", store]))
        ours = {"seconds": time.perf_counter() - started, "trials": summary["trials"]}
        records = sorted((Path(summary["report"]).parent / "trials").glob("*.json"))
        for trial, record in zip(ours["trials"], records, strict=True):
            trial["ended"] = record.stat().st_mtime

        splits = write_splits(spec.data, Tenant.open(str(store), "default"), Progress())
        points = [trial["params"] for trial in ours["trials"][:plain_trials]]
        started = time.perf_counter()
        with own_process() as process:
            arguments = (spec, splits, workload.source_model, points, folder)
            trials = process.submit(plain_sweep, *arguments).result()
        return ours, {"seconds": time.perf_counter() - started, "trials": trials}


def _changed(spec: JobSpec, section: str, **values: object) -> JobSpec:
    return spec.model_copy(update={section: getattr(spec, section).model_copy(update=values)})

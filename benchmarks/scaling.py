"""Time and peak memory at 1, 10 and 100 times the pages, with a tiny model. Linux only."""

import os
import re
import tempfile
import time
from pathlib import Path

import psutil

from doctta_platform.store.shard_sets import ShardSet
from doctta_platform.store.tenant import Tenant
from synthetic import random_pages, write_random_model
from workload import own_process

PAGES = (50, 500, 5000)


def measure_scaling() -> dict[str, object]:
    stages: dict[str, list[dict]] = {"writing": [], "predicting": [], "adapting": []}
    with tempfile.TemporaryDirectory() as name:
        model = write_random_model(Path(name, "model"), width=32, layers=1)
        for pages in PAGES:
            folder = Path(name, str(pages))
            with own_process() as process:
                dataset, writing = process.submit(write, folder, pages).result()
                on_worker = process.submit(predict_and_adapt, folder, dataset, model).result()
            for runs, (seconds, megabytes) in zip(
                stages.values(), (writing, *on_worker), strict=True
            ):
                runs.append({"pages": pages, "ms_a_page": 1000 * seconds / pages, "mb": megabytes})
    return {
        "scaling": {
            stage: {
                "time_a_page_at_100x_vs_10x": runs[2]["ms_a_page"] / runs[1]["ms_a_page"],
                "memory_vs_1x": max(run["mb"] for run in runs) / runs[0]["mb"],
                "runs": runs,
            }
            for stage, runs in stages.items()
        }
    }


def write(folder: Path, pages: int) -> tuple[ShardSet, tuple[float, float]]:
    started = time.perf_counter()
    dataset = Tenant.open(str(folder), "default").shard_sets.write("pages", random_pages(pages))
    return dataset, (time.perf_counter() - started, _peak_megabytes(os.getpid()))


def predict_and_adapt(folder: Path, target: ShardSet, model: Path) -> list[tuple[float, float]]:
    """On a real Ray Train worker fed by Ray Data. Predicting includes reading and encoding."""
    from doctta_platform.cluster.capacity import place
    from doctta_platform.cluster.pool import warm_pool
    from doctta_platform.cluster.session import ray_session
    from doctta_platform.cluster.worker_group import WorkerGroupConfig
    from doctta_platform.specs.job import ResourceSettings
    from doctta_platform.specs.methods import DocTTASettings
    from doctta_platform.store.runs import RunFolder
    from doctta_platform.training.work_items import Adapt, Evaluate

    validation = Tenant.open(str(folder), "default").shard_sets.write("check", random_pages(2))
    shards = {"target": target.shards, "validation": validation.shards}
    run, resources = RunFolder(folder / "run"), ResourceSettings()
    results = []
    with ray_session(None, folder / "ray.log") as session:
        placement = place(resources, trials=1, pages=1, nodes=session.nodes())
        plan = WorkerGroupConfig(placement, resources.token_budget, session.scratch, private=True)
        with warm_pool(plan, shards) as pool:
            for order in (
                Evaluate(run, model),
                Adapt(run, model, DocTTASettings(epochs=1), seed=0),
            ):
                seconds = pool.run(order).seconds
                family = psutil.Process().children(recursive=True)
                (worker,) = (one for one in family if one.name().startswith("ray::RayTrainW"))
                results.append((seconds, _peak_megabytes(worker.pid)))
    return results


def _peak_megabytes(pid: int) -> float:
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1000

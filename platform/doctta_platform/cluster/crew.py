"""A crew: one long-lived Ray Train run, whose workers take orders until told to stop.

A new Train run for each trial costs more than the training that it carries.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import ray

from doctta_platform.cluster.capacity import READER_CPUS, Placement
from doctta_platform.documents.shards import SCHEMA, UNLABELLED_COLUMNS, Row
from doctta_platform.training.orders import Split

_PROGRESS_SECONDS = 0.5


@dataclass(frozen=True)
class CrewPlan:
    shards: dict[Split, list[Path]]
    placement: Placement
    token_budget: int
    scratch: Path
    private: bool
    """On our own local Ray, where nothing should listen beyond loopback."""


def run_crew(plan: CrewPlan, name: str, dispatcher: Any) -> None:
    """Runs as a Ray task, so the driver loads no torch, and ending the task ends the crew."""
    from ray.train import DataConfig, RunConfig, ScalingConfig
    from ray.train.torch import TorchConfig, TorchTrainer

    from doctta_platform.cluster.loopback import LoopbackTorchConfig

    placement = plan.placement
    TorchTrainer(
        partial(_take_orders, plan, dispatcher),
        torch_config=LoopbackTorchConfig(rendezvous=plan.scratch / f"{name}.rendezvous")
        if plan.private
        else TorchConfig(),
        scaling_config=ScalingConfig(
            num_workers=placement.workers,
            use_gpu=placement.gpus > 0,
            resources_per_worker={"CPU": placement.booked_cpus}
            | ({"GPU": placement.gpus} if placement.gpus else {}),
        ),
        run_config=RunConfig(name=name, storage_path=str(plan.scratch)),
        datasets={split: _dataset(split, files) for split, files in plan.shards.items()},
        # Ray's own split drops remainders and has no fixed order. Each worker reads every shard
        # and takes its part of each batch instead.
        dataset_config=DataConfig(datasets_to_split=[]),
    ).fit()


def _dataset(split: Split, files: list[Path]) -> Any:
    import ray.data

    # The target's labels never leave its files.
    columns = UNLABELLED_COLUMNS if split == "target" else SCHEMA.names
    paths = [str(file) for file in files]
    shards = ray.data.read_parquet(
        paths, num_cpus=READER_CPUS, concurrency=1, override_num_blocks=len(paths)
    )
    return shards.select_columns(columns)


def _take_orders(plan: CrewPlan, dispatcher: Any) -> None:
    import ray.train.torch

    from doctta_platform.training.hardware import tune_process
    from doctta_platform.training.team import Team
    from doctta_platform.training.worker import Worker

    tune_process(plan.placement.threads)
    context = ray.train.get_context()
    team = Team(context.get_world_rank(), context.get_world_size(), ray.train.torch.get_device())
    worker = Worker(_rows, team, plan.token_budget)
    reported_at = 0.0

    def report(name: str, done: float) -> None:
        nonlocal reported_at
        if team.leads and time.monotonic() - reported_at > _PROGRESS_SECONDS:
            reported_at = time.monotonic()
            dispatcher.note_progress.remote(name, done)

    while True:
        order: Any = team.gather(ray.get(dispatcher.take.remote()) if team.leads else None)[0]
        if order == "stop":
            return
        if order != "idle":
            outcome = worker.carry_out(order, partial(report, order.run.name))
            if team.leads:
                ray.get(dispatcher.answer.remote(order.run.name, outcome))


def _rows(split: Split) -> Iterator[Row]:
    shard = ray.train.get_dataset_shard(split)
    for batch in shard.iter_batches(batch_size=64, batch_format="pyarrow"):
        yield from batch.to_pylist()

"""A crew: one long-lived Ray Train run, whose workers take orders until told to stop.

A new Train run for each trial costs more than the training that it carries.
"""

import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import ray

from doctta_platform.cluster.capacity import Placement
from doctta_platform.cluster.feed import Feed

_PROGRESS_SECONDS = 0.5


@dataclass(frozen=True)
class CrewPlan:
    placement: Placement
    token_budget: int
    scratch: Path
    private: bool
    """On our own local Ray, where nothing should listen beyond loopback."""


def run_crew(plan: CrewPlan, name: str, dispatcher: Any) -> None:
    """Runs as a Ray task, so the driver loads no torch, and ending the task ends the crew."""
    from ray.train import RunConfig, ScalingConfig
    from ray.train.torch import TorchConfig, TorchTrainer

    from doctta_platform.cluster.loopback import LoopbackTorchConfig

    # Workers book their CPUs only once Ray Data has no more use for them.
    feed = ray.get(dispatcher.feed.remote())
    placement = plan.placement
    TorchTrainer(
        partial(_take_orders, plan, feed, dispatcher),
        torch_config=LoopbackTorchConfig(rendezvous=plan.scratch / f"{name}.rendezvous")
        if plan.private
        else TorchConfig(),
        scaling_config=ScalingConfig(
            num_workers=placement.workers,
            use_gpu=placement.gpus > 0,
            resources_per_worker={"CPU": placement.threads}
            | ({"GPU": placement.gpus} if placement.gpus else {}),
        ),
        run_config=RunConfig(name=name, storage_path=str(plan.scratch)),
    ).fit()


def _take_orders(plan: CrewPlan, feed: Feed, dispatcher: Any) -> None:
    import ray.train.torch

    from doctta_platform.training.hardware import tune_process
    from doctta_platform.training.team import Team
    from doctta_platform.training.worker import Worker

    tune_process(plan.placement.threads)
    context = ray.train.get_context()
    team = Team(context.get_world_rank(), context.get_world_size(), ray.train.torch.get_device())
    worker = Worker(feed.rows, team, plan.token_budget)
    reported_at = 0.0

    def report(run: Path, done: float) -> None:
        nonlocal reported_at
        if team.leads and time.monotonic() - reported_at > _PROGRESS_SECONDS:
            reported_at = time.monotonic()
            dispatcher.note_progress.remote(run, done)

    while True:
        order: Any = team.gather(ray.get(dispatcher.take.remote()) if team.leads else None)[0]
        if order == "stop":
            return
        if order != "idle":
            outcome = worker.carry_out(order, partial(report, order.run.path))
            if team.leads:
                ray.get(dispatcher.answer.remote(order.run.path, outcome))

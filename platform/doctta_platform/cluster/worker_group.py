"""One long-lived Ray Train run, whose workers take work items until told to stop.

A new Train run for each trial costs more than the training that it carries. A group's processes
belong to one job and end with it, so they carry nothing from one tenant to another.
"""

import os
import time
import traceback
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from doctta_platform.cluster.capacity import Placement
from doctta_platform.cluster.streaming import ShardStream
from doctta_platform.errors import cause_of
from doctta_platform.training.work_items import RunProgress

_PROGRESS_SECONDS = 0.5
_A_WEEK = 7 * 24 * 3600


@dataclass(frozen=True)
class WorkerGroupConfig:
    placement: Placement
    token_budget: int
    scratch: Path
    private: bool
    """On our own local Ray, where nothing should listen beyond loopback."""


def run_worker_group(
    config: WorkerGroupConfig, stream: ShardStream, name: str, dispatcher: Any
) -> None:
    """Runs as a Ray task, so the driver loads no torch, and ending the task ends the group."""
    # After its usual minute Train asks anew, and so goes to the back of the cluster's queue.
    os.environ["RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S"] = str(_A_WEEK)
    from ray.train import RunConfig, ScalingConfig
    from ray.train.torch import TorchConfig, TorchTrainer

    from doctta_platform.cluster.loopback import LoopbackTorchConfig

    placement = config.placement
    TorchTrainer(
        partial(_work_loop, config, stream, name, dispatcher),
        torch_config=LoopbackTorchConfig(rendezvous=config.scratch / f"{name}.rendezvous")
        if config.private
        else TorchConfig(),
        scaling_config=ScalingConfig(
            num_workers=placement.workers,
            use_gpu=placement.gpus > 0,
            resources_per_worker={"CPU": placement.threads}
            | ({"GPU": placement.gpus} if placement.gpus else {}),
        ),
        run_config=RunConfig(name=name, storage_path=str(config.scratch)),
    ).fit()


def _work_loop(config: WorkerGroupConfig, stream: ShardStream, name: str, dispatcher: Any) -> None:
    import ray.train.torch

    from doctta_platform.hardware import tune_process
    from doctta_platform.models.distributed import DistributedContext
    from doctta_platform.store.runs import RunResult
    from doctta_platform.training.worker import Worker, memory_shortage

    tune_process(config.placement.threads)
    train = ray.train.get_context()
    context = DistributedContext(
        train.get_world_rank(), train.get_world_size(), ray.train.torch.get_device()
    )
    worker = Worker(partial(stream.rows, context), context, config.token_budget)
    reported_at = 0.0

    def report(progress: RunProgress) -> None:
        nonlocal reported_at
        if context.is_main and time.monotonic() - reported_at > _PROGRESS_SECONDS:
            reported_at = time.monotonic()
            dispatcher.note_progress.remote(name, progress)

    while True:
        item: Any = context.gather(
            ray.get(dispatcher.take.remote(name)) if context.is_main else None
        )[0]
        if item == "stop":
            return
        if item == "idle":
            continue
        try:
            outcome = worker.run(item, report)
        except Exception as error:
            if shortage := memory_shortage(error):
                ray.get(dispatcher.answer.remote(name, RunResult(failure=shortage)))
            elif not _is_lost_peer(error):
                # The store's fault or ours, not the trial's. Another group would fare no better.
                traceback.print_exc()
                ray.get(dispatcher.fail.remote(cause_of(error)))
            raise
        if context.is_main:
            ray.get(dispatcher.answer.remote(name, outcome))


def _is_lost_peer(error: BaseException) -> bool:
    """Another process died: a worker of this group, or one of Ray Data's."""
    from ray.exceptions import RayError, RayTaskError
    from torch.distributed import DistError

    if isinstance(error, RayTaskError):
        error = error.cause
    # Gloo raises plain RuntimeErrors, which name its source files.
    is_gloos = type(error) is RuntimeError and "gloo" in str(error).lower()
    return is_gloos or isinstance(error, DistError | RayError)

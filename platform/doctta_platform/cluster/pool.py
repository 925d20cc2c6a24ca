"""A job's warm worker groups on Ray Train, as its driver sees them."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from doctta_platform.cluster import compat
from doctta_platform.cluster.capacity import on_this_node
from doctta_platform.cluster.dispatcher import Dispatcher
from doctta_platform.cluster.streaming import ShardStream
from doctta_platform.cluster.worker_group import WorkerGroupConfig, run_worker_group
from doctta_platform.errors import JobFailedError, cause_of
from doctta_platform.store.runs import RunResult
from doctta_platform.training.pool import Pool, PoolStatus, Shards
from doctta_platform.training.work_items import WorkItem

_RELEASE_SECONDS = 20


@dataclass(frozen=True)
class RayPool(Pool):
    """Can be sent to other Ray processes."""

    dispatcher: Any
    concurrency: int
    scratch: Path

    def run(self, item: WorkItem) -> RunResult:
        result: RunResult = _get(self.dispatcher.submit.remote(item))
        return result

    def fail(self, reason: str) -> None:
        self.dispatcher.fail.remote(reason)

    def status(self) -> PoolStatus:
        status: PoolStatus = _get(self.dispatcher.status.remote(), timeout=1)
        return status


@contextmanager
def warm_pool(config: WorkerGroupConfig, shards: Shards) -> Iterator[RayPool]:
    others, groups = compat.own_placement_groups(), config.placement.groups
    actor = ray.remote(num_cpus=0, label_selector=on_this_node())(Dispatcher)
    dispatcher: Any = actor.remote(partial(_start_group, config, ShardStream(shards)), groups)
    try:
        dispatcher.warm_up.remote()
        yield RayPool(dispatcher, groups, config.scratch)
    finally:
        # Its groups end with it. A private Ray ends with the job, and takes them all along.
        if not config.private:
            ray.kill(dispatcher)
            _await_release(compat.own_placement_groups() - others)


def _await_release(placement_groups: set[str]) -> None:
    """The next job sizes its threads by the CPUs that are free, so ours must show as free."""
    deadline = time.monotonic() + _RELEASE_SECONDS
    # A node lists resources named after each group for as long as it holds CPUs for it.
    while time.monotonic() < deadline and any(
        name.rpartition("_")[2] in placement_groups for name in ray.cluster_resources()
    ):
        time.sleep(0.05)


def _start_group(config: WorkerGroupConfig, stream: ShardStream, name: str) -> Any:
    # A process of its own for each group, which nothing later gets.
    start = ray.remote(num_cpus=0, max_retries=0, max_calls=1, label_selector=on_this_node())
    dispatcher = ray.get_runtime_context().current_actor
    return start(run_worker_group).remote(config, stream, name, dispatcher)


def _get(reference: Any, timeout: float | None = None) -> Any:
    try:
        return ray.get(reference, timeout=timeout)
    except RayError as error:
        cause = error.cause if isinstance(error, RayTaskError) else error
        raise JobFailedError(cause_of(cause)) from None

"""A job's warm crews, as its driver sees them."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from doctta_platform.cluster.capacity import on_this_node
from doctta_platform.cluster.dispatcher import Dispatcher, PoolStatus
from doctta_platform.cluster.streaming import ShardStream
from doctta_platform.cluster.worker_group import WorkerGroupConfig, run_worker_group
from doctta_platform.errors import JobFailedError
from doctta_platform.filesystem.paths import StorePath
from doctta_platform.specs.data import Split
from doctta_platform.store.runs import RunResult
from doctta_platform.training.work_items import WorkItem

_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class Pool:
    """Can be sent to other Ray processes."""

    dispatcher: Any
    groups: int

    def run(self, item: WorkItem) -> RunResult:
        """Blocks until a crew has done it."""
        try:
            outcome: RunResult = ray.get(self.dispatcher.submit.remote(item))
        except RayError as error:
            cause = error.cause if isinstance(error, RayTaskError) else error
            raise JobFailedError(str(cause).strip().splitlines()[0]) from None
        return outcome

    def fail(self, reason: str) -> None:
        """Whoever waits for an order gets this as an error."""
        self.dispatcher.fail.remote(reason)

    @contextmanager
    def watched(self, look: Callable[[PoolStatus], None]) -> Iterator[None]:
        """Call back twice a second, from another thread."""
        finished = threading.Event()

        def poll() -> None:
            while not finished.wait(_POLL_SECONDS):
                with suppress(RayError, OSError):
                    look(ray.get(self.dispatcher.snapshot.remote(), timeout=1))

        thread = threading.Thread(target=poll, daemon=True)
        thread.start()
        try:
            yield
        finally:
            finished.set()
            thread.join(timeout=5)


@contextmanager
def warm_pool(plan: WorkerGroupConfig, shards: dict[Split, list[StorePath]]) -> Iterator[Pool]:
    actor = ray.remote(num_cpus=0, label_selector=on_this_node())(Dispatcher)
    dispatcher: Any = actor.remote(
        partial(_start_group, plan, ShardStream(shards)), plan.placement.groups
    )
    try:
        dispatcher.warm_up.remote()
        yield Pool(dispatcher, plan.placement.groups)
    finally:
        # Its crews end with it. A private Ray ends with the job, and takes them all along.
        if not plan.private:
            ray.kill(dispatcher)


def _start_group(plan: WorkerGroupConfig, stream: ShardStream, name: str) -> Any:
    # A process of its own for each crew, which nothing later gets.
    start = ray.remote(num_cpus=0, max_retries=0, max_calls=1, label_selector=on_this_node())
    return start(run_worker_group).remote(
        plan, stream, name, ray.get_runtime_context().current_actor
    )

"""A job's warm crews, as its driver sees them."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from doctta_platform.cluster.crew import CrewPlan, run_crew
from doctta_platform.cluster.dispatcher import Dispatcher
from doctta_platform.cluster.feed import read_shards
from doctta_platform.errors import JobFailedError
from doctta_platform.training.orders import Order, Outcome, Split

_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class Pool:
    """Can be sent to other Ray processes."""

    dispatcher: Any
    crews: int

    def carry_out(self, order: Order) -> Outcome:
        """Blocks until a crew has done it."""
        try:
            outcome: Outcome = ray.get(self.dispatcher.submit.remote(order))
        except RayError as error:
            cause = error.cause if isinstance(error, RayTaskError) else error
            raise JobFailedError(str(cause).strip().splitlines()[0]) from None
        return outcome

    @contextmanager
    def watched(self, on_progress: Callable[[dict[Path, float]], None]) -> Iterator[None]:
        """Call back, from another thread, with the share done of each order under way."""
        finished = threading.Event()

        def poll() -> None:
            while not finished.wait(_POLL_SECONDS):
                with suppress(RayError):
                    on_progress(ray.get(self.dispatcher.progress.remote(), timeout=1))

        thread = threading.Thread(target=poll, daemon=True)
        thread.start()
        try:
            yield
        finally:
            finished.set()
            thread.join()


@contextmanager
def warm_pool(plan: CrewPlan, shards: dict[Split, list[Path]]) -> Iterator[Pool]:
    dispatcher: Any = ray.remote(num_cpus=0)(Dispatcher).remote()
    # A process of its own for each crew, which a later job never gets.
    start = ray.remote(num_cpus=0, max_retries=0, max_calls=1)(run_crew)
    names = [f"crew-{number}" for number in range(plan.placement.crews)]
    crews = [start.remote(plan, name, dispatcher) for name in names]
    try:
        dispatcher.set_feed.remote(read_shards(shards))
        dispatcher.watch.remote(crews)
        yield Pool(dispatcher, len(crews))
        if not plan.private:
            # On a shared cluster, hand the resources back before the next job counts them.
            dispatcher.stop.remote(len(crews))
            ray.wait(crews, num_returns=len(crews), timeout=30)
    finally:
        # A private Ray ends with the job, and takes its crews along.
        if not plan.private:
            ray.kill(dispatcher)
            for crew in crews:
                ray.cancel(crew, force=True)

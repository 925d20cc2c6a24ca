"""A job's workers: within the tenant's quotas, in this process or on Ray."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace

from doctta_platform.cluster.capacity import Node, Placement, place
from doctta_platform.cluster.session import local_node, ray_session
from doctta_platform.errors import JobFailedError
from doctta_platform.filesystem.paths import children
from doctta_platform.jobs.attempt import Attempt
from doctta_platform.specs.job import ResourceSettings
from doctta_platform.store.job_state import StoppedError
from doctta_platform.store.queue import Ticket
from doctta_platform.training.pool import InProcessPool, Pool, PoolStatus, Shards

_QUEUE_SECONDS = 2
_USUAL_START_SECONDS = 45


@dataclass(frozen=True)
class Demand:
    resources: ResourceSettings
    trials: int
    """How many work items could run at once."""
    pages: int
    """The fewest that a work item has to share among its workers."""
    shards: Shards
    """All that the workers may read."""


def runs_in_process(demand: Demand, address: str | None) -> bool:
    """Ray takes longer to start than a small job to run, and gives one worker nothing."""
    return not address and demand.trials == demand.resources.workers_per_trial == 1


@contextmanager
def worker_pool(demand: Demand, attempt: Attempt) -> Iterator[Pool]:
    address, log, budget = attempt.address, attempt.stored_ray_log, demand.resources.token_budget
    with ExitStack() as stack:
        # A private Ray starts only when the job's turn has come.
        placement = None if address else _admitted(demand, attempt, lambda: [local_node()])
        pool: Pool
        if placement and runs_in_process(demand, address):
            attempt.note(f"Running {placement}, in this process")
            pool = InProcessPool(demand.shards, placement.threads, placement.gpus > 0, budget)
            stack.enter_context(closing(pool))
        else:
            attempt.stage("Starting Ray")
            from doctta_platform.cluster.pool import warm_pool
            from doctta_platform.cluster.worker_group import WorkerGroupConfig

            session = stack.enter_context(ray_session(address, attempt.ray_log))
            placement = placement or _admitted(demand, attempt, session.nodes)
            attempt.note(f"Running {placement}. Ray's log: {log}")
            config = WorkerGroupConfig(placement, budget, session.scratch, private=not address)
            pool = stack.enter_context(warm_pool(config, demand.shards))
        stack.enter_context(pool.watched(_Monitor(pool, placement, attempt)))
        try:
            yield pool
        except JobFailedError as error:
            has_log = error.__cause__ or not isinstance(pool, InProcessPool)
            message = f"{error} (finished work is kept{f'; see {log}' if has_log else ''})"
            raise JobFailedError(message) from error.__cause__


def _admitted(demand: Demand, attempt: Attempt, nodes: Callable[[], list[Node]]) -> Placement:
    """Waits for room under the tenant's quotas. What can never fit is refused at once."""
    tenant = attempt.tenant
    alone = not attempt.address or len(children(tenant.store / "tenants")) == 1

    def placed(trials: int) -> Placement:
        usable = [replace(one, gpus=0) for one in nodes()] if tenant.quotas().gpus == 0 else nodes()
        return place(demand.resources, trials, demand.pages, usable, alone)

    wanted = placed(demand.trials)
    ticket = Ticket(attempt.fence.job, attempt.fence.token, wanted.groups, wanted.gpus_a_trial)
    told = ""
    while not (answer := tenant.queue.ask(ticket, tenant.quotas()))[0]:
        if answer[1] != told:
            attempt.stage(f"Queued: {(told := answer[1])}")
            attempt.accept("queued")
        attempt.pause(_QUEUE_SECONDS)
    attempt.accept("running")

    def keep_place() -> None:
        """A ticket lapses while its driver is silent, as when a laptop sleeps."""
        granted = answer[0]
        if tenant.queue.ask(replace(ticket, wanted=granted), tenant.quotas())[0] < granted:
            raise StoppedError("its driver fell silent, and its quota went to another job")

    attempt.keep_place = keep_place
    return placed(answer[0])


class _Monitor:
    """Passes on what the pool has to tell, counts its use, and stops it if the job is stopped."""

    def __init__(self, pool: Pool, placement: Placement, attempt: Attempt) -> None:
        self._pool, self._placement, self._attempt = pool, placement, attempt
        self._looked_at = self._staffed_at = time.monotonic()
        self._news_told = 0
        self._said_waiting = False

    def __call__(self, now: PoolStatus) -> None:
        attempt, placement, moment = self._attempt, self._placement, time.monotonic()
        if attempt.stop_reason:
            self._pool.fail(attempt.stop_reason)
        seconds = (moment - self._looked_at) * now.running_groups * placement.workers
        attempt.count_use(seconds * placement.threads, seconds * placement.gpus)
        for line in now.news[self._news_told :]:
            attempt.note(line)
        self._looked_at, self._news_told = moment, len(now.news)
        if now.running_groups:
            if self._said_waiting:
                attempt.note("The workers have started")
            self._staffed_at, self._said_waiting = moment, False
        elif moment - self._staffed_at > _USUAL_START_SECONDS and not self._said_waiting:
            self._said_waiting = True
            attempt.note("Waiting for workers: the machines are busy, or still starting")

"""A job's workers: within the tenant's quotas, in this process or on Ray."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

from doctta_platform.cluster.bulk import Bulk
from doctta_platform.cluster.capacity import Node, Placement, place
from doctta_platform.cluster.scaling import WorkerWait
from doctta_platform.cluster.session import Session, local_node, ray_session
from doctta_platform.errors import JobFailedError, UserError
from doctta_platform.filesystem.paths import children
from doctta_platform.jobs.attempt import Attempt
from doctta_platform.specs.job import ResourceSettings
from doctta_platform.store.job_state import StoppedError
from doctta_platform.store.queue import Ticket
from doctta_platform.training.pool import InProcessPool, Pool, PoolStatus, Shards

_QUEUE_SECONDS = 2
_MOST_GPUS = 1000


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
        staffing = None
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
            staffing = _Staffing(session, placement, attempt)
        stack.enter_context(pool.watched(_Monitor(pool, placement, attempt, staffing)))
        try:
            yield pool
        except JobFailedError as error:
            has_log = error.__cause__ or not isinstance(pool, InProcessPool)
            message = f"{error} (finished work is kept{f'; see {log}' if has_log else ''})"
            raise JobFailedError(message) from error.__cause__


@contextmanager
def bulk_workers(attempt: Attempt, runs_model: bool) -> Iterator[Bulk]:
    """Under the quotas, its CPUs count as one trial, and each GPU as one."""
    one_trial = Demand(ResourceSettings(), trials=1, pages=1, shards={})

    def check() -> None:
        attempt.pause(0)

    bulk = partial(Bulk, attempt.tenant, [attempt.fence.job], attempt, check=check)
    if not attempt.address:
        here = local_node()
        _admitted(one_trial, attempt, lambda: [here if runs_model else Node(here.cpus)])
        with bulk() as local:
            yield local
        return
    attempt.stage("Connecting to Ray")
    from doctta_platform.cluster.nodes import Nodes

    with ray_session(attempt.address, attempt.ray_log) as session:
        nodes = [one if runs_model else Node(one.cpus) for one in session.nodes()]
        if not (cpus := int(sum(one.cpus for one in nodes))):
            raise UserError("no node of the cluster has a CPU to give; start a worker")
        placement = _admitted(replace(one_trial, trials=_MOST_GPUS), attempt, lambda: nodes)
        cpus = cpus if _is_alone(attempt) else max(cpus // 2, 1)
        gpus = placement.groups if placement.gpus else 0
        attempt.note(
            f"Running on up to {cpus} CPUs{f' and {gpus} GPUs' if gpus else ''}."
            f" Ray's log: {attempt.stored_ray_log}"
        )
        staffing = _Staffing(session, replace(placement, threads=1), attempt)

        def watch(is_staffed: bool) -> None:
            check()
            staffing(is_staffed)

        with bulk(Nodes(cpus, gpus, watch, attempt.count_use)) as spread:
            yield spread


def _is_alone(attempt: Attempt) -> bool:
    return not attempt.address or len(children(attempt.tenant.store / "tenants")) == 1


def _admitted(demand: Demand, attempt: Attempt, nodes: Callable[[], list[Node]]) -> Placement:
    """Waits for room under the tenant's quotas. What can never fit is refused at once."""
    tenant = attempt.tenant
    alone = _is_alone(attempt)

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


class _Staffing:
    """Tells of a job's waits for workers, and raises when one is hopeless."""

    def __init__(self, session: Session, placement: Placement, attempt: Attempt) -> None:
        fits = partial(session.could_fit, placement.workers, placement.threads, placement.gpus)
        self._new_wait = partial(WorkerWait, session.scaling, fits, attempt.note)
        self._attempt, self._staffed_at = attempt, time.monotonic()
        self._wait: WorkerWait | None = None

    def __call__(self, is_staffed: bool) -> None:
        if is_staffed:
            if self._wait and self._wait.told:
                self._attempt.note("The workers have started")
            self._wait, self._staffed_at = None, time.monotonic()
            return
        self._wait = self._wait or self._new_wait()
        with suppress(ConnectionError):
            self._wait.look(time.monotonic() - self._staffed_at)


class _Monitor:
    """Passes on what the pool has to tell, counts its use, and stops it if the job is stopped."""

    def __init__(
        self, pool: Pool, placement: Placement, attempt: Attempt, staffing: _Staffing | None
    ) -> None:
        self._pool, self._placement, self._attempt = pool, placement, attempt
        self._staffing, self._looked_at, self._news_told = staffing, time.monotonic(), 0

    def __call__(self, now: PoolStatus) -> None:
        attempt, placement, moment = self._attempt, self._placement, time.monotonic()
        if attempt.stop_reason:
            self._pool.fail(attempt.stop_reason)
        seconds = (moment - self._looked_at) * now.running_groups * placement.workers
        attempt.count_use(seconds * placement.threads, seconds * placement.gpus)
        for line in now.news[self._news_told :]:
            attempt.note(line)
        self._looked_at, self._news_told = moment, len(now.news)
        try:
            if self._staffing:
                self._staffing(now.running_groups > 0)
        except JobFailedError as error:
            self._pool.fail(str(error))

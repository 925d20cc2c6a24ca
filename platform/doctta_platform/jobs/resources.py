"""Warm workers for some jobs: within the quotas, and with only the data that they may see."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from doctta_platform.cluster.capacity import Node, Placement, place
from doctta_platform.errors import JobFailedError
from doctta_platform.filesystem.paths import StorePath, children
from doctta_platform.jobs.attempt import Attempt
from doctta_platform.pipelines.plan import SweepPlan
from doctta_platform.specs.data import Split
from doctta_platform.store.job_state import StoppedError
from doctta_platform.store.jobs import Conclusion
from doctta_platform.store.queue import Ticket

if TYPE_CHECKING:
    from doctta_platform.cluster.dispatcher import PoolStatus
    from doctta_platform.cluster.pool import Pool

_QUEUE_SECONDS = 2
_USUAL_START_SECONDS = 45


def conclude(
    plan: SweepPlan, stages: Callable[["Pool", Path], Conclusion], attempt: Attempt
) -> Conclusion:
    """Runs the job's stages, unless it has concluded before."""
    if (conclusion := plan.job.conclusion()) is None:
        with workers_for([plan], attempt) as (pool, scratch):
            plan.job.conclude(conclusion := stages(pool, scratch))
    plan.job.drop_all_weights()
    return conclusion


def shards_for(plans: Sequence[SweepPlan]) -> dict[Split, list[StorePath]]:
    """The plans share their splits."""
    splits = plans[0].splits
    shards: dict[Split, list[StorePath]] = {
        "validation": splits.validation.shards,
        "target": splits.target.shards,
        **{split: dataset.shards for split, dataset in splits.handed_over.items()},
    }
    if any(
        plan.spec.adapt.sees_source or (splits.trains and not plan.stored_source())
        for plan in plans
    ):
        shards["train"] = splits.train.shards
    if any(plan.spec.adapt.sees_target_labels for plan in plans):
        shards["labelled-target"] = splits.target.shards
    return shards


@contextmanager
def workers_for(plans: Sequence[SweepPlan], attempt: Attempt) -> Iterator[tuple["Pool", Path]]:
    """Gives the pool, and a scratch folder."""
    from doctta_platform.cluster.pool import warm_pool
    from doctta_platform.cluster.session import local_node, ray_session
    from doctta_platform.cluster.worker_group import WorkerGroupConfig

    address, log = attempt.address, attempt.stored_ray_log
    with ExitStack() as stack:
        # A private Ray starts only when the job's turn has come.
        placement = None if address else _admitted(plans, attempt, lambda: [local_node()])
        attempt.stage("Starting Ray")
        session = stack.enter_context(ray_session(address, attempt.ray_log))
        placement = placement or _admitted(plans, attempt, session.nodes)
        attempt.note(f"Running {placement}. Ray's log: {log}")
        groups = WorkerGroupConfig(
            placement, plans[0].spec.resources.token_budget, session.scratch, not address
        )
        try:
            pool = stack.enter_context(warm_pool(groups, shards_for(plans)))
            stack.enter_context(pool.watched(_Monitor(pool, placement, attempt)))
            yield pool, session.scratch
        except JobFailedError as error:
            raise JobFailedError(f"{error} (finished work is kept; see {log})") from None


def _admitted(
    plans: Sequence[SweepPlan], attempt: Attempt, nodes: Callable[[], list[Node]]
) -> Placement:
    """Waits for room under the tenant's quotas. What can never fit is refused at once."""
    first, tenant = plans[0], plans[0].tenant
    alone = not attempt.address or len(children(tenant.store / "tenants")) == 1

    def placed(trials: int) -> Placement:
        usable = [replace(one, gpus=0) for one in nodes()] if tenant.quotas().gpus == 0 else nodes()
        return place(first.spec.resources, trials, first.pages, usable, alone)

    wanted = placed(sum(plan.spec.search.trials for plan in plans))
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

    def __init__(self, pool: "Pool", placement: Placement, attempt: Attempt) -> None:
        self._pool, self._placement, self._attempt = pool, placement, attempt
        self._looked_at = self._staffed_at = time.monotonic()
        self._news_told = 0
        self._said_waiting = False

    def __call__(self, now: "PoolStatus") -> None:
        attempt, placement, moment = self._attempt, self._placement, time.monotonic()
        if attempt.stop_reason:
            self._pool.fail(attempt.stop_reason)
        seconds = (moment - self._looked_at) * now.running_groups * placement.workers
        attempt.count_use(seconds * placement.threads, seconds * placement.gpus)
        for line in now.news[self._news_told :]:
            attempt.note(line)
        self._looked_at, self._news_told = moment, len(now.news)
        if now.running_groups:
            self._staffed_at, self._said_waiting = moment, False
        elif moment - self._staffed_at > _USUAL_START_SECONDS and not self._said_waiting:
            self._said_waiting = True
            attempt.note("Waiting for workers: the machines are busy, or still starting")

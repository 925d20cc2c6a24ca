"""Starting Ray and warm workers for some jobs, with only the data that their methods may see."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from doctta_platform.cluster.capacity import place
from doctta_platform.errors import JobFailedError
from doctta_platform.store.jobs import Conclusion
from doctta_platform.training.orders import Split
from doctta_platform.workflows.preparation import check_can_run, check_serving_can_compete
from doctta_platform.workflows.progress import Progress
from doctta_platform.workflows.sweep_plan import SweepPlan

if TYPE_CHECKING:
    from doctta_platform.cluster.pool import Pool


def shards_for(plans: Sequence[SweepPlan]) -> dict[Split, list[Path]]:
    """The plans share their splits."""
    splits = plans[0].splits
    shards: dict[Split, list[Path]] = {
        "validation": splits.validation.shards,
        "target": splits.target.shards,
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
def workers_for(
    plans: Sequence[SweepPlan], address: str | None, progress: Progress
) -> Iterator[tuple["Pool", Path]]:
    """Gives the pool, and a scratch folder."""
    from doctta_platform.cluster.crew import CrewPlan
    from doctta_platform.cluster.pool import warm_pool
    from doctta_platform.cluster.session import ray_session

    resources, log = plans[0].spec.resources, plans[0].job.log
    progress.stage("Starting Ray")
    with ray_session(address, log) as session:
        trials = sum(plan.spec.search.trials for plan in plans)
        placement = place(resources, trials, plans[0].pages, session.nodes)
        progress.note(f"Running {placement}. Ray's log: {log}")
        crews = CrewPlan(placement, resources.token_budget, session.scratch, not address)
        try:
            with warm_pool(crews, shards_for(plans)) as pool:
                yield pool, session.scratch
        except JobFailedError as error:
            raise JobFailedError(f"{error} (finished work is kept; see {log})") from None


@contextmanager
def concluded(
    plan: SweepPlan,
    stages: Callable[["Pool", Path], Conclusion],
    address: str | None,
    progress: Progress,
) -> Iterator[Conclusion]:
    """Holds the job, and runs its stages unless it has finished before."""
    job, tenant = plan.job, plan.tenant
    if job.conclusion() is None:
        check_can_run([plan], address)
        check_serving_can_compete(plan)
    with plan.running():
        conclusion = job.conclusion()
        state = "has already finished" if conclusion else f"runs on {describe_place(address)}"
        progress.note(f"Job {job.id} {state}. Store: {tenant.store}, tenant {tenant.name}")
        for line in plan.splits.describe():
            progress.note(line)
        if conclusion is None:
            with workers_for([plan], address, progress) as (pool, scratch):
                conclusion = stages(pool, scratch)
                job.conclude(conclusion)
        job.drop_all_weights()
        yield conclusion


def describe_place(address: str | None) -> str:
    return f"Ray at {address}" if address else "a private local Ray"

"""Running the trials that a job still lacks, and telling of each as it ends."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

from doctta_platform.errors import JobFailedError
from doctta_platform.pipelines.plan import Plan
from doctta_platform.pipelines.planning import job_id
from doctta_platform.pipelines.trial import Study, TrialQueue
from doctta_platform.progress import Progress
from doctta_platform.store.trials import Trial
from doctta_platform.training.pool import InProcessPool, Pool, PoolStatus

if TYPE_CHECKING:
    from doctta_platform.cluster.pool import RayPool

_LOOK_SECONDS = 2


def search(studies: Sequence[Study], pool: Pool, progress: Progress) -> None:
    for study in studies:
        study.plan.job.forget_starved_trials()
        _take_over_shorter_searches(study.plan)
    watcher = _Watcher([study.plan for study in studies], progress)
    progress.stage("Searching")
    trials = TrialQueue(studies, pool.concurrency)
    with pool.watched(watcher.look):
        if isinstance(pool, InProcessPool):
            while config := trials.next():
                trials.run(config, pool)
        elif trials:
            from doctta_platform.cluster.tuning import run_on_tune

            run_on_tune(trials, cast("RayPool", pool))
    if any(study.missing() for study in studies):
        raise JobFailedError("Ray Tune stopped before the last trial")
    watcher.tell()


def _take_over_shorter_searches(plan: Plan) -> None:
    """A job that differs only by having fewer trials has run this one's first trials."""
    job, spec = plan.job, plan.spec
    purpose = "comparison" if plan.command == "compare" else None
    for other in (
        plan.tenant.jobs() if spec.search.trials > max(len(job.trial_numbers()), 1) else ()
    ):
        is_namesake = other.id.rpartition("-")[0] == spec.name
        if not (is_namesake and (record := other.record())):
            continue
        if (trials := record.spec["search"]["trials"]) < spec.search.trials:
            shorter = spec.model_copy(
                update={"search": spec.search.model_copy(update={"trials": trials})}
            )
            if other.id == job_id(shorter, plan.splits, plan.cell.source_recipe, purpose):
                job.copy_trials_from(other)


class _Watcher:
    def __init__(self, plans: Sequence[Plan], progress: Progress) -> None:
        self._plans, self._progress, self._looked_at = plans, progress, 0.0
        self._wanted = sum(plan.spec.search.trials for plan in plans)
        self._told = [set(plan.job.trial_numbers()) for plan in plans]
        if done := sum(map(len, self._told)):
            progress.note(f"Going on after {done} of {self._wanted} trials")

    def look(self, status: PoolStatus) -> None:
        """Not at each poll: every look at the store is a request."""
        if time.monotonic() - self._looked_at >= _LOOK_SECONDS:
            self._looked_at = time.monotonic()
            self.tell(under_way=sum(one.done for one in status.progress.values()))

    def tell(self, under_way: float = 0.0) -> None:
        for plan, told in zip(self._plans, self._told, strict=True):
            if len(told) < plan.spec.search.trials:
                for trial in plan.job.trials(except_numbers=told):
                    told.add(trial.number)
                    self._progress.note(_describe(plan, trial))
        done, wanted = sum(map(len, self._told)), self._wanted
        self._progress.advance(min((done + under_way) / wanted, 1.0), f"{done}/{wanted} trials")


def _describe(plan: Plan, trial: Trial) -> str:
    name = f"{plan.cell.label}, seed {plan.spec.seed}, trial" if plan.cell.label else "Trial"
    if trial.status != "finished":
        return f"{name} {trial.number}: {trial.status}: {trial.note}"
    scores = []
    if trial.objective is not None:
        scores.append(f"{trial.objective:.1f} {plan.task.unit} on the validation split")
    if trial.lead is not None:
        scores.append(f"a label-free lead of {trial.lead:+z.1f}")
    return f"{name} {trial.number}: {', '.join(scores) or 'finished'}"

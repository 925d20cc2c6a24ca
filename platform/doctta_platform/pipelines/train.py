"""Training a source model on a tenant's labelled documents, with no adaptation."""

from dataclasses import dataclass

from doctta_platform.jobs.attempt import Attempt
from doctta_platform.jobs.resources import worker_pool
from doctta_platform.pipelines import steps
from doctta_platform.pipelines.plan import Plan
from doctta_platform.selection.verdict import Baseline, judge_training
from doctta_platform.specs.tasks import Metric
from doctta_platform.store.jobs import Conclusion
from doctta_platform.training.pool import Pool


@dataclass(frozen=True)
class Trained:
    """Its fields are the keys of `train --json`."""

    job: str
    tenant: str
    model: str
    version: int
    serving: int | None
    metric: Metric
    score: float | None
    """On the validation split."""
    labels: list[str]
    reason: str


def train(plan: Plan, attempt: Attempt) -> Trained:
    for line in plan.splits.describe():
        attempt.note(line)

    if not (conclusion := plan.job.conclusion()):
        # Prepare.
        with worker_pool(plan.demand(), attempt) as pool:
            # Train the model, or find it.
            version = steps.source_version(plan, pool, attempt)

            # Judge it against the one that serves, and promote it.
            conclusion = _judge_and_promote(plan, steps.score_version(plan, version, pool), pool)
            plan.job.conclude(conclusion)
    plan.job.drop_all_weights()

    return Trained(
        job=plan.job.id,
        tenant=plan.tenant.name,
        model=plan.model.name,
        version=conclusion.source_version,
        serving=plan.model.serving(),
        metric=plan.task.metric,
        score=conclusion.source_objective,
        labels=list(plan.splits.labels),
        reason=conclusion.reason,
    )


def _judge_and_promote(plan: Plan, new: Baseline, pool: Pool) -> Conclusion:
    """It starts over if another version is promoted meanwhile."""
    is_checked = "check" in plan.splits.handed_over
    while True:
        number = plan.model.serving()
        old = steps.score_version(plan, number, pool) if number not in (None, new.version) else None
        reason, serves = judge_training(new, old, plan.task.unit, is_checked)
        if old and serves and plan.tenant.promotes_by_hand():
            reason += ". This tenant promotes by hand, so that one keeps serving"
            serves = False
        if not serves:
            return Conclusion("kept-source", f"{reason}.", new.version, new.f1, None, None)
        if plan.model.replace_serving(number, new.version):
            return Conclusion("promoted", f"{reason}, and serves.", new.version, new.f1, None, None)

"""Training a source model on a tenant's labelled documents, with no adaptation."""

from dataclasses import dataclass

from doctta_platform.jobs.attempt import Attempt
from doctta_platform.jobs.resources import worker_pool
from doctta_platform.pipelines.judging import judge_and_promote
from doctta_platform.pipelines.plan import Plan
from doctta_platform.pipelines.source import source_version
from doctta_platform.specs.tasks import Metric
from doctta_platform.tasks.fields.scoring import ValueScores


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
    values: ValueScores | None = None
    """On the validation split, where the model has fields."""


def train(plan: Plan, attempt: Attempt) -> Trained:
    for line in plan.splits.describe():
        attempt.note(line)

    if not (conclusion := plan.job.conclusion()):
        # Prepare.
        with worker_pool(plan.demand(), attempt) as pool:
            # Train the model, or find it.
            version = source_version(plan, pool, attempt)

            # Judge it against the one that serves, and promote it.
            conclusion = judge_and_promote(plan, version, pool)
            plan.job.conclude(conclusion)
    plan.job.drop_all_weights()

    scored = plan.job.outcome(plan.job.run(f"version-{conclusion.source_version}"))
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
        values=scored.values.validation if scored else None,
    )

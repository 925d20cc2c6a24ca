"""Training a source model on a tenant's labelled documents, with no adaptation."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from doctta_platform.jobs.attempt import Attempt
from doctta_platform.jobs.resources import conclude
from doctta_platform.pipelines.plan import SweepPlan
from doctta_platform.pipelines.preflight import prepare_data
from doctta_platform.pipelines.request import Request
from doctta_platform.progress import Progress
from doctta_platform.specs.job import JobSpec
from doctta_platform.specs.tasks import Metric
from doctta_platform.store.jobs import Conclusion
from doctta_platform.store.tenant import Tenant

if TYPE_CHECKING:
    from doctta_platform.cluster.pool import Pool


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


def request_training(spec: JobSpec, tenant: Tenant, progress: Progress) -> Request:
    plan = SweepPlan.of(spec, tenant, *prepare_data(spec, tenant, progress), purpose="training")
    return Request.of("train", plan)


def drive_training(request: Request, attempt: Attempt) -> Trained:
    plan = request.plan

    def stages(pool: "Pool", scratch: Path) -> Conclusion:
        return _train_and_judge(plan, pool, attempt)

    conclusion = conclude(plan, stages, attempt)
    return Trained(
        job=plan.job.id,
        tenant=plan.tenant.name,
        model=plan.model.name,
        version=conclusion.source_version,
        serving=plan.model.serving(),
        metric=plan.metric,
        score=conclusion.source_objective,
        labels=list(plan.splits.labels),
        reason=conclusion.reason,
    )


def _train_and_judge(plan: SweepPlan, pool: "Pool", progress: Progress) -> Conclusion:
    from doctta_platform.pipelines.steps import score_version, source_version
    from doctta_platform.selection.verdict import judge_training

    new = score_version(plan, source_version(plan, pool, progress), pool)
    while True:
        number = plan.model.serving()
        old = score_version(plan, number, pool) if number not in (None, new.version) else None
        reason, serves = judge_training(new, old, plan.unit, "check" in plan.splits.handed_over)
        if old and serves and plan.tenant.promotes_by_hand():
            reason += ". This tenant promotes by hand, so that one keeps serving"
            serves = False
        if not serves:
            return Conclusion("kept-source", f"{reason}.", new.version, new.f1, None, None)
        if plan.model.replace_serving(number, new.version):
            return Conclusion("promoted", f"{reason}, and serves.", new.version, new.f1, None, None)

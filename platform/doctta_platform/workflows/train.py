"""Training a source model on a tenant's labelled documents, with no adaptation."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from doctta_platform.specs.job import JobSpec
from doctta_platform.specs.tasks import Metric
from doctta_platform.store.jobs import Conclusion
from doctta_platform.store.tenant import Tenant
from doctta_platform.workflows.attempt import Attempt
from doctta_platform.workflows.on_ray import conclude
from doctta_platform.workflows.preparation import prepare_data
from doctta_platform.workflows.progress import Progress
from doctta_platform.workflows.request import Request
from doctta_platform.workflows.sweep_plan import SweepPlan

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
    """The new version serves unless the one that does scores higher."""
    from doctta_platform.workflows.stages import score_version, source_version

    new = score_version(plan, source_version(plan, pool, progress), pool)
    reason = f"Version {new.version} scores {new.f1:.1f} {plan.unit} on the validation split"
    while True:
        number = plan.model.serving()
        old = score_version(plan, number, pool) if number not in (None, new.version) else None
        against = f", against {old.f1:.1f} for version {number}" if old else ""
        if old and old.f1 > new.f1:
            seen = (
                f", which was trained on {old.pages_seen} of its documents"
                if old.pages_seen
                else ""
            )
            reason += f"{against}{seen}. That one keeps serving; `models promote` would replace it."
            return Conclusion("kept-source", reason, new.version, new.f1, None, None)
        if old and plan.tenant.promotes_by_hand():
            reason += f"{against}. This tenant promotes by hand, so that one keeps serving."
            return Conclusion("kept-source", reason, new.version, new.f1, None, None)
        if plan.model.replace_serving(number, new.version):
            reason += f"{against}, and serves."
            return Conclusion("promoted", reason, new.version, new.f1, None, None)

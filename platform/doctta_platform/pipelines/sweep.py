"""The main job: shards, source model, search, verdict, report."""

from pathlib import Path
from typing import TYPE_CHECKING

from doctta_platform.errors import UserError
from doctta_platform.jobs.attempt import Attempt
from doctta_platform.jobs.resources import conclude
from doctta_platform.jobs.runner import run_job
from doctta_platform.pipelines.plan import SweepPlan
from doctta_platform.pipelines.preflight import prepare_data
from doctta_platform.pipelines.request import Request
from doctta_platform.pipelines.scoring import has_labels, target_score, write_time_expressions
from doctta_platform.pipelines.sweep_report import write_sweep_report
from doctta_platform.progress import Progress
from doctta_platform.reports.summary import Scores, SweepSummary, TargetScores, TrialSummary
from doctta_platform.specs.data import OwnData
from doctta_platform.specs.job import JobSpec
from doctta_platform.specs.settings import WordOrder
from doctta_platform.specs.tasks import Metric
from doctta_platform.store.jobs import Conclusion
from doctta_platform.store.runs import RunFolder
from doctta_platform.store.tenant import Tenant

if TYPE_CHECKING:
    from doctta_platform.cluster.pool import Pool


def sweep(spec: JobSpec, tenant: Tenant, address: str | None, progress: Progress) -> SweepSummary:
    """Run the job, or what is left of it. A finished job is only reported again."""
    return run_job(
        request_sweep(spec, tenant, progress), drive_sweep, SweepSummary, address, progress
    )


def request_sweep(spec: JobSpec, tenant: Tenant, progress: Progress) -> Request:
    if isinstance(spec.data, OwnData) and not spec.data.target:
        raise UserError("name the dataset to adapt to in data.target, or only train with `train`")
    return Request.of("sweep", SweepPlan.of(spec, tenant, *prepare_data(spec, tenant, progress)))


def drive_sweep(request: Request, attempt: Attempt) -> SweepSummary:
    plan = request.plan

    def stages(pool: "Pool", scratch: Path) -> Conclusion:
        # Imported only now, while the workers are starting: Tune and Optuna take a while.
        from doctta_platform.pipelines.sweep_stages import SweepStages

        return SweepStages(plan, pool, scratch, attempt).run()

    summary = _summarise(plan, conclude(plan, stages, attempt))
    write_sweep_report(plan, summary)
    return summary


def _summarise(plan: SweepPlan, conclusion: Conclusion) -> SweepSummary:
    job, target, task = plan.job, plan.splits.target, plan.splits.task
    labelled, own_order = has_labels(target, plan.metric), plan.spec.backbone.word_order
    best = job.trial_run(conclusion.best_trial) if conclusion.best_trial else None
    runs = {"source": job.run("source"), "adapted": best}

    def score(
        run: RunFolder | None, metric: Metric = plan.metric, rule: WordOrder = own_order
    ) -> float | None:
        return target_score(run, target, metric, rule) if labelled else None

    scores = None
    if labelled:
        geometric = (job.run(f"{name}-geometric") for name in runs)
        exact = (score(run, "exact_match") for run in runs.values())
        scores = TargetScores(
            source=score(runs["source"]),
            adapted=score(best),
            geometric_order=Scores(*(score(run, rule="geometric") for run in geometric)),
            metric=plan.metric,
            exact_match=Scores(*exact) if task.second_metric else None,
        )
    if task.writes_anafora:
        for name, run in runs.items():
            if run:
                write_time_expressions(run, target, job.anafora / name)
    return SweepSummary(
        job=job.id,
        tenant=plan.tenant.name,
        model=plan.model.name,
        method=plan.spec.method,
        select=plan.spec.select,
        metric=plan.metric,
        version=plan.model.serving(),
        **vars(conclusion),
        trials=[TrialSummary.of(one, score(job.trial_run(one.number))) for one in job.trials()],
        target=scores,
        report=str(job.report),
        anafora=str(job.anafora) if task.writes_anafora else None,
    )

"""The main job: shards, source model, search, verdict, report."""

from doctta_platform.cluster.capacity import place
from doctta_platform.errors import JobFailedError
from doctta_platform.models.hub import fetch_encoder
from doctta_platform.reports.html import write_report
from doctta_platform.reports.summary import (
    Scores,
    SweepSummary,
    TargetScores,
    TrialSummary,
)
from doctta_platform.specs.job import JobSpec
from doctta_platform.store.jobs import Conclusion
from doctta_platform.store.tenant import Tenant
from doctta_platform.workflows.funsd_splits import write_funsd_splits
from doctta_platform.workflows.progress import Progress
from doctta_platform.workflows.scoring import entity_f1, true_entities
from doctta_platform.workflows.sweep_plan import SweepPlan


def sweep(spec: JobSpec, tenant: Tenant, address: str | None, progress: Progress) -> SweepSummary:
    """Run the job, or what is left of it. A finished job is only reported again."""
    plan = SweepPlan.of(spec, tenant, write_funsd_splits(spec.data, tenant, progress))
    job = plan.job
    datasets: dict[str, str] = {
        split: f"{dataset.folder.parent.name}/{dataset.fingerprint}"
        for split, dataset in plan.splits.by_name().items()
    }
    if job.conclusion() is None:
        _check_before_ray(plan, address)
    with job.running(spec.as_job_file(), datasets):
        conclusion = job.conclusion()
        where = f"Ray at {address}" if address else "a private local Ray"
        state = "has already finished" if conclusion else f"runs on {where}"
        progress.note(f"Job {job.id} {state}. Store: {tenant.store}, tenant {tenant.name}")
        for line in plan.splits.describe():
            progress.note(line)
        if conclusion is None:
            conclusion = _run_on_ray(plan, address, progress)
        job.drop_all_weights()
        summary = _summarise(plan, conclusion)
        write_report(summary, job.report)
    return summary


def _check_before_ray(plan: SweepPlan, address: str | None) -> None:
    if stored := plan.stored_source():
        stored[0].verified_folder(stored[1].version)
    else:
        fetch_encoder(plan.spec.backbone)
    if serving := plan.model.serving():
        plan.model.verified_folder(serving)
    if not address:
        from doctta_platform.cluster.session import local_node

        place(plan.spec.resources, plan.spec.search.trials, plan.pages, [local_node()])


def _run_on_ray(plan: SweepPlan, address: str | None, progress: Progress) -> Conclusion:
    from doctta_platform.cluster.crew import CrewPlan
    from doctta_platform.cluster.pool import warm_pool
    from doctta_platform.cluster.session import ray_session

    resources = plan.spec.resources
    progress.stage("Starting Ray")
    with ray_session(address, plan.job.log) as session:
        placement = place(resources, plan.spec.search.trials, plan.pages, session.nodes)
        progress.note(f"Running {placement}. Ray's log: {plan.job.log}")
        shards = {split: dataset.shards for split, dataset in plan.splits.by_name().items()}
        crews = CrewPlan(placement, resources.token_budget, session.scratch, not address)
        try:
            with warm_pool(crews, shards) as pool:
                # Imported only now, while the workers are starting: Tune and Optuna take a while.
                from doctta_platform.workflows.sweep_stages import SweepStages

                conclusion = SweepStages(plan, pool, session.scratch, progress).run()
                plan.job.conclude(conclusion)
        except JobFailedError as error:
            raise JobFailedError(f"{error} (finished work is kept; see {plan.job.log})") from None
    return conclusion


def _summarise(plan: SweepPlan, conclusion: Conclusion) -> SweepSummary:
    job = plan.job
    truth = true_entities(plan.splits.target, plan.spec.backbone.word_order)
    labelled = any(truth.values())
    trials = [
        TrialSummary.of(trial, entity_f1(job.trial_run(trial.number), truth) if labelled else None)
        for trial in job.trials()
    ]
    target = None
    if labelled:
        best = (trial.target for trial in trials if trial.number == conclusion.best_trial)
        geometric = true_entities(plan.splits.target, "geometric")
        target = TargetScores(
            source=entity_f1(job.run("source"), truth),
            adapted=next(best, None),
            geometric_order=Scores(
                source=entity_f1(job.run("source-geometric"), geometric),
                adapted=entity_f1(job.run("adapted-geometric"), geometric),
            ),
        )
    return SweepSummary(
        job=job.id,
        tenant=plan.tenant.name,
        model=plan.model.name,
        version=plan.model.serving(),
        **vars(conclusion),
        trials=trials,
        target=target,
        report=str(job.report),
    )

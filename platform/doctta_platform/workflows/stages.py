"""The stages that a sweep and a comparison share: the source model, and the trials.

Nothing here reads the target's labels. Every stage first looks in the store for its own result.
"""

from collections.abc import Sequence
from pathlib import Path

from doctta_platform.cluster.pool import Pool
from doctta_platform.cluster.tuning import Search, run_searches
from doctta_platform.errors import JobFailedError
from doctta_platform.selection.trials import Trial
from doctta_platform.specs.tasks import MAIN_METRIC, unit_of
from doctta_platform.store.jobs import Job
from doctta_platform.store.models import Provenance
from doctta_platform.training.orders import Assess, Order, Outcome, TrainSource
from doctta_platform.workflows.progress import Progress
from doctta_platform.workflows.sweep_plan import SweepPlan


def once(order: Order, job: Job, pool: Pool) -> Outcome:
    outcome = job.outcome(order.run) or pool.carry_out(order)
    if outcome.failure:
        raise JobFailedError(f"{order.run.name}: {outcome.failure}")
    job.record_outcome(order.run, outcome)
    return outcome


def source_version(plan: SweepPlan, pool: Pool, progress: Progress) -> int:
    """The source model's number among the versions of the job's model, trained if need be."""
    spec = plan.spec
    if stored := plan.stored_source():
        owner, version = stored
        progress.note(f"Reusing the source model, {owner.name} version {version.version}")
        if owner == plan.model:
            return version.version
        files = owner.verified_folder(version.version)
        return plan.model.publish(files, version.provenance).version

    progress.stage("Training the source model")
    run, seed = plan.job.run("source-training"), spec.seed_of_source
    order = TrainSource(
        run, spec.backbone, plan.splits.tags(), spec.source, seed, task=spec.data.task
    )
    with pool.watched(lambda done: progress.advance(done.get(run.path, 0.0))):
        outcome = once(order, plan.job, pool)
    provenance = Provenance(
        kind="source",
        recipe=plan.source_recipe,
        job=plan.job.id,
        parent=None,
        data={split: plan.fingerprints()[split] for split in ("train", "validation")},
        settings=plan.settings("backbone", "source"),
        seed=seed,
        metrics=plan.metrics(outcome.validation_f1),
    )
    return plan.model.publish(run.model, provenance).version


def assess_source(plan: SweepPlan, model: Path, pool: Pool, progress: Progress) -> Outcome:
    progress.stage("Scoring the source model")
    source = once(Assess(plan.job.run("source"), model), plan.job, pool)
    progress.note(f"Source model: {source.validation_f1:.1f} {plan.unit} on the validation split")
    return source


def run_trials(searches: Sequence[Search], pool: Pool, scratch: Path, progress: Progress) -> None:
    wanted = sum(search.spec.search.trials for search in searches)
    announced = [{trial.number for trial in search.job.trials()} for search in searches]
    if done := sum(map(len, announced)):
        progress.note(f"Going on after {done} of {wanted} trials")

    def show(running: dict[Path, float]) -> None:
        for search, numbers in zip(searches, announced, strict=True):
            for trial in search.job.trials(except_numbers=numbers):
                numbers.add(trial.number)
                progress.note(_describe(search, trial))
        done = sum(map(len, announced))
        progress.advance(
            min((done + sum(running.values())) / wanted, 1.0), f"{done}/{wanted} trials"
        )

    progress.stage("Searching")
    with pool.watched(show):
        run_searches(searches, pool, scratch)
    show({})


def _describe(search: Search, trial: Trial) -> str:
    name = f"{search.label}, trial" if search.label else "Trial"
    if trial.status != "finished":
        return f"{name} {trial.number}: {trial.status}: {trial.note}"
    unit = unit_of(MAIN_METRIC[search.spec.data.task])
    return f"{name} {trial.number}: {trial.objective:.1f} {unit} on the validation split"

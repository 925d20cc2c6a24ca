"""The stages that a sweep and a comparison share: the source model, and the trials.

Nothing here reads the target's labels. Every stage first looks in the store for its own result.
"""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from doctta_platform.cluster.dispatcher import PoolStatus
from doctta_platform.cluster.pool import Pool
from doctta_platform.cluster.tuning import Search, run_searches
from doctta_platform.data.splits import Start
from doctta_platform.errors import JobFailedError
from doctta_platform.filesystem.paths import Layered, local_folder
from doctta_platform.model_ops.versions import publish_with_config
from doctta_platform.pipelines.plan import SweepPlan
from doctta_platform.progress import Progress
from doctta_platform.selection.evidence import Candidate
from doctta_platform.selection.verdict import Baseline
from doctta_platform.store.jobs import Job
from doctta_platform.store.models import Provenance
from doctta_platform.store.runs import RunResult
from doctta_platform.store.shares import SharedModel
from doctta_platform.store.trials import Trial
from doctta_platform.tasks.registry import TASKS
from doctta_platform.training.work_items import Evaluate, Evidence, TrainSource, WorkItem

_LOOK_SECONDS = 2


def once(item: WorkItem, job: Job, pool: Pool) -> RunResult:
    outcome = job.outcome(item.run) or pool.run(item)
    if outcome.failure:
        raise JobFailedError(f"{item.run.name}: {outcome.failure}")
    job.record_outcome(item.run, outcome)
    return outcome


def source_version(plan: SweepPlan, pool: Pool, progress: Progress) -> int:
    """The source model's number among the versions of the job's model, trained if need be."""
    spec = plan.spec
    if stored := plan.stored_source():
        owner, version = stored
        progress.note(f"Reusing the source model, {owner.name} version {version.version}")
        if owner == plan.model:
            return version.version
        if isinstance(owner, SharedModel) or version.pooled:
            return plan.model.adopt(owner, version.version).version
        with owner.local_copy(version.version) as files:
            return plan.model.publish(files, replace(version.provenance, parent=None)).version
    start = plan.splits.start
    parent = start.version.version if start and start.model == plan.model else None
    if start and not plan.splits.trains:
        return _with_new_fields(plan, start, parent)

    progress.stage("Training the source model")
    run, seed = plan.job.run("source-training"), spec.seed_of_source
    item = TrainSource(
        run,
        spec.backbone,
        plan.splits.tags(),
        spec.source,
        seed,
        encoder_files=plan.encoder_files,
        task=plan.splits.task,
        fields=plan.splits.fields,
        model=start.model.layers_of(start.version.version) if start else None,
    )
    with pool.watched(lambda now: progress.advance(now.progress.get(run.path, 0.0))):
        outcome = once(item, plan.job, pool)
    provenance = Provenance(
        kind="source",
        recipe=plan.source_recipe,
        job=plan.job.id,
        parent=parent,
        data={split: plan.fingerprints()[split] for split in ("train", "validation")},
        settings=plan.settings("backbone", "source")
        | ({"from": f"{start.model.name} version {start.version.version}"} if start else {}),
        seed=seed,
        metrics=plan.metrics(outcome.validation_f1),
    )
    with local_folder(run.model) as files:
        return plan.model.publish(files, provenance).version


def _with_new_fields(plan: SweepPlan, start: Start, parent: int | None) -> int:
    provenance = replace(start.version.provenance, recipe=plan.source_recipe, parent=parent)
    config = start.config.model_copy(update={"fields": plan.splits.fields})
    number = publish_with_config(plan.model, start.model, start.version.version, config, provenance)
    if not plan.tenant.promotes_by_hand():
        plan.model.replace_serving(parent, number)
    return number


def evaluate_source(plan: SweepPlan, model: Layered, pool: Pool, progress: Progress) -> RunResult:
    progress.stage("Scoring the source model")
    source = once(
        Evaluate(plan.job.run("source"), model, None, Evidence.of(plan.spec)), plan.job, pool
    )
    if (score := source.validation_f1) is not None:
        progress.note(f"Source model: {score:.1f} {plan.unit} on the validation split")
    return source


def score_version(plan: SweepPlan, version: int, pool: Pool) -> Baseline:
    run, files = plan.job.run(f"version-{version}"), plan.model.layers_of(version)
    item = Evaluate(run, files, plan.spec.backbone.word_order, Evidence.of(plan.spec))
    outcome = once(item, plan.job, pool)
    candidate = Candidate.of(run, outcome.validation_f1, outcome.checked)
    return Baseline(version, candidate, plan.validation_pages_seen_by(version))


def run_trials(searches: Sequence[Search], pool: Pool, scratch: Path, progress: Progress) -> None:
    wanted = sum(search.spec.search.trials for search in searches)
    announced = [set(search.job.trial_numbers()) for search in searches]
    if done := sum(map(len, announced)):
        progress.note(f"Going on after {done} of {wanted} trials")

    looked_at = 0.0

    def announce() -> None:
        for search, numbers in zip(searches, announced, strict=True):
            if len(numbers) < search.spec.search.trials:
                for trial in search.job.trials(except_numbers=numbers):
                    numbers.add(trial.number)
                    progress.note(_describe(search, trial))

    def show(now: PoolStatus) -> None:
        nonlocal looked_at
        if time.monotonic() - looked_at < _LOOK_SECONDS:
            return
        looked_at = time.monotonic()
        announce()
        done = sum(map(len, announced))
        progress.advance(
            min((done + sum(now.progress.values())) / wanted, 1.0), f"{done}/{wanted} trials"
        )

    progress.stage("Searching")
    with pool.watched(show):
        run_searches(searches, pool, scratch)
    announce()
    progress.advance(1.0, f"{wanted}/{wanted} trials")


def _describe(search: Search, trial: Trial) -> str:
    name = f"{search.label}, trial" if search.label else "Trial"
    if trial.status != "finished":
        return f"{name} {trial.number}: {trial.status}: {trial.note}"
    unit, scores = TASKS[search.spec.data.task].unit, []
    if trial.objective is not None:
        scores.append(f"{trial.objective:.1f} {unit} on the validation split")
    if trial.lead is not None:
        scores.append(f"a label-free lead of {trial.lead:+z.1f}")
    return f"{name} {trial.number}: {', '.join(scores) or 'finished'}"

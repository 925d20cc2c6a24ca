"""Steps that the pipelines share: making the source model, scoring a version, publishing a trial.

Nothing here reads the target's labels. Every step first looks in the store for its own result.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from doctta_platform.data.leakage import pages_learnt, text_keys
from doctta_platform.data.splits import Splits, Start
from doctta_platform.errors import JobFailedError
from doctta_platform.filesystem.paths import Layered, StorePath, children, local_folder, remove_tree
from doctta_platform.model_ops.versions import publish_with_config
from doctta_platform.models.config import ADAPTER_FILE
from doctta_platform.pipelines.plan import Plan
from doctta_platform.progress import Progress
from doctta_platform.selection.evidence import Candidate
from doctta_platform.selection.verdict import Baseline
from doctta_platform.specs.data import OwnData
from doctta_platform.store.files import key_of
from doctta_platform.store.jobs import Job
from doctta_platform.store.models import Provenance
from doctta_platform.store.runs import RunResult
from doctta_platform.store.shares import SharedModel
from doctta_platform.store.trials import Trial
from doctta_platform.training.pool import Pool
from doctta_platform.training.work_items import Evaluate, Evidence, TrainSource, WorkItem


def once(item: WorkItem, job: Job, run: Callable[[WorkItem], RunResult]) -> RunResult:
    outcome = job.outcome(item.run) or run(item)
    if outcome.failure:
        raise JobFailedError(f"{item.run.name}: {outcome.failure}")
    job.record_outcome(item.run, outcome)
    return outcome


def source_version(plan: Plan, pool: Pool, progress: Progress) -> int:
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

    def tell(epoch: int, score: float) -> None:
        of = f"of {'at most ' * bool(spec.source.patience)}{spec.source.epochs}"
        progress.note(f"Epoch {epoch} {of}: {score:.1f} {plan.task.unit} on the validation split")

    outcome = once(item, plan.job, lambda one: pool.run_watched(one, tell, progress.advance))
    provenance = Provenance(
        kind="source",
        recipe=plan.cell.source_recipe,
        job=plan.job.id,
        parent=parent,
        data={split: _fingerprints(plan.splits)[split] for split in ("train", "validation")},
        settings=_settings(plan, "backbone", "source")
        | ({"from": f"{start.model.name} version {start.version.version}"} if start else {}),
        seed=seed,
        metrics=_metrics(plan, outcome.validation_f1),
    )
    with local_folder(run.model) as files:
        return plan.model.publish(files, provenance).version


def _with_new_fields(plan: Plan, start: Start, parent: int | None) -> int:
    provenance = replace(start.version.provenance, recipe=plan.cell.source_recipe, parent=parent)
    config = start.config.model_copy(update={"fields": plan.splits.fields})
    number = publish_with_config(plan.model, start.model, start.version.version, config, provenance)
    if not plan.tenant.promotes_by_hand():
        plan.model.replace_serving(parent, number)
    return number


def evaluate_source(plan: Plan, model: Layered, pool: Pool, progress: Progress) -> RunResult:
    progress.stage("Scoring the source model")
    source = once(
        Evaluate(plan.job.run("source"), model, None, Evidence.of(plan.spec)), plan.job, pool.run
    )
    if (score := source.validation_f1) is not None:
        progress.note(f"Source model: {score:.1f} {plan.task.unit} on the validation split")
    return source


def score_version(plan: Plan, version: int, pool: Pool) -> Baseline:
    run, files = plan.job.run(f"version-{version}"), plan.model.layers_of(version)
    item = Evaluate(run, files, plan.spec.backbone.word_order, Evidence.of(plan.spec))
    outcome = once(item, plan.job, pool.run)
    candidate = Candidate.of(run, outcome.validation_f1, outcome.checked)
    return Baseline(version, candidate, validation_pages_seen_by(plan, version))


def validation_pages_seen_by(plan: Plan, version: int) -> int:
    learnt = pages_learnt(plan.tenant, plan.model.version(version))
    return len(learnt & text_keys(plan.splits.validation))


def evaluate_in_geometric_order(
    plan: Plan, source: int, best: StorePath | None, pool: Pool
) -> None:
    """A benchmark's own word order may give its entities away; OCR's does not."""
    is_benchmark = not isinstance(plan.spec.data, OwnData)
    if not (is_benchmark and plan.splits.has_boxes and plan.task.survives_reordering):
        return
    job, model = plan.job, plan.model
    once(Evaluate(job.run("source-geometric"), model.layers_of(source), "geometric"), job, pool.run)
    if best:
        adapted: Layered = best
        if ADAPTER_FILE in children(best):
            adapted = (model.folder_of(source), best)
        # What is stored may be an earlier best trial's.
        remove_tree((run := job.run("adapted-geometric")).path)
        once(Evaluate(run, adapted, "geometric"), job, pool.run)


def trial_recipe(plan: Plan, trial: Trial) -> str:
    return key_of(trial.ran_in or plan.job.id, trial.number)


def publish_trial(plan: Plan, trial: Trial, parent: int) -> int:
    if published := plan.model.made_by(trial_recipe(plan, trial)):
        return published.version
    adapt = plan.spec.trial_settings(trial.params).model_dump(mode="json")
    check = isinstance(plan.spec.data, OwnData) and plan.spec.data.check
    provenance = Provenance(
        kind="adapted",
        recipe=trial_recipe(plan, trial),
        job=plan.job.id,
        parent=parent,
        data=_fingerprints(plan.splits),
        settings=_settings(plan, "backbone", "method")
        | {"adapt": adapt}
        | ({"check": check} if check else {}),
        seed=plan.spec.seed,
        metrics=_metrics(plan, trial.objective),
    )
    with local_folder(plan.job.trial_run(trial.number).model) as files:
        return plan.model.publish(files, provenance).version


def _fingerprints(splits: Splits) -> dict[str, str]:
    """The target's leaves its labels out."""
    named: dict[str, str] = {split: one.fingerprint for split, one in splits.by_name().items()}
    return named | {"target": splits.target.summary.content_fingerprint[:16]}


def _settings(plan: Plan, *sections: str) -> dict[str, Any]:
    return plan.spec.model_dump(mode="json", include=set(sections))


def _metrics(plan: Plan, validation: float | None) -> dict[str, float]:
    return {} if validation is None else {f"validation_{plan.task.unit.lower()}": validation}

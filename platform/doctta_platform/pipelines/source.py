"""A job's source model: found in the store or trained, and scored."""

from dataclasses import replace

from doctta_platform.data.splits import Start
from doctta_platform.filesystem.paths import Layered, local_folder
from doctta_platform.model_ops.versions import publish_with_config
from doctta_platform.pipelines.plan import Plan
from doctta_platform.pipelines.provenance import (
    checked_in_int8,
    fingerprints_of,
    metrics_of,
    settings_of,
)
from doctta_platform.progress import Progress
from doctta_platform.store.models import Provenance
from doctta_platform.store.runs import RunFolder, RunResult
from doctta_platform.store.shares import SharedModel
from doctta_platform.training.pool import Pool
from doctta_platform.training.work_items import Evaluate, Evidence, MatchTemplates, TrainSource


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

    outcome = plan.job.once(run, lambda: pool.run_watched(item, tell, progress.advance))
    provenance = Provenance(
        kind="source",
        recipe=plan.cell.source_recipe,
        job=plan.job.id,
        parent=parent,
        data={split: fingerprints_of(plan.splits)[split] for split in ("train", "validation")},
        settings=settings_of(plan, "backbone", "source")
        | ({"from": f"{start.model.name} version {start.version.version}"} if start else {}),
        seed=seed,
        metrics=metrics_of(plan, outcome.validation_f1, outcome.values),
        origin=plan.source_origin,
    )
    with local_folder(run.model) as files:
        return plan.model.publish(files, checked_in_int8(plan, provenance, files)).version


def _with_new_fields(plan: Plan, start: Start, parent: int | None) -> int:
    provenance = replace(start.version.provenance, recipe=plan.cell.source_recipe, parent=parent)
    config = start.config.model_copy(update={"fields": plan.splits.fields})
    number = publish_with_config(plan.model, start.model, start.version.version, config, provenance)
    if not plan.tenant.promotes_by_hand():
        plan.model.replace_serving(parent, number)
    return number


def match_templates(plan: Plan, model: Layered, pool: Pool, progress: Progress) -> RunFolder | None:
    """The run that has the target's matched values, if this job has a use for them."""
    spec, baseline = plan.spec, plan.baseline.job
    scored = baseline.outcome(baseline.run("source"))
    # A job that an earlier release began goes on with the evidence that it has.
    judges = spec.select == "label-free" and not (scored and scored.values.expected is None)
    has_slots = any(not field.repeated for field in plan.value_fields.values())
    if not (has_slots and (judges or spec.adapt.learns_matches)):
        return None
    item = MatchTemplates(baseline.run("templates"), model, spec.has_corrections)
    progress.stage("Finding the templates")
    progress.note(str(baseline.once(item.run, lambda: pool.run(item)).pile))
    return item.run


def evaluate_source(
    plan: Plan, model: Layered, matching: RunFolder | None, pool: Pool, progress: Progress
) -> RunResult:
    progress.stage("Scoring the source model")
    item = Evaluate(plan.job.run("source"), model, None, Evidence.of(plan.spec, matching), True)
    source = plan.job.once(item.run, lambda: pool.run(item))
    if values := source.values.validation:
        progress.note(f"Source model, on the validation split: {values}")
    elif (score := source.validation_f1) is not None:
        progress.note(f"Source model: {score:.1f} {plan.task.unit} on the validation split")
    return source

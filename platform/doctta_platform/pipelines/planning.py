"""From a job's spec to its plan: the data is stored, and the work is given its keys."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from doctta_platform import legacy
from doctta_platform.data.benchmarks.splits import write_splits
from doctta_platform.data.splits import Splits
from doctta_platform.data.tenant_splits import find_start, write_own_splits
from doctta_platform.errors import UserError
from doctta_platform.models.config import ModelConfig, architecture_of
from doctta_platform.models.hub import encoder_kind, fetch_encoder, local_folder
from doctta_platform.models.kinds import Kind
from doctta_platform.pipelines.defaults import fitted
from doctta_platform.pipelines.plan import Cell, Plan
from doctta_platform.progress import Progress
from doctta_platform.specs.comparison import ComparedMethod
from doctta_platform.specs.data import OwnData
from doctta_platform.specs.job import JobSpec
from doctta_platform.specs.methods import SourceOnlySettings
from doctta_platform.specs.search import SearchSettings
from doctta_platform.specs.settings import BackboneSettings
from doctta_platform.store.files import checksum, key_of
from doctta_platform.store.job_state import Command
from doctta_platform.store.tenant import Tenant


def plan_job(command: Command, spec: JobSpec, tenant: Tenant, progress: Progress) -> Plan:
    data = spec.data
    if command == "sweep" and isinstance(data, OwnData) and not (data.target or data.joining):
        raise UserError("name the dataset to adapt to in data.target, or only train with `train`")
    splits, kind = prepare_data(spec, tenant, progress)
    cell = cell_of(spec, splits, kind, "training" if command == "train" else None)
    return Plan(tenant, cell.job, command, splits, [[cell]])


def plan_comparison(methods: Sequence[ComparedMethod], tenant: Tenant, progress: Progress) -> Plan:
    splits, kind = prepare_data(methods[0].seeds[0], tenant, progress)
    if not splits.target_has_labels():
        raise UserError("the target has no labels to compare the methods by; use sweep")

    def compared(label: str, spec: JobSpec) -> Cell:
        unadapted = {
            "method": "source-only",
            "adapt": SourceOnlySettings(),
            "search": SearchSettings(),
            "seed": spec.seed_of_source,
        }
        baseline = cell_of(spec.model_copy(update=unadapted), splits, kind, "baseline")
        return replace(cell_of(spec, splits, kind, "comparison"), label=label, baseline=baseline)

    rows = [[compared(one.label, spec) for spec in one.seeds] for one in methods]
    key = key_of([[(cell.label, cell.job) for cell in row] for row in rows])
    return Plan(tenant, f"{rows[0][0].spec.name}-compare-{key}", "compare", splits, rows)


def prepare_data(spec: JobSpec, tenant: Tenant, progress: Progress) -> tuple[Splits, Kind]:
    """The splits as the job's backbone needs them, and that backbone's kind."""
    if isinstance(data := spec.data, OwnData):
        start = find_start(spec, data, tenant)
        names = data.source, data.validation, data.target, data.check, data.reviewed
        for name in filter(None, (*names, *data.corrected, *data.joining)):
            tenant.datasets.existing(name)
        kind = start.config.kind if start else _kind_of(spec.backbone, tenant)
        splits = write_own_splits(spec, data, tenant, start, kind.needs_images)
    else:
        # Without images first, so that a mistake in the data is named before any download.
        splits = write_splits(data, tenant, progress)
        kind = _kind_of(spec.backbone, tenant)
        if kind.needs_images:
            splits = write_splits(data, tenant, progress, images=True)
    if not kind.commercial_use:
        progress.note(
            "The published weights of LayoutLMv2 and LayoutLMv3, and models trained from them,"
            " may not be used commercially (CC BY-NC-SA 4.0)."
        )
    return splits, kind


def _kind_of(backbone: BackboneSettings, tenant: Tenant) -> Kind:
    """A stored model of the same hub name answers, so that a finished job needs no network."""
    for model in [] if local_folder(backbone) else tenant.models.all():
        for version in model.readable_versions([]):
            if version.provenance.settings.get("backbone", {}).get("encoder") == backbone.encoder:
                return ModelConfig.load(model.folder_of(version.version)).kind
    return encoder_kind(backbone)


def cell_of(spec: JobSpec, splits: Splits, kind: Kind, purpose: str | None = None) -> Cell:
    """A cell with a `purpose` is kept apart from the sweep of the same settings."""
    if isinstance(spec.data, OwnData) or splits.fields:
        spec = fitted(spec, splits, kind)
    if not splits.has_boxes and not splits.start:
        if kind.needs_boxes:
            raise UserError(
                f"backbone.encoder: {spec.backbone.encoder} needs boxes, and this data is"
                " plain text; use a text encoder, such as FacebookAI/roberta-base"
                + (", or set data.text_only=false" if spec.data.benchmark == "docvqa" else "")
            )
        plain = spec.backbone.model_copy(update={"graft": False})
        spec = spec.model_copy(update={"backbone": plain})
    recipe = _source_recipe(spec, splits, kind)
    return Cell(job_id(spec, splits, recipe, purpose), spec, recipe)


def job_id(spec: JobSpec, splits: Splits, source_recipe: str, purpose: str | None) -> str:
    identity = _keyed(spec, "adapt", "search") | {"method": spec.method}
    if spec.seed != spec.seed_of_source:
        identity["seed"] = spec.seed
    if spec.adapt.sees_target_labels:
        identity["labels"] = splits.target.fingerprint
    if spec.select != "source-val" and purpose != "training":
        identity["select"] = spec.select
    for split, shards in splits.handed_over.items():
        identity[split] = shards.fingerprint
    if purpose:
        identity["purpose"] = purpose
    content = splits.target.summary.content_fingerprint
    return f"{spec.name}-{key_of(source_recipe, identity, splits.validation.fingerprint, content)}"


def _source_recipe(spec: JobSpec, splits: Splits, kind: Kind) -> str:
    start = splits.start
    fields = {name: legacy.for_job_key(field) for name, field in splits.fields.items()}
    if start and not splits.trains:
        recipe = start.version.provenance.recipe
        return recipe if splits.fields == start.config.fields else key_of(recipe, fields)
    local = not start and local_folder(spec.backbone)
    weights = checksum(fetch_encoder(spec.backbone).weights) if local else None
    return key_of(
        architecture_of(spec.backbone, kind),
        _keyed(spec, "backbone", "source") | {"seed": spec.seed_of_source},
        start.version.provenance.recipe if start else weights,
        splits.train.fingerprint,
        splits.tags(),
        # Kept out of the keys of benchmarks without fields, which their data already tells apart.
        *([splits.task.name, fields] if isinstance(spec.data, OwnData) or fields else []),
    )


def _keyed(spec: JobSpec, *sections: str) -> dict[str, Any]:
    return {section: legacy.for_job_key(getattr(spec, section)) for section in sections}

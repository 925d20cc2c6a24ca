"""Before Ray starts: the data is stored, and every mistake that can be seen is named."""

from collections.abc import Sequence

from doctta_platform.cluster.capacity import place
from doctta_platform.data.splits import Splits, write_splits
from doctta_platform.data.tenant_splits import find_start, write_own_splits
from doctta_platform.errors import UserError
from doctta_platform.models.config import ModelConfig
from doctta_platform.models.hub import encoder_kind, fetch_encoder, local_folder, require_libraries
from doctta_platform.models.kinds import Kind
from doctta_platform.pipelines.plan import SweepPlan
from doctta_platform.progress import Progress
from doctta_platform.specs.data import OwnData
from doctta_platform.specs.job import JobSpec
from doctta_platform.specs.settings import BackboneSettings
from doctta_platform.store.tenant import Tenant


def prepare_data(spec: JobSpec, tenant: Tenant, progress: Progress) -> tuple[Splits, Kind]:
    """The splits as the job's backbone needs them, and that backbone's kind."""
    if isinstance(data := spec.data, OwnData):
        start = find_start(spec, data, tenant)
        for name in filter(
            None, (data.source, data.validation, data.target, data.check, data.reviewed)
        ):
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


def check_can_run(plans: Sequence[SweepPlan], address: str | None) -> None:
    """A cluster's nodes have libraries and a network of their own."""
    for plan in {(one.source_recipe, one.spec.method): one for one in plans}.values():
        model_types = [plan.splits.start.config.model_type] if plan.splits.start else []
        if stored := plan.stored_source():
            model, version = stored
            model_types.append(ModelConfig.load(model.verified_folder(version.version)).model_type)
        if not address and plan.needs_encoder and not plan.encoder_files:
            model_types.append(fetch_encoder(plan.spec.backbone).model_type)
        for model_type in () if address else model_types:
            require_libraries(model_type)
    if not address:
        from doctta_platform.cluster.session import local_node

        place(plans[0].spec.resources, trials=1, pages=plans[0].pages, nodes=[local_node()])


def check_serving_can_compete(plan: SweepPlan, address: str | None = None) -> None:
    """The verdict scores the serving version on this job's data."""
    if (number := plan.model.serving()) is None:
        return
    config, splits = ModelConfig.load(plan.model.verified_folder(number)), plan.splits
    if config.task != splits.task:
        problem = f"was trained for another task ({config.task})"
    elif config.needs_boxes and not splits.has_boxes:
        problem = "needs boxes, which this data lacks"
    elif config.kind.needs_images and not splits.has_images:
        problem = "reads page images, which this job's backbone does not"
    else:
        if not address:
            require_libraries(config.model_type)
        return
    raise UserError(
        f"{plan.model.name} version {number} serves, and {problem}, so the two cannot be compared;"
        " give this job's model another name with --set name=NAME"
    )


def _kind_of(backbone: BackboneSettings, tenant: Tenant) -> Kind:
    """A stored model of the same hub name answers, so that a finished job needs no network."""
    for model in [] if local_folder(backbone) else tenant.models.all():
        for version in model.versions():
            if version.provenance.settings.get("backbone", {}).get("encoder") == backbone.encoder:
                return ModelConfig.load(model.folder_of(version.version)).kind
    return encoder_kind(backbone)

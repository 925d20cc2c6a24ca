"""What a job will work on, and the keys under which its finished work is found again."""

from dataclasses import dataclass, replace
from typing import Any

from doctta_platform.data.leakage import pages_learnt, text_keys
from doctta_platform.data.splits import Splits
from doctta_platform.errors import UserError
from doctta_platform.filesystem.paths import StorePath
from doctta_platform.models.config import architecture_of
from doctta_platform.models.hub import fetch_encoder, local_folder
from doctta_platform.models.kinds import Kind
from doctta_platform.pipelines.defaults import fitted
from doctta_platform.specs.data import OwnData
from doctta_platform.specs.job import JobSpec
from doctta_platform.specs.tasks import Metric, unit_of
from doctta_platform.store.files import checksum, key_of
from doctta_platform.store.jobs import Job
from doctta_platform.store.models import Model, ModelVersion
from doctta_platform.store.tenant import Tenant

# At these values they are left out of keys, so that work stored in format 1 is still found.
_ADDED_SINCE_FORMAT_1: dict[str, dict[str, Any]] = {
    "backbone": {"graft": True, "boxes": None, "bottleneck": 0},
    "adapt": {
        "keep_by": "entropy",
        "confidence_threshold": 0.95,
        "pseudo_label_weight": 1.0,
        "adapter_rank": 0,
    },
    "search": {"sampler": "tpe"},
}


@dataclass(frozen=True)
class SweepPlan:
    spec: JobSpec
    tenant: Tenant
    splits: Splits
    source_recipe: str
    job: Job
    label: str = ""
    """Of its row in a comparison."""
    baseline: "SweepPlan | None" = None
    """In a comparison, the job that makes and scores the source model."""
    encoder_files: StorePath | None = None
    """The store's copy of an encoder that is not on the hub."""

    @classmethod
    def of(
        cls, spec: JobSpec, tenant: Tenant, splits: Splits, kind: Kind, purpose: str | None = None
    ) -> "SweepPlan":
        """A job with a `purpose` is kept apart from the sweep of the same settings."""
        if isinstance(spec.data, OwnData):
            spec = fitted(spec, splits)
        if not splits.has_boxes and not splits.start:
            if kind.needs_boxes:
                raise UserError(
                    f"backbone.encoder: {spec.backbone.encoder} needs boxes, and this data is"
                    " plain text; use a text encoder, such as FacebookAI/roberta-base"
                    + (", or set data.text_only=false" if spec.data.benchmark == "docvqa" else "")
                )
            plain = spec.backbone.model_copy(update={"graft": False})
            spec = spec.model_copy(update={"backbone": plain})
        source_recipe = _source_recipe(spec, splits, kind)
        identity = _keyed(spec, "method", "adapt", "search")
        if spec.seed != spec.seed_of_source:
            identity["seed"] = spec.seed
        if spec.adapt.sees_target_labels:
            identity["labels"] = splits.target.fingerprint
        if spec.select != "source-val" and purpose != "training":
            identity["select"] = spec.select
        for split, dataset in splits.handed_over.items():
            identity[split] = dataset.fingerprint
        if purpose:
            identity["purpose"] = purpose
        content = splits.target.summary.content_fingerprint
        key = key_of(source_recipe, identity, splits.validation.fingerprint, content)
        return cls(spec, tenant, splits, source_recipe, tenant.job(spec.name, key))

    @property
    def model(self) -> Model:
        return replace(self.tenant.models.named(self.spec.name), fence=self.job.fence)

    @property
    def metric(self) -> Metric:
        return self.splits.task.metric

    @property
    def unit(self) -> str:
        return unit_of(self.metric)

    @property
    def pages(self) -> int:
        """The fewest pages that a training run of this sweep has to share among its workers."""
        summaries = (self.splits.train.summary, self.splits.target.summary)
        return min(one.documents - one.blank_documents for one in summaries if one.documents)

    @property
    def needs_encoder(self) -> bool:
        # A method that sees the source may start from the pretrained weights.
        return self.spec.adapt.sees_source or not (self.splits.start or self.stored_source())

    def describe_job(self) -> None:
        datasets: dict[str, str] = {
            split: f"{dataset.folder.parent.name}/{dataset.fingerprint}"
            for split, dataset in self.splits.by_name().items()
        }
        self.job.describe(self.spec.as_job_file(), datasets)

    def stored_source(self) -> tuple[Model, ModelVersion] | None:
        """The source model, if this tenant has trained it under any name, or another shares it."""
        for model in (self.model, *self.tenant.models.own(), *self.tenant.models.shared()):
            if version := model.made_by(self.source_recipe):
                return model, version
        return None

    def validation_pages_seen_by(self, version: int) -> int:
        learnt = pages_learnt(self.tenant, self.model.version(version))
        return len(learnt & text_keys(self.splits.validation))

    def fingerprints(self) -> dict[str, str]:
        return {
            "train": self.splits.train.fingerprint,
            "validation": self.splits.validation.fingerprint,
            "target": self.splits.target.summary.content_fingerprint[:16],
            **{split: dataset.fingerprint for split, dataset in self.splits.handed_over.items()},
        }

    def settings(self, *sections: str) -> dict[str, Any]:
        return self.spec.model_dump(mode="json", include=set(sections))

    def metrics(self, validation: float | None) -> dict[str, float]:
        return {} if validation is None else {f"validation_{self.unit.lower()}": validation}


def _source_recipe(spec: JobSpec, splits: Splits, kind: Kind) -> str:
    start = splits.start
    fields = {name: field.model_dump() for name, field in splits.fields.items()}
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
        # Kept out of the benchmarks' keys, which their data already tells apart.
        *([splits.task.name, fields] if isinstance(spec.data, OwnData) else []),
    )


def _keyed(spec: JobSpec, *sections: str) -> dict[str, Any]:
    settings = spec.model_dump(mode="json", include=set(sections))
    for section in settings.keys() & _ADDED_SINCE_FORMAT_1.keys():
        for key, value in _ADDED_SINCE_FORMAT_1[section].items():
            if settings[section].get(key) == value:
                del settings[section][key]
    return settings

"""What a sweep will work on, and the keys under which its finished work is found again."""

from dataclasses import dataclass
from typing import Any

from doctta_platform.models.config import ARCHITECTURE
from doctta_platform.models.hub import fetch_encoder, local_folder
from doctta_platform.specs.job import JobSpec
from doctta_platform.store.files import checksum, key_of
from doctta_platform.store.jobs import Job
from doctta_platform.store.models import Model, ModelVersion
from doctta_platform.store.tenant import Tenant
from doctta_platform.workflows.funsd_splits import Splits, dataset_name


@dataclass(frozen=True)
class SweepPlan:
    spec: JobSpec
    tenant: Tenant
    splits: Splits
    source_recipe: str
    job: Job

    @classmethod
    def of(cls, spec: JobSpec, tenant: Tenant, splits: Splits) -> "SweepPlan":
        folder = local_folder(spec.backbone)
        source_recipe = key_of(
            ARCHITECTURE,
            spec.model_dump(mode="json", include={"backbone", "source", "seed"}),
            checksum(fetch_encoder(spec.backbone) / "model.safetensors") if folder else None,
            splits.train.fingerprint,
            splits.tags(),
        )
        key = key_of(
            source_recipe,
            spec.model_dump(mode="json", include={"method", "adapt", "search"}),
            splits.validation.fingerprint,
            splits.target.summary.content_fingerprint,
        )
        return cls(spec, tenant, splits, source_recipe, tenant.job(spec.name, key))

    @property
    def model(self) -> Model:
        return self.tenant.models.named(self.spec.name)

    @property
    def pages(self) -> int:
        """The fewest pages that a training run of this sweep has to share among its workers."""
        summaries = (self.splits.train.summary, self.splits.target.summary)
        return min(summary.documents - summary.blank_documents for summary in summaries)

    def stored_source(self) -> tuple[Model, ModelVersion] | None:
        """The source model, if this tenant has trained it before under any name."""
        for model in (self.model, *self.tenant.models.all()):
            if version := model.made_by(self.source_recipe):
                return model, version
        return None

    def validation_pages_seen_by(self, version: int) -> int:
        fingerprint = self.model.version(version).provenance.data["train"]
        trained_on = self.tenant.datasets.find(dataset_name("train"), fingerprint)
        return len(trained_on.ids() & self.splits.validation.ids()) if trained_on else 0

    def fingerprints(self) -> dict[str, str]:
        return {
            "train": self.splits.train.fingerprint,
            "validation": self.splits.validation.fingerprint,
            "target": self.splits.target.summary.content_fingerprint[:16],
        }

    def settings(self, *sections: str) -> dict[str, Any]:
        return self.spec.model_dump(mode="json", include=set(sections))

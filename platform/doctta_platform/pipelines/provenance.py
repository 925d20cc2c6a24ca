"""What a new version records of the job that made it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from doctta_platform.data.splits import Splits
from doctta_platform.filesystem.paths import Layered
from doctta_platform.inference.agreement import int8_metrics
from doctta_platform.models.config import ADAPTER_FILE, ModelConfig
from doctta_platform.pipelines.plan import Plan
from doctta_platform.specs.data import OwnData
from doctta_platform.store.models import Provenance
from doctta_platform.store.runs import ValueMarks


def fingerprints_of(splits: Splits) -> dict[str, str]:
    """The target's leaves its labels out."""
    named: dict[str, str] = {split: one.fingerprint for split, one in splits.by_name().items()}
    return named | {"target": splits.target.summary.content_fingerprint[:16]}


def settings_of(plan: Plan, *sections: str) -> dict[str, Any]:
    return plan.spec.model_dump(mode="json", include=set(sections))


def metrics_of(plan: Plan, validation: float | None, values: ValueMarks) -> dict[str, float]:
    metrics = {} if validation is None else {f"validation_{plan.task.unit.lower()}": validation}
    return metrics | ({"validation_value_f1": values.validation.f1} if values.validation else {})


def datasets_of(plan: Plan) -> dict[str, Any]:
    """What `PastAdaptation` and a standing check set read, for a later job to go on from."""
    if not isinstance(data := plan.spec.data, OwnData):
        return {}
    named = data.model_dump(mode="json", include={"check", "corrected", "questions"})
    return {"pile": list(plan.splits.pile)} | {key: one for key, one in named.items() if one}


def checked_in_int8(plan: Plan, provenance: Provenance, files: Path) -> Provenance:
    """Here and not in a worker, as only one of a sweep's trials becomes a version."""
    model: Layered = files
    if provenance.parent and (files / ADAPTER_FILE).exists():
        model = (plan.model.folder_of(provenance.parent), files)
    pages = plan.splits.validation.labelled_documents(images=False)
    found = int8_metrics(ModelConfig.load(files), model, pages)
    return replace(provenance, metrics=provenance.metrics | found)

"""What a new version records of the job that made it."""

from typing import Any

from doctta_platform.data.splits import Splits
from doctta_platform.pipelines.plan import Plan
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

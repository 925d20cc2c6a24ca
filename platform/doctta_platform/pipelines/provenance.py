"""What a new version records of the job that made it."""

from typing import Any

from doctta_platform.data.splits import Splits
from doctta_platform.pipelines.plan import Plan
from doctta_platform.specs.data import OwnData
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

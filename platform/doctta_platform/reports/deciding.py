"""What decided each trial's fate, as the report's first table."""

from collections.abc import Sequence
from dataclasses import dataclass

from doctta_platform.reports.summary import SweepSummary, TrialSummary
from doctta_platform.selection.evidence import FREE_CONSISTENCY, VALIDATION_WEIGHT
from doctta_platform.selection.expected_values import LEAST_GAIN
from doctta_platform.specs.tasks import unit_of
from doctta_platform.store.trials import Trial


@dataclass(frozen=True)
class Judged:
    trial: int
    gain: float | None
    outcome: str
    why: str


@dataclass(frozen=True)
class Deciding:
    measure: str
    rule: str
    rows: list[Judged]


def what_decided(summary: SweepSummary, trials: Sequence[Trial]) -> Deciding:
    by_values = any(one.values.expected is not None for one in trials)

    def gain(trial: TrialSummary) -> float | None:
        validation = (trial.objective or 0) - (summary.source_objective or 0)
        if summary.select == "source-val":
            return None if trial.objective is None else validation
        if trial.lead is None or by_values:
            return trial.lead
        return trial.lead - VALIDATION_WEIGHT * validation

    if summary.select == "source-val":
        measure = f"validation {unit_of(summary.metric)}"
        rule = "A trial must score higher than the source model on the validation documents."
    elif by_values:
        measure = "expected value F1"
        rule = (
            "Without labels, the values that a model finds are held against those of other"
            f" documents of the same template. A trial must clearly gain {LEAST_GAIN:g} points in"
            " that expected value F1, or keep more of your rules, and show no sign of harm."
        )
    else:
        measure = "steadiness"
        rule = (
            "Without labels, a model is judged by its steadiness: how much of what it finds stays"
            " the same when the pages are read again with a few wrong letters and shifted words."
            f" A trial must clearly gain {FREE_CONSISTENCY:g} points in that, and show no sign of"
            " harm."
        )
    if summary.learnt:
        rule = (
            "This job had corrected documents. A trial that makes fewer mistakes on them need only"
            f" do no harm elsewhere. Any other is judged as usual. {rule}"
        )
    if any(one.checked for one in trials):
        rule += " A clear gain or loss on the check set outranks this."
    rows = [
        Judged(one.number, gain(one), summary.outcome_of(one), summary.objection_to(one))
        for one in summary.trials
    ]
    return Deciding(measure, rule, rows)

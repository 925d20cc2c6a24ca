"""Selection rules and the verdict, graded on the frozen pool: python -m bed.entities.rules"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import mean

import numpy as np

from bed.entities.confidence import confidence
from bed.entities.pool import SEARCHED, load_pool
from bed.entities.runs import Run, gain, record, score
from bed.entities.shifts import FAMILY_OF, SHIFTS
from doctta_platform.selection.evidence import Comparison
from doctta_platform.tasks.grading import calibration_by
from doctta_platform.tasks.metrics import Counts

HARMFUL = -5
WEIGHTS = (0, 0.25, 0.5, 1, 2)


@dataclass(frozen=True)
class Shift:
    runs: dict[str, Run]

    @cached_property
    def gains(self) -> dict[str, dict[str, float]]:
        source = self.runs["source"]
        return {name: gain([source.truth], [run.truth]) for name, run in self.runs.items()}

    @cached_property
    def comparisons(self) -> dict[str, Comparison]:
        source = self.runs["source"].candidate
        return {name: Comparison.of(run.candidate, source) for name, run in self.runs.items()}


Rule = Callable[[Shift, str], float]


def agreement(shift: Shift, name: str) -> float:
    """The mean F1 of its entities against each other candidate's."""
    own = shift.runs[name].clean

    def f1(other: Run) -> float:
        pairs = zip(own, other.clean, strict=True)
        return sum((Counts.compare(a.entities, b.entities) for a, b in pairs), Counts()).score

    others = shift.runs.keys() - {name}
    return mean(f1(shift.runs[other]) for other in sorted(others))


def thresholded_confidence(shift: Shift, name: str) -> float:
    """ATC (Garg et al., 2022): the share above the confidence that explains validation's errors."""
    run = shift.runs[name]
    confidences, marks = np.array([one[1:] for page in run.validation for one in page.entities]).T
    threshold = float(np.quantile(confidences, 1 - marks.mean()))
    return mean(one > threshold for page in run.clean for one in page.confidences)


def weighted(weight: float) -> Rule:
    def lead(shift: Shift, name: str) -> float:
        return (
            shift.comparisons[name].consistency.value + weight * shift.comparisons[name].validation
        )

    return lead


RULES: dict[str, Rule] = {
    "source validation": lambda shift, name: shift.comparisons[name].validation,
    "agreement": agreement,
    "thresholded confidence": thresholded_confidence,
    "steadiness": weighted(0),
    "lead": lambda shift, name: shift.comparisons[name].lead,
}


def picked(shift: Shift, rule: Rule, among: list[str]) -> float:
    return shift.gains[max(["source", *among], key=lambda name: rule(shift, name))]["value"]


def promoted(shift: Shift, among: list[str], validation: bool = True) -> str:
    """By the verdict's objections alone; a sweep also drops collapsed and stopped trials."""
    known = {name: shift.comparisons[name] for name in among}
    if not validation:
        known = {name: replace(one, validation=0) for name, one in known.items()}
    trusted = [name for name, one in known.items() if not one.objection()]
    return max(trusted, key=lambda name: known[name].lead, default="source")


def graded(shifts: dict[str, Shift], among: list[str]) -> dict[str, dict[str, float]]:
    """Each rule's true gain on each shift, and its share of what the labels would get."""
    rules = {"the labels": lambda shift, name: shift.gains[name]["value"], **RULES}
    table = {
        title: {name: picked(shift, rule, among) for name, shift in shifts.items()}
        for title, rule in rules.items()
    }
    table["lead, weight fitted on the other families"] = {
        name: picked(shift, weighted(_best_weight(shifts, among, FAMILY_OF[name])), among)
        for name, shift in shifts.items()
    }
    for title, validation in (("verdict", True), ("verdict without source data", False)):
        table[title] = {
            name: shift.gains[promoted(shift, among, validation)]["value"]
            for name, shift in shifts.items()
        }
    best = sum(table["the labels"].values())
    return {
        title: row | {"share": round(100 * sum(row.values()) / best)}
        for title, row in table.items()
    }


def _best_weight(shifts: dict[str, Shift], among: list[str], without: str) -> float:
    others = [shift for name, shift in shifts.items() if name not in SHIFTS[without]]
    return max(WEIGHTS, key=lambda one: sum(picked(s, weighted(one), among) for s in others))


def guarded(shifts: dict[str, Shift], validation: bool) -> dict[str, object]:
    """Each candidate judged alone, as `adapt` would judge it."""
    judged = [
        (f"{title}/{name}", shift.gains[name], promoted(shift, [name], validation) == name)
        for title, shift in shifts.items()
        for name in shift.runs
        if name != "source"
    ]
    passed = {name: change for name, change, passes in judged if passes}
    return {
        "candidates": len(judged),
        "promoted": len(passed),
        "harmful": sum(change["value"] <= HARMFUL for _, change, _ in judged),
        "harmful_promoted": [name for name, change in passed.items() if change["value"] <= HARMFUL],
        "clearly_worse_promoted": [name for name, change in passed.items() if change["high"] < 0],
        "worst_promoted": min(passed.items(), key=lambda pair: pair[1]["value"]),
    }


def results() -> dict[str, object]:
    shifts = {name: Shift(load_pool(name)) for name in FAMILY_OF}
    everywhere = shifts["forms-ocr"].runs.keys() - {"source"}
    return {
        "source": {name: round(score(one.runs["source"].truth), 2) for name, one in shifts.items()},
        "whole_pool": graded(shifts, sorted(everywhere)),
        "default_search": graded(shifts, list(SEARCHED)),
        "guard": guarded(shifts, validation=True),
        "guard_without_source_data": guarded(shifts, validation=False),
        "confidence": {
            name: confidence(
                [(one.runs["steady"].truth, calibration_by(one.runs["steady"].validation))]
            )
            for name, one in shifts.items()
        },
        "gains": {name: shift.gains for name, shift in shifts.items()},
    }


if __name__ == "__main__":
    record("selection", results())

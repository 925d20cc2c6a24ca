"""The reported table, and the verdict graded on the frozen pool: python -m bed.values.grades"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from bed.values.results import RESULTS, load
from bed.values.shifts import REPORTED
from doctta_platform.selection.evidence import Candidate
from doctta_platform.selection.verdict import compare
from doctta_platform.store.runs import ValueMarks
from doctta_platform.tasks.fields.scoring import ValueScores
from doctta_platform.tasks.intervals import Gain, paired_gain
from doctta_platform.tasks.metrics import Counts

GRADES = RESULTS.with_suffix(".json")
LARGE_GAIN = 10
FOOLED = "swapped-by-the-matcher"
ORACLE = "true-labels"
_NO_CANDIDATES = ("source", "source-as-released", "matcher", "released", FOOLED)


@dataclass(frozen=True)
class Judged:
    name: str
    new: dict
    source: dict

    @cached_property
    def gain(self) -> Gain:
        return gain(self.source["truth"], self.new["truth"])

    def is_promoted(self, checked: bool = False) -> bool:
        return not compare(*(_candidate(m, checked) for m in (self.new, self.source))).objection()


def _candidate(model: dict, checked: bool) -> Candidate:
    """What a job would know: the target's labels only as a check set of ten."""
    expected = {name: Counts(*one) for name, one in model["expected"].items()}
    pages = [{name: Counts(*one) for name, one in page.items()} for page in model["checked"]]
    values = ValueMarks(ValueScores(model["validation"], 0, {}), expected)
    return Candidate({}, {}, None, pages * checked, values)


def gain(before: list, after: list) -> Gain:
    return paired_gain(*([Counts(*one) for one in side] for side in (before, after)))


def _rounded(found: Gain) -> list[float]:
    return [round(one, 1) for one in (found.value, found.low, found.high)]


def served(models: dict[str, dict]) -> dict:
    is_promoted = Judged("", models["templates"], models["source"]).is_promoted()
    return models["templates" if is_promoted else "source"]


def row(models: dict[str, dict]) -> dict:
    serves, scored = served(models), {n: one for n, one in models.items() if ":" not in n}
    rivals = [n for n in scored if n.startswith(("released", "source", "steady", "doctta", "true"))]
    return {
        "documents": len(serves["truth"]),
        "f1": {name: one["f1"] for name, one in scored.items()} | {"served": serves["f1"]},
        "promoted": serves is models["templates"],
        "documents_right": serves["documents_right"],
        "served_over": {n: _rounded(gain(models[n]["truth"], serves["truth"])) for n in rivals},
        "candidate_over_source": _rounded(Judged("", models["templates"], models["source"]).gain),
    }


def both_registrations() -> list[float]:
    """What serves over the release, on the two directions' documents together."""
    both = [load(shift) for shift in ("to-amendment", "to-short-form")]
    before = [page for models in both for page in models["released"]["truth"]]
    return _rounded(gain(before, [page for models in both for page in served(models)["truth"]]))


def pool() -> Iterator[Judged]:
    for shift in REPORTED:
        models = load(shift)
        for name in sorted(models.keys() - _NO_CANDIDATES):
            yield Judged(f"{shift}/{name}", models[name], models["source"])


def tally(candidates: list[Judged]) -> dict:
    large = [one for one in candidates if one.gain.value >= LARGE_GAIN]
    worse = [one for one in candidates if one.gain.high < 0]
    return {
        "candidates": len(candidates),
        "gain_10": len(large),
        "gain_10_refused": [one.name for one in large if not one.is_promoted()],
        "clearly_worse": len(worse),
        "clearly_worse_promoted": [one.name for one in worse if one.is_promoted()],
    }


def grades() -> dict:
    everything = list(pool())
    fooled = [Judged(s, load(s)[FOOLED], load(s)[FOOLED]["source"]) for s in REPORTED]
    return {
        "shifts": {shift: row(load(shift)) for shift in REPORTED},
        "registration_over_released": both_registrations(),
        # A job never promotes a model that saw the target's labels, so those are counted apart.
        "pool": tally([one for one in everything if not one.name.endswith(ORACLE)]),
        "pool_with_true_labels": tally(everything),
        FOOLED: {
            one.name: {
                "gain": _rounded(one.gain),
                "promoted": one.is_promoted(),
                "promoted_with_a_check_set": one.is_promoted(checked=True),
            }
            for one in fooled
        },
    }


if __name__ == "__main__":
    GRADES.write_text(text := json.dumps(grades(), indent=1) + "\n")
    print(text)

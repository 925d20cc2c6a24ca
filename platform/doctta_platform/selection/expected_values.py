"""One model's values against another's, by the matcher's chances: see docs/choosing.md."""

from collections import Counter
from dataclasses import dataclass, field

from doctta_platform.selection.evidence import (
    COLLAPSE_FACTOR,
    MOST_VALIDATION_DROP,
    Candidate,
    CheckedComparison,
    Mended,
    runaway,
)
from doctta_platform.tasks.intervals import Gain, paired_gain
from doctta_platform.tasks.metrics import Counts
from doctta_platform.templates.referee import FEWEST_DOCUMENTS, FEWEST_HELD_OUT

LEAST_GAIN = 4.0
# Its interval's low end is then passed in nine resamples of ten.
LEVEL = 80
TRUSTWORTHY = 50.0
"""Under this expected value F1, most of a model's values need a person."""


@dataclass(frozen=True)
class ValueComparison:
    """Changes are the new model's less the baseline's."""

    documents: int
    """That both were judged on, and neither was taught the matcher's labels of."""
    gain: Gain
    validation: float
    """In value F1. 0 with no such split."""
    checked: CheckedComparison
    is_enough: bool
    collapse: str
    """Of a label that the gain does not count."""
    rules: Gain | None = None
    """In the share of rules that are kept, if the model has any."""
    mended: Mended = field(default_factory=Mended)

    @classmethod
    def of(cls, new: Candidate, baseline: Candidate) -> "ValueComparison":
        ours, theirs = new.values.expected or {}, baseline.values.expected or {}
        names = sorted(ours.keys() & theirs.keys())
        gain = paired_gain([theirs[n] for n in names], [ours[n] for n in names], level=LEVEL)
        checked = CheckedComparison.of(new.checked, baseline.checked)
        # A model that was taught nothing is judged on the whole of a small pile.
        is_enough = len(names) >= FEWEST_HELD_OUT and len(ours | theirs) >= FEWEST_DOCUMENTS
        old, found = (Counter(one.values.unmatched) for one in (baseline, new))
        collapse = runaway(old, found, COLLAPSE_FACTOR, growth=False)
        rules = None
        if new.values.rules and baseline.values.rules:
            kept = ([_as_counts(*one.values.rules[n]) for n in names] for one in (baseline, new))
            rules = paired_gain(*kept, level=LEVEL)
        validation, mended = new.score - baseline.score, Mended.of(new, baseline)
        return cls(len(names), gain, validation, checked, is_enough, collapse, rules, mended)

    @property
    def lead(self) -> float:
        """What trials are ranked by."""
        return self.gain.value

    def objection(self) -> str:
        """Why the new one should not replace its baseline, or nothing. Labels outrank the rest."""
        if self.checked.harm or self.collapse or self.checked.wins:
            return self.checked.harm or self.collapse
        if not (self.is_enough or self.mended):
            return f"the documents are too few to tell; it takes {FEWEST_DOCUMENTS}"
        if self.rules and self.rules.high < 0:
            return f"its values break the rules more often: {self.support()}"
        # The rules do not depend on the matcher, so with them a small gain is believed.
        is_borne_out = self.rules and self.rules.low > 0 and self.gain.value > 0
        if self.mended:
            # A person asked for this change, so it need only do no harm elsewhere.
            if self.documents and (self.gain.high < 0 or self.gain.value < -LEAST_GAIN):
                return f"it does worse on other documents: {self.support()}"
        elif not is_borne_out and (self.gain.value < LEAST_GAIN or self.gain.low <= 0):
            return f"it is not clearly better: {self.support()}"
        # With no source data to replay, learning a new template costs some of the old.
        if -self.validation > max(MOST_VALIDATION_DROP, 2 * self.gain.value):
            return f"it loses more on the source than it gains: {self.support()}"
        return ""

    def support(self) -> str:
        if self.checked.wins:
            return str(self.checked)
        validation = f", and its value F1 on the validation split by {self.validation:+z.1f}"
        rules = f", and the share of rules that it keeps by {self.rules}" if self.rules else ""
        expected = (
            f"on {self.documents} documents whose matched values it was not taught, its expected"
            f" value F1 changes by {self.gain}{rules}{validation * bool(self.validation)}"
        )
        if not self.mended:
            return expected
        source = f"its value F1 on the validation split changes by {self.validation:+z.1f}"
        return f"{self.mended}; {expected if self.documents else source}"


def _as_counts(kept: int, rules: int) -> Counts:
    """Their F1 is the share that is kept."""
    return Counts(kept, rules, rules)


def expected_f1(candidate: Candidate) -> float | None:
    expected = candidate.values.expected
    return sum(expected.values(), Counts()).score if expected else None

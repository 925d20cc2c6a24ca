"""One model against another on pages without labels. docs/choosing.md explains the limits."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median

from doctta_platform.store.runs import RunFolder, ValueMarks
from doctta_platform.tasks.intervals import Gain, paired_gain
from doctta_platform.tasks.metrics import Counts
from doctta_platform.tasks.predictions import Prediction, PredictionsById, labels_found

FEWEST_PAGES = 10
FEWEST_ENTITIES = 30
WORDS_A_PAGE = 500
MOST_LOST = 0.1
FEWEST_FOUND, MOST_FOUND = 0.9, 1.35
MOST_VALIDATION_DROP = 5.0
VALIDATION_WEIGHT = 0.5
FREE_CONSISTENCY = 3.5
"""What training on augmented pages gains where there is no shift, and no accuracy to gain."""
# Its interval's low end is then passed in nine resamples of ten.
CONSISTENCY_LEVEL = 80
# A label's count may change by this factor, and by this many entities besides.
_LABEL_FACTOR, _LABEL_SLACK = 1.5, 15
COLLAPSE_FACTOR = 3
# One wrong entity is two mistakes: a false one and a missed one. On a page or two, it looks clear.
_FEWEST_NEW_MISTAKES = 3

Checked = Sequence[Mapping[str, Counts]]


@dataclass(frozen=True)
class Candidate:
    clean: Mapping[str, Prediction]
    augmented: Mapping[str, Prediction]
    validation: float | None
    checked: Checked = ()
    values: ValueMarks = field(default_factory=ValueMarks)

    @classmethod
    def of(
        cls, run: RunFolder, validation: float | None, checked: Checked, values: ValueMarks
    ) -> "Candidate":
        clean, augmented = (
            PredictionsById(run.predictions(v)) for v in ("predictions", "disturbed")
        )
        return cls(clean, augmented, validation, checked, values)

    @property
    def score(self) -> float:
        """On the validation split: by values, if the model has fields."""
        return self.values.validation.f1 if self.values.validation else self.validation or 0.0

    def consistency(self, baseline: "Candidate") -> list[Counts]:
        """For each page that both read, the entities that augmenting it leaves as they were."""
        pages = []
        for name in sorted(self.clean.keys() & baseline.clean.keys()):
            clean, augmented = self.clean[name], self.augmented[name]
            # A long document counts as several pages.
            count = clean.words_read // WORDS_A_PAGE + 1
            parts = [(set[object](), set[object]()) for _ in range(count)]
            for view, found in enumerate((clean, augmented)):
                for entity in found.entities:
                    parts[min(entity.words[0] // WORDS_A_PAGE, count - 1)][view].add(entity)
            pages += [Counts.compare(*part) for part in parts]
        return pages


@dataclass(frozen=True)
class CheckedComparison:
    """On a check set, if there is one."""

    gain: Gain | None
    harm: str

    @classmethod
    def of(cls, new: Checked, baseline: Checked) -> "CheckedComparison":
        is_enough = len(new) >= FEWEST_PAGES / 2
        gain = paired_gain(_whole_pages(baseline), _whole_pages(new)) if is_enough else None
        return cls(gain, checked_harm(baseline, new))

    @property
    def wins(self) -> bool:
        return self.gain is not None and self.gain.low > 0

    def __str__(self) -> str:
        return f"its score on the check set changes by {self.gain}"


@dataclass(frozen=True)
class Mended:
    """Mistakes on the corrected documents that the new model was taught, if there are any."""

    before: float = 0
    after: float = 0

    @classmethod
    def of(cls, new: Candidate, baseline: Candidate) -> "Mended":
        marks = baseline.values.reviewed, new.values.reviewed
        if not all(marks):
            return cls()
        return cls(*(sum(map(_mistakes, _whole_pages(one))) for one in marks))

    def __bool__(self) -> bool:
        return self.after < self.before

    def __str__(self) -> str:
        return (
            f"on the corrected documents it has {self.after:.0f} false or missed values in place"
            f" of {self.before:.0f}"
        )


@dataclass(frozen=True)
class Comparison:
    """Of a new model with a baseline. Changes are the new one's less the baseline's."""

    pages: int
    consistency: Gain
    found: tuple[Counter[str], Counter[str]]
    """The baseline's entities by label, and the new one's."""
    lost: float
    """The share of the surer half of the baseline's entities that the new one does not find."""
    validation: float
    """0 with no such split."""
    checked: CheckedComparison
    mended: Mended = field(default_factory=Mended)

    @classmethod
    def of(cls, new: Candidate, baseline: Candidate) -> "Comparison":
        consistency = baseline.consistency(new), new.consistency(baseline)
        return cls(
            pages=len(consistency[0]),
            consistency=paired_gain(*consistency, level=CONSISTENCY_LEVEL),
            found=(labels_found(baseline.clean), labels_found(new.clean)),
            lost=_lost(baseline.clean, new.clean),
            validation=(new.validation or 0) - (baseline.validation or 0),
            checked=CheckedComparison.of(new.checked, baseline.checked),
            mended=Mended.of(new, baseline),
        )

    @property
    def lead(self) -> float:
        """What trials are ranked by."""
        return self.consistency.value + VALIDATION_WEIGHT * self.validation

    def objection(self) -> str:
        """Why the new one should not replace its baseline, or nothing. Labels outrank the rest."""
        if self.checked.harm:
            return self.checked.harm
        if self.checked.wins:
            # The labelled pages may be unlike the target, so they cannot excuse a collapse there.
            return runaway(*self.found, COLLAPSE_FACTOR, growth=False)
        if self.mended:
            # Corrections are meant to change what it finds, so only what is no mending counts.
            return runaway(*self.found, COLLAPSE_FACTOR, growth=False) or self._forgetting()
        is_better = self.consistency.low > FREE_CONSISTENCY and self.lead > 0
        return self.fault() or ("" if is_better else f"it is not clearly better: {self.support()}")

    def fault(self) -> str:
        """Any sign of harm, or of too little to go on."""
        before, after = (one.total() for one in self.found)
        if self.pages < FEWEST_PAGES or max(before, after) < FEWEST_ENTITIES:
            return (
                f"{self.pages} pages with {max(before, after)} entities are too few to tell;"
                f" it takes {FEWEST_PAGES} and {FEWEST_ENTITIES}"
            )
        if not FEWEST_FOUND * before <= after <= MOST_FOUND * before:
            return f"it finds {after} entities in place of {before}, too great a change to trust"
        if change := runaway(*self.found, _LABEL_FACTOR):
            return change
        if self.lost > MOST_LOST:
            return f"it drops or changes {self.lost:.0%} of the entities that were surest"
        return self._forgetting()

    def _forgetting(self) -> str:
        if self.validation < -MOST_VALIDATION_DROP:
            return f"it scores {-self.validation:.1f} points lower on the validation split"
        return ""

    def support(self) -> str:
        if self.checked.wins:
            return str(self.checked)
        if self.mended:
            return f"{self.mended}, and {self._steadiness()}"
        return self._steadiness()

    def _steadiness(self) -> str:
        if self.consistency.low == self.consistency.high == 0:
            return "it reads these pages exactly as steadily"
        validation = f", and its validation score by {self.validation:+z.1f}"
        return f"its steadiness on these pages changes by {self.consistency}" + validation * bool(
            self.validation
        )


def runaway(old: Counter[str], new: Counter[str], factor: float, growth: bool = True) -> str:
    """Names the first label whose count falls by this factor, or with `growth` also rises."""
    for more, fewer in [(old, new), (new, old)][: 1 + growth]:
        for label in sorted(more):
            if more[label] > factor * fewer[label] + _LABEL_SLACK:
                change = f"it finds {label} {new[label]} times, not {old[label]}"
                return f"its mix of labels ran away: {change}"
    return ""


def checked_harm(before: Checked, after: Checked) -> str:
    """Names the first label that got clearly worse on the check set, or else the whole, if any."""
    for label in sorted({label for page in (*before, *after) for label in page}):
        counts = ([page.get(label, Counts()) for page in one] for one in (before, after))
        if drop := _clear_drop(*counts):
            return f"{label} gets worse on the check set, by {drop:.1f} points"
    if drop := _clear_drop(_whole_pages(before), _whole_pages(after)):
        return f"the score gets worse on the check set, by {drop:.1f} points"
    return ""


def _clear_drop(before: Sequence[Counts], after: Sequence[Counts]) -> float:
    """Pages without the label are left out, or a resample of only those would hide any loss."""
    pairs = [pair for pair in zip(before, after, strict=True) if pair != (Counts(), Counts())]
    if sum(_mistakes(new) - _mistakes(old) for old, new in pairs) < _FEWEST_NEW_MISTAKES:
        return 0
    gain = paired_gain(*zip(*pairs, strict=True))
    return -gain.value if gain.high < 0 else 0


def _mistakes(tally: Counts) -> float:
    return tally.predicted + tally.true - 2 * tally.correct


def _whole_pages(checked: Checked) -> list[Counts]:
    return [sum(page.values(), Counts()) for page in checked]


def _lost(before: Mapping[str, Prediction], after: Mapping[str, Prediction]) -> float:
    gone: list[tuple[float, bool]] = []
    for name in before.keys() & after.keys():
        old, kept = before[name], set(after[name].entities)
        gone += zip(old.confidences, (one not in kept for one in old.entities), strict=True)
    middle = median(confidence for confidence, _ in gone) if gone else 0
    surest = [is_gone for confidence, is_gone in gone if confidence >= middle]
    return sum(surest) / max(len(surest), 1)

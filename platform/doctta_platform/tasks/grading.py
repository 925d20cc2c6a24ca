"""Predictions against true labels in detail: each label's score, and how honest confidence is."""

from collections import defaultdict
from dataclasses import dataclass, field

from doctta_platform.documents.document import LabelledDocument, Span
from doctta_platform.documents.tags import Entity
from doctta_platform.specs.settings import WordOrder
from doctta_platform.specs.tasks import Metric
from doctta_platform.tasks.answers import answer_text
from doctta_platform.tasks.metrics import Tally, as_span, similarity, true_entities
from doctta_platform.tasks.predictions import Prediction

BINS = 10
ANSWER = "answer"


@dataclass(frozen=True)
class LabelScore:
    precision: float
    recall: float
    f1: float
    support: int

    @classmethod
    def of(cls, tally: Tally) -> "LabelScore":
        shares = (100 * tally.correct / max(count, 1) for count in (tally.predicted, tally.true))
        return cls(next(shares), next(shares), tally.score, tally.true)


@dataclass
class Bin:
    """The entities of one tenth of the range of confidence."""

    count: int = 0
    confidence: float = 0.0
    correct: float = 0.0
    """This and `confidence` are sums."""


@dataclass(frozen=True)
class Marks:
    """One document's."""

    by_label: dict[str, Tally]
    entities: list[tuple[float, float]]
    """Each found entity's confidence, and its mark from 0 to 1."""

    @classmethod
    def of(
        cls, labelled: LabelledDocument, prediction: Prediction, metric: Metric, rule: WordOrder
    ) -> "Marks":
        marks, true_labels = _marked(labelled, prediction.entities, metric, rule)
        by_label, entities = defaultdict[str, Tally](Tally), []
        for label in true_labels:
            by_label[label] += Tally(true=1)
        for marked, confidence in zip(marks, prediction.confidences, strict=True):
            if marked is not None:
                by_label[marked[0]] += Tally(correct=marked[1], predicted=1)
                entities.append((confidence, float(marked[1])))
        if metric == "anls" and (unanswered := len(true_labels) - len(entities)):
            # ANLS is a mean over questions, so no answer counts as a wrong one.
            by_label[ANSWER] += Tally(predicted=unanswered)
        return cls(dict(by_label), entities)

    @property
    def tally(self) -> Tally:
        return sum(self.by_label.values(), Tally())


@dataclass
class Grades:
    metric: Metric
    rule: WordOrder
    by_label: dict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    bins: list[Bin] = field(default_factory=lambda: [Bin() for _ in range(BINS)])

    def add(self, labelled: LabelledDocument, prediction: Prediction) -> None:
        self.count(Marks.of(labelled, prediction, self.metric, self.rule))

    def count(self, marks: Marks) -> None:
        for label, tally in marks.by_label.items():
            self.by_label[label] += tally
        for confidence, mark in marks.entities:
            into = self.bins[min(int(confidence * BINS), BINS - 1)]
            into.count += 1
            into.confidence += confidence
            into.correct += mark

    @property
    def labels(self) -> dict[str, LabelScore]:
        return {label: LabelScore.of(tally) for label, tally in sorted(self.by_label.items())}

    @property
    def ece(self) -> float | None:
        """The expected calibration error of the entities found, from 0 to 100."""
        count = sum(one.count for one in self.bins)
        gaps = sum(abs(one.confidence - one.correct) for one in self.bins)
        return 100 * gaps / count if count else None


def _marked(
    labelled: LabelledDocument, found: tuple[Entity, ...], metric: Metric, rule: WordOrder
) -> tuple[list[tuple[str, float] | None], list[str]]:
    """Each entity's label and mark, if it can be marked; and each true entity's label."""
    document = labelled.document
    if metric == "anls":
        pairs = zip(document.questions, labelled.answers, strict=True)
        accepted = {question.id: answers for question, answers in pairs if answers}
        return [
            (ANSWER, similarity(answer_text(document, one.words), accepted[one.label]))
            if one.label in accepted
            else None
            for one in found
        ], [ANSWER] * len(accepted)
    true: set[Entity | Span]
    if metric == "span_f1":
        true = set(labelled.spans or ())
        return [(one.label, as_span(document, one) in true) for one in found], [
            one.label for one in true
        ]
    true = set(true_entities(labelled, rule))
    return [(one.label, one in true) for one in found], [one.label for one in true]

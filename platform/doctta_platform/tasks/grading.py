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


@dataclass
class Grades:
    metric: Metric
    rule: WordOrder
    by_label: dict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    bins: list[Bin] = field(default_factory=lambda: [Bin() for _ in range(BINS)])

    def add(self, labelled: LabelledDocument, prediction: Prediction) -> None:
        marks, true_labels = self._marked(labelled, prediction.entities)
        for label in true_labels:
            self.by_label[label] += Tally(true=1)
        for marked, confidence in zip(marks, prediction.confidences, strict=True):
            if marked is None:
                continue
            label, mark = marked
            self.by_label[label] += Tally(correct=mark, predicted=1)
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
        self, labelled: LabelledDocument, found: tuple[Entity, ...]
    ) -> tuple[list[tuple[str, float] | None], list[str]]:
        """Each entity's label and mark, if it can be marked; and each true entity's label."""
        document = labelled.document
        if self.metric == "anls":
            pairs = zip(document.questions, labelled.answers, strict=True)
            accepted = {question.id: answers for question, answers in pairs if answers}
            return [
                (ANSWER, similarity(answer_text(document, one.words), accepted[one.label]))
                if one.label in accepted
                else None
                for one in found
            ], [ANSWER] * len(accepted)
        true: set[Entity | Span]
        if self.metric == "span_f1":
            true = set(labelled.spans or ())
            return [(one.label, as_span(document, one) in true) for one in found], [
                one.label for one in true
            ]
        true = set(true_entities(labelled, self.rule))
        return [(one.label, one in true) for one in found], [one.label for one in true]

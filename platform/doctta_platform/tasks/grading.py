"""Predictions against true labels in detail: each label's score, and how honest confidence is."""

from collections import defaultdict
from dataclasses import dataclass, field

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.specs.settings import WordOrder
from doctta_platform.tasks.metrics import Counts
from doctta_platform.tasks.predictions import Prediction
from doctta_platform.tasks.task import Task

BINS = 10


@dataclass(frozen=True)
class LabelScore:
    precision: float
    recall: float
    f1: float
    support: int

    @classmethod
    def of(cls, counts: Counts) -> "LabelScore":
        shares = (100 * counts.correct / max(count, 1) for count in (counts.predicted, counts.true))
        return cls(next(shares), next(shares), counts.score, counts.true)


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

    by_label: dict[str, Counts]
    entities: list[tuple[float, float]]
    """Each found entity's confidence, and its mark from 0 to 1."""

    @classmethod
    def of(
        cls, labelled: LabelledDocument, prediction: Prediction, task: Task, rule: WordOrder
    ) -> "Marks":
        marks, true_labels = task.mark(labelled, prediction.entities, rule)
        by_label, entities = defaultdict[str, Counts](Counts), []
        for label in true_labels:
            by_label[label] += Counts(true=1)
        for marked, confidence in zip(marks, prediction.confidences, strict=True):
            if marked is not None:
                by_label[marked[0]] += Counts(correct=marked[1], predicted=1)
                entities.append((confidence, float(marked[1])))
        if task.takes_questions and (unanswered := len(true_labels) - len(entities)):
            # ANLS is a mean over questions, so no answer counts as a wrong one.
            by_label[true_labels[0]] += Counts(predicted=unanswered)
        return cls(dict(by_label), entities)

    @property
    def counts(self) -> Counts:
        return sum(self.by_label.values(), Counts())


@dataclass
class Grades:
    task: Task
    rule: WordOrder
    by_label: dict[str, Counts] = field(default_factory=lambda: defaultdict(Counts))
    bins: list[Bin] = field(default_factory=lambda: [Bin() for _ in range(BINS)])

    def add(self, labelled: LabelledDocument, prediction: Prediction) -> None:
        self.count(Marks.of(labelled, prediction, self.task, self.rule))

    def count(self, marks: Marks) -> None:
        for label, counts in marks.by_label.items():
            self.by_label[label] += counts
        for confidence, mark in marks.entities:
            into = self.bins[min(int(confidence * BINS), BINS - 1)]
            into.count += 1
            into.confidence += confidence
            into.correct += mark

    @property
    def labels(self) -> dict[str, LabelScore]:
        return {label: LabelScore.of(counts) for label, counts in sorted(self.by_label.items())}

    @property
    def ece(self) -> float | None:
        """The expected calibration error of the entities found, from 0 to 100."""
        count = sum(one.count for one in self.bins)
        gaps = sum(abs(one.confidence - one.correct) for one in self.bins)
        return 100 * gaps / count if count else None

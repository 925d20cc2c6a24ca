"""Predictions against true labels in detail: each label's score, and how honest confidence is."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.specs.fields import Fields, tables_of
from doctta_platform.specs.settings import WordOrder
from doctta_platform.tasks.calibration import Calibration
from doctta_platform.tasks.fields.flags import USUAL_PRECISION, Inspector, Standing, Untouched
from doctta_platform.tasks.fields.scoring import Truth, ValueCounts, ValueScores
from doctta_platform.tasks.metrics import Counts, LabelScore
from doctta_platform.tasks.predictions import Prediction
from doctta_platform.tasks.task import Task

BINS = 10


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
    entities: list[tuple[str, float, float]]
    """Each found entity's label, its confidence, and its mark from 0 to 1: a field's by value."""
    values: dict[str, Counts] = field(default_factory=dict)
    standings: list[tuple[Standing, bool | None]] = field(default_factory=list)
    """Each field's and each row's, and whether it is right, if the labels say."""
    familiarity: float = 1

    @classmethod
    def of(
        cls,
        labelled: LabelledDocument,
        prediction: Prediction,
        task: Task,
        rule: WordOrder,
        fields: Fields | None = None,
    ) -> "Marks":
        marks, true_labels = task.mark(labelled, prediction.entities, rule)
        truth = Truth(labelled, fields or {})
        by_label, entities = defaultdict[str, Counts](Counts), []
        for label in true_labels:
            by_label[label] += Counts(true=1)
        found = zip(prediction.entities, marks, prediction.confidences, strict=True)
        for entity, marked, confidence in found:
            if marked is not None:
                by_label[marked[0]] += Counts(correct=marked[1], predicted=1)
            if entity.label in truth.values:
                text = labelled.document.text_of_entity(entity)
                entities.append(
                    (entity.label, confidence, float(truth.accepts(entity.label, text)))
                )
            elif marked is not None:
                entities.append((entity.label, confidence, float(marked[1])))
        if task.takes_questions and (unanswered := len(true_labels) - len(entities)):
            # ANLS is a mean over questions, so no answer counts as a wrong one.
            by_label[true_labels[0]] += Counts(predicted=unanswered)
        values = truth.counts(prediction)
        standings = Inspector(labelled.document, prediction, fields or {}).standings()
        rows = {table: truth.row_marks(table, prediction) for table in truth.tables}

        def is_right(one: Standing) -> bool | None:
            if one.name not in values:
                return None
            return values[one.name].is_perfect if one.row is None else rows[one.name][one.row]

        judged = [(one, is_right(one)) for one in standings]
        return cls(dict(by_label), entities, values, judged, prediction.familiarity)

    @property
    def counts(self) -> Counts:
        return sum(self.by_label.values(), Counts())


def calibration_by(documents: Sequence[Marks]) -> Calibration | None:
    marked = [entity for one in documents for entity in one.entities]
    if any(one.values for one in documents):
        return Calibration.fit_fields(
            marked, float(np.quantile([one.familiarity for one in documents], 0.25))
        )
    return Calibration.fit([entity[1:] for entity in marked])


@dataclass
class Grades:
    task: Task
    rule: WordOrder
    fields: Fields = field(default_factory=dict)
    value_counts: list[ValueCounts] = field(default_factory=list)
    standings: list[list[tuple[Standing, bool | None]]] = field(default_factory=list)
    by_label: dict[str, Counts] = field(default_factory=lambda: defaultdict(Counts))
    bins: list[Bin] = field(default_factory=lambda: [Bin() for _ in range(BINS)])

    def add(self, labelled: LabelledDocument, prediction: Prediction) -> None:
        self.count(Marks.of(labelled, prediction, self.task, self.rule, self.fields))

    def count(self, marks: Marks) -> None:
        self.value_counts.append(marks.values)
        self.standings.append(marks.standings)
        for label, counts in marks.by_label.items():
            self.by_label[label] += counts
        for _, confidence, mark in marks.entities:
            into = self.bins[min(int(confidence * BINS), BINS - 1)]
            into.count += 1
            into.confidence += confidence
            into.correct += mark

    @property
    def labels(self) -> dict[str, LabelScore]:
        return {label: LabelScore.of(counts) for label, counts in sorted(self.by_label.items())}

    @property
    def values(self) -> ValueScores | None:
        return ValueScores.of(self.value_counts)

    def untouched(self, precision: float = USUAL_PRECISION) -> Untouched | None:
        """By the model's own `fields`: `predict` flags nothing that only a dataset has."""
        own = {*self.fields, *tables_of(self.fields)}
        right = (all(one[n].is_perfect for n in own & one.keys()) for one in self.value_counts)
        standings = ([pair for pair in one if pair[0].name in own] for one in self.standings)
        return Untouched.of(list(zip(standings, right, strict=True)), precision)

    @property
    def ece(self) -> float | None:
        """The expected calibration error of the entities found, from 0 to 100."""
        count = sum(one.count for one in self.bins)
        gaps = sum(abs(one.confidence - one.correct) for one in self.bins)
        return 100 * gaps / count if count else None

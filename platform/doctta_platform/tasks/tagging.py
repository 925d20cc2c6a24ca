"""The tasks that give each word a BIO tag: entities, key-value pairs and time expressions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import regex

from doctta_platform.documents.document import Document, LabelledDocument
from doctta_platform.documents.tags import (
    OUTSIDE,
    Entity,
    entities_in_order,
    entities_of,
    tags_in_order,
)
from doctta_platform.documents.text import tags_of_spans, text_document
from doctta_platform.specs.settings import WordOrder
from doctta_platform.specs.tasks import Metric, TaskName
from doctta_platform.tasks.decoding import best_path
from doctta_platform.tasks.findings import Findings, found_entities, word_tags
from doctta_platform.tasks.metrics import as_span, true_entities
from doctta_platform.tasks.predictions import Prediction
from doctta_platform.tasks.task import Mark, Scores, Task
from doctta_platform.windows.window import EncodedDocument, Window

if TYPE_CHECKING:
    from doctta_platform.tasks.heads import Head


class Tagging(Task):
    name: ClassVar[TaskName] = "entities"
    metric: ClassVar[Metric] = "entity_f1"
    survives_reordering = True
    transformers_class = "AutoModelForTokenClassification"
    transformers_pipeline = "token-classification"

    def examples(self, document: Document, passages: int) -> Iterator[tuple[int, int, None]]:
        """All the pages are one example; in plain text, each sentence is."""
        return ((0 if document.pages else number, number, None) for number in range(passages))

    def with_targets(
        self,
        windows: Sequence[Window],
        labelled: LabelledDocument,
        order: list[int],
        number_of: Callable[[str], int | None],
    ) -> Iterator[Window]:
        if labelled.document.text and labelled.spans is None:
            return
        tags = tags_in_order(entities_of(labelled.tags), order)
        tag_ids = np.zeros(len(labelled.tags), dtype=np.intp)
        # A label that the model lacks cannot be taught, but still counts against it in scoring.
        numbers = {tag: n for tag in {*tags, OUTSIDE} if (n := number_of(tag)) is not None}
        tag_ids[order] = [numbers.get(tag, numbers.get(OUTSIDE, 0)) for tag in tags]
        yield from (replace(window, tag_ids=tag_ids[window.words]) for window in windows)

    def head(self) -> "Head":
        from doctta_platform.tasks.heads import TokenClassificationHead

        return TokenClassificationHead()

    def decode(
        self, document: EncodedDocument, scores: list[Scores], tags: Sequence[str], strict: bool
    ) -> Prediction:
        import torch

        # Decoded as one sequence, an entity that crosses a window's edge comes out once.
        owned = [of[window.owned] for window, of in zip(document.windows, scores, strict=True)]
        logs = torch.from_numpy(np.concatenate(owned)).log_softmax(dim=-1).numpy()
        order, path = document.order(), best_path(logs, tags) if strict else logs.argmax(1).tolist()
        entities = entities_in_order([tags[tag] for tag in path], order)
        certainty = dict(zip(order, np.exp(logs[range(len(path)), path]), strict=True))
        confidences = (float(min(certainty[word] for word in entity.words)) for entity in entities)
        return Prediction(document.id, tuple(entities), tuple(confidences), words_read=len(path))

    def mark(
        self, labelled: LabelledDocument, found: Sequence[Entity], rule: WordOrder
    ) -> tuple[list[Mark | None], list[str]]:
        true = set(true_entities(labelled, rule))
        return [(one.label, one in true) for one in found], [one.label for one in true]

    def true_entities(self, labelled: LabelledDocument, rule: WordOrder) -> list[Entity]:
        return true_entities(labelled, rule)

    def result(self, document: Document, prediction: Prediction, labels: Sequence[str]) -> Findings:
        return Findings(
            word_tags(document, prediction.entities), found_entities(document, prediction)
        )


class KeyValue(Tagging):
    """Each label has one value a document: its surest entity."""

    name = "key-value"
    second_metric = "exact_match"
    labels_are_fields = True

    def decode(
        self, document: EncodedDocument, scores: list[Scores], tags: Sequence[str], strict: bool
    ) -> Prediction:
        return super().decode(document, scores, tags, strict).one_for_each_label()

    def result(self, document: Document, prediction: Prediction, labels: Sequence[str]) -> Findings:
        findings = super().result(document, prediction, labels)
        texts = {entity.label: entity.text for entity in findings.entities}
        return replace(findings, values={label: texts.get(label) for label in labels})


class TimeExpressions(Tagging):
    """Scored by characters, as SemEval-2021 Task 10 is."""

    name = "time"
    metric = "span_f1"
    survives_reordering = False
    writes_anafora = True
    # They are labelled inside numbers: 19980216 is a year, a month and a day.
    words = regex.compile(r"[^\W\d_]+|(?:19|20)\d\d|\d\d?|\S")

    def prepare(self, document: Document, questions: Sequence[str] = ()) -> Document:
        if document.text:
            return text_document(document.id, document.text, self.words)
        return super().prepare(document)

    def prepare_labelled(
        self, labelled: LabelledDocument, questions: Sequence[str] = ()
    ) -> LabelledDocument:
        if not labelled.document.text:
            return labelled
        document = self.prepare(labelled.document)
        tags = tags_of_spans(document, labelled.spans or ())
        return replace(labelled, document=document, tags=tags)

    def mark(
        self, labelled: LabelledDocument, found: Sequence[Entity], rule: WordOrder
    ) -> tuple[list[Mark | None], list[str]]:
        true, document = set(labelled.spans or ()), labelled.document
        marks: list[Mark | None] = [(one.label, as_span(document, one) in true) for one in found]
        return marks, [one.label for one in true]

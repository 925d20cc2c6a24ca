"""The tasks that give each word a BIO tag: entities, key-value pairs and time expressions."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import regex

from doctta_platform.documents.blocks import join_lines
from doctta_platform.documents.document import Document, LabelledDocument
from doctta_platform.documents.tags import (
    OUTSIDE,
    Entity,
    entities_in_order,
    tags_in_order,
)
from doctta_platform.documents.text import tags_of_spans, text_document
from doctta_platform.specs.fields import Fields
from doctta_platform.specs.settings import WordOrder
from doctta_platform.specs.tasks import Metric, TaskName
from doctta_platform.tasks.decoding import best_path
from doctta_platform.tasks.fields.decoder import Decoder, decode_fields
from doctta_platform.tasks.findings import Findings, found_entities, word_tags
from doctta_platform.tasks.metrics import entity_marks, true_entities
from doctta_platform.tasks.predictions import Prediction
from doctta_platform.tasks.tag_scores import TagScores
from doctta_platform.tasks.task import Mark, Scores, Task
from doctta_platform.windows.window import NO_LABEL, EncodedDocument, Window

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
        tags = tags_in_order(labelled.entities, order)
        if labelled.placed is not None and labelled.document.pages:
            # A block's later lines go on with I-, whatever comes between, for `decode` to join.
            firsts = {entity.words[0] for entity in labelled.placed}
            tags = [
                f"I{tag[1:]}" if tag != OUTSIDE and word not in firsts else tag
                for word, tag in zip(order, tags, strict=True)
            ]
        tag_ids = np.zeros(len(labelled.tags), dtype=np.intp)
        # A label that the model lacks cannot be taught, but still counts against it in scoring.
        numbers = {tag: n for tag in {*tags, OUTSIDE} if (n := number_of(tag)) is not None}
        tag_ids[order] = [numbers.get(tag, numbers.get(OUTSIDE, 0)) for tag in tags]
        doubtful = {word for entity in labelled.doubtful for word in entity.words}
        tag_ids[[word for word in doubtful if labelled.tags[word] == OUTSIDE]] = NO_LABEL
        yield from (replace(window, tag_ids=tag_ids[window.words]) for window in windows)

    def head(self) -> "Head":
        from doctta_platform.tasks.heads import TokenClassificationHead

        return TokenClassificationHead()

    def decode(
        self, document: EncodedDocument, scores: list[Scores], tags: Sequence[str], strict: bool
    ) -> Prediction:
        return self.tag_scores(document, scores, tags, strict).prediction()

    def decode_fields(self, scores: TagScores, fields: Fields, decoder: Decoder) -> Prediction:
        return decode_fields(scores, fields, decoder)

    def tag_scores(
        self, document: EncodedDocument, scores: list[Scores], tags: Sequence[str], strict: bool
    ) -> TagScores:
        import torch

        # Decoded as one sequence, an entity that crosses a window's edge comes out once.
        owned = [of[window.owned] for window, of in zip(document.windows, scores, strict=True)]
        logs = torch.from_numpy(np.concatenate(owned)).log_softmax(dim=-1).numpy()
        path = best_path(logs, tags, document.block_labels) if strict else logs.argmax(1).tolist()
        order, chosen = document.order(), [tags[tag] for tag in path]
        entities = entities_in_order(chosen, order)
        if document.parts and document.block_labels:
            tag_of = dict(zip(order, chosen, strict=True))
            entities = _joined(entities, tag_of, document.parts.document, document.block_labels)
        certainty = dict(zip(order, np.exp(logs[range(len(path)), path]), strict=True))
        confidences = [float(min(certainty[word] for word in entity.words)) for entity in entities]
        return TagScores(document.id, tags, order, logs, entities, confidences, document.parts)

    def mark(
        self, labelled: LabelledDocument, found: Sequence[Entity], rule: WordOrder
    ) -> tuple[list[Mark | None], list[str]]:
        true = true_entities(labelled, rule)
        marks = zip(found, entity_marks(labelled, found, true), strict=True)
        marked = [None if mark is None else (one.label, float(mark)) for one, mark in marks]
        return marked, [one.label for one in true]

    def true_entities(self, labelled: LabelledDocument, rule: WordOrder) -> list[Entity]:
        return true_entities(labelled, rule)

    def result(self, document: Document, prediction: Prediction, labels: Sequence[str]) -> Findings:
        return Findings(
            word_tags(document, prediction.entities),
            found_entities(document, prediction.entities, prediction.confidences),
        )


def _joined(
    pieces: Sequence[Entity], tag_of: Mapping[int, str], page: Document, labels: Container[str]
) -> list[Entity]:
    goes_on = [one.label in labels and tag_of[one.words[0]].startswith("I-") for one in pieces]
    return [
        Entity(pieces[group[0]].label, tuple(word for n in group for word in pieces[n].words))
        for group in join_lines(page, pieces, goes_on)
    ]


class KeyValue(Tagging):
    """Each label has one value a document: its surest entity."""

    name = "key-value"
    second_metric = "exact_match"
    labels_are_fields = True

    def decode(
        self, document: EncodedDocument, scores: list[Scores], tags: Sequence[str], strict: bool
    ) -> Prediction:
        return super().decode(document, scores, tags, strict).one_for_each_label()

    def decode_fields(self, scores: TagScores, fields: Fields, decoder: Decoder) -> Prediction:
        return super().decode_fields(scores, fields, decoder).one_for_each_label()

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
        return replace(labelled, document=document, tags=tags, placed=None, doubtful=())

    def mark(
        self, labelled: LabelledDocument, found: Sequence[Entity], rule: WordOrder
    ) -> tuple[list[Mark | None], list[str]]:
        true, document = set(labelled.spans or ()), labelled.document
        marks: list[Mark | None] = [(one.label, document.span_of(one) in true) for one in found]
        return marks, [one.label for one in true]

"""Extractive question answering. An answer is an entity whose label is its question's id."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from doctta_platform.documents.alignment import WordFinder
from doctta_platform.documents.document import Document, LabelledDocument, Question
from doctta_platform.documents.tags import Entity
from doctta_platform.specs.settings import WordOrder
from doctta_platform.tasks.answers import answer_slots, answer_text, best_answer
from doctta_platform.tasks.findings import Answer, Findings, found_entities, word_tags
from doctta_platform.tasks.metrics import similarity
from doctta_platform.tasks.predictions import Prediction
from doctta_platform.tasks.task import Mark, Scores, Task
from doctta_platform.windows.window import EncodedDocument, Window

if TYPE_CHECKING:
    from doctta_platform.tasks.heads import Head

ANSWER = "answer"
"""The one label that all answers are scored under."""


class QuestionAnswering(Task):
    name = "qa"
    metric = "anls"
    takes_questions = True
    transformers_class = "AutoModelForQuestionAnswering"
    transformers_pipeline = "question-answering"

    def prepare(self, document: Document, questions: Sequence[str] = ()) -> Document:
        asked = tuple(Question(str(number), text) for number, text in enumerate(questions))
        return replace(document, questions=asked or document.questions)

    def prepare_labelled(
        self, labelled: LabelledDocument, questions: Sequence[str] = ()
    ) -> LabelledDocument:
        if labelled.document.questions:
            return labelled
        asked = LabelledDocument.without_labels(self.prepare(labelled.document, questions))
        return replace(asked, answers=((),) * len(questions))

    def examples(self, document: Document, passages: int) -> Iterator[tuple[int, int, Question]]:
        for number, question in enumerate(document.questions):
            yield from ((number, passage, question) for passage in range(passages))

    def with_targets(
        self,
        windows: Sequence[Window],
        labelled: LabelledDocument,
        order: list[int],
        number_of: Callable[[str], int | None],
    ) -> Iterator[Window]:
        finder = WordFinder([labelled.document.words[word] for word in order])
        found = [
            [run for one in answers for run in finder.find(one)] for answers in labelled.answers
        ]
        rank = {word: number for number, word in enumerate(order)}
        for window in windows:
            if runs := found[window.example]:
                first = rank[window.words[0]]
                slots = answer_slots(range(first, first + len(window.words)), runs)
                yield replace(window, tag_ids=np.array(slots))

    def head(self) -> "Head":
        from doctta_platform.tasks.heads import SpanHead

        return SpanHead()

    def decode(
        self, document: EncodedDocument, scores: list[Scores], tags: Sequence[str], strict: bool
    ) -> Prediction:
        entities, confidences = [], []
        scored = zip(document.windows, scores, strict=True)
        for example, group in groupby(scored, lambda pair: pair[0].example):
            spans = ((best_answer(logits, len(window.words)), window) for window, logits in group)
            best, window = max(spans, key=lambda pair: pair[0].score)
            words = window.words[best.words.start : best.words.stop].tolist()
            entities.append(Entity(document.question_ids[example], tuple(words)))
            confidences.append(best.confidence)
        read = {word for window in document.windows for word in window.words.tolist()}
        return Prediction(document.id, tuple(entities), tuple(confidences), words_read=len(read))

    def mark(
        self, labelled: LabelledDocument, found: Sequence[Entity], rule: WordOrder
    ) -> tuple[list[Mark | None], list[str]]:
        document = labelled.document
        pairs = zip(document.questions, labelled.answers, strict=True)
        accepted = {question.id: answers for question, answers in pairs if answers}
        marks = [
            (ANSWER, similarity(answer_text(document, one.words), accepted[one.label]))
            if one.label in accepted
            else None
            for one in found
        ]
        return marks, [ANSWER] * len(accepted)

    def true_entities(self, labelled: LabelledDocument, rule: WordOrder) -> list[Entity]:
        finder = WordFinder(labelled.document.words)
        return [
            Entity(question.id, tuple(run))
            for question, answers in zip(labelled.document.questions, labelled.answers, strict=True)
            for run in [run for answer in answers for run in finder.find(answer)][:1]
        ]

    def result(self, document: Document, prediction: Prediction, labels: Sequence[str]) -> Findings:
        """One answer for each question. On a blank page it is empty."""
        found = {
            entity.label: entity
            for entity in found_entities(document, prediction.entities, prediction.confidences)
        }
        answers = [
            Answer(
                asked.text,
                answer_text(document, one.words),
                one.words,
                one.page,
                one.box,
                one.confidence,
            )
            if (one := found.get(asked.id))
            else Answer(asked.text, "", [], 1, None, 0.0)
            for asked in document.questions
        ]
        return Findings(word_tags(document, ()), answers=answers)

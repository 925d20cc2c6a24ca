"""Running a stored model on files. It needs neither Ray nor the hub."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, tee
from pathlib import Path

from doctta_platform.documents.boxes import BoxRepairs, box_around
from doctta_platform.documents.document import Document, Question
from doctta_platform.documents.tags import OUTSIDE, Entity
from doctta_platform.errors import UserError
from doctta_platform.models.config import ModelConfig
from doctta_platform.models.hub import require_libraries
from doctta_platform.readers.any_page import read_document
from doctta_platform.readers.images import image_of, with_image
from doctta_platform.specs.settings import WordOrder
from doctta_platform.store.models import Model
from doctta_platform.tasks.answers import answer_text
from doctta_platform.tasks.predictions import Prediction
from doctta_platform.workflows.progress import Progress


@dataclass(frozen=True)
class FoundEntity:
    label: str
    text: str
    words: list[int]
    """Indices into the file's words, in reading order."""
    page: int
    """From 1."""
    box: list[float] | None
    """In the file's own units. None in plain text."""
    confidence: float


@dataclass(frozen=True)
class Answer:
    question: str
    text: str
    words: list[int]
    page: int
    box: list[float] | None
    confidence: float


@dataclass(frozen=True)
class Result:
    """Its fields are the keys of `predict --json`."""

    request_id: str
    model: str
    version: int
    document: str
    words: list[str]
    tags: list[str]
    entities: list[FoundEntity]
    fields: dict[str, str | None] = field(default_factory=dict)
    """For key-value extraction: every key, with its value if one was found."""
    answers: list[Answer] = field(default_factory=list)


def predict_files(
    model: Model,
    version: int | None,
    files: Sequence[Path],
    word_order: WordOrder | None,
    progress: Progress,
    questions: Sequence[str] = (),
) -> Iterator[Result]:
    number = model.serving() if version is None else version
    if number is None:
        raise UserError(f"no version of {model.name} serves; promote one, or give --version")
    folder = model.verified_folder(number)
    config = ModelConfig.load(folder)
    require_libraries(config.model_type)
    if config.task == "qa" and not (questions and all(map(str.strip, questions))):
        raise UserError(f"{model.name} answers questions; ask one with --question TEXT")
    if questions and config.task != "qa":
        raise UserError(f"{model.name} tags words, and cannot answer a --question")
    asked = tuple(Question(str(number), text) for number, text in enumerate(questions))

    def read(file: Path, repairs: BoxRepairs) -> Document:
        document = read_document(file, config.task, config.needs_boxes, repairs)
        if config.kind.needs_images:
            document = with_image(document, image_of(file), file)
        return replace(document, questions=asked)

    # A bad file is named before the slow imports, and before any result is printed.
    for file in files:
        repairs = BoxRepairs()
        read(file, repairs)
        if repairs != BoxRepairs():
            progress.note(f"{file}: boxes: {repairs}")

    from doctta_platform.models.tagger import Tagger
    from doctta_platform.training.inference import predict
    from doctta_platform.training.team import Team

    team = Team.alone()
    tagger = Tagger.load(folder)
    tagger.network.to(team.device)
    encoder = tagger.encoder
    documents, to_encode = tee(read(file, BoxRepairs()) for file in files)
    predictions = predict(tagger, (encoder.encode(one, word_order) for one in to_encode), team)
    for document, prediction in zip(documents, predictions, strict=True):
        found = _describe(document, prediction)
        yield Result(
            request_id=uuid.uuid4().hex,
            model=model.name,
            version=number,
            document=document.id,
            words=list(document.words),
            tags=word_tags(document, () if asked else prediction.entities),
            entities=[] if asked else found,
            fields=_fields(config.tags, found) if config.task == "key-value" else {},
            answers=_answers(document, found),
        )


def word_tags(document: Document, entities: Sequence[Entity]) -> list[str]:
    """One tag for each word of the file. A blank word inside an entity does not break it."""
    tags = [OUTSIDE] * len(document.words)
    for entity in entities:
        tags[entity.words[0]] = f"B-{entity.label}"
        for earlier, word in pairwise(entity.words):
            tags[word] = f"I-{entity.label}"
            between = range(earlier + 1, word)
            if not any(document.words[index].strip() for index in between):
                tags[between.start : between.stop] = [tags[word]] * len(between)
    return tags


def _describe(document: Document, prediction: Prediction) -> list[FoundEntity]:
    boxes = document.boxes_in_page_units() if document.pages else None
    found = []
    for entity, confidence in zip(prediction.entities, prediction.confidences, strict=True):
        found.append(
            FoundEntity(
                label=entity.label,
                text=document.text_of(entity.words),
                words=list(entity.words),
                page=document.word_pages[entity.words[0]] + 1,
                box=None
                if boxes is None
                else list(box_around(boxes[list(entity.words)].ravel().tolist())),
                confidence=round(confidence, 4),
            )
        )
    return found


def _fields(tags: Sequence[str], found: Sequence[FoundEntity]) -> dict[str, str | None]:
    values = {entity.label: entity.text for entity in found}
    return {tag[2:]: values.get(tag[2:]) for tag in tags if tag != OUTSIDE}


def _answers(document: Document, found: Sequence[FoundEntity]) -> list[Answer]:
    """One for each question. On a blank page it is empty."""
    by_question, answers = {entity.label: entity for entity in found}, []
    for question in document.questions:
        if one := by_question.get(question.id):
            text = answer_text(document, one.words)
            answers.append(
                Answer(question.text, text, one.words, one.page, one.box, one.confidence)
            )
        else:
            answers.append(Answer(question.text, "", [], 1, None, 0.0))
    return answers

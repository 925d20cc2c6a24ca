"""Tagging files with a stored model. It needs neither Ray nor the hub."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, tee
from pathlib import Path
from typing import Any

from doctta_platform.documents.boxes import BoxRepairs
from doctta_platform.documents.document import Document
from doctta_platform.documents.tags import OUTSIDE, Entity
from doctta_platform.errors import UserError
from doctta_platform.readers.funsd import read_funsd
from doctta_platform.specs.settings import WordOrder
from doctta_platform.store.models import Model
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
    box: list[float]
    """In the file's own units."""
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
    fields: dict[str, Any] = field(default_factory=dict)
    answers: list[Any] = field(default_factory=list)


def predict_files(
    model: Model,
    version: int | None,
    files: Sequence[Path],
    word_order: WordOrder | None,
    progress: Progress,
) -> Iterator[Result]:
    number = model.serving() if version is None else version
    if number is None:
        raise UserError(f"no version of {model.name} serves; promote one, or give --version")
    folder = model.verified_folder(number)
    # A bad file is named before the slow imports, and before any result is printed.
    for file in files:
        repairs = BoxRepairs()
        read_funsd(file, repairs)
        if repairs != BoxRepairs():
            progress.note(f"{file}: boxes: {repairs}")

    from doctta_platform.models.tagger import Tagger
    from doctta_platform.training.inference import predict
    from doctta_platform.training.team import Team

    team = Team.alone()
    tagger = Tagger.load(folder)
    tagger.network.to(team.device)
    encoder = tagger.encoder
    documents, to_encode = tee(read_funsd(file, BoxRepairs()).document for file in files)
    predictions = predict(tagger, (encoder.encode(one, word_order) for one in to_encode), team)
    for document, prediction in zip(documents, predictions, strict=True):
        yield Result(
            request_id=uuid.uuid4().hex,
            model=model.name,
            version=number,
            document=document.id,
            words=list(document.words),
            tags=word_tags(document, prediction.entities),
            entities=_describe(document, prediction),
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
    boxes = document.boxes_in_page_units()
    found = []
    for entity, confidence in zip(prediction.entities, prediction.confidences, strict=True):
        own = boxes[list(entity.words)]
        found.append(
            FoundEntity(
                label=entity.label,
                text=" ".join(document.words[word] for word in entity.words),
                words=list(entity.words),
                page=document.word_pages[entity.words[0]] + 1,
                box=[*own[:, :2].min(axis=0).tolist(), *own[:, 2:].max(axis=0).tolist()],
                confidence=round(confidence, 4),
            )
        )
    return found

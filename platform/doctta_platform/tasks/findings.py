"""A prediction on its document's words and pages: the part of a result that a task decides."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from doctta_platform.documents.boxes import box_around
from doctta_platform.documents.document import Document
from doctta_platform.documents.tags import OUTSIDE, Entity


@dataclass(frozen=True)
class FoundEntity:
    label: str
    text: str
    words: list[int]
    """Indices into the file's words, in reading order."""
    page: int
    """From 1."""
    box: list[float] | None
    """In the file's own units, on the upright page. None in plain text."""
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
class Findings:
    tags: list[str]
    entities: list[FoundEntity] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    values: dict[str, str | None] = field(default_factory=dict)
    """By label, as plain text."""


def word_tags(document: Document, entities: Sequence[Entity]) -> list[str]:
    """One tag for each word of the file. A blank word inside an entity does not break it."""
    tags = [OUTSIDE] * len(document.words)
    # Backwards, so that of two entities in one word the first names it.
    for entity in reversed(entities):
        tags[entity.words[0]] = f"B-{entity.label}"
        for earlier, word in pairwise(entity.words):
            tags[word] = f"I-{entity.label}"
            between = range(earlier + 1, word)
            if not any(document.words[index].strip() for index in between):
                tags[between.start : between.stop] = [tags[word]] * len(between)
    return tags


def found_entities(
    document: Document, entities: Sequence[Entity], confidences: Sequence[float]
) -> list[FoundEntity]:
    boxes = document.boxes_in_page_units() if document.pages and entities else None
    found = []
    for entity, confidence in zip(entities, confidences, strict=True):
        page = document.word_pages[entity.words[0]]
        on_page = [word for word in entity.words if document.word_pages[word] == page]
        found.append(
            FoundEntity(
                label=entity.label,
                text=document.text_of_entity(entity),
                words=list(entity.words),
                page=page + 1,
                box=None if boxes is None else list(box_around(boxes[on_page].ravel().tolist())),
                confidence=round(confidence, 4),
            )
        )
    return found

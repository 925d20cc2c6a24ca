"""What a model found in a document, in the form that users get."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from doctta_platform.documents.document import Document, Page
from doctta_platform.documents.tags import Entity
from doctta_platform.documents.values import (
    Reading,
    as_json,
    read_value,
)
from doctta_platform.models.config import ModelConfig
from doctta_platform.specs.fields import FieldType
from doctta_platform.tasks.calibration import calibrated
from doctta_platform.tasks.fields.scoring import conventions_for, field_entities
from doctta_platform.tasks.findings import Answer, FoundEntity, found_entities
from doctta_platform.tasks.predictions import Prediction


@dataclass(frozen=True)
class Alternative:
    """Another value that a field may have. It is not among the entities, so it says where it is."""

    raw: str
    normalised: str | float | None
    confidence: float
    words: list[int]
    page: int
    box: list[float] | None
    currency: str | None = None


@dataclass(frozen=True)
class FieldValue:
    raw: str
    normalised: str | float | None
    """None if the text is not of the field's type, or if its meaning is in doubt."""
    entity: int
    """Its index among the result's entities, which has its page and box."""
    confidence: float
    currency: str | None = None
    """Of an amount, in ISO 4217. None if the document does not say which it is."""
    reason: str | None = None
    """Why `normalised` is None."""
    alternatives: list[Alternative] = field(default_factory=list)
    """The runners-up, the likeliest first."""


@dataclass(frozen=True)
class NeedsReview:
    """What is less likely to be right than `precision`."""

    precision: float
    entities: list[int]
    answers: list[int]
    """These two are indices into the result's."""
    fields: list[str]
    """Also those that could not be normalised or were not found: nothing vouches for them."""


@dataclass(frozen=True)
class Result:
    """Its fields are the keys of `predict --json`."""

    request_id: str
    model: str
    version: int | None
    """None for an exported folder."""
    document: str
    words: list[str]
    tags: list[str]
    entities: list[FoundEntity]
    fields: dict[str, FieldValue | list[FieldValue] | str | None] = field(default_factory=dict)
    """None where nothing was found. A key-value model's undeclared keys are plain text."""
    answers: list[Answer] = field(default_factory=list)
    file: str | None = None
    pages: list[Page] = field(default_factory=list)
    """Their sizes, in the boxes' units."""
    calibrated: bool = False
    needs_review: NeedsReview | None = None
    """None unless a precision was asked for."""
    field_types: dict[str, FieldType] = field(default_factory=dict)
    """Of each declared field, found or not."""

    def values_of(self, name: str) -> list[FieldValue]:
        match self.fields[name]:
            case list(values):
                return values
            case FieldValue() as value:
                return [value]
            case str(text):
                index = next(n for n, one in enumerate(self.entities) if one.label == name)
                return [FieldValue(text, text, index, self.entities[index].confidence)]
        return []


def describe(
    document: Document,
    prediction: Prediction,
    config: ModelConfig,
    model: str,
    version: int | None,
    file: str | None,
) -> Result:
    prediction = calibrated(prediction, config.calibration)
    findings = config.task.result(document, prediction, config.labels)
    found = findings.entities
    fields: dict[str, FieldValue | list[FieldValue] | str | None] = dict(findings.values)
    conventions = conventions_for(document, config.fields.values())
    others = found_entities(document, prediction.alternatives, prediction.alternative_confidences)

    def read(one: FoundEntity) -> Reading:
        return read_value(
            one.text, config.fields[one.label], conventions, _beside(document, one.words)
        )

    for name, settings in config.fields.items():
        alternatives = [_alternative(one, read(one)) for one in others if one.label == name]
        values = [
            _field_value(found[n], n, read(found[n]), alternatives)
            for n in field_entities(name, settings, document, prediction, conventions)
        ]
        fields[name] = None if not values else values if settings.repeated else values[0]
    return Result(
        request_id=uuid.uuid4().hex,
        model=model,
        version=version,
        document=document.id,
        words=list(document.words),
        tags=findings.tags,
        entities=found,
        fields=fields,
        answers=findings.answers,
        file=file,
        pages=list(document.pages),
        calibrated=config.calibration is not None,
        field_types={name: settings.type for name, settings in config.fields.items()},
    )


def _field_value(
    entity: FoundEntity, index: int, read: Reading, alternatives: list[Alternative]
) -> FieldValue:
    value, sure = as_json(read.value), entity.confidence
    return FieldValue(entity.text, value, index, sure, read.currency, read.reason, alternatives)


def _alternative(one: FoundEntity, read: Reading) -> Alternative:
    value = as_json(read.value)
    return Alternative(one.text, value, one.confidence, one.words, one.page, one.box, read.currency)


def _beside(document: Document, words: Sequence[int]) -> tuple[str, ...]:
    """The word before and the word after, where they are on the same line."""

    def level(word: int, other: int) -> bool:
        if not document.boxes:
            return "\n" not in document.text_of(sorted((word, other)))
        (_, top, _, bottom), (_, other_top, _, other_bottom) = (
            document.boxes[word],
            document.boxes[other],
        )
        same_page = document.word_pages[word] == document.word_pages[other]
        return same_page and top <= other_bottom and other_top <= bottom

    pairs = ((words[0], words[0] - 1), (words[-1], words[-1] + 1))
    return tuple(
        document.words[other]
        for word, other in pairs
        if 0 <= other < len(document.words) and level(word, other)
    )


def routed(result: Result, precision: float | None) -> Result:
    """`precision` is a share or, above 1, a percentage."""
    if precision is None:
        return result
    least = precision / 100 if precision > 1 else precision
    entities = [n for n, one in enumerate(result.entities) if one.confidence < least]
    answers = [n for n, one in enumerate(result.answers) if one.confidence < least]
    fields = [
        name
        for name in result.fields
        if not (values := result.values_of(name))
        or any(one.confidence < least or one.normalised is None for one in values)
    ]
    return replace(result, needs_review=NeedsReview(least, entities, answers, fields))


def marked_entities(result: Result) -> list[Entity]:
    """What to show on a page. An answer is labelled by its question."""
    answers = [Entity(one.question, tuple(one.words)) for one in result.answers if one.words]
    return [_entity_of(one, result.words) for one in result.entities] + answers


def _entity_of(found: FoundEntity, words: list[str]) -> Entity:
    """A result gives the text without what was glued to it, and so says how much that was."""
    first, last, text = words[found.words[0]], words[found.words[-1]], found.text
    if len(found.words) == 1:
        before = max(first.find(text), 0)
        after = max(len(first) - before - len(text), 0)
    else:
        before = next(n for n in range(len(first) + 1) if text.startswith(first[n:]))
        after = next(n for n in range(len(last) + 1) if text.endswith(last[: len(last) - n]))
    return Entity(found.label, tuple(found.words), (before, after))

"""What a model found in a document, in the form that users get."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field

from doctta_platform.documents.document import Document, Page
from doctta_platform.documents.tags import Entity
from doctta_platform.documents.values import (
    Reading,
    as_json,
    read_value,
)
from doctta_platform.models.config import ModelConfig
from doctta_platform.specs.fields import Fields, FieldType, heading_of, tables_of
from doctta_platform.tasks.calibration import calibrated
from doctta_platform.tasks.fields.flags import Inspector, as_share
from doctta_platform.tasks.fields.scoring import conventions_for, field_entities
from doctta_platform.tasks.findings import Answer, Findings, FoundEntity, found_entities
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
class FlaggedRow:
    table: str
    row: int
    """An index into the table's."""
    reason: str


@dataclass(frozen=True)
class NeedsReview:
    """What is less likely to be right than `precision`."""

    precision: float
    entities: list[int]
    answers: list[int]
    """These two are indices into the result's."""
    fields: list[str]
    """Also those that were not found, cannot be normalised or break a rule; and tables."""
    reasons: dict[str, str] = field(default_factory=dict)
    """For each of `fields`."""
    rows: list[FlaggedRow] = field(default_factory=list)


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
    """Of each declared field, found or not. A table's column is there as `items.amount`."""
    tables: dict[str, list[dict[str, FieldValue | None]]] = field(default_factory=dict)
    """Each table's rows. None is an empty cell."""

    def all_values(self) -> list[FieldValue]:
        cells = (cell for rows in self.tables.values() for row in rows for cell in row.values())
        return [
            *(one for name in self.fields for one in self.values_of(name)),
            *filter(None, cells),
        ]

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
    precision: float | None = None,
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

    def row_of(cells: Sequence[int], columns: Fields) -> dict[str, FieldValue | None]:
        values = {found[n].label: _field_value(found[n], n, read(found[n]), []) for n in cells}
        return {heading_of(name): values.get(name) for name in columns}

    tables = {
        table: [row_of(cells, columns) for cells in prediction.rows_of(table).values()]
        for table, columns in tables_of(config.fields).items()
    }
    for name, settings in (pair for pair in config.fields.items() if not pair[1].column):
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
        needs_review=None
        if precision is None
        else _needs_review(
            findings, Inspector(document, prediction, config.value_fields), precision
        ),
        tables=tables,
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


def _needs_review(findings: Findings, inspector: Inspector, precision: float) -> NeedsReview:
    least, reasons, rows = as_share(precision), dict[str, str](), list[FlaggedRow]()
    for one in inspector.standings():
        if (reason := one.reason(least)) and one.row is not None:
            rows.append(FlaggedRow(one.name, one.row, reason))
            reasons.setdefault(one.name, f"row {one.row + 1}: {reason}")
        elif reason:
            reasons[one.name] = reason
    entities = [n for n, one in enumerate(findings.entities) if one.confidence < least]
    answers = [n for n, one in enumerate(findings.answers) if one.confidence < least]
    return NeedsReview(least, entities, answers, list(reasons), reasons, rows)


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

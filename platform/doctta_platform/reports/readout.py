"""A result as a person checks it: each field and row with its words, and why to look at it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.tags import Entity
from doctta_platform.inference.results import Alternative, FieldValue, Result
from doctta_platform.specs.fields import Fields, FieldSettings, FieldType, heading_of, tables_of
from doctta_platform.tasks.fields.scoring import Truth
from doctta_platform.tasks.findings import Answer, FoundEntity


@dataclass(frozen=True)
class Value:
    text: str = ""
    """Empty where the document has none."""
    words: list[int] = field(default_factory=list)
    """Indices into the document's."""
    normalised: str | float | None = None
    currency: str | None = None
    confidence: float | None = None
    """None for what a person gave."""


@dataclass(frozen=True)
class FieldReadout:
    name: str
    repeated: bool
    values: list[Value]
    alternatives: list[Value] = field(default_factory=list)
    reason: str | None = None
    """Why it needs a look."""


@dataclass(frozen=True)
class RowReadout:
    cells: list[Value]
    """One for each column."""
    reason: str | None = None


@dataclass(frozen=True)
class TableReadout:
    name: str
    columns: dict[str, FieldType]
    rows: list[RowReadout]
    reason: str | None = None


@dataclass(frozen=True)
class Readout:
    fields: list[FieldReadout]
    tables: list[TableReadout]


def readout_of(result: Result, fields: Fields, labels: Sequence[str]) -> Readout:
    """A label that is no field is listed as a repeated one, and a question as a single one."""
    review = result.needs_review
    reasons, unsure = (review.reasons, set(review.entities)) if review else ({}, set())
    row_reasons = {(one.table, one.row): one.reason for one in (review.rows if review else ())}

    def value(found: FieldValue | None) -> Value:
        return _read(found, result.entities[found.entity].words) if found else Value()

    def of_field(name: str) -> FieldReadout:
        found = result.values_of(name) if name in result.fields else []
        others = [_read(one, one.words) for one in (found[0].alternatives if found else ())]
        repeated = fields[name].repeated
        return FieldReadout(name, repeated, list(map(value, found)), others, reasons.get(name))

    def of_label(name: str) -> FieldReadout:
        own = {n: one for n, one in enumerate(result.entities) if one.label == name}
        doubts = len(unsure.intersection(own))
        reason = f"the model is unsure of {doubts} of its {len(own)} values" if doubts else None
        return FieldReadout(name, True, list(map(_found, own.values())), reason=reason)

    def of_table(name: str, columns: Fields) -> TableReadout:
        rows = [
            RowReadout(list(map(value, row.values())), row_reasons.get((name, number)))
            for number, row in enumerate(result.tables.get(name, ()))
        ]
        types = {heading_of(column): one.type for column, one in columns.items()}
        return TableReadout(name, types, rows, None if rows else reasons.get(name))

    return Readout(
        [
            *(of_field(name) for name, one in fields.items() if not one.column),
            *(of_label(name) for name in labels if name not in fields),
            *(FieldReadout(one.question, False, [_found(one)]) for one in result.answers),
        ],
        [of_table(name, columns) for name, columns in tables_of(fields).items()],
    )


def blank_readout(fields: Fields, labels: Sequence[str]) -> Readout:
    return readout_of(Result("", "", None, "", [], [], []), fields, labels)


def with_labels(readout: Readout, labelled: LabelledDocument, fields: Fields) -> Readout:
    """What the document's labels say, wherever they say anything, instead of what was read."""
    labels = {one.name: FieldSettings(repeated=True) for one in readout.fields}
    truth, document = Truth(labelled, labels | fields), labelled.document

    def values(name: str, texts: Sequence[str]) -> list[Value]:
        """Each text takes the first entity that says it; else one that no other text has taken."""
        left = [one for one in labelled.entities if one.label == name]
        found: list[Entity | None] = []
        for text in texts:
            same = (one for one in left if truth.is_same(name, document.text_of_entity(one), text))
            found.append(entity := next(same, None))
            if entity:
                left.remove(entity)
        lacking = [n for n, text in enumerate(texts) if text and not found[n]]
        for number, entity in zip(lacking, left, strict=True) if len(lacking) == len(left) else ():
            found[number] = entity
        pairs = zip(texts, found, strict=True)
        return [Value(text, list(entity.words) if entity else []) for text, entity in pairs]

    def of_field(read: FieldReadout) -> FieldReadout:
        if read.name not in truth.values and (read.name in fields or not labelled.marked):
            return read
        own = values(read.name, truth.values.get(read.name, []))
        others = [*read.values, *read.alternatives] * (not read.repeated)
        return FieldReadout(read.name, read.repeated, own if read.repeated else own[:1], others)

    def of_table(read: TableReadout) -> TableReadout:
        if (rows := truth.tables.get(read.name)) is None:
            return read
        names = (f"{read.name}.{column}" for column in read.columns)
        columns = (values(name, [row.get(name, "") for row in rows]) for name in names)
        own = [RowReadout(list(cells)) for cells in zip(*columns, strict=True)]
        return TableReadout(read.name, read.columns, own)

    return Readout(list(map(of_field, readout.fields)), list(map(of_table, readout.tables)))


def _read(one: FieldValue | Alternative, words: list[int]) -> Value:
    return Value(one.raw, words, one.normalised, one.currency, one.confidence)


def _found(one: FoundEntity | Answer) -> Value:
    return Value(one.text, one.words, confidence=one.confidence)

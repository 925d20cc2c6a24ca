"""A result as a person checks it: each field and row with its words, and why to look at it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from doctta_platform.inference.results import Alternative, FieldValue, Result
from doctta_platform.specs.fields import Fields, FieldType, heading_of, tables_of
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


def _read(one: FieldValue | Alternative, words: list[int]) -> Value:
    return Value(one.raw, words, one.normalised, one.currency, one.confidence)


def _found(one: FoundEntity | Answer) -> Value:
    return Value(one.text, one.words, confidence=one.confidence)

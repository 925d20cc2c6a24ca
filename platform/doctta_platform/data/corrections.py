"""A person's corrections of one document, which make it a labelled document of its dataset."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field, StrictInt, model_validator

from doctta_platform.data.merging import Arrival, merge
from doctta_platform.data.view import spelt_like
from doctta_platform.documents.document import Document, LabelledDocument
from doctta_platform.documents.field_tags import Given, Missing, Placer, with_given_values
from doctta_platform.documents.identity import labels_key
from doctta_platform.documents.spool import Spool
from doctta_platform.errors import NotFoundError, UserError
from doctta_platform.readers.files import MAX_WORD_CHARACTERS
from doctta_platform.readers.tables.field_table import MAX_ITEMS
from doctta_platform.reports.readout import Readout, TableReadout, Value
from doctta_platform.specs.fields import Fields, FieldSettings
from doctta_platform.specs.settings import Settings
from doctta_platform.store.datasets import Dataset, Entry
from doctta_platform.store.files import key_of
from doctta_platform.store.tenant import Tenant
from doctta_platform.tasks.fields.scoring import Truth


class GivenValue(Settings):
    """Also written as just its text, a number, or null where the document has none."""

    text: str = Field(default="", max_length=MAX_WORD_CHARACTERS, coerce_numbers_to_str=True)
    """By default, that of its words."""
    words: list[StrictInt] = Field(default=[], max_length=MAX_WORD_CHARACTERS, fail_fast=True)
    """Indices into the document's. Without them, the text is looked for among the words."""

    @model_validator(mode="before")
    @classmethod
    def _from_its_short_form(cls, given: Any) -> Any:
        return given if isinstance(given, dict) else {"text": "" if given is None else given}


_Values = Annotated[
    list[GivenValue],
    Field(max_length=MAX_ITEMS, fail_fast=True),
    BeforeValidator(lambda given: given if isinstance(given, list) else [given]),
]
_Rows = Annotated[list[dict[str, GivenValue]], Field(max_length=MAX_ITEMS, fail_fast=True)]


class Correction(Settings):
    """A field or table that is left out is accepted as it is."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"fields": {"total": "450.00"}}]})

    fields: dict[str, _Values] = {}  # noqa: RUF012 - pydantic copies it
    tables: dict[str, _Rows] = {}  # noqa: RUF012
    """All of a table's rows."""
    revision: str | None = None
    """The one that the correction is based on. A document that has labels needs it."""

    def covers(self, readout: Readout) -> bool:
        fields = all(one.name in self.fields for one in readout.fields)
        return fields and all(one.name in self.tables for one in readout.tables)


@dataclass(frozen=True)
class Corrected:
    document: str
    revision: str
    not_placed: list[Missing]
    """Typed values that are not among the words, or too often. They are scored, but not taught."""


class ChangedError(UserError):
    """Someone else has labelled the document since it was read."""


def revision_of(entry: Entry) -> str:
    return key_of(entry.content_key, entry.labels_key)


def stored_document(dataset: Dataset, name: str, images: bool) -> tuple[Entry, LabelledDocument]:
    entry = _entry_of(dataset, name)
    for labelled in dataset.documents({name}, images):
        return entry, labelled
    raise _not_found(dataset, name)


def correct(
    tenant: Tenant,
    dataset: Dataset,
    stored: tuple[Entry, LabelledDocument],
    shown: Readout,
    correction: Correction,
    fields: Fields,
) -> Corrected:
    """Sending the same correction twice is harmless, so that a lost answer can be asked again."""
    entry, earlier = stored
    given = _given_values(correction, shown, earlier.document)
    truth = Truth(earlier, dict.fromkeys(given, FieldSettings()) | fields)
    labelled, not_placed = with_given_values(earlier, given, fields, truth.is_same)
    based_on = correction.revision or revision_of(replace(entry, labels_key=None))
    wanted = revision_of(replace(entry, labels_key=labels_key(labelled)))
    arrivals, placer = Spool([(0, Arrival(labelled, entry.file))]), Placer(fields, [labelled])
    while (revision := revision_of(_entry_of(dataset, entry.id))) != wanted:
        if revision != based_on:
            raise ChangedError(
                f"someone else has corrected {entry.id}; read it again, and send its `revision`"
            )
        tenant.check_not_deleted()
        declared = dataset.contents.fields
        new = {n: one for n, one in fields.items() if spelt_like(n, declared) not in declared}
        after, _ = merge(dataset, arrivals, new, placer)
        if after:
            return Corrected(entry.id, revision_of(_entry_of(after, entry.id)), not_placed)
        dataset = tenant.datasets.existing(dataset.name)
    return Corrected(entry.id, revision, not_placed)


def _entry_of(dataset: Dataset, name: str) -> Entry:
    if entry := dataset.find("id", [name]).get(name):
        return entry
    raise _not_found(dataset, name)


def _not_found(dataset: Dataset, name: str) -> NotFoundError:
    return NotFoundError(f"{dataset.name} has no document {name[:200]!r}")


def _given_values(
    correction: Correction, shown: Readout, document: Document
) -> dict[str, list[Given]]:
    fields, tables = ({one.name: one for one in parts} for parts in (shown.fields, shown.tables))
    _refuse_unknown("fields", correction.fields, fields)
    _refuse_unknown("tables", correction.tables, tables)
    given = {}
    for field in shown.fields:
        values = correction.fields.get(field.name, field.values)
        own = (_checked(one, document, f"fields.{field.name}") for one in values)
        given[field.name] = [one for one in own if one.text]
        if len(given[field.name]) > 1 and not field.repeated:
            raise UserError(f"fields.{field.name}: it is not repeated, so give it one value")
    for table in shown.tables:
        rows = [row for row in _rows(correction, table, document) if any(one.text for one in row)]
        for place, column in enumerate(table.columns):
            given[f"{table.name}.{column}"] = [row[place] for row in rows]
    return given


def _rows(correction: Correction, table: TableReadout, document: Document) -> list[list[Given]]:
    where = f"tables.{table.name}"
    if table.name not in correction.tables:
        return [[_checked(one, document, where) for one in row.cells] for row in table.rows]
    rows = correction.tables[table.name]
    for number, row in enumerate(rows):
        _refuse_unknown(f"{where}[{number}]", row, table.columns)
    return [
        [_checked(row.get(one, Value()), document, f"{where}[{n}].{one}") for one in table.columns]
        for n, row in enumerate(rows)
    ]


def _checked(value: GivenValue | Value, document: Document, where: str) -> Given:
    words, count = tuple(dict.fromkeys(value.words)), len(document.words)
    if outside := [word for word in words if not 0 <= word < count]:
        raise UserError(f"{where}: there is no word {outside[0]}; they run from 0 to {count - 1}")
    words = tuple(word for word in words if document.words[word].strip())
    if document.offsets and words:
        # In plain text, a value is one stretch of it.
        words = tuple(range(min(words), max(words) + 1))
    text, theirs = value.text.strip(), document.text_of(words) if words else ""
    if not text or (document.offsets and "".join(text.split()) == "".join(theirs.split())):
        text = theirs
    # JSON can hold half of a character, which cannot be stored.
    return Given(text.encode(errors="replace").decode(), words)


def _refuse_unknown(where: str, given: Mapping[str, Any], known: Mapping[str, Any]) -> None:
    for name in (one for one in given if one not in known):
        there = f"use {', '.join(known)}" if known else "the model has none"
        raise UserError(f"{where}: there is no {name[:80]!r}; {there}")

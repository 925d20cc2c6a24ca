"""The rows of a team's tables, handed to the documents that they name."""

import re
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from doctta_platform.data.column_types import Convention, suggested_type
from doctta_platform.data.rules import stored_type, suggested_rules, with_rules
from doctta_platform.data.view import spelt_like
from doctta_platform.documents.field_tags import BETWEEN_VALUES, joined_cells, values_in
from doctta_platform.errors import UserError
from doctta_platform.readers.folders import Listed, Reading
from doctta_platform.readers.images import SCAN_SUFFIXES
from doctta_platform.readers.source import Source
from doctta_platform.readers.tables.columns import ColumnChoices
from doctta_platform.readers.tables.field_table import FieldTable, read_field_tables
from doctta_platform.readers.tables.file_names import id_key, name_key, names_for
from doctta_platform.specs.fields import (
    Fields,
    FieldSettings,
    FieldType,
    heading_of,
    in_locale,
    table_of,
    tables_of,
)
from doctta_platform.store.datasets import Dataset

Row = dict[str, str]


@dataclass(frozen=True)
class Column:
    name: str
    type: FieldType
    suggested_type: FieldType


@dataclass
class FieldValues:
    columns: list[str] = field(default_factory=list)
    tables: list[FieldTable] = field(default_factory=list)
    rows: dict[str, Row] = field(default_factory=dict)
    written_names: dict[str, str] = field(default_factory=dict)
    taken_by: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The file and the content of the document that each row went to."""

    @classmethod
    def read(
        cls,
        files: Sequence[Listed],
        known: Sequence[str],
        reading: Reading,
        choices: ColumnChoices,
        stored: Container[tuple[str, str]],
    ) -> "FieldValues":
        values = cls()
        for done, listed in enumerate(files):
            reading.on_file(done, len(files))
            source = Source(listed.file, reading.options)
            try:
                values.tables += read_field_tables(source, known, choices, stored)
            except UserError as error:
                reading.refuse(listed.file, error)
                continue
            reading.count(source)
        choices.check_against({name: None for one in values.tables for name in one.headings})
        for table in values.tables:
            values.written_names |= table.written_names
            for name in table.fields:
                if spelt_like(name, values.columns) not in values.columns:
                    values.columns.append(name)
        values._gather(values.columns)
        return values

    def declarations(
        self,
        dataset: Dataset,
        given: Fields,
        locale: str | None,
        infer_types: bool,
        rules: Sequence[str] = (),
    ) -> Fields:
        """A column that nobody declared is text, and repeated if some document has several.

        That of a table, or one that a rule names, gets the type that its cells suggest.
        """
        several = {
            name for row in self.rows.values() for name in row if BETWEEN_VALUES in row[name]
        }
        stored = dataset.contents.fields
        fields = dict(stored)
        for column in self.columns:
            name = spelt_like(column, stored)
            new = FieldSettings(repeated=column in several)
            if column in self.item_columns:
                new = FieldSettings(type=self._suggested[column], repeated=True, column=True)
            settings = fields.setdefault(name, new)
            # Also stored text: the suggestions are first seen when the table has been added.
            if infer_types and settings.may_be_retyped:
                fields[name] = settings.model_copy(update={"type": self._suggested[column]})
        own = {spelt_like(name, fields): settings for name, settings in given.items()}
        fields |= {name: _redeclared(fields.get(name), one) for name, one in own.items()}
        if self.columns and (unknown := fields.keys() - stored.keys() - set(self.columns)):
            raise UserError(
                f"--field {min(unknown)}: no such column; the CSV has {', '.join(self.columns)}"
            )
        if clash := tables_of(fields).keys() & fields.keys():
            raise UserError(f"--table {min(clash)}: a field has that name; give the table another")
        for name, columns in tables_of(fields).items():
            if name not in tables_of(stored) and stored.keys() >= set(map(heading_of, columns)):
                raise UserError(
                    f"--table {name}: {dataset.name} has these columns as fields of their own,"
                    " without their rows; add the documents to a new dataset"
                )
        cells = {spelt_like(column, fields): own for column, own in self._cells.items()}
        fields = with_rules(
            fields,
            rules,
            lambda n: (
                suggested_type(n, cells[n], is_counted=True)
                if n in cells
                else stored_type(dataset, n)
            ),
        )
        for table in self.tables:
            _settle(table, fields, table.fields if infer_types else table.item_columns)
        self._gather(list(fields))
        return in_locale(fields, locale, own)

    @property
    def item_columns(self) -> set[str]:
        return {name for table in self.tables for name in table.item_columns}

    def check_has(self, tables: Mapping[str, Sequence[str]]) -> None:
        for table in (one for one in tables if one not in map(table_of, self.item_columns)):
            there = "; ".join(", ".join(one.fields) for one in self.tables)
            raise UserError(
                f"--table {table}: no file of values has all of {', '.join(tables[table])}"
                + f"; the columns are {there}" * bool(there)
            )

    def suggested_rules(self, fields: Fields) -> list[str]:
        """As if each field had its suggested type."""
        types = {one.name: one.suggested_type for one in self.described(fields)}
        typed = {
            name: one.model_copy(update={"type": types.get(name, "text")})
            if one.may_be_retyped
            else one
            for name, one in fields.items()
        }
        return suggested_rules(self.rows.values(), typed)

    def described(self, fields: Fields) -> list[Column]:
        names = {column: spelt_like(column, fields) for column in self.columns}
        return [
            Column(name, fields[name].type, self._suggested[one]) for one, name in names.items()
        ]

    def take(
        self, name: str, file: str, content_key: str, picture: Path | None = None
    ) -> Row | None:
        if not self.rows or (key := self._key_for(name, file, picture)) is None:
            return None
        other, others_key = self.taken_by.setdefault(key, (file, content_key))
        if others_key != content_key:
            raise UserError(
                f"the CSV's row for {self.written_names[key]} fits both {other} and {file};"
                " name each with its folder and suffix"
            )
        return self.rows[key]

    def unused(self) -> list[str]:
        return [name for key, name in self.written_names.items() if key not in self.taken_by]

    def _key_for(self, name: str, file: str, picture: Path | None) -> str | None:
        # A file of many documents names none of them.
        stem = Path(file).stem
        is_the_file = re.fullmatch(rf"{re.escape(stem)}(~\d+)?", name)
        # A document within an export is named after its image, without the suffix.
        as_an_image = (name_key(name + suffix) for suffix in SCAN_SUFFIXES)
        paths = [file] * bool(is_the_file) + [str(picture)] * bool(picture)
        # The whole paths first: a shorter name may be another folder's row.
        own = sorted(
            (key for path in paths for key in names_for(path)), key=lambda key: -key.count("/")
        )
        keys = [id_key(name), *own, name_key(name), *as_an_image]
        return next((key for key in keys if key in self.rows), None)

    def _gather(self, spellings: Sequence[str]) -> None:
        """Where two tables have a document's field, the later one counts."""
        self.rows = {}
        for table in self.tables:
            names = {name: spelt_like(name, spellings) for name in table.fields}
            for key, row in table.rows.items():
                self.rows.setdefault(key, {}).update({names[name]: row[name] for name in row})

    @cached_property
    def _suggested(self) -> dict[str, FieldType]:
        items = self.item_columns
        return {
            column: suggested_type(
                heading_of(column) if column in items else column, cells, column in items
            )
            for column, cells in self._cells.items()
        }

    @cached_property
    def _cells(self) -> dict[str, list[str]]:
        cells: dict[str, list[str]] = {column: [] for column in self.columns}
        for table in self.tables:
            for name in table.fields:
                cells[spelt_like(name, self.columns)] += _cells(table, name)
        return cells


def _redeclared(old: FieldSettings | None, new: FieldSettings) -> FieldSettings:
    """A column stays one, and rules stay. So does a type, under `optional` alone."""
    if old is None:
        return new
    if (old.column or new.optional) and not (new.is_checked or "type" in new.model_fields_set):
        new = old.model_copy(update=new.model_dump(exclude_unset=True))
    kept = {"column": True, "repeated": True} if old.column else {}
    return new.model_copy(update={**kept, "rules": new.rules or old.rules})


def _cells(table: FieldTable, name: str) -> list[str]:
    return [cell for row in table.rows.values() for cell in values_in(row[name])]


def _settle(table: FieldTable, fields: Fields, names: Iterable[str]) -> None:
    """A cell is later read by itself, so it takes along what its column shows of its meaning."""
    for name in names:
        if (kind := fields[spelt_like(name, fields)].type) != "text":
            convention = Convention.of(kind, _cells(table, name))
            for row in table.rows.values():
                row[name] = joined_cells(map(convention.settle, row[name].split(BETWEEN_VALUES)))

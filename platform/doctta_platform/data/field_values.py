"""The rows of a team's CSV files, handed to the documents that they name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from doctta_platform.data.view import spelt_like
from doctta_platform.documents.field_tags import BETWEEN_VALUES
from doctta_platform.errors import UserError
from doctta_platform.readers.field_table import name_key, names_for, read_field_table
from doctta_platform.readers.folders import Listed, Reading
from doctta_platform.readers.images import SCAN_SUFFIXES
from doctta_platform.readers.source import Source
from doctta_platform.specs.fields import Fields, FieldSettings, in_locale

Row = dict[str, str]


@dataclass
class FieldValues:
    columns: list[str] = field(default_factory=list)
    rows: dict[str, Row] = field(default_factory=dict)
    written_names: dict[str, str] = field(default_factory=dict)
    taken_by: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The file and the content of the document that each row went to."""

    @classmethod
    def read(
        cls, tables: Sequence[Listed], known: Sequence[str], reading: Reading
    ) -> "FieldValues":
        values = cls()
        for listed in tables:
            source = Source(listed.file, reading.options)
            try:
                table = read_field_table(source, known)
            except UserError as error:
                reading.refuse(listed.file, error)
                continue
            reading.count(source)
            names = {name: spelt_like(name, values.columns) for name in table.fields}
            values.columns = list(dict.fromkeys([*values.columns, *names.values()]))
            values.written_names |= table.written_names
            for key, row in table.rows.items():
                values.rows.setdefault(key, {}).update({names[name]: row[name] for name in row})
        return values

    def declarations(self, stored: Fields, given: Fields, locale: str | None) -> Fields:
        """A column that nobody declared is text, and repeated if some document has several."""
        several = {
            name for row in self.rows.values() for name in row if BETWEEN_VALUES in row[name]
        }
        fields = dict(stored)
        for column in self.columns:
            fields.setdefault(spelt_like(column, stored), FieldSettings(repeated=column in several))
        for row in self.rows.values():
            for column in list(row):
                row[spelt_like(column, fields)] = row.pop(column)
        own = {spelt_like(name, fields): settings for name, settings in given.items()}
        fields |= own
        if self.columns and (unknown := fields.keys() - stored.keys() - set(self.columns)):
            raise UserError(
                f"--field {min(unknown)}: no such column; the CSV has {', '.join(self.columns)}"
            )
        return in_locale(fields, locale, own)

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
        keys = [*own, name_key(name), *as_an_image]
        return next((key for key in keys if key in self.rows), None)

"""The `total (raw)` that our own CSV has beside `total`. A person is to correct the latter."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest

from doctta_platform.documents.alignment import squashed
from doctta_platform.documents.field_tags import BETWEEN_VALUES, meanings_of
from doctta_platform.documents.values import readings
from doctta_platform.readers.tables.columns import folded
from doctta_platform.readers.tables.grid import Row
from doctta_platform.specs.fields import FieldSettings

_DATE = FieldSettings(type="date")
_TYPES = (_DATE, FieldSettings(type="amount"))


class RawColumns:
    def __init__(self, header: Row, columns: Iterable[int]) -> None:
        places = {folded(heading): column for column, heading in enumerate(header.cells)}
        names = {column: f"{folded(header.at(column))} (raw)" for column in columns}
        self._raw_of = {column: places[name] for column, name in names.items() if name in places}
        # A number such as RE-40240 has two meanings as an amount. Only an amount has a currency.
        has_rows = any(heading.endswith(" (row)") for heading in places)
        self._types_of = {
            column: _TYPES
            if has_rows or f"{folded(header.at(column))} (currency)" in places
            else (_DATE,)
            for column in self._raw_of
        }
        self._in_doubt: list[str] = []
        self._differing: list[str] = []

    def cell(self, row: Row, column: int, where: str) -> str:
        """One that we left empty, as 01/02/2024 may be either of two days, is not an absence."""
        own = row.at(column)
        if column not in self._raw_of or own == (raw := row.at(self._raw_of[column])):
            return own
        values, differs = [], False
        parts = (map(str.strip, one.split(BETWEEN_VALUES)) for one in (own, raw))
        for value, read in zip_longest(*parts, fillvalue=""):
            if not value and any(len(readings(read, one)) > 1 for one in self._types_of[column]):
                self._in_doubt.append(where)
                values.append(read)
            else:
                differs = differs or not _agree(value, read)
                values.append(value)
        self._differing += [where] * differs
        return BETWEEN_VALUES.join(values) if any(values) else own

    def notes(self) -> Iterator[str]:
        for places, words in (
            (self._in_doubt, "an empty cell takes its (raw) text where that has two meanings"),
            (
                self._differing,
                "a cell differs from its (raw) column, which is ignored",
            ),
        ):
            if places:
                yield f"{words}: {places[0]}" + f", and {len(places) - 1} more" * (len(places) > 1)


def _agree(value: str, read: str) -> bool:
    if squashed(value) == squashed(read):
        return True
    return any(
        meaning in readings(read, one) for one in _TYPES for _, meaning in meanings_of(value, one)
    )

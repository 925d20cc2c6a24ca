"""A table's cells as text, before anything is known of what they mean."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

_NUMBER = re.compile(r"\W*\d[\W\d]*")


class Row(NamedTuple):
    number: int
    cells: list[str]
    """Without the empty ones at its end."""

    @classmethod
    def of(cls, number: int, cells: Iterable[str]) -> "Row":
        tidy = [unicodedata.normalize("NFC", cell).strip() for cell in cells]
        while tidy and not tidy[-1]:
            tidy.pop()
        return cls(number, tidy)

    @property
    def has_a_number(self) -> bool:
        return any(map(_NUMBER.fullmatch, self.cells))

    def at(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass(frozen=True)
class Grid:
    rows: list[Row]
    """Those that are not empty."""
    sheet: str | None = None
    separator: str | None = None

    def place(self, row: Row) -> str:
        return f"sheet {self.sheet!r}, row {row.number}" if self.sheet else f"line {row.number}"

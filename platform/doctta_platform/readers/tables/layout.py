"""Where a table has its header, and which of its columns names the documents."""

import re
from dataclasses import dataclass

from doctta_platform.readers.tables.columns import ColumnChoices
from doctta_platform.readers.tables.delimited import SEPARATORS
from doctta_platform.readers.tables.file_names import KnownFiles
from doctta_platform.readers.tables.grid import Grid, Row

ROWS_TO_JUDGE = 100_000
FILE_HEADING = re.compile(r"file|document", re.IGNORECASE)
NAME_HEADING = re.compile(
    r"(file|document|doc|image|scan|page|pdf|path|attachment)[ _-]?(name|id|path)?|id|name",
    re.IGNORECASE,
)

_ROWS_TO_HEADER = 20
_MOST_COLUMNS = 1000
_SUFFIX = re.compile(r"\.[a-z][a-z0-9]{1,4}$", re.IGNORECASE)
_SHORT_NAME = 3


@dataclass(frozen=True)
class Layout:
    grid: Grid
    key: int
    """The column of the documents' names."""
    header: int | None
    """An index into the rows. None if the first row is a document's."""
    named: dict[int, dict[int, str]]
    """For each column, the document that each of its rows names, where it does."""
    is_called: bool
    """Its heading says that the key holds names."""
    rivals: list[int]
    """Columns that name other documents than the key does, and do it as well."""

    @property
    def names(self) -> list[str]:
        """As they are written."""
        return [self.grid.rows[row].at(self.key) for row in self.named.get(self.key, ())]

    @property
    def is_telling(self) -> bool:
        """Any list of small numbers names 1.pdf and 2.pdf by chance."""
        return any(len(name) > _SHORT_NAME for name in self.names)

    def fit(self) -> tuple[int, ...]:
        """Greater under the right separator.

        Split at its comma, `879,79;scan/1.pdf` still ends in a file's name. But the header does
        not split likewise, or else the name holds the true separator.
        """
        names, start = self.names, self.header or 0
        widths = [len(row.cells) for row in self.grid.rows[start:]] or [0]
        within = sum(width <= widths[0] for width in widths[1:])
        whole = sum(set(name).isdisjoint(SEPARATORS) for name in names)
        is_table = self.header is not None and widths[0] > 1
        is_regular = is_table and 2 * within > len(widths) - 1
        return bool(names), is_regular, is_table, len(names), whole, self.is_called, widths[0]


def layout_of(grid: Grid, known: KnownFiles, choices: ColumnChoices) -> Layout:
    named: dict[int, dict[int, str]] = {}
    called: set[int] = set()
    chosen: set[int] = set()
    for index, row in enumerate(grid.rows[:ROWS_TO_JUDGE]):
        for column, cell in enumerate(row.cells[:_MOST_COLUMNS] if len(row.cells) > 1 else ()):
            if name := known.meant_by(cell):
                named.setdefault(column, {})[index] = known.by_key[name]
            if index < _ROWS_TO_HEADER and _calls_it_a_name(cell, choices):
                called.add(column)
                if FILE_HEADING.fullmatch(choices.renamed(cell) or ""):
                    chosen.add(column)

    def score(column: int) -> tuple[int, ...]:
        rows = named.get(column, {})
        # An invoice's number or an item's position may be a file's name too, but has no suffix.
        in_full = {name for row, name in rows.items() if _SUFFIX.search(grid.rows[row].at(column))}
        return column in chosen, len(set(rows.values())) + 2 * len(in_full), column in called

    scores = {column: score(column) for column in sorted({*named, *called})}
    key = max(scores, key=scores.__getitem__, default=0)
    rivals = [one for one in named if scores[one] == scores[key] and named[one] != named.get(key)]
    return Layout(grid, key, _header(grid.rows, key, known, choices), named, key in called, rivals)


def _calls_it_a_name(heading: str, choices: ColumnChoices) -> bool:
    return bool(NAME_HEADING.fullmatch(choices.renamed(heading) or heading))


def _header(rows: list[Row], key: int, known: KnownFiles, choices: ColumnChoices) -> int | None:
    """Above the first document's row: the one that calls the column a name, or else the fullest.

    A title may be as full as a narrow header. But it has a date, or an empty row below it.
    """
    above = []
    for index, row in enumerate(rows[:_ROWS_TO_HEADER]):
        is_called = _calls_it_a_name(row.at(key), choices)
        if not is_called and known.meant_by(row.at(key)):
            break
        is_text = not (_SUFFIX.search(row.at(key)) or row.has_a_number)
        is_followed = any(one.number == row.number + 1 for one in rows[index + 1 : index + 2])
        fullness = sum(map(bool, row.cells))
        above.append((is_called and len(row.cells) > 1, fullness, is_text, is_text and is_followed))
    return above.index(max(above)) if above else None

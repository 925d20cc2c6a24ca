"""A list of known values, such as a vendor master: one a line, or a column of a CSV or workbook."""

from pathlib import Path

from doctta_platform.errors import UserError
from doctta_platform.readers.source import ReadOptions, Source
from doctta_platform.readers.tables import delimited
from doctta_platform.readers.tables.columns import folded, one_line
from doctta_platform.readers.tables.workbook import is_workbook, read_sheets

_ROWS_TO_HEADER = 20


def read_value_list(file: Path, column: str) -> list[str]:
    """A `.txt` has a value on each line. Any other file has them under the heading `column`."""
    source = Source(file, ReadOptions())
    if file.suffix.lower() == ".txt":
        values = list(map(str.strip, source.text.splitlines()))
    else:
        values = _column_of(source, column)
    if not any(values):
        raise UserError(f"{file}: the list has no values")
    return list(dict.fromkeys(filter(None, map(one_line, values))))


def _column_of(source: Source, column: str) -> list[str]:
    is_sheet = is_workbook(source.content)
    samples = (delimited.split(source, one, _ROWS_TO_HEADER) for one in delimited.SEPARATORS)
    found = [
        (len(row.cells), grid, number, place)
        for grid in (read_sheets(source.content, source.file) if is_sheet else samples)
        for number, row in enumerate(grid.rows[:_ROWS_TO_HEADER])
        for place, cell in enumerate(row.cells)
        if folded(cell) == folded(column)
    ]
    if not found:
        raise UserError(
            f"{source.file}: no column is headed {column!r}; name one as in"
            f" list:{source.file.name}#COLUMN, or give a .txt with a value on each line"
        )
    width, grid, number, place = max(found, key=lambda one: one[0])
    rows = (delimited.split(source, grid.separator) if grid.separator else grid).rows[number + 1 :]
    if width == 1 and grid.separator:
        # With one column, a separator is part of a name: Acme, Inc.
        return [f"{grid.separator} ".join(row.cells) for row in rows]
    return [row.at(place) for row in rows]

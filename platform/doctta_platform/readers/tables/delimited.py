"""The cells of a CSV file."""

import csv
import io

from doctta_platform.errors import UserError
from doctta_platform.readers.source import Source
from doctta_platform.readers.tables.grid import Grid, Row

SEPARATORS = ",;\t|"

_LAST_ROW = "\x00end"


def split(source: Source, separator: str, sample: int | None = None) -> Grid:
    """A sample has at most so many rows, and ends where the separator stops making sense."""
    # A row of our own, which an open quotation mark would swallow with all the rest.
    lines = io.StringIO(f"{source.text}\n{_LAST_ROW}")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    grid, line = Grid([], separator=separator), 1
    try:
        for cells in reader:
            if cells == [_LAST_ROW] or len(grid.rows) == sample:
                return grid
            if (row := Row.of(line, cells)).cells:
                grid.rows.append(row)
            began, line = line, reader.line_num + 1
        problem = f"line {began}: a quotation mark is never closed"
    except csv.Error as error:
        problem = f"line {line}: {error}; is a quotation mark left open?"
    if sample is None:
        raise UserError(f"{source.file}: {problem}")
    return grid

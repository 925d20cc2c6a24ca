"""A CSV with a row for each document: its name in one column, and a column for each field."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import PureWindowsPath

from doctta_platform.documents.field_tags import BETWEEN_VALUES, values_in
from doctta_platform.errors import UserError
from doctta_platform.readers.files import MAX_WORD_CHARACTERS
from doctta_platform.readers.source import Source

MAX_FIELDS = 200

_SEPARATORS = ",;\t|"
_NAME_COLUMN = re.compile(
    r"(file|document|doc|image|scan|page|pdf|path)[ _-]?(name|id|path)?|id|name"
)
# These two let a checked copy of our own fields-csv come back.
_NOT_A_FIELD = re.compile(r"file|document|.* \(raw\)", re.IGNORECASE)
_FORMULA_GUARD = re.compile(r"^'(?=[=+@-])")
_ROWS_TO_JUDGE = 1000
_LAST_ROW = "\x00end"

_Row = tuple[int, list[str]]


@dataclass(frozen=True)
class FieldTable:
    fields: list[str]
    rows: dict[str, dict[str, str]]
    """By `name_key`. Several values of one field are joined by BETWEEN_VALUES."""
    written_names: dict[str, str]


def name_key(name: str) -> str:
    """A file's name or path as people type it, on any system."""
    path = PureWindowsPath(unicodedata.normalize("NFC", name.strip()).casefold())
    return "/".join(path.parts[1:] if path.anchor else path.parts)


def names_for(path: str) -> Iterator[str]:
    """Each key by which a row may mean this file, the most particular first."""
    parts = name_key(path).split("/")
    for start in range(len(parts)):
        name = "/".join(parts[start:])
        yield name
        yield name.removesuffix(PureWindowsPath(name).suffix)
    # A spreadsheet turns 007 into 7.
    yield PureWindowsPath(parts[-1]).stem.lstrip("0") or "0"


def read_field_table(source: Source, known_paths: Iterable[str]) -> FieldTable:
    """The separator, the header and the column of names are the ones that fit the documents."""
    known = {name for path in known_paths for name in names_for(path)}
    tries = (_rows(source, separator, _ROWS_TO_JUDGE) for separator in _SEPARATORS)
    fits = {sep: _name_column(rows, known) for sep, rows in zip(_SEPARATORS, tries, strict=True)}
    separator = max(fits, key=lambda one: fits[one][0])
    score, key = fits[separator]
    if not any(score):
        raise UserError(
            f"{source.file}: no column names any of the documents; give each row its file's name"
            " in a column called file"
        )
    rows = _rows(source, separator)
    start = _header_index(rows, key, known)
    if start is None:
        raise UserError(
            f"{source.file}: needs a header above line {rows[0][0]} that names the fields"
        )
    columns = _field_columns(rows[start], key, source)
    values: dict[str, dict[str, list[str]]] = {}
    written = {}
    for line, cells in rows[start + 1 :]:
        where = f"{source.file}: line {line}"
        if cells == rows[start][1]:
            continue
        if any(cells[len(rows[start][1]) :]):
            raise UserError(
                f'{where}: more cells than the header has; quote a value that holds "{separator}"'
            )
        if key >= len(cells) or not cells[key]:
            # Such as a row of units or of sums. It is listed with the rows that name no document.
            written[where] = f"(line {line}, which has no name)"
            continue
        if max(map(len, cells)) > MAX_WORD_CHARACTERS:
            raise UserError(f"{where}: a cell has over {MAX_WORD_CHARACTERS:,} characters")
        # Two folders may each have a CSV, and files of the same names.
        beside = name_key(str(source.file.parent / cells[key]))
        name = beside if beside in known else _resolved(cells[key], known)
        written[name] = cells[key]
        row = values.setdefault(name, {field: [] for field in columns.values()})
        for column, field in columns.items():
            row[field] += (
                values_in(_FORMULA_GUARD.sub("", cells[column])) if column < len(cells) else []
            )
    joined = {
        name: {field: BETWEEN_VALUES.join(dict.fromkeys(found)) for field, found in row.items()}
        for name, row in values.items()
    }
    return FieldTable(list(columns.values()), joined, written)


def _rows(source: Source, separator: str, most: int | None = None) -> list[_Row]:
    """Those that are not empty, without their empty cells at the end."""
    # A row of our own, which an open quotation mark would swallow with all the rest.
    lines = io.StringIO(f"{source.text}\n{_LAST_ROW}")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows: list[_Row] = []
    line = 1
    try:
        for cells in reader:
            if cells == [_LAST_ROW] or len(rows) == most:
                return rows
            cells = [unicodedata.normalize("NFC", cell).strip() for cell in cells]
            while cells and not cells[-1]:
                cells.pop()
            rows += [(line, cells)] if cells else []
            began, line = line, reader.line_num + 1
        problem = f"line {began}: a quotation mark is never closed"
    except csv.Error as error:
        problem = f"line {line}: {error}; is a quotation mark left open?"
    if most is None:
        raise UserError(f"{source.file}: {problem}")
    return rows


def _resolved(name: str, known: set[str]) -> str:
    """The key of the file that the name means: scans/a.pdf may mean a.json."""
    return next((key for key in names_for(name) if key in known), name_key(name))


def _name_column(rows: list[_Row], known: set[str]) -> tuple[tuple[int, int], int]:
    """How well the best column names the documents, and which it is."""
    named: dict[int, set[str]] = {}
    called: Counter[int] = Counter()
    for number, (_, cells) in enumerate(rows):
        for column, cell in enumerate(cells[: MAX_FIELDS + 1] if len(cells) > 1 else ()):
            if cell and len(cell) < 1000 and (name := _resolved(cell, known)) in known:
                named.setdefault(column, set()).add(name)
            if number < 20 and _NAME_COLUMN.fullmatch(cell.lower()):
                called[column] = 1
    scores = {one: (len(named.get(one, ())), called[one]) for one in sorted({*named, *called})}
    best = max(scores, key=scores.__getitem__, default=0)
    return scores.get(best, (0, 0)), best


def _header_index(rows: list[_Row], key: int, known: set[str]) -> int | None:
    """Above the first document's row: the one that calls the column a name, or else the fullest."""
    above = []
    for _, cells in rows[:20]:
        name = cells[key] if key < len(cells) else ""
        is_called = bool(_NAME_COLUMN.fullmatch(name.lower()))
        if name and not is_called and _resolved(name, known) in known:
            break
        above.append((is_called and len(cells) > 1, sum(map(bool, cells))))
    return above.index(max(above)) if above else None


def _field_columns(header: _Row, key: int, source: Source) -> dict[int, str]:
    """A column without a name, such as a table's own row numbers, is no field."""
    line, cells = header
    columns = {
        n: " ".join(name.split())
        for n, name in enumerate(cells)
        if name and n != key and not _NOT_A_FIELD.fullmatch(name)
    }
    where = f"{source.file}: line {line}"
    if not 0 < len(columns) <= MAX_FIELDS:
        raise UserError(f"{where}: the header should name from 1 to {MAX_FIELDS} fields")
    ((name, times),) = Counter(map(str.casefold, columns.values())).most_common(1)
    if times > 1:
        raise UserError(f"{where}: {times} columns are called {name!r}")
    return columns

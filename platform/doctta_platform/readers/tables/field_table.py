"""A table with rows for each document: its name in one column, and a column for each field."""

import re
import unicodedata
from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import dataclass, replace

from doctta_platform.documents.field_tags import joined_cells, values_in
from doctta_platform.documents.values.spelling import SPREADSHEET_ERROR
from doctta_platform.errors import UserError
from doctta_platform.readers.files import MAX_WORD_CHARACTERS
from doctta_platform.readers.source import Source
from doctta_platform.readers.tables import delimited
from doctta_platform.readers.tables.columns import ColumnChoices, folded, one_line
from doctta_platform.readers.tables.file_names import KnownFiles, id_key, name_key
from doctta_platform.readers.tables.grid import Row
from doctta_platform.readers.tables.layout import NAME_HEADING, ROWS_TO_JUDGE, Layout, layout_of
from doctta_platform.readers.tables.line_items import ItemsSoFar
from doctta_platform.readers.tables.raw_columns import RawColumns
from doctta_platform.readers.tables.workbook import is_workbook, read_sheets
from doctta_platform.specs.fields import table_of

MAX_FIELDS = 200
MAX_ITEMS = 5000

# These two let a checked copy of our own fields-csv come back.
_NOT_A_FIELD = re.compile(
    r"file|document|needs review|review reasons?|.* \((raw|currency|confidence|row)\)"
)
_FORMULA_GUARD = re.compile(r"^'(?=[=+@-])")


@dataclass(frozen=True)
class FieldTable:
    headings: list[str]
    """Of all its columns, as the file has them."""
    fields: list[str]
    rows: dict[str, dict[str, str]]
    """By `name_key` or `id_key`. Several values of one field are joined by BETWEEN_VALUES."""
    written_names: dict[str, str]
    item_columns: frozenset[str] = frozenset()
    """Those of `fields` that are a table's. Each has a cell for every line item."""


def read_field_tables(
    source: Source,
    known_paths: Iterable[str],
    choices: ColumnChoices,
    stored: Container[tuple[str, str]] = (),
) -> list[FieldTable]:
    """A CSV's one table, or one for each of a workbook's sheets that names documents.

    `stored` has the id and the file of each document that the dataset has already.
    """
    known = KnownFiles(known_paths, stored)
    find = _sheets if is_workbook(source.content) else _delimited
    return [_table(source, one, known, choices) for one in find(source, known, choices)]


def _delimited(source: Source, known: KnownFiles, choices: ColumnChoices) -> list[Layout]:
    """The separator is the one under which the file best fits the documents."""
    if "\x00" in source.opening:
        raise UserError(f"{source.file}: a binary file, and neither a CSV nor a workbook")
    separators = [one for one in delimited.SEPARATORS if one in source.opening] or [","]
    samples = (delimited.split(source, one, ROWS_TO_JUDGE) for one in separators)
    best = max((layout_of(sample, known, choices) for sample in samples), key=Layout.fit)
    return [replace(best, grid=delimited.split(source, best.grid.separator or ","))]


def _sheets(source: Source, known: KnownFiles, choices: ColumnChoices) -> list[Layout]:
    grids = [grid for grid in read_sheets(source.content, source.file) if grid.rows]
    if not grids:
        raise UserError(f"{source.file}: the workbook is empty")
    layouts = [layout_of(grid, known, choices) for grid in grids]
    taken = [one for one in layouts if one.is_telling] or [max(layouts, key=Layout.fit)]
    source.notes += [
        f"sheet {one.grid.sheet!r} left out, as it names none of the documents"
        for one in layouts
        if one not in taken
    ]
    return taken


def _table(source: Source, layout: Layout, known: KnownFiles, choices: ColumnChoices) -> FieldTable:
    grid, (header, *rows) = layout.grid, _from_the_header(source, layout)
    columns = _field_columns(header, layout, choices, f"{source.file}: {grid.place(header)}")
    in_tables = _own_tables(header, columns.values()) | choices.table_columns(
        columns.values(), source.file
    )
    items = {column: in_tables[name] for column, name in columns.items() if name in in_tables}
    columns |= items
    if layout.rivals:
        one, other = (header.at(column) for column in (layout.key, layout.rivals[0]))
        source.notes.append(
            f"column {one!r} is taken to name the documents; if {other!r} does, give"
            f' --rename "{other}=file"'
        )
    values: dict[str, dict[str, list[str]]] = {}
    written = {}
    errors, so_far, raw = [], ItemsSoFar(), RawColumns(header, columns)
    places = {folded(heading): column for column, heading in enumerate(header.cells)}
    naming = [places[name] for name in ("document", "file") if name in places]
    for row in rows:
        where, cell = f"{source.file}: {grid.place(row)}", row.at(layout.key)
        if row.cells == header.cells:
            continue
        # In a sheet, a remark beside the table shifts no cell.
        if grid.separator and len(row.cells) > len(header.cells):
            raise UserError(
                f"{where}: more cells than the header has; quote a value that holds"
                f' "{grid.separator}"'
            )
        own = {column: row.at(column) for column in items}
        if not cell and so_far.goes_on_with(own):
            cell = so_far.document
        if not cell:
            # Such as a row of units or of sums. It is listed with the rows that name no document.
            written[where] = f"({grid.place(row)}, which has no name)"
            continue
        if max(len(row.at(column)) for column in (layout.key, *columns)) > MAX_WORD_CHARACTERS:
            raise UserError(f"{where}: a cell has over {MAX_WORD_CHARACTERS:,} characters")
        so_far.add(cell, own)
        name = name_key(cell)
        # Our own CSV gives both, and so tells apart documents that share a file or its name.
        if (own_names := tuple(_unguarded(row.at(n)) for n in naming)) in known.stored:
            name = id_key(own_names[0])
        elif meant := known.meant_by(cell):
            # Two folders may each have a CSV, and files of the same names.
            beside = name_key(str(source.file.parent / cell))
            name = beside if beside in known.by_key else meant
        written[name] = cell
        found = values.setdefault(name, {field: [] for field in columns.values()})
        for column, field in columns.items():
            text = _unguarded(raw.cell(row, column, f"{field!r}, {grid.place(row)}"))
            if column not in items:
                found[field] += values_in(text)
            elif any(row.at(n) for n in items if table_of(items[n]) == table_of(field)):
                found[field].append("" if SPREADSHEET_ERROR.fullmatch(text) else one_line(text))
                if len(found[field]) > MAX_ITEMS:
                    raise UserError(f"{where}: {cell} has over {MAX_ITEMS:,} line items")
            if SPREADSHEET_ERROR.fullmatch(row.at(column)):
                errors.append(f"{row.at(column)} in {field!r}, {grid.place(row)}")
    if errors:
        more = f", and {len(errors) - 1} more" * (len(errors) > 1)
        source.notes.append(f"a formula's error is read as an empty cell: {errors[0]}{more}")
    source.notes += raw.notes()
    item_columns = frozenset(items.values())
    joined = {
        name: {
            field: joined_cells(found if field in item_columns else _distinct(found))
            for field, found in row.items()
        }
        for name, row in values.items()
    }
    headings = [one_line(heading) for heading in header.cells if heading]
    return FieldTable(headings, list(columns.values()), joined, written, item_columns)


def _unguarded(cell: str) -> str:
    return _FORMULA_GUARD.sub("", cell)


def _own_tables(header: Row, names: Iterable[str]) -> dict[str, str]:
    """Our rows-csv says which tables it has."""
    tables = {cell.removesuffix(" (row)") for cell in header.cells if cell.endswith(" (row)")}
    return {name: name for name in names if "." in name and table_of(name) in tables}


def _distinct(values: list[str]) -> Iterable[str]:
    """An invoice's own values recur in each of its items' rows, not always with the same spaces."""
    first: dict[str, str] = {}
    for value in values:
        first.setdefault(one_line(unicodedata.normalize("NFKC", value)), value)
    return first.values()


def _from_the_header(source: Source, layout: Layout) -> list[Row]:
    grid = layout.grid
    if not grid.rows:
        raise UserError(f"{source.file}: the file is empty")
    if layout.header is None:
        raise UserError(
            f"{source.file}: needs a header above {grid.place(grid.rows[0])} that names the fields"
        )
    rows = grid.rows[layout.header :]
    if len(rows) == 1 and (layout.is_called or not rows[0].has_a_number):
        raise UserError(f"{source.file}: {grid.place(rows[0])}: a header, but no rows of values")
    if not (layout.names or layout.is_called):
        raise UserError(
            f"{source.file}: no column names any of the documents; give each row its file's name"
            " in a column called file"
        )
    return rows


def _field_columns(
    header: Row, layout: Layout, choices: ColumnChoices, where: str
) -> dict[int, str]:
    """A column without a name, such as a table's own row numbers, is no field."""
    columns = {}
    for column, heading in enumerate(header.cells):
        name = choices.renamed(heading) or one_line(heading)
        # As the id of `id,file,total` may.
        repeats_the_key = (
            column < layout.key
            and NAME_HEADING.fullmatch(name)
            and layout.named.get(column, {}) == layout.named.get(layout.key)
        )
        is_name = column == layout.key or repeats_the_key or _NOT_A_FIELD.fullmatch(folded(name))
        if name and not is_name and not choices.ignores(heading):
            columns[column] = name
    if not 0 < len(columns) <= MAX_FIELDS:
        raise UserError(
            f"{where}: the header should name from 1 to {MAX_FIELDS} fields that are not ignored"
        )
    ((name, times),) = Counter(map(str.casefold, columns.values())).most_common(1)
    if times > 1:
        raise UserError(f"{where}: {times} columns are called {name!r}")
    return columns

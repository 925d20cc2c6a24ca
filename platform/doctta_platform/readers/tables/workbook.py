"""The cells of a spreadsheet's visible sheets."""

import io
import zipfile
from contextlib import closing
from datetime import datetime
from decimal import Decimal
from pathlib import Path

from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from doctta_platform.errors import UserError
from doctta_platform.readers.files import MAX_FILE_BYTES
from doctta_platform.readers.scans.sandbox import Sandbox
from doctta_platform.readers.tables.grid import Grid, Row

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
MAX_CELLS = 5_000_000

_ZIP, _COMPOUND_FILE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_TOO_LARGE = f"unpacks to more than the limit of {MAX_FILE_BYTES // 10**6} MB; export fewer rows"
_DIGITS = 15
"""All that a spreadsheet keeps of a number. Any further ones are noise."""


def is_workbook(content: bytes) -> bool:
    """By content: some programs give a text file the suffix .xls."""
    return content.startswith((_ZIP, _COMPOUND_FILE))


def read_sheets(content: bytes, file: Path) -> list[Grid]:
    # Calamine holds a sheet whole, however far apart its cells lie, and aborts without memory.
    with closing(Sandbox()) as sandbox:
        return sandbox.run(file, _sheets, content)


def _sheets(content: bytes) -> list[Grid]:
    if content.startswith(_ZIP):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_FILE_BYTES:
                raise UserError(_TOO_LARGE)
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    except PasswordError:
        raise UserError("has a password; save it without one") from None
    grids, cells = [], 0
    for one in workbook.sheets_metadata:
        if (one.typ, one.visible) != (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible):
            continue
        sheet = workbook.get_sheet_by_name(one.name)
        last_row, last_column = sheet.end or (-1, -1)
        if (cells := cells + (last_row + 1) * (last_column + 1)) > MAX_CELLS:
            raise UserError(
                f"sheet {one.name!r} reaches past the limit of {MAX_CELLS:,} cells; export fewer"
                " rows or columns"
            )
        grids.append(Grid(_rows(sheet), sheet=one.name))
    # A workbook stores a repeated text once.
    if sum(sum(map(len, row.cells)) for grid in grids for row in grid.rows) > MAX_FILE_BYTES:
        raise UserError(_TOO_LARGE)
    return grids


def _rows(sheet: CalamineSheet) -> list[Row]:
    texts = [list(map(_as_text, row)) for row in sheet.to_python(skip_empty_area=False)]
    # An invoice's cells are often merged down over the rows of its items.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for below in texts[top + 1 : bottom + 1]:
            below[left : left + 1] = texts[top][left : left + 1]
    rows = (Row.of(number, cells) for number, cells in enumerate(texts, start=1))
    return [row for row in rows if row.cells]


def _as_text(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        rounded = f"{cell:.{_DIGITS}g}"
        # A longer number keeps its exponent, which says that digits were lost.
        return format(Decimal(rounded), "f") if abs(cell) < 10**_DIGITS else rounded
    if isinstance(cell, datetime):
        return cell.isoformat(" ", "seconds").removesuffix(" 00:00:00")
    return str(cell)

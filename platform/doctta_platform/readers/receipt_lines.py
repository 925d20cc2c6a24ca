"""SROIE's lines: eight coordinates, then a text whose commas are not quoted.

A spreadsheet splits that text into cells and pads the rows, so both are undone here.
"""

import csv
import re
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path

from doctta_platform.documents.boxes import box_around
from doctta_platform.documents.document import Box
from doctta_platform.errors import UserError
from doctta_platform.readers.files import MAX_WORD_CHARACTERS, read_text

_COORDINATES = 8
_SEPARATOR = re.compile(r"[,;\t]")
_NUMBER = re.compile(r'[ "]*-?\d+(\.\d*)?([eE][+-]?\d+)?[ "]*')
_QUOTED = re.compile(r'\s*"([^"]|"")+"\s*')


@dataclass(frozen=True)
class ReceiptLine:
    number: int
    box: Box
    text: str


def looks_like_receipt(content: bytes) -> bool:
    lines = content[:2000].decode("utf-8-sig", "replace").splitlines()
    return any(_numbers_in(_cells(line)) == _COORDINATES for line in lines)


def read_lines(file: Path) -> list[ReceiptLine]:
    written = []
    # The publisher's own files have a few stray bytes.
    for number, line in enumerate(read_text(file, errors="replace").split("\n"), start=1):
        if len(line) > MAX_WORD_CHARACTERS:
            raise UserError(f"{file}: line {number}: over {MAX_WORD_CHARACTERS:,} characters")
        if line.strip(',;\t "'):
            written.append((number, _cells(line)))
    # A title or a header has few numbers; a row with one wrong coordinate is not skipped.
    rows = list(dropwhile(lambda row: _numbers_in(row[1]) < _COORDINATES / 2, written)) or written
    widths = {len(cells) for _, cells in rows}
    padded = len(rows) > 1 and len(widths) == 1 and min(widths) > _COORDINATES + 1
    one_extra = len(rows) > 1 and not any(cells[-1] for _, cells in rows)
    lines = []
    for number, cells in rows:
        if _numbers_in(cells) < _COORDINATES:
            raise UserError(f"{file}: line {number}: not eight coordinates and then the text")
        text = ",".join(cells[_COORDINATES : -1 if one_extra else None]).strip()
        box = box_around([float(cell.strip(' "')) for cell in cells[:_COORDINATES]])
        lines.append(ReceiptLine(number, box, text.rstrip(",") if padded else text))
    return lines


def _cells(line: str) -> list[str]:
    separator = found[0] if (found := _SEPARATOR.search(line)) else ","
    cells = line.split(separator)
    # A receipt's own text has lone quotation marks, which a CSV reader would swallow.
    text = separator.join(cells[_COORDINATES:]).rstrip(separator)
    if line.startswith('"') or _QUOTED.fullmatch(text):
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return cells


def _numbers_in(cells: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells[:_COORDINATES])

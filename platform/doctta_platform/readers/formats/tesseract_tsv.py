"""Tesseract's TSV, and pytesseract's table of the same columns as a spreadsheet saves it."""

import csv
import re
from collections.abc import Iterator

from doctta_platform.documents.document import LabelledDocument, Page
from doctta_platform.errors import UserError
from doctta_platform.readers.builder import DocumentBuilder, page_if_known
from doctta_platform.readers.formats.shapes import numbers
from doctta_platform.readers.pieces import Piece
from doctta_platform.readers.source import Source

_NUMBERS = ("level", "page_num", "left", "top", "width", "height")
_STANDARD = [
    *_NUMBERS[:2],
    "block_num",
    "par_num",
    "line_num",
    "word_num",
    *_NUMBERS[2:],
    "conf",
    "text",
]
_FIRST_ROW = re.compile(r"1\t\d+(\t0){4}(\t\d+){4}\t-1")
_ESCAPED = re.compile(r'"[^"]*(""[^"]*)+"')
_PAGE_LEVEL, _WORD_LEVEL = 1, 5
_MOST_TITLE_LINES = 20


def recognises(source: Source) -> bool:
    # One that has lost a column is refused as this format, and not misread as another.
    return _header(source) is not None or source.opening.startswith("level\tpage_num\t")


def read(source: Source) -> Iterator[LabelledDocument]:
    if (header := _header(source)) is None:
        raise UserError(f"{source.file}: no header with {', '.join(_NUMBERS)} and text")
    first_line, separator, names = header
    lines = source.text.split("\n")
    quoted = separator != "\t" or '"' in lines[max(first_line - 1, 0)]
    sizes: dict[tuple[int, float], Page | None] = {}
    pieces: dict[tuple[int, float], list[Piece]] = {}
    run = 0
    for number, line in enumerate(lines[first_line:], start=first_line + 1):
        where = f"{source.file}: line {number}"
        row = dict(zip(names, _cells(line, separator, quoted, where), strict=False))
        # Files that were joined repeat their header.
        if not "".join(row.values()).strip() or row.get("level", "").lower() == "level":
            continue
        written = (row.get(name, "") for name in _NUMBERS)
        level, page_number, left, top, width, height = numbers(written, where)
        # Each of the files that were joined counts its pages from 1.
        run += level == _PAGE_LEVEL and (run, page_number) in sizes
        page = (run, page_number)
        on_page = pieces.setdefault(page, [])
        if level == _PAGE_LEVEL:
            sizes[page] = page_if_known(left + width, top + height)
        elif level == _WORD_LEVEL and (text := row.get("text", "").strip()):
            on_page.append(Piece(text, (left, top, left + width, top + height)))
    builder = DocumentBuilder.for_file(source)
    builder.expect_pages([int(n) if n.is_integer() else None for _, n in sorted(pieces)])
    for page in sorted(pieces):
        builder.add_page(sizes.get(page), pieces[page])
    yield builder.finish()


def _header(source: Source) -> tuple[int, str, list[str]] | None:
    """The number of lines before the rows, the separator and the columns' names."""
    if _FIRST_ROW.match(source.opening):
        return 0, "\t", _STANDARD
    for number, line in enumerate(source.text[:20_000].split("\n")[:_MOST_TITLE_LINES], start=1):
        for separator in "\t,;|":
            names = ["_".join(name.strip(' "').lower().split()) for name in line.split(separator)]
            if {*_NUMBERS, "text"} <= set(names):
                return number, separator, names
    return None


def _cells(line: str, separator: str, quoted: bool, where: str) -> list[str]:
    if not quoted:
        # Tesseract quotes nothing, and a word may be a lone quotation mark.
        cells = line.split(separator)
        return [one[1:-1].replace('""', '"') if _ESCAPED.fullmatch(one) else one for one in cells]
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error as error:
        raise UserError(f"{where}: {error}") from None

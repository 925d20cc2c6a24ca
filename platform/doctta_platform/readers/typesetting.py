"""Plain text set as pages, so that it can be in one document with other pages."""

import re
import textwrap
from collections.abc import Iterator

from PIL import Image, ImageDraw, ImageFont

from doctta_platform.documents.document import Page
from doctta_platform.readers.pieces import Piece
from doctta_platform.readers.scans.scan import Scan, as_preview

_PAGE = Page(850, 1100)
_COLUMNS, _ROWS = 90, 50
_MARGIN, _COLUMN_WIDTH, _ROW_PITCH, _HEIGHT = 60, 8, 20, 14


def typeset(text: str, with_images: bool) -> Iterator[Scan]:
    """As a typewriter would. A word that is longer than a line is squeezed, not cut."""
    wrapper = textwrap.TextWrapper(_COLUMNS, break_long_words=False, break_on_hyphens=False)
    lines = [line for paragraph in text.split("\n") for line in wrapper.wrap(paragraph) or [""]]
    for start in range(0, len(lines), _ROWS):
        rows = enumerate(lines[start : start + _ROWS])
        pieces = tuple(piece for row, line in rows for piece in _set_line(line, row))
        yield Scan(_PAGE, pieces, _drawn(pieces) if with_images else None)


def _set_line(line: str, row: int) -> Iterator[Piece]:
    top, step = _MARGIN + row * _ROW_PITCH, _COLUMN_WIDTH * _COLUMNS / max(len(line), _COLUMNS)
    for word in re.finditer(r"\S+", line):
        left, right = (_MARGIN + column * step for column in word.span())
        yield Piece(word[0], (left, top, right, top + _HEIGHT))


def _drawn(pieces: tuple[Piece, ...]) -> bytes:
    image = Image.new("RGB", (int(_PAGE.width), int(_PAGE.height)), "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(_HEIGHT - 1)
    for piece in pieces:
        draw.text(piece.box[:2], piece.text[:_COLUMNS], "black", font)
    return as_preview(image)

"""The characters of a page's text layer, with where and how each is drawn."""

import ctypes
import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from itertools import groupby
from typing import NamedTuple

from pypdfium2 import raw

from doctta_platform.documents.document import Box
from doctta_platform.errors import UserError
from doctta_platform.readers.files import MAX_WORDS
from doctta_platform.readers.pieces import quarter_turns
from doctta_platform.readers.scans.pdf.canvas import Canvas, address_of

_MOST_CHARACTERS = 20 * MAX_WORDS
_NOWHERE = (0.0, 0.0, 0.0, 0.0)
# PDFium puts this in place of a hyphen that ends a line, and joins the lines.
_LINE_END_HYPHENS = "\x02\ufffe"


class Glyph(NamedTuple):
    text: str
    box: Box = _NOWHERE
    """As high as its font."""
    ink: Box = _NOWHERE
    owner: int = 0
    """The address of the text object that draws it."""
    turns: int = 0
    is_unmapped: bool = False
    """Its font does not say which character it is, so `text` is a guess."""
    ends_line: bool = False


GAP = Glyph(" ")
"""Not in the file: PDFium puts one where two characters are apart."""
SPACE = Glyph("\t")


def glyphs_of(canvas: Canvas) -> Iterator[Glyph]:
    loose, sides = raw.FS_RECTF(), [ctypes.c_double() for _ in range(4)]
    left, right, bottom, top = sides
    turns: dict[int, int] = {}
    with closing(canvas.page.get_textpage()) as layer:
        if (count := layer.count_chars()) > _MOST_CHARACTERS:
            raise UserError(f"{count:,} characters is over the limit of {MAX_WORDS:,} words a page")
        handle = layer.raw
        for n in range(count):
            text = chr(min(raw.FPDFText_GetUnicode(handle, n), 0x10FFFF))
            is_unmapped = raw.FPDFText_HasUnicodeMapError(handle, n) == 1
            if text.isspace() and not (is_unmapped and text != " "):
                yield GAP if raw.FPDFText_IsGenerated(handle, n) else SPACE
                continue
            raw.FPDFText_GetLooseCharBox(handle, n, loose)
            raw.FPDFText_GetCharBox(handle, n, *sides)
            owner = address_of(raw.FPDFText_GetTextObject(handle, n))
            if owner not in turns:
                tilt = math.degrees(raw.FPDFText_GetCharAngle(handle, n)) + canvas.rotation
                turns[owner] = quarter_turns(tilt)
            ends_line = text in _LINE_END_HYPHENS and raw.FPDFText_IsHyphen(handle, n) == 1
            yield Glyph(
                "-" if ends_line else text,
                canvas.displayed((loose.left, loose.bottom, loose.right, loose.top)),
                canvas.displayed((left.value, bottom.value, right.value, top.value)),
                owner,
                turns[owner],
                is_unmapped,
                ends_line,
            )


def with_overprinted(glyphs: list[Glyph], beneath: Collection[int], canvas: Canvas) -> list[Glyph]:
    """PDFium drops a character that stands where a like one does, though that was painted over."""
    with canvas.leaving_out(beneath):
        alone = list(glyphs_of(canvas))
    whole, restored = _spans(alone), list(glyphs)
    for owner, span in reversed(_spans(glyphs).items()):
        if owner in whole:
            restored[span] = max(glyphs[span], alone[whole[owner]], key=_count_drawn)
    return restored


def _spans(glyphs: Sequence[Glyph]) -> dict[int, slice]:
    """Of the objects whose glyphs come in one run, in their order."""
    drawn = (n for n, one in enumerate(glyphs) if not is_blank(one))
    runs = [(owner, list(run)) for owner, run in groupby(drawn, lambda n: glyphs[n].owner)]
    counts = Counter(owner for owner, _ in runs)
    return {owner: slice(run[0], run[-1] + 1) for owner, run in runs if counts[owner] == 1}


def _count_drawn(glyphs: Sequence[Glyph]) -> int:
    return sum(not is_blank(one) for one in glyphs)


def is_blank(glyph: Glyph) -> bool:
    return glyph is GAP or glyph is SPACE


def around(boxes: Sequence[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)

"""A page as it is displayed: its text layer where that can be seen and read, and OCR elsewhere."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pypdfium2 as pdfium
from numpy.typing import NDArray
from pypdfium2 import raw

from doctta_platform.documents.document import Box, Page
from doctta_platform.documents.layout_order import layout_order
from doctta_platform.documents.tilt import Boxes
from doctta_platform.errors import UserError
from doctta_platform.readers.pieces import Piece, turns_of
from doctta_platform.readers.scans import ocr
from doctta_platform.readers.scans.pdf.annotations import Typed, flatten
from doctta_platform.readers.scans.pdf.canvas import Canvas
from doctta_platform.readers.scans.pdf.fonts import illegible_glyphs, is_no_character
from doctta_platform.readers.scans.pdf.glyphs import (
    SPACE,
    Glyph,
    around,
    glyphs_of,
    is_blank,
    with_overprinted,
)
from doctta_platform.readers.scans.pdf.regions import read_regions, uncovered, worth_reading
from doctta_platform.readers.scans.pdf.visibility import unseen_glyphs
from doctta_platform.readers.scans.pdf.words import words_of
from doctta_platform.readers.scans.scan import Scan, Wanted, as_preview

_WORDS_OF_A_TRANSCRIPT = 3
_TYPED_LINE = 14
"""In points."""
_TOUCHING = 0.1
"""In line heights."""
_BAD_FONT = "a font does not say which letters it draws"


@dataclass(frozen=True)
class _Layer:
    """What a page's own text gives."""

    legible: list[Piece]
    illegible: list[Piece]
    illegible_owners: set[int]
    hidden: list[Box]
    transcript: list[Box]
    """The words that are there only to be searched."""


def count_pages(file: Path | bytes) -> int:
    _open.cache_clear()
    return len(_open(file))


def read_page(file: Path | bytes, index: int, wanted: Wanted) -> Scan:
    pdf = _open(file)
    with closing(pdf[index]) as page:
        typed = flatten(page)
    with closing(pdf[index]) as page:
        canvas = Canvas(page)
        glyphs = list(glyphs_of(canvas)) if wanted.words else []
        if turns := _turns_of(glyphs, canvas):
            # PDFium orders a line's words as they are displayed, so the page is stood up first.
            page.set_rotation((page.get_rotation() - 90 * turns) % 360)
            canvas = Canvas(page)
            glyphs = list(glyphs_of(canvas))
        size = Page(canvas.width, canvas.height)
        if wanted.words and wanted.ocr == "always":
            return _wholly_by_ocr(canvas, wanted)
        scan = _read(canvas, glyphs, typed, wanted) if wanted.words else Scan(size)
        scan = replace(scan, units_an_inch=72)
        if (wanted.image or (wanted.image_if_by_ocr and scan.by_ocr)) and not scan.image:
            return replace(scan, image=as_preview(canvas.picture(ocr.PIXELS / 3)))
        return scan


@lru_cache(maxsize=1)
def _open(file: Path | bytes) -> Any:
    """Kept for the file's next page, since opening takes longer the more pages it has."""
    try:
        pdf = pdfium.PdfDocument(file)
    except pdfium.PdfiumError as error:
        if error.err_code == raw.FPDF_ERR_PASSWORD:
            raise UserError("the PDF needs a password; save a copy without one") from None
        raise UserError("damaged, or not a PDF") from None
    pdf.init_forms()
    return pdf


def _turns_of(glyphs: Sequence[Glyph], canvas: Canvas) -> int:
    votes = Counter({0: 0})
    votes.update(one.turns for one in glyphs if not is_blank(one) and canvas.shows(one.box))
    return votes.most_common(1)[0][0]


def _wholly_by_ocr(canvas: Canvas, wanted: Wanted) -> Scan:
    size, keeps_image = Page(canvas.width, canvas.height), wanted.image or wanted.image_if_by_ocr
    return ocr.recognise(canvas.picture(ocr.PIXELS), size, keeps_image)


def _read(canvas: Canvas, glyphs: list[Glyph], typed: list[Typed], wanted: Wanted) -> Scan:
    size, layer = Page(canvas.width, canvas.height), _layer_of(glyphs, canvas)
    undrawn = [piece for one in typed for piece in _undrawn(one, canvas)]
    has_text = bool(layer.legible or layer.illegible or undrawn)
    if not has_text and not canvas.is_empty and wanted.ocr == "auto":
        return _wholly_by_ocr(canvas, wanted)

    patches = [canvas.displayed(one.box) for one in typed] + layer.hidden
    added, own = _parted(layer.legible, patches)
    pictures = _untranscribed(canvas.pictures + canvas.outlines, layer.transcript)
    regions = worth_reading(pictures + [one.box for one in layer.illegible])
    guessed = [one for one in layer.illegible if not any(map(is_no_character, one.text))]
    if not (regions and wanted.ocr == "auto" and ocr.is_installed()):
        if layer.illegible and not layer.legible and wanted.ocr == "auto":
            raise UserError(f"{_BAD_FONT}, and {ocr.MISSING}")
        pieces = _in_place(own, added + undrawn + guessed)
        return Scan(size, pieces, notes=_unread(layer, bool(worth_reading(pictures)), wanted))

    seen = list(read_regions(canvas, regions, set(canvas.texts) - layer.illegible_owners))
    # Such a font's codes are often the right characters all the same, and then they are exact.
    confirmed = Counter(one.text for one in guessed) & Counter(one.text for one in seen)
    added += undrawn + (guessed if 2 * confirmed.total() > len(layer.illegible) else [])
    found = uncovered(seen, own + added)
    pieces = (*_in_place(own, added), *found) if turns_of(found) else _in_place(own, added, found)
    return Scan(size, pieces, by_ocr=bool(found))


def _layer_of(glyphs: list[Glyph], canvas: Canvas) -> _Layer:
    hidden, transcribing = unseen_glyphs(glyphs, canvas)
    shown = [SPACE if n in hidden else one for n, one in enumerate(glyphs)]
    if hidden:
        shown = with_overprinted(shown, {glyphs[n].owner for n in hidden}, canvas)
    doubted = {shown[n] for n in illegible_glyphs(shown, canvas)}
    shown = [
        SPACE if one.is_unmapped and one.text.isspace() and one not in doubted else one
        for one in shown
    ]
    invisible = {owner for owner in canvas.texts if canvas.is_invisible(owner)}
    beneath = {glyphs[n] for n in transcribing}
    layer = _Layer([], [], {one.owner for one in doubted}, [glyphs[n].ink for n in hidden], [])
    for word in words_of(shown):
        if not canvas.shows((piece := word.piece()).box):
            continue
        is_legible = not doubted or doubted.isdisjoint(word.glyphs)
        (layer.legible if is_legible else layer.illegible).append(piece)
        if is_legible and (word.glyphs[0].owner in invisible or word.glyphs[0] in beneath):
            layer.transcript.append(piece.box)
    return layer


def _parted(pieces: list[Piece], patches: list[Box]) -> tuple[list[Piece], list[Piece]]:
    """Those that stand on a patch, and the others."""
    on, off, boxes = list[Piece](), list[Piece](), np.array(patches)
    for piece in pieces:
        own = np.array(piece.box)
        is_on = bool(patches) and (_hold(boxes, own) | _hold(own, boxes)).any()
        (on if is_on else off).append(piece)
    return on, off


def _untranscribed(pictures: list[Box], transcript: list[Box]) -> list[Box]:
    words = np.reshape(transcript, (-1, 4))
    return [one for one in pictures if _hold(np.array(one), words).sum() < _WORDS_OF_A_TRANSCRIPT]


def _hold(outer: Boxes, inner: Boxes) -> NDArray[np.bool_]:
    """Whether the inner boxes' middles are in the outer ones. Either may be a single box."""
    middles = (inner[..., :2] + inner[..., 2:]) / 2
    return np.asarray(((outer[..., :2] <= middles) & (middles <= outer[..., 2:])).all(axis=-1))


def _unread(layer: _Layer, has_pictures: bool, wanted: Wanted) -> tuple[str, ...]:
    why = "OCR is off" if wanted.ocr == "never" else ocr.MISSING
    notes = [f"some words are missing or wrong, since {_BAD_FONT} and {why}"] * bool(
        layer.illegible
    )
    if has_pictures and wanted.ocr == "auto":
        notes.append(f"any words in its pictures are missing, since {why}")
    return tuple(notes)


def _undrawn(typed: Typed, canvas: Canvas) -> Iterator[Piece]:
    left, top, right, bottom = box = canvas.displayed(typed.box)
    lines = typed.text.splitlines() if canvas.shows(box) else []
    height = min((bottom - top) / max(len(lines), 1), _TYPED_LINE)
    for number, text in enumerate(lines):
        end = min(left + len(text) * height / 2, right)
        line = Piece(text, (left, top + number * height, end, top + (number + 1) * height), 0, True)
        yield from (Piece(*word) for word in line.words(line.box) if canvas.shows(word[1]))


def _in_place(
    own: list[Piece], added: list[Piece], found: Sequence[Piece] = ()
) -> tuple[Piece, ...]:
    """The page's own words keep their order. Each other follows the one that it is read after."""
    if not (added or found):
        return tuple(own)
    every = [*own, *added, *found]
    followers, last = dict[int, list[int]](), -1
    for n in layout_order(np.array([one.box for one in every]), [one.text for one in every]):
        if n < len(own):
            last = n
        else:
            followers.setdefault(last, []).append(n)
    order = [n for first in range(-1, len(own)) for n in [first, *followers.get(first, [])]][1:]
    patched = range(len(own), len(own) + len(added))
    pieces: list[Piece] = []
    for before, n in zip([-1, *order], order, strict=False):
        piece = every[n]
        # A digit that was painted over and typed anew is still a part of its number.
        if pieces and (n in patched or before in patched) and _touch(pieces[-1].box, piece.box):
            start = pieces.pop()
            piece = replace(start, text=start.text + piece.text, box=around([start.box, piece.box]))
        pieces.append(piece)
    return tuple(pieces)


def _touch(before: Box, after: Box) -> bool:
    reach = _TOUCHING * (before[3] - before[1])
    return abs(after[0] - before[2]) < reach and abs(after[3] - before[3]) < 3 * reach

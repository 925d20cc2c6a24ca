"""PDF through PDFium: a page as it is displayed, with its text layer or else by OCR."""

import math
from collections.abc import Iterator
from contextlib import closing
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

import pypdfium2 as pdfium
from PIL import Image
from pypdfium2 import raw

from doctta_platform.documents.boxes import box_around
from doctta_platform.documents.document import Box, Page
from doctta_platform.errors import UserError
from doctta_platform.readers.files import MAX_WORDS
from doctta_platform.readers.pieces import Piece, quarter_turns, turns_of
from doctta_platform.readers.scans import ocr
from doctta_platform.readers.scans.scan import Scan, Wanted, as_preview

_MOST_CHARACTERS = 20 * MAX_WORDS
_MOST_DOTS_A_POINT = 300 / 72
# A scanner's stamp or a page number over a scan is not its text layer.
_STAMP_WORDS = 10
# PDFium puts this in place of a hyphen that ends a line, and joins the lines.
_LINE_END_HYPHENS = "\x02\ufffe"


def count_pages(file: Path | bytes) -> int:
    _open.cache_clear()
    return len(_open(file))


def read_page(file: Path | bytes, index: int, wanted: Wanted) -> Scan:
    pdf = _open(file)
    if pdf.formenv:
        # What was typed into a form's fields is not in the page's own text.
        with closing(pdf[index]) as page:
            raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
    with closing(pdf[index]) as page:
        pieces = tuple(_words(page)) if wanted.words else ()
        if turns := turns_of(pieces):
            # PDFium orders a line's words as they are displayed, so the page is stood up first.
            page.set_rotation((page.get_rotation() - 90 * turns) % 360)
            pieces = tuple(_words(page))
        size = Page(*page.get_size())
        if wanted.words and _needs_ocr(page, pieces, wanted):
            return ocr.recognise(
                _render(page, ocr.PIXELS), size, wanted.image or wanted.image_if_by_ocr
            )
        return Scan(
            size, pieces, as_preview(_render(page, ocr.PIXELS / 3)) if wanted.image else None
        )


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


def _needs_ocr(page: Any, pieces: tuple[Piece, ...], wanted: Wanted) -> bool:
    if wanted.ocr != "auto":
        return wanted.ocr == "always"
    if not pieces:
        return bool(raw.FPDFPage_CountObjects(page))
    if len(pieces) > _STAMP_WORDS or not ocr.is_installed():
        return False
    bounds = (image.get_bounds() for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
    return bool(covered > math.prod(page.get_size()) / 2)


def _render(page: Any, pixels: float) -> Image.Image:
    scale = min((pixels / math.prod(page.get_size())) ** 0.5, _MOST_DOTS_A_POINT)
    image: Image.Image = page.render(scale=scale).to_pil().convert("RGB")
    return image


def _words(page: Any) -> Iterator[Piece]:
    """The text split at white space, without what the crop box hides."""
    text, (width, height), rotation = page.get_textpage(), page.get_size(), page.get_rotation()
    if (count := text.count_chars()) > _MOST_CHARACTERS:
        raise UserError(f"{count:,} characters is over the limit of {MAX_WORDS:,} words a page")
    characters = [chr(min(raw.FPDFText_GetUnicode(text, n), 0x10FFFF)) for n in range(count)]
    frame = page.get_bbox()
    for blank, group in groupby(range(count), lambda n: characters[n].isspace()):
        places = list(group)
        if blank:
            continue
        # The box is of the word's first line. Loose boxes are as high as the font.
        ends = [n for n in places if characters[n] in _LINE_END_HYPHENS]
        on_line = [n for n in places if not ends or n <= ends[0]]
        box = box_around([side for n in on_line for side in text.get_charbox(n, loose=True)])
        left, top, right, bottom = box = _displayed(box, frame, rotation)
        if right > 0 and bottom > 0 and left < width and top < height:
            word = "".join("-" if n in ends else characters[n] for n in places)
            tilt = math.degrees(raw.FPDFText_GetCharAngle(text, places[0])) + rotation
            # PDFium gives a character beyond 16 bits as two halves.
            word = word.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            yield Piece(word, box, quarter_turns(tilt))


def _displayed(box: Box, frame: Box, rotation: int) -> Box:
    """From PDF's space, whose y runs upwards, to the displayed page's."""
    left, right = box[0] - frame[0], box[2] - frame[0]
    top, bottom = frame[3] - box[3], frame[3] - box[1]
    width, height = frame[2] - frame[0], frame[3] - frame[1]
    for _ in range(rotation // 90):
        left, top, right, bottom = height - bottom, left, height - top, right
        width, height = height, width
    return left, top, right, bottom

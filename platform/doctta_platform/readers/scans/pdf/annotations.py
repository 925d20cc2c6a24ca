"""What was typed, stamped or drawn on a page with a viewer, which is not in the page's own text."""

import ctypes
import html
import re
from dataclasses import dataclass
from typing import Any

from pypdfium2 import raw

from doctta_platform.documents.document import Box

_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_NOTHING_TO_SEE = (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP)
_WITH_WORDS = (raw.FPDF_ANNOT_FREETEXT, raw.FPDF_ANNOT_STAMP)
_FONT_SIZE = re.compile(r"\s(\d{1,4}(?:\.\d+)?)\s+Tf")
_USUAL_SIZE, _LETTER_WIDTH = 12, 0.7
"""In points, and as a share of the size."""


@dataclass(frozen=True)
class Typed:
    box: Box
    """In PDF's own space."""
    text: str
    """Where the file leaves it to the viewer to draw it."""


def flatten(page: Any) -> list[Typed]:
    """Makes them part of the page, for when it is next loaded."""
    typed, any_shown = [], False
    count = raw.FPDFPage_GetAnnotCount(page)
    withheld = [_withhold_text(page, index) for index in range(count)]
    if count:
        # Only as it draws a page does PDFium give a look to shapes that have none in the file.
        page.render(scale=2 / max(page.get_size()))
    for index in range(count):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        if raw.FPDFAnnot_GetFlags(annotation) & _UNSEEN:
            raw.FPDFAnnot_SetFlags(annotation, raw.FPDF_ANNOT_FLAG_HIDDEN)
        elif kind not in _NOTHING_TO_SEE:
            any_shown = True
            if kind in _WITH_WORDS:
                raw.FPDFAnnot_GetRect(annotation, rect := raw.FS_RECTF())
                left, right = sorted((rect.left, rect.right))
                bottom, top = sorted((rect.bottom, rect.top))
                is_drawn = kind != raw.FPDF_ANNOT_FREETEXT or raw.FPDFAnnot_HasKey(
                    annotation, b"AP"
                )
                text = withheld[index] or ("" if is_drawn else _string(annotation, b"Contents"))
                typed.append(Typed((left, bottom, right, top), text))
        raw.FPDFPage_CloseAnnot(annotation)
    if any_shown:
        # PDFium would cut a page that inherits its size to US Letter.
        frame = page.get_bbox()
        page.set_mediabox(*frame)
        page.set_cropbox(*frame)
        raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
    return typed


def _withhold_text(page: Any, index: int) -> str:
    """What PDFium would draw wrongly, since it sets Latin letters in one line and cuts that off."""
    annotation, text = raw.FPDFPage_GetAnnot(page, index), ""
    is_typed = raw.FPDFAnnot_GetSubtype(annotation) == raw.FPDF_ANNOT_FREETEXT
    # In a file with a form, it has done so already as the page was loaded.
    is_set = raw.FPDFAnnot_HasKey(annotation, b"PDFIUM_HasGeneratedAP")
    if is_typed and (is_set or not raw.FPDFAnnot_HasKey(annotation, b"AP")):
        plain = _string(annotation, b"Contents")
        size = _FONT_SIZE.search(_string(annotation, b"DA"))
        raw.FPDFAnnot_GetRect(annotation, rect := raw.FS_RECTF())
        width = len(plain) * _LETTER_WIDTH * (float(size[1]) if size else _USUAL_SIZE)
        fits = plain.isascii() and plain.isprintable() and width < abs(rect.right - rect.left)
        if not (plain and fits):
            text = plain or _without_markup(_string(annotation, b"RC"))
            raw.FPDFAnnot_SetStringValue(annotation, b"Contents", (ctypes.c_ushort * 1)())
            raw.FPDFAnnot_SetAP(annotation, raw.FPDF_ANNOT_APPEARANCEMODE_NORMAL, None)
    raw.FPDFPage_CloseAnnot(annotation)
    return text


def _without_markup(rich: str) -> str:
    return html.unescape(re.sub(r"<[^<>]*>", "", re.sub(r"</p>|<br\b[^<>]*>", "\n", rich))).strip()


def _string(annotation: Any, key: bytes) -> str:
    size = raw.FPDFAnnot_GetStringValue(annotation, key, None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    raw.FPDFAnnot_GetStringValue(annotation, key, buffer, size)
    return bytes(buffer)[:-2].decode("utf-16-le", "replace")

"""What was typed, stamped or drawn on a page with a viewer, which is not in the page's own text."""

import ctypes
from dataclasses import dataclass
from typing import Any

from pypdfium2 import raw

from doctta_platform.documents.document import Box

_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_NOTHING_TO_SEE = (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP)
_WITH_WORDS = (raw.FPDF_ANNOT_FREETEXT, raw.FPDF_ANNOT_STAMP)


@dataclass(frozen=True)
class Typed:
    box: Box
    """In PDF's own space."""
    text: str
    """Where the file leaves it to the viewer to draw it."""


def flatten(page: Any) -> list[Typed]:
    """Makes them part of the page, for when it is next loaded."""
    typed, any_shown = [], False
    if count := raw.FPDFPage_GetAnnotCount(page):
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
                text = "" if is_drawn else _contents(annotation)
                typed.append(Typed((left, bottom, right, top), text))
        raw.FPDFPage_CloseAnnot(annotation)
    if any_shown:
        # PDFium would cut a page that inherits its size to US Letter.
        frame = page.get_bbox()
        page.set_mediabox(*frame)
        page.set_cropbox(*frame)
        raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
    return typed


def _contents(annotation: Any) -> str:
    size = raw.FPDFAnnot_GetStringValue(annotation, b"Contents", None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    raw.FPDFAnnot_GetStringValue(annotation, b"Contents", buffer, size)
    return bytes(buffer)[:-2].decode("utf-16-le", "replace")

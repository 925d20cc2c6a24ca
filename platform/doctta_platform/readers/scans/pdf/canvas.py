"""A page as it is displayed: its coordinates, what is drawn on it, and pictures of it."""

import ctypes
import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pypdfium2 import PdfMatrix, raw

from doctta_platform.documents.document import Box

_MOST_DOTS_A_POINT = 300 / 72
_MOST_NESTING = 15
# A rounded box has fewer, and so have the plainest letters.
_SEGMENTS_OF_A_LETTER = 20
_LETTERS_OF_A_WORD = 3


class Canvas:
    def __init__(self, page: Any) -> None:
        self.page = page
        self.width, self.height = page.get_size()
        self._frame, self.rotation = page.get_bbox(), page.get_rotation()
        self._texts: dict[int, Any] = {}
        self.pictures: list[Box] = []
        self.outlines: list[Box] = []
        """Filled shapes that may be letters, as when a designer turns text into curves."""
        self._segments = 0
        count = raw.FPDFPage_CountObjects(page)
        self.is_empty = not count
        self._survey((raw.FPDFPage_GetObject(page, n) for n in range(count)), PdfMatrix(), 0)
        if self._segments < 2 * _SEGMENTS_OF_A_LETTER * _LETTERS_OF_A_WORD:
            self.outlines = []

    @property
    def texts(self) -> Collection[int]:
        """The addresses of its text objects."""
        return self._texts.keys()

    def displayed(self, box: Box) -> Box:
        """From PDF's space, whose y runs upwards, to the displayed page's."""
        frame = self._frame
        left, right = box[0] - frame[0], box[2] - frame[0]
        top, bottom = frame[3] - box[3], frame[3] - box[1]
        width, height = frame[2] - frame[0], frame[3] - frame[1]
        for _ in range(self.rotation // 90):
            left, top, right, bottom = height - bottom, left, height - top, right
            width, height = height, width
        return left, top, right, bottom

    def shows(self, box: Box) -> bool:
        return box[2] > 0 and box[3] > 0 and box[0] < self.width and box[1] < self.height

    def scale_for(self, pixels: float) -> float:
        return min(math.sqrt(pixels / (self.width * self.height)), _MOST_DOTS_A_POINT)

    def picture(self, pixels: float, without: Collection[int] = ()) -> Image.Image:
        with self.leaving_out(without):
            image: Image.Image = self.page.render(scale=self.scale_for(pixels)).to_pil()
        return image.convert("RGB")

    def greys(self, pixels: float, without: Collection[int]) -> NDArray[np.int16]:
        with self.leaving_out(without):
            bitmap = self.page.render(scale=self.scale_for(pixels), grayscale=True)
        return np.array(bitmap.to_numpy(), np.int16).reshape(bitmap.height, bitmap.width)

    def is_invisible(self, text: int) -> bool:
        """By its mode, as OCR programs lay their words over a scan, or by a clear fill."""
        if (handle := self._texts.get(text)) is None:
            return False
        modes = (raw.FPDF_TEXTRENDERMODE_INVISIBLE, raw.FPDF_TEXTRENDERMODE_CLIP)
        colour = [ctypes.c_uint(255) for _ in "rgba"]
        raw.FPDFPageObj_GetFillColor(handle, *colour)
        return raw.FPDFTextObj_GetTextRenderMode(handle) in modes or not colour[3].value

    def font_of(self, text: int) -> int:
        handle = self._texts.get(text)
        return 0 if handle is None else address_of(raw.FPDFTextObj_GetFont(handle))

    @contextmanager
    def leaving_out(self, texts: Collection[int]) -> Iterator[None]:
        handles = [self._texts[text] for text in texts if text in self._texts]
        for handle in handles:
            raw.FPDFPageObj_SetIsActive(handle, False)
        try:
            yield
        finally:
            for handle in handles:
                raw.FPDFPageObj_SetIsActive(handle, True)

    def _survey(self, handles: Iterator[Any], to_page: Any, depth: int) -> None:
        for handle in handles:
            kind = raw.FPDFPageObj_GetType(handle)
            if kind == raw.FPDF_PAGEOBJ_TEXT:
                self._texts[address_of(handle)] = handle
            elif kind == raw.FPDF_PAGEOBJ_IMAGE:
                self.pictures += self._bounds(handle, to_page)
            elif kind == raw.FPDF_PAGEOBJ_PATH:
                segments = raw.FPDFPath_CountSegments(handle)
                if segments >= _SEGMENTS_OF_A_LETTER and _is_filled(handle):
                    self.outlines += self._bounds(handle, to_page)
                    self._segments += segments
            elif kind == raw.FPDF_PAGEOBJ_FORM and depth < _MOST_NESTING:
                raw.FPDFPageObj_GetMatrix(handle, matrix := raw.FS_MATRIX())
                count = raw.FPDFFormObj_CountObjects(handle)
                inner = (raw.FPDFFormObj_GetObject(handle, n) for n in range(count))
                self._survey(inner, PdfMatrix.from_raw(matrix).multiply(to_page), depth + 1)

    def _bounds(self, handle: Any, to_page: Any) -> list[Box]:
        sides = [ctypes.c_float() for _ in range(4)]
        raw.FPDFPageObj_GetBounds(handle, *sides)
        box = self.displayed(to_page.on_rect(*(side.value for side in sides)))
        left, top, right, bottom = box
        on_page = max(left, 0), max(top, 0), min(right, self.width), min(bottom, self.height)
        return [on_page] if self.shows(box) else []


def address_of(handle: Any) -> int:
    return ctypes.addressof(handle.contents) if handle else 0


def _is_filled(path: Any) -> bool:
    fill, stroke = ctypes.c_int(), ctypes.c_int()
    return bool(raw.FPDFPath_GetDrawMode(path, fill, stroke) and fill.value)

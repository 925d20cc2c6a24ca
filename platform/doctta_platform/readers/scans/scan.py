"""What the process that opens PDFs and images gives back for a page."""

import io
from dataclasses import dataclass
from typing import Literal

from PIL import Image

from doctta_platform.documents.document import Page
from doctta_platform.readers.pieces import Piece

OcrMode = Literal["auto", "always", "never"]

_PREVIEW_PIXELS = 1_200_000


@dataclass(frozen=True)
class Wanted:
    words: bool = False
    image: bool = False
    ocr: OcrMode = "auto"
    image_if_by_ocr: bool = False


@dataclass(frozen=True)
class Scan:
    page: Page
    pieces: tuple[Piece, ...] = ()
    image: bytes | None = None
    """A JPEG of about a megapixel."""
    by_ocr: bool = False
    notes: tuple[str, ...] = ()
    """What could not be read."""
    units_an_inch: float | None = None
    """Of `page`, where the file says."""


def shrunk(image: Image.Image, pixels: int) -> Image.Image:
    scale = (pixels / (image.width * image.height)) ** 0.5
    if scale >= 1:
        return image
    return image.resize((max(int(image.width * scale), 1), max(int(image.height * scale), 1)))


def as_preview(image: Image.Image) -> bytes:
    stream = io.BytesIO()
    shrunk(image, _PREVIEW_PIXELS).save(stream, "JPEG", quality=80)
    return stream.getvalue()


def turned_preview(preview: bytes, turns: int) -> bytes:
    if not turns:
        return preview
    return as_preview(Image.open(io.BytesIO(preview)).rotate(90 * turns, expand=True))

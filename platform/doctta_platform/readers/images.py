"""The image that goes with a file of words."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from PIL import Image

from doctta_platform.documents.boxes import MAX_COORDINATE
from doctta_platform.documents.document import Document, Page
from doctta_platform.errors import UserError
from doctta_platform.readers.files import read_bytes

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg")
SCAN_SUFFIXES = (*IMAGE_SUFFIXES, ".tif", ".tiff", ".webp", ".heic", ".heif", ".avif", ".pdf")
_IMAGE_FOLDERS = ("images", "img", "documents", "scans")
# Transkribus and OCR tools put their output in such a folder beneath the images.
_OUTPUT_FOLDERS = ("page", "alto", "ocr")


def image_of(file: Path, suffixes: Sequence[str] = IMAGE_SUFFIXES) -> Path | None:
    """One of the same name: a.png for a.json, and a.pdf for a.pdf.ocr.json."""
    names = [file.stem + spelt for suffix in suffixes for spelt in (suffix, suffix.upper())]
    inner = (
        Path(file.stem).with_suffix("") if file.stem.lower().endswith(".ocr") else Path(file.stem)
    )
    return image_named([inner.name] * (inner.suffix.lower() in suffixes) + names, file)


def image_named(names: Sequence[str], file: Path) -> Path | None:
    """Beside the file, or in a folder of images within or beside its folder."""
    # Unlike Path.is_file, this is not upset by a name that no file could have.
    paths = (folder / name for folder in image_folders(file) for name in names)
    return next(filter(os.path.isfile, paths), None)


def image_folders(file: Path) -> list[Path]:
    around = (file.absolute().parent.parent, file.parent)
    folders = [file.parent, *(folder / name for folder in around for name in _IMAGE_FOLDERS)]
    return [*folders, *around[:1] * (file.absolute().parent.name.lower() in _OUTPUT_FOLDERS)]


@contextmanager
def opened_image(file: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(file) as image:
            yield image
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise UserError(f"{file}: cannot read the page's image: {error}") from None


def page_of(image: Path | None, boxes: Sequence[Sequence[float]]) -> Page:
    """The size of the image, or else as far as the boxes reach."""
    if image:
        with opened_image(image) as opened:
            return Page(*map(float, opened.size))
    return page_around(boxes)


def page_around(boxes: Sequence[Sequence[float]]) -> Page:
    def reach(values: Iterable[float]) -> float:
        return max((value for value in values if 1 < value <= MAX_COORDINATE), default=1.0)

    return Page(*(reach(value for box in boxes for value in box[axis::2]) for axis in (0, 1)))


def with_image(document: Document, image: Path | None, file: Path) -> Document:
    if image is None or len(document.pages) != 1:
        raise UserError(
            f"{file}: this backbone reads the page's image, and needs one page with"
            f" {file.stem}.png or .jpg beside it or in ../images"
        )
    with opened_image(image) as opened:
        opened.load()
    return replace(document, images=(read_bytes(image),))

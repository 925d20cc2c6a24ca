"""The image that goes with a file of words."""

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
_IMAGE_FOLDERS = ("images", "img", "documents")


def image_of(file: Path) -> Path | None:
    """One of the same name beside the file, or in a folder of images beside its folder."""
    folders = [file.parent, *(file.absolute().parent.parent / name for name in _IMAGE_FOLDERS)]
    suffixes = [*IMAGE_SUFFIXES, *map(str.upper, IMAGE_SUFFIXES)]
    candidates = (folder / f"{file.stem}{suffix}" for folder in folders for suffix in suffixes)
    return next(filter(Path.is_file, candidates), None)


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

"""Pages as pictures, with their entities on them."""

import io
import re
from collections.abc import Sequence
from functools import cache
from itertools import count
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont
from PIL.PngImagePlugin import PngInfo

from doctta_platform.documents.document import Document
from doctta_platform.documents.tags import Entity
from doctta_platform.inference.results import Result, marked_entities
from doctta_platform.reports.sheets import Mark, Sheet, colours_for, marks_on, sheets_of

_LABEL_SIZE = 13
_SIGNATURE = "doctta-platform"


def picture_of(sheet: Sheet, document: Document) -> Image.Image:
    """The page's image or, where there is none, its words where they stand."""
    if sheet.image:
        return (
            Image.open(io.BytesIO(sheet.image)).convert("RGB").resize((sheet.width, sheet.height))
        )
    picture = Image.new("RGB", (sheet.width, sheet.height), "white")
    pen, face = ImageDraw.Draw(picture), "DejaVuSans" if document.pages else "DejaVuSansMono"
    for word, (left, top, right, bottom) in sheet.boxes.items():
        text = " ".join(document.words[word].split())[:200]
        fitting = (right - left) * 100 / max(_font(100, face).getlength(text), 1)
        size = round(max(min(bottom - top, fitting, 100), 4))
        pen.text((left, (top + bottom) / 2), text, "black", _font(size, face), anchor="lm")
    return picture


class Drawings:
    """Writes a PNG for each page into a folder. A path that ends in .png names the first itself."""

    def __init__(self, path: Path, labels: Sequence[str]) -> None:
        self._single = path.suffix.lower() == ".png"
        self._path, self._labels = path, labels
        self.folder = path.parent if self._single else path
        self.folder.mkdir(parents=True, exist_ok=True)
        self.files: list[Path] = []
        self._names: set[str] = set()

    def draw(self, document: Document, result: Result) -> None:
        self.draw_entities(document, marked_entities(result))

    def draw_entities(self, document: Document, entities: Sequence[Entity]) -> None:
        sheets = sheets_of(document)
        colours = colours_for([*self._labels, *(question.text for question in document.questions)])
        for sheet in sheets:
            picture = picture_of(sheet, document)
            for mark in marks_on(sheet, document, entities):
                _draw_mark(picture, mark, colours[mark.label])
            # A document's name is text from a file, and may look like a path.
            name = (
                re.sub(r"[^\w.~ -]", "_", document.id)
                .strip(". ")
                .encode()[:150]
                .decode(errors="ignore")
            )
            page = f"-page-{sheet.number + 1}" if len(sheets) > 1 else ""
            file = self._unused(self._path.stem if self._single else f"{name or '_'}{page}")
            (signature := PngInfo()).add_text("Software", _SIGNATURE)
            picture.save(file, pnginfo=signature)
            self.files.append(file)

    def _unused(self, stem: str) -> Path:
        names = (f"{stem}~{number}" if number > 1 else stem for number in count(1))
        free = (name for name in names if name.casefold() not in self._names)
        name = next(name for name in free if _may_replace(self.folder / f"{name}.png"))
        self._names.add(name.casefold())
        return self.folder / f"{name}.png"


def _may_replace(file: Path) -> bool:
    """Only an earlier drawing: the folder may hold the very scans that were read."""
    try:
        with Image.open(file) as image:
            return bool(image.info.get("Software") == _SIGNATURE)
    except (OSError, Image.DecompressionBombError):
        return not file.exists()


def _draw_mark(picture: Image.Image, mark: Mark, colour: str) -> None:
    pen, font = ImageDraw.Draw(picture, "RGBA"), _font(_LABEL_SIZE)
    for left, top, right, bottom in mark.boxes:
        pen.rectangle((left - 2, top - 1, right + 2, bottom + 1), f"{colour}30", colour, width=2)
    corner = (mark.boxes[0][0], max(mark.boxes[0][1] - 2, _LABEL_SIZE))
    label = " ".join(mark.label.split())[:40]
    left, top, right, bottom = pen.textbbox(corner, label, font, anchor="lb")
    pen.rectangle((left - 2, top - 1, right + 2, bottom + 1), colour)
    pen.text(corner, label, "white", font, anchor="lb")


@cache
def _font(size: int, face: str = "DejaVuSans") -> ImageFont.FreeTypeFont:
    """Pillow's own font has only ASCII. Matplotlib's has the Latin, Greek and Cyrillic scripts."""
    from matplotlib import get_data_path

    return ImageFont.truetype(Path(get_data_path(), "fonts", "ttf", f"{face}.ttf"), size)

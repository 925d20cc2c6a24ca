"""A document's pages as things to draw on. Plain text is set on pages of its own."""

import colorsys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from doctta_platform.documents.boxes import box_around
from doctta_platform.documents.document import BOX_SCALE, Box, Document
from doctta_platform.documents.tags import Entity
from doctta_platform.documents.units import unit_numbers

_SIDE = 1400
_COLUMNS, _LINES = 64, 40
_CHARACTER, _LINE, _MARGIN = 14, 40, 30
# Paul Tol's, which colour-blind readers can tell apart.
_COLOURS = ("#0077bb", "#ee7733", "#009988", "#ee3377", "#332288", "#999933", "#cc3311", "#aa4499")


@dataclass(frozen=True)
class Sheet:
    number: int
    """From 0."""
    width: int
    height: int
    image: bytes | None
    boxes: dict[int, Box]
    """Of its words, by their indices in the document."""
    lines: dict[int, int]


@dataclass(frozen=True)
class Mark:
    label: str
    text: str
    boxes: list[Box]
    """One for each line that the entity runs over."""


def sheets_of(document: Document) -> list[Sheet]:
    if not document.pages:
        return _set_text(document)
    lines = unit_numbers(document, range(len(document.words)))
    sheets = []
    for number, page in enumerate(document.pages):
        sizes = page.width, page.height
        width, height = (max(round(side / max(sizes) * _SIDE), 1) for side in sizes)
        image = document.images[number] if document.images else None
        sheets.append(Sheet(number, width, height, image, {}, {}))
    for word in document.written_words():
        sheet = sheets[document.word_pages[word]]
        sides = np.array(document.boxes[word]) * ([sheet.width, sheet.height] * 2) / BOX_SCALE
        sheet.boxes[word], sheet.lines[word] = box_around(sides.tolist()), int(lines[word])
    return sheets


def marks_on(sheet: Sheet, document: Document, entities: Iterable[Entity]) -> list[Mark]:
    marks = []
    for entity in entities:
        here = [word for word in entity.words if word in sheet.boxes]
        lines = (words for _, words in groupby(here, sheet.lines.__getitem__))
        boxes = [
            box_around([side for word in words for side in sheet.boxes[word]]) for words in lines
        ]
        if boxes:
            marks.append(Mark(entity.label, document.text_of_entity(entity), boxes))
    return marks


def colours_for(labels: Sequence[str]) -> dict[str, str]:
    def spread(number: int) -> str:
        red, green, blue = colorsys.hsv_to_rgb(number * 0.618 % 1, 0.8, 0.7)
        return f"#{int(red * 255):02x}{int(green * 255):02x}{int(blue * 255):02x}"

    return {name: _COLOURS[n] if n < len(_COLOURS) else spread(n) for n, name in enumerate(labels)}


def _set_text(document: Document) -> list[Sheet]:
    places: list[tuple[int, int, int, int]] = []
    line = column = previous_end = 0
    for word, (start, end) in enumerate(document.offsets):
        gap, length = document.text[previous_end:start], min(end - start, _COLUMNS)
        column += bool(gap)
        if places and ("\n" in gap or column + length > _COLUMNS):
            line, column = line + 1, 0
        places.append((word, line, column, length))
        column, previous_end = column + length, end
    width, sheets = _COLUMNS * _CHARACTER + 2 * _MARGIN, []
    for number, group in groupby(places, lambda place: place[1] // _LINES):
        boxes, lines = {}, {}
        for word, line, column, length in group:
            left, top = _MARGIN + column * _CHARACTER, _MARGIN + line % _LINES * _LINE
            boxes[word], lines[word] = (
                (left, top, left + length * _CHARACTER, top + _LINE * 0.6),
                line,
            )
        height = round(max(box[3] for box in boxes.values())) + _MARGIN
        sheets.append(Sheet(number, width, height, None, dict(boxes), lines))
    return sheets or [Sheet(0, width, 2 * _MARGIN, None, {}, {})]

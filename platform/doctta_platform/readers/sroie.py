"""SROIE: each receipt has a file of lines (eight coordinates and a text) and one of values."""

import re
from collections.abc import Mapping
from pathlib import Path

from pydantic import RootModel

from doctta_platform.documents.alignment import WordFinder
from doctta_platform.documents.boxes import BoxRepairs, normalise_box
from doctta_platform.documents.document import Document, LabelledDocument
from doctta_platform.documents.tags import Entity, tags_in_order
from doctta_platform.readers.files import Text, checked, read_json, refuse_too_many
from doctta_platform.readers.images import page_of
from doctta_platform.readers.receipt_lines import read_lines

# "DATE:25/12/2018" is a key and a value.
_WORD = re.compile(r"[^\s:]*[^\W\d]:|\S+")
_MOST_PLACES = 50
_TOTAL_LINE = re.compile(r"total|amount|amt|nett|due", re.IGNORECASE)
_OTHER_TOTAL = re.compile(r"sub|excl|qty|item|paid|tender", re.IGNORECASE)


def read_receipt(file: Path, image: Path | None, repairs: BoxRepairs) -> Document:
    """The boxes are of lines, so each word gets the part that its characters take up."""
    lines = read_lines(file)
    page, words, boxes = page_of(image, [line.box for line in lines]), [], []
    for line in lines:
        where = f"{file}: line {line.number}"
        left, top, right, bottom = normalise_box(line.box, page, where, repairs)
        for word in _WORD.finditer(line.text):
            start, end = (left + (right - left) * place / len(line.text) for place in word.span())
            words.append(word[0])
            boxes.append((start, top, min(end, right), bottom))
            refuse_too_many(words, file)
    return Document(file.stem, tuple(words), tuple(boxes), (0,) * len(words), (page,))


def read_values(file: Path) -> dict[str, str]:
    # An amount written as a number keeps its zeros.
    parsed = read_json(file, parse_float=str, parse_int=str)
    values = checked(RootModel[dict[Text, Text | None]], parsed, file).root.items()
    return {key.strip().lower(): value.strip() for key, value in values if value and value.strip()}


def label_receipt(document: Document, values: Mapping[str, str]) -> LabelledDocument:
    """Tag each value where the words spell it. One that they do not spell stays untagged."""
    finder, entities, taken = WordFinder(document.words), [], set[int]()
    for key, value in values.items():
        free = filter(taken.isdisjoint, finder.find(value))
        places = sorted(free, key=lambda place: place.start)[:_MOST_PLACES]
        if key == "total":
            # The same amount often stands beside an item and a subtotal too.
            places.sort(key=lambda place: not _is_on_a_total_line(document, place.start))
        if places:
            entities.append(Entity(key, tuple(places[0])))
            taken.update(places[0])
    tags = tags_in_order(entities, range(len(document.words)))
    return LabelledDocument(document, tuple(tags), fields=dict(values))


def _is_on_a_total_line(document: Document, word: int) -> bool:
    _, top, _, bottom = document.boxes[word]
    beside = zip(document.words, document.boxes, strict=True)
    line = " ".join(text for text, box in beside if top <= (box[1] + box[3]) / 2 <= bottom)
    return bool(_TOTAL_LINE.search(line)) and not _OTHER_TOTAL.search(line)

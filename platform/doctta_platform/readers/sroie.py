"""SROIE: each receipt has a file of lines (eight coordinates and a text) and one of values."""

import re
from collections.abc import Mapping
from pathlib import Path

from pydantic import RootModel

from doctta_platform.documents.alignment import WordFinder
from doctta_platform.documents.boxes import BoxRepairs, box_around, normalise_box
from doctta_platform.documents.document import Document, LabelledDocument
from doctta_platform.documents.tags import Entity, tags_in_order
from doctta_platform.errors import UserError
from doctta_platform.readers.files import Text, checked, read_json, read_text, refuse_too_many
from doctta_platform.readers.images import page_of

_NUMBER = r" *-?\d+(?:\.\d+)? *"
_LINE = re.compile(rf"({_NUMBER}([,;\t])(?:{_NUMBER}\2){{6}}{_NUMBER})(?:\2(.*))?")
# "DATE:25/12/2018" is a key and a value.
_WORD = re.compile(r"[^\s:]*[^\W\d]:|\S+")
_MOST_PLACES = 50
_TOTAL_LINE = re.compile(r"total|amount|amt|nett|due", re.IGNORECASE)
_OTHER_TOTAL = re.compile(r"sub|excl|qty|item|paid|tender", re.IGNORECASE)


def looks_like_receipt(content: bytes) -> bool:
    return bool(_LINE.match(content[:1000].decode("utf-8-sig", "replace").lstrip()))


def read_receipt(file: Path, image: Path | None, repairs: BoxRepairs) -> Document:
    """The boxes are of lines, so each word gets the part that its characters take up."""
    lines = []
    # The publisher's own files have a few stray bytes.
    for number, line in enumerate(read_text(file, errors="replace").split("\n"), start=1):
        if not line.strip(",;\t "):
            continue
        if not (match := _LINE.fullmatch(line)):
            raise UserError(f"{file}: line {number}: not eight coordinates and then the text")
        box = box_around(list(map(float, match[1].split(match[2]))))
        lines.append((number, box, _unquoted((match[3] or "").strip())))

    page, words, boxes = page_of(image, [box for _, box, _ in lines]), [], []
    for number, box, text in lines:
        left, top, right, bottom = normalise_box(box, page, f"{file}: line {number}", repairs)
        for word in _WORD.finditer(text):
            start, end = (left + (right - left) * place / len(text) for place in word.span())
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


def _unquoted(text: str) -> str:
    """A spreadsheet quotes a text that holds its separator."""
    inner = text[1:-1]
    quoted = len(text) > 2 and text[0] == text[-1] == '"' and '"' not in inner.replace('""', "")
    return inner.replace('""', '"') if quoted else text

"""Pages laid out as they are typed: three spaces or more part two cells."""

import json
import re

from doctta_platform.documents.document import Document, LabelledDocument, Page

_CHARACTER, _HEIGHT, _LINE = 10, 20, 30


def typed_page(text, name="page"):
    """Its words are in the order of lines, as most OCR gives them."""
    words, boxes = [], []
    for number, line in enumerate(text.strip("\n").split("\n")):
        for word in re.finditer(r"\S+", line):
            left, right = (_CHARACTER * side for side in word.span())
            words.append(word[0])
            boxes.append((left, _LINE * number, right, _LINE * number + _HEIGHT))
    return Document(name, tuple(words), tuple(boxes), (0,) * len(words), (Page(1000, 1000),))


def with_values(text, name="page", **values):
    document = typed_page(text, name)
    return LabelledDocument(document, ("O",) * len(document.words), fields=values)


def write_typed_page(file, text):
    page = typed_page(text)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps({"words": page.words, "bboxes": page.boxes}))
    return file

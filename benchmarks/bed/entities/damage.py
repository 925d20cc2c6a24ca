"""What a poor scanner and a poor OCR engine do to a page. Labels stay with their words.

It shares no code with the disturbance that steady trains on, so a fault there cannot flatter it.
"""

import math
import string
from dataclasses import replace
from random import Random

from doctta_platform.documents.document import BOX_SCALE, LabelledDocument
from doctta_platform.documents.reading_order import reading_order
from doctta_platform.documents.tags import entities_of, tags_in_order


def misread(page: LabelledDocument, share: float) -> LabelledDocument:
    """Replaces this share of the letters and digits, so that offsets into a text still hold."""
    random = Random(page.document.id)

    def read(character: str) -> str:
        if not character.isalnum() or random.random() >= share:
            return character
        other = random.choice(string.digits if character.isdigit() else string.ascii_lowercase)
        return other.upper() if character.isupper() else other

    document = page.document
    if document.text:
        text = "".join(map(read, document.text))
        words = tuple(text[start:end] for start, end in document.offsets)
        return replace(page, document=replace(document, text=text, words=words))
    words = tuple("".join(map(read, word)) for word in document.words)
    return replace(page, document=replace(document, words=words))


def skewed(page: LabelledDocument, degrees: float, jitter: float) -> LabelledDocument:
    """Turns the page by up to `degrees`, and moves each edge by `jitter` of its word's height."""
    random = Random(page.document.id)
    slope = math.tan(math.radians(random.choice([-1, 1]) * random.uniform(degrees / 2, degrees)))

    def moved(box: tuple[float, ...]) -> tuple[float, ...]:
        left, top, right, bottom = box
        across = -slope * ((top + bottom - BOX_SCALE) / 2)
        down = slope * ((left + right - BOX_SCALE) / 2)
        edges = (left + across, top + down, right + across, bottom + down)
        x0, y0, x1, y1 = (
            min(max(edge + random.gauss(0, jitter * (bottom - top)), 0), BOX_SCALE)
            for edge in edges
        )
        return min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)

    document = page.document
    return replace(page, document=replace(document, boxes=tuple(map(moved, document.boxes))))


def unfilled(page: LabelledDocument, share: float) -> LabelledDocument:
    """A form less this share of its answers, so that its mix of labels truly differs."""
    random, entities = Random(page.document.id), entities_of(page.tags)
    answers = [one for one in entities if one.label == "answer" and random.random() < share]
    gone = {word for one in answers for word in one.words}
    return _with_words(page, [word for word in range(len(page.tags)) if word not in gone])


def line_by_line(page: LabelledDocument) -> LabelledDocument:
    return _with_words(page, reading_order(page.document, "geometric"))


def _with_words(page: LabelledDocument, order: list[int]) -> LabelledDocument:
    tags = tags_in_order(entities_of(page.tags), order)
    return replace(page, document=page.document.select(order), tags=tuple(tags))

"""Plain text as a Document, and character spans as tags."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable

from doctta_platform.documents.document import Document, Span
from doctta_platform.documents.tags import Entity, tags_in_order
from doctta_platform.specs.tasks import Task

_WORDS = re.compile(r"[^\W_]+|\S")
# Time expressions are labelled inside numbers: 19980216 is a year, a month and a day.
_TIME_WORDS = re.compile(r"[^\W\d_]+|(?:19|20)\d\d|\d\d?|\S")


def text_document(name: str, text: str, task: Task) -> Document:
    pattern = _TIME_WORDS if task == "time" else _WORDS
    offsets = tuple(match.span() for match in pattern.finditer(text))
    words = tuple(text[start:end] for start, end in offsets)
    return Document(name, words, (), (0,) * len(words), (), text=text, offsets=offsets)


def tags_of_spans(document: Document, spans: Iterable[Span]) -> tuple[str, ...]:
    """Each piece of a span tags the words that it touches."""
    starts, ends = ([offset[side] for offset in document.offsets] for side in (0, 1))
    entities = (
        Entity(span.label, tuple(range(bisect_right(ends, start), bisect_left(starts, end))))
        for span in spans
        for start, end in span.pieces
    )
    return tuple(tags_in_order(entities, range(len(document.words))))

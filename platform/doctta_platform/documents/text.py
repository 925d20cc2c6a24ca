"""Plain text as a Document, and character spans as tags."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice

import regex

from doctta_platform.documents.document import Document, LabelledDocument, Span
from doctta_platform.documents.tags import Entity, entities_of, tags_in_order

# Accents stay with their letters. Where a script has no spaces, each character is a word.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
WORDS = regex.compile(rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]+|\S\p{{M}}*", regex.VERSION1)


def text_document(name: str, text: str, pattern: regex.Pattern[str] = WORDS) -> Document:
    offsets = tuple(match.span() for match in pattern.finditer(text))
    words = tuple(text[start:end] for start, end in offsets)
    return Document(name, words, (), (0,) * len(words), (), text=text, offsets=offsets)


def count_words(text: str, pattern: regex.Pattern[str], up_to: int) -> int:
    return sum(1 for _ in islice(pattern.finditer(text), up_to))


def sentences_document(name: str, sentences: Iterable[Sequence[str]]) -> Document:
    """For text that comes split into words. An empty line ends each sentence."""
    words: list[str] = []
    offsets, pieces, length = [], [], 0
    for sentence in sentences:
        for number, word in enumerate(sentence):
            gap = " " if number else "\n\n" if words else ""
            pieces += [gap, word]
            length += len(gap) + len(word)
            words.append(word)
            offsets.append((length - len(word), length))
    text = "".join(pieces)
    return Document(
        name, tuple(words), (), (0,) * len(words), (), text=text, offsets=tuple(offsets)
    )


def annotated(document: Document, tags: Sequence[str]) -> LabelledDocument:
    """The document as one whose labels are known, even if there is no entity in it."""
    labelled = LabelledDocument(document, tuple(tags), spans=())
    if not document.offsets:
        return labelled
    return replace(labelled, spans=tuple(map(document.span_of, entities_of(tags))))


def tags_of_spans(document: Document, spans: Iterable[Span]) -> tuple[str, ...]:
    """Each piece of a span tags the words that it touches."""
    starts, ends = ([offset[side] for offset in document.offsets] for side in (0, 1))
    entities = (
        Entity(span.label, tuple(range(bisect_right(ends, start), bisect_left(starts, end))))
        for span in spans
        for start, end in span.pieces
    )
    return tuple(tags_in_order(entities, range(len(document.words))))

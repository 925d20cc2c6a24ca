"""Cutting words into parts, so that a model can tag the QM-40817 of Invoice#QM-40817.

A *cut* names a kind of place in a word: `#|` is after a #, `|/` is before a slash, and `a|0` is
between a letter and a digit. Where a word is cut depends on the word and the cuts alone.
"""

import unicodedata
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

import regex

from doctta_platform.documents.document import Box, Characters, Document, LabelledDocument
from doctta_platform.documents.tags import Entity, tags_of_entities
from doctta_platform.documents.text import UNSPACED

ATOMS = regex.compile(
    rf"\d+(?:[.,]\d+)*|[[\p{{L}}\p{{M}}]--[{UNSPACED}]]+|\S\p{{M}}*", regex.VERSION1
)
"""What is never cut: a number, or a run of letters. Any other character stands alone."""
AFTER_A_KEY = (":|", "#|", "=|")


@dataclass(frozen=True)
class WordParts:
    document: Document
    """Its words are the parts."""
    words: tuple[int, ...]
    """Each part's word in the file."""
    trims: tuple[tuple[int, int], ...]
    """How many of that word's characters stand before each part, and how many after it."""

    @classmethod
    def of(cls, document: Document, cuts: Collection[str]) -> "WordParts":
        spans = [
            (index, start, end)
            for index, word in enumerate(document.words)
            for start, end in _spans(word, cuts)
        ]
        words, boxes, offsets = document.words, document.boxes, document.offsets
        parts = replace(
            document,
            words=tuple(words[n][start:end] for n, start, end in spans),
            boxes=tuple(_share(boxes[n], words[n], start, end) for n, start, end in spans if boxes),
            word_pages=tuple(document.word_pages[n] for n, _, _ in spans),
            offsets=tuple(
                (offsets[n][0] + start, offsets[n][0] + end) for n, start, end in spans if offsets
            ),
        )
        trims = (trim_of(words[n], start, end) for n, start, end in spans)
        return cls(parts, tuple(n for n, _, _ in spans), tuple(trims))

    def in_words(self, entity: Entity) -> Entity:
        """From an entity of parts to one of the file's words."""
        trim = self.trims[entity.words[0]][0], self.trims[entity.words[-1]][1]
        return Entity(entity.label, tuple(dict.fromkeys(self.words[n] for n in entity.words)), trim)

    def labelled_as(self, whole: LabelledDocument) -> LabelledDocument:
        """The parts, with the labels of the file's words."""
        entities = tuple(self._in_parts(whole.entities))
        return replace(
            whole,
            document=self.document,
            tags=tags_of_entities(entities, len(self.words)),
            placed=None if whole.placed is None else entities,
            doubtful=tuple(self._in_parts(whole.doubtful)),
        )

    def _in_parts(self, entities: Iterable[Entity]) -> Iterator[Entity]:
        """Where the cuts cannot free an entity, it gets each part that it touches."""
        parts_of: dict[int, list[int]] = {}
        for part, word in enumerate(self.words):
            parts_of.setdefault(word, []).append(part)
        for entity in entities:
            parts = [part for word in entity.words for part in parts_of[word]]
            while len(parts) > 1 and self._is_trimmed(parts[0], entity, side=0):
                del parts[0]
            while len(parts) > 1 and self._is_trimmed(parts[-1], entity, side=-1):
                del parts[-1]
            yield Entity(entity.label, tuple(parts))

    def _is_trimmed(self, part: int, entity: Entity, side: int) -> bool:
        reach = self.trims[part][side] + len(self.document.words[part].strip())
        return self.words[part] == entity.words[side] and reach <= entity.trim[side]


@lru_cache(maxsize=1 << 16)
def key_of(token: str) -> str:
    letters = unicodedata.normalize("NFKD", token).casefold()
    if not token[0].isalnum():
        return ""
    # Only the accents of alphabets, which OCR and exports often drop.
    kept = (one for one in letters if not "\u0300" <= one <= "\u036f")
    return "".join(str(int(one)) if one.isdecimal() else one for one in kept)


def keys_in(text: str) -> list[str]:
    """Its numbers and runs of letters, without case or accents."""
    return list(filter(None, map(key_of, ATOMS.findall(text))))


def trim_of(word: str, start: int, end: int) -> tuple[int, int]:
    """What is left out of a word on each side of these characters. Spaces alone do not count."""
    return start * bool(word[:start].strip()), (len(word) - end) * bool(word[end:].strip())


def cuts_that_free(entity: Entity, document: Document) -> Iterator[str]:
    first, last = document.words[entity.words[0]], document.words[entity.words[-1]]
    if entity.trim[0]:
        yield _cuts_at(first, entity.trim[0])[0]
    if entity.trim[1]:
        yield _cuts_at(last, len(last) - entity.trim[1])[-1]


def _spans(word: str, cuts: Collection[str]) -> Iterable[Characters]:
    if not cuts or word.isdecimal() or (word.isascii() and word.isalpha()):
        return [(0, len(word))]
    edges = sorted({edge for atom in ATOMS.finditer(word) for edge in atom.span()})[1:-1]
    chosen = [edge for edge in edges if any(cut in cuts for cut in _cuts_at(word, edge))]
    return pairwise([0, *chosen, len(word)])


def _cuts_at(word: str, edge: int) -> list[str]:
    before, after = (
        "0" if one.isdecimal() else "a" if regex.match(r"[\p{L}\p{M}]", one) else one
        for one in word[edge - 1 : edge + 1]
    )
    marks = [f"{before}|"] * (before not in "a0") + [f"|{after}"] * (after not in "a0")
    return marks or [f"{before}|{after}"]


def _share(box: Box, word: str, start: int, end: int) -> Box:
    """Of a word's box, by its characters."""
    if end - start == len(word):
        return box
    left, top, right, bottom = box
    each = (right - left) / len(word)
    return left + start * each, top, left + end * each, bottom

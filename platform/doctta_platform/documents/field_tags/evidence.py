"""What speaks for a place, besides its text: printed keys, and where other documents have it.

A score is in units of one piece of evidence that always holds: a key that is the column's name
adds about 0.6, and a context in which similar documents always have the field adds up to 1.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from rapidfuzz.distance import LCSseq

from doctta_platform.documents.field_tags.page import Cell, Page
from doctta_platform.documents.word_parts import ATOMS, key_of

Context = tuple[int, ...]
"""A hash for each way of describing where a token stands."""

_NAMED = 0.6
_KEY_WORDS = 3
_STEPS_ACROSS = 24
_STEPS_DOWN = 32
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")


@dataclass(frozen=True)
class Surroundings:
    key: tuple[str, ...]
    """The words just before a token on its line, back to a number."""
    heading: tuple[str, ...]
    """Those over its column."""
    context: Context


def surroundings_of(page: Page) -> dict[int, Surroundings]:
    """Of each token that is a word or a number."""
    tokens, found, headings = page.tokens, {}, list[tuple[str, ...]]()
    sizes = [(one.width, one.height) for one in page.document.pages] or [(40.0, 120.0)]
    for cell in page.cells:
        headings.append(heading := _heading(page, cell, headings))
        key: tuple[str, ...] = ()
        after_number = False
        if cell.left is not None:
            for index in page.cells[cell.left].tokens[-3 * _KEY_WORDS :]:
                key, after_number = _advance(page, index, key, after_number)
        width, height = sizes[cell.page]
        left, right = (round(cell.box[side] / width * _STEPS_ACROSS) for side in (0, 2))
        down = round(cell.box[1] / height * _STEPS_DOWN), min(cell.page, 1)
        opens = True
        for index in (index for index in cell.tokens if tokens[index].key):
            is_number, before = tokens[index].is_number, (key[-2:], after_number)
            # Within a cell a token is told by what comes before it.
            own = is_number, opens or before
            ways = [before, (own, heading[:2]), (before, heading[:2]), (own, left, down)]
            ways.append((own, right if is_number else left, after_number))
            context = tuple(hash((n, is_number, way)) for n, way in enumerate(ways))
            found[index] = Surroundings(key, heading, context)
            (key, after_number), opens = _advance(page, index, key, after_number), False
    return found


def _advance(
    page: Page, index: int, key: tuple[str, ...], after_number: bool
) -> tuple[tuple[str, ...], bool]:
    token = page.tokens[index]
    if not token.key:
        return key, after_number
    return ((), True) if token.is_number else ((*key, token.key)[-_KEY_WORDS:], False)


def _heading(page: Page, cell: Cell, earlier: list[tuple[str, ...]]) -> tuple[str, ...]:
    """The nearest cell above that is words and not a number."""
    if cell.above is None:
        return ()
    above = [page.tokens[index] for index in page.cells[cell.above].tokens[:20]]
    letters = sum(len(token.key) for token in above if not token.is_number)
    digits = sum(len(token.key) for token in above if token.is_number)
    if letters > 2 * digits:
        return tuple(token.key for token in above if token.key and not token.is_number)
    return earlier[cell.above]


def named_by(name: str, around: Surroundings) -> float:
    """A heading counts for less where the line has a key of its own, as a total under a table."""
    heading = _likeness(name, around.heading[:_KEY_WORDS]) * (0.3 if around.key else 0.8)
    return _NAMED * max(_likeness(name, around.key), heading)


@lru_cache(maxsize=1 << 14)
def _likeness(name: str, printed: tuple[str, ...]) -> float:
    """From 0 to 1: how much of the column's name the printed words have."""
    atoms = ATOMS.findall(_CAMEL_CASE.sub(" ", name))
    parts = [key for key in map(key_of, atoms) if key and not key[0].isdecimal()]
    if not (parts and printed):
        return 0.0
    shares = [max(_word_likeness(part, word) for word in printed) for part in parts]
    return sum(shares) / len(parts)


def _word_likeness(one: str, other: str) -> float:
    short, long = sorted((one, other), key=len)
    if short == long:
        return 1.0
    if len(short) < 3:
        return 0.0
    if long.startswith(short):
        return 0.7
    # Qty for quantity.
    abbreviates = short[0] == long[0] and LCSseq.similarity(short, long) == len(short)
    return 0.5 if abbreviates else 0.4 * (len(short) > 3 and short in long)


class Habits:
    """For each field and context, how often what stood there was the field's value.

    It needs no document to be settled first. The net follows "Net" on every invoice, but is in the
    column of amounts only on those of one line; and a unit price is the line's amount only at a
    quantity of 1.
    """

    def __init__(self) -> None:
        self._values = Counter[tuple[str, int]]()
        self._seen: dict[int, int] = {}

    def count_value(self, name: str, way: int) -> None:
        self._values[name, way] += 1
        self._seen.setdefault(way, 0)

    def count_tokens(self, ways: Iterable[tuple[int, int]]) -> None:
        """After all the values, so that only the contexts that ever held one take memory."""
        for way, count in ways:
            if way in self._seen:
                self._seen[way] += count

    def share(self, name: str, context: Context) -> float:
        """From 0 to 1. A context that was seen only once says half as much as it would."""
        held = ((self._values[name, way], way) for way in context)
        return sum(n / (self._seen[way] + 1) for n, way in held if n) / len(context)

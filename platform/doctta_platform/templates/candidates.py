"""The runs of a document's tokens that might be a value, each with the printed words around it."""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from doctta_platform.documents.field_tags.meaning import Reader
from doctta_platform.documents.field_tags.page import Cell, Page, Place
from doctta_platform.documents.numbers import number_goes_on
from doctta_platform.specs.fields import Fields, FieldType
from doctta_platform.tasks.fields.scoring import plain_text

SIDES = ("before", "left", "above", "below")
"""Where a key may stand: in the value's own cell, or in another."""

_MOST_TOKENS = 26
"""Of a value's line."""
MOST_LINES = 4
_MOST_PIECES = 3
_KEY_TOKENS = 9
_CELLS_TO_A_KEY = 3
_REACH = {"left": 40.0, "above": 4.0, "below": 3.0}
"""The gap, in line heights, at which a key counts half."""
_AFTER_A_KEY = (":", "#", "=")
_OPENING, _CLOSING = "([$€£+", ")]%."
_SIGNS = re.compile(r"[-\u2212()]")


@dataclass(frozen=True, slots=True)
class Key:
    text: str
    steps: int
    """How many cells of other values lie between it and the value."""
    nearness: float
    """1 where it touches the value, and less the further off it is."""


@dataclass(frozen=True, slots=True)
class Candidate:
    place: Place
    type: FieldType
    text: str
    meaning: Hashable
    """Equal for copies of one value."""
    keys: tuple[Key | None, ...]
    """One for each of `SIDES`."""
    lines: int


class Sheet:
    """A document with its printed words told from those that were filled in."""

    def __init__(self, page: Page, printed: NDArray[np.bool_], locale: str | None) -> None:
        self.page, self._locale, self._reader = page, locale, Reader(page)
        self.dates = sorted({place for cell in page.cells for place in self._dates_from(cell)})
        self.in_date = np.zeros(len(page.tokens), dtype=bool)
        self.in_date[[index for place in self.dates for index in place]] = True
        self.is_word = np.array([bool(token.key) for token in page.tokens], dtype=bool)
        self.printed = printed
        self._keys_of_cells: dict[tuple[int, int], tuple[Key | None, ...]] = {}

    def candidates(
        self, types: Iterable[FieldType], lines: int, more: Sequence[Place] = ()
    ) -> list[Candidate]:
        """Texts have at most so many `lines`. `more` are the places that a tagger proposes."""
        found = []
        for kind in sorted(set(types)):
            own = {"date": self.dates, "amount": self._amounts(), "text": self._texts(lines)}[kind]
            for place in dict.fromkeys([*own, *more]):
                text = self.page.text_of(place)
                if (meaning := self._meaning(place, kind, text)) is not None:
                    count = len({self.page.tokens[index].cell for index in place})
                    found.append(Candidate(place, kind, text, meaning, self._keys(place), count))
        return found

    def _meaning(self, place: Place, kind: FieldType, text: str) -> Hashable | None:
        if kind == "text":
            return plain_text(text) if any(self.page.tokens[n].key for n in place) else None
        return next(iter(self._reader.read(place, kind, self._locale)), None)

    def _dates_from(self, cell: Cell) -> Iterator[Place]:
        """A typed date's words may be a wide space apart."""
        line, last = list(cell.tokens), cell
        for _ in range(_MOST_PIECES):
            if following := self.page.close_on_the_right(last):
                line, last = [*line, *following.tokens], following
        for tile in self._reader.dates_in(line, self._locale):
            place = tuple(index for index in line if index in tile)
            has_month = any(self.page.tokens[index].text.isalpha() for index in place)
            if place[0] in cell.tokens and (place[-1] in cell.tokens or has_month):
                yield place

    def _amounts(self) -> Iterator[Place]:
        page, tokens = self.page, self.page.tokens
        for cell in page.cells:
            goes_on = number_goes_on(page.document, cell.words, spaced=True)
            joined = {word for n, word in enumerate(cell.words[1:]) if goes_on(n)}
            runs: list[list[int]] = []
            for index in cell.tokens:
                if runs and (tokens[index].glued or tokens[index].word in joined):
                    runs[-1].append(index)
                else:
                    runs.append([index])
            for run in runs:
                numbers = [index for index in run if tokens[index].is_number]
                if numbers and not self.in_date[run].any():
                    start, stop = numbers[0], numbers[-1] + 1
                    start -= start > run[0] and bool(_SIGNS.match(tokens[start - 1].text))
                    stop += stop <= run[-1] and bool(_SIGNS.match(tokens[stop].text))
                    yield tuple(range(start, stop))

    def _texts(self, lines: int) -> Iterator[Place]:
        for cell in self.page.cells:
            for place in self._pieces(cell):
                yield place
                if place[-1] >= cell.tokens.stop - 2:
                    yield from self._continued(cell, place[0], min(lines, MOST_LINES))

    def _pieces(self, cell: Cell) -> Iterator[Place]:
        """The cell cut where print and filling meet, after a colon, and around each code."""
        tokens, first, stop = self.page.tokens, cell.tokens.start, cell.tokens.stop
        words = [index for index in cell.tokens if self.is_word[index]]
        cuts = {first, stop}
        for before, index in pairwise(words):
            after_key = any(one.text in _AFTER_A_KEY for one in tokens[before + 1 : index])
            spaced = [n for n in range(before + 1, index + 1) if not tokens[n].glued]
            changes = self.printed[before] != self.printed[index]
            if after_key or (spaced and (changes or self.in_date[before] != self.in_date[index])):
                cuts.add(spaced[-1] if spaced else index)
        edges = sorted(cuts)
        spans = {(a, b) for n, a in enumerate(edges) for b in edges[n + 1 :][:_MOST_PIECES]}
        spans |= {(edge, stop) for edge in edges[:_MOST_PIECES]} - {(stop, stop)}
        for index in words:
            if not (self.printed[index] or self.in_date[index]) and len(words) <= _KEY_TOKENS:
                run = self.page.glued_run(index)
                if any(tokens[n].is_number for n in run) or index == words[0]:
                    spans.add((max(run.start, first), min(run.stop, stop)))
        spans |= self._ends_of(cell, words)
        for start, end in sorted(spans):
            place = self._trimmed(range(start, end))
            if place and len(place) <= _MOST_TOKENS:
                yield place

    def _ends_of(self, cell: Cell, words: Sequence[int]) -> set[tuple[int, int]]:
        """A short line less some words at one end, which may be a title, a code or a scrawl."""
        tokens = self.page.tokens
        filled = [n for n in words if not (self.printed[n] or tokens[n].is_number)]
        if len(filled) < 2 or len(words) > _KEY_TOKENS:
            return set()
        first = min(n for n in words if not self.printed[n])
        inner = [n for n in words if n > first and not tokens[n].glued]
        return {(n, cell.tokens.stop) for n in inner} | {(first, n) for n in inner}

    def _trimmed(self, run: Sequence[int]) -> Place:
        tokens, start, stop = self.page.tokens, 0, len(run)
        while start < stop and not (tokens[run[start]].key or tokens[run[start]].text in _OPENING):
            start += 1
        while start < stop and not (
            tokens[run[stop - 1]].key or tokens[run[stop - 1]].text in _CLOSING
        ):
            stop -= 1
        return tuple(run[start:stop])

    def _continued(self, cell: Cell, start: int, lines: int) -> Iterator[Place]:
        """With the next cell of its line, or with the lines beneath it."""
        own = tuple(range(start, cell.tokens.stop))
        if (right := self.page.close_on_the_right(cell)) and self._has_filling(right):
            yield self._trimmed((*own, *right.tokens))
        left = self.page.left_edge(start)
        for _ in range(lines - 1):
            if not cell.below:
                return
            below = (self.page.cells[index] for index in cell.below)
            cell = min(below, key=lambda one: abs(one.box[0] - left))
            if len(cell.tokens) > _MOST_TOKENS:
                return
            yield self._trimmed(own := (*own, *cell.tokens))

    def _has_filling(self, cell: Cell) -> bool:
        inside = slice(cell.tokens.start, cell.tokens.stop)
        return bool((self.is_word[inside] & ~self.printed[inside]).any())

    def _keys(self, place: Place) -> tuple[Key | None, ...]:
        ends = place[0], self.page.tokens[place[-1]].cell
        if ends not in self._keys_of_cells:
            cell, last = self.page.cell_of(place[0]), self.page.cell_of(place[-1])
            before = self._phrase(range(cell.tokens.start, place[0]))
            self._keys_of_cells[ends] = (
                Key(before, 0, 1.0) if before else None,
                self._key_beside(cell, "left"),
                self._key_beside(cell, "above"),
                self._key_beside(last, "below"),
            )
        return self._keys_of_cells[ends]

    def _key_beside(self, cell: Cell, side: str) -> Key | None:
        other = cell
        for steps in range(_CELLS_TO_A_KEY):
            index = next(iter(other.below), None) if side == "below" else getattr(other, side)
            if index is None:
                return None
            other = self.page.cells[index]
            if phrase := self._phrase(other.tokens, from_the_end=side == "left"):
                (left, top, _, bottom), (_, their_top, right, their_bottom) = cell.box, other.box
                gaps = {
                    "left": left - right,
                    "above": top - their_bottom,
                    "below": their_top - bottom,
                }
                gap = max(gaps[side], 0) / cell.height / _REACH[side]
                return Key(phrase, steps, 0.5**steps / (1 + gap))
        return None

    def _phrase(self, among: range, from_the_end: bool = True) -> str:
        """The last or the first run of printed words."""
        tokens, words = self.page.tokens, (index for index in among if self.is_word[index])
        runs = [
            [index for index in run if not tokens[index].is_number]
            for printed, run in groupby(words, lambda n: self.printed[n] and not self.in_date[n])
            if printed
        ]
        if not (runs := list(filter(None, runs))):
            return ""
        run = runs[-1][-_KEY_TOKENS:] if from_the_end else runs[0][:_KEY_TOKENS]
        is_numbered = run[-1] + 1 in among and tokens[run[-1] + 1].text == "#"
        return " ".join(tokens[index].text for index in run) + " #" * is_numbered


def locale_of(fields: Fields) -> str | None:
    return next((field.locale for field in fields.values() if field.locale), None)

"""A document as tokens in cells, and which cell stands beside which.

A *token* is a number, a run of letters or one other character. A *cell* is a run of words on one
line with no more than a space between them: a table's cell, a key, or a line of prose.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from doctta_platform.documents.blocks import LINE_GAP, WORD_GAP
from doctta_platform.documents.document import Document
from doctta_platform.documents.reading_order import reading_order
from doctta_platform.documents.tags import Entity
from doctta_platform.documents.word_boxes import boxes_of
from doctta_platform.documents.word_parts import ATOMS, key_of, trim_of

Place = tuple[int, ...]
"""Tokens, in the order of reading."""
_Boxes = NDArray[np.float64]

# All in line heights.
_SPACE = 1.0
_SAME_LINE = 0.6
_REACH_UP = 8.0
_CELLS_AT_ONCE = 128


@dataclass(frozen=True, slots=True)
class Token:
    text: str
    key: str
    """Without case or accents. Empty for punctuation."""
    word: int
    start: int
    """In its word."""
    glued: bool
    """No space parts it from the token before."""
    cell: int

    @property
    def is_number(self) -> bool:
        return self.text[0].isdecimal()


@dataclass
class Cell:
    words: list[int]
    page: int
    box: tuple[float, float, float, float]
    height: float
    tokens: range = range(0)
    left: int | None = None
    """This and the next two are the nearest cells on those sides."""
    right: int | None = None
    above: int | None = None
    below: list[int] = field(default_factory=list)
    """Those of the next line that it overlaps."""


class Page:
    """Of all a document's pages."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.boxes = boxes_of(document)
        self.cells = _linked(_cells_of(document, self.boxes))
        self.tokens: list[Token] = []
        offsets = document.offsets
        for number, cell in enumerate(self.cells):
            first, end = len(self.tokens), -1
            for word in cell.words:
                base, end = (offsets[word][0], end) if offsets else (0, -1)
                for atom in ATOMS.finditer(document.words[word]):
                    glued, end = base + atom.start() == end, base + atom.end()
                    token = Token(atom[0], key_of(atom[0]), word, atom.start(), glued, number)
                    self.tokens.append(token)
            cell.tokens = range(first, len(self.tokens))

    @cached_property
    def by_key(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for index, token in enumerate(self.tokens):
            if token.key:
                found.setdefault(token.key, []).append(index)
        return found

    def cell_of(self, token: int) -> Cell:
        return self.cells[self.tokens[token].cell]

    def text_of(self, place: Sequence[int]) -> str:
        tokens = [self.tokens[index] for index in place]
        return "".join(" " * (not one.glued) + one.text for one in tokens).lstrip()

    def glued_run(self, token: int) -> range:
        """The tokens that no space parts from this one."""
        start, stop = token, token + 1
        while self.tokens[start].glued:
            start -= 1
        while stop < len(self.tokens) and self.tokens[stop].glued:
            stop += 1
        return range(start, stop)

    def close_on_the_right(self, cell: Cell) -> Cell | None:
        """The next on its line, if it is nearer than a table's columns are."""
        if cell.right is None:
            return None
        other = self.cells[cell.right]
        gap = other.box[0] - cell.box[2]
        return other if gap <= WORD_GAP * max(cell.height, other.height) else None

    def left_edge(self, token: int) -> float:
        return float(self.boxes[self.tokens[token].word, 0])

    def entity(self, label: str, place: Place) -> Entity:
        first, last, words = self.tokens[place[0]], self.tokens[place[-1]], self.document.words
        before = trim_of(words[first.word], first.start, 0)[0]
        after = trim_of(words[last.word], 0, last.start + len(last.text))[1]
        own = dict.fromkeys(self.tokens[index].word for index in place)
        return Entity(label, tuple(own), (before, after))

    def place_of(self, entity: Entity) -> Place:
        first, last = entity.words[0], entity.words[-1]
        end = len(self.document.words[last]) - entity.trim[1]
        return tuple(
            index
            for word in entity.words
            for index in self._by_word.get(word, ())
            if (word != first or self.tokens[index].start >= entity.trim[0])
            and (word != last or self.tokens[index].start < end)
        )

    @cached_property
    def _by_word(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        for index, token in enumerate(self.tokens):
            found.setdefault(token.word, []).append(index)
        return found


def _cells_of(document: Document, boxes: _Boxes) -> Iterator[Cell]:
    pages = document.word_pages
    for page, group in groupby(reading_order(document, "given"), pages.__getitem__):
        words = np.array(list(group))
        left, top, right, bottom = boxes[words].T
        # OCR's box for "an" or a comma is lower than its line.
        heights = np.maximum(bottom - top, max(np.median(bottom - top), 1e-9))
        height = np.maximum(heights[1:], heights[:-1])
        gap = np.maximum(left[1:] - right[:-1], left[:-1] - right[1:])
        level = np.abs(np.diff(top + bottom)) / 2 <= _SAME_LINE * height
        firsts = np.flatnonzero(np.append(True, ~level | (gap > _SPACE * height)))
        corners = [np.minimum.reduceat(side, firsts) for side in (left, top)]
        corners += [np.maximum.reduceat(side, firsts) for side in (right, bottom)]
        columns = np.split(words, firsts[1:]), np.transpose(corners).tolist()
        for own, box, tall in zip(*columns, np.maximum.reduceat(heights, firsts), strict=True):
            yield Cell(own.tolist(), page, tuple(box), float(tall))


def _linked(unlinked: Iterator[Cell]) -> list[Cell]:
    """From the top of each page down. Only near cells are compared, so time stays linear."""
    cells = sorted(unlinked, key=lambda cell: (cell.page, cell.box[1] + cell.box[3]))
    first = 0
    for _, group in groupby(cells, lambda cell: cell.page):
        on_page = list(group)
        sides = np.array([[*cell.box, cell.height] for cell in on_page])
        middles, usual = (sides[:, 1] + sides[:, 3]) / 2, np.median(sides[:, 4])
        for start in range(0, len(on_page), _CELLS_AT_ONCE):
            own = slice(start, start + _CELLS_AT_ONCE)
            reach = middles[own][[0, -1]] + np.array([-1, 1]) * _REACH_UP * usual
            near = slice(
                np.searchsorted(middles, reach[0]), np.searchsorted(middles, reach[1], "right")
            )
            _link(on_page[own], sides[own], sides[near], first + int(near.start))
        first += len(on_page)
    return cells


def _link(cells: list[Cell], own: _Boxes, others: _Boxes, first_other: int) -> None:
    left, top, right, bottom, height = own.T[:, :, None]  # each [cells, 1]
    their_left, their_top, their_right, their_bottom, their_height = others.T  # each [others]
    # Each sum first, or rounding could put a cell to the left of itself.
    drop = ((their_top + their_bottom) - (top + bottom)) / 2
    shift = ((their_left + their_right) - (left + right)) / 2
    level = np.abs(drop) <= _SAME_LINE * np.minimum(height, their_height)
    stacked = ~level & (their_left <= right) & (left <= their_right)

    def nearest(among: NDArray[np.bool_], distance: _Boxes) -> list[int | None]:
        best = np.where(among, distance, np.inf).argmin(axis=1)
        return [int(one) + first_other if among[n, one] else None for n, one in enumerate(best)]

    lefts, rights = nearest(level & (shift < 0), -shift), nearest(level & (shift > 0), shift)
    aboves = nearest(stacked & (drop < 0) & (-drop <= _REACH_UP * height), -drop)
    under = (
        stacked & (drop > 0) & (their_top - bottom <= LINE_GAP * np.maximum(height, their_height))
    )
    under &= drop <= np.where(under, drop, np.inf).min(axis=1, keepdims=True) + _SAME_LINE * height
    for number, cell in enumerate(cells):
        cell.left, cell.right, cell.above = lefts[number], rights[number], aboves[number]
        cell.below = (np.flatnonzero(under[number]) + first_other).tolist()

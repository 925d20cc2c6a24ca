"""A document as lines of words, with the numbers that stand on each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import groupby, pairwise

import numpy as np
import regex
from numpy.typing import NDArray

from doctta_platform.documents.document import BOX_SCALE, Document
from doctta_platform.documents.numbers import number_goes_on
from doctta_platform.documents.reading_order import reading_order
from doctta_platform.documents.values import Conventions, conventions_of, readings
from doctta_platform.documents.word_boxes import boxes_of
from doctta_platform.specs.fields import FieldSettings

_SIGNS = r"[-\u2212\u2013(+]?"
_NUMBER = regex.compile(
    rf"{_SIGNS}(?:[A-Z]{{0,2}}\p{{Sc}})?{_SIGNS} ?\d[\d.,'\u2019 ]*"
    r"(?:[%)\u00d7-]|[A-Z]{3}|x|h|kg)? ?\p{Sc}?"
)
_BELONGS_TO_A_NUMBER = regex.compile(r"[-\u2212\u2013%()]|[A-Z]{0,2}\p{Sc}|EUR|USD|GBP|CHF|CR")
_DATE = regex.compile(r"\d+ ?[./-] ?\w+ ?[./-] ?\d+|(?=.*\p{L}{3})\w+\W+\w+\W+\d{2,4}")
_WORDS_OF_A_DATE = (1, 3, 4, 5)
_RULING = ("|", "¦")
# All in line heights.
_SAME_LINE, _SPACE, _SIGN_REACH = 0.6, 1.2, 1.0


@dataclass(frozen=True)
class Piece:
    """Neighbouring words of one line."""

    words: tuple[int, ...]
    left: float
    right: float

    def overlaps(self, other: "Piece") -> bool:
        return self.left < other.right and other.left < self.right

    def widened(self, reach: float) -> "Piece":
        return Piece(self.words, self.left - reach, self.right + reach)


@dataclass(frozen=True, eq=False)
class Line:
    index: int
    page: int
    top: float
    bottom: float
    height: float
    words: tuple[int, ...]
    """From left to right."""
    numbers: tuple[Piece, ...]
    texts: tuple[Piece, ...]
    """The runs of other words."""


class Lines:
    """Of all a document's pages, each scaled to one width so that their columns line up."""

    def __init__(self, document: Document, locale: str | None) -> None:
        self.document, self._boxes = document, boxes_of(document)
        if document.pages:
            widths = np.array([page.width for page in document.pages])[list(document.word_pages)]
            self._boxes = self._boxes * (BOX_SCALE / widths)[:, None]
        self._amount = FieldSettings(type="amount", locale=locale)
        self.amounts_in = cache(self._amounts_in)
        self.all: list[Line] = []
        pages = document.word_pages.__getitem__
        for page, words in groupby(reading_order(document, "given"), pages):
            self._add_page(page, np.array(list(words)))

    @cached_property
    def conventions(self) -> Conventions:
        return conventions_of(self.document)

    def text_of(self, words: Sequence[int]) -> str:
        if self.document.offsets and words:
            return self.document.text_of(words)
        return " ".join(self.document.words[word].strip() for word in words)

    def amount_of(self, piece: Piece) -> float | None:
        return next(iter(self.amounts_in(self.text_of(piece.words))), None)

    def dates_on(self, line: Line) -> list[Piece]:
        """The shortest runs that read as one. Columns of dates often stand within a space."""
        found, start, settings = [], 0, FieldSettings(type="date", locale=self._amount.locale)
        while start < len(line.words):
            spans = (line.words[start : start + n] for n in _WORDS_OF_A_DATE)
            shaped = (one for one in spans if _DATE.fullmatch(self.text_of(one)))
            words = next((one for one in shaped if readings(self.text_of(one), settings)), ())
            found += [self.piece(words)] if words else []
            start += len(words) or 1
        return found

    def runs(
        self,
        line_words: Sequence[int],
        height: float,
        without: set[int],
        differ: Callable[[int, int], bool] = lambda first, second: False,
    ) -> list[Piece]:
        """Cut at wide gaps, at rulings, at the words left out, and between words that `differ`."""
        runs, boxes, words = [list[int]()], self._boxes, self.document.words

        def are_apart(first: int, second: int) -> bool:
            return boxes[second, 0] - boxes[first, 2] > _SPACE * height or differ(first, second)

        for word in line_words:
            if word in without or words[word].strip() in _RULING:
                runs.append([])
            elif runs[-1] and are_apart(runs[-1][-1], word):
                runs.append([word])
            else:
                runs[-1].append(word)
        return [self.piece(run) for run in runs if any(map(str.isalnum, self.text_of(run)))]

    def piece(self, words: Sequence[int]) -> Piece:
        return Piece(
            tuple(words), float(self._boxes[words[0], 0]), float(self._boxes[words[-1], 2])
        )

    def _amounts_in(self, text: str) -> tuple[float, ...]:
        """All that it can mean, the likeliest first."""
        found = readings(text, self._amount, self.conventions)
        return tuple(map(float, found))  # type: ignore[arg-type]

    def _add_page(self, page: int, words: NDArray[np.intp]) -> None:
        left, top, right, bottom = self._boxes[words].T
        height, across, down = max(np.median(bottom - top), 1e-9), (left + right) / 2, top + bottom
        tilt = _tilt(across, down / 2, height) * across
        middles, groups = down / 2 - tilt, list[list[int]]()
        for n in np.argsort(middles, kind="stable").tolist():
            if (
                groups
                and middles[n] - middles[groups[-1][len(groups[-1]) // 2]] <= _SAME_LINE * height
            ):
                groups[-1].append(n)
            else:
                groups.append([n])
        for group in groups:
            own = words[sorted(group, key=left.__getitem__)].tolist()
            middle = float(middles[group[len(group) // 2]])
            tall = float(max(np.median((bottom - top)[group]), height))
            numbers = self._numbers(own, tall)
            texts = self.runs(own, tall, {word for one in numbers for word in one.words})
            edges = middle - tall / 2, middle + tall / 2
            line = Line(len(self.all), page, *edges, tall, tuple(own), numbers, tuple(texts))
            self.all.append(line)

    def _numbers(self, line: list[int], height: float) -> tuple[Piece, ...]:
        """Each with the sign or the currency that stands nearer to it than to anything else."""
        goes_on, spans = number_goes_on(self.document, line, spaced=True), list[list[int]]()
        for place, word in enumerate(line):
            if spans and spans[-1][1] == place and goes_on(place - 1):
                spans[-1][1] += 1
            elif _NUMBER.fullmatch(self.document.words[word].strip()):
                spans.append([place, place + 1])
        gaps = [self._boxes[b, 0] - self._boxes[a, 2] for a, b in pairwise(line)]
        gaps = [np.inf, *gaps, np.inf]  # each word's on its left

        def joins(place: int, near: int, far: int) -> bool:
            is_near = gaps[near] <= _SIGN_REACH * height and gaps[near] < gaps[far]
            return is_near and bool(_BELONGS_TO_A_NUMBER.fullmatch(self.text_of([line[place]])))

        return tuple(
            self.piece(
                line[
                    start - (start > 0 and joins(start - 1, start, start - 1)) : stop
                    + (stop < len(line) and joins(stop, stop, stop + 1))
                ]
            )
            for start, stop in spans
        )


def _tilt(across: NDArray[np.float64], down: NDArray[np.float64], height: float) -> float:
    """Of a scan, by the words that follow each other across a gap."""
    run, rise = np.diff(across), np.diff(down)
    usable = (run > 4 * height) & (np.abs(rise) <= height)
    return float(np.median(rise[usable] / run[usable])) if usable.sum() >= 5 else 0.0

"""What the graft knows about each word besides its text.

Lengths are in line heights and positions are relative to the written area, so neither a scan's
resolution nor its margins matter. Nothing here looks at labels or at entity boxes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Indices = NDArray[np.intp]

MEASURES = 31
FLAGS = 18
NEIGHBOURS = 4

_PHRASE_GAP = 1.2
_NO_NEIGHBOUR = 100.0


@dataclass(frozen=True)
class Layout:
    """The geometry of one window. A *phrase* is consecutive words close together on a line."""

    boxes: NDArray[np.float32]  # [words, 4], in line heights
    measures: NDArray[np.float32]  # [words, MEASURES]
    flags: NDArray[np.bool_]  # [words, FLAGS]
    phrases: Indices  # [words], the first word of each word's phrase
    neighbours: Indices  # [words, NEIGHBOURS]: previous, next, left of and above the phrase; or -1
    written_area: Floats  # [2], of the whole page


def in_line_heights(page_boxes: Floats) -> Floats:
    """Rescale a page's boxes by its median word height, from the written area's corner."""
    heights = page_boxes[:, 3] - page_boxes[:, 1]
    corner = np.tile(page_boxes[:, :2].min(axis=0), 2)
    line_height = np.median(heights[heights > 0]) if heights.any() else 1.0
    return np.asarray((page_boxes - corner) / line_height)


def phrase_begins(boxes: Floats) -> NDArray[np.bool_]:
    """The words that do not closely follow the one before. `boxes` are in line heights."""
    left, top, right, bottom = boxes.T
    gap, drop = left[1:] - right[:-1], np.diff((top + bottom) / 2)
    return np.append(True, (abs(drop) > 0.6) | (gap > _PHRASE_GAP) | (gap < -1))


def boxes_around(boxes: Floats, firsts: Indices) -> Floats:
    """One box for each run of words, given each run's first."""
    corners = np.minimum.reduceat(boxes[:, :2], firsts), np.maximum.reduceat(boxes[:, 2:], firsts)
    return np.hstack(corners)


def describe_layout(words: Sequence[str], boxes: Floats, written_area: Floats) -> Layout:
    """`boxes` and the written area's (width, height) are in line heights."""
    left, top, right, bottom = boxes.T
    middle, height = (top + bottom) / 2, bottom - top
    everyone = np.arange(len(words))
    previous, following = np.maximum(everyone - 1, 0), np.minimum(everyone + 1, len(words) - 1)
    colon = np.array([word.rstrip().endswith(":") for word in words])

    gap, drop = left - right[previous], middle - middle[previous]
    begins = phrase_begins(boxes) | colon[previous]
    firsts = np.flatnonzero(begins)
    phrase_of = begins.cumsum() - 1
    first, last = firsts[phrase_of], np.append(firsts[1:], len(words))[phrase_of] - 1
    phrase_boxes = boxes_around(boxes, firsts)
    nearest, distances = _nearest_on_each_side(phrase_boxes)
    beside = np.where(nearest >= 0, firsts[nearest], -1)[phrase_of]  # [words, side]
    phrase = phrase_boxes[phrase_of]
    before, after = phrase[previous[first]], phrase[following[last]]
    area = np.tile(np.maximum(written_area, 1), 2)

    lengths = [
        right - left,
        height - 1,
        (right - left) / [len(word) for word in words],
        gap,
        drop,
        height - height[previous],
        left[following] - right,
        middle[following] - middle,
        last - first,
        everyone - first,
        phrase[:, 2] - phrase[:, 0],
        phrase[:, 0] - before[:, 0],
        phrase[:, 2] - before[:, 2],
        phrase[:, 1] - before[:, 3],
        after[:, 0] - phrase[:, 0],
        after[:, 2] - phrase[:, 2],
        after[:, 1] - phrase[:, 3],
        np.where(beside[:, 2] >= 0, phrase[:, 0] - phrase[beside[:, 2], 0], 0),
        *distances[phrase_of].T,
    ]
    positions = [
        *(boxes / area).T,
        *(phrase / area).T,
        abs((phrase[:, 0] + phrase[:, 2]) / area[0] - 1),
    ]
    flags = [
        begins,
        everyone == last,
        colon,
        colon[previous],
        colon[last],
        *((beside >= 0) & colon[last[beside]]).T,
        *np.array([_spelling(word) for word in words]).T,
    ]
    neighbours = [everyone - 1, np.append(everyone[1:], -1), beside[:, 0], beside[:, 2]]
    squashed = np.sign(lengths) * np.log1p(np.abs(lengths))
    return Layout(
        boxes=boxes.astype(np.float32),
        measures=np.vstack([squashed, 4 * np.array(positions) - 2]).T.astype(np.float32),
        flags=np.array(flags).T,
        phrases=first,
        neighbours=np.array(neighbours).T,
        written_area=written_area,
    )


def _nearest_on_each_side(boxes: Floats) -> tuple[Indices, Floats]:
    """For each box, the nearest to its left, right, top and bottom (or -1), and how far."""
    gaps = []
    for along, across in ((0, 1), (1, 0)):
        start, end, low, high = boxes[:, [along, along + 2, across, across + 2]].T
        shared = np.minimum(high[:, None], high) - np.maximum(low[:, None], low)
        comes_earlier = (start + end) < (start + end)[:, None]
        to_earlier = np.where((shared > 0.25) & comes_earlier, start[:, None] - end, np.inf)
        gaps += [to_earlier, to_earlier.T]
    distances = np.min(gaps, axis=2).T  # [boxes, side]
    nearest = np.where(np.isfinite(distances), np.argmin(gaps, axis=2).T, -1)
    return nearest, np.minimum(distances, _NO_NEIGHBOUR)


def _spelling(word: str) -> tuple[bool, ...]:
    """What an uncased vocabulary would lose or bury."""
    return (
        word.isupper(),
        word.istitle(),
        word.islower(),
        any(character.isdigit() for character in word),
        word.isdigit(),
        not any(character.isalnum() for character in word),
        word.endswith("."),
        word.endswith(","),
        word.startswith("("),
    )

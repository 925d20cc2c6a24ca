"""A page's words in phrases: runs on one line, with no more than a space between them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from doctta_platform.documents.tilt import Boxes

# Both in line heights.
SPACE = 1.0
SAME_LINE = 0.6
_CANDIDATES = 3


@dataclass(frozen=True, eq=False)
class Phrase:
    words: list[int]
    """From left to right."""
    text: str
    left: float
    right: float
    middle: float
    height: float


def phrases_of(boxes: Boxes, texts: Sequence[str]) -> list[Phrase]:
    following = next_words(boxes).tolist()
    left, top, right, bottom = boxes.T.tolist()
    least = float(np.median(boxes[:, 3] - boxes[:, 1])) / 2
    phrases = []
    for first in sorted(set(range(len(boxes))).difference(following)):
        words = [first]
        while following[words[-1]] >= 0:
            words.append(following[words[-1]])
        middle = sum(top[word] + bottom[word] for word in words) / (2 * len(words))
        height = max(sum(bottom[word] - top[word] for word in words) / len(words), least)
        text = " ".join(texts[word].strip() for word in words)
        phrases.append(Phrase(words, text, left[first], right[words[-1]], middle, height))
    return phrases


def next_words(boxes: Boxes) -> NDArray[np.intp]:
    """Each word's neighbour on the right, or -1. No two words have the same one."""
    left, top, right, bottom = boxes.T
    across, down = (left + right) / 2, (top + bottom) / 2
    usual = max(float(np.median(bottom - top)), np.ptp(down) / 1e6, 1e-9)
    # Sorted band by band, a word's neighbour is among the next few of three bands.
    span = 2 * np.ptp(across) + 1
    keys = np.floor(down / usual) * span + across - across.min()
    order = np.argsort(keys, kind="stable")
    starts = np.searchsorted(keys[order], keys[:, None] + span * np.arange(-1, 2), "right")
    places = (starts[:, :, None] + np.arange(_CANDIDATES)).reshape(len(boxes), -1)
    others = order[np.minimum(places, len(boxes) - 1)]  # [words, candidates]

    own = np.arange(len(boxes))
    fits = are_neighbours(boxes, own[:, None], others, usual)
    distance = left[others] - right[:, None] + 2 * np.abs(down[others] - down[:, None])
    costs = np.where(fits, distance, np.inf)
    best, cost = others[own, costs.argmin(axis=1)], costs.min(axis=1)
    nearest_first = np.argsort(cost, kind="stable")[: np.isfinite(cost).sum()]
    taken, first_claims = np.unique(best[nearest_first], return_index=True)
    following = np.full(len(boxes), -1)
    following[nearest_first[first_claims]] = taken
    return following


def are_neighbours(
    boxes: Boxes, first: NDArray[np.intp], second: NDArray[np.intp], usual: float
) -> NDArray[np.bool_]:
    """Whether the second words come just to the right of the first."""
    left, top, right, bottom = boxes.T
    # OCR's box for "an" or a comma is lower than its line.
    heights = np.maximum(bottom - top, usual)
    height, across, down = np.minimum(heights[first], heights[second]), left + right, top + bottom
    level = np.abs(down[second] - down[first]) / 2 <= SAME_LINE * height
    near = left[second] - right[first] <= SPACE * height
    return np.asarray(level & near & (across[second] > across[first]))


def rows_of(phrases: Sequence[Phrase]) -> list[list[Phrase]]:
    """From the top, each from the left."""
    rows: list[list[Phrase]] = []
    for phrase in sorted(phrases, key=lambda one: (one.middle, one.left)):
        anchor = rows[-1][len(rows[-1]) // 2] if rows else None
        # The smaller height decides, so that a tall stamp does not swallow the lines beside it.
        if anchor and phrase.middle - anchor.middle <= SAME_LINE * min(
            anchor.height, phrase.height
        ):
            rows[-1].append(phrase)
        else:
            rows.append([phrase])
    return [sorted(row, key=lambda one: one.left) for row in rows]

"""How far a scanned page is tilted, from its words' boxes alone."""

import numpy as np
from numpy.typing import NDArray

Boxes = NDArray[np.float64]

_MOST_DEGREES = 12
_BINS_A_LINE = 6
_MOST_LINES = 300
_WORDS_TO_JUDGE = 1000
# Rows alone can be fooled: at some tilt each amount is level with the next line's key.
_EDGE_WEIGHT = 0.5
_LEAST_GAIN = 1.02


def tilt_of(boxes: Boxes) -> float:
    """The clockwise angle, in radians, at which the words best fall into rows and columns."""
    if len(boxes) < 3:
        return 0.0
    boxes = boxes[:: -(-len(boxes) // _WORDS_TO_JUDGE)]
    left, top, right, bottom = boxes.T
    across, down = (left + right) / 2, (top + bottom) / 2
    reach = max(np.ptp(boxes[:, ::2]), np.ptp(down), 1e-9)
    step = max(np.median(bottom - top), reach / _MOST_LINES) / _BINS_A_LINE

    def rows(degrees: Boxes) -> Boxes:
        return _bunching((down - np.tan(np.radians(degrees))[:, None] * across) / step)

    def edges(degrees: Boxes) -> Boxes:
        lean = np.tan(np.radians(degrees))[:, None] * down
        return _bunching((left + lean) / step) + _bunching((right + lean) / step)

    coarse = np.arange(-_MOST_DEGREES, _MOST_DEGREES + 0.1, 0.5)
    # Each as a share of its best, so that a long table's columns do not outvote its rows.
    by_rows, by_edges = (one / max(one.max(), 1.0) for one in (rows(coarse), edges(coarse)))
    scores = by_rows + _EDGE_WEIGHT * by_edges
    best = coarse[scores.argmax()] if scores.max() > _LEAST_GAIN * scores[len(coarse) // 2] else 0
    fine = best + np.array([0, -1, 1, -2, 2, -3, 3]) / 8
    scores = rows(fine)
    return float(np.radians(fine[scores.argmax()] if scores.max() > 1.002 * scores[0] else best))


def straightened(boxes: Boxes) -> Boxes:
    """As they would be on a level page. The box around a tilted word is higher than the word."""
    if not (angle := tilt_of(boxes)):
        return boxes
    sine, cosine = np.sin(angle), np.cos(angle)
    middles = (boxes[:, :2] + boxes[:, 2:]) / 2 @ np.array([[cosine, -sine], [sine, cosine]])
    sizes = boxes[:, 2:] - boxes[:, :2]
    sizes = np.maximum(sizes - abs(sine) * sizes[:, ::-1], sizes / 2)
    return np.hstack([middles - sizes / 2, middles + sizes / 2])


def _bunching(places: Boxes) -> Boxes:  # [angles, words] to [angles]
    """About how many pairs of places lie within a bin or two of each other."""
    bins = (places - places.min(axis=1, keepdims=True) + 0.5).astype(np.intp)
    width = int(bins.max()) + 3
    flat = (bins + width * np.arange(len(bins))[:, None]).ravel()
    counts = np.bincount(flat, minlength=width * len(bins)).reshape(-1, width)
    same = np.einsum("ab,ab->a", counts, counts - 1) / 2
    near, far = (np.einsum("ab,ab->a", counts[:, n:], counts[:, :-n]) for n in (1, 2))
    return np.asarray(same + 0.75 * near + 0.25 * far)

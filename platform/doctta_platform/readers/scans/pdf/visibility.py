"""Which of a page's glyphs can be seen, by drawing the page with and without them.

That finds text under a box or a picture, clipped away, in a hidden layer, or of the paper's colour.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from doctta_platform.documents.document import Box
from doctta_platform.readers.scans.pdf.canvas import Canvas
from doctta_platform.readers.scans.pdf.glyphs import Glyph, around, is_blank

_PIXELS, _PIXELS_TO_BE_SURE = 1_000_000, 6_000_000
_END_OF_ALPHABETS = "\u0590"
"""Latin, Greek and Cyrillic letters all have ink at half their height."""
_MOST_LAYERS = 4
# Both in levels of grey.
_FAINTEST, _INK = 4, 40
_SCAN_SHARE = 0.2

_Window = tuple[slice, slice]


class Unseen(NamedTuple):
    """Indices of glyphs."""

    hidden: set[int]
    transcribing: set[int]
    """They spell what a scan shows at their place, and so stand for it."""


def unseen_glyphs(glyphs: Sequence[Glyph], canvas: Canvas) -> Unseen:
    drawn = [n for n, one in enumerate(glyphs) if not is_blank(one) and _has_a_shape(one, canvas)]
    unseen = _unseen_at(_PIXELS, glyphs, drawn, canvas) if drawn else Unseen(set(), set())
    # Few pages hide anything. On those, a closer look finds which letters.
    return _unseen_at(_PIXELS_TO_BE_SURE, glyphs, drawn, canvas) if unseen.hidden else unseen


def _unseen_at(pixels: int, glyphs: Sequence[Glyph], drawn: list[int], canvas: Canvas) -> Unseen:
    paper = canvas.greys(pixels, without=canvas.texts)
    scales = np.array(paper.shape[::-1]) / (canvas.width, canvas.height)
    cores = {n: _core_of(glyphs[n]) for n in drawn}
    windows = dict(zip(drawn, _windows(list(cores.values()), scales), strict=True))
    words = list(_words(glyphs, drawn))
    spots = list(_windows([around([cores[n] for n in word]) for word in words], scales, inset=1))
    layer_of = _layers([glyphs[word[0]].owner for word in words], spots, paper.shape)
    unseen = set()
    for layer in set(layer_of.values()):
        others = [owner for owner, own in layer_of.items() if own != layer]
        inked = np.abs(canvas.greys(pixels, without=others) - paper) > _FAINTEST
        own = (n for n in drawn if layer_of[glyphs[n].owner] == layer)
        unseen |= {n for n in own if not inked[windows[n]].any()}

    scans = [box for box in canvas.pictures if _area(box) > _SCAN_SHARE * _page_area(canvas)]
    hidden, transcribing = set[int](), set[int]()
    for word, spot in zip(words, spots, strict=True):
        if unseen.isdisjoint(word):
            continue
        first, letters = glyphs[word[0]], {n for n in word if glyphs[n].text.isalnum()}
        may_transcribe = canvas.is_invisible(first.owner) or any(
            _holds(scan, first.ink) for scan in scans
        )
        if may_transcribe and paper[spot].size and np.ptp(paper[spot]) > _INK:
            transcribing.update(word)
        # Punctuation goes with its letters: it is small, and a comma's tail may peep out.
        elif unseen >= (letters or set(word)):
            hidden.update(word)
        elif unseen & letters:
            hidden |= unseen.intersection(word)
    return Unseen(hidden, transcribing)


def _holds(box: Box, other: Box) -> bool:
    """Whether the other's middle is in it."""
    across, down = (other[0] + other[2]) / 2, (other[1] + other[3]) / 2
    return box[0] <= across <= box[2] and box[1] <= down <= box[3]


def _has_a_shape(glyph: Glyph, canvas: Canvas) -> bool:
    """One whose font this machine lacks has none, though it shows on others."""
    left, top, right, bottom = glyph.ink
    is_sane = 0.05 < right - left < 1e6 and 0.05 < bottom - top < 1e6
    return is_sane and glyph.owner in canvas.texts and canvas.shows(glyph.ink)


def _words(glyphs: Sequence[Glyph], drawn: list[int]) -> Iterator[list[int]]:
    """Runs of one object's glyphs."""
    runs = groupby(enumerate(drawn), lambda pair: (pair[1] - pair[0], glyphs[pair[1]].owner))
    return ([n for _, n in run] for _, run in runs)


def _core_of(glyph: Glyph) -> Box:
    """Without a letter's very top and bottom, since a cover seldom hides the last sliver."""
    left, top, right, bottom = glyph.ink
    if glyph.turns % 2:
        return glyph.ink
    trim = (bottom - top) / 5 if glyph.text.isalnum() and glyph.text < _END_OF_ALPHABETS else 0
    return min(left, glyph.box[0]), top + trim, max(right, glyph.box[2]), bottom - trim


def _windows(
    boxes: Sequence[Box], scales: NDArray[np.float64], inset: float = 0.4
) -> Iterator[_Window]:
    """The pixels of each box, and at least three each way, as glyphs are moved onto the grid."""
    corners = np.array(boxes).reshape(-1, 2, 2) * scales  # [boxes, start and end, x and y]
    middles, sizes = corners.mean(axis=1), corners[:, 1] - corners[:, 0]
    reach = np.maximum(sizes / 2 - [inset, 0], 1.51)
    sides = np.maximum(np.hstack([middles - reach, middles + reach]).round(), 0).astype(int)
    return ((slice(top, low), slice(left, right)) for left, top, right, low in sides.tolist())


def _layers(owners: list[int], spots: list[_Window], shape: tuple[int, ...]) -> dict[int, int]:
    """Objects that overlap are drawn apart, or the new text would vouch for the old beneath it."""
    spots_of = defaultdict(list)
    for owner, spot in zip(owners, spots, strict=True):
        spots_of[owner].append(spot)
    taken, layer_of = np.zeros((_MOST_LAYERS, *shape), bool), {}
    for owner, own in spots_of.items():
        free = (n for n in range(_MOST_LAYERS) if not any(taken[n][spot].any() for spot in own))
        layer = layer_of[owner] = next(free, 0)
        for spot in own:
            taken[layer][spot] = True
    return layer_of


def _area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def _page_area(canvas: Canvas) -> float:
    return float(canvas.width * canvas.height)

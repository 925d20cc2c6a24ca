"""What a line of text says, and where along it each word stands."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from doctta_platform.readers.scans.ocr.detection import Corners, cut_out, sides_of
from doctta_platform.readers.scans.ocr.networks import Pixels, alphabet, run

_HEIGHT, _STRIDE, _WIDEST = 48, 8, 6400
_UPRIGHT_UP_TO, _SIDEWAYS_FROM = 2.5, 1.5
"""A line's height over its width. Between the two it may be a lone digit, or a short word."""
_LIKELY_SPACE = 0.2


@dataclass(frozen=True)
class Line:
    words: list[tuple[str, Corners]]
    score: float

    @property
    def legibility(self) -> float:
        return sum(len(text) for text, _ in self.words) * self.score**4


def read_line(pixels: Pixels, corners: Corners) -> Line:
    """One that is higher than wide is taken to run downwards."""
    width, height = sides_of(corners)
    ways = [0] * (height < _UPRIGHT_UP_TO * width) + [1] * (height >= _SIDEWAYS_FROM * width)
    return max((read_turned(pixels, corners, turns) for turns in ways), key=lambda one: one.score)


def read_turned(pixels: Pixels, corners: Corners, turns: int) -> Line:
    """Alone and at its own width: padding it to a batch's costs time, and loses spaces."""
    corners = np.roll(corners, -turns, axis=0)
    strip = cut_out(pixels, corners)
    steps = round(_HEIGHT * strip.shape[1] / strip.shape[0] / _STRIDE)
    strip = np.asarray(cv2.resize(strip, (min(max(steps, 2) * _STRIDE, _WIDEST), _HEIGHT)))
    odds = run("rec", strip)  # [steps, classes]
    classes, letters = odds.argmax(axis=1), alphabet()
    is_new = np.diff(classes, prepend=0) != 0
    places = np.flatnonzero(is_new & np.array([bool(letters[one].strip()) for one in classes]))
    if not len(places):
        return Line([], 0.0)
    words = np.split(places, np.flatnonzero(_spaces(places, odds[:, -1])) + 1)
    pitches = np.concatenate([np.diff(word) for word in words])
    reach = (pitches.mean() if len(pitches) else len(odds) / len(places)) / 2
    ends = np.array([[word[0] + 0.5 - reach, word[-1] + 0.5 + reach] for word in words]).ravel()
    shares = np.sort(ends).clip(0, len(odds)).reshape(-1, 2) / len(odds)
    texts = ("".join(letters[one] for one in classes[word]) for word in words)
    return Line(
        [(text, _between(corners, *own)) for text, own in zip(texts, shares, strict=True)],
        float(odds[places, classes[places]].mean()),
    )


def _spaces(places: NDArray[np.intp], odds: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Between each two characters. A space's odds are often spread over steps, and win at none."""
    sums = odds.cumsum()
    return np.asarray(sums[places[1:] - 1] - sums[places[:-1]] > _LIKELY_SPACE)


def _between(corners: Corners, start: float, end: float) -> Corners:
    shares = np.array([start, end, end, start], np.float32)[:, None]
    return np.asarray(corners[[0, 0, 3, 3]] * (1 - shares) + corners[[1, 1, 2, 2]] * shares)

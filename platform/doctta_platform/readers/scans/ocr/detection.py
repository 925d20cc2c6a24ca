"""Where a picture has lines of text, by differentiable binarisation (Liao et al., 2020)."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from doctta_platform.readers.scans.ocr.networks import Pixels, run

Corners = NDArray[np.float32]
"""[4, x and y], clockwise from the top left."""

_STRIDE = 32
_MOST_LINES = 5000
_LEAST_SIDE = 3
# These three are RapidOCR's.
_IS_TEXT, _LEAST_SCORE, _GROWTH = 0.3, 0.5, 1.6


def find_lines(pixels: Pixels, scale: float) -> list[Corners]:
    """The network sees the picture at that scale. The corners are in the picture's own pixels."""
    size = np.array(pixels.shape[1::-1])
    seen = np.maximum(np.round(size * scale / _STRIDE), 1).astype(int) * _STRIDE
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    odds = run("det", np.asarray(cv2.resize(pixels, seen.tolist(), interpolation=method)))[0]
    lines = (np.clip(np.round(one * size / seen), 0, size - 1) for one in _rectangles(odds))
    return [one.astype(np.float32) for one in lines if min(sides_of(one)) > _LEAST_SIDE]


def sides_of(corners: Corners) -> tuple[float, float]:
    width, height = np.linalg.norm(corners[[1, 3]] - corners[0], axis=1)
    return float(width), float(height)


def cut_out(pixels: Pixels, corners: Corners) -> Pixels:
    width, height = map(int, sides_of(corners))
    level = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
    matrix = cv2.getPerspectiveTransform(corners, level)
    size, border = (width, height), cv2.BORDER_REPLICATE
    return np.asarray(cv2.warpPerspective(pixels, matrix, size, None, cv2.INTER_CUBIC, border))


def _rectangles(odds: NDArray[np.float32]) -> Iterator[Corners]:
    """The network marks a line's core, which is grown by its area over its perimeter."""
    cores = cv2.dilate((odds > _IS_TEXT).astype(np.uint8), np.ones((2, 2), np.uint8))
    contours, _ = cv2.findContours(cores, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    for contour in contours[:_MOST_LINES]:
        middle, (width, height), angle = core = cv2.minAreaRect(contour)
        if min(width, height) >= _LEAST_SIDE and _mean(odds, cv2.boxPoints(core)) >= _LEAST_SCORE:
            growth = _GROWTH * width * height / (width + height)
            points = cv2.boxPoints((middle, (width + growth, height + growth), angle))
            left, right = np.split(points[np.argsort(points[:, 0])], 2)
            left, right = left[np.argsort(left[:, 1])], right[np.argsort(right[:, 1])]
            yield np.array([left[0], right[0], right[1], left[1]])


def _mean(odds: NDArray[np.float32], points: NDArray[np.generic]) -> float:
    corners = np.clip(np.asarray(points, float), 0, np.array(odds.shape[::-1]) - 1).astype(np.int32)
    (left, top), (right, bottom) = corners.min(axis=0), corners.max(axis=0) + 1
    inside = np.zeros((bottom - top, right - left), np.uint8)
    cv2.fillPoly(inside, [corners - corners.min(axis=0)], (1,))
    return float(odds[top:bottom, left:right][inside > 0].mean())

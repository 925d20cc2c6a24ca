"""How bad a scan is, from its image alone: blur, skew, colour and margin."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from doctta_platform.readers.images import opened_image

_LONGEST_SIDE = 600
_SLOPES = np.tan(np.radians(np.arange(-5, 5.1, 0.5)))


def worst_first(images: Mapping[str, Path]) -> list[str]:
    """By the sum of each scan's ranks in the four faults; ties go by id."""
    names = sorted(images)
    faults = np.array([scan_faults(images[name]) for name in names])
    ranks = sum(np.searchsorted(np.sort(fault), fault) for fault in faults.T)
    return [names[index] for index in np.argsort(-np.asarray(ranks), kind="stable")]


def scan_faults(file: Path) -> tuple[float, float, float, float]:
    """Blur, skew, colour and margin. More is worse."""
    with opened_image(file) as image:
        image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        colours = np.asarray(image.convert("RGB"), dtype=np.float32)
    grey = colours.mean(axis=2)
    darkest, paper = np.percentile(grey, [1, 90])
    rows, columns = np.nonzero(grey < (darkest + paper) / 2)
    if not len(rows) or min(grey.shape) < 2:
        return 0.0, 0.0, 0.0, 1.0
    steepest_edges = np.percentile(np.abs(np.diff(grey, axis=1)), 99)
    written = np.prod([np.ptp(np.percentile(along, [1, 99])) for along in (rows, columns)])
    return (
        float(1 - steepest_edges / (paper - darkest)),
        _skew(rows, columns),
        float(np.ptp(colours, axis=2).mean()),
        float(1 - written / grey.size),
    )


def _skew(rows: NDArray[np.intp], columns: NDArray[np.intp]) -> float:
    """The slope along which the ink falls into the sharpest lines."""

    def sharpness(slope: float) -> float:
        heights = np.rint(rows - slope * columns).astype(np.intp)
        return float(np.square(np.bincount(heights - heights.min())).sum())

    return float(abs(max(_SLOPES, key=sharpness)))

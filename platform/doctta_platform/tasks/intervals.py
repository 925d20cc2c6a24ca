"""Whether one model's lead over another, on the same pages, could be chance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from doctta_platform.tasks.metrics import Counts

_RESAMPLES = 1000


@dataclass(frozen=True)
class Gain:
    """In points of F1, with the ends of its interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:+z.1f} (likely {self.low:+z.1f} to {self.high:+z.1f})"


def paired_gain(before: Sequence[Counts], after: Sequence[Counts], *, level: float = 95) -> Gain:
    """A seeded bootstrap. Each resample takes the same pages for both models."""
    pairs = zip(before, after, strict=True)
    counts = np.array(
        [[(one.correct, one.predicted + one.true) for one in pair] for pair in pairs], dtype=float
    ).reshape(-1, 4)
    random = np.random.default_rng(0)

    def gain(pages: np.ndarray) -> np.ndarray:
        sums = pages.sum(axis=-2)  # [..., 4]: correct and counted, before and then after
        scores = 200 * sums[..., ::2] / np.maximum(sums[..., 1::2], 1)
        return np.asarray(scores[..., 1] - scores[..., 0])

    # In parts, so that memory does not grow with the pages times the resamples.
    parts = np.array_split(range(_RESAMPLES), min(len(counts) // 1000 + 1, _RESAMPLES))
    draws = (random.choice(counts, (len(part), len(counts))) for part in parts)
    resampled = np.concatenate(list(map(gain, draws)))
    low, high = np.percentile(resampled, [50 - level / 2, 50 + level / 2]).tolist()
    return Gain(float(gain(counts)), low, high)

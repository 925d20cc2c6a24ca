"""From a model's own probability for an entity to how often such an entity is right."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from doctta_platform.specs.settings import Settings
from doctta_platform.tasks.predictions import Prediction

ENOUGH_TO_CALIBRATE = 20

_SUREST = 1 - 1e-6
_LEAST_SLOPE = 0.01
_STEPS = 200


class Calibration(Settings):
    """Platt scaling: a straight line between log-odds. It keeps the entities' order."""

    slope: float
    offset: float

    @classmethod
    def fit(cls, marked: Sequence[tuple[float, float]]) -> "Calibration | None":
        """From each entity's probability, and its mark from 0 to 1. None if they are too few."""
        if len(marked) < ENOUGH_TO_CALIBRATE:
            return None
        probabilities, marks = np.array(sorted(marked)).T
        # Platt's targets: even if all were right, a few cannot show that none is ever wrong.
        right, wrong = marks.sum(), (1 - marks).sum()
        targets = marks * (right + 1) / (right + 2) + (1 - marks) / (wrong + 2)
        odds = log_odds(probabilities)
        inputs, line = np.column_stack([odds - odds.mean(), np.ones_like(odds)]), np.zeros(2)
        # Newton's method under the greatest curvature that the loss can have, so it cannot diverge.
        step = 4 * np.linalg.pinv(inputs)
        for _ in range(_STEPS):
            line += step @ (targets - probability(inputs @ line))
        slope = max(line[0], _LEAST_SLOPE)
        return cls(slope=round(slope, 3), offset=round(line[1] - slope * odds.mean(), 3))


def calibrated(prediction: Prediction, calibration: Calibration | None) -> Prediction:
    if calibration is None:
        return prediction
    found, others = (
        tuple(probability(calibration.slope * log_odds(own) + calibration.offset).tolist())
        for own in (prediction.confidences, prediction.alternative_confidences)
    )
    return replace(prediction, confidences=found, alternative_confidences=others)


def log_odds(probabilities: ArrayLike) -> NDArray[np.float64]:
    bounded = np.clip(np.asarray(probabilities, dtype=float), 1 - _SUREST, _SUREST)
    return np.asarray(np.log(bounded / (1 - bounded)))


def probability(log_odds: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray((1 + np.tanh(log_odds / 2)) / 2)

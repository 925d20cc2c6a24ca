"""From a model's own probability for an entity to how often such an entity is right."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from doctta_platform.documents.tags import Entity
from doctta_platform.specs.settings import Settings
from doctta_platform.tasks.predictions import Prediction

ENOUGH_TO_CALIBRATE = 20

_SUREST = 1 - 1e-6
_LEAST_SLOPE = 0.01
_STEPS = 200
# Each prior's mean and deviation, chosen on the development shops and amendments.
_SLOPE, _OFFSET, _OF_A_FIELD = (0.6, 0.1), (0.0, 1.0), (0.0, 0.7)
_STRANGE, _DOUBT = 0.5, 0.75
"""A document this much less familiar than the fitted ones loses this share of its log odds."""


class Calibration(Settings):
    """Platt scaling: a straight line between log-odds. It keeps the entities' order."""

    slope: float
    offset: float
    by_label: dict[str, float] = Field(default={}, exclude_if=lambda offsets: not offsets)
    """A further offset for each field: OCR may spoil every signature, and no number."""
    familiarity: float = Field(default=0, exclude_if=lambda familiarity: not familiarity)
    """The lower quartile of the documents that it was fitted on. A stranger is trusted less."""

    @classmethod
    def fit_fields(
        cls, marked: Sequence[tuple[str, float, float]], familiarity: float
    ) -> "Calibration | None":
        """From each entity's label too. Ten documents show little, so there are priors: without
        one on the slope, values that were all right would make every later one look sure."""
        if len(marked) < ENOUGH_TO_CALIBRATE:
            return None
        labels, probabilities, marks = map(np.array, zip(*sorted(marked), strict=True))
        names = sorted(set(labels.tolist()))
        inputs = np.column_stack(
            [_log_odds(probabilities), np.ones(len(marks)), *(labels == name for name in names)]
        )
        usual, spreads = np.array([_SLOPE, _OFFSET, *[_OF_A_FIELD] * len(names)]).T
        line = usual.copy()
        step = np.linalg.inv(inputs.T @ inputs / 4 + np.diag(spreads**-2))
        for _ in range(5 * _STEPS):
            errors = marks - _probability(inputs @ line)
            line += step @ (inputs.T @ errors - (line - usual) / spreads**2)
        slope, offset, *own = line.round(3).tolist()
        return cls(
            slope=max(slope, _LEAST_SLOPE),
            offset=offset,
            by_label=dict(zip(names, own, strict=True)),
            familiarity=round(familiarity, 2),
        )

    @classmethod
    def fit(cls, marked: Sequence[tuple[float, float]]) -> "Calibration | None":
        """From each entity's probability, and its mark from 0 to 1. None if they are too few."""
        if len(marked) < ENOUGH_TO_CALIBRATE:
            return None
        probabilities, marks = np.array(sorted(marked)).T
        # Platt's targets: even if all were right, a few cannot show that none is ever wrong.
        right, wrong = marks.sum(), (1 - marks).sum()
        targets = marks * (right + 1) / (right + 2) + (1 - marks) / (wrong + 2)
        odds = _log_odds(probabilities)
        inputs, line = np.column_stack([odds - odds.mean(), np.ones_like(odds)]), np.zeros(2)
        # Newton's method under the greatest curvature that the loss can have, so it cannot diverge.
        step = 4 * np.linalg.pinv(inputs)
        for _ in range(_STEPS):
            line += step @ (targets - _probability(inputs @ line))
        slope = max(line[0], _LEAST_SLOPE)
        return cls(slope=round(slope, 3), offset=round(line[1] - slope * odds.mean(), 3))


def calibrated(prediction: Prediction, calibration: Calibration | None) -> Prediction:
    if calibration is None:
        return prediction
    strangeness = np.clip((calibration.familiarity - prediction.familiarity) / _STRANGE, 0, 1)

    def scaled(entities: Sequence[Entity], confidences: Sequence[float]) -> tuple[float, ...]:
        odds = calibration.slope * _log_odds(confidences) + calibration.offset
        if calibration.by_label:
            odds += [calibration.by_label.get(one.label, 0) for one in entities]
        return tuple(_probability(odds - strangeness * _DOUBT * odds.clip(min=0)).tolist())

    return replace(
        prediction,
        confidences=scaled(prediction.entities, prediction.confidences),
        alternative_confidences=scaled(prediction.alternatives, prediction.alternative_confidences),
    )


def _log_odds(probabilities: ArrayLike) -> NDArray[np.float64]:
    bounded = np.clip(np.asarray(probabilities, dtype=float), 1 - _SUREST, _SUREST)
    return np.asarray(np.log(bounded / (1 - bounded)))


def _probability(log_odds: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray((1 + np.tanh(log_odds / 2)) / 2)

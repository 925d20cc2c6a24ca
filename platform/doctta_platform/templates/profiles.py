"""What the source's documents show of each field. It holds no text, so it can be shared."""

from base64 import b64decode, b64encode
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator

from doctta_platform.specs.settings import Settings


def _as_array(given: Any) -> NDArray[np.float32]:
    halves = np.frombuffer(b64decode(given), "<f2") if isinstance(given, str) else given
    return np.asarray(halves, dtype="<f2").ravel().astype(np.float32)


def _as_text(array: NDArray[np.float32]) -> str:
    return b64encode(array.astype("<f2").tobytes()).decode()


Numbers = Annotated[Any, PlainValidator(_as_array), PlainSerializer(_as_text, str)]
"""A flat array, stored as half-precision floats in base64."""


class FieldProfile(Settings):
    look: Numbers
    """A logistic regression on `Appearance.looks`, with its offset last."""
    traits: Numbers
    """For each trait's each value, the log of how much likelier the field makes it."""
    keys: Numbers
    """The vectors of the printed phrases beside it, each as long as it is telling."""
    lines: int
    """The most that a value runs over."""

    variety: float
    """From 0, if its documents were of one template, to 1, if they were of twenty or more."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FieldProfile) and self.model_dump() == other.model_dump()

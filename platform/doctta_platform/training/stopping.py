"""When a run has nothing more to gain, judged by its epochs' validation scores."""

from collections.abc import Sequence

# A small validation split levels off well before the values on other documents stop improving.
_LEAST_STEPS, _LEAST_SCORE = 225, 50.0
# On a few validation documents, less than this is one entity's luck.
_LEAST_GAIN = 1.0


def has_levelled_off(scores: Sequence[float], patience: int, steps: int) -> bool:
    if not patience or len(scores) <= patience or steps < _LEAST_STEPS:
        return False
    before = max(scores[:-patience])
    return before >= _LEAST_SCORE and max(scores[-patience:]) < before + _LEAST_GAIN

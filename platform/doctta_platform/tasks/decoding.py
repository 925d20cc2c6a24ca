"""From each word's tag probabilities to a well-formed tag sequence."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def best_path(log_probabilities: NDArray[np.float32], tags: Sequence[str]) -> list[int]:
    """The likeliest sequence in which every `I-x` follows `B-x` or `I-x` (Viterbi).

    Taking each word's best tag alone would let one unsure word cut an entity into three.
    """
    if not len(log_probabilities):
        return []

    def penalties_after(previous: str) -> list[float]:
        return [-np.inf if tag.startswith("I-") and tag[2:] != previous[2:] else 0 for tag in tags]

    transitions = np.array([penalties_after(tag) for tag in tags])  # [from, to]
    scores = log_probabilities[0] + penalties_after("")
    best_previous = []
    for word in log_probabilities[1:]:
        candidates = scores[:, None] + transitions
        best_previous.append(candidates.argmax(axis=0))
        scores = candidates.max(axis=0) + word
    path = [int(scores.argmax())]
    for pointers in reversed(best_previous):
        path.append(int(pointers[path[-1]]))
    return path[::-1]

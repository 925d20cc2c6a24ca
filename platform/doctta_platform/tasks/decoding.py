"""From each word's tag probabilities to a well-formed tag sequence."""

from collections.abc import Container, Sequence

import numpy as np
from numpy.typing import NDArray


def best_path(
    log_probabilities: NDArray[np.float32], tags: Sequence[str], may_resume: Container[str] = ()
) -> list[int]:
    """The likeliest sequence in which every `I-x` follows `B-x` or `I-x` (Viterbi).

    Taking each word's best tag alone would let one unsure word cut an entity into three.
    The labels that `may_resume` are free of the rule: their lines alternate with other text.
    """
    if not len(log_probabilities):
        return []

    def penalties_after(previous: str) -> list[float]:
        bound = (tag.startswith("I-") and tag[2:] not in may_resume for tag in tags)
        return [
            -np.inf if is_bound and tag[2:] != previous[2:] else 0
            for tag, is_bound in zip(tags, bound, strict=True)
        ]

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

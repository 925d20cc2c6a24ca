"""Which windows each step trains on, and which worker computes them.

Everything here follows from the seed and the epoch. Every worker works out the same plan, so
none has to be told, and all take the same number of steps.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from doctta_platform.training.datasets import TrainingSet
from doctta_platform.windows.layout import Indices
from doctta_platform.windows.window import Window


@dataclass(frozen=True)
class SeededWindow:
    window: Window
    seed: tuple[int, ...]
    """For its masks and noise, which therefore do not depend on who computes it."""


def even_batches(order: Indices, batch_size: int) -> list[Indices]:
    """Made even, as a last batch of a single page would be a full step on little."""
    return np.array_split(order, math.ceil(len(order) / batch_size)) if len(order) else []


def batches(
    examples: TrainingSet, batch_size: int, seed: int, epoch: int
) -> Iterator[list[SeededWindow]]:
    random = np.random.default_rng([seed, epoch])
    order, draws = random.permutation(len(examples)), random.random(len(examples))
    for indices in even_batches(order, batch_size):
        yield [
            SeededWindow(window, (seed, epoch, index, number, 1))
            for index in indices.tolist()
            for number, window in enumerate(examples.windows(index, epoch, draws[index]))
        ]


def split_batch(
    batch: Sequence[SeededWindow], workers: int, token_budget: int, padded: bool = False
) -> list[list[list[SeededWindow]]]:
    """Divide a batch into [worker][microbatch] parts of about `token_budget` tokens at most.

    A network that reads `padded` windows pays for each as much as for its part's longest.

    All workers get as many. A part that would be empty gets a window that owns no words: it
    adds nothing to the loss, but lets its worker join the gradient exchange.
    """
    longest_first = sorted(batch, key=_tokens, reverse=True)
    parts = (_of_like_lengths if padded else _of_equal_sums)(longest_first, workers, token_budget)

    shortest = min(batch, key=_tokens)
    idle = replace(shortest.window, owned=np.zeros_like(shortest.window.owned))
    filled = [part or [replace(shortest, window=idle)] for part in parts]
    return [filled[worker::workers] for worker in range(workers)]


def _tokens(item: SeededWindow) -> int:
    return len(item.window.token_ids)


def _of_equal_sums(
    longest_first: list[SeededWindow], workers: int, token_budget: int
) -> list[list[SeededWindow]]:
    microbatches = math.ceil(sum(map(_tokens, longest_first)) / (workers * token_budget))
    microbatches = min(microbatches, math.ceil(len(longest_first) / workers))
    parts: list[list[SeededWindow]] = [[] for _ in range(workers * microbatches)]
    loads = np.zeros(len(parts))
    for item in longest_first:
        lightest = int(loads.argmin())
        parts[lightest].append(item)
        loads[lightest] += _tokens(item)
    return parts


def _of_like_lengths(
    longest_first: list[SeededWindow], workers: int, token_budget: int
) -> list[list[SeededWindow]]:
    """Each round deals the longest that are left to the workers, as many as the budget holds."""
    parts: list[list[SeededWindow]] = []
    while longest_first:
        room = workers * max(token_budget // _tokens(longest_first[0]), 1)
        dealt, longest_first = longest_first[:room], longest_first[room:]
        parts += [dealt[worker::workers] for worker in range(workers)]
    return parts

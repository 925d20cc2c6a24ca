"""Which windows each step trains on, and which worker computes them.

Everything here follows from the seed and the epoch. Every worker works out the same plan, so
none has to be told, and all take the same number of steps.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from doctta_platform.models.encoding import Window
from doctta_platform.training.spool import EncodedSpool


@dataclass(frozen=True)
class SeededWindow:
    window: Window
    seed: tuple[int, ...]
    """For its masks and noise, which therefore do not depend on who computes it."""


@dataclass(frozen=True)
class TrainingPages:
    documents: EncodedSpool
    reordered: EncodedSpool | None = None
    """The same documents in another reading order, shown for `reordered_share` of the visits."""
    reordered_share: float = 0.0

    def steps_an_epoch(self, batch_size: int) -> int:
        return math.ceil(len(self.documents) / batch_size)

    def batches(self, batch_size: int, seed: int, epoch: int) -> Iterator[list[SeededWindow]]:
        random = np.random.default_rng([seed, epoch])
        order = random.permutation(len(self.documents))
        reorder = random.random(len(order)) < self.reordered_share
        # Batches are made even, as a last one of a single page would be a full step on little.
        for indices in np.array_split(order, self.steps_an_epoch(batch_size)):
            batch = []
            for index in indices.tolist():
                spool = self.reordered if self.reordered and reorder[index] else self.documents
                for number, window in enumerate(spool[index].windows):
                    batch.append(SeededWindow(window, (seed, epoch, index, number, 1)))
            yield batch


def deal(
    batch: Sequence[SeededWindow], workers: int, token_budget: int
) -> list[list[list[SeededWindow]]]:
    """Divide a batch into [worker][round] parts of about `token_budget` tokens at most.

    All workers get the same number of rounds. A part that would be empty gets a window that owns
    no words: it adds nothing to the loss, but lets its worker join the gradient exchange.
    """

    def tokens(item: SeededWindow) -> int:
        return len(item.window.token_ids)

    rounds = math.ceil(sum(map(tokens, batch)) / (workers * token_budget))
    rounds = min(rounds, math.ceil(len(batch) / workers))
    parts: list[list[SeededWindow]] = [[] for _ in range(workers * rounds)]
    loads = np.zeros(len(parts))
    for item in sorted(batch, key=tokens, reverse=True):
        lightest = int(loads.argmin())
        parts[lightest].append(item)
        loads[lightest] += tokens(item)

    shortest = min(batch, key=tokens)
    idle = replace(shortest.window, owned=np.zeros_like(shortest.window.owned))
    filled = [part or [replace(shortest, window=idle)] for part in parts]
    return [filled[worker::workers] for worker in range(workers)]

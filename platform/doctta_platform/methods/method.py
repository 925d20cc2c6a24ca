"""What the training loop asks of a method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import cross_entropy

from doctta_platform.models.batch import Batch
from doctta_platform.models.encoding import Window
from doctta_platform.models.graft import Logits

Total = Callable[[Tensor], Tensor]
"""Adds a local sum to the same sum over the rest of the batch, wherever that is computed.

A loss written with it is the loss of the whole batch, however the batch is divided among workers
and accumulation rounds. Its argument must not depend on an earlier total.
"""


@dataclass(frozen=True)
class Lesson:
    """Part of a batch as the network will see it, and what the network should say."""

    batch: Batch
    tag_ids: Tensor  # [words]
    taught: Tensor  # [words]: the words whose tags count
    true_tokens: Tensor  # [masked]


@dataclass(frozen=True)
class Loss:
    value: Tensor
    parts: dict[str, Tensor]
    """What to log."""


class Method(Protocol):
    def prepare(self, windows: Sequence[Window], randoms: Sequence[Generator]) -> Lesson:
        """Runs without gradients or dropout. Each window brings its own random numbers."""

    def loss(self, logits: Logits, lesson: Lesson, total: Total) -> Loss: ...


def mean_cross_entropy(logits: Tensor, targets: Tensor, total: Total) -> Tensor:
    """The mean over the whole batch. With no targets it is zero, and still has a gradient."""
    summed = total(cross_entropy(logits, targets, reduction="sum"))
    return summed / total(logits.new_tensor(len(targets))).clamp(min=1)

"""What the training loop asks of a method. A method knows nothing of Ray."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn

from doctta_platform.models.network import Logits
from doctta_platform.models.tagger import Tagger
from doctta_platform.specs.settings import LoopSettings, Settings
from doctta_platform.windows.batch import Batch, Positions, pack
from doctta_platform.windows.window import NO_LABEL, Window

S = TypeVar("S", bound=Settings)
T = TypeVar("T")

Total = Callable[[Tensor], Tensor]
"""Adds a local sum to the same sum over the rest of the batch, wherever that is computed.

A loss written with it is the loss of the whole batch, however the batch is divided among workers
and accumulation microbatches. Its argument must not depend on an earlier total.
"""

ScoredWindows = list[tuple[Window, NDArray[np.float32]]]
"""An example's windows, each with its logits."""


@dataclass(frozen=True)
class PreparedBatch:
    """Part of a batch as the network will see it, and what the network should say."""

    batch: Batch
    tag_ids: Tensor  # [positions]
    taught: Tensor  # [positions]: those whose labels count
    true_tokens: Tensor  # [masked]


@dataclass(frozen=True)
class Loss:
    value: Tensor
    parts: dict[str, Tensor]
    """What to log."""

    def plus(self, **terms: Tensor) -> "Loss":
        return Loss(sum(terms.values(), self.value), self.parts | terms)


@dataclass(frozen=True)
class Stage:
    epochs: int
    begin: Callable[[], None] = lambda: None
    """Runs before the first epoch, and may renew buffers or reset the weights."""
    label_buffers: tuple[str, ...] = ()
    """Buffers. The stage sees only what they label, once for each, with their labels."""
    new_optimiser: bool = False


class Target(Protocol):
    """The unlabelled pages, which the workers share."""

    @property
    def positions(self) -> int: ...

    def read(self) -> Iterator[tuple[Positions, Logits]]:
        """What the network now says of this worker's share: no dropout, no gradients."""

    def read_examples(self) -> Iterator[ScoredWindows]:
        """The same, a page, sentence or question at a time."""

    def keep(self, items: Iterable[T]) -> Iterable[T]:
        """On disk, to be gone through more than once."""

    def sum(self, local: Tensor) -> Tensor:
        """Over all workers."""

    def gather(self, local: T) -> list[T]:
        """Every worker's value."""


class Method(Generic[S]):
    """Left as it is, it changes nothing: that is `source-only`."""

    target: Target

    def __init__(self, tagger: Tagger, settings: S) -> None:
        self.tagger, self.network, self.settings = tagger, tagger.network, settings
        self.extras = nn.ModuleDict()
        """Modules of the method's own. They are trained and checkpointed, but not published."""
        self.buffers: dict[str, Tensor] = {}
        """Checkpointed. A buffer of labels has one for each position of the target, or NO_LABEL."""
        self.progress = 0.0
        """The share of the run that is done."""

    def start(self, target: Target) -> None:
        """Runs on the starting weights, before any checkpoint is loaded."""
        self.target = target

    def stages(self) -> list[Stage]:
        return [Stage(self.settings.epochs)] if isinstance(self.settings, LoopSettings) else []

    def trains(self) -> Iterable[nn.Parameter]:
        """The network's other weights stay fixed."""
        return self.network.parameters()

    def prepare(self, windows: Sequence[Window], randoms: Sequence[Generator]) -> PreparedBatch:
        """Runs without gradients or dropout. Each window brings its own random numbers."""
        return with_own_labels(pack(windows, self.network.device))

    def loss(self, logits: Logits, prepared: PreparedBatch, total: Total) -> Loss:
        raise NotImplementedError

    def after_step(self, prepared_batches: Sequence[PreparedBatch]) -> None:
        """Given this worker's batches, without gradients."""

    def finish(self) -> None:
        """After the last epoch, without gradients."""

    def label_loss(self, logits: Tensor, labels: Tensor, where: Tensor, total: Total) -> Tensor:
        """The task's mean loss on true labels over the whole batch, or zero if it has none."""
        summed = total(self.network.head.loss(logits[where], labels[where]))
        return summed / total(where.sum()).clamp(min=1)

    def source_loss(self, logits: Logits, prepared: PreparedBatch, total: Total) -> Tensor:
        positions = prepared.batch.positions
        taught = positions.counted & positions.from_source & (positions.labels != NO_LABEL)
        return self.label_loss(logits.tags, positions.labels, taught, total)

    def labels_of_target(self, labelled: Iterable[tuple[Tensor, Tensor]]) -> Tensor:
        """A buffer, from every worker's pairs of position numbers and labels."""
        buffer = torch.zeros(self.target.positions, dtype=torch.int32, device=self.network.device)
        for numbers, labels in labelled:
            buffer[numbers] = (labels - NO_LABEL).int()
        return self.target.sum(buffer).cpu() + NO_LABEL


class PositionMethod(Method[S]):
    """A method whose batches are single positions of its stage's buffer, not windows."""

    def loss_at(self, numbers: Tensor, total: Total) -> Loss:
        raise NotImplementedError


def with_own_labels(batch: Batch, true_tokens: Tensor | None = None) -> PreparedBatch:
    """Teaches the labels that the windows carry, other than the source's in a mixed batch."""
    positions = batch.positions
    taught = target_positions(batch) & (positions.labels != NO_LABEL)
    return PreparedBatch(
        batch, positions.labels, taught, batch.masked_tokens if true_tokens is None else true_tokens
    )


def target_positions(batch: Batch) -> Tensor:
    return batch.positions.counted & ~batch.positions.from_source

"""What the training loop asks of a method. A method knows neither Ray nor the task."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn

from doctta_platform.models.batch import Batch, Places, pack
from doctta_platform.models.network import Logits
from doctta_platform.models.tagger import Tagger
from doctta_platform.models.window import NO_LABEL, Window
from doctta_platform.specs.settings import LoopSettings, Settings

S = TypeVar("S", bound=Settings)
T = TypeVar("T")

Total = Callable[[Tensor], Tensor]
"""Adds a local sum to the same sum over the rest of the batch, wherever that is computed.

A loss written with it is the loss of the whole batch, however the batch is divided among workers
and accumulation rounds. Its argument must not depend on an earlier total.
"""

Reading = list[tuple[Window, NDArray[np.float32]]]
"""An example's windows, each with its logits."""


@dataclass(frozen=True)
class Lesson:
    """Part of a batch as the network will see it, and what the network should say."""

    batch: Batch
    tag_ids: Tensor  # [places]
    taught: Tensor  # [places]: those whose labels count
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
    """Runs before the first epoch, and may renew memories or reset the weights."""
    taught_by: tuple[str, ...] = ()
    """Memories. The stage sees only what they label, once for each, with their labels."""
    new_optimiser: bool = False


class Target(Protocol):
    """The unlabelled pages, which the workers share."""

    @property
    def places(self) -> int: ...

    def read(self) -> Iterator[tuple[Places, Logits]]:
        """What the network now says of this worker's share: no dropout, no gradients."""

    def read_examples(self) -> Iterator[Reading]:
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
        self.memory: dict[str, Tensor] = {}
        """Checkpointed. A memory of labels has one for each place of the target, or NO_LABEL."""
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

    def prepare(self, windows: Sequence[Window], randoms: Sequence[Generator]) -> Lesson:
        """Runs without gradients or dropout. Each window brings its own random numbers."""
        return lesson_of(pack(windows, self.network.device))

    def loss(self, logits: Logits, lesson: Lesson, total: Total) -> Loss:
        raise NotImplementedError

    def after_step(self, lessons: Sequence[Lesson]) -> None:
        """Given this worker's lessons, without gradients."""

    def finish(self) -> None:
        """After the last epoch, without gradients."""

    def label_loss(self, logits: Tensor, labels: Tensor, where: Tensor, total: Total) -> Tensor:
        """The task's mean loss over the whole batch. With no place it is zero."""
        summed = total(self.network.label_loss(logits[where], labels[where]))
        return summed / total(where.sum()).clamp(min=1)

    def source_loss(self, logits: Logits, lesson: Lesson, total: Total) -> Tensor:
        places = lesson.batch.places
        return self.label_loss(
            logits.tags, places.labels, places.counted & places.from_source, total
        )

    def labels_of_target(self, labelled: Iterable[tuple[Tensor, Tensor]]) -> Tensor:
        """A memory, from every worker's pairs of place numbers and labels."""
        memory = torch.zeros(self.target.places, dtype=torch.int32, device=self.network.device)
        for numbers, labels in labelled:
            memory[numbers] = (labels - NO_LABEL).int()
        return self.target.sum(memory).cpu() + NO_LABEL


class PlaceMethod(Method[S]):
    """A method whose batches are single places of its stage's memory, not windows."""

    def loss_at(self, numbers: Tensor, total: Total) -> Loss:
        raise NotImplementedError


def lesson_of(batch: Batch, true_tokens: Tensor | None = None) -> Lesson:
    """Teaches the labels that the windows carry, other than the source's in a mixed batch."""
    places = batch.places
    taught = target_places(batch) & (places.labels != NO_LABEL)
    return Lesson(
        batch, places.labels, taught, batch.masked_tokens if true_tokens is None else true_tokens
    )


def target_places(batch: Batch) -> Tensor:
    return batch.places.counted & ~batch.places.from_source

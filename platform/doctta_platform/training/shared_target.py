"""The target as a method sees it between steps: each worker reads a share."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, tee
from typing import TypeVar

from torch import Tensor

from doctta_platform.documents.spool import Spool
from doctta_platform.inference.forward import passes, window_scores
from doctta_platform.methods.method import ScoredWindows
from doctta_platform.models.distributed import DistributedContext
from doctta_platform.models.network import Logits, Network
from doctta_platform.training.datasets import Examples
from doctta_platform.windows.batch import Positions
from doctta_platform.windows.window import Window

T = TypeVar("T")


@dataclass(frozen=True)
class SharedTarget:
    examples: Examples
    network: Network
    context: DistributedContext
    on_window: Callable[[], None] = lambda: None

    @property
    def positions(self) -> int:
        return int(self.examples.first_positions[-1])

    def read(self) -> Iterator[tuple[Positions, Logits]]:
        share = self.examples.spool.share(self.context.rank, self.context.size)
        windows = self._windows(share)
        for _, batch, logits in passes(self.network, windows, self.context):
            yield batch.positions, logits

    def read_examples(self) -> Iterator[ScoredWindows]:
        share, ahead = tee(self.examples.spool.share(self.context.rank, self.context.size))
        scores = window_scores(self.network, self._windows(ahead), self.context)
        return ([(window, next(scores)) for window in example] for example in share)

    def _windows(self, examples: Iterable[list[Window]]) -> Iterator[Window]:
        for window in chain.from_iterable(examples):
            self.on_window()
            yield window

    def keep(self, items: Iterable[T]) -> Iterable[T]:
        return Spool(enumerate(items))

    def sum(self, local: Tensor) -> Tensor:
        return self.context.sum(local)

    def gather(self, local: T) -> list[T]:
        return self.context.gather(local)

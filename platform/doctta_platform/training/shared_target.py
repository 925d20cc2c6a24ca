"""The target as a method sees it between steps: each worker reads a share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, tee
from typing import TypeVar

from torch import Tensor

from doctta_platform.documents.spool import Spool
from doctta_platform.methods.method import Reading
from doctta_platform.models.batch import Places
from doctta_platform.models.network import Logits, Network
from doctta_platform.training.courses import Examples
from doctta_platform.training.inference import passes, window_scores
from doctta_platform.training.team import Team

T = TypeVar("T")


@dataclass(frozen=True)
class SharedTarget:
    examples: Examples
    network: Network
    team: Team

    @property
    def places(self) -> int:
        return int(self.examples.first_places[-1])

    def read(self) -> Iterator[tuple[Places, Logits]]:
        share = self.examples.spool.share(self.team.rank, self.team.size)
        windows = (window for example in share for window in example)
        for _, batch, logits in passes(self.network, windows, self.team):
            yield batch.places, logits

    def read_examples(self) -> Iterator[Reading]:
        share, ahead = tee(self.examples.spool.share(self.team.rank, self.team.size))
        scores = window_scores(self.network, chain.from_iterable(ahead), self.team)
        return ([(window, next(scores)) for window in example] for example in share)

    def keep(self, items: Iterable[T]) -> Iterable[T]:
        return Spool(enumerate(items))

    def sum(self, local: Tensor) -> Tensor:
        return self.team.sum(local)

    def gather(self, local: T) -> list[T]:
        return self.team.gather(local)

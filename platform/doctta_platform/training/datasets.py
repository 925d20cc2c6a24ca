"""What an epoch goes through: a split's examples, those that buffers label, or two domains."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from doctta_platform.documents.spool import Spool
from doctta_platform.windows.layout import Indices
from doctta_platform.windows.window import NO_LABEL, EncodedDocument, Window


class TrainingSet(Protocol):
    def __len__(self) -> int: ...

    def windows(self, index: int, epoch: int, draw: float) -> Sequence[Window]:
        """One example's. `draw` is a random number below 1."""


@dataclass(frozen=True)
class Examples:
    """A split's pages, sentences or questions, with their positions numbered through."""

    spool: Spool[list[Window]]
    first_positions: Indices  # [examples + 1]
    counted_positions: int

    @classmethod
    def of(cls, documents: Iterable[EncodedDocument]) -> "Examples":
        first_positions, counted = [0], 0

        def numbered() -> Iterator[tuple[int, list[Window]]]:
            nonlocal counted
            for document in documents:
                for _, group in groupby(document.windows, lambda window: window.example):
                    position, windows = first_positions[-1], []
                    for window in group:
                        windows.append(replace(window, first_position=position))
                        position += window.positions
                        counted += window.positions if window.asks else int(window.owned.sum())
                    first_positions.append(position)
                    yield position, windows

        spool = Spool(numbered())
        return cls(spool, np.array(first_positions), counted)

    def __len__(self) -> int:
        return len(self.spool)

    def windows(self, index: int, epoch: int, draw: float) -> Sequence[Window]:
        return self.spool[index]


@dataclass(frozen=True)
class InTwoOrders:
    given: Examples
    reordered: Examples
    reordered_share: float

    def __len__(self) -> int:
        return len(self.given)

    def windows(self, index: int, epoch: int, draw: float) -> Sequence[Window]:
        return (self.reordered if draw < self.reordered_share else self.given).spool[index]


@dataclass(frozen=True)
class FewerEmptyWindows:
    """Most of a long form holds no value. Each epoch takes another share of those windows."""

    examples: TrainingSet
    share: float
    outside: int
    """The number of the tag for no entity."""

    def __len__(self) -> int:
        return len(self.examples)

    def windows(self, index: int, epoch: int, draw: float) -> Sequence[Window]:
        windows = self.examples.windows(index, epoch, draw)
        # Staggered, so that every window has its turn once in 1 / share epochs.
        turns = np.random.default_rng(index).random(len(windows)) + epoch * self.share
        pairs = zip(windows, turns % 1 < self.share, strict=True)
        return [one for one, has_turn in pairs if has_turn or self._has_entity(one)] or windows[:1]

    def _has_entity(self, window: Window) -> bool:
        assert window.tag_ids is not None
        return not np.isin(window.tag_ids[window.owned], (self.outside, NO_LABEL)).all()


@dataclass(frozen=True)
class Mixed:
    """So many examples an epoch of each set. One that has more goes on where it left off."""

    parts: Sequence[tuple[TrainingSet, int]]

    def __len__(self) -> int:
        return sum(count for _, count in self.parts)

    def windows(self, index: int, epoch: int, draw: float) -> Sequence[Window]:
        for examples, count in self.parts:
            if index < count:
                return examples.windows((epoch * count + index) % len(examples), epoch, draw)
            index -= count
        raise IndexError(index)


class PseudoLabelledExamples:
    """Each example once for each buffer that labels some of it."""

    def __init__(self, examples: Examples, buffers: Sequence[NDArray[np.integer]]) -> None:
        self._examples, self._buffers = examples, buffers
        starts = examples.first_positions[:-1]
        labelled = [np.logical_or.reduceat(buffer != NO_LABEL, starts) for buffer in buffers]
        self._visits = np.argwhere(labelled)  # [visits, buffer and example]

    def __len__(self) -> int:
        return len(self._visits)

    def windows(self, index: int, epoch: int, draw: float) -> Sequence[Window]:
        buffer, example = self._visits[index]
        windows = []
        for window in self._examples.spool[example]:
            labels = self._buffers[buffer][window.first_position :][: window.positions]
            if (labels != NO_LABEL).any():
                windows.append(replace(window, tag_ids=labels.astype(np.intp)))
        return windows


@dataclass(frozen=True)
class BothDomains:
    """A target example beside a source example. The smaller domain goes round again."""

    target: TrainingSet
    source: TrainingSet

    def __len__(self) -> int:
        return max(len(self.target), len(self.source))

    def windows(self, index: int, epoch: int, draw: float) -> Sequence[Window]:
        visit = epoch * len(self) + index
        target, source = (
            domain.windows(visit % len(domain), epoch, draw)
            for domain in (self.target, self.source)
        )
        return [*target, *(replace(window, from_source=True) for window in source)]

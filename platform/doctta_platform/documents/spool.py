"""Items on local disk: written once, read in any order, never all in memory."""

import os
import pickle
import weakref
from array import array
from collections.abc import Iterable, Iterator
from copy import copy
from itertools import chain, islice, pairwise
from typing import Any, Generic, TypeVar

from doctta_platform.filesystem.full_disk import temporary_file

T = TypeVar("T")

_MOST_IN_MEMORY = 64


class Spool(Generic[T]):
    """Items in the order of their ids, whatever order they arrived in.

    The file has no name, so nothing else can write what is unpickled here, and the system
    removes it however the process ends.
    """

    def __init__(self, items_by_id: Iterable[tuple[str | int, T]] = ()) -> None:
        self._file = temporary_file()
        weakref.finalize(self, self._file.raw.close)
        self._offsets = array("q")
        ids: list[Any] = []
        for item_id, item in items_by_id:
            ids.append(item_id)
            self._offsets.append(self._file.tell())
            pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
        if any(later < earlier for earlier, later in pairwise(ids)):
            order = sorted(range(len(ids)), key=ids.__getitem__)
            self._offsets = array("q", (self._offsets[index] for index in order))

    def append(self, item: T) -> int:
        """Gives its index."""
        self._offsets.append(self._file.seek(0, os.SEEK_END))
        pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
        return len(self._offsets) - 1

    def __len__(self) -> int:
        return len(self._offsets)

    def __getitem__(self, index: int) -> T:
        self._file.seek(self._offsets[index])
        item: T = pickle.load(self._file)
        return item

    def __iter__(self) -> Iterator[T]:
        return self.share(rank=0, size=1)

    def pieces(self, size: int) -> Iterator["Spool[T]"]:
        """Runs of so many items. They share its file, and last no longer than it."""
        for start in range(0, len(self), size):
            piece = copy(self)
            piece._offsets = self._offsets[start : start + size]
            yield piece

    def share(self, rank: int, size: int) -> Iterator[T]:
        """One worker's part. Parts may be uneven: nothing is dropped."""
        return (self[index] for index in range(rank, len(self), size))


def held(items: Iterable[T]) -> list[T] | Spool[T]:
    """All of them, to be gone through again: a few in memory, and more on disk."""
    remaining = iter(items)
    first = list(islice(remaining, _MOST_IN_MEMORY))
    return first if len(first) < _MOST_IN_MEMORY else Spool(enumerate(chain(first, remaining)))

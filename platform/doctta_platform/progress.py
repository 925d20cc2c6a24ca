"""How a command tells its caller what is happening."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


class Progress:
    """Says nothing. Subclass it to show something; calls may come from another thread."""

    def note(self, text: str) -> None:
        """A line worth keeping on the screen."""

    def stage(self, name: str) -> None:
        """The previous stage is over and this one begins."""

    def advance(self, done: float, detail: str = "") -> None:
        """The share of the current stage that is done, from 0 to 1."""

    def count_files(self, done: int, total: int) -> None:
        self.advance(done / total, f"{done}/{total} files")


def counted(documents: Iterable[T], total: int, progress: Progress) -> Iterator[T]:
    for done, document in enumerate(documents, start=1):
        yield document
        progress.advance(min(done / total, 1.0), f"{done}/{total} documents")

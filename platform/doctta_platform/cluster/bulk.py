"""Work on many files or documents, cut into batches that any process can do, and none does twice.

A batch's result is a file in the store, named after all that went into it. So a batch that Ray
runs again after a node's death, or that a killed command had finished, still counts once.
"""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from errno import EROFS
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, Generic, Protocol, Self, TypeVar

from doctta_platform.cluster.cores import Cores
from doctta_platform.errors import UserError
from doctta_platform.filesystem.scratch import scratch_folder
from doctta_platform.progress import Progress
from doctta_platform.store.files import key_of
from doctta_platform.store.tenant import Tenant
from doctta_platform.store.work_folder import WorkFolder

_RELEASE = version("doctta-platform")

T = TypeVar("T")

Task = Callable[[T, Path], None]
"""Writes a batch's result to a file. Each worker keeps one copy of it for all its batches."""


class Workers(Protocol):
    def run(
        self, task: Callable[[Any], None], batches: Iterable[Any], count: int, runs_model: bool
    ) -> Generator[None, None, None]:
        """Yields once for each batch, in their order, when it is done."""


class Bulk:
    """One command's. Its batches stay in the store only if it is cut short, to be found again."""

    def __init__(
        self,
        tenant: Tenant | None,
        command: Sequence[str],
        progress: Progress,
        nodes: Workers | None = None,
        check: Callable[[], None] = lambda: None,
    ) -> None:
        """`nodes` are a job's cluster. `check` raises if the work should stop."""
        self.progress, self.nodes, self.check = progress, nodes, check
        self._tenant, self._key = tenant, key_of(*command)
        self._folder: WorkFolder | None = None
        self._finished, self._running = set[str](), ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._running.close()
        is_over = error is None or isinstance(error, UserError | GeneratorExit | BrokenPipeError)
        if self._folder and is_over:
            self._folder.remove()

    def results(
        self,
        task: Task[T],
        names: Sequence[str],
        batch: Callable[[int], T],
        *,
        needs_this_machine: bool = False,
        runs_model: bool = False,
    ) -> Generator[Path, None, None]:
        """Each batch's file in turn, which lasts until the next is asked for."""
        folder = self._folder = self._folder or self._open_folder()
        missing = [number for number, name in enumerate(names) if name not in self._finished]
        if kept := len(names) - len(missing):
            self.progress.note(f"An earlier run has done {kept} of {len(names)} batches")
        workers = self.nodes if self.nodes and not needs_this_machine else Cores()
        batches = ((names[number], batch(number)) for number in missing)
        done = workers.run(_Kept(task, folder), batches, len(missing), runs_model)
        self._running.callback(done.close)
        with closing(done), scratch_folder() as scratch:
            for number, name in enumerate(names):
                if name not in self._finished:
                    next(done)
                self.check()
                try:
                    folder.copy(name, scratch / "batch")
                except FileNotFoundError:
                    if self._tenant:
                        self._tenant.check_not_deleted()
                    folder.open()
                    task(batch(number), scratch / "batch")
                yield scratch / "batch"

    def _open_folder(self) -> WorkFolder:
        if self._tenant:
            self._tenant.check_not_deleted()
            try:
                self._finished = (stored := WorkFolder(self._tenant.work / self._key)).open()
                return stored
            except OSError as error:
                # `predict` works with a store that it can only read.
                if self.nodes or not (isinstance(error, PermissionError) or error.errno == EROFS):
                    raise
        (folder := WorkFolder(self._running.enter_context(scratch_folder()) / self._key)).open()
        return folder


def batch_name(*ingredients: Any) -> str:
    """Another release may read or predict differently."""
    return key_of(_RELEASE, *ingredients)


@dataclass(frozen=True)
class _Kept(Generic[T]):
    task: Task[T]
    folder: WorkFolder

    def __call__(self, named: tuple[str, T]) -> None:
        self.folder.put(named[0], partial(self.task, named[1]))

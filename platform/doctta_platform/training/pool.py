"""Workers as a pipeline sees them, and the pool that is this process itself."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from doctta_platform.documents.shards import UNLABELLED_COLUMNS, Row, read_rows
from doctta_platform.errors import JobFailedError, cause_of
from doctta_platform.filesystem.paths import StorePath
from doctta_platform.hardware import tuned_process
from doctta_platform.specs.data import Split
from doctta_platform.store.runs import RunResult, validation_scores
from doctta_platform.training.work_items import RunProgress, WorkItem

if TYPE_CHECKING:
    from doctta_platform.training.worker import Worker

Shards = dict[Split, list[StorePath]]
OnEpoch = Callable[[int, float], None]

_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class PoolStatus:
    progress: dict[StorePath, RunProgress]
    """Of each run under way."""
    running_groups: int
    news: list[str] = field(default_factory=list)
    """All that the user should hear of, since the job began."""


class Pool(ABC):
    concurrency: int
    """How many work items it runs at once."""

    @abstractmethod
    def run(self, item: WorkItem) -> RunResult:
        """Blocks until it is done. Any error but a failure of the item's own fails the job."""

    @abstractmethod
    def fail(self, reason: str) -> None:
        """Whoever waits for a work item, now or later, gets this as an error."""

    @abstractmethod
    def status(self) -> PoolStatus: ...

    def run_watched(
        self,
        item: WorkItem,
        on_epoch: OnEpoch,
        on_advance: Callable[[float], None] = lambda done: None,
    ) -> RunResult:
        """`on_epoch` is given each validated epoch's number and score, once and in order."""
        told = 0

        def tell(scores: Sequence[float]) -> None:
            nonlocal told
            for score in scores[told:]:
                on_epoch(told := told + 1, score)

        def look(status: PoolStatus) -> None:
            if progress := status.progress.get(item.run.path):
                tell(progress.scores)
                on_advance(progress.done)

        with self.watched(look):
            result = self.run(item)
        tell(validation_scores(result.epochs))
        if result.validation_f1 is not None and told == len(result.epochs) - 1:
            on_epoch(told + 1, result.validation_f1)
        return result

    @contextmanager
    def watched(self, look: Callable[[PoolStatus], None]) -> Iterator[None]:
        """Call back twice a second, from another thread."""
        finished = threading.Event()

        def poll() -> None:
            while not finished.wait(_POLL_SECONDS):
                with suppress(JobFailedError, OSError):
                    look(self.status())

        thread = threading.Thread(target=poll, daemon=True)
        thread.start()
        try:
            yield
        finally:
            finished.set()
            thread.join(timeout=5)


def columns_of(split: Split) -> list[str] | None:
    """What a worker may read. The target's labels are never fetched."""
    return UNLABELLED_COLUMNS if split == "target" else None


class InProcessPool(Pool):
    """One worker, on a thread of its own as under Ray Train, so that it rounds alike."""

    concurrency = 1

    def __init__(self, shards: Shards, threads: int, use_gpu: bool, token_budget: int) -> None:
        self._shards, self._threads = shards, threads
        self._use_gpu, self._token_budget = use_gpu, token_budget
        self._thread = ThreadPoolExecutor(1)
        self._worker: Worker | None = None
        self._progress: dict[StorePath, RunProgress] = {}
        self._failure: str | None = None

    def run(self, item: WorkItem) -> RunResult:
        try:
            return self._thread.submit(self._run, item).result()
        except Exception as error:
            raise JobFailedError(cause_of(error)) from error

    def fail(self, reason: str) -> None:
        self._failure = self._failure or reason

    def status(self) -> PoolStatus:
        return PoolStatus(self._progress, running_groups=1)

    def close(self) -> None:
        """Work under way ends at its next step."""
        self.fail("interrupted")
        self._thread.shutdown()

    def _run(self, item: WorkItem) -> RunResult:
        from doctta_platform.models.distributed import DistributedContext
        from doctta_platform.training.worker import Worker

        def report(progress: RunProgress) -> None:
            if self._failure:
                raise JobFailedError(self._failure)
            self._progress = {item.run.path: progress}

        report(RunProgress())
        try:
            with tuned_process(self._threads):
                context = DistributedContext.alone() if self._use_gpu else DistributedContext()
                self._worker = self._worker or Worker(self._rows, context, self._token_budget)
                return self._worker.run(item, report)
        finally:
            self._progress = {}

    def _rows(self, split: Split) -> Iterator[Row]:
        return read_rows(self._shards[split], columns_of(split))

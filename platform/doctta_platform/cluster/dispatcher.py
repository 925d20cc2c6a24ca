"""The queue of work items before the worker groups, which it starts and replaces."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Literal

from doctta_platform.errors import JobFailedError
from doctta_platform.store.runs import WORKER_LOST, RunResult
from doctta_platform.training.pool import PoolStatus
from doctta_platform.training.work_items import RunProgress, WorkItem

MOST_DEATHS = 3
# An idle worker group must keep meeting, or its process group would time out.
_IDLE_SECONDS = 30


@dataclass
class _Pending:
    item: WorkItem
    answer: asyncio.Future[RunResult] = field(default_factory=asyncio.Future)
    progress: RunProgress = field(default_factory=RunProgress)
    deaths: int = 0


@dataclass
class _Group:
    has_arrived: bool = False
    task: _Pending | None = None


class Dispatcher:
    """Runs as an asynchronous Ray actor. It starts no more groups than there is work for."""

    def __init__(
        self,
        start_group: Callable[[str], Awaitable[None]],
        max_groups: int,
        idle_seconds: float = _IDLE_SECONDS,
    ) -> None:
        self._start_group, self._max_groups = start_group, max_groups
        self._idle_seconds = idle_seconds
        self._waiting: deque[_Pending] = deque()
        self._changed = asyncio.Event()
        self._groups: dict[str, _Group] = {}
        self._watchers: set[asyncio.Task[None]] = set()
        self._numbers = count(1)
        self._news: list[str] = []
        self._failed_starts = 0
        self._failure: str | None = None
        self._is_closed = False

    async def warm_up(self) -> None:
        self._scale_up()

    async def submit(self, item: WorkItem) -> RunResult:
        if self._failure:
            raise JobFailedError(self._failure)
        self._waiting.append(task := _Pending(item))
        self._changed.set()
        self._scale_up()
        return await task.answer

    async def take(self, name: str) -> WorkItem | Literal["idle", "stop"]:
        if group := self._groups.get(name):
            group.has_arrived, self._failed_starts = True, 0
        with suppress(TimeoutError):
            async with asyncio.timeout(self._idle_seconds):
                while not (self._waiting or self._is_closed):
                    self._changed.clear()
                    await self._changed.wait()
        # The worker group may have died while it waited.
        if self._is_closed or not (group := self._groups.get(name)):
            return "stop"
        if self._waiting:
            group.task = self._waiting.popleft()
            return group.task.item
        if sum(other.has_arrived for other in self._groups.values()) > 1:
            del self._groups[name]
            return "stop"
        return "idle"

    async def note_progress(self, name: str, progress: RunProgress) -> None:
        if (group := self._groups.get(name)) and group.task:
            group.task.progress = progress

    async def answer(self, name: str, outcome: RunResult) -> None:
        if (group := self._groups.get(name)) and group.task:
            group.task.answer.set_result(outcome)
            group.task = None

    async def status(self) -> PoolStatus:
        tasks = (group.task for group in self._groups.values() if group.task)
        at_work = sum(group.has_arrived for group in self._groups.values())
        return PoolStatus(
            {task.item.run.path: task.progress for task in tasks}, at_work, self._news
        )

    async def fail(self, reason: str) -> None:
        """Fail every work item, now and later, so that nobody waits in vain."""
        self._failure = self._failure or reason
        for group in self._groups.values():
            if group.task:
                self._waiting.append(group.task)
                group.task = None
        while self._waiting:
            self._waiting.pop().answer.set_exception(JobFailedError(self._failure))
        await self.close()

    async def close(self) -> None:
        self._is_closed = True
        self._changed.set()

    def _scale_up(self) -> None:
        items = len(self._waiting) + sum(bool(group.task) for group in self._groups.values())
        while not self._is_closed and len(self._groups) < min(max(items, 1), self._max_groups):
            self._groups[name := f"group-{next(self._numbers)}"] = _Group()
            self._watchers.add(watcher := asyncio.create_task(self._watch(name)))
            watcher.add_done_callback(self._watchers.discard)

    async def _watch(self, name: str) -> None:
        cause = "it ended early"
        try:
            await self._start_group(name)
        except Exception as error:  # Whatever ended the group, its work item must not be lost.
            print(error)
            cause = str(error).strip().rpartition("\n")[2][:300] or type(error).__name__
        if self._is_closed or not (group := self._groups.pop(name, None)):
            return
        if not group.has_arrived:
            self._failed_starts += 1
            if self._failed_starts >= MOST_DEATHS:
                await self.fail(f"no worker could be started: {cause}")
        elif task := group.task:
            self._try_again(task, cause)
        self._scale_up()

    def _try_again(self, task: _Pending, cause: str) -> None:
        task.deaths += 1
        if task.deaths >= MOST_DEATHS:
            task.answer.set_result(RunResult(failure=f"{WORKER_LOST} {MOST_DEATHS} times: {cause}"))
            return
        self._news.append(f"A worker died; {task.item.run.name} goes on from its last checkpoint")
        self._waiting.appendleft(task)
        self._changed.set()

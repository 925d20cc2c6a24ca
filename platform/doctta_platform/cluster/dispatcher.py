"""The queue between whoever has an order and the crews, which it starts and replaces."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Literal

from doctta_platform.errors import JobFailedError
from doctta_platform.storage.paths import StorePath
from doctta_platform.training.orders import WORKER_LOST, Order, Outcome

MOST_DEATHS = 3
# An idle crew must keep meeting, or its process group would time out.
_IDLE_SECONDS = 30


@dataclass
class _Task:
    order: Order
    answer: asyncio.Future[Outcome] = field(default_factory=asyncio.Future)
    done: float = 0.0
    deaths: int = 0


@dataclass
class _Crew:
    has_arrived: bool = False
    task: _Task | None = None


@dataclass(frozen=True)
class Snapshot:
    progress: dict[StorePath, float]
    """For each order under way, the share that is done."""
    crews_at_work: int
    news: list[str]
    """All that the user should hear of, since the job began."""


class Dispatcher:
    """Runs as an asynchronous Ray actor. It books no more crews than there are orders for."""

    def __init__(
        self,
        start_crew: Callable[[str], Awaitable[None]],
        most_crews: int,
        idle_seconds: float = _IDLE_SECONDS,
    ) -> None:
        self._start_crew, self._most_crews = start_crew, most_crews
        self._idle_seconds = idle_seconds
        self._waiting: deque[_Task] = deque()
        self._changed = asyncio.Event()
        self._crews: dict[str, _Crew] = {}
        self._watchers: set[asyncio.Task[None]] = set()
        self._numbers = count(1)
        self._news: list[str] = []
        self._false_starts = 0
        self._failure: str | None = None
        self._is_closed = False

    async def warm_up(self) -> None:
        self._hire()

    async def submit(self, order: Order) -> Outcome:
        if self._failure:
            raise JobFailedError(self._failure)
        self._waiting.append(task := _Task(order))
        self._changed.set()
        self._hire()
        return await task.answer

    async def take(self, name: str) -> Order | Literal["idle", "stop"]:
        if crew := self._crews.get(name):
            crew.has_arrived, self._false_starts = True, 0
        with suppress(TimeoutError):
            async with asyncio.timeout(self._idle_seconds):
                while not (self._waiting or self._is_closed):
                    self._changed.clear()
                    await self._changed.wait()
        # The crew may have died while it waited.
        if self._is_closed or not (crew := self._crews.get(name)):
            return "stop"
        if self._waiting:
            crew.task = self._waiting.popleft()
            return crew.task.order
        if sum(other.has_arrived for other in self._crews.values()) > 1:
            del self._crews[name]
            return "stop"
        return "idle"

    async def note_progress(self, name: str, done: float) -> None:
        if (crew := self._crews.get(name)) and crew.task:
            crew.task.done = done

    async def answer(self, name: str, outcome: Outcome) -> None:
        if (crew := self._crews.get(name)) and crew.task:
            crew.task.answer.set_result(outcome)
            crew.task = None

    async def snapshot(self) -> Snapshot:
        tasks = (crew.task for crew in self._crews.values() if crew.task)
        at_work = sum(crew.has_arrived for crew in self._crews.values())
        return Snapshot({task.order.run.path: task.done for task in tasks}, at_work, self._news)

    async def fail(self, reason: str) -> None:
        """Fail every order, now and later, so that nobody waits in vain."""
        self._failure = self._failure or reason
        for crew in self._crews.values():
            if crew.task:
                self._waiting.append(crew.task)
                crew.task = None
        while self._waiting:
            self._waiting.pop().answer.set_exception(JobFailedError(self._failure))
        await self.close()

    async def close(self) -> None:
        self._is_closed = True
        self._changed.set()

    def _hire(self) -> None:
        orders = len(self._waiting) + sum(bool(crew.task) for crew in self._crews.values())
        while not self._is_closed and len(self._crews) < min(max(orders, 1), self._most_crews):
            self._crews[name := f"crew-{next(self._numbers)}"] = _Crew()
            self._watchers.add(watcher := asyncio.create_task(self._watch(name)))
            watcher.add_done_callback(self._watchers.discard)

    async def _watch(self, name: str) -> None:
        cause = "it ended early"
        try:
            await self._start_crew(name)
        except Exception as error:  # Whatever ended the crew, its order must not be lost.
            print(error)
            cause = str(error).strip().rpartition("\n")[2][:300] or type(error).__name__
        if self._is_closed or not (crew := self._crews.pop(name, None)):
            return
        if not crew.has_arrived:
            self._false_starts += 1
            if self._false_starts >= MOST_DEATHS:
                await self.fail(f"no worker could be started: {cause}")
        elif task := crew.task:
            self._try_again(task, cause)
        self._hire()

    def _try_again(self, task: _Task, cause: str) -> None:
        task.deaths += 1
        if task.deaths >= MOST_DEATHS:
            task.answer.set_result(Outcome(failure=f"{WORKER_LOST} {MOST_DEATHS} times: {cause}"))
            return
        self._news.append(f"A worker died; {task.order.run.name} goes on from its last checkpoint")
        self._waiting.appendleft(task)
        self._changed.set()

"""The queue between whoever has an order and the warm workers that carry it out."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from doctta_platform.cluster.feed import Feed
from doctta_platform.errors import JobFailedError
from doctta_platform.training.orders import Order, Outcome

# An idle crew must keep meeting, or its process group would time out.
_IDLE_SECONDS = 30
_START_SECONDS = 600


class Dispatcher:
    """Runs as an asynchronous Ray actor."""

    def __init__(self) -> None:
        self._waiting: asyncio.Queue[Order | Literal["stop"]] = asyncio.Queue()
        self._answers: dict[Path, asyncio.Future[Outcome]] = {}
        self._progress: dict[Path, float] = {}
        self._crew_arrived = asyncio.Event()
        self._feed = asyncio.Future[Feed]()
        self._failure: str | None = None

    async def set_feed(self, feed: Feed) -> None:
        self._feed.set_result(feed)

    async def feed(self) -> Feed:
        return await self._feed

    async def submit(self, order: Order) -> Outcome:
        if self._failure:
            raise JobFailedError(self._failure)
        answer = self._answers[order.run.path] = asyncio.Future[Outcome]()
        self._waiting.put_nowait(order)
        return await answer

    async def take(self) -> Order | Literal["idle", "stop"]:
        self._crew_arrived.set()
        with suppress(TimeoutError):
            async with asyncio.timeout(_IDLE_SECONDS):
                return await self._waiting.get()
        return "idle"

    async def note_progress(self, run: Path, done: float) -> None:
        if run in self._answers:
            self._progress[run] = done

    async def answer(self, run: Path, outcome: Outcome) -> None:
        self._progress.pop(run, None)
        if answer := self._answers.pop(run, None):
            answer.set_result(outcome)

    async def progress(self) -> dict[Path, float]:
        """For each order under way, the share that is done."""
        return self._progress

    async def stop(self, crews: int) -> None:
        for _ in range(crews):
            self._waiting.put_nowait("stop")

    async def watch(self, crews: list[Any]) -> None:
        """Fail every order if a crew dies or none ever starts, so that nobody waits in vain."""
        try:
            await asyncio.gather(
                asyncio.wait_for(self._crew_arrived.wait(), _START_SECONDS), *crews
            )
        except TimeoutError:
            self._failure = f"Ray placed no worker within {_START_SECONDS} s; is the cluster busy?"
        except Exception as error:  # Whatever ended the crew, the orders must hear of it.
            print(error)
            last_line = str(error).strip().rpartition("\n")[2]
            self._failure = f"a worker failed: {last_line or type(error).__name__}"
        else:
            return
        for answer in self._answers.values():
            answer.set_exception(JobFailedError(self._failure))
        self._answers.clear()

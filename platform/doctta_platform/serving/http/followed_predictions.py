"""The predictions that callers follow. The gateway's memory holds them, within bounds."""

import asyncio
import uuid
from collections import Counter
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from contextvars import Context
from dataclasses import dataclass, field
from typing import Any, Literal

from doctta_platform.documents.document import Document
from doctta_platform.errors import NotFoundError
from doctta_platform.serving.problems import Problem, RefusedError, busy

KEPT_SECONDS = 600
MOST_RUNNING, MOST_RUNNING_A_TENANT = 16, 2
MOST_KEPT_A_TENANT = 20
MOST_KEPT_BYTES = 400 * 10**6

Status = Literal["reading", "predicting", "finished", "incomplete", "cancelled", "failed"]


@dataclass
class PredictionState:
    """How far a prediction has come. It has ended once it neither reads nor predicts."""

    id: str
    model: str
    status: Status = "reading"
    pages: int | None = None
    """None until they are counted."""
    pages_read: int = 0
    versions: list[int] = field(default_factory=list)
    """Those whose results are ready."""
    left_out: list[str] = field(default_factory=list)
    """Each file or run of pages that the results lack, and why."""
    notes: list[str] = field(default_factory=list)
    """What else the readers remarked on."""
    error: Problem | None = None


@dataclass(eq=False)
class Followed:
    tenant: str
    state: PredictionState
    documents: list[Document] = field(default_factory=list)
    results: dict[int, list[bytes]] = field(default_factory=dict)
    """Each version's, as JSON."""
    cancelled: asyncio.Event = field(default_factory=asyncio.Event)
    work: asyncio.Task[None] | None = None

    @property
    def is_running(self) -> bool:
        return not (self.work and self.work.done())

    @property
    def size(self) -> int:
        return sum(len(one) for results in self.results.values() for one in results)

    async def wait(self, seconds: float) -> None:
        """Until it has ended, or for that long."""
        if self.work and seconds:
            await asyncio.wait([self.work], timeout=seconds)


class FollowedPredictions:
    def __init__(self) -> None:
        self._by_id: dict[str, Followed] = {}

    @contextmanager
    def place(self, tenant: str, model: str) -> Iterator[Followed]:
        """Taken before the body is, and given up unless the prediction is started within."""
        running = Counter(one.tenant for one in self._by_id.values() if one.is_running)
        if running[tenant] >= MOST_RUNNING_A_TENANT:
            detail = f"{running[tenant]} of your uploads are being read; wait for one, or cancel it"
            raise RefusedError(429, detail, retry_after=5)
        if running[tenant] >= MOST_RUNNING - running.total():
            raise busy("the server is reading as many uploads as it can")
        followed = Followed(tenant, PredictionState(uuid.uuid4().hex, model))
        self._by_id[followed.state.id] = followed
        try:
            yield followed
        finally:
            if not followed.work:
                self.discard(followed.state.id)

    def start(self, followed: Followed, work: Coroutine[Any, Any, None]) -> None:
        # Outside the request's context, or Serve would cancel it along with the request.
        followed.work = asyncio.create_task(work, context=Context())
        followed.work.add_done_callback(lambda _: self._keep(followed), context=Context())

    def find(self, tenant: str, name: str) -> Followed:
        if not (followed := self._by_id.get(name)) or followed.tenant != tenant:
            raise NotFoundError(
                f"there is no such prediction; results are kept for up to {KEPT_SECONDS // 60}"
                " minutes, so send the document again"
            )
        return followed

    def discard(self, name: str) -> None:
        if (followed := self._by_id.pop(name, None)) and followed.work:
            followed.work.cancel()

    def _keep(self, followed: Followed) -> None:
        """Room is made from the results that ended first, of the tenant that holds the most."""
        if not self._by_id.pop(name := followed.state.id, None):
            return
        self._by_id[name] = followed
        asyncio.get_running_loop().call_later(KEPT_SECONDS, self.discard, name)
        for old in self._ended(followed.tenant)[:-MOST_KEPT_A_TENANT]:
            self.discard(old.state.id)
        sizes = Counter[str]()
        for one in self._ended():
            sizes[one.tenant] += one.size
        while sizes.total() > max(MOST_KEPT_BYTES, followed.size):
            old = self._ended(sizes.most_common(1)[0][0])[0]
            sizes[old.tenant] -= old.size
            self.discard(old.state.id)

    def _ended(self, tenant: str | None = None) -> list[Followed]:
        ended = (one for one in self._by_id.values() if not one.is_running)
        return [one for one in ended if tenant in (None, one.tenant)]

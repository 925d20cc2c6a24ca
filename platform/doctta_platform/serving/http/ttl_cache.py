"""Answers from the store. Those in use are renewed in the background, so no request waits."""

import asyncio
import heapq
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from dataclasses import dataclass
from typing import Generic, TypeVar

from doctta_platform.serving.problems import busy

FRESH_SECONDS = 1.0
# An answer is renewed for this long after its last use, and outlasts an outage for as long.
_WARM_SECONDS = 300
_TICK_SECONDS, _RENEWALS_A_TICK = 0.25, 25
_PATIENCE_SECONDS, _PATIENCE_IF_KNOWN = 10, 0.5
_MOST_KEPT, _MOST_LOADING = 10_000, 256

T = TypeVar("T")


@dataclass
class _Entry(Generic[T]):
    value: T
    load: Callable[[], T]
    loaded: float
    used: float


class TtlCache(Generic[T]):
    def __init__(
        self, most_lag: float = 15, is_worth_renewing: Callable[[T], bool] = lambda value: True
    ) -> None:
        """If renewing falls `most_lag` seconds behind, requests wait for the store again."""
        self._most_lag, self._is_worth_renewing = most_lag, is_worth_renewing
        self._known: OrderedDict[Hashable, _Entry[T]] = OrderedDict()
        self._loading: dict[Hashable, tuple[float, asyncio.Future[T]]] = {}
        self._threads = ThreadPoolExecutor(8)
        self._renewing: asyncio.Task[None] | None = None

    async def get(self, key: Hashable, load: Callable[[], T], reload: bool = False) -> T:
        if reload and key in self._loading:
            # That one may have read the store before the change that the caller is after.
            await asyncio.wait([self._loading[key][1]], timeout=_PATIENCE_SECONDS)
        now, known = time.monotonic(), self._known.get(key)
        if known and now - known.loaded > _WARM_SECONDS:
            known = None
        if known:
            known.used = now
            self._keep_renewing()
        is_fresh = known and now - known.loaded < FRESH_SECONDS and not reload
        if not is_fresh and key not in self._loading:
            if not known and len(self._loading) >= _MOST_LOADING:
                raise busy("the store is slow")
            self._start(key, load, now)
        if known and now - known.loaded < self._most_lag and not reload:
            return known.value
        began, loading = self._loading[key]
        patience = _PATIENCE_IF_KNOWN if known and not reload else _PATIENCE_SECONDS
        await asyncio.wait([loading], timeout=max(began + patience - now, 0))
        if loading.done() and not isinstance(loading.exception(), OSError):
            return loading.result()
        if not known:
            raise busy("the store cannot be reached")
        return known.value

    def peek(self, key: Hashable) -> T | None:
        known = self._known.get(key)
        return known.value if known else None

    def forget(self, key: Hashable) -> None:
        self._known.pop(key, None)
        self._loading.pop(key, None)

    def _start(self, key: Hashable, load: Callable[[], T], now: float) -> None:
        def keep(loading: asyncio.Future[T]) -> None:
            error = loading.exception()
            if self._loading.get(key) != (now, loading):
                return
            del self._loading[key]
            before = None if isinstance(error, OSError) else self._known.pop(key, None)
            if error is None:
                self._known[key] = _Entry(
                    loading.result(), load, now, before.used if before else now
                )
                self._keep_renewing()
                if len(self._known) > _MOST_KEPT:
                    self._known.popitem(last=False)

        loading = asyncio.get_running_loop().run_in_executor(self._threads, load)
        loading.add_done_callback(keep)
        self._loading[key] = now, loading

    def _keep_renewing(self) -> None:
        if not self._renewing or self._renewing.done():
            # Outside the request's context, or Serve would cancel it along with the request.
            self._renewing = asyncio.create_task(self._renew(), context=Context())

    async def _renew(self) -> None:
        """The oldest first, and at a bounded rate, however many tenants there are."""
        while warm := self._warm():
            now = time.monotonic()
            due = (
                key
                for key, entry in warm.items()
                if now - entry.loaded > FRESH_SECONDS - _TICK_SECONDS and key not in self._loading
            )
            room = _RENEWALS_A_TICK - len(self._loading)
            for key in heapq.nsmallest(room, due, lambda key: warm[key].loaded):
                self._start(key, warm[key].load, now)
            await asyncio.sleep(_TICK_SECONDS)

    def _warm(self) -> dict[Hashable, _Entry[T]]:
        since = time.monotonic() - _WARM_SECONDS
        return {
            key: entry
            for key, entry in self._known.items()
            if entry.used > since and self._is_worth_renewing(entry.value)
        }

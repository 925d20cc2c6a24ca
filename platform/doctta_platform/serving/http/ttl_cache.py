"""Answers from the store, kept for a moment, and for longer while the store is down."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from doctta_platform.serving.problems import busy

FRESH_SECONDS = 1.0
_STALE_SECONDS = 300
_PATIENCE_SECONDS, _PATIENCE_IF_KNOWN = 10, 0.5
_MOST_KEPT, _MOST_LOADING = 10_000, 256

T = TypeVar("T")


class TtlCache(Generic[T]):
    def __init__(self) -> None:
        self._known: OrderedDict[Hashable, tuple[float, T]] = OrderedDict()
        self._loading: dict[Hashable, tuple[float, asyncio.Future[T]]] = {}
        self._threads = ThreadPoolExecutor(8)

    async def get(self, key: Hashable, load: Callable[[], T], max_age: float = FRESH_SECONDS) -> T:
        now, known = time.monotonic(), self._known.get(key)
        if known and now - known[0] < max_age:
            return known[1]
        if known and now - known[0] > _STALE_SECONDS:
            known = None
        if key not in self._loading:
            if not known and len(self._loading) >= _MOST_LOADING:
                raise busy("the store is slow")
            self._start(key, load, now)
        began, loading = self._loading[key]
        patience = _PATIENCE_IF_KNOWN if known and max_age else _PATIENCE_SECONDS
        await asyncio.wait([loading], timeout=max(began + patience - now, 0))
        if loading.done() and not isinstance(loading.exception(), OSError):
            return loading.result()
        if not known:
            raise busy("the store cannot be reached")
        return known[1]

    def forget(self, key: Hashable) -> None:
        self._known.pop(key, None)
        self._loading.pop(key, None)

    def _start(self, key: Hashable, load: Callable[[], T], now: float) -> None:
        def keep(loading: asyncio.Future[T]) -> None:
            error = loading.exception()
            if self._loading.get(key) != (now, loading):
                return
            del self._loading[key]
            if not isinstance(error, OSError):
                self._known.pop(key, None)
            if error is None:
                self._known[key] = now, loading.result()
                if len(self._known) > _MOST_KEPT:
                    self._known.popitem(last=False)

        loading = asyncio.get_running_loop().run_in_executor(self._threads, load)
        loading.add_done_callback(keep)
        self._loading[key] = now, loading

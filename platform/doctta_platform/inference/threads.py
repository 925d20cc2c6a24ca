"""Running a network on several windows at once, each on one core.

A window is too small for cores to share well, and one that waits for another wastes its time.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import torch

T = TypeVar("T")
R = TypeVar("R")


def side_by_side(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """In order, on as many threads as torch would take. It reads only a few items ahead."""
    threads, started = torch.get_num_threads(), deque[Future[R]]()
    for item in items:
        started.append(_pool(threads).submit(work, item))
        if len(started) > 2 * threads:
            yield started.popleft().result()
    while started:
        yield started.popleft().result()


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    """One for the process, however many callers and models it has."""
    pool, all_started = ThreadPoolExecutor(threads), threading.Barrier(threads)

    def set_up(_: int) -> None:
        # A thread takes the process's number when it first asks, so it must ask before it is set.
        torch.get_num_threads()
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)
        all_started.wait()

    list(pool.map(set_up, range(threads)))
    # That also set the number for threads to come.
    torch.set_num_threads(threads)
    return pool


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)

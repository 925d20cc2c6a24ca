"""Batches on every core of this machine. Plain processes start in a tenth of Ray's time."""

import os
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from itertools import islice
from typing import Any

import psutil

from doctta_platform.errors import JobFailedError
from doctta_platform.hardware import local_gpus

_BYTES_A_WORKER = 2**30
# Enough that a slow batch leaves no other worker idle for long.
_BATCHES_AHEAD_A_WORKER = 8

_task: Callable[[Any], None]


class Cores:
    def run(
        self, task: Callable[[Any], None], batches: Iterable[Any], count: int, runs_model: bool
    ) -> Generator[None, None, None]:
        from loky import BrokenProcessPool, ProcessPoolExecutor, cpu_count

        cores = cpu_count()
        workers = min(cores, count, psutil.virtual_memory().available // _BYTES_A_WORKER)
        if workers < 2 or (runs_model and local_gpus()):
            yield from map(task, batches)
            return
        # loky renews a process whose memory has grown.
        warnings.filterwarnings("ignore", "A worker (was restarted|stopped)", module="loky")
        pool = ProcessPoolExecutor(
            workers,
            initializer=_become_worker,
            initargs=(task, os.getpid()),
            env={"OMP_NUM_THREADS": str(cores // workers)},
        )
        sent = (pool.submit(_do, batch) for batch in batches)
        try:
            ahead = deque(islice(sent, workers * _BATCHES_AHEAD_A_WORKER))
            while ahead:
                ahead.popleft().result()
                ahead.extend(islice(sent, 1))
                yield
            # Killed, the workers would leave their semaphores for loky to warn of.
            pool.shutdown()
        except BrokenProcessPool:
            raise JobFailedError(
                "a worker was killed, perhaps for lack of memory. The same command goes on from"
                " here; LOKY_MAX_CPU_COUNT=N lowers the number of workers"
            ) from None
        finally:
            pool.shutdown(kill_workers=True)


def _become_worker(task: Callable[[Any], None], parent: int) -> None:
    global _task
    _task = task
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()


def _do(batch: Any) -> None:
    _task(batch)


def _end_with(parent: int) -> None:
    """A killed command cannot end its workers, and they would hold its output open."""
    while os.getppid() == parent:
        time.sleep(0.2)
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.kill()
    os._exit(1)

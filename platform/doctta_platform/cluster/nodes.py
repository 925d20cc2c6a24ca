"""Batches on every node of a cluster, through Ray Data.

They are tasks, not a pool of actors: a task whose node dies runs wherever there is room, and
between two tasks a CPU is free for whichever job has waited longest.
"""

import os
import pickle
import queue
import threading
import time
import uuid
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import pyarrow as pa
import ray.data
from ray import cloudpickle

from doctta_platform.errors import JobFailedError, UserError, cause_of

# Ray Data is given all of its input at once, so memory stays flat by giving it so much at a time.
_BATCHES_A_WAVE, _BYTES_A_WAVE = 4096, 256 * 2**20
_DEATHS_A_BATCH = 3
_POLL_SECONDS = 0.5

_Rows = queue.SimpleQueue[dict[str, Any] | Exception]


@dataclass(frozen=True)
class Nodes:
    cpus: int
    gpus: int
    """The most that it may book at once."""
    watch: Callable[[bool], None]
    """Is told twice a second whether any node is up that can do the work. It may raise."""
    count_use: Callable[[float, float], None]
    """Is told a batch's CPU seconds and GPU seconds."""

    def run(
        self, task: Callable[[Any], None], batches: Iterable[Any], count: int, runs_model: bool
    ) -> Generator[None, None, None]:
        on_gpus = runs_model and self.gpus > 0
        each = partial(_do, uuid.uuid4().hex, cloudpickle.dumps(task), on_gpus)
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = False
        for wave in _waves(batches):
            dataset = ray.data.from_items(wave, override_num_blocks=len(wave)).map_batches(
                each,
                batch_size=1,
                batch_format="pyarrow",
                compute=ray.data.TaskPoolStrategy(size=self.gpus if on_gpus else self.cpus),
                num_cpus=1,
                num_gpus=int(on_gpus),
                max_retries=_DEATHS_A_BATCH,
                # Or a GPU's worker would be replaced, and load the model again, for each batch.
                max_calls=0,
            )
            yield from self._in_order(dataset, len(wave), on_gpus)

    def _in_order(self, dataset: Any, count: int, on_gpus: bool) -> Iterator[None]:
        finished, rows, unwanted = set[int](), _Rows(), threading.Event()
        collector = threading.Thread(target=_collect, args=[dataset, rows, unwanted], daemon=True)
        collector.start()
        try:
            for number in range(count):
                while number not in finished:
                    self.watch(("GPU" if on_gpus else "CPU") in ray.cluster_resources())
                    with suppress(queue.Empty):
                        if isinstance(row := rows.get(timeout=_POLL_SECONDS), Exception):
                            raise row
                        finished.add(row["number"])
                        self.count_use(row["seconds"], row["seconds"] * on_gpus)
                yield
        finally:
            unwanted.set()
            collector.join(timeout=5)


def _waves(batches: Iterable[Any]) -> Iterator[list[dict[str, Any]]]:
    wave, size = list[dict[str, Any]](), 0
    for batch in map(pickle.dumps, batches):
        wave.append({"number": len(wave), "batch": batch})
        if len(wave) == _BATCHES_A_WAVE or (size := size + len(batch)) > _BYTES_A_WAVE:
            yield wave
            wave, size = [], 0
    if wave:
        yield wave


def _collect(dataset: Any, rows: _Rows, unwanted: threading.Event) -> None:
    """On a thread of its own, since Ray Data waits for ever where no node has room."""
    try:
        for done in dataset.iter_batches(
            batch_size=None, batch_format="pyarrow", prefetch_batches=0
        ):
            if unwanted.is_set():
                return
            for row in done.to_pylist():
                rows.put(pickle.loads(row["error"]) if row["error"] else row)
    except Exception as error:
        failure = JobFailedError(f"a batch could not be finished: {cause_of(error)}")
        failure.__cause__ = error
        rows.put(failure)


def _do(run: str, task: bytes, on_gpus: bool, rows: pa.Table) -> pa.Table:
    if not on_gpus:
        # Ray leaves a node's GPUs in sight of a task that booked none.
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    done = []
    for row in rows.to_pylist():
        began, failure = time.monotonic(), b""
        try:
            _own_copy(run, task)(pickle.loads(row["batch"]))
        except (UserError, JobFailedError, OSError) as error:
            failure = pickle.dumps(error)
        done.append(
            {"number": row["number"], "seconds": time.monotonic() - began, "error": failure}
        )
    return pa.Table.from_pylist(done)


@lru_cache(maxsize=1)
def _own_copy(run: str, task: bytes) -> Any:
    """It holds the OCR engine or the model. Ray gives a worker process to only one job."""
    return pickle.loads(task)

"""Keeping what is served. A request only joins a bounded line; batches are written behind it."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context
from dataclasses import dataclass, field, replace
from typing import TypeVar

from doctta_platform.data.keeping import ServedDocument, keep
from doctta_platform.errors import UserError
from doctta_platform.filesystem.paths import StorePath
from doctta_platform.serving.messages import PredictRequest, Replicas, Upload
from doctta_platform.serving.monitoring.metrics import Metrics
from doctta_platform.serving.problems import RefusedError, our_fault
from doctta_platform.store.keeping import Keeping
from doctta_platform.store.tenant import Tenant

GATHER_SECONDS = 1.0
MOST_BYTES, MOST_BYTES_A_TENANT = 400 * 10**6, 100 * 10**6

_FRESH_SECONDS = 2
_MOST_REQUESTS_A_BATCH = 64
_BYTES_A_WORD = 300

_log = logging.getLogger("ray.serve")

T = TypeVar("T")


@dataclass(frozen=True)
class _Answered:
    model: str
    documents: list[ServedDocument]
    upload: Upload | None
    """To draw the pictures from that the request itself had no use for."""
    size: int


@dataclass
class _Line:
    setting: Keeping | None = None
    read_at: float = float("-inf")
    waiting: list[_Answered] = field(default_factory=list)
    size: int = 0
    writing: asyncio.Task[None] | None = None
    hurry: asyncio.Event = field(default_factory=asyncio.Event)


class Keeper:
    def __init__(self, store: StorePath, replicas: Replicas, metrics: Metrics) -> None:
        self._store, self._replicas, self._counted = store, replicas, metrics.kept
        self._lines: dict[str, _Line] = {}
        self._size = 0
        self._threads, self._drawing = ThreadPoolExecutor(4), asyncio.Lock()

    def is_keeping(self, tenant: str, model: str) -> bool:
        """As far as is known without asking the store."""
        line = self._lines.get(tenant)
        return bool(line and line.setting and line.setting.covers(model))

    def offer(
        self, request: PredictRequest, results: Sequence[bytes], upload: Upload | None = None
    ) -> None:
        """Returns at once. If the setting may have changed, the writer finds out."""
        tenant, model = request.served.tenant, request.served.predictor.name
        line = self._lines.setdefault(tenant, _Line())
        is_fresh = time.monotonic() - line.read_at < _FRESH_SECONDS
        if is_fresh and not self.is_keeping(tenant, model):
            return
        answered = _answered(model, request, results, upload)
        if (
            line.size + answered.size > MOST_BYTES_A_TENANT
            or self._size + answered.size > MOST_BYTES
        ):
            self._count_lost(tenant, [answered], "dropped")
            return
        line.waiting.append(answered)
        self._reserve(line, answered.size)
        if not line.writing or line.writing.done():
            # Outside the request's context, or Serve would cancel it along with the request.
            line.writing = asyncio.create_task(self._write_all(tenant, line), context=Context())

    def learn(self, tenant: str, setting: Keeping) -> None:
        line = self._lines.setdefault(tenant, _Line())
        line.setting, line.read_at = setting, time.monotonic()

    async def flush(self, tenant: str | None = None, seconds: float = 30) -> None:
        """Waits until what has been served to the tenant, or to anyone, is written."""
        lines = [line for name, line in self._lines.items() if tenant in (None, name)]
        if writing := [line.writing for line in lines if line.writing]:
            for line in lines:
                line.hurry.set()
            await asyncio.wait(writing, timeout=seconds)
            for line in lines:
                line.hurry.clear()

    async def _write_all(self, name: str, line: _Line) -> None:
        while line.waiting:
            if len(line.waiting) < _MOST_REQUESTS_A_BATCH and line.setting and line.setting.dataset:
                await _until(line.hurry, GATHER_SECONDS)
            batch = line.waiting[:_MOST_REQUESTS_A_BATCH]
            del line.waiting[: len(batch)]
            try:
                await self._write(name, batch)
            except Exception as error:
                self._count_lost(name, batch, "failed")
                if isinstance(error, UserError | OSError):
                    _log.warning("Served documents of tenant %s were not kept: %s", name, error)
                else:
                    our_fault(error)
            finally:
                self._reserve(line, -sum(one.size for one in batch))

    async def _write(self, name: str, batch: list[_Answered]) -> None:
        tenant = await self._in_thread(lambda: Tenant.open(str(self._store), name))
        self.learn(name, setting := await self._in_thread(tenant.keeping))
        wanted = (one for one in batch if setting.covers(one.model))
        documents = [one for answered in wanted for one in await self._with_pictures(answered)]
        if documents and (dataset := setting.dataset):
            added = (await self._in_thread(lambda: keep(tenant, dataset, documents)))["added"]
            self._counted.labels(name, "kept").inc(added)
            self._counted.labels(name, "duplicate").inc(len(documents) - added)

    async def _with_pictures(self, answered: _Answered) -> list[ServedDocument]:
        """If they cannot be drawn, the words are kept alone."""
        if not (upload := answered.upload):
            return answered.documents
        # One at a time, so that the readers stay free for requests.
        async with self._drawing:
            options = replace(upload.options, keep_images=True)
            again = await self._replicas.read(replace(upload, options=options))
        if isinstance(again, RefusedError) or len(again) != len(answered.documents):
            return answered.documents
        return [
            replace(one, document=replace(one.document, images=drawn.images))
            for one, (_, drawn) in zip(answered.documents, again, strict=True)
        ]

    async def _in_thread(self, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._threads.submit(work))

    def _reserve(self, line: _Line, size: int) -> None:
        line.size += size
        self._size += size

    def _count_lost(self, tenant: str, lost: list[_Answered], outcome: str) -> None:
        setting = self._lines[tenant].setting
        wanted = (one for one in lost if setting is None or setting.covers(one.model))
        if count := sum(len(one.documents) for one in wanted):
            self._counted.labels(tenant, outcome).inc(count)


def _answered(
    model: str, request: PredictRequest, results: Sequence[bytes], upload: Upload | None
) -> _Answered:
    pairs = zip(request.inputs, results, strict=False)
    documents = [ServedDocument(file, document, result) for (file, document), result in pairs]
    lacks_pictures = any(one.pages and not one.images for _, one in request.inputs)
    upload = upload if upload and lacks_pictures and not upload.options.keep_images else None
    held = [*results, *(image for _, one in request.inputs for image in one.images)]
    held += [content for _, content in (*upload.files, *upload.pictures)] if upload else []
    words = sum(len(one.words) for _, one in request.inputs)
    return _Answered(model, documents, upload, sum(map(len, held)) + _BYTES_A_WORD * (words + 1))


async def _until(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)

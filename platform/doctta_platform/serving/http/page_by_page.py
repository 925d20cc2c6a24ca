"""Reading an upload in short steps, so that it can be followed and stopped, and keeps its pages.

The readers hold nothing between two steps: any of them can take the next, and other requests
get their turn in between.
"""

import asyncio
from dataclasses import replace
from typing import TypeVar

from doctta_platform.inference.predictor import Input
from doctta_platform.readers.scans.scan import Scan, Wanted
from doctta_platform.serving.http.followed_predictions import PredictionState
from doctta_platform.serving.http.gateway import Gateway
from doctta_platform.serving.messages import NextPages, ReadRequest, Survey, Upload
from doctta_platform.serving.problems import RefusedError, in_plain_words

SECONDS_A_PAGE, FEWEST_SECONDS = 30.0, 120.0

_TRIES = 3

T = TypeVar("T")


class PageByPage:
    def __init__(
        self, gateway: Gateway, tenant: str, upload: Upload, state: PredictionState
    ) -> None:
        self._gateway, self._tenant, self._upload, self._state = gateway, tenant, upload, state
        self._contents = dict(upload.files)
        self._whole, self._cut_short = list[Input](), list[Input]()
        self._pages_in: dict[str, int] = {}
        self._scanned: dict[str, list[Scan]] = {}
        self._mistakes: dict[str, str] = {}
        self._words = 0

    async def read(self, cancelled: asyncio.Event) -> tuple[list[Input], list[Input]]:
        """The documents that were read whole, and those that have only their first pages."""
        seconds = max(SECONDS_A_PAGE * self._gateway.settings.max_pages, FEWEST_SECONDS)
        scanning, stop = asyncio.create_task(self._scan()), asyncio.create_task(cancelled.wait())
        try:
            await asyncio.wait([scanning, stop], timeout=seconds, return_when="FIRST_COMPLETED")
            if scanning.done():
                scanning.result()
        finally:
            scanning.cancel()
            stop.cancel()
        why = "it was cancelled" if cancelled.is_set() else f"it took over {seconds:g} s"
        for name in self._pages_in:
            await self._assemble(name, why)
        return self._whole, self._cut_short

    async def _scan(self) -> None:
        found = await self._step(Survey(self._upload))
        self._whole, self._pages_in = found.inputs, found.scans
        self._words = sum(one.words_to_read for _, one in found.inputs)
        state = self._state
        state.left_out += map(in_plain_words, found.left_out)
        state.notes += map(in_plain_words, found.notes)
        state.pages_read = sum(one.page_count for _, one in found.inputs)
        state.pages = state.pages_read + sum(found.scans.values())
        for name in found.scans:
            try:
                await self._scan_file(name)
            except RefusedError as error:
                self._mistakes[name] = error.problem().message.removeprefix(f"{name}: ")

    async def _scan_file(self, name: str) -> None:
        scanned, options = self._scanned.setdefault(name, []), self._upload.options
        is_kept = self._gateway.keeper.is_keeping(self._tenant, self._upload.predictor.name)
        wanted = Wanted(words=True, image=options.keep_images or is_kept, ocr=options.ocr)
        readings, most = max(len(self._upload.questions), 1), self._gateway.settings.max_words
        while len(scanned) < self._pages_in[name]:
            step = NextPages(name, self._contents[name], len(scanned), wanted)
            for scan in await self._step(step):
                self._words += readings * sum(len(one.text.split()) for one in scan.pieces)
                if self._words > most:
                    raise RefusedError(422, f"more than the limit of {most:,} words a request")
                scanned.append(scan)
                self._state.pages_read += 1

    async def _assemble(self, name: str, why_stopped: str) -> None:
        scanned, pages = self._scanned.get(name, []), self._pages_in[name]
        notes = dict.fromkeys(note for scan in scanned for note in scan.notes)
        self._state.notes += [in_plain_words(f"{name}: {note}") for note in notes]
        if (read := len(scanned)) < pages:
            which = f"pages {read + 1} to {pages} were" if read + 1 < pages else f"page {pages} was"
            why = self._mistakes.get(name, why_stopped)
            self._state.left_out.append(f"{name}: {which} not read: {why}")
        if scanned:
            files = [(name, self._contents[name])]
            upload = replace(self._upload, files=files, pictures=[], scanned=scanned)
            try:
                (self._cut_short if read < pages else self._whole).extend(await self._step(upload))
            except RefusedError as error:
                self._state.left_out.append(error.problem().message)

    async def _step(self, step: ReadRequest[T], tries: int = _TRIES) -> T:
        outcome = await self._gateway.read(self._tenant, step)
        if not isinstance(outcome, RefusedError):
            return outcome
        if not outcome.retry_after or tries == 1:
            raise outcome
        await asyncio.sleep(outcome.retry_after)
        return await self._step(step, tries - 1)

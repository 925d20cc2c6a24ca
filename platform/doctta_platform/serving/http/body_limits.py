"""How large a request's body may be, and how slowly it may come."""

import asyncio
import time

from starlette.requests import Request
from starlette.types import Message, Receive

from doctta_platform.serving.problems import RefusedError

SILENT_SECONDS = 60.0
# Or a byte now and then would hold a place for ever.
_FEWEST_BYTES_A_SECOND = 1000


class LimitedBody:
    """A request's `receive`. Only the time spent waiting for the caller counts against it."""

    def __init__(self, request: Request, receive: Receive, most_bytes: int) -> None:
        self._receive, self._most_bytes = receive, most_bytes
        self._received, self._patience, self._is_whole = 0, SILENT_SECONDS, False
        self._check_size(int(request.headers.get("content-length", 0)))

    async def __call__(self) -> Message:
        if self._is_whole:
            return await self._receive()  # It waits to hear that the caller has gone.
        started = time.monotonic()
        try:
            async with asyncio.timeout(self._patience):
                message = await self._receive()
        except TimeoutError:
            raise RefusedError(408, "the upload stalled; send it again") from None
        size, waited = len(message.get("body", b"")), time.monotonic() - started
        earned = size / _FEWEST_BYTES_A_SECOND
        self._patience = min(self._patience - waited + earned, SILENT_SECONDS)
        self._received, self._is_whole = self._received + size, not message.get("more_body")
        self._check_size(self._received)
        return message

    def _check_size(self, size: int) -> None:
        if size > self._most_bytes:
            raise RefusedError(
                413, f"the body is over the limit of {self._most_bytes / 10**6:g} MB"
            )

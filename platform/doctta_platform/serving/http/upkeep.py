"""What the server does between requests, and before it stops."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI

from doctta_platform.serving.http.gateway import Gateway

_LAST_WRITES_SECONDS = 10


@asynccontextmanager
async def upkeep(app: FastAPI) -> AsyncIterator[None]:
    gateway: Gateway = app.state.gateway
    yield
    await gateway.keeper.flush(seconds=_LAST_WRITES_SECONDS)

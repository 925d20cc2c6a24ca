"""The real application, engine and reader behind a real socket, in this process and without Ray."""

import asyncio
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import uvicorn

from doctta_platform.serving.http.app import build_app
from doctta_platform.serving.http.gateway import Gateway, Site
from doctta_platform.serving.messages import NextPages
from doctta_platform.serving.replica import engine, reader
from doctta_platform.specs.serving import ServeSettings


class LocalReplicas:
    def __init__(self, settings):
        self._engine, self._reader = engine.Engine(settings, 1), reader.UploadReader(settings)
        self._thread = ThreadPoolExecutor(1)
        self.pages_asked, self._held_page = [], None

    @contextmanager
    def holding(self, page):
        """The page of this index is not read until the block ends."""
        self._held_page = page
        try:
            yield
        finally:
            self._held_page = None

    async def read(self, request):
        if isinstance(request, NextPages):
            self.pages_asked.append(request.start)
            while request.start == self._held_page:
                await asyncio.sleep(0.02)
        return await asyncio.wrap_future(self._thread.submit(self._reader.read, request))

    async def answer(self, request):
        return await self._engine.answer(request)

    async def are_ready(self):
        return True


@dataclass
class LocalServer:
    url: str
    store: Path
    gateway: Gateway


@contextmanager
def serving_locally(store, **settings):
    settings = ServeSettings(**settings)
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        # It would change the allocator and the arithmetic of the tests' own process.
        patch.object(engine, "tune_process", lambda threads: None),
        # One page a step, however quick.
        patch.object(reader, "SECONDS_A_STEP", 0),
    ):
        gateway = Gateway(Site(store, settings, 128, "laptop", None, None), LocalReplicas(settings))
        server = uvicorn.Server(uvicorn.Config(build_app(gateway), log_config=None))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield LocalServer(f"http://127.0.0.1:{listener.getsockname()[1]}", store, gateway)
        finally:
            server.should_exit = True
            thread.join()

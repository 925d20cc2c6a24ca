"""Callers that each send their next request as soon as the last is answered."""

import http.client
import json
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import cycle, takewhile
from urllib.parse import urlsplit


@dataclass(frozen=True)
class Reply:
    page: int
    status: int
    content: bytes
    seconds: float
    ended: float

    def json(self) -> dict:
        return json.loads(self.content)


@dataclass(frozen=True)
class Target:
    url: str
    key: str = ""

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=300)

    def send(self, connection: http.client.HTTPConnection, page: int, body: bytes) -> Reply:
        headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}
        started = time.perf_counter()
        connection.request("POST", urlsplit(self.url).path, body, headers)
        answer = connection.getresponse()
        content, ended = answer.read(), time.perf_counter()
        return Reply(page, answer.status, content, ended - started, ended)

    def each(self, bodies: list[bytes]) -> list[Reply]:
        with closing(self.connect()) as connection:
            return [self.send(connection, *numbered) for numbered in enumerate(bodies)]

    @contextmanager
    def loaded(
        self, bodies: list[bytes], callers: int, whole_passes: bool = False
    ) -> Iterator[list[Reply]]:
        replies, ended, turn = [], threading.Event(), threading.Lock()

        def goes_on(page: int) -> bool:
            return not ended.is_set() or (whole_passes and page > 0)

        pages = takewhile(goes_on, cycle(range(len(bodies))))

        def next_page() -> int | None:
            with turn:
                return next(pages, None)

        def call() -> None:
            with closing(self.connect()) as connection:
                for page in iter(next_page, None):
                    replies.append(self.send(connection, page, bodies[page]))

        with ThreadPoolExecutor(callers) as threads:
            running = [threads.submit(call) for _ in range(callers)]
            try:
                yield replies
            finally:
                ended.set()
        for caller in running:
            caller.result()

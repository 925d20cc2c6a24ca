"""The real `serve` command in a process of its own, and requests to it."""

import asyncio
import json
import subprocess
import sys
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from support.s3 import free_ports


@dataclass
class Server:
    url: str
    store: Path
    process: psutil.Popen
    log: Path

    def family(self, named=""):
        found = []
        for process in self.process.children(recursive=True):
            with suppress(psutil.Error):
                found += [process] * (named in " ".join(process.cmdline()))
        return found

    def replicas(self):
        return self.family("ServeReplica:doctta:Models")


@contextmanager
def serving(store, log, *options):
    command = ["serve", f"--store={store}", f"--port={free_ports(1)[0]}", f"--log={log}", *options]
    python = [sys.executable, "-m", "doctta_platform"]
    with psutil.Popen(
        [*python, *command, "--address=local", "--json"], stdout=subprocess.PIPE
    ) as process:
        try:
            lines = [process.stdout.readline() for _ in range(3)]
            assert all(lines), log.read_text()
            yield Server(json.loads(b"".join(lines))["url"], store, process, log)
        finally:
            process.terminate()


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def body_of(document):
    (page,) = document.pages
    boxes = document.boxes_in_page_units().tolist()
    return {"words": document.words, "boxes": boxes, "width": page.width, "height": page.height}


def at_once(requests):
    """Each is a URL, a key and a JSON body."""

    async def all_of_them():
        limits = httpx.Limits(max_connections=None)
        async with httpx.AsyncClient(timeout=120, limits=limits) as client:
            sent = (client.post(url, headers=bearer(key), json=body) for url, key, body in requests)
            return await asyncio.gather(*sent)

    return asyncio.run(all_of_them())

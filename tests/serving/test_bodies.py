"""Bodies that stall or trickle, and errors as a page shows them."""

import asyncio
import itertools
import socket

import httpx
import pytest

from doctta_platform.serving.http import body_limits
from doctta_platform.serving.http.app import build_app
from doctta_platform.serving.http.gateway import Gateway, Site
from doctta_platform.serving.problems import in_plain_words
from doctta_platform.specs.serving import ServeSettings
from support.server import bearer

FORM = {"Content-Type": "multipart/form-data; boundary=b"}
OPENING = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.txt"\r\n\r\n'


async def stalled():
    yield OPENING
    await asyncio.Event().wait()


async def trickling():
    yield OPENING
    for _ in itertools.count():
        await asyncio.sleep(0.02)
        yield b"a"


@pytest.mark.parametrize("body", [stalled, trickling])
@pytest.mark.parametrize(
    "route", ["datasets/march", "jobs", "models/a/predict", "models/a/promote"]
)
def test_a_body_that_stalls_gets_408_and_frees_its_place(tmp_path, monkeypatch, route, body):
    monkeypatch.setattr(body_limits, "SILENT_SECONDS", 0.05)
    site = Site(tmp_path, ServeSettings(auth=False), 64, "laptop", None, None)
    gateway = Gateway(site, replicas=None)

    async def twice():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(build_app(gateway))) as http:
            url = f"http://localhost/v1/tenants/acme/{route}"
            return [await http.post(url, content=body(), headers=FORM) for _ in range(2)]

    answers = asyncio.run(twice())
    assert [(one.status_code, one.headers["connection"]) for one in answers] == [(408, "close")] * 2
    assert gateway.admission.taken == 0


@pytest.mark.ray
@pytest.mark.slow
def test_behind_serves_proxy_a_stalled_upload_ends_and_the_next_is_taken(server, keys, client):
    headers = FORM | {"Host": "localhost", "Content-Length": 100_000} | bearer(keys["stalling"])
    lines = ["POST /v1/tenants/stalling/datasets/march HTTP/1.1"]
    lines += [f"{name}: {value}" for name, value in headers.items()]
    with socket.create_connection(("127.0.0.1", httpx.URL(server.url).port), 300) as stalling:
        stalling.sendall("\r\n".join([*lines, "", ""]).encode() + OPENING)
        # To the end, which comes only if the server closes the connection.
        assert stalling.makefile("rb").read().startswith(b"HTTP/1.1 408")
    assert client("stalling").post("datasets/march", data={"bad": ""}).status_code == 422


@pytest.mark.parametrize(
    ("detail", "plain"),
    [
        ("a: in no format; name one with --format: scan, alto", "a: in no format"),
        ("a: is empty (--skip-bad would go on without it)", "a: is empty"),
        (
            "a tags words, and cannot answer a --question",
            "a tags words, and cannot answer a question",
        ),
        ("no job 'b'; `jobs list` shows them", "no job 'b'"),
        ("there are 2 documents; add ?all=true to get a list", "there are 2 documents"),
        ("a--b (1).pdf: an archive; unpack it", "a--b (1).pdf: an archive; unpack it"),
    ],
)
def test_a_message_for_a_page_keeps_the_cause_and_drops_the_options(detail, plain):
    assert in_plain_words(detail) == plain

"""What the gateway asks of a real S3 server for a request, and how soon it sees a change."""

import asyncio
import threading
from collections import Counter

import httpx
import pytest

from doctta_platform.filesystem.paths import parse_path, remove_tree
from doctta_platform.filesystem.s3 import S3Path
from doctta_platform.serving.http.app import build_app
from doctta_platform.serving.http.gateway import Gateway, Site
from doctta_platform.serving.http.ttl_cache import FRESH_SECONDS
from doctta_platform.serving.messages import PredictResponse
from doctta_platform.serving.monitoring.drift import Sighting
from doctta_platform.specs.serving import ServeSettings
from doctta_platform.store.keys import Keys
from support.server import bearer

PAGE = {"words": ["Total"], "boxes": [[0, 0, 9, 9]]}


class NamesItsWeights:
    async def answer(self, request):
        version = request.served.predictor.version
        body = f'[{version}, "{request.served.key}"]'.encode()
        return PredictResponse([body], [Sighting(Counter(), None)], 1)


@pytest.fixture
def site(s3, furnish, monkeypatch):
    # So that a stalled test machine cannot make a request wait.
    monkeypatch.setattr("doctta_platform.serving.http.gateway.REVOCATION_SECONDS", 15)
    store = parse_path(s3.new_store())
    model, key = furnish(store, "acme"), Keys(store, "acme").create("").key
    gateway = Gateway(Site(store, ServeSettings(), 64, "laptop", None, None), NamesItsWeights())
    transport = httpx.ASGITransport(build_app(gateway))

    async def predict(key=key, **query):
        async with httpx.AsyncClient(transport=transport, headers=bearer(key)) as http:
            url = "http://localhost/v1/tenants/acme/models/forms/predict"
            return await http.post(url, json=PAGE, params=query)

    return store, model, key, predict


def test_a_warm_request_after_a_pause_waits_for_no_s3_call(site, monkeypatch):
    predict, client, may_go = site[3], S3Path._client, threading.Event()

    def held_up(path, *arguments):
        may_go.wait(30)
        return client(path, *arguments)

    async def never_wait(*_, **__):
        raise AssertionError("the request waited for the store")

    async def scenario():
        first = await predict()
        monkeypatch.setattr(S3Path, "_client", held_up)
        await asyncio.sleep(1.5 * FRESH_SECONDS)
        monkeypatch.setattr(asyncio, "wait", never_wait)
        second = await predict()
        may_go.set()
        return first, second

    first, second = asyncio.run(scenario())
    assert (second.status_code, second.json()) == (200, first.json())


def test_the_first_request_after_a_pause_sees_what_changed_meanwhile(site, furnish):
    store, model, key, predict = site

    async def after_a_pause(*arguments, **query):
        await asyncio.sleep(3 * FRESH_SECONDS)
        return await predict(*arguments, **query)

    async def scenario():
        assert (await predict()).json()[0] == 1
        model.promote(2)
        version, weights = (await after_a_pause()).json()
        assert version == 2

        # Another tenant of the same name has other weights under the same number.
        remove_tree(store / "tenants" / "acme")
        furnish(store, "acme", "answer").promote(2)
        new_key = Keys(store, "acme").create("").key
        assert (await after_a_pause(key)).status_code == 401
        assert (await predict(new_key)).json()[1] != weights

    asyncio.run(scenario())

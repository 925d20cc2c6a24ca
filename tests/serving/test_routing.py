"""Which replica answers, and how many there are."""

import asyncio
import json
import os
import time
from collections import Counter
from contextlib import ExitStack

import pytest
from hypothesis import given
from hypothesis import strategies as st

from doctta_platform.models.config import ADAPTER_FILE
from doctta_platform.serving.http.listener import Listener, listening_socket
from doctta_platform.serving.routing import Route, Traffic
from doctta_platform.specs.serving import ServeSettings
from doctta_platform.store.keys import Keys
from http_load import Target
from support.forms import document_of
from support.s3 import free_ports
from support.server import body_of, serving

MODELS = [f"model-{number}" for number in range(400)]


def homes(replicas):
    return {key: Route(key, 1).among(dict.fromkeys(replicas, 0))[0] for key in MODELS}


def test_models_are_shared_out_evenly_and_a_new_replica_takes_only_its_share():
    before, after = homes("abc"), homes("abcd")
    assert all(75 < count < 125 for count in Counter(after.values()).values())
    assert {after[key] for key in MODELS if after[key] != before[key]} == {"d"}


@given(st.sampled_from(MODELS), st.integers(1, 30))
def test_a_model_spreads_only_as_far_as_its_requests_keep_replicas_busy(key, requests):
    traffic, load = Traffic(enough_for_a_replica=4), Counter(dict.fromkeys("abcdefgh", 0))
    with ExitStack() as under_way:
        for _ in range(requests):
            route = Route.parse(str(under_way.enter_context(traffic.routed(key))))
            load[min(route.among(load), key=load.get)] += 1
    assert (max(load.values()), len(+load)) == (min(requests, 4), -(-requests // 4))
    with traffic.routed(key) as route:
        assert route.width == 1


def test_a_replica_that_is_far_behind_is_passed_over():
    home = homes("ab")[MODELS[0]]
    chosen = (Route(MODELS[0], 1).among({"a": 0, "b": 0, home: lead}) for lead in (10, 30))
    assert [one == [home] for one in chosen] == [True, False]


def test_a_caller_who_hangs_up_ends_the_request_and_one_who_was_answered_does_not():
    ended = asyncio.Queue()

    async def app(scope, receive, send):
        if scope["type"] != "http":
            return
        await receive()
        try:
            if scope["path"] == "/slow":
                await asyncio.Event().wait()
            await send({"type": "http.response.start", "status": 204})
            await send({"type": "http.response.body"})
            await asyncio.sleep(0.05)
            ended.put_nowait("finished")
        except asyncio.CancelledError:
            ended.put_nowait("cancelled")
            raise

    async def scenario(settings):
        listener, outcomes = Listener(app, listening_socket(settings)), []
        for path in (b"/slow", b"/quick"):
            reader, writer = await asyncio.open_connection(settings.host, settings.port)
            writer.write(b"GET %s HTTP/1.1\r\nHost: a\r\n\r\n" % path)
            await (reader.readline() if path == b"/quick" else writer.drain())
            writer.close()
            outcomes.append(await ended.get())
        await listener.close()
        return outcomes

    assert asyncio.run(scenario(ServeSettings(port=free_ports(1)[0]))) == ["cancelled", "finished"]


@pytest.mark.slow
@pytest.mark.ray
@pytest.mark.skipif(os.cpu_count() < 2, reason="two replicas need two cores")
def test_load_adds_a_replica_and_a_quiet_model_then_keeps_to_one(tmp_path, furnish):
    store, quiet = tmp_path / "store", [f"quiet-{number}" for number in range(5)]
    models = {tenant: furnish(store, tenant) for tenant in ["busy", *quiet]}
    bodies = [json.dumps(body_of(document_of(["total"] * 1500))).encode()]

    def loaded_by_one_replica(tenant):
        """Its adapter is then damaged, so a request that reaches another replica gets version 1."""
        models[tenant].promote(2)
        key = Keys(store, tenant).create("").key
        target = Target(f"{server.url}/v1/tenants/{tenant}/models/forms/predict", key)
        assert target.each(bodies)[0].json()["version"] == 2
        (models[tenant].folder_of(2) / ADAPTER_FILE).write_bytes(b"")
        return target

    with serving(store, tmp_path / "serve.log", "--max-replicas=2", "--rate=1000") as server:
        assert len(server.replicas()) == 1
        with loaded_by_one_replica("busy").loaded(bodies, callers=24) as replies:
            while not replies or replies[-1].json().get("version") == 2:
                time.sleep(0.5)
        assert {one.status for one in replies} == {200}
        assert len(server.replicas()) == 2
        for target in map(loaded_by_one_replica, quiet):
            assert {one.json()["version"] for one in target.each(bodies * 4)} == {2}

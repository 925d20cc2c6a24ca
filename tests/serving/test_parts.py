"""The server's own logic, without Ray."""

import asyncio
from contextlib import ExitStack, suppress

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from doctta_platform.cluster.capacity import Node
from doctta_platform.errors import DamagedError, UserError
from doctta_platform.serving.http.admission import Admission
from doctta_platform.serving.http.app import build_app
from doctta_platform.serving.http.gateway import Gateway, Site
from doctta_platform.serving.http.ttl_cache import TtlCache
from doctta_platform.serving.messages import PredictRequest, PredictResponse, Served
from doctta_platform.serving.problems import RefusedError
from doctta_platform.serving.replica.engine import Engine
from doctta_platform.serving.sizing import Sizing, size
from doctta_platform.specs.serving import ServeSettings
from support.forms import document_of


@given(st.lists(st.sampled_from("abc"), max_size=300))
def test_however_three_tenants_flood_a_fourth_finds_a_place(arrivals):
    admission = Admission(rate=1000, capacity=64)
    with ExitStack() as held:
        for tenant in arrivals:
            with suppress(RefusedError):
                held.enter_context(admission.admitted(tenant))
        held.enter_context(admission.admitted("newcomer"))
        assert admission.taken <= 64
    assert admission.taken == 0


def statuses(store, settings, *requests):
    """Each request is a host and its headers."""
    app = build_app(Gateway(Site(store, settings, 64, "laptop", None, None), replicas=None))

    async def in_turn():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as http:
            return [
                await http.get(f"http://{host}/v1/tenants/{tenant}/models", headers=headers)
                for host, tenant, headers in requests
            ]

    return [(one.status_code, one.headers.get("retry-after")) for one in asyncio.run(in_turn())]


def test_a_tenant_over_its_rate_gets_429_and_no_other_does(tmp_path):
    requests = [("localhost", tenant, {}) for tenant in "aab"]
    found = statuses(tmp_path, ServeSettings(auth=False, rate=0.001), *requests)
    assert found == [(200, None), (429, "1000"), (200, None)]


def test_without_keys_only_this_machines_own_pages_may_ask(tmp_path, cli):
    found = statuses(
        tmp_path,
        ServeSettings(auth=False),
        ("127.0.0.1:8000", "a", {"Origin": "http://127.0.0.1:8000"}),
        ("127.0.0.1:8000", "a", {"Origin": "https://example.org"}),
        ("rebound.example.org", "a", {}),
    )
    assert [status for status, _ in found] == [200, 403, 403]
    status, _, err = cli("serve", "--no-auth", "--host=0.0.0.0")
    assert (status, "--no-auth works on loopback only" in err) == (2, True)


def test_what_is_known_is_used_while_the_store_is_down_but_not_once_it_is_gone():
    def failing(error):
        def load():
            raise error

        return load

    async def scenario():
        remembered = TtlCache()
        assert await remembered.get("a", lambda: 1) == await remembered.get("a", lambda: 2) == 1
        assert await remembered.get("a", failing(ConnectionError()), reload=True) == 1
        with pytest.raises(UserError):
            await remembered.get("a", failing(UserError()), reload=True)
        with pytest.raises(RefusedError, match="cannot be reached"):
            await remembered.get("a", failing(ConnectionError()))

    asyncio.run(scenario())


@pytest.fixture
def asked(tmp_path, furnish):
    models = {name: furnish(tmp_path, name, name) for name in ("question", "answer")}

    def asked(tenant, version, words=10):
        served = Served.of(tenant, models[tenant], version)
        return PredictRequest(served, [(None, document_of(["total"] * words))])

    return asked


@pytest.fixture
def engine(monkeypatch):
    # It would change the allocator and the arithmetic of the tests' own process.
    monkeypatch.setattr("doctta_platform.serving.replica.engine.tune_process", lambda threads: None)
    return lambda **settings: Engine(ServeSettings(**settings), threads=1)


def test_callers_share_a_batch_and_a_tenant_waits_only_one_turn_of_a_flood(asked, engine):
    requests, finished = [asked("question", 1, 200)] * 30 + [asked("answer", 1)], []

    async def scenario(engine):
        async def send(request):
            finished.append((await engine.answer(request), request.served.tenant))

        await asyncio.gather(*map(send, requests))

    asyncio.run(scenario(engine()))
    assert [tenant for _, tenant in finished].index("answer") <= 6
    assert {answered.batch for answered, tenant in finished if tenant == "question"} == {3}


def test_a_replica_that_booked_no_gpu_uses_none_where_there_is_one(asked, engine, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    assert isinstance(asyncio.run(engine(gpus=0).answer(asked("answer", 2))), PredictResponse)


def test_adapters_share_their_source_and_the_one_used_longest_ago_is_evicted(asked, engine):
    first, second = asked("question", 2), asked("answer", 2)

    async def loaded_after_both(engine):
        for request in (first, second):
            await engine.answer(request)
        return set(engine.cache.keys())

    needed = {second.served.key, second.served.whole.key}
    assert asyncio.run(loaded_after_both(engine())) == needed | {first.served.key}
    assert asyncio.run(loaded_after_both(engine(model_megabytes=0.001))) == needed


def test_one_tenants_damaged_copy_does_not_fail_another_with_the_same_weights(asked, engine):
    damaged, sound = asked("question", 1), asked("answer", 1)
    assert damaged.served.key == sound.served.key
    (damaged.served.whole.model.folder_of(1) / "model.safetensors").write_bytes(b"")

    async def both(engine):
        return await asyncio.gather(engine.answer(damaged), engine.answer(sound))

    assert list(map(type, asyncio.run(both(engine())))) == [DamagedError, PredictResponse]


def test_callers_who_hang_up_keep_their_places_until_their_files_are_read(tmp_path):
    class Readers:
        def __init__(self):
            self.started, self.done = [], asyncio.Event()

        async def read(self, upload):
            self.started.append(upload)
            await self.done.wait()

    async def scenario(readers):
        gateway = Gateway(Site(tmp_path, ServeSettings(), 64, "laptop", None, None), readers)
        for upload in ("a1", "a2", "a3", "b1"):
            with suppress(TimeoutError):
                await asyncio.wait_for(gateway.read(upload[0], upload), 0.05)
        readers.done.set()
        await gateway.read("a", "a4")
        return readers.started

    assert asyncio.run(scenario(Readers())) == ["a1", "a2", "b1", "a4"]


def test_a_second_upload_is_refused_before_its_body_is_taken(tmp_path):
    site = Site(tmp_path, ServeSettings(auth=False), 64, "laptop", None, None)
    gateway = Gateway(site, replicas=None)

    async def scenario():
        async with (
            gateway.uploads.turn_of["a"],
            httpx.AsyncClient(transport=httpx.ASGITransport(build_app(gateway))) as http,
        ):
            urls = (f"http://localhost/v1/tenants/{tenant}/datasets/march" for tenant in "ab")
            return [(await http.post(url, data={"bad": ""})).status_code for url in urls]

    assert asyncio.run(scenario()) == [429, 422]


@pytest.mark.parametrize(
    ("settings", "nodes", "private", "expected"),
    [
        ({}, [Node(2)], True, Sizing(1, 2, 0, 0)),
        ({"max_replicas": 2}, [Node(2)], True, Sizing(2, 1, 0, 0)),
        ({}, [Node(16, 1)], True, Sizing(1, 2, 0, 1)),
        ({}, [Node(0), *[Node(8, 1)] * 8], False, Sizing(4, 2, 2, 1)),
        ({"gpus": 0.25}, [Node(0), Node(8, 1)], False, Sizing(2, 2, 2, 0.25)),
    ],
)
def test_replicas_are_fitted_to_the_hardware(settings, nodes, private, expected):
    assert size(ServeSettings(**settings), nodes, private) == expected


def test_replicas_that_can_never_fit_are_refused():
    with pytest.raises(UserError, match="need 1 CPU and 1 GPU each, but only 0 fit"):
        size(ServeSettings(gpus=1), [Node(2)], private=True)

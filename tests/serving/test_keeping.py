"""The gateway with a real store and real readers. Only the network's answer is made up."""

import asyncio
import io
import json
import threading

import httpx
import pytest
from PIL import Image

from doctta_platform.serving.http import keeper
from doctta_platform.serving.http.app import build_app
from doctta_platform.serving.http.gateway import Gateway, Site
from doctta_platform.serving.messages import PredictResponse
from doctta_platform.serving.replica.reader import UploadReader
from doctta_platform.specs.serving import ServeSettings
from doctta_platform.store.tenant import Tenant
from support.formats import pdf
from support.stores import contents

SETTINGS = ServeSettings(auth=False)
KEEP = {"dataset": "served", "days": 30}


class Replicas:
    def __init__(self):
        self.reader, self.asked = UploadReader(SETTINGS), []

    async def read(self, upload):
        return self.reader.read(upload)

    async def answer(self, request):
        self.asked += [one for _, one in request.inputs]
        result = {"request_id": f"request-{len(self.asked)}", "sheets": "pictures"}
        return PredictResponse([json.dumps(result).encode()], [], 1)


class Served:
    def __init__(self, store):
        self.tenant, self.replicas = Tenant.open(str(store), "acme"), Replicas()
        self.gateway = Gateway(Site(store, SETTINGS, 64, "laptop", None, None), self.replicas)
        self.http = httpx.AsyncClient(
            transport=httpx.ASGITransport(build_app(self.gateway)),
            base_url="http://localhost/v1/tenants/acme/",
        )

    async def predict(self, word, **more):
        body = {"words": [word], "boxes": [[0, 0, 9, 9]], **more}
        assert (await self.http.post("models/forms/predict", json=body)).status_code == 200

    async def counted(self):
        await self.gateway.keeper.flush()
        samples = self.gateway.metrics.kept.collect()[0].samples
        totals = (one for one in samples if one.name.endswith("_total") and one.value)
        return {one.labels["outcome"]: one.value for one in totals}


@pytest.fixture
def served(tmp_path, furnish):
    furnish(tmp_path / "store", "acme")
    return Served(tmp_path / "store")


def test_nothing_is_kept_until_the_tenant_asks_nor_after_it_stops(served):
    async def scenario():
        before = contents(served.tenant.store)
        await served.predict("early")
        assert await served.counted() == {}
        assert contents(served.tenant.store) == before

        assert (await served.http.put("keeping", json=KEEP)).json()["dataset"] == "served"
        for word, more in [("a", {}), ("b", {"id": "inv-7"}), ("a", {})]:
            await served.predict(word, **more)
        assert await served.counted() == {"kept": 2, "duplicate": 1}

        stopped = (await served.http.delete("keeping")).json()
        assert (stopped["dataset"], stopped["retention"]["served"]["days"]) == (None, 30)
        await served.predict("late")
        assert await served.counted() == {"kept": 2, "duplicate": 1}

    asyncio.run(scenario())
    dataset = served.tenant.datasets.existing("served")
    assert len({entry.part for entry in dataset.entries}) == 1
    assert {name: json.loads(result) for name, result in dataset.results()} == {
        "request-2": {"request_id": "request-2"},
        "inv-7": {"request_id": "request-3"},
    }


def test_a_document_whose_id_no_url_can_name_goes_by_its_request(served):
    async def scenario():
        await served.http.put("keeping", json=KEEP)
        for word, name in [("a", ""), ("b", "..")]:
            await served.predict(word, id=name)
        assert await served.counted() == {"kept": 2}

    asyncio.run(scenario())
    entries = served.tenant.datasets.existing("served").entries
    assert [entry.id for entry in entries] == ["request-1", "request-2"]


def test_a_pdfs_pages_are_drawn_after_its_answer_and_kept(served, ask):
    ask("data", "keep", "served", "--days=7", "--store", served.tenant.store, "--tenant=acme")

    async def scenario():
        file = {"file": ("march.pdf", pdf("BT /F 12 Tf 50 700 Td (Total due today) Tj ET"))}
        assert (await served.http.post("models/forms/predict", files=file)).status_code == 200
        assert await served.counted() == {"kept": 1}

    asyncio.run(scenario())
    (kept,) = served.tenant.datasets.existing("served").documents(images=True)
    width, height = Image.open(io.BytesIO(kept.document.images[0])).size
    assert (kept.document.id, width / height) == ("march", pytest.approx(0.75, abs=0.01))
    assert served.replicas.asked[0].images == ()


def test_a_store_that_hangs_and_then_fails_costs_requests_nothing(served, monkeypatch):
    may_fail, keep = threading.Event(), keeper.keep

    def hang(*_):
        may_fail.wait(60)
        raise OSError("the disk is gone")

    async def scenario():
        await served.http.put("keeping", json=KEEP)
        monkeypatch.setattr(keeper, "keep", hang)
        monkeypatch.setattr(keeper, "GATHER_SECONDS", 0)
        monkeypatch.setattr(keeper, "MOST_BYTES_A_TENANT", 2000)
        for word in "abcde":
            await served.predict(word)
        may_fail.set()
        assert await served.counted() == {"failed": 3, "dropped": 2}
        monkeypatch.setattr(keeper, "keep", keep)
        await served.predict("f")
        assert (await served.counted())["kept"] == 1

    asyncio.run(scenario())


def test_only_the_named_models_documents_are_kept(served):
    async def scenario():
        await served.http.put("keeping", json=KEEP | {"models": ["letters"]})
        await served.predict("a")
        assert await served.counted() == {}

    asyncio.run(scenario())


@pytest.mark.parametrize(
    "wrong", [["served"], ["--days=3"], ["served", "--days=0"], ["A b", "--days=3"], ["a", "--off"]]
)
def test_a_setting_that_is_incomplete_or_impossible_is_refused(cli, tmp_path, wrong):
    assert cli("data", "keep", *wrong, "--store", tmp_path)[0] == 2
    assert contents(tmp_path) == {}

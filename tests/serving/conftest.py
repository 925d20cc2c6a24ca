import shutil
import uuid
from dataclasses import replace
from functools import cache
from pathlib import Path

import httpx
import pytest
import torch

from doctta_platform.models.adapters import attach_adapter
from doctta_platform.models.tagger import Tagger
from doctta_platform.store.keys import Keys
from doctta_platform.store.models import Provenance
from doctta_platform.store.tenant import Tenant
from support.browser import chromium
from support.local_server import serving_locally
from support.reviewing import Office
from support.server import bearer, serving


@pytest.fixture(scope="session")
def released():
    """Its store has a trained model of every task."""
    return Path(__file__).parents[1] / "fixtures" / "format-2"


@pytest.fixture(scope="session")
def furnish(tmp_path_factory, source_model):
    """Gives a tenant `forms`. Version 1 serves; 2 is an adapter that calls every word `label`."""

    def furnish(store, tenant, label="header"):
        model = Tenant(store, tenant).models.named("forms")
        source = Provenance("source", "source", "job", None, {}, {}, 0, {})
        model.promote(model.publish(source_model, source).version)
        tagger = Tagger.load(source_model)
        attach_adapter(tagger.network, rank=2)
        with torch.no_grad():
            tagger.network.classifier.bias[tagger.config.tags.index(f"B-{label}")] = 100
        tagger.save_adapter(folder := tmp_path_factory.mktemp("adapter"))
        model.publish(folder, replace(source, kind="adapted", recipe=label, parent=1))
        return model

    return furnish


@pytest.fixture(scope="package")
def server(tmp_path_factory, released):
    folder = tmp_path_factory.mktemp("server")
    store = shutil.copytree(released / "store", folder / "store")
    limits = ["--max-words=2000", "--max-pages=3", "--max-megabytes=2", "--rate=150"]
    with serving(store, folder / "serve.log", "--max-replicas=1", *limits) as server:
        yield server
        family = server.family()
    assert server.process.returncode == 0
    assert not [one for one in family if one.is_running() and one.status() != "zombie"]


@pytest.fixture(scope="package")
def keys(server):
    class KeysByOwner(dict):
        def __missing__(self, owner):
            return self.setdefault(owner, Keys(server.store, owner).create("").key)

    return KeysByOwner()


@pytest.fixture(scope="package")
def client(server, keys):
    """A client of one tenant's routes, with its key."""

    def client(tenant):
        url = f"{server.url}/v1/tenants/{tenant}/"
        return httpx.Client(base_url=url, headers=bearer(keys[tenant]), timeout=120)

    return client


@pytest.fixture(scope="package")
def local(tmp_path_factory):
    """A server without Ray. Its tenant `acme` has the model `invoices`, with fields and a table."""
    store = tmp_path_factory.mktemp("local")
    items = Path(__file__).parents[1] / "fixtures" / "format-6" / "store" / "tenants" / "items"
    shutil.copytree(items, store / "tenants" / "acme")
    with serving_locally(store, max_pages=6, max_words=400) as server:
        yield server


@pytest.fixture(scope="package")
def local_key(local):
    return cache(lambda tenant: Keys(local.store, tenant).create("").key)


@pytest.fixture
def local_client(local, local_key):
    def client(tenant):
        url = f"{local.url}/v1/tenants/{tenant}/"
        return httpx.Client(base_url=url, headers=bearer(local_key(tenant)), timeout=120)

    return client


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def office(local, tmp_path):
    """A tenant of the test's own, with three documents in its dataset `inbox`."""
    return Office.open(local.store, f"office-{uuid.uuid4().hex[:8]}", tmp_path, range(1, 4))

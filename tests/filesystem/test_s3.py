"""Against a real S3 server."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from doctta_platform.documents.shards import UNLABELLED_COLUMNS, read_rows
from doctta_platform.filesystem.paths import (
    children,
    parse_path,
    read_tagged,
    remove_tree,
    swap,
    walk,
)
from doctta_platform.filesystem.s3 import S3Path
from doctta_platform.store.tenant import Tenant
from support.forms import make_form, write_form
from support.s3 import BUCKET
from support.stores import put
from support.training import pages


@contextmanager
def serving(server):
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    with server:
        yield f"http://127.0.0.1:{server.server_address[1]}"
        server.shutdown()


def test_listing_and_deleting_go_past_a_thousand_keys_and_spare_a_longer_name(s3):
    store, client = parse_path(s3.new_store()), s3.client()
    names = [f"{number:04d}" for number in range(1050)]
    for name in names:
        client.put_object(Bucket=BUCKET, Key=(store / "acme" / name).key)
    put(store / "acme-2" / "file")

    assert children(store / "acme") == names
    assert [file.name for file in walk(store / "acme")] == names
    remove_tree(store / "acme")
    assert [file.name for file in walk(store)] == ["acme-2/file"]


def test_of_racing_conditional_writes_exactly_one_wins(any_store):
    file, start = parse_path(any_store) / "pointer", threading.Barrier(4)

    def race(before, content):
        start.wait()
        return swap(file, before, content)

    with ThreadPoolExecutor(4) as threads:
        for heat in range(4):
            contents = [f"{heat}.{runner}".encode() for runner in range(4)]
            won = list(threads.map(race, [read_tagged(file)] * 4, contents))
            assert won.count(True) == 1
            assert file.read_bytes() == contents[won.index(True)]


def test_a_shard_is_read_in_ranges_and_unwanted_columns_stay_on_the_server(s3, monkeypatch):
    # Parquet's reader takes the last 64 KB for the footer, so the labels must be far larger.
    noise = random.Random(0)
    documents = [replace(one, fields={"x": noise.randbytes(20_000).hex()}) for one in pages(40)]
    dataset = Tenant.open(s3.new_store(), "acme").shard_sets.write("scans", documents)
    assert list(dataset.labelled_documents()) == documents

    fetched, read_range = [], S3Path.read_range

    def counted(path, start, end):
        fetched.append(end - start)
        return read_range(path, start, end)

    monkeypatch.setattr(S3Path, "read_range", counted)
    assert len(list(read_rows(dataset.shards, UNLABELLED_COLUMNS))) == 40
    assert 0 < sum(fetched) < dataset.shards[0].size() / 4


@pytest.mark.parametrize(
    ("store", "variables", "status", "words"),
    [
        ("s3://no-such-bucket", {}, 2, "there is no bucket no-such-bucket"),
        ("s3://doctta/x", {"AWS_SECRET_ACCESS_KEY": "wrong"}, 2, "SignatureDoesNotMatch"),
        (
            "s3://doctta/x",
            {"AWS_ENDPOINT_URL": "http://127.0.0.1:9"},
            1,
            "cannot reach s3://doctta",
        ),
        ("s3://doctta/x", {"AWS_ENDPOINT_URL": "localhost:9000"}, 2, "check AWS_ENDPOINT_URL"),
        ("s3://doctta/a/../b", {}, 2, "'..' part"),
        ("s3://not a bucket", {}, 2, "Invalid bucket name"),
        ("gs://doctta", {}, 2, "neither a folder nor s3://"),
    ],
)
def test_a_store_that_cannot_be_used_is_named(
    s3, cli, monkeypatch, store, variables, status, words
):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    found, _, err = cli("models", "list", "--store", store)
    assert (found, err.count("\n")) == (status, 1)
    assert words in err


@pytest.mark.parametrize(("setting", "asks"), [(None, False), ("false", True)])
def test_an_instances_role_is_sought_only_when_asked_for(s3, cli, monkeypatch, setting, asks):
    asked = []

    class Metadata(BaseHTTPRequestHandler):
        def refuse(self):
            asked.append(self.path)
            self.send_error(404)

        do_GET = do_PUT = refuse  # noqa: N815

    with serving(HTTPServer(("127.0.0.1", 0), Metadata)) as url:
        monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", url)
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_EC2_METADATA_DISABLED"):
            monkeypatch.delenv(name)
        if setting:
            monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", setting)
        assert "has no AWS credentials" in cli("models", "list", "--store", s3.new_store())[2]
    assert bool(asked) == asks


@pytest.fixture
def inbox(s3, tmp_path):
    """The same forms in a folder and under a prefix."""
    prefix = parse_path(s3.new_store()) / "inbox"
    for number, name in enumerate(["a.json", "sub folder/b é.json", "sub folder/c+d%20.json"]):
        file = write_form(tmp_path / "inbox" / name, make_form(number, 3))
        put(prefix / name, file.read_bytes())
    return tmp_path / "inbox", prefix


def test_data_from_a_prefix_is_what_the_same_folder_gives(inbox, ask, any_store):
    shown = []
    for tenant, source in zip("ab", inbox, strict=True):
        options = ["--store", any_store, "--tenant", tenant]
        ask("data", "add", "scans", source, *options)
        shown.append(ask("data", "show", "scans", "--documents", *options))
    assert len(ask("data", "list", "--store", any_store, "--tenant=b")) == 1
    assert "b é" in str(shown[1])
    assert shown[0] == shown[1]


def test_a_bad_or_missing_object_is_named_by_its_url(inbox, cli, tmp_path):
    prefix = inbox[1]
    put(prefix / "broken.json", b'{"form": [')
    for source, words in [(prefix, f"{prefix}/broken.json"), (prefix / "x", "no such object")]:
        status, _, err = cli("data", "add", "scans", source, "--store", tmp_path / "store")
        assert status == 2
        assert words in err

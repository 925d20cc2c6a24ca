import errno
import gc
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from doctta_platform import UserError, Workspace
from doctta_platform.admin.doctor import damage_in
from doctta_platform.filesystem import paths
from doctta_platform.filesystem.full_disk import DiskFullError
from doctta_platform.filesystem.paths import children, walk
from doctta_platform.store import storage
from doctta_platform.store.tenant import Tenant
from support.arrivals import add, arrival
from support.formats import pdf
from support.stores import contents, publish, put
from support.typed_pages import write_typed_page


@pytest.fixture
def tenant(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCTTA_STORE", str(tmp_path / "store"))
    return Tenant.open(str(tmp_path / "store"), "default")


def cut_short(file):
    put(file, file.read_bytes()[:-30])


@pytest.mark.parametrize(
    "any_store", ["folder", pytest.param("s3", marks=pytest.mark.slow)], indirect=True
)
@pytest.mark.parametrize("lost", ["shard", "manifest"])
def test_adding_a_document_again_mends_its_damaged_part(any_store, lost):
    tenant = Tenant.open(any_store, "default")
    add(tenant, "pile", arrival("a"), arrival("b", label="name"))
    folder = tenant.datasets.named("pile").folder
    cut_short(folder / next(one.name for one in walk(folder) if lost in one.name))
    with pytest.raises(UserError, match="damaged"):
        list(tenant.datasets.named("pile").documents())

    assert add(tenant, "pile", arrival("a")) == {"mended": 1}
    assert add(tenant, "pile", arrival("a"), arrival("b")) == {
        "duplicate": 1,
        "mended": 1,
        "labels lost": 1,
    }
    assert [one.document.id for one in tenant.datasets.named("pile").documents()] == ["a", "b"]


def test_a_scan_in_a_damaged_part_is_read_again_and_doctor_names_the_part(tenant, cli, write):
    scan = write("scan.pdf", pdf("BT /F 12 Tf 50 700 Td (Total due today) Tj ET"))
    cli("data", "add", "pile", scan)
    cut_short(next(tenant.folder.glob("datasets/pile/*/shard-*")))
    assert "add its documents again" in cli("data", "show", "pile", "--documents")[2]
    assert "add its documents again" in damage_in(tenant.store)[0]
    assert "0 documents added, 1 mended" in cli("data", "add", "pile", scan)[1]
    assert (cli("data", "show", "pile", "--documents")[0], damage_in(tenant.store)) == (0, [])


def test_a_damaged_split_is_written_again(tenant):
    split = tenant.shard_sets.write("own-train", [arrival("a").labelled])
    cut_short(split.shards[0])
    assert tenant.shard_sets.write("own-train", [arrival("a").labelled]).ids() == {"a"}


@pytest.mark.parametrize(
    ("command", "record"),
    [
        (["jobs", "list"], "default/jobs/bad-key/state.json"),
        (["jobs", "list", "--all"], "default/jobs/bad-key/state.json"),
        (["models", "list"], "default/models/bad/versions/1/manifest.json"),
        (["models", "list"], "default/models/bad/serving.json"),
        (["data", "list"], "default/datasets/bad/contents.json"),
        (["tenants", "list"], "bad/tenant.json"),
    ],
)
def test_a_list_names_a_damaged_record_and_shows_the_rest(tenant, cli, command, record):
    for name in ("bad", "sound"):
        cli("tenants", "create", name)
        add(tenant, name, arrival("a"))
        tenant.job(name, "key").claim("train", name, "here")
        tenant.models.named(name).promote(publish(tenant.models.named(name), name))
    cut_short(tenant.store / "tenants" / record)
    for as_json in ([], ["--json"]):
        status, out, err = cli(*command, *as_json)
        assert (status, "sound" in out, f"{record} is damaged" in err) == (1, True, True)


@pytest.mark.parametrize("command", ["predict", "import"])
def test_an_exports_broken_tokenizer_is_named_in_one_line(
    tenant, cli, source_model, tmp_path, command
):
    export = shutil.copytree(source_model, tmp_path / "export")
    cut_short(export / "tokenizer.json")
    page = write_typed_page(tmp_path / "page.json", "Total due")
    arguments = ["predict", export, page] if command == "predict" else ["models", "import", export]
    status, _, err = cli(*arguments)
    assert (status, "tokenizer.json" in err.splitlines()[-1]) == (2, True)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_full_temporary_folder_is_named_in_one_line(tenant, cli, tmp_path, monkeypatch):
    page = write_typed_page(tmp_path / "page.json", "Total due")
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: Path("/dev/full").open("r+b"))  # noqa: SIM115
    status, _, err = cli("data", "add", "pile", page)
    gc.collect(0)
    assert status == 1
    assert f"the temporary folder {tempfile.gettempdir()} is full" in err.splitlines()[-1]


@pytest.fixture
def fill_the_disk(tenant, monkeypatch):
    """From then on, a write fails unless something was removed to make room for it."""

    def fill():
        def used():
            return sum(one.size for one in walk(tenant.store))

        def flush(file):
            if used() > size:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        size = used()
        monkeypatch.setattr(paths, "_flush", flush)

    return fill


@pytest.mark.parametrize(
    ("command", "gone"),
    [
        (["tenants", "delete", "default"], ""),
        (["data", "delete", "pile"], "datasets/pile"),
        (["models", "delete", "forms", "--stop-serving"], "models/forms"),
    ],
)
def test_a_full_store_is_named_and_a_deletion_makes_room(tenant, cli, fill_the_disk, command, gone):
    add(tenant, "pile", arrival("a"))
    model = tenant.models.named("forms")
    model.promote(publish(model, "weights" * 1000))
    fill_the_disk()
    status, _, err = cli("tenants", "create", "acme")
    assert (status, f"the store at {tenant.store} is full" in err) == (1, True)
    assert cli(*command, "--yes")[0] == 0
    assert not (tenant.folder / gone).exists()


def test_a_copy_that_finds_no_room_names_the_store_and_prints_no_list(tenant, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(shutil, "copyfile", full)
    with pytest.raises(DiskFullError, match=f"^the store at {tenant.store} is full"):
        publish(tenant.models.named("forms"), "weights")


def test_a_tenant_stores_no_more_than_its_quota(tenant, cli, ask, source_model, monkeypatch):
    for wrong in ("20", "0MB", "-1GB", "lots", "1e99GB"):
        assert cli("tenants", "create", "default", f"--max-storage={wrong}")[0] == 2
    assert ask("tenants", "create", "default", "--max-storage=30 kB")["max_bytes"] == 30_000
    listings = []
    monkeypatch.setattr(storage, "walk", lambda folder: listings.append(folder) or walk(folder))
    with pytest.raises(UserError, match=r"of its quota of 30\.0 kB"):  # noqa: PT012
        for word in "abcdefghij":
            add(tenant, "pile", arrival(word))
    assert len(listings) == 1
    assert (
        20_000
        < sum(len(one) for name, one in contents(tenant.store).items() if "shard" in name)
        <= 30_000
    )
    assert "quota" in cli("models", "import", source_model)[2]
    assert children(tenant.models.folder) == []

    Workspace().delete_dataset("pile")
    assert add(tenant, "pile", arrival("a")) == {"added": 1}
    assert ask("tenants", "update", "default", "--max-storage=none")["max_bytes"] is None

"""`gc`, `doctor` and `connect`."""

import json
from dataclasses import replace

import pytest

from doctta_platform.filesystem.paths import parse_path
from doctta_platform.specs.connection import Connection
from doctta_platform.store.jobs import Conclusion
from doctta_platform.store.tenant import Tenant
from support.forms import make_form, write_form
from support.s3 import BUCKET
from support.stores import contents, fall_silent, publish, put
from support.training import pages


@pytest.fixture
def tenant(any_store, monkeypatch):
    monkeypatch.setenv("DOCTTA_STORE", any_store)
    return Tenant.open(any_store, "default")


def test_gc_removes_leftovers_and_nothing_that_is_needed(tenant, ask, tmp_path):
    ask("data", "add", "scans", write_form(tmp_path / "page.json", make_form(0, 3)))
    checked, trained, unused = (tenant.shard_sets.write("split", pages(n)) for n in (1, 2, 3))
    kept = tenant.models.named("kept")
    kept.promote(publish(kept, "old", validation=checked.fingerprint))
    kept.promote(publish(kept, "new"))
    running, failed, finished = (tenant.job(name, "key") for name in ("busy", "failed", "done"))
    running.claim("sweep", "busy", "here")
    put(tenant.models.named("busy").folder / "files" / "arriving" / "weights")
    fall_silent(fence := failed.claim("sweep", "failed", "here"), seconds=3 * 86400)
    fence.change(lambda state: replace(state, gpu_seconds=7200))
    failed.describe({}, {"train": f"split/{trained.fingerprint}"})
    finished.conclude(Conclusion("kept-source", "", 1, None, None, None))
    for job in (running, failed):
        put(job.trial_run(1).checkpoint)
    leftovers = {
        "dataset": unused.folder,
        "unpublished": put(kept.folder / "files" / "cut-short" / "weights").parent,
        "weights": put(finished.trial_run(1).checkpoint),
        "partial": put(kept.folder / ".1234.partial" / "serving.json").parent,
    }
    before = contents(tenant.store)

    assert ask("gc")["removed"] == []
    listed = ask("gc", "--older-than=0", "--dry-run")["removed"]
    assert contents(tenant.store) == before
    collected = ask("gc", "--older-than=0")
    assert collected["removed"] == listed
    assert {one["kind"]: parse_path(one["path"]) for one in listed} == leftovers
    gone = before.keys() - contents(tenant.store).keys()
    assert collected["bytes"] == sum(len(before[name]) for name in gone)
    assert ask("data", "show", "scans", "--documents")

    assert ask("gc", "--abandoned=4")["removed"] == []
    assert [one["path"] for one in ask("gc", "--abandoned=2")["removed"]] == [str(failed.folder)]
    assert ask("tenants", "usage", "default")["gpu_hours"] == 2


def test_gc_aborts_an_upload_that_was_cut_short(s3, ask):
    tenant = Tenant.open(s3.new_store(), "default")
    file = put(tenant.models.named("forms").folder / "serving.json").parent / "weights"
    s3.client().create_multipart_upload(Bucket=BUCKET, Key=file.key)
    for hours, kinds in [(1, []), (0, ["multipart"]), (0, [])]:
        removed = ask("gc", "--older-than", hours, "--store", tenant.store)["removed"]
        assert [one["kind"] for one in removed] == kinds


def test_doctor_passes_a_sound_store_and_leaves_nothing_in_it(tenant, ask):
    checks = {check["name"]: check for check in ask("doctor")}
    assert checks.keys() == {"store", "cluster", "gpu", "ocr", "detectron2"}
    assert "conditional writes" in checks["store"]["detail"]
    assert contents(tenant.store) == {}


def test_doctor_names_each_thing_that_is_broken(cli):
    status, out, _ = cli("doctor", "--store=s3://x", "--address=http://127.0.0.1:9", "--json")
    failed = {check["name"] for check in json.loads(out) if check["status"] == "failed"}
    assert (status, failed) == (1, {"store", "cluster"})


def test_a_cluster_that_does_not_answer_is_not_remembered(cli):
    status, _, err = cli("connect", "http://127.0.0.1:9")
    assert (status, Connection.saved()) == (2, None)
    assert "cannot use Ray at http://127.0.0.1:9" in err


def test_the_head_remembers_its_store_until_told_to_forget(s3, ask, write, monkeypatch, request):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(write("config/other", "").parent))
    monkeypatch.delenv("DOCTTA_STORE")
    store = s3.new_store()
    text = (request.config.rootpath / "cluster.yaml").read_text()
    file = write("cluster.yaml", text.replace("s3://EDIT-ME", store).replace("EDIT-ME", "0123"))
    remembered = {"address": "http://127.0.0.1:8265", "store": store, "preset": "gpu"}
    assert ask("connect", file, "--head") == ask("connect") == remembered
    ask("tenants", "create", "acme")
    assert Tenant.open(store, "acme").exists()
    assert ask("disconnect") == {"disconnected": True}
    assert ask("connect") is None

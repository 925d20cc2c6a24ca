"""A real S3 server behind a proxy that fails."""

import json
import os
import random
import subprocess
import sys
import time
from base64 import b64decode
from itertools import cycle, repeat

import httpx
import pytest

from doctta_platform.filesystem import outages
from doctta_platform.filesystem.outages import OUTAGES, Outages, be_impatient
from doctta_platform.filesystem.paths import parse_path, read_tagged, remove_tree, swap, walk
from doctta_platform.jobs.status import list_jobs, read_log
from doctta_platform.store.keys import Keys
from doctta_platform.store.models import Provenance
from doctta_platform.store.tenant import Tenant
from support.faulty_proxy import FAULTS, faulty_proxy
from support.forms import make_form, write_form
from support.local_server import serving_locally
from support.server import bearer, body_of, serving
from support.stores import fall_silent, put
from support.sweeps import write_job
from support.training import pages


@pytest.fixture
def proxy(s3, monkeypatch):
    monkeypatch.setattr(outages, "_LONGEST_PAUSE_SECONDS", 0.001)
    for name, value in vars(Outages()).items():
        monkeypatch.setattr(OUTAGES, name, value)
    with faulty_proxy(s3) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        yield proxy


@pytest.fixture
def folder(s3, proxy):
    return parse_path(s3.new_store())


def test_every_request_outlasts_every_kind_of_fault(proxy, folder):
    documents = pages(3)
    proxy.fail(cycle([*FAULTS, None]))
    assert swap(folder / "pointer", None, b"first")
    assert swap(folder / "pointer", read_tagged(folder / "pointer"), b"second")
    assert [(one.name, one.size) for one in walk(folder)] == [("pointer", 6)]
    remove_tree(folder)
    assert list(walk(folder)) == []

    proxy.fail(())
    stored = Tenant(folder, "acme").shard_sets.write("scans", documents)
    proxy.fail(cycle(["cut", None]))
    assert list(stored.labelled_documents()) == documents
    assert any("Range" in headers for _, _, headers in proxy.requests)


def test_a_large_file_outlasts_more_failures_than_botocore_allows(proxy, folder, tmp_path):
    content = random.Random(0).randbytes(9 * 2**20)
    (tmp_path / "sent").write_bytes(content)
    proxy.fail([None, *repeat("drop", 40)])
    (folder / "weights").upload(tmp_path / "sent")
    proxy.fail([None, *repeat("cut", 12)])
    (folder / "weights").download(tmp_path / "received")
    assert (tmp_path / "received").read_bytes() == content


def test_a_swap_that_lost_is_not_taken_for_one_whose_answer_was_lost(proxy, folder):
    put(folder / "pointer", b"theirs")
    proxy.fail(["lose"])
    assert not swap(folder / "pointer", None, b"ours")


def test_past_the_deadline_it_gives_up_and_the_next_request_does_not_wait_again(proxy, folder):
    OUTAGES.patience = 0.3
    proxy.fail(repeat(500))
    for _ in range(2):
        before = len(proxy.requests)
        with pytest.raises(OSError, match=f"{folder}/file: 500"):
            (folder / "file").read_bytes()
    assert len(proxy.requests) - before == 2


def test_a_refusal_is_not_tried_again(proxy, folder):
    proxy.fail([403])
    with pytest.raises(PermissionError):
        (folder / "file").read_bytes()


def test_a_delete_has_the_checksum_that_older_servers_demand_and_no_other(proxy, folder):
    put(folder / "file")
    remove_tree(folder)
    (headers,) = [headers for _, path, headers in proxy.requests if path.endswith("?delete")]
    assert len(b64decode(headers["Content-MD5"])) == 16
    assert not [name for name in headers if "checksum" in name.lower()]


def test_a_driver_is_not_taken_for_dead_because_the_store_was_out(proxy, folder):
    job = Tenant(folder, "acme").job_of("forms-1")
    fall_silent(job.claim("train", "forms", "here"), seconds=70)
    assert job.state().status == "failed"
    OUTAGES.latest = (time.time() - 65, time.time() - 2)
    assert job.state().is_active
    OUTAGES.latest = (time.time() - 5, time.time() - 2)
    assert job.state().status == "failed"


@pytest.fixture(params=["in this process", pytest.param("on Ray", marks=pytest.mark.ray)])
def a_server(request, folder, tmp_path):
    if request.param == "on Ray":
        return serving(folder, tmp_path / "serve.log", "--max-replicas=1")
    be_impatient()
    return serving_locally(folder)


@pytest.mark.slow
def test_a_job_and_a_server_ride_out_a_minute(
    a_server, proxy, folder, forms, tiny_encoder, source_model, tmp_path
):
    tenant, undisturbed = Tenant(folder, "acme"), Tenant(tmp_path / "store", "acme")
    model, key = tenant.models.named("served"), Keys(folder, "acme").create("").key
    source = Provenance("source", "source", "job", None, {}, {}, 0, {})
    model.promote(model.publish(source_model, source).version)
    page, form = body_of(pages(1)[0].document), write_form(tmp_path / "a.json", make_form(7, 3))
    job_file = write_job(tmp_path / "job.yaml", forms, tiny_encoder)

    def start(*arguments, store=folder):
        command = [sys.executable, "-m", "doctta_platform", *map(str, arguments), "--json"]
        options = [f"--store={store}", "--tenant=acme"]
        return subprocess.Popen([*command, *options], stdout=subprocess.PIPE, env=os.environ)

    def result_of(process):
        output, _ = process.communicate()
        assert process.returncode == 0
        return json.loads(output)

    def predicted():
        return http.post("models/served/predict", json=page).raise_for_status().json()["entities"]

    train = ["sweep", job_file, "--set=source.epochs=40", "--set=search.trials=1"]
    with (
        a_server as server,
        httpx.Client(base_url=f"{server.url}/v1/tenants/acme/", headers=bearer(key)) as http,
    ):
        http.timeout = 120
        assert (answer := predicted())
        training = start(*train)
        while "Training the" not in str([list(read_log(job)) for job in tenant.jobs()]):
            assert training.poll() is None
            time.sleep(0.5)
        (job,) = list_jobs(tenant)
        assert job.is_active

        # A request that waited out the outage would outlast this.
        http.timeout, end = 50, time.monotonic() + 60
        calm = start(*train, store=undisturbed.store)
        with proxy.outage():
            while time.monotonic() < end - 15:
                assert predicted() == answer
                refused = [
                    http.post("datasets/march", files={"file": form.read_bytes()}),
                    http.post("models/other/predict", json=page),
                    http.get("jobs"),
                ]
                assert {(one.status_code, "retry-after" in one.headers) for one in refused} == {
                    (503, True)
                }
                time.sleep(3)
            time.sleep(max(end - time.monotonic(), 0))
            assert training.poll() is None
        assert min(proxy.dealt[fault] for fault in FAULTS) > 10

        http.timeout = 120
        assert http.post("datasets/march", files={"file": form.read_bytes()}).json()["added"] == 1
        assert predicted() == answer
    result_of(training)
    (job,) = list_jobs(tenant)
    assert (job.status, job.attempt) == ("finished", 1)

    result_of(calm)
    weights = []
    for one in (tenant, undisturbed):
        with one.models.named("forms").local_copy(1) as copy:
            weights.append((copy / "model.safetensors").read_bytes())
    assert weights[0] == weights[1]

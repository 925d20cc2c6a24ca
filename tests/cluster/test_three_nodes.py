"""A head, two workers and an S3 server, used only through the command. In this order."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

from doctta_platform.filesystem.paths import parse_path, walk
from doctta_platform.store.tenant import Tenant
from support.cluster import cluster
from support.forms import make_form, write_form
from support.s3 import free_ports
from support.stores import contents
from support.sweeps import write_job

pytestmark = [pytest.mark.ray, pytest.mark.cluster]

SLOW_TRIALS = ["--set=adapt.epochs=100", "--set=search.stop_below=100"]


@pytest.fixture(scope="module")
def nodes(s3_server):
    with cluster(s3_server.environment, worker_cpus=[1, 1]) as nodes:
        yield nodes


@pytest.fixture(scope="module")
def laptop(nodes, s3_server, tmp_path_factory):
    """Runs a command on a machine that has been told of the cluster once."""
    home = tmp_path_factory.mktemp("laptop")
    variables = os.environ | nodes.environment | {"XDG_CONFIG_HOME": str(home)}
    del variables["DOCTTA_STORE"]

    def laptop(*arguments, status=0, **more):
        command = [sys.executable, "-m", "doctta_platform", *map(str, arguments), "--json"]
        done = subprocess.run(
            command, env=variables | more, cwd=home, capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done.stderr if status else json.loads(done.stdout)

    laptop("connect", nodes.url, "--store", s3_server.new_store())
    return laptop


@pytest.fixture
def store(laptop, s3):
    return parse_path(laptop("connect")["store"])


@pytest.fixture(scope="module")
def job_file(tmp_path_factory, forms, tiny_encoder):
    return write_job(tmp_path_factory.mktemp("job") / "job.yaml", forms, tiny_encoder)


def wait_for(what, is_so, *jobs):
    deadline = time.monotonic() + 300
    while not is_so():
        states = [job.state() for job in jobs]
        assert all(state.is_active for state in states), (what, states)
        assert time.monotonic() < deadline, (what, states)
        time.sleep(0.2)
    print(what, flush=True)


def test_a_request_that_the_cluster_can_never_meet_fails_at_once(laptop, job_file):
    too_many = "--set=resources.workers_per_trial=3"
    err = laptop("sweep", job_file, too_many, "--detach", "--tenant=greedy", status=2)
    assert "a trial needs 3 workers x 1 CPU, but only 2 CPUs" in err


def test_two_tenants_run_at_once_within_their_quotas(laptop, store, nodes, job_file):
    def submit(tenant, *settings):
        # Each would take the whole cluster, and for long.
        greedy = ["--set=resources.concurrent_trials=2", "--set=search.trials=200", *settings]
        view = laptop("sweep", job_file, *greedy, "--detach", "--tenant", tenant)
        return Tenant(store, tenant).job_of(view["job"])

    for tenant in ("acme", "globex"):
        laptop("tenants", "create", tenant, "--max-jobs=1", "--max-trials=1")
    acme, queued, globex = submit("acme"), submit("acme", "--set=seed=1"), submit("globex")
    jobs = acme, queued, globex
    wait_for("both finish trials", lambda: acme.trials() and globex.trials(), *jobs)
    keys = ("name", "running", "queued", "trials")
    table = [tuple(map(row.get, keys)) for row in laptop("tenants", "status")]
    assert table[:2] == [("acme", 1, 1, 1), ("globex", 1, 0, 1)]
    trainers = [process for node in nodes.workers for process in node.trainers()]
    assert len(trainers) == 2

    assert laptop("jobs", "cancel", acme.id, "--tenant=acme")["status"] == "cancelled"
    wait_for("the queued job starts", lambda: queued.state().status == "running", queued, globex)
    assert laptop("tenants", "usage", "acme")["cpu_hours"] > 0
    for tenant, job in [("acme", queued), ("globex", globex)]:
        assert laptop("tenants", "delete", tenant, "--yes")["cancelled"] == [job.id]
    wait_for("no worker is left", lambda: not any(node.trainers() for node in nodes.workers))
    assert [file.name for file in walk(store / "tenants") if "greedy/" not in file.name] == []
    for node in [nodes.head, *nodes.workers]:
        assert [*node.folder.rglob("*.safetensors"), *node.folder.rglob("*.parquet")] == []


def test_a_sweep_outlives_a_worker_node_and_then_its_driver(laptop, store, nodes, job_file, forms):
    side_by_side = "--set=resources.concurrent_trials=2"
    name = laptop("sweep", job_file, side_by_side, *SLOW_TRIALS, "--detach")["job"]
    job = Tenant(store, "default").job_of(name)

    def both_are_staffed():
        begun = [n for n in range(1, 7) if (job.trial_run(n).path / "params.json").is_file()]
        staffed = all(node.trainers() for node in nodes.workers)
        return staffed and len(begun) - 2 == len(job.trial_numbers()) > 0

    wait_for("a trial has finished, and each node has a worker", both_are_staffed, job)
    # The newer worker may still be starting, and would have no trial to lose.
    older, survivor = sorted(nodes.workers, key=lambda node: node.trainers()[0].create_time())
    time.sleep(1)
    older.kill()
    noticed = "A worker died; trial-"
    wait_for("its death is noticed", lambda: noticed.encode() in job.log(1).read_bytes(), job)

    driver = job.state().driver.pid
    assert driver in [process.pid for process in nodes.head.processes()]
    os.kill(driver, signal.SIGKILL)
    assert "its driver died" in laptop("jobs", "logs", name, "--follow", status=1)
    assert laptop("jobs", "show", name)["status"] == "failed"
    wait_for("its workers have ended", lambda: not survivor.trainers())
    records = contents(job.folder / "trials")
    finished = job.trial_numbers()
    predictions = {n: list(walk(job.trial_run(n).path)) for n in finished}
    assert 1 <= len(finished) < 6
    print(f"the driver was killed after trials {finished}")

    resumed = laptop("jobs", "resume", name)
    assert (resumed["status"], resumed["attempt"]) == ("finished", 2)
    trials = resumed["result"]["trials"]
    assert [trial["number"] for trial in trials] == [1, 2, 3, 4, 5, 6]
    assert "failed" not in {trial["status"] for trial in trials}
    assert len({str(trial["params"]) for trial in trials}) == 6
    assert contents(job.folder / "trials").items() >= records.items()
    for number, before in predictions.items():
        assert set(walk(job.trial_run(number).path)) <= set(before)

    (result,) = laptop("predict", "forms", next(forms.rglob("*.json")))
    assert result["version"] == resumed["result"]["version"]
    assert result["entities"]
    assert laptop("models", "history", "forms")[-1]["job"] == name
    print(f"it resumed, and version {result['version']} predicts")


def test_the_cluster_serves_that_model_and_takes_a_job_sent_with_a_key(laptop, store, tmp_path):
    url = laptop("serve", "--port", free_ports(1)[0])["url"]
    key, page = laptop("keys", "create")["key"], write_form(tmp_path / "a.json", make_form(99, 3))
    (served,) = laptop("predict", "forms", page, "--url", url, DOCTTA_API_KEY=key)
    assert served["tags"] == laptop("predict", "forms", page)[0]["tags"]

    laptop("data", "add", "march", page, "--url", url, DOCTTA_API_KEY=key)
    adapt = ["adapt", "forms", "--to=march", "--detach", "--url", url]
    job = Tenant(store, "default").job_of(laptop(*adapt, DOCTTA_API_KEY=key)["job"])
    assert (job.state().status, job.state().by) == ("running", f"key {key.split('.')[2]}")
    laptop("jobs", "cancel", job.id, "--url", url, DOCTTA_API_KEY=key)
    laptop("serve", "--stop")
    assert "cannot reach" in laptop("models", "list", "--url", url, status=1)

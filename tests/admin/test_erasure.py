"""Erasure among stored splits, jobs and versions that nothing had to be trained for."""

import asyncio
import io
import shutil
import signal
from dataclasses import replace
from itertools import count

import httpx
import pytest

from doctta_platform import Workspace
from doctta_platform.admin.gc import collect
from doctta_platform.data import merging
from doctta_platform.data.split_writer import SplitWriter
from doctta_platform.data.view import View
from doctta_platform.filesystem.paths import children, writing
from doctta_platform.model_ops.predicting import Asked
from doctta_platform.pipelines import bulk
from doctta_platform.readers.source import ReadOptions
from doctta_platform.serving.http import upkeep
from doctta_platform.serving.http.app import build_app
from doctta_platform.serving.http.gateway import Gateway, Site
from doctta_platform.specs.data import OwnData
from doctta_platform.specs.serving import ServeSettings
from doctta_platform.store import datasets
from doctta_platform.store.job_state import StoppedError
from doctta_platform.store.runs import RunResult, ValueMarks
from doctta_platform.store.tenant import Tenant
from doctta_platform.store.trials import Trial
from doctta_platform.tasks.metrics import Counts
from doctta_platform.tasks.predictions import Prediction, read_predictions, write_predictions
from doctta_platform.tasks.tagging import Tagging
from support.arrivals import add, arrival, merged
from support.processes import die_at_write, in_another_process
from support.searching import files_with
from support.stores import contents, fall_silent, publish, put

pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")

WORDS = ["zebra", "otter", "heron"]


@pytest.fixture
def tenant(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCTTA_STORE", str(tmp_path / "store"))
    return Tenant.open(str(tmp_path / "store"), "default")


def job_on(tenant, name, key="key", finished=True):
    """It has read the dataset as its target, and left what a job does."""
    split = tenant.shard_sets.write("own-target", tenant.datasets.named(name).documents())
    job, ids = tenant.job("forms", key), sorted(split.ids())
    fence = job.claim("train", "forms", "here")
    job.describe({"name": "forms"}, {"target": f"own-target/{split.fingerprint}"})
    with writing(job.run("source").predictions_part(0)) as file:
        write_predictions((Prediction(one, (), (), 0) for one in ids), file)
    marks = ValueMarks(expected=dict.fromkeys(ids, Counts()))
    job.record_outcome(job.run("source"), RunResult(values=marks))
    job.record_trial(Trial(1, {}, "failed", None, f"KeyError: {ids}", {}, [], 0, values=marks))
    put(
        job.result_file, b'{"format_version": 6, "trials": [{"status": "failed", "note": "zebra"}]}'
    )
    for file in (job.log(1), job.ray_log(1), job.report, job.anafora / "source/zebra/zebra.xml"):
        put(file, str(ids).encode())
    if finished:
        fence.change(lambda state: replace(state, status="finished", driver=None))
    return job, fence, split


def furnished(tenant):
    add(tenant, "pile", *(arrival(word, result=f'"{word}"') for word in WORDS))
    add(tenant, "pile", arrival("zebra", label="name"))
    job, _, split = job_on(tenant, "pile")
    model = tenant.models.named("forms")
    publish(model, "source")
    model.promote(
        publish(model, "adapted", "adapted", target=split.summary.content_fingerprint[:16])
    )
    return job, split


def assert_only_zebra_is_gone(tenant, job, split):
    assert files_with(tenant.store, "zebra") == set()
    dataset = tenant.datasets.named("pile")
    assert [one.document.id for one in dataset.documents()] == WORDS[1:]
    assert dict(dataset.results()) == {word: f'"{word}"' for word in WORDS[1:]}
    left = tenant.shard_sets.with_fingerprint(split.fingerprint)
    assert (left.ids(), left.summary.documents, left.summary.words) == ({*WORDS[1:]}, 2, 8)
    assert {one.id for one in read_predictions(job.run("source").predictions())} == {*WORDS[1:]}
    assert not dataset.contents.erasing


def remove_zebra(store, killed_at):
    die_at_write(killed_at)
    Workspace(store).remove_documents("pile", "zebra")


@pytest.mark.parametrize(
    ("any_store", "step"),
    [
        ("folder", 37),
        pytest.param("folder", 1, marks=pytest.mark.slow),
        pytest.param("s3", 3, marks=pytest.mark.slow),
    ],
    indirect=["any_store"],
)
def test_a_kill_at_any_write_leaves_what_a_rerun_or_gc_finishes(any_store, step, monkeypatch):
    monkeypatch.setattr(datasets, "_MOST_RECENT_ENTRIES", 1)
    finishers = set()
    for turn, write in enumerate(count(1, step)):
        tenant = Tenant.open(f"{any_store}/{write}", "default")
        job, split = furnished(tenant)
        status = in_another_process(remove_zebra, str(tenant.store), write)
        dataset = tenant.datasets.named("pile")
        assert [one.document.id for one in dataset.documents()][-2:] == WORDS[1:]

        has_begun = dataset.totals.documents == 2
        if has_begun and (turn % 2 or not files_with(tenant.store, "zebra")):
            collect([tenant], hours=24, abandoned_days=None, dry_run=False)
            finishers.add("gc")
        else:
            erased = Workspace(str(tenant.store)).remove_documents("pile", "zebra.json")
            assert [one.version for one in erased.learnt_by] == [2]
            finishers.add("rerun" if has_begun else "first run")
        assert_only_zebra_is_gone(tenant, job, split)
        if status == 0:
            break
        assert status == -signal.SIGKILL
    assert finishers == {"first run", "rerun", "gc"}


def test_a_running_job_holds_it_up_until_it_may_be_cancelled(tenant, cli, ask):
    add(tenant, "pile", *map(arrival, WORDS))
    add(tenant, "others", arrival("lynx"))
    (job, fence, _), (unrelated, _, _) = (
        job_on(tenant, one, one, False) for one in ("pile", "others")
    )
    unrelated.result_file.unlink()
    shutil.rmtree(unrelated.anafora)
    before = contents(tenant.store)
    status, _, err = cli("data", "remove", "pile", "zebra")
    assert (status, job.id in err, contents(tenant.store)) == (2, True, before)

    fall_silent(fence, seconds=59.5)
    assert ask("data", "remove", "pile", "zebra", "--cancel-jobs")["jobs_removed"] == [job.id]
    assert files_with(tenant.store, "zebra") == set()
    assert [one.id for one in tenant.jobs() if one.state().is_active] == [unrelated.id]
    with pytest.raises(StoppedError):
        fence.check()


def test_an_add_and_a_split_that_began_before_it_bring_nothing_back(tenant):
    add(tenant, "pile", *map(arrival, WORDS))
    early = tenant.datasets.named("pile")
    read = list(early.documents())
    put(early.folder / ".killed.partial" / "shard", b"zebra")
    put(tenant.shard_sets.folder / "own-train" / "abc" / "shard", b"zebra")
    put(tenant.folder / "work" / "predict" / "batch", b"zebra")
    Workspace().remove_documents("pile", "zebra")

    assert merged(early, arrival("zebra", label="name"))[0] is None
    split = tenant.shard_sets.write("own-target", read, lambda: early.removed_since({*WORDS}))
    assert split.ids() == {one.document.id for one in early.documents()} == {*WORDS[1:]}
    assert files_with(tenant.store, "zebra") == set()


def test_a_document_that_is_added_again_is_whole_and_makes_another_split(tenant):
    add(tenant, "pile", arrival("zebra"))
    first = job_on(tenant, "pile")[2]
    Workspace().remove_documents("pile", "zebra")
    assert [one.documents for one in Workspace().datasets()] == [0]
    assert add(tenant, "pile", arrival("zebra")) == {"added": 1}
    second = job_on(tenant, "pile", "again")[2]
    assert second.ids() == {"zebra"}
    assert second.summary.content_fingerprint != first.summary.content_fingerprint


def test_another_document_of_the_same_name_stays_in_its_split(tenant):
    add(tenant, "march", arrival("zebra", "scan"))
    add(tenant, "april", arrival("otter", "scan"))
    split = tenant.shard_sets.write("own-train", tenant.datasets.named("april").documents())
    tenant.shard_sets.write("own-train", tenant.datasets.named("march").documents())
    assert Workspace().remove_documents("march", "scan").splits == 1
    assert (split.ids(), files_with(tenant.store, "zebra")) == ({"scan"}, set())


def test_a_document_that_a_split_of_two_datasets_renamed_is_found(tenant):
    for name, word in [("march", "otter"), ("april", "zebra")]:
        add(tenant, name, arrival(word, "scan"))
    parts = [(one := tenant.datasets.named(name), one.entries) for name in ("march", "april")]
    split = SplitWriter(OwnData(), tenant, View(Tagging(), {}), []).write("target", *parts)
    assert split.ids() == {"scan", "scan~april"}
    Workspace().remove_documents("april", "scan")
    assert files_with(tenant.store, "zebra") == set()
    assert tenant.shard_sets.with_fingerprint(split.fingerprint).ids() == {"scan"}


def test_the_same_text_in_another_dataset_is_erased_or_left_only_when_asked(tenant, cli, ask):
    for name in ("march", "april", "may"):
        add(tenant, name, arrival("zebra", f"of-{name}"), arrival("otter"))
    status, _, err = cli("data", "remove", "march", "of-march")
    assert (status, "april: of-april" in err) == (2, True)
    left = ask("data", "remove", "march", "of-march", "--only-here")["still_in"]
    assert left == {"april": ["of-april"], "may": ["of-may"]}
    assert (
        "Erased from may: of-may" in cli("data", "remove", "april", "of-april", "--everywhere")[1]
    )
    assert files_with(tenant.store, "zebra") == set()


def test_another_dataset_that_is_damaged_is_named_and_can_be_left(tenant, cli, ask):
    for name in ("march", "april"):
        add(tenant, name, arrival("zebra"), arrival("otter"))
    put(tenant.shard_sets.folder / "april" / "contents.json", b"{")
    status, _, err = cli("data", "remove", "march", "zebra", "--everywhere")
    assert (status, "april/contents.json" in err, "--only-here" in err) == (2, True, True)
    assert ask("data", "remove", "march", "zebra", "--only-here")["documents"] == ["zebra"]
    assert files_with(tenant.shard_sets.folder / "march", "zebra") == set()


def test_the_jobs_that_added_or_predicted_its_file_go(tenant):
    add(tenant, "pile", *map(arrival, WORDS))
    for dataset, paths in [("pile", []), (None, ["/in/zebra.json"]), ("other", [])]:
        request = bulk.Prediction(
            "forms", 1, paths, dataset, Asked(ReadOptions()), "out.json", "json"
        )
        bulk.BulkPlan(tenant, request).save()
    assert len(Workspace().remove_documents("pile", "zebra").jobs_removed) == 2
    assert (len(tenant.jobs()), files_with(tenant.store, "zebra")) == (1, set())


def test_a_wrong_or_ambiguous_name_erases_nothing(tenant, cli):
    add(tenant, "pile", arrival("zebra", "scan"), arrival("otter", "scan"))
    before = contents(tenant.store)
    assert "no document 'lynx'" in cli("data", "remove", "pile", "scan", "lynx")[2]
    assert "by id: scan, scan~2" in cli("data", "remove", "pile", "scan.json")[2]
    assert "no dataset 'heap'" in cli("data", "delete", "heap", "--yes")[2]
    assert contents(tenant.store) == before


@pytest.mark.parametrize("damaged", [None, "contents.json", "*/shard-*"])
def test_a_dataset_is_deleted_once_confirmed_even_if_damaged(tenant, cli, monkeypatch, damaged):
    furnished(tenant)
    add(tenant, "others", arrival("lynx"))
    for file in (tenant.shard_sets.folder / "pile").glob(damaged or "nothing"):
        file.write_bytes(file.read_bytes()[:-30])
    monkeypatch.setattr("sys.stdin", io.StringIO("y\npile\n"))
    assert cli("data", "delete", "pile")[0] == 2
    status, out, _ = cli("data", "delete", "pile")
    assert (status, "forms version 2, serving" in out) == (0, True)
    assert not any(files_with(tenant.store, word) for word in WORDS)
    assert children(tenant.shard_sets.folder) == ["others", "own-target"]


@pytest.fixture
def aged(tenant, monkeypatch):
    """Long ago the server kept `zebra` and `heron`, which a person corrected; `otter` was added."""
    with monkeypatch.context() as patch:
        patch.setattr(merging, "now", lambda: "2020-01-01T00:00:00+00:00")
        add(tenant, "served", *(arrival(one, result="{}") for one in ("zebra", "heron")))
        add(tenant, "served", arrival("otter"), arrival("heron", label="name"))
    add(tenant, "served", arrival("lynx", result="{}"))
    Workspace().keep_served("served", 30)
    return lambda: [entry.id for entry in tenant.datasets.named("served").entries]


def test_gc_erases_what_has_expired_and_waits_for_a_job_that_reads_it(tenant, aged, ask):
    job, fence, _ = job_on(tenant, "served", finished=False)
    Workspace().stop_keeping()
    listed = ask("gc", "--dry-run")["removed"]
    assert ([(one["kind"], one["documents"]) for one in listed], len(aged())) == (
        [("expired", 1)],
        4,
    )
    ask("gc")
    assert aged() == ["heron", "otter", "lynx"]
    assert job.state().is_active
    assert files_with(tenant.store, "zebra")

    fence.change(lambda state: replace(state, status="finished", driver=None))
    assert [one["kind"] for one in ask("gc")["removed"]] == ["erasure"]
    assert files_with(tenant.store, "zebra") == set()
    ask("data", "keep", "served", "--days=30", "--expire-corrected")
    ask("gc")
    assert aged() == ["otter", "lynx"]


class InThisProcess:
    async def run_in_turn(self, tenant, work):
        return work()


@pytest.fixture(params=["here", pytest.param("in a process", marks=pytest.mark.slow)])
def gateway(tenant, request):
    gateway = Gateway(Site(tenant.store, ServeSettings(auth=False), 8, "laptop", None, None), None)
    if request.param == "here":
        gateway.erasures = InThisProcess()
    return gateway


def test_the_server_erases_what_has_expired(gateway, aged, monkeypatch):
    monkeypatch.setattr(upkeep, "FIRST_ROUND_SECONDS", 0)

    async def serve_a_while():
        async with (app := build_app(gateway)).router.lifespan_context(app), asyncio.timeout(120):
            while b'outcome="expired",tenant="default"} 1.0' not in gateway.metrics.text():
                await asyncio.sleep(0.05)

    asyncio.run(serve_a_while())
    assert aged() == ["heron", "otter", "lynx"]


def test_each_command_works_through_a_server(tenant, gateway, cli, ask, monkeypatch):
    app, url = build_app(gateway), "--url=http://localhost"

    def request(method, url, timeout=None, **options):
        async def send():
            async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as http:
                return await http.request(method, url, **options)

        return asyncio.run(send())

    monkeypatch.setattr(httpx, "request", request)
    job, split = furnished(tenant)
    before = contents(tenant.store)
    dry = ["data", "remove", "pile", "zebra", "--dry-run"]
    assert ask(*dry, url) == ask(*dry)
    for path, status in [("datasets/pile?dryrun=1", 422), ("models/forms", 409), ("models/x", 404)]:
        assert (
            request("DELETE", f"http://localhost/v1/tenants/default/{path}").status_code == status
        )
    assert contents(tenant.store) == before

    assert ask("data", "remove", "pile", "zebra", url)["learnt_by"][0]["version"] == 2
    assert_only_zebra_is_gone(tenant, job, split)
    assert ask("data", "delete", "pile", "--yes", url)["documents"] == ["heron", "otter"]
    assert ask("data", "keep", "served", "--days=3", url) == ask("data", "keep")
    put(job.state_file, b"{")
    status, out, err = cli("jobs", "list", "--json", url)
    assert (status, out, "jobs/forms-key/state.json is damaged" in err) == (1, "[]\n", True)
    assert ask("models", "delete", "forms", "--stop-serving", "--yes", url)["versions"] == [1, 2]
    assert children(tenant.models.folder) == children(tenant.folder / "jobs") == []

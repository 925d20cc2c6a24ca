"""`data add` and `predict` in batches give what one process gives, however they are interrupted."""

import json
import subprocess
import sys
import time
from dataclasses import replace

import psutil
import pytest
from PIL import Image

from doctta_platform import Progress, UserError, Workspace
from doctta_platform.admin.gc import collect
from doctta_platform.data import bulk_reading, merging
from doctta_platform.filesystem.paths import parse_path, remove_tree, walk
from doctta_platform.filesystem.s3 import S3Path
from doctta_platform.model_ops import predicting
from doctta_platform.store.models import Provenance
from doctta_platform.store.tenant import Tenant
from doctta_platform.store.work_folder import WorkFolder
from support.arrivals import add, arrival, merged
from support.formats import pdf
from support.forms import make_form, write_form
from support.stores import put


def text_pdf(word):
    return pdf(f"BT /F 12 Tf 60 700 Td (Invoice {word}) Tj ET", "/MediaBox [0 0 600 800]")


@pytest.fixture
def in_batches(monkeypatch):
    """From here on, even a few files go through the store in batches, on so many workers."""

    def in_batches(workers=1):
        monkeypatch.setattr("loky.cpu_count", lambda: workers)
        monkeypatch.setattr(bulk_reading, "_WORTH_SPREADING", 0)
        monkeypatch.setattr(bulk_reading, "_A_BATCH", 0.004)
        monkeypatch.setattr(predicting, "_WORTH_SPREADING", 0)

    monkeypatch.setattr(predicting, "_DOCUMENTS_A_BATCH", 3)
    return in_batches


@pytest.fixture
def forms(tmp_path):
    for number in range(8):
        write_form(tmp_path / "inbox" / f"{number}.json", make_form(number, 3))
    return tmp_path / "inbox"


@pytest.fixture
def mixed(forms, write):
    """All that makes one file's fate depend on another's."""
    Image.new("RGB", (600, 192), "white").save(forms / "1.png")
    write("inbox/again/1.json", make_form(9, 3))
    write("inbox/copy.json", make_form(2, 3))
    write("inbox/broken.json", "{")
    write("inbox/notes.txt", "These came by post.")
    write("inbox/values.csv", "file,number\na.pdf,4711\n")
    write("inbox/a.pdf", text_pdf(4711))
    write("inbox/b.pdf", text_pdf(4712))
    return forms


class Told(Progress):
    def __init__(self, stop_at=None, then=None):
        self.notes, self._stop_at, self._then = [], stop_at, then

    def note(self, text):
        self.notes.append(text)

    def advance(self, done, detail=""):
        if detail == self._stop_at:
            if not self._then:
                raise KeyboardInterrupt
            self._then()


def added(store, tenant, source, told=None, **options):
    told, opened = told or Told(), Tenant.open(str(store), tenant)
    result = Workspace(store, tenant, progress=told).add_data("pile", source, **options)
    dataset = opened.datasets.named("pile")
    entries = [replace(one, part="", added="", labelled="") for one in dataset.entries]
    assert list(walk(opened.work)) == []
    return result, told.notes, entries, list(dataset.documents(images=True))


def with_model(store, source_model):
    model = Tenant.open(str(store), "default").models.named("forms")
    source = Provenance("source", "source", "job", None, {}, {}, 0, {})
    model.promote(model.publish(source_model, source).version)
    return Workspace(store)


def without_ids(results):
    return [replace(one, request_id="") for one in results]


def test_two_workers_add_what_one_process_adds(mixed, tmp_path, in_batches):
    alone = added(tmp_path, "a", mixed, skip_bad=True)
    assert (alone[0].added, alone[0].duplicates, len(alone[0].skipped)) == (11, 1, 1)
    in_batches(workers=2)
    assert added(tmp_path, "b", mixed, skip_bad=True) == alone


def test_a_bad_file_is_named_and_leaves_no_text_behind(forms, write, tmp_path, in_batches):
    write("inbox/5.json", "{")
    in_batches()
    with pytest.raises(UserError, match=r"5\.json: not valid JSON.*--skip-bad"):
        added(tmp_path / "store", "a", forms)
    assert list(walk(tmp_path / "store")) == []


def test_an_interrupted_add_goes_on_from_its_unchanged_batches(forms, tmp_path, in_batches):
    in_batches()
    with pytest.raises(KeyboardInterrupt):
        added(tmp_path, "a", forms, Told(stop_at="5/8 files"))
    assert Workspace(tmp_path, "a").datasets() == []
    write_form(forms / "0.json", make_form(99, 3))

    resumed = added(tmp_path, "a", forms)
    assert resumed[1] == ["An earlier run has done 2 of 4 batches"]
    assert resumed[2:] == added(tmp_path, "b", forms)[2:]


def test_gc_takes_what_an_interrupted_add_left_once_it_is_old(forms, tmp_path, in_batches):
    in_batches()
    with pytest.raises(KeyboardInterrupt):
        added(tmp_path, "a", forms, Told(stop_at="5/8 files"))
    tenant = Tenant(tmp_path, "a")
    assert collect([tenant], 1, None, dry_run=False).removed == []
    assert [one.kind for one in collect([tenant], -1, None, dry_run=False).removed] == ["work"]
    assert not tenant.exists()


def test_batches_that_are_taken_away_meanwhile_are_done_again(forms, tmp_path, in_batches):
    alone = added(tmp_path, "a", forms)
    in_batches()
    told = Told("3/8 files", lambda: remove_tree(Tenant(tmp_path, "b").work))
    assert added(tmp_path, "b", forms, told) == alone


def test_a_scan_on_s3_is_fetched_once_and_one_that_is_known_is_not_read(
    s3, tmp_path, in_batches, monkeypatch
):
    prefix, fetched, download = parse_path(s3.new_store()), [], S3Path.download
    for name in ("a.pdf", "odd//b.pdf"):
        put(prefix / name, text_pdf(name[0]))
    alone = added(tmp_path, "a", str(prefix))
    in_batches()
    monkeypatch.setattr(S3Path, "download", lambda *given: fetched.append(download(*given)))
    assert added(tmp_path, "b", str(prefix)) == alone
    assert len(fetched) == 2

    monkeypatch.setattr("doctta_platform.readers.formats.scanned.read", None)
    assert added(tmp_path, "b", str(prefix))[0].duplicates == 2


def test_an_add_in_steps_is_one_change_and_equals_one_at_once(tmp_path, monkeypatch):
    words = [("a", None), ("b", None), ("c", "x"), ("a", "x"), ("b", None), ("d", None), ("c", "y")]
    arrivals, held = [arrival(word, label=label) for word, label in words], []
    for tenant, step in [(Tenant(tmp_path, "a"), 100), (Tenant(tmp_path, "b"), 2)]:
        monkeypatch.setattr(merging, "_ARRIVALS_A_STEP", step)
        add(tenant, "pile", arrival("d"))
        counts, dataset = add(tenant, "pile", *arrivals), tenant.datasets.named("pile")
        documents = sorted(dataset.documents(), key=lambda one: one.document.id)
        held.append((counts, dataset.totals, dataset.contents.revision, documents))
    assert held[0] == held[1]

    add(tenant, "pile", arrival("e"))
    before = set(walk(tenant.folder))
    monkeypatch.setattr(type(dataset), "has_changed", lambda self: False)
    assert merged(dataset, *(arrival(word) for word in "fghij"))[0] is None
    assert set(walk(tenant.folder)) == before


def test_predictions_in_batches_are_those_of_one_process(
    forms, tmp_path, source_model, in_batches, monkeypatch
):
    workspace = with_model(tmp_path, source_model)
    workspace.add_data("pile", forms)
    alone = without_ids(workspace.model("forms").predict(forms))
    assert all(one.entities for one in alone)
    in_batches()
    with pytest.raises(KeyboardInterrupt):
        Workspace(tmp_path, progress=Told("4/8 documents")).model("forms").predict(dataset="pile")
    model = Workspace(tmp_path, progress=(told := Told())).model("forms")
    assert without_ids(model.predict(dataset="pile")) == alone
    assert told.notes == ["An earlier run has done 2 of 3 batches"]

    def refused(folder, opened=WorkFolder.open):
        if folder.path.is_relative_to(tmp_path):
            raise PermissionError
        return opened(folder)

    monkeypatch.setattr(WorkFolder, "open", refused)
    assert without_ids(model.predict(forms)) == alone
    assert not Tenant(tmp_path, "default").work.exists()


def test_jobs_go_from_s3_to_s3(s3, forms, source_model, ask, cli):
    store, inbox = s3.new_store(), parse_path(s3.new_store())
    with_model(store, source_model)
    files = [put(inbox / f"{n}.json", (forms / f"{n}.json").read_bytes()) for n in range(2)]
    here = [f"--store={store}", "--address=local"]
    assert ask("data", "add", "pile", inbox, *here)["added"] == 2
    output = parse_path(s3.new_store()) / "all.jsonl"
    for source in (inbox, "pile"):
        written = ask("predict", "forms", source, "-o", output, *here)
        assert written == {"output": str(output), "documents": 2}
        results = map(json.loads, output.read_bytes().splitlines())
        assert [one["file"] for one in results] == list(map(str, files))
    jobs = ask("jobs", "list", here[0])
    assert sorted((one["command"], one["status"]) for one in jobs) == [
        (command, "finished") for command in ("add", "predict", "predict")
    ]
    assert "2 documents added" in cli("jobs", "show", "add", here[0])[1]

    for arguments, words in [
        (["data", "add", "pile", forms], "the cluster's nodes cannot reach it"),
        (["predict", "forms", inbox], "--output for its results"),
        (["predict", "forms", inbox, "-o", output, "--draw", forms], "cannot --draw"),
    ]:
        status, _, err = cli(*arguments, here[0], "--address=http://127.0.0.1:9")
        assert (status, words in err) == (2, True)


@pytest.mark.slow
def test_a_killed_command_leaves_no_worker_and_is_resumed(write, tmp_path, source_model, ask):
    for number in range(1500):
        write(f"inbox/{number:04d}.json", make_form(number, 3))
    workspace, work = with_model(tmp_path, source_model), Tenant(tmp_path, "default").work
    arguments = ["predict", "forms", tmp_path / "inbox", "-o", tmp_path / "all.jsonl"]
    command = [sys.executable, "-m", "doctta_platform", *arguments, f"--store={tmp_path}"]
    with psutil.Popen(command, stdout=subprocess.PIPE) as process:
        while len(list(walk(work))) < 10:
            assert process.poll() is None
            time.sleep(0.02)
        family = process.children(recursive=True)
        process.kill()
        # It returns once no process holds the command's output open.
        assert process.stdout.read() == b""
    assert len(family) >= 2
    assert not (tmp_path / "all.jsonl").exists()

    assert "An earlier run has done" in subprocess.run(command, capture_output=True).stderr.decode()
    results = list(map(json.loads, (tmp_path / "all.jsonl").read_text().splitlines()))
    assert [one["document"] for one in results] == [f"{number:04d}" for number in range(1500)]
    first = workspace.model("forms").predict(sorted((tmp_path / "inbox").iterdir())[:64])
    assert [[one["confidence"] for one in result["entities"]] for result in results[:64]] == [
        [one.confidence for one in result.entities] for result in first
    ]
    assert not work.exists()

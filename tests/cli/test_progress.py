"""No command waits in silence, and a Ray that will not start is one line."""

import threading

from doctta_platform import Progress, Workspace
from doctta_platform.cli import display
from doctta_platform.cluster import compat
from doctta_platform.cluster.session import ray_session
from support.forms import make_form, write_form
from support.s3 import free_ports
from support.stores import serve


class Heard(Progress):
    def __init__(self):
        self.notes, self.stages, self.shares = [], [], []

    def note(self, text):
        self.notes.append(text)

    def stage(self, name):
        self.stages.append(name)

    def advance(self, done, detail=""):
        self.shares.append(done)


def test_a_silence_is_broken_by_the_time_so_far_and_then_by_the_share_done(monkeypatch):
    monkeypatch.setattr(display, "FIRST_LINE_SECONDS", 0)
    monkeypatch.setattr(display, "_LINE_SECONDS", 0)
    lines, spoke = [], threading.Semaphore(0)
    monkeypatch.setattr(
        display.Console, "print", lambda _, text, **__: (lines.append(text), spoke.release())
    )
    with display.progress_display("Importing") as progress:
        assert spoke.acquire(timeout=60)
        progress.advance(0.25, "1/4 files")
        while "files" not in lines[-1]:
            assert spoke.acquire(timeout=60)
    assert lines[0].startswith("Importing: 0:")
    assert lines[-1] == "Importing: 25%, 1/4 files"


def test_predict_counts_its_documents(source_model, tmp_path):
    files = [write_form(tmp_path / f"{seed}.json", make_form(seed, 3)) for seed in range(4)]
    store, heard = serve(tmp_path / "store", "forms", source_model), Heard()
    Workspace(store).add_data("march", files)
    Workspace(store, progress=heard).model("forms").predict(dataset="march")
    assert (heard.stages, heard.shares) == (["Predicting"], [0.25, 0.5, 0.75, 1])


def test_train_tells_each_epochs_validation_score(tiny_backbone, tmp_path):
    files = [write_form(tmp_path / f"{seed}.json", make_form(seed, 6)) for seed in range(12)]
    workspace = Workspace(tmp_path / "store", progress=(heard := Heard()))
    workspace.add_data("forms", files)
    source = {"epochs": 3, "learning_rate": 2e-3}
    trained = workspace.train(
        "forms", settings={"backbone": tiny_backbone.model_dump(), "source": source}
    )

    epochs = [line for line in heard.notes if line.startswith("Epoch")]
    assert [line.partition(":")[0] for line in epochs] == [f"Epoch {n} of 3" for n in (1, 2, 3)]
    assert f"{trained.score:.1f} F1" in epochs[-1]


def failing_starts(monkeypatch, failures):
    tries = []

    def start(*_, **__):
        tries.append(1)
        if len(tries) <= failures:
            raise Exception("The current node timed out during startup. This could happen")

    monkeypatch.setattr(compat, "start_local_ray", start)
    return tries


def test_a_slow_start_of_ray_is_tried_again(monkeypatch, tmp_path):
    tries = failing_starts(monkeypatch, 2)
    with ray_session(None, tmp_path / "ray.log"):
        assert len(tries) == 3


def test_a_ray_that_never_starts_is_one_line_and_its_log_says_why(monkeypatch, tmp_path, cli):
    failing_starts(monkeypatch, 100)
    status, _, err = cli("serve", f"--port={free_ports(1)[0]}", "--log", tmp_path / "serve.log")
    assert status == 1
    assert err.splitlines()[-1].startswith("error: Ray did not start in 4 tries (The current node")
    assert "Traceback" not in err
    assert "timed out during startup" in (tmp_path / "serve.log").read_text()

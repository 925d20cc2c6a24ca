"""Whole sweeps, in process. tests/cluster/test_jobs_on_ray.py runs the same job on Ray."""

import json
import random
import re
import shutil
from pathlib import Path

import pytest
import torch
from seqeval.metrics import f1_score

from doctta_platform import Workspace
from doctta_platform.documents.boxes import BoxRepairs
from doctta_platform.methods.doctta import DocTTA
from doctta_platform.pipelines.judging import validation_pages_seen_by
from doctta_platform.pipelines.planning import plan_job
from doctta_platform.progress import Progress
from doctta_platform.readers.funsd import read_funsd
from doctta_platform.specs.loading import load_job
from doctta_platform.store.tenant import Tenant
from doctta_platform.training.worker import Worker
from support.sweeps import write_job


@pytest.fixture(scope="module")
def job(tmp_path_factory, forms, tiny_encoder):
    return write_job(tmp_path_factory.mktemp("job") / "job.yaml", forms, tiny_encoder)


@pytest.fixture(scope="module")
def run_sweep(job):
    return lambda store, *overrides: Workspace(store).sweep(
        job, preset="laptop", settings=overrides
    )


@pytest.fixture(scope="module")
def finished(tmp_path_factory, run_sweep):
    store = tmp_path_factory.mktemp("store")
    return store, run_sweep(store)


@pytest.fixture
def copied(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "copy")


def model_in(store):
    return Tenant.open(str(store), "default").models.existing("forms")


def target_files(forms):
    return sorted(forms.glob("*/annotations/*.json"))[:10]


def test_the_best_trial_becomes_the_serving_version(finished):
    store, summary = finished
    sound = [trial for trial in summary.trials if trial.status == "finished"]
    best = max(sound, key=lambda trial: trial.objective)
    assert len({str(trial.params) for trial in summary.trials}) == 6
    assert best.objective > summary.source_objective
    assert (summary.verdict, summary.best_trial, summary.version) == ("promoted", best.number, 2)

    source, adapted = (version.provenance for version in model_in(store).versions())
    assert (source.kind, adapted.kind, adapted.parent) == ("source", "adapted", 1)
    assert adapted.settings["adapt"].items() >= best.params.items()
    assert summary.reason in Path(summary.report).read_text()
    assert len(list(store.rglob("*.safetensors"))) == 2


@pytest.mark.parametrize(("version", "score"), [(1, "source"), (2, "adapted")])
def test_the_reported_scores_are_seqevals_for_what_predict_gives(
    finished, cli, forms, version, score
):
    store, summary = finished
    files = target_files(forms)
    _, out, _ = cli("predict", "forms", *files, "--version", version, "--store", store, "--json")
    true = [list(read_funsd(file, BoxRepairs()).tags) for file in files]
    expected = 100 * f1_score(true, [result["tags"] for result in json.loads(out)])
    assert getattr(summary.target, score) == pytest.approx(expected)


def test_shuffling_the_targets_labels_changes_no_weight_and_no_choice(
    finished, run_sweep, forms, tmp_path
):
    store, summary = finished
    shuffled = shutil.copytree(forms, tmp_path / "forms")
    for file in target_files(shuffled):
        form = json.loads(file.read_text())
        labels = [entity["label"] for entity in form["form"]]
        labels[-1] = "never-seen-in-the-source"
        random.Random(file.stem).shuffle(labels)
        for entity, label in zip(form["form"], labels, strict=True):
            entity["label"] = label
        file.write_text(json.dumps(form))

    # From an empty store, so this also shows that the same seed gives the same result.
    again = run_sweep(tmp_path / "store", f"data.folder={shuffled}")
    assert again.target.source < summary.target.source
    assert (again.job, again.verdict, again.reason) == (
        summary.job,
        summary.verdict,
        summary.reason,
    )
    assert [(t.params, t.objective) for t in again.trials] == [
        (t.params, t.objective) for t in summary.trials
    ]
    assert [version.files for version in model_in(tmp_path / "store").versions()] == [
        version.files for version in model_in(store).versions()
    ]


def test_a_finished_job_is_reported_again_and_does_not_undo_a_rollback(copied, finished, cli, job):
    assert cli("models", "rollback", "forms", "--store", copied)[0] == 0
    status, out, err = cli("sweep", job, "--preset", "laptop", "--store", copied)
    assert status == 0
    assert "has already finished" in err
    assert "non-commercial" in err
    assert f"source {finished[1].target.source:.1f}" in out
    assert (model_in(copied).serving(), len(model_in(copied).versions())) == (1, 2)


def test_a_later_sweep_reuses_the_source_and_failed_trials_change_nothing(copied, run_sweep):
    summary = run_sweep(copied, "adapt.learning_rate=1000", "search.trials=2")
    assert [(trial.status, trial.objective) for trial in summary.trials] == [("failed", None)] * 2
    assert (summary.verdict, summary.version, summary.target.adapted) == ("kept-source", 2, None)
    assert len(model_in(copied).versions()) == 2
    assert not (Path(summary.report).parent / "runs" / "source-training").exists()


def test_a_serving_version_that_trained_on_a_new_validation_split_is_noticed(copied, job):
    tenant = Tenant.open(str(copied), "default")
    seen = []
    for pages in (4, 7):
        spec = load_job(str(job), "laptop", [f"data.validation_pages={pages}"])
        plan = plan_job("sweep", spec, tenant, Progress())
        seen.append(validation_pages_seen_by(plan, 2))
    assert seen == [0, 3]


def short_of_memory(monkeypatch, when):
    """Adapting runs out of memory when this says so, given the trial's name and token budget."""
    adapt = Worker._adapt

    def starved(worker, item, *others):
        if when(item.run.name, worker._token_budget):
            raise torch.OutOfMemoryError
        return adapt(worker, item, *others)

    monkeypatch.setattr(Worker, "_adapt", starved)


@pytest.mark.parametrize(
    "remedy", ["a lower budget", pytest.param("jobs resume", marks=pytest.mark.slow)]
)
def test_trials_that_ran_out_of_memory_run_again(
    remedy, finished, run_sweep, tmp_path, monkeypatch, ask
):
    short_of_memory(monkeypatch, lambda name, budget: budget > 2048)
    starved = run_sweep(tmp_path)
    assert starved.verdict == "kept-source"
    assert all("lower resources.token_budget" in trial.note for trial in starved.trials)

    if remedy == "jobs resume":
        monkeypatch.undo()
        ask("jobs", "resume", starved.job, "--store", tmp_path)
    else:
        run_sweep(tmp_path, "resources.token_budget=2048")
    result = ask("jobs", "show", starved.job, "--store", tmp_path)["result"]
    assert (result["verdict"], result["version"]) == ("promoted", 2)
    # The trials drawn at random are those of the sweep that had room.
    assert [trial["objective"] for trial in result["trials"][:3]] == [
        trial.objective for trial in finished[1].trials[:3]
    ]


def test_a_trial_that_still_does_not_fit_does_not_undo_a_rollback(run_sweep, tmp_path, monkeypatch):
    short_of_memory(monkeypatch, lambda name, budget: name == "trial-006")
    assert run_sweep(tmp_path).verdict == "promoted"
    model_in(tmp_path).roll_back()
    assert run_sweep(tmp_path).trials[-1].status == "failed"
    assert model_in(tmp_path).serving() == 1


def test_a_bug_in_a_trial_is_status_1_with_its_cause_and_the_job_goes_on_later(
    copied, cli, ask, job, monkeypatch
):
    command = ["sweep", job, "--preset=laptop", "--set=search.trials=1", "--set=seed=1"]
    command += ["--set=source_seed=0", "--store", copied]
    monkeypatch.setattr(DocTTA, "loss", lambda *_: {}["tags"])
    status, out, err = cli(*command)
    assert (status, out) == (1, "")
    assert "error: KeyError: 'tags'" in err
    assert "Traceback" not in err
    assert "<lambda>" in Path(re.search(r"see (\S+)\)", err)[1]).read_text()

    monkeypatch.undo()
    assert [trial["status"] for trial in ask(*command)["trials"]] == ["finished"]


@pytest.mark.parametrize("first", [1, pytest.param(4, marks=pytest.mark.slow)])
def test_more_trials_go_on_from_the_finished_ones_and_end_as_one_search_would(
    first, finished, run_sweep, tmp_path, monkeypatch
):
    run_sweep(tmp_path, f"search.trials={first}")
    adapt, adapted = Worker._adapt, []

    def noted(worker, item):
        adapted.append(int(item.run.name.removeprefix("trial-")))
        return adapt(worker, item)

    monkeypatch.setattr(Worker, "_adapt", noted)
    longer, (store, whole) = run_sweep(tmp_path), finished

    assert adapted == list(range(first + 1, 7))
    assert [(t.params, t.objective, t.target) for t in longer.trials] == [
        (t.params, t.objective, t.target) for t in whole.trials
    ]
    assert (longer.job, longer.best_trial, longer.target) == (
        whole.job,
        whole.best_trial,
        whole.target,
    )
    assert model_in(tmp_path).version(longer.version).files == model_in(store).version(2).files

"""Sweeps on a real Ray that the tests share, reached through `--address`."""

import json
import random
import shutil
from pathlib import Path

import pytest
from seqeval.metrics import f1_score

from doctta_platform.documents.boxes import BoxRepairs
from doctta_platform.pipelines.plan import SweepPlan
from doctta_platform.pipelines.preflight import prepare_data
from doctta_platform.pipelines.sweep import sweep
from doctta_platform.progress import Progress
from doctta_platform.readers.funsd import read_funsd
from doctta_platform.reports.summary import SweepSummary
from doctta_platform.specs.loading import load_job
from doctta_platform.store.tenant import Tenant
from support.sweeps import wait_for_idle_ray, write_job
from support.training import weights

pytestmark = pytest.mark.ray


@pytest.fixture(scope="module")
def job(tmp_path_factory, forms, tiny_encoder):
    return write_job(tmp_path_factory.mktemp("job") / "job.yaml", forms, tiny_encoder)


@pytest.fixture(scope="module")
def run_sweep(ray_address, job):
    def run_sweep(store, *overrides) -> SweepSummary:
        spec = load_job(str(job), "laptop", overrides)
        return sweep(spec, Tenant.open(str(store), "default"), ray_address, Progress())

    return run_sweep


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
    wait_for_idle_ray()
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
        plan = SweepPlan.of(spec, tenant, *prepare_data(spec, tenant, Progress()))
        seen.append(plan.validation_pages_seen_by(2))
    assert seen == [0, 3]


def test_two_workers_on_two_cpus_match_one(finished, run_sweep, tmp_path):
    store, alone = finished
    shared = run_sweep(tmp_path, "resources.workers_per_trial=2", "resources.concurrent_trials=4")
    assert [(t.params, t.objective, t.target) for t in shared.trials] == [
        (t.params, t.objective, t.target) for t in alone.trials
    ]
    source, one = (weights(model_in(store).verified_folder(number)) for number in (1, 2))
    two = weights(model_in(tmp_path).verified_folder(2))
    assert 0 < (two - one).norm() < 0.02 * (one - source).norm()


def test_trials_can_run_side_by_side(copied, finished, run_sweep):
    summary = run_sweep(copied, "resources.concurrent_trials=2", "search.trials=5", "name=other")
    assert [trial.number for trial in summary.trials] == [1, 2, 3, 4, 5]
    # The trials drawn at random do not depend on how many run at once.
    assert [(t.params, t.objective) for t in summary.trials[:3]] == [
        (t.params, t.objective) for t in finished[1].trials[:3]
    ]
    assert not (Path(summary.report).parent / "runs" / "source-training").exists()

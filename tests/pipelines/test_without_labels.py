"""The default method and rule: a model of tidy forms meets shaky ones."""

import random
import shutil

import pytest

from doctta_platform import Workspace
from doctta_platform.selection import evidence
from support.forms import make_form, write_form

FAST = {"adapt.learning_rate": 1e-3, "adapt.batch_size": 2}
MARCH = range(100, 160)
SWAPPED = {"question": "answer", "answer": "question"}


def add(workspace, folder, name, seeds, rename=None, shake=6):
    for seed in seeds:
        form, rng = make_form(seed, 6), random.Random(seed)
        for entity in form["form"]:
            entity["label"] = (rename or {}).get(entity["label"], entity["label"])
            for word in entity["words"]:
                moved = zip(
                    word["box"], [rng.gauss(0, shake), rng.gauss(0, shake)] * 2, strict=True
                )
                word["box"] = [max(edge + by, 0) for edge, by in moved]
        write_form(folder / name / f"{seed}.json", form)
    workspace.add_data(name, folder / name)


@pytest.fixture(scope="module", autouse=True)
def _lower_bar():
    """A model of made-up forms is too steady to gain what real pages must. test_bed.py has that."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(evidence, "FREE_CONSISTENCY", 0)
        yield


@pytest.fixture(scope="module")
def trained(tmp_path_factory, tiny_encoder):
    folder = tmp_path_factory.mktemp("trained")
    workspace = Workspace(folder / "store")
    add(workspace, folder, "forms", range(22), shake=0)
    backbone = {"encoder": str(tiny_encoder), "window_tokens": 64, "window_overlap": 16}
    source = {"epochs": 3, "learning_rate": 2e-3}
    workspace.train("forms", settings={"backbone": backbone, "source": source})
    return folder / "store"


@pytest.fixture(scope="module")
def adapted(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapted")
    workspace = Workspace(shutil.copytree(trained, folder / "store"))
    add(workspace, folder, "march", MARCH)
    return workspace, folder / "store", workspace.adapt("forms", "march", settings=FAST)


@pytest.fixture
def workspace(trained, tmp_path):
    return Workspace(shutil.copytree(trained, tmp_path / "store"))


def test_a_better_model_is_promoted_calibrated_and_its_validation_score_shown(adapted):
    workspace, _, summary = adapted
    assert (summary.method, summary.select) == ("steady", "label-free")
    assert (summary.verdict, summary.version) == ("promoted", 2)
    assert summary.target.adapted > summary.target.source
    assert summary.trials[0].objective == workspace.version("forms", 2)["metrics"]["validation_f1"]
    assert workspace.model("forms").predict(dataset="march", precision=0.9)[0].needs_review


def test_wrong_target_labels_change_nothing_and_manual_promotion_only_what_serves(
    adapted, workspace, tmp_path, ask
):
    first, _, expected = adapted
    add(workspace, tmp_path, "march", MARCH, SWAPPED)
    ask("tenants", "update", "default", "--promotion=manual", "--store", tmp_path / "store")
    summary = workspace.adapt("forms", "march", settings=FAST)
    assert summary.target.source < expected.target.source
    assert summary.trials[0].lead == expected.trials[0].lead
    assert workspace.version("forms", 2)["files"] == first.version("forms", 2)["files"]
    assert (summary.verdict, summary.version, summary.adapted_version) == ("kept-source", 1, 2)
    assert summary.reason.startswith(f"{expected.reason} This tenant promotes by hand")


@pytest.mark.slow
def test_a_search_needs_no_source_data_and_passes_over_a_ruinous_trial(workspace, tmp_path, write):
    workspace.export_model("forms", tmp_path / "export")
    workspace.import_model(tmp_path / "export", "imported")
    add(workspace, tmp_path, "march", MARCH)
    search = {"sampler": "grid", "space": {"learning_rate": [1e-3, 0.2]}}
    job = {"from_model": "imported", "data": {"target": "march"}, "search": search}
    summary = workspace.sweep(write("imported.yaml", job), settings={"adapt.batch_size": 2})
    good, ruined = sorted(summary.trials, key=lambda one: one.params["learning_rate"])
    assert (summary.source_objective, good.objective) == (None, None)
    assert (summary.verdict, summary.best_trial) == ("promoted", good.number)
    assert (ruined.target or 0) < summary.target.source < good.target


def test_reviewed_pages_are_learnt_and_the_check_set_refuses_what_they_spoil(adapted, tmp_path):
    """Here they swap two labels. The serving version is adapted, so it is a rival too."""
    workspace = Workspace(shutil.copytree(adapted[1], tmp_path / "store"))
    add(workspace, tmp_path, "wrong", range(200, 220), SWAPPED)
    add(workspace, tmp_path, "checked", range(300, 310))
    settings = FAST | {"adapt.learning_rate": 2e-3, "search.stop_below": 100}
    summary = workspace.adapt(
        "forms", "march", reviewed="wrong", check="checked", settings=settings
    )
    assert (summary.verdict, summary.version) == ("kept-source", 2)
    assert "gets worse on the check set" in summary.reason
    assert workspace.evaluate("forms", "wrong", version=summary.adapted_version).trained_on == 20

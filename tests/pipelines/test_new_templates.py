"""A model of one printed template meets another, with no labels."""

import json
import shutil
from pathlib import Path

import pytest

from doctta_platform import UserError, Workspace
from support.bills import FAST, MARCH, NEW, OWN, add_bills, bill
from support.browser import chromium


@pytest.fixture
def workspace(trained_on_bills, tmp_path):
    return Workspace(shutil.copytree(trained_on_bills[0], tmp_path / "store"))


@pytest.fixture
def adapted(adapted_to_bills):
    return Workspace(adapted_to_bills[0]), adapted_to_bills[1]


def test_training_ends_with_its_values_right(trained_on_bills):
    _, summary = trained_on_bills
    assert summary.values.f1 > 90
    assert f"scores {summary.values.f1:.1f} value F1" in summary.reason


def test_the_template_is_learnt_by_default_and_the_old_one_is_not_forgotten(adapted):
    workspace, summary = adapted
    assert (summary.method, summary.verdict, summary.version) == ("templates", "promoted", 2)
    assert summary.templates == "Found 1 template in 25 documents."
    before, after = (workspace.evaluate("bills", "unseen", version=n).values for n in (1, 2))
    assert before.f1 < 50
    assert after.f1 > 90
    assert after.documents_right > 70
    assert workspace.evaluate("bills", "bills").values.f1 > 90


def test_each_value_is_one_of_the_entities_and_the_tags_agree(adapted):
    for result in adapted[0].model("bills").predict(dataset="unseen"):
        for name, value in result.fields.items():
            entity = result.entities[value.entity]
            assert (entity.label, entity.text) == (name, value.raw)
            assert {result.tags[word][2:] for word in entity.words} == {name}
            assert value.raw not in [one.raw for one in value.alternatives]


def test_the_report_shows_the_template_with_each_fields_slot(adapted):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 390, "height": 800})
        page.goto(Path(adapted[1].report).as_uri())
        rows = [row.inner_text() for row in page.locator("#templates tr").all()]
        assert page.locator("#templates figure").count() == 1
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert page.inner_text("h1") == "The adapted model did better, and was promoted"
    for key, field in {"Total to pay": "total", "Date of issue": "date"}.items():
        assert any(key in row and field in row and "%" in row for row in rows)
    assert any("Please pay before" in row and "%" not in row for row in rows)


def test_the_targets_labels_are_scored_and_change_nothing(adapted, workspace, tmp_path):
    add_bills(workspace, tmp_path, "march", NEW, MARCH, lambda values: values | {"total": "0.01"})
    summary = workspace.adapt("bills", "march", settings=FAST)
    assert workspace.version("bills", 2)["files"] == adapted[0].version("bills", 2)["files"]
    assert summary.reason == adapted[1].reason
    scores = summary.target.values.adapted
    assert (scores.documents_right, scores.fields["total"].f1) == (0, 0)
    assert scores.fields["date"].f1 > 90
    assert summary.trials[0].value_f1 == scores.f1


def test_with_no_shift_the_source_is_kept(workspace, tmp_path):
    add_bills(workspace, tmp_path, "april", OWN, MARCH, labels=None)
    summary = workspace.adapt("bills", "april", settings=FAST | {"adapt.epochs": 1})
    assert (summary.verdict, summary.version) == ("kept-source", 1)
    assert "not clearly better" in summary.reason


def test_a_pile_too_small_to_judge_by_is_learnt_but_not_promoted(workspace, tmp_path):
    add_bills(workspace, tmp_path, "few", NEW, MARCH[:6], labels=None)
    summary = workspace.adapt("bills", "few", settings=FAST | {"adapt.epochs": 1})
    assert (summary.verdict, summary.adapted_version) == ("kept-source", 2)
    assert "too few to tell; it takes 10" in summary.reason


def test_an_export_holds_none_of_its_values_and_still_learns_the_template(workspace, tmp_path):
    workspace.export_model("bills", tmp_path / "export")
    stored = b"".join(file.read_bytes() for file in (tmp_path / "export").iterdir())
    assert not any(bill(OWN, seed)[1]["number"].encode() in stored for seed in range(24))
    assert b"Harbour" not in stored

    workspace.import_model(tmp_path / "export", "imported")
    add_bills(workspace, tmp_path, "march", NEW, MARCH, labels=None)
    assert workspace.adapt("imported", "march", settings=FAST).verdict == "promoted"
    assert workspace.evaluate("imported", "unseen").values.f1 > 90


def test_a_model_with_no_profile_or_decoder_goes_by_names_says_so_and_gets_one(workspace, tmp_path):
    workspace.export_model("bills", tmp_path / "export")
    config = json.loads((file := tmp_path / "export" / "model.json").read_bytes())
    del config["decoder"], config["profiles"]
    file.write_text(json.dumps(config))
    workspace.import_model(tmp_path / "export", "older")
    add_bills(workspace, tmp_path, "march", NEW, MARCH, labels=None)

    summary = workspace.adapt("older", "march", settings=FAST)
    assert "recognised by their names" in summary.templates
    assert workspace.evaluate("older", "unseen").values.f1 > 60
    old, new = (workspace.model("older", n).predict(dataset="unseen") for n in (1, 2))
    assert not any(one.alternatives for r in old for one in r.fields.values() if one)
    assert any(one.alternatives for r in new for one in r.fields.values() if one)


def test_a_model_without_fields_cannot_learn_templates(bench):
    with pytest.raises(UserError, match="field"):
        bench.plan("funsd", "templates")

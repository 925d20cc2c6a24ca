"""A few corrected documents mend a template that the matcher got wrong."""

import json
import shutil
from datetime import date, timedelta

import pytest

from doctta_platform import UserError, Workspace
from doctta_platform.cli.app import run
from support.bills import FAST, NEW, OTHER, add_bills

QUICK = FAST | {"adapt.epochs": 1}


def by_due_date(values):
    """This customer books a bill on the day that it falls due, which nothing on the page says."""
    return values | {"date": str(date.fromisoformat(values["date"]) + timedelta(30))}


def copy_of(store, tmp_path):
    return Workspace(shutil.copytree(store, tmp_path / "store"))


@pytest.fixture(scope="module")
def learnt(adapted_to_bills, tmp_path_factory):
    folder = tmp_path_factory.mktemp("learnt")
    workspace = copy_of(adapted_to_bills[0], folder)
    add_bills(workspace, folder, "fixed", NEW, [300], by_due_date)
    add_bills(workspace, folder, "due", NEW, range(400, 412), by_due_date)
    return workspace, workspace.learn("bills", "fixed"), folder / "store"


def test_one_correction_mends_its_whole_template(learnt):
    workspace, summary, _ = learnt
    assert (summary.verdict, summary.version) == ("promoted", 3), summary.reason
    before, after = (workspace.evaluate("bills", "due", version=n).values for n in (2, 3))
    assert before.fields["date"].f1 == 0
    assert min(one.f1 for one in after.fields.values()) > 90


def test_each_field_is_shown_before_and_after(learnt, capsys):
    _, summary, store = learnt
    shown = summary.learnt
    assert (shown.before_version, shown.taught_documents, shown.pile_documents) == (2, 1, 25)
    fields = {one.field: one for one in shown.fields}
    assert (fields["date"].taught.before, fields["date"].taught.after) == (0, 100)
    assert fields["date"].changed_documents > 22 > 3 > fields["total"].changed_documents
    assert run(["learn", "bills", "--from", "fixed", "--store", str(store)]) == 0
    assert "0 -> 100" in capsys.readouterr().out
    made = [(one["made_by"], one["dataset"]) for one in Workspace(store).versions("bills")]
    assert made[1:] == [("adapt", "march"), ("learn", "fixed")]
    assert Workspace(store).job(summary.job).kind == "learn"
    assert "0\u00a0→\u00a0100" in Workspace(store).report(summary.job).decode()


def test_corrections_stand_until_they_are_rolled_back(learnt, tmp_path, plan_of):
    workspace = copy_of(learnt[2], tmp_path)
    add_bills(workspace, tmp_path, "april", NEW, range(500, 512), labels=None)
    assert plan_of(workspace.adapt, "bills", "april").spec.data.corrected == ("fixed",)
    without = plan_of(workspace.adapt, "bills", "april", settings={"data.corrected": []})
    assert not without.splits.handed_over
    workspace.roll_back("bills")
    assert not plan_of(workspace.adapt, "bills", "april").splits.handed_over


def ids_of(shards):
    return {one.document.id for one in shards.labelled_documents(images=False)}


def test_many_are_divided_and_what_has_taught_never_checks(learnt, tmp_path, plan_of):
    workspace = copy_of(learnt[2], tmp_path)
    add_bills(workspace, tmp_path, "served", NEW, range(600, 612), by_due_date)
    add_bills(workspace, tmp_path / "lone", "served", OTHER, [700])
    add_bills(workspace, tmp_path / "rest", "served", OTHER, [100, *range(701, 705)], labels=None)
    splits = plan_of(workspace.learn, "bills", "served").splits
    taught, checked = (ids_of(splits.handed_over[one]) for one in ("reviewed", "check"))
    assert (len(taught), len(checked)) == (9, 5)
    assert {"bill-300", "bill-700"} <= taught
    assert splits.pile == ("march", "fixed", "served")
    assert {"bill-100", "bill-100~served", "bill-701"} <= ids_of(splits.target)
    assert ids_of(splits.target).isdisjoint(taught | checked)


def test_a_correction_of_one_field_with_no_pile_leaves_the_others(trained_on_bills, tmp_path):
    workspace = copy_of(trained_on_bills[0], tmp_path)
    add_bills(
        workspace, tmp_path, "fixed", NEW, [1, 2], lambda one: {"total": one["total"], "note": "ok"}
    )
    summary = workspace.learn("bills", "fixed", settings=QUICK)
    assert (summary.learnt.taught_documents, summary.target) == (2, None)
    taught = {one.field for one in summary.learnt.fields if one.taught}
    assert ("total" in taught, "note" in taught) == (True, False)


def test_a_dataset_without_corrections_is_named(adapted_to_bills):
    with pytest.raises(UserError, match="march has no corrected document"):
        Workspace(adapted_to_bills[0]).learn("bills", "march")


def test_what_is_due_has_enough_new_documents_corrections_or_drift(learnt, tmp_path):
    workspace = copy_of(learnt[2], tmp_path)

    def due(**enough):
        (found,) = workspace.adapt_due(dry_run=True, **enough)
        return found.due, found.reason

    assert due() == (False, "too little is new")
    add_bills(workspace, tmp_path / "1", "march", NEW, range(800, 812), by_due_date)
    # Nobody has handed over the labels in this pile.
    assert due() == (False, "too little is new")
    assert due(min_documents=12) == (True, "12 new documents")
    add_bills(workspace, tmp_path / "2", "march", OTHER, range(820, 830), labels=None)
    assert due() == (True, "10 documents of unknown templates")
    add_bills(workspace, tmp_path / "3", "fixed", NEW, range(830, 833), by_due_date)
    assert due()[1].startswith("3 new corrections, ")


def test_due_adapts_once_and_one_damaged_tenant_stops_no_other(learnt, tmp_path, capsys):
    workspace, store = copy_of(learnt[2], tmp_path), tmp_path / "store"
    add_bills(workspace, tmp_path, "march", OTHER, range(820, 830), labels=None)
    shutil.copytree(store / "tenants" / "default", store / "tenants" / "broken")
    (store / "tenants" / "broken" / "datasets" / "march" / "contents.json").write_text("{")
    command = ["adapt", "--due", "--json", "--store", str(store), "--set", "adapt.epochs=1"]
    assert run(command) == 1
    broken, adapted = json.loads(capsys.readouterr().out)
    assert "contents.json" in broken["error"]
    assert (adapted["due"], adapted["error"]) == (True, None)
    assert workspace.job(adapted["job"]).result["learnt"]["pile_documents"] == 35
    assert run([*command, "--tenant", "default"]) == 0
    assert not json.loads(capsys.readouterr().out)[0]["due"]

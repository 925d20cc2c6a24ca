"""Which labels a `learn` or an `adapt` is given. Each job is only planned."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from doctta_platform import UserError, Workspace
from doctta_platform.data.references import reference_datasets
from doctta_platform.store.tenant import Tenant
from support.bills import NEW, OTHER, add_bills

PAYABLES = Path(__file__).parents[1] / "fixtures" / "format-6" / "store" / "tenants" / "payables"


@pytest.fixture
def tenant(tmp_path):
    shutil.copytree(PAYABLES, tmp_path / "tenants" / "default")
    return Tenant(tmp_path, "default")


@pytest.fixture
def workspace(tenant):
    return Workspace(tenant.store)


def publish_with(tenant, **settings):
    """A version that does not serve, as after a refusal or a rollback."""
    model = tenant.models.named("bills")
    made = model.version(2).provenance
    made = replace(made, recipe=str(settings), settings=made.settings | settings)
    return model.publish(model.folder_of(2), made).version


def test_the_piles_labels_change_nothing_that_a_learn_is_given(workspace, tmp_path, plan_of, write):
    add_bills(workspace, tmp_path, "fixed", NEW, [1])
    before = plan_of(workspace.learn, "bills", "fixed")
    rows = "".join(f"{one.id},1.00\n" for one in workspace.documents("march"))
    assert workspace.add_data("march", values=write("a.csv", f"file,total\n{rows}")).relabelled
    after = plan_of(workspace.learn, "bills", "fixed")
    assert after.splits.target.fingerprint != before.splits.target.fingerprint
    assert (after.id, after.splits.handed_over) == (before.id, before.splits.handed_over)
    assert "labelled-target" not in after.demand().shards


def test_corrections_that_were_taken_back_do_not_stay_as_a_check_set(
    tenant, workspace, tmp_path, plan_of
):
    add_bills(workspace, tmp_path, "fixed", NEW, [1])
    publish_with(tenant, corrected=["fixed"], check="fixed")
    assert not plan_of(workspace.adapt, "bills", "march").splits.handed_over
    add_bills(workspace, tmp_path, "gold", NEW, [2])
    publish_with(tenant, calibrated_on="gold")
    assert plan_of(workspace.adapt, "bills", "march").splits.check_name == "gold"


def test_a_job_that_leaves_out_the_serving_versions_corrections_says_so(
    tenant, workspace, tmp_path, plan_of
):
    for seed, name in enumerate(("fixed", "more")):
        add_bills(workspace, tmp_path, name, NEW, [seed])
    workspace.promote("bills", publish_with(tenant, corrected=["fixed"]))
    plans = (plan_of(workspace.adapt, "bills", "march", reviewed=one) for one in (None, "more"))
    assert ["may undo them" in "".join(one.splits.notes) for one in plans] == [False, True]


def test_a_document_that_was_corrected_for_another_model_teaches_nothing(
    workspace, tmp_path, plan_of
):
    add_bills(workspace, tmp_path / "1", "served", OTHER, [1], lambda _: {"depot": "north"})
    with pytest.raises(UserError, match="no correction in served is of one of this model's"):
        plan_of(workspace.learn, "bills", "served")
    add_bills(workspace, tmp_path / "2", "served", NEW, [2], lambda one: one | {"remarks": "ok"})
    splits = plan_of(workspace.learn, "bills", "served").splits
    assert splits.handed_over["reviewed"].ids() == {"bill-2"}
    assert any(note.endswith("no such field: depot, remarks") for note in splits.notes)


def test_a_dataset_that_trains_or_checks_is_a_reference_until_it_is_for_corrections(
    tenant, workspace
):
    assert reference_datasets(tenant).keys() == {"bills"}
    publish_with(tenant, check="unseen")
    assert reference_datasets(tenant).keys() == {"bills", "unseen"}
    publish_with(tenant, corrected=["unseen"])
    workspace.keep_served("bills", 30)
    assert reference_datasets(tenant) == {}

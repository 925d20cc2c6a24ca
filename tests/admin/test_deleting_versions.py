from dataclasses import replace
from itertools import count

import pytest

from doctta_platform import UserError, Workspace
from doctta_platform.admin.gc import collect
from doctta_platform.filesystem.paths import children
from doctta_platform.store.jobs import Conclusion
from doctta_platform.store.tenant import Tenant
from support.processes import die_at_write, in_another_process
from support.searching import files_with
from support.stores import contents, publish

pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")


def with_versions(store):
    """2 and 3 were adapted from 1. They served in the order 1, 2, 3, 2."""
    tenant = Tenant.open(str(store), "default")
    model = tenant.models.named("forms")
    model.promote(publish(model, "first"))
    for recipe in ("second", "third"):
        model.promote(number := publish(model, recipe, "adapted"))
        fence = (job := tenant.job("forms", recipe)).claim("sweep", "forms", "here")
        job.conclude(Conclusion("promoted", "", 1, None, 1, number))
        fence.change(lambda state: replace(state, status="finished", driver=None))
    model.promote(2)
    return tenant, model


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCTTA_STORE", str(tmp_path))
    return with_versions(tmp_path)


def test_a_version_goes_with_its_job_and_its_number_is_never_used_again(stored, ask):
    tenant, model = stored
    before = contents(tenant.store)
    foreseen = ask("models", "delete", "forms", 3, "--dry-run")
    assert contents(tenant.store) == before
    assert ask("models", "delete", "forms", "--version=3") == foreseen | {"dry_run": False}
    gone = before.keys() - contents(tenant.store).keys()
    assert foreseen["bytes"] == sum(len(before[name]) for name in gone)
    assert (foreseen["jobs"], foreseen["serving"]) == (["forms-third"], 2)
    assert files_with(tenant.store, "third") == set()
    assert model.roll_back() == foreseen["rollback_to"] == 1
    assert publish(model, "fourth") == 4
    with pytest.raises(UserError, match="has been deleted"):
        model._move(lambda before: [*before.history, 3])


def test_a_version_that_anything_needs_is_refused(stored, cli, ask):
    tenant = stored[0]
    ask("models", "share", "forms", "--as=base")
    tenant.job("forms", "running").claim("sweep", "forms", "here")
    before = contents(tenant.store)
    for arguments, reason in [
        (["forms", 2], "version 2 serves"),
        (["forms", 2, "--stop-serving"], "version 2 serves"),
        (["forms", "--yes"], "version 2 serves"),
        (["forms", 1], "models unshare base"),
        (["forms", 3], "job forms-running is using"),
        (["forms", 9], "has no version 9"),
        (["base", "--yes", "--tenant=guest"], "another tenant's"),
    ]:
        status, _, err = cli("models", "delete", *arguments)
        assert (status, reason in err) == (2, True), err
    assert contents(tenant.store) == before
    ask("models", "unshare", "base")
    assert "version 2 was made from it" in cli("models", "delete", "forms", 1)[2]


def test_a_copy_of_a_shared_model_stays_for_the_others_who_took_it(stored, ask):
    ask("models", "share", "forms", "--as=base")
    models = [Tenant(stored[0].store, name).models for name in "ab"]
    for one in models:
        one.named("own").adopt(one.existing("base"), 1)
    ask("models", "delete", "own", "--yes", "--tenant=a")
    assert (models[1].named("own").verified_folder(1) / "weights").read_text() == "first"


def delete_all(store, killed_at):
    die_at_write(killed_at)
    Workspace(store).delete_model("forms", stop_serving=True)


@pytest.mark.parametrize("step", [17, pytest.param(1, marks=pytest.mark.slow)])
def test_a_kill_at_any_write_leaves_the_model_serving_or_for_gc_to_finish(tmp_path, step):
    for write in count(1, step):
        tenant, model = with_versions(tmp_path / str(write))
        status = in_another_process(delete_all, tenant.store, write)
        if model.serving():
            model.verified_folder(2)
            Workspace(tenant.store).delete_model("forms", stop_serving=True)
        collect([tenant], hours=24, abandoned_days=None, dry_run=False)
        assert [name for name in contents(tenant.folder) if not name.endswith(".lock")] == []
        assert children(tenant.folder / "jobs") == []
        if status == 0:
            break

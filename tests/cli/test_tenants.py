import io
from dataclasses import replace

import pytest

from doctta_platform import UserError, Workspace
from doctta_platform.filesystem.paths import parse_path
from doctta_platform.store.job_state import StoppedError
from doctta_platform.store.tenant import Tenant
from support.forms import make_form, write_form
from support.stores import contents, fall_silent, publish, put

HOSTILE = ["../a", "..", ".", "A", "a/", "a/models", "a\\b", "/a", "a\n", "a\0", "\x1b[2Ja", "ａ"]  # noqa: RUF001
HOSTILE += ["a%2F", "a ", "", "*", "a" * 64]


@pytest.fixture
def store(any_store, monkeypatch):
    monkeypatch.setenv("DOCTTA_STORE", any_store)
    return parse_path(any_store)


@pytest.fixture
def page(tmp_path):
    return write_form(tmp_path / "page.json", make_form(0, 3))


@pytest.fixture
def furnish(store, ask, page):
    def furnish(name):
        ask("data", "add", "scans", page, "--tenant", name)
        tenant = Tenant(store, name)
        model = tenant.models.named("forms")
        model.promote(publish(model, f"of {name}"))
        put(tenant.job("forms", "key").trial_run(1).checkpoint)
        return tenant

    return furnish


def test_a_hostile_name_reaches_nothing(store, furnish, cli, page):
    furnish("a")
    before = contents(store)
    for name in HOSTILE:
        for command in (
            ["tenants", "create", name],
            ["tenants", "delete", name, "--yes"],
            ["tenants", "usage", name],
            ["tenants", "update", name, "--max-jobs=1"],
            ["gc", f"--tenant={name}", "--older-than=0"],
            ["models", "list", f"--tenant={name}"],
            ["data", "add", "scans", page, f"--tenant={name}"],
            ["models", "share", "forms", f"--as={name}", "--tenant=a"],
            ["models", "promote", name, 1, "--tenant=b"],
            ["jobs", "cancel", name, "--tenant=b"],
        ):
            status, out, err = cli(*command)
            assert (status, out) == (2, ""), command
            assert err.removesuffix("\n").isprintable()
    assert contents(store) == before


def test_quotas_status_and_usage(store, furnish, ask, cli):
    assert ask("tenants", "create", "acme", "--max-gpus=1")["quotas"]["gpus"] == 1
    assert "exists already" in cli("tenants", "create", "acme")[2]
    changed = ask("tenants", "update", "acme", "--max-jobs=None", "--max-trials", " 3")
    assert changed["quotas"] == {"jobs": None, "trials": 3, "gpus": 1}
    for wrong in ("0", "-1", "1.5", "many", "9" * 5000):
        assert cli("tenants", "update", "acme", f"--max-jobs={wrong}")[0] == 2
    tenant = furnish("globex")
    tenant.job("forms", "key").claim("sweep", "forms", "here")

    assert [one["name"] for one in ask("tenants", "list")] == ["acme", "globex"]
    status = [(one["queued"], one["serving"], one["last_job"]) for one in ask("tenants", "status")]
    assert status == [(0, {}, None), (1, {"forms": 1}, "forms-key")]
    usage = ask("tenants", "usage", "globex")
    assert (usage["documents"], usage["pages"], usage["versions"], usage["jobs"]) == (1, 1, 1, 1)
    assert usage["bytes"] == sum(map(len, contents(tenant.folder).values()))
    for command in ("list", "status", "usage"):
        assert "globex" in cli("tenants", command)[1]


def test_who_promoted_what_is_recorded(store, ask, monkeypatch):
    model = Tenant(store, "default").models.named("forms")
    for number, user in enumerate(["release", "support"], start=1):
        monkeypatch.setenv("DOCTTA_USER", user)
        ask("models", "promote", "forms", publish(model, str(number)))
    ask("models", "rollback", "forms")
    keys = ("action", "version", "replaced", "by")
    assert [tuple(map(one.get, keys)) for one in ask("models", "history", "forms")] == [
        ("promote", 1, None, "release"),
        ("promote", 2, 1, "support"),
        ("rollback", 1, 2, "support"),
    ]


def test_a_shared_model_predicts_for_all_and_only_its_owner_can_change_it(
    store, ask, cli, page, source_model
):
    ask("models", "import", source_model, "--name=base", "--tenant=owner")
    owned = Tenant(store, "owner").models.existing("base")
    publish(owned, "private", kind="adapted")
    assert cli("predict", "base", page, "--tenant=guest")[0] == 2
    assert "share its source" in cli("models", "share", "base", 2, "--tenant=owner")[2]
    ask("models", "share", "base", "--tenant=owner")
    before = contents(store)

    tags = [ask("predict", "base", page, "--tenant", one)[0]["tags"] for one in ("guest", "owner")]
    assert tags[0] == tags[1]
    listed = ask("models", "list", "--tenant=guest")
    assert [(one["model"], one["version"], one["shared"]) for one in listed] == [("base", 1, True)]
    for change in (["promote", "base", 1], ["rollback", "base"], ["unshare", "base"]):
        assert cli("models", *change, "--tenant=guest")[0] == 2
    assert cli("models", "show", "base", 2, "--tenant=guest")[0] == 2
    assert contents(store) == before

    ask("models", "unshare", "base", "--tenant=owner")
    assert ask("models", "list", "--tenant=guest") == []


@pytest.mark.parametrize("typed", ["", "y\n", "acme-2\n"])
def test_nothing_is_deleted_without_confirmation(store, furnish, cli, monkeypatch, typed):
    furnish("acme")
    before = contents(store)
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    assert cli("tenants", "delete", "acme")[0] == 2
    assert contents(store) == before


def test_a_new_tenant_of_the_same_name_inherits_nothing(store, furnish, ask, page, monkeypatch):
    furnish("acme-2")
    others = contents(store)
    tenant = furnish("acme")
    ask("tenants", "create", "acme", "--max-jobs=7")
    ask("models", "share", "forms", "--as=base", "--tenant=acme")
    sleeper = tenant.job("forms", "key").claim("sweep", "forms", "here")
    fall_silent(sleeper)
    put(tenant.job("damaged", "key").state_file, b"{")
    begun_before = Workspace(tenant="acme")

    monkeypatch.setattr("sys.stdin", io.StringIO("acme\n"))
    assert ask("tenants", "delete", "acme")["unshared"] == ["base"]
    left = {name: one for name, one in contents(store).items() if name.startswith("tenants/")}
    assert left == others
    assert b"acme" not in b"".join(one for name, one in contents(store).items() if name not in left)

    assert ask("tenants", "create", "acme")["quotas"]["jobs"] == 2
    with pytest.raises(UserError, match="deleted meanwhile"):
        begun_before.add_data("late", page)
    for kind in ("data", "models", "jobs"):
        assert ask(kind, "list", "--tenant=acme") == []
    with pytest.raises(StoppedError):
        publish(replace(tenant.models.named("forms"), fence=sleeper), "from the past")


def test_one_tenants_damaged_files_stop_no_other(store, furnish, ask, cli):
    broken, _ = furnish("broken"), furnish("sound")
    ask("models", "share", "forms", "--as=base", "--tenant=broken")
    put(broken.models.named("forms").folder / "versions" / "1" / "manifest.json", b"{")
    put(store / "shared" / "README.md")
    assert [one["model"] for one in ask("models", "list", "--tenant=sound")] == ["forms"]
    status, out, err = cli("tenants", "usage")
    assert (status, "sound" in out, "manifest.json is damaged" in err) == (1, True, True)
    assert cli("gc")[0] == 1


def test_all_who_take_a_shared_model_hold_one_copy_which_outlives_the_offer(
    store, furnish, ask, cli
):
    furnish("owner")
    ask("models", "share", "forms", "--tenant=owner")
    models = [Tenant(store, name).models for name in "ab"]
    for one in models:
        one.named("own").promote(one.named("own").adopt(one.existing("forms"), 1).version)
    assert "another tenant's to share" in cli("models", "share", "own", "--tenant=a")[2]
    assert list(contents(store).values()).count(b"of owner") == 4

    for name in ("owner", "a"):
        ask("tenants", "delete", name, "--yes")
        ask("gc", "--older-than=0")
    assert (models[1].named("own").verified_folder(1) / "weights").read_bytes() == b"of owner"
    ask("tenants", "delete", "b", "--yes")
    ask("gc", "--older-than=0")
    assert b"of owner" not in contents(store).values()

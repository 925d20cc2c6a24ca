"""Stores that earlier releases wrote must keep opening. Add a fixture; never rewrite one.

Each is a tiny sweep over the made-up forms of `support.forms`, beside what it then predicted.
In format 2, the tenant `other-tasks` has a model and a dataset of each other task. From
format 3, the tenant `own` has added datasets, a model with fields, and an imported one. From
format 4, `own` shares that, and `guest` has an adapter over it, and a key. From
format 5, models are calibrated, and that adapter was judged by the label-free rule on a check set.
From format 6, `own`'s labels come from a CSV, with values that are glued to their keys, and
`payables` has a model with a field decoder and profiles, which learnt a new template.
`items` has one with a table and rules.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from doctta_platform import legacy
from doctta_platform.data.benchmarks.splits import write_splits
from doctta_platform.models.kinds import KINDS
from doctta_platform.pipelines.plan import Plan
from doctta_platform.pipelines.planning import cell_of
from doctta_platform.progress import Progress
from doctta_platform.specs.loading import load_job
from doctta_platform.specs.methods import SteadySettings
from doctta_platform.store.files import FORMAT_VERSION
from doctta_platform.store.jobs import Job
from doctta_platform.store.keys import Keys
from doctta_platform.store.shard_sets import ShardSet
from doctta_platform.store.tenant import Tenant

FIXTURES = Path(__file__).parent / "fixtures"
KEYED = json.loads((FIXTURES / "keyed-settings.json").read_bytes())


@pytest.fixture(params=range(1, FORMAT_VERSION + 1), ids="format-{}".format)
def released(request, tmp_path):
    return shutil.copytree(FIXTURES / f"format-{request.param}", tmp_path / "released")


@pytest.fixture
def command(ask, released):
    return lambda *arguments: ask(*arguments, "--store", released / "store")


@pytest.mark.parametrize("version", [1, 2])
def test_every_version_predicts_what_it_did(command, released, version):
    (expected,) = json.loads((released / f"predicted-by-{version}.json").read_bytes())
    (found,) = command("predict", "forms", released / "page.json", "--version", version)
    assert found["tags"] == expected["tags"]
    for entity, before in zip(found["entities"], expected["entities"], strict=True):
        assert entity == before | {"confidence": pytest.approx(before["confidence"], abs=1e-3)}


@pytest.mark.parametrize("released", [2], indirect=True)
@pytest.mark.parametrize(
    ("name", "page", "options", "labels"),
    [
        ("sroie", "receipt.txt", [], "fields"),
        ("docvqa", "ocr.json", ["--question=Date in the letter?"], "answers"),
        ("semeval-time", "report.txt", [], "spans"),
    ],
)
def test_the_other_tasks_predict_what_they_did_and_keep_their_labels(
    command, released, name, page, options, labels
):
    def essence(result):
        return result["tags"], result["fields"], [answer["words"] for answer in result["answers"]]

    (expected,) = json.loads((released / f"predicted-by-{name}.json").read_bytes())
    (found,) = command("predict", name, released / page, *options, "--tenant=other-tasks")
    assert essence(found) == essence(expected)
    (manifest,) = released.glob(f"store/tenants/other-tasks/datasets/{name}-target/*/manifest.json")
    assert getattr(next(ShardSet.open(manifest.parent).labelled_documents()), labels)


@pytest.mark.parametrize("released", range(3, FORMAT_VERSION + 1), indirect=True)
def test_a_tenants_own_datasets_and_models_give_what_they_did(command, released):
    def stored(name):
        return json.loads((released / f"{name}.json").read_bytes())

    def values(result):
        return result["tags"], {
            name: one and one["normalised"] for name, one in result["fields"].items()
        }

    assert command("data", "show", "forms", "--documents", "--tenant=own") == stored("own-forms")
    for model in ("forms", "imported"):
        found = command("predict", model, "--on", "march", "--tenant=own")
        assert list(map(values, found)) == list(map(values, stored(f"own-predicted-by-{model}")))
    assert (
        command("data", "add", "march", released / "page.json", "--tenant=own")["duplicates"] == 1
    )


@pytest.mark.parametrize("released", range(4, FORMAT_VERSION + 1), indirect=True)
def test_adapters_keys_quotas_and_jobs_give_what_they_did(command, released):
    (expected,) = json.loads((released / "guest-predicted.json").read_bytes())
    (found,) = command("predict", "mine", released / "page.json", "--version=2", "--tenant=guest")
    assert found["tags"] == expected["tags"]
    assert command("models", "show", "mine", 2, "--tenant=guest")["adapter"]
    key = json.loads((released / "guest-key.json").read_bytes())
    assert Keys(released / "store", "guest").ring().find(key["key"]).id == key["id"]
    assert command("tenants", "status", "own")[0]["quotas"]["jobs"] == 3
    assert command("jobs", "show", "forms")["result"]["verdict"] == "promoted"
    assert command("models", "history", "forms")[-1]["by"] == "tests"
    tenant = Tenant(released / "store", "guest")
    assert Plan.load(tenant, *tenant.jobs()).spec.adapt.adapter_rank == 2


@pytest.mark.parametrize("released", range(6, FORMAT_VERSION + 1), indirect=True)
def test_a_learnt_template_gives_what_it_did_and_its_source_learns_it_again(command, released):
    def values(result):
        fields = result["fields"].items()
        return {name: [one["raw"] for one in (v, *v["alternatives"])] for name, v in fields if v}

    expected = json.loads((released / "payables-predicted.json").read_bytes())
    found = command("predict", "bills", "--on", "unseen", "--tenant=payables")
    assert list(map(values, found)) == list(map(values, expected))
    assert command("models", "show", "bills", "--tenant=payables")["version"] == 2
    again = command("adapt", "bills", "--to=march", "--set=adapt.epochs=1", "--tenant=payables")
    assert again["templates"] == "Found 1 template in 15 documents."


@pytest.mark.parametrize("released", range(6, FORMAT_VERSION + 1), indirect=True)
def test_a_table_gives_the_rows_that_it_did_and_its_labelled_rows_are_whole(command, released):
    def cells(result):
        return [cell["normalised"] for row in result["tables"]["items"] for cell in row.values()]

    expected = json.loads((released / "items-predicted.json").read_bytes())
    found = command("predict", "invoices", "--on=unseen", "--tenant=items")
    assert list(map(cells, found)) == list(map(cells, expected))
    scores = command("evaluate", "invoices", "--on=unseen", "--tenant=items")["values"]["fields"]
    assert (scores["items"]["f1"], scores["items"]["support"]) == (
        100,
        len(cells(found[0]) + cells(found[1])) / 4,
    )
    fields = command("data", "show", "unseen", "--tenant=items")["fields"]
    assert fields["net"]["rules"] == ["net + tax = total"]


def test_its_versions_can_be_listed_shown_rolled_back_and_promoted(command):
    own = (one for one in command("models", "list") if not one["shared"])
    listed = [(one["version"], one["kind"], one["serving"]) for one in own]
    assert listed == [(1, "source", False), (2, "adapted", True)]
    made = [command("models", "show", "forms", number) for number in (1, 2)]
    assert [(one["made_by"], one["dataset"]) for one in made] == [
        ("train", "funsd"),
        ("sweep", "funsd"),
    ]
    assert command("models", "show", "forms")["parent"] == 1
    assert command("models", "rollback", "forms")["version"] == 1
    assert command("models", "show", "forms")["kind"] == "source"
    assert command("models", "promote", "forms", "--version", 2)["version"] == 2
    assert command("models", "show", "forms")["version"] == 2
    assert command("models", "promote", "forms", 1)["version"] == 1


def test_its_datasets_and_jobs_open_whole_even_after_gc(released, command):
    command("gc", "--older-than=0")
    tenant = released / "store" / "tenants" / "default"
    datasets = [
        ShardSet.open(file.parent) for file in sorted(tenant.glob("datasets/*/*/manifest*"))
    ]
    assert [len(list(dataset.labelled_documents())) for dataset in datasets] == [10, 16, 4]

    (job,) = map(Job, tenant.glob("jobs/*"))
    assert [trial.number for trial in job.trials()] == [1, 2, 3, 4, 5, 6]
    assert job.conclusion().verdict == "promoted"
    assert job.outcome(job.run("source")).validation_f1 == job.conclusion().source_objective


@pytest.mark.parametrize("arguments", [["--help"], ["models", "list"]], ids=" ".join)
def test_quick_commands_import_neither_torch_nor_ray(released, arguments, monkeypatch):
    monkeypatch.setenv("DOCTTA_STORE", str(released / "store"))
    python = [sys.executable, "-X", "importtime", "-m", "doctta_platform"]
    done = subprocess.run([*python, *arguments], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "ray", "transformers"}


def test_doctta_on_funsd_has_the_key_that_it_had_in_format_1(real_data, tmp_path):
    """So its source model and trials are found again."""
    as_then = ["method=doctta", "select=source-val", f"data.folder={real_data('funsd')}"]
    spec = load_job("funsd", "laptop", as_then)
    # The default has changed since, and `--set` would also take it out of the search.
    spec = spec.model_copy(
        update={"adapt": spec.adapt.model_copy(update={"diversity_weight": 1.0})}
    )
    tenant = Tenant.open(str(tmp_path), "default")
    cell = cell_of(spec, write_splits(spec.data, tenant, Progress()), KINDS["bert"])
    assert cell.job == "funsd-29ea5dab85794da6"


@pytest.mark.parametrize(("method", "released"), KEYED.items(), ids=KEYED)
def test_every_method_has_the_settings_in_its_keys_that_it_had_in_format_5(method, released):
    spec = load_job("funsd", "laptop", [f"method={method}"])
    keyed = {name: sorted(legacy.for_job_key(getattr(spec, name))) for name in released}
    assert keyed == released


def test_a_new_setting_changes_a_key_only_when_it_is_set():
    class Later(SteadySettings):
        rounds: int = 1

    assert legacy.for_job_key(Later()) == legacy.for_job_key(SteadySettings())
    assert legacy.for_job_key(Later(rounds=2)) != legacy.for_job_key(SteadySettings())

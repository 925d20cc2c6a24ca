"""The commands with `--url`, on a real Serve instance."""

import json
from pathlib import Path

import pytest
from PIL import Image

from doctta_platform import Workspace
from doctta_platform.store.tenant import Tenant
from doctta_platform.tasks.predictions import read_predictions
from support.forms import make_form, write_form
from support.invoices import COLUMNS, OWN, invoice, write_invoices
from support.stores import contents

pytestmark = pytest.mark.ray


@pytest.fixture
def key_of(keys, monkeypatch):
    return lambda tenant: monkeypatch.setenv("DOCTTA_API_KEY", keys[tenant])


@pytest.mark.slow
def test_a_tenant_uploads_adapts_a_shared_model_and_promotes_its_adapter(
    server, ask, cli, key_of, keys, tmp_path
):
    ask("models", "share", "forms", "--as=base", "--store", server.store)
    key_of("remote")
    url, scans = f"--url={server.url}", tmp_path / "scans"
    # Enough for two shards.
    files = [write_form(scans / f"{n % 2}" / f"{n}.json", make_form(n, 4)) for n in range(270)]
    assert ask("data", "add", "march", scans, url)["added"] > 260
    ask("data", "add", "march", scans)
    assert ask("data", "show", "march", "--documents", url) == ask(
        "data", "show", "march", "--documents"
    )
    (scans / "broken.json").write_text('{"form": [')
    status, _, err = cli("data", "add", "march", scans, url)
    assert (status, "error: broken.json: not valid JSON" in err) == (2, True), err

    adapt = ["adapt", "base", "--to=march", "--name=own", "--set=adapt.adapter_rank=2", url]
    adapt += ["--set=adapt.epochs=1", "--set=adapt.batch_size=32"]
    job = ask(*adapt, "--detach")["job"]
    assert "already running" in cli(*adapt)[2]
    log = ask("jobs", "logs", job, "--follow", url)
    assert "Searching" in [line["text"] for line in log]
    summary = ask(*adapt)
    assert (summary["job"], summary["adapted_version"]) == (job, 2)
    shown = [ask("jobs", "list", url), ask("jobs", "show", job, url), ask("models", "list", url)]
    ask("jobs", "report", job, "-o", tmp_path / "report.html", url)
    told = json.dumps([shown, log, summary]) + (tmp_path / "report.html").read_text()
    assert str(server.store) not in told

    for number in (1, 2):
        ask("models", "promote", "own", number, url)
    assert ask("models", "history", "own", url)[-1]["by"] == f"key {keys['remote'].split('.')[2]}"
    (found,) = ask("predict", "own", files[0], url)
    (expected,) = ask("predict", "own", files[0], "--store", server.store, "--tenant=remote")
    assert (found["version"], found["tags"], found["file"]) == (2, expected["tags"], str(files[0]))
    assert ask("models", "rollback", "own", url)["version"] == 1

    run = Tenant(server.store, "remote").job_of(job).trial_run(1)
    assert sum(1 for _ in read_predictions(run.predictions())) > 256
    stored = contents(Tenant(server.store, "remote").folder)
    assert [name.rpartition("/")[2] for name in stored if name.endswith(".safetensors")] == [
        "adapter.safetensors"
    ]
    ask("models", "unshare", "base", "--store", server.store)


def test_an_image_that_only_shares_a_texts_name_is_not_read_in_its_place(
    server, ask, key_of, write
):
    key_of("other-tasks")
    url, text = f"--url={server.url}", write("report.txt", b"It rained on 3 May 1998.")
    Image.new("L", (50, 50)).save(text.with_suffix(".png"))
    (found,) = ask("predict", "semeval-time", text, url)
    assert found["words"][:2] == ["It", "rained"]
    ask("data", "add", "reports", text, url)
    (added,) = ask("data", "show", "reports", "--documents", url)["items"]
    assert added["words"] == ["It", "rained", "on", "3", "May", "1998", "."]


@pytest.mark.parametrize(
    ("job", "settings", "words"),
    [
        ({"data": {"folder": "/etc"}}, [], "name your own datasets"),
        ({"data": {"url": "http://127.0.0.1:9/a.zip"}}, [], "name your own datasets"),
        ({"data": {"source": "a", "folder": "/etc"}}, [], "unknown key data.folder"),
        ({"data": {"source": "../../default/datasets/a"}}, [], "is not a name"),
        ({"data": {"source": "s3://bucket/a"}}, [], "is not a name"),
        ({"from_model": "../../default/models/forms"}, [], "is not a name"),
        ({"from_model": "forms", "data": {"target": "a"}}, [], "has no model 'forms'"),
        ({"data": {"source": "a"}, "backbone": {"encoder": "/etc"}}, [], "choose from"),
        ({"data": {"source": "a"}}, [{"backbone": {"encoder": "someone/code"}}], "choose from"),
        ({"data": {"source": "a"}, "when": [{"backbone": {"encoder": "."}}]}, [], "choose from"),
        ({"data": {"source": "a"}, "when": [{}] * 5000}, [], "limit of 50 cases"),
        ({"data": {"source": "a"}, "method": "os.system"}, [], "there is no method"),
        ({"data": {"source": "a"}, "tenant": "default"}, [], "unknown key tenant"),
    ],
)
def test_a_job_cannot_name_a_path_a_url_code_or_anothers_data(client, job, settings, words):
    http = client("intruder")
    answer = http.post("jobs", json={"job": job, "settings": settings})
    assert (answer.is_client_error, words in answer.json()["detail"]) == (True, True), answer.text
    assert http.get("jobs").json() == []


def test_a_wrong_key_or_url_is_one_line(server, cli, key_of, monkeypatch):
    key_of("intruder")
    for status, words, *options in [
        (2, "not for this route", server.url, "--tenant=remote"),
        (2, "not for this route", server.url, "--tenant=default"),
        (1, "cannot reach", "http://127.0.0.1:9"),
        (2, "give one like", "localhost:8000"),
        (2, "Not Found", f"{server.url}/v1"),
    ]:
        found, _, err = cli("models", "list", "--url", *options)
        assert (found, words in err, err.count("\n")) == (status, True, 1), err
    monkeypatch.delenv("DOCTTA_API_KEY")
    assert "set DOCTTA_API_KEY" in cli("jobs", "list", "--url", server.url)[2]


def test_tables_rules_and_lists_go_up_with_a_key_and_rows_come_back(
    server, ask, key_of, client, write, tmp_path
):
    stored = Path(__file__).parents[1] / "fixtures" / "format-6" / "store"
    Workspace(stored, "items").export_model("invoices", tmp_path / "exported")
    key_of("payables")
    Workspace(server.store, "payables").import_model(tmp_path / "exported", "invoices")
    url, files = f"--url={server.url}", write_invoices(tmp_path / "in", OWN, [100])
    options = f"--table=items={','.join(COLUMNS)}", "--rule=net + tax = total", url
    ask(
        "data", "add", "bills", files, f"--field=number=list:{write('known.txt', 'RE-1')}", *options
    )
    fields = ask("data", "show", "bills", url)["fields"]
    assert (fields["number"]["known"], fields["net"]["rules"]) == (["RE-1"], ["net + tax = total"])
    assert fields["items.price"]["column"] is True
    (result,) = ask("predict", "invoices", files / "invoice-100.json", "--precision=0.9", url)
    assert [row["amount"]["raw"] for row in result["tables"]["items"]] == [
        row["amount"] for row in invoice(OWN, 100)[1]
    ]
    assert list(result["needs_review"]["reasons"]) == result["needs_review"]["fields"]
    # The server reads no file of its own as a list.
    declared = json.dumps({"fields": {"number": f"list:{tmp_path / 'known.txt'}"}})
    answer = client("payables").post("datasets/bills", files={"options": (None, declared)})
    assert "cannot be read from a file here" in answer.json()["detail"]

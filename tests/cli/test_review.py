"""`review`, `models diff`, `models calibrate` and `predict --precision`. No Ray is started."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import torch

from doctta_platform.models.tagger import Tagger
from doctta_platform.store.tenant import Tenant
from support.forms import make_form
from support.stores import serve


def strange(seed):
    """Words that the model has never seen, in no column."""
    form = make_form(seed, 6)
    for number, word in enumerate(word for one in form["form"] for word in one["words"]):
        word["text"] = ["Date:", "order", "7", "ink", "to:", "page"][
            (number * seed) % 6
        ] + "x" * seed
        word["box"] = [
            left := (number * 173 * seed) % 500,
            word["box"][1],
            left + 30,
            word["box"][3],
        ]
    return form


@pytest.fixture(autouse=True)
def store(tmp_path, source_model, monkeypatch, write, ask):
    """`march` has no labels, and two strange pages among twelve. `checked` has labels."""
    folder = serve(tmp_path / "store", "forms", source_model, answer="repeated", header="text")
    monkeypatch.setenv("DOCTTA_STORE", str(folder))
    monkeypatch.chdir(tmp_path)
    forms = {f"plain-{n}": make_form(n, 6) for n in range(10)}
    forms |= {f"strange-{n}": strange(n) for n in (1, 5)}
    files = [write(f"march/{name}.json", form) for name, form in forms.items()]
    for file, form in zip(files, forms.values(), strict=True):
        words = [word for entity in form["form"] for word in entity["words"]]
        row = {"words": [one["text"] for one in words], "boxes": [one["box"] for one in words]}
        file.write_text(json.dumps(row | {"width": form["width"], "height": form["height"]}))
    ask("data", "add", "march", *files)
    labelled = [make_form(n, 6) for n in range(20, 26)] + [strange(2), strange(4)]
    ask("data", "add", "checked", *(write(f"checked/{n}.json", f) for n, f in enumerate(labelled)))
    return folder


@pytest.fixture
def headerless(store, tmp_path):
    """Version 2, which does not serve, and never says `header`."""
    model = Tenant(store, "default").models.existing("forms")
    tagger = Tagger.load(model.verified_folder(1))
    with torch.no_grad():
        tagger.network.classifier.bias[["header" in tag for tag in tagger.config.tags]] = -100
    (folder := tmp_path / "headerless").mkdir()
    tagger.save(folder)
    model.publish(folder, replace(model.version(1).provenance, recipe="other", seed=7))


def test_review_takes_the_strange_pages_first_and_other_pages_once_those_are_labelled(ask, write):
    first = ask("review", "forms", "--on", "march", "-n", 2)
    assert {one["document"] for one in first["pages"]} == {"strange-1", "strange-5"}
    tasks = json.loads(Path(first["output"]).read_bytes())
    export = write("export.json", [one | {"annotations": one["predictions"]} for one in tasks])
    assert ask("data", "add", "reviewed", export)["added"] == 2

    predicted = {one["document"]: one["tags"] for one in ask("predict", "forms", "--on", "march")}
    for item in ask("data", "show", "reviewed", "--documents")["items"]:
        assert item["tags"] == predicted[item["id"]]
    second = ask("review", "forms", "--on", "march", "-n", 2)
    assert all(one["document"].startswith("plain") for one in second["pages"])


def test_review_gives_every_page_once_if_there_are_fewer_than_wanted(ask):
    pages = ask("review", "forms", "--on", "march", "-n", 99)["pages"]
    assert len({one["document"] for one in pages}) == len(pages) == 12


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("review forms --on march -n 0", "from 1 to 1000"),
        ("review forms --on march -o .", "is a folder"),
        ("review forms --on april", "april"),
        ("models diff forms 1 9", "9"),
        ("models diff forms 1 1 1", "at most two"),
        ("models calibrate forms --on march", "has no labels"),
        ("predict forms --on march --precision 0.9", "not calibrated"),
        ("predict forms --on march --precision 0", "such as 0.95"),
        ("predict forms --on march --precision nan", "such as 0.95"),
    ],
)
def test_a_mistake_is_named(cli, command, message):
    status, out, err = cli(*command.split())
    assert (status, out) == (2, "")
    assert message in err


def test_diff_shows_what_the_newest_version_would_change(headerless, ask, cli):
    diff = ask("models", "diff", "forms", "--on", "checked")
    assert (diff["before"], diff["after"], diff["documents"]) == (1, 2, 8)
    assert diff["settings"] == [{"key": "seed", "before": 0, "after": 7}]
    counts = {label: rest for label, *rest in map(dict.values, diff["labels"])}
    assert counts["header"][0] >= 6
    assert counts["header"][1] == 0
    old, new = (ask("evaluate", "forms", "--on=checked", f"--version={n}")["score"] for n in (1, 2))
    assert diff["gain"]["value"] == pytest.approx(new - old)
    assert "  - header: " in cli("models", "diff", "forms", "--on", "march")[1]


def test_calibrating_changes_the_confidence_and_no_tag_of_an_ordinary_page(ask):
    before, error = ask("predict", "forms", "--on=march"), ask("evaluate", "forms", "--on=checked")
    made = ask("models", "calibrate", "forms", "--on", "checked")
    assert (made["version"], made["serving"]) == (2, 2)
    assert ask("models", "calibrate", "forms", "--on", "checked", "--version=1")["version"] == 2
    after = ask("predict", "forms", "--on=march")
    # On the two strange ones, the decoder that comes with it leaves a field one value.
    assert [one["tags"] for one in after[:10]] == [one["tags"] for one in before[:10]]
    assert (before[0]["calibrated"], after[0]["calibrated"]) == (False, True)
    assert ask("evaluate", "forms", "--on=checked")["ece"] < error["ece"]


def test_a_tenant_that_promotes_by_hand_keeps_its_version_after_calibrating(ask):
    assert ask("tenants", "update", "default", "--promotion=Manual")["promotion"] == "manual"
    assert ask("models", "calibrate", "forms", "--on", "checked")["serving"] == 1


def test_every_output_marks_what_is_below_the_precision(ask):
    ask("models", "calibrate", "forms", "--on", "checked")
    command = ["predict", "forms", "--on=march", "--precision=80"]
    results = ask(*command)
    doubtful = [one["confidence"] < 0.8 for result in results for one in result["entities"]]
    assert set(doubtful) == {True, False}
    assert doubtful == [
        number in result["needs_review"]["entities"]
        for result in results
        for number in range(len(result["entities"]))
    ]
    for result in results:
        fields = result["fields"].items()
        values = {name: one if isinstance(one, list) else [one] for name, one in fields}
        unsure = [n for n in values if any(not v or v["confidence"] < 0.8 for v in values[n])]
        assert result["needs_review"]["fields"] == unsure

    ask(*command, "-o", "out.csv")
    with Path("out.csv").open(encoding="utf-8-sig", newline="") as stream:
        assert [row["needs_review"] == "true" for row in csv.DictReader(stream)] == doubtful
    ask(*command, "-o", "out.parquet")
    stored = pq.read_table("out.parquet")["needs_review"].to_pylist(maps_as_pydicts="strict")
    assert stored == [result["needs_review"] for result in results]

"""Training and adapting on a tenant's own data; and the report in a real browser."""

import json
from pathlib import Path

import pytest
import torch
import yaml
from transformers import (
    AutoModelForQuestionAnswering,
    AutoModelForTokenClassification,
    AutoTokenizer,
)

from doctta_platform import Workspace
from doctta_platform.documents.tags import well_formed
from doctta_platform.reports.wording import SETTINGS
from doctta_platform.specs.methods import METHODS
from support.browser import chromium, screenshot
from support.encoders import write_tiny_encoder
from support.forms import make_form, write_form

HOSTILE = [
    "<script>document.title='run'</script>",
    "=1+1",
    '"><img/src=x>',
    "</title></svg>",
    "$\\frac$",
]
HOSTILE_LABEL = "<b>answer</b>"
SENTENCES = [
    "Ada Lovelace met Charles Babbage in London .",
    "The United Nations opened an office in Nairobi .",
    "Siemens sells German trains to Brazil and Egypt .",
    "Wolfgang Amadeus Mozart was born in Salzburg .",
]


def add_forms(workspace, folder, name, seeds, lines, rename=None):
    for seed in seeds:
        form = make_form(seed, lines)
        for entity in form["form"]:
            entity["label"] = ({"answer": HOSTILE_LABEL} | (rename or {})).get(
                entity["label"], entity["label"]
            )
        if name == "march":
            for word, text in zip(
                (w for one in form["form"] for w in one["words"]), HOSTILE, strict=False
            ):
                word["text"] = text
        write_form(folder / name / f"<i>{seed}.json", form)
    workspace.add_data(name, folder / name)


@pytest.fixture(scope="module")
def swept(tmp_path_factory, tiny_encoder):
    """The source is left half trained, so that adaptation has something to change."""
    folder = tmp_path_factory.mktemp("own")
    workspace = Workspace(folder / "store")
    add_forms(workspace, folder, "forms", range(20), lines=6)
    add_forms(workspace, folder, "march", range(100, 110), lines=3)
    job = {
        "data": {"source": "forms", "target": "march"},
        "method": "doctta",
        "backbone": {"encoder": str(tiny_encoder), "window_tokens": 64, "window_overlap": 16},
        "source": {"epochs": 1, "learning_rate": 1e-3},
        "search": {
            "trials": 4,
            "space": {
                "learning_rate": {"low": 1e-4, "high": 1e-3, "log": True},
                "batch_size": [2, 4],
            },
        },
    }
    (folder / "forms.yaml").write_text(yaml.safe_dump(job))
    return workspace, folder, workspace.sweep(folder / "forms.yaml")


@pytest.fixture(scope="module")
def report(swept):
    """The open page, and every address that it asked for."""
    with chromium() as browser:
        # The page's own policy would hide a script that got in, so it is switched off.
        page, requests = browser.new_context(bypass_csp=True).new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(Path(swept[2].report).as_uri())
        yield page, requests


def test_a_sweeps_target_scores_are_those_that_evaluate_gives(swept):
    workspace, _, summary = swept
    for version, score in (
        (1, summary.target.source),
        (summary.adapted_version, summary.target.adapted),
    ):
        assert workspace.evaluate("forms", "march", version=version).score == pytest.approx(score)
    assert workspace.evaluate("forms", "forms", version=1).trained_on in range(15, 18)


def test_the_report_opens_with_the_verdict_and_shows_each_part(swept, report):
    (workspace, _, summary), (page, requests) = swept, report
    assert requests == [page.url]
    heading = "The adapted model was not shown to be better, so it was not promoted"
    assert (summary.verdict, page.inner_text("h1")) == ("kept-source", heading)
    assert page.inner_text("h1 + p") == summary.reason
    assert page.locator("#trials tr").count() == 2 + 4
    assert page.locator("#settings svg").count() == 2
    for title in (
        "Total loss",
        "Share of pseudo-labels kept",
        "Reliability diagram",
        "Confidence histogram",
    ):
        assert page.get_by_text(title, exact=True).is_visible()

    scored = workspace.evaluate("forms", "march", version=1)
    assert f"source {scored.ece:.1f}" in page.inner_text("#scores")
    row = page.locator("#scores tr", has_text="question").first.inner_text().split()
    assert row[4] == f"{scored.labels['question'].f1:.1f}"
    results = workspace.model("forms", 1).predict(dataset="march")
    questions = sum(one.label == "question" for result in results for one in result.entities)
    assert page.locator("#mix tr", has_text="question").inner_text().split()[1] == str(questions)


def test_the_report_says_what_decided_and_explains_its_terms(swept, report):
    summary, (page, _) = swept[2], report
    header, *rows = (row.inner_text().split("\t") for row in page.locator("#decided tr").all())
    assert header == ["trial", "gain in steadiness", "outcome", "why"]
    for trial, (_, gain, outcome, why) in zip(summary.trials, rows, strict=True):
        assert (outcome, why) in [("refused", trial.objection), ("stopped", trial.note)]
        validation = trial.objective - summary.source_objective
        assert float(gain) + validation / 2 == pytest.approx(trial.lead, abs=0.051)
    assert "best" not in page.inner_text("#trials")
    # Matplotlib draws a dot with curves, and a cross with two straight lines.
    marks = page.locator("#settings svg").first.locator("[id^=PathCollection] path").all()
    assert ["C" in one.get_attribute("d") for one in marks] == [False] * len(marks) != []
    assert "A cross is" in page.inner_text("#settings")
    terms = set(page.locator("dt").all_inner_texts())
    assert terms >= {"steadiness", "lead", "learning rate", "batch size", "F1"}
    assert "ANLS" not in terms
    assert {name for method in METHODS.values() for name in method.space} <= SETTINGS.keys()


@pytest.mark.parametrize("width", [1280, 390])
def test_the_report_has_contents_and_cuts_no_score_off(report, width):
    page, _ = report
    page.set_viewport_size({"width": width, "height": 800})
    page.evaluate("scrollTo(0, 0)")
    screenshot(page, f"report-{width}")
    links = [one.get_attribute("href") for one in page.locator("nav a").all()]
    assert links == [f"#{one.get_attribute('id')}" for one in page.locator("section").all()]
    assert page.locator("#scores").bounding_box()["y"] < 2000
    edges = "cells => cells.map((one) => one.getBoundingClientRect().right)"
    assert max(page.locator("td").evaluate_all(edges)) <= width
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_report_draws_the_most_changed_pages_first(report):
    page, _ = report
    counts = [
        int(text.split()[0].replace("no", "0"))
        for text in page.locator("h3 span").all_inner_texts()
    ]
    assert counts == sorted(counts, reverse=True)
    assert counts[0] > 0
    first = page.locator("#pages details").first
    assert first.locator("figcaption").all_inner_texts() == ["Before", "After", "True"]
    assert first.locator(".differs").count() == counts[0]
    assert first.locator("figure").last.locator(".mark").count() == 7


def test_users_text_stays_text_in_the_report(report):
    page, _ = report
    assert page.title().startswith("forms: ")
    assert page.locator("script, img, h3 i").count() == 0
    assert set(HOSTILE) <= set(page.locator("details text").all_text_contents())
    assert HOSTILE_LABEL in page.inner_text("#mix")


def test_training_goes_on_with_a_new_label_and_adapting_finds_its_own_job(swept, cli):
    workspace, folder, _ = swept

    def run(*arguments):
        status, out, err = cli(*arguments, "--store", folder / "store", "--json")
        assert status == 0, err
        return json.loads(out)

    add_forms(workspace, folder, "more", range(200, 216), lines=6, rename={"other": "footer"})
    settings = ["--set=source.epochs=3", "--set=source.learning_rate=2e-3", "--field=footer=amount"]
    trained = run("train", "more", "--from", "forms", *settings)
    assert (trained["model"], trained["serving"]) == ("forms", trained["version"])
    assert "against" in trained["reason"]
    (result,) = workspace.model("forms").predict(write_form(folder / "new.json", make_form(304, 6)))
    assert result.fields["footer"].normalised == 304 % 9

    adapted = run("adapt", "forms", "--to", "march", "--method", "tent")
    assert (adapted["source_version"], adapted["source_objective"]) == (
        trained["version"],
        trained["score"],
    )
    workspace.promote("forms", adapted["adapted_version"])
    assert run("adapt", "forms", "--to", "march", "--method", "tent")["job"] == adapted["job"]

    jobs = {(one["command"], one["kind"]) for one in run("jobs", "list")}
    assert jobs == {("sweep", "sweep"), ("train", "train"), ("sweep", "adapt")}
    made = [(one["made_by"], one["dataset"]) for one in run("models", "list")]
    assert made == [("train", "forms"), ("sweep", "march"), ("train", "more"), ("adapt", "march")]
    for noun in ("jobs", "models"):
        assert " adapt " in cli(noun, "list", "--store", folder / "store")[1]


@pytest.mark.slow
def test_a_published_tagger_imports_adapts_and_exports_for_plain_transformers(write, tmp_path):
    workspace = Workspace(tmp_path / "store")
    files = [write(f"{number}.txt", sentence) for number, sentence in enumerate(SENTENCES)]
    workspace.add_data("news", files)
    assert workspace.import_model("dslim/bert-base-NER", "ner").labels == [
        "MISC",
        "PER",
        "ORG",
        "LOC",
    ]
    summary = workspace.adapt("ner", to="news")
    assert (summary.verdict, summary.version, summary.adapted_version) == ("kept-source", 1, 2)
    assert "4 pages with 11 entities are too few" in summary.reason
    workspace.export_model("ner", tmp_path / "out", version=2)

    tokenizer = AutoTokenizer.from_pretrained(tmp_path / "out")
    model = AutoModelForTokenClassification.from_pretrained(tmp_path / "out")
    published = AutoModelForTokenClassification.from_pretrained("dslim/bert-base-NER")
    assert not torch.equal(model.classifier.weight, published.classifier.weight)
    results = workspace.model("ner", 2).predict(files)
    for result in results:
        inputs = tokenizer(result.words, is_split_into_words=True, return_tensors="pt")
        best = model(**inputs).logits[0].argmax(dim=-1).tolist()
        firsts = map(inputs.word_ids().index, range(len(result.words)))
        assert result.tags == well_formed(model.config.id2label[best[token]] for token in firsts)
    assert [one.text for one in results[0].entities] == [
        "Ada Lovelace",
        "Charles Babbage",
        "London",
    ]


def test_an_imported_question_model_adapts_to_the_questions_asked(write, tmp_path):
    workspace = Workspace(tmp_path / "store")
    workspace.import_model(
        write_tiny_encoder(tmp_path / "qa", "bert", AutoModelForQuestionAnswering)
    )
    workspace.add_data("march", [write(f"{n}.json", make_form(n, 3)) for n in range(4)])
    summary = workspace.adapt("qa", "march", method="tent", questions=["Which date?"])
    assert "Which date?" in Path(summary.report).read_text(encoding="utf-8")
    results = workspace.model("qa", summary.adapted_version).predict(
        dataset="march", questions="Who?"
    )
    assert [len(result.answers) for result in results] == [1] * 4

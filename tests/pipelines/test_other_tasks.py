"""The receipt, question and time jobs, and `compare`, from the command line."""

import csv
import json
import subprocess
import sys
from pathlib import Path
from statistics import mean, stdev

import pytest

from doctta_platform.pipelines.planning import plan_job
from doctta_platform.progress import Progress
from doctta_platform.readers.docvqa import read_questions
from doctta_platform.specs.loading import load_job
from doctta_platform.store.tenant import Tenant
from doctta_platform.tasks.predictions import read_predictions


@pytest.fixture
def command(cli, tmp_path):
    def command(*arguments, status=0):
        found, out, err = cli(*arguments, "--store", tmp_path / "store")
        assert found == status, err
        return (json.loads(out) if "--json" in arguments else out) if status == 0 else err

    return command


@pytest.fixture
def job(command, bench):
    def job(name, benchmark, *arguments, **options):
        overrides = (f"--set={one}" for one in bench.overrides(benchmark))

        return command(name, benchmark, "--preset=laptop", *overrides, *arguments, **options)

    return job


def test_a_receipt_sweep_scores_the_values_that_predict_gives(job, command, bench):
    summary = job("sweep", "sroie", "--set=search.trials=1", "--json")
    files = sorted((bench.folder / "sroie").glob("*task1*/*.txt"))[:8]
    results = command("predict", "sroie", *files, "--version", 1, "--json")
    true = [json.loads(Path(str(file).replace("task1", "task2")).read_text()) for file in files]
    matches = [
        ours["fields"][key] == one[key]
        for ours, one in zip(results, true, strict=True)
        for key in one
    ]
    assert summary["target"]["exact_match"]["source"] == pytest.approx(100 * mean(matches))
    assert mean(matches) > 0.5

    refusal = job("sweep", "docvqa", "--set=name=sroie", status=2)
    assert "was trained for another task (key-value)" in refusal
    assert "cannot answer" in command("predict", "sroie", files[0], "--question=Who?", status=2)


def test_a_question_sweep_with_source_pages_gives_a_model_that_answers(job, command, bench):
    options = (
        "--set=method=docuda",
        "--set=search.trials=1",
    )
    summary = job("sweep", "docvqa", *options, "--json")
    assert summary["target"]["metric"] == "anls"
    assert summary["trials"][0]["status"] == "finished"
    assert "ANLS" in Path(summary["report"]).read_text(encoding="utf-8")

    run = Path(summary["report"]).parent / "runs" / "source"
    in_the_sweep = next(read_predictions(run.glob("predictions-*")))
    page = bench.folder / "docvqa" / "train" / "ocr_results" / f"{in_the_sweep.id}.json"
    asked = read_questions(page.parent.parent / "train_v1.0.json")
    questions = [one.question.text for one in asked if one.page == page.stem]
    options = (f"--question={question}" for question in questions)
    (result,) = command("predict", "docvqa", page, *options, "--version=1", "--json")
    assert [(one["question"], tuple(one["words"])) for one in result["answers"]] == [
        (question, one.words)
        for question, one in zip(questions, in_the_sweep.entities, strict=True)
    ]
    assert "--question" in command("predict", "docvqa", page, status=2)
    assert "docvqa" in command("models", "list")


def test_a_time_sweep_writes_xml_that_anaforatools_scores_as_we_do(job, command, bench, tmp_path):
    # Half trained, so that the two scorers have mistakes to disagree on.
    half = ("--set=source.epochs=1", "--set=source.learning_rate=2e-3")
    summary = job(
        "sweep",
        "semeval-time",
        *half,
        "--set=search.trials=1",
        "--set=search.stop_below=100",
        "--json",
    )
    gold = bench.folder / "semeval-time" / "test_data" / "time"
    for name in ("source", "adapted"):
        written = Path(summary["anafora"], name)
        assert len(list(written.rglob("*.xml"))) == 4
        evaluate = [
            sys.executable,
            "-m",
            "anafora.evaluate",
            "-r",
            gold,
            "-p",
            written,
            "-e",
            "Event",
        ]
        lines = subprocess.check_output(evaluate, text=True).splitlines()
        overall = next(line.split() for line in lines if line.split()[0] == "*")
        assert summary["target"][name] == pytest.approx(100 * float(overall[-1]), abs=0.05)
    assert 0 < summary["target"]["source"] < 100

    (tmp_path / "note.txt").write_text("Ship paper June 1998 to dock.")
    (result,) = command("predict", "semeval-time", tmp_path / "note.txt", "--json")
    assert len(result["tags"]) == 7
    assert {entity["box"] for entity in result["entities"]} == {None}


def test_the_upper_bound_is_scored_but_never_promoted(job, command):
    half = (
        "--set=source.epochs=1",
        "--set=source.learning_rate=1e-3",
        "--set=adapt.learning_rate=2e-3",
    )
    summary = job("sweep", "funsd", "--set=method=train-on-target", *half, "--json")
    assert summary["trials"][0]["target"] > summary["target"]["source"]
    assert summary["trials"][0]["objective"] > summary["source_objective"]
    assert (summary["verdict"], len(command("models", "list", "--json"))) == ("kept-source", 1)


def test_a_comparison_goes_on_from_its_finished_runs_and_promotes_nothing(
    job, command, bench, tmp_path
):
    def compare(methods, seeds, *more):
        half = ("--set=source.epochs=1", "--set=adapt.learning_rate=1e-3")
        return job("compare", "funsd", "--methods", methods, "--seeds", seeds, *half, *more)

    def records():
        return {
            file: file.stat().st_mtime_ns for file in tmp_path.glob("store/*/*/jobs/*/trials/0*")
        }

    methods = "source-only,bn,dann,doctta:learning_rate=1000,doctta"
    compare("source-only,doctta", 1)
    kept, starved = records()
    record = json.loads(starved.read_text()) | {"status": "failed", "note": "out of GPU memory"}
    starved.write_text(json.dumps(record))
    first = {kept: records()[kept]}
    rows = compare(methods, 2, "--json")
    assert records().items() > first.items()
    assert len(records()) == 10
    assert "out of GPU memory" not in starved.read_text()
    source_only, bn, dann, diverged, doctta = rows
    assert [row["method"] for row in rows] == methods.split(",")
    assert (source_only["deviation"], source_only["gain"]) == (0, 0)
    assert bn["runs"][0]["source"] != doctta["runs"][0]["source"] == source_only["mean"]
    assert (diverged["mean"], diverged["scores"]) == (None, [None, None])
    assert dann["mean"] == pytest.approx(mean(dann["scores"]))
    assert [run["seed"] for run in dann["runs"]] == [0, 1]

    finished = records()
    assert f"{mean(dann['scores']):.2f} ± {stdev(dann['scores']):.2f}" in compare(methods, 2)
    table = list(csv.DictReader(compare(methods, 2, "--format=csv").splitlines()))
    assert [row["seed 1"] for row in table[2:4]] == [f"{dann['scores'][1]:.2f}", ""]
    assert records() == finished
    assert [(one["kind"], one["serving"]) for one in command("models", "list", "--json")] == [
        ("source", False)
    ] * 2
    assert len(list(tmp_path.rglob("*.safetensors"))) == 2

    # With its source model stored, a source-free job does not even read the source's pages.
    tenant = Tenant.open(str(tmp_path / "store"), "default")
    for method, expected in (("tent", set()), ("dann", {"train"})):
        overrides = [*bench.overrides("funsd"), "source.epochs=1", f"method={method}"]
        spec = load_job("funsd", "laptop", overrides)
        plan = plan_job("sweep", spec, tenant, Progress())
        assert plan.demand().shards.keys() - {"validation", "target"} == expected

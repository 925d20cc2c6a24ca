"""Fields, output files, drawings and `evaluate`, with a tiny model of the made-up forms."""

import base64
import csv
import io
import json

import pyarrow.parquet as pq
import pytest
from PIL import Image
from seqeval.metrics import classification_report, f1_score

from doctta_platform import UserError, Workspace
from doctta_platform.reports.result_files import as_cell
from support import formats
from support.csv_files import read_csv
from support.formats import read
from support.forms import make_form
from support.stores import serve


@pytest.fixture
def store(tmp_path, source_model, monkeypatch):
    folder = serve(tmp_path / ".store", "forms", source_model)
    serve(folder, "dates", source_model, answer="date", question="text, repeated", header="text")
    monkeypatch.setenv("DOCTTA_STORE", str(folder))
    return folder


@pytest.fixture
def run(cli, store):
    def run(*arguments):
        status, out, err = cli(*arguments)
        assert status == 0, err
        return out

    return run


@pytest.fixture
def pages(write, tmp_path):
    """The first has "Date: 12 May 1998" among its four lines. The second is blank."""
    seed = next(
        n
        for n in range(99)
        if json.dumps(make_form(n, 4)).count('"May"') == 1
        and '"June"' not in json.dumps(make_form(n, 4))
    )
    write("pages/a.json", make_form(seed, 4))
    write("pages/b.json", {"form": []})
    return tmp_path / "pages"


def test_a_field_comes_back_raw_and_normalised_or_null(run, pages):
    full, blank = json.loads(run("predict", "dates", pages, "--json"))
    date = full["fields"]["answer"]
    assert (date["raw"], date["normalised"]) == ("12 May 1998", "1998-05-12")
    assert full["entities"][date["entity"]]["text"] == "12 May 1998"
    assert len(full["fields"]["question"]) == 4
    assert blank["fields"] == {"answer": None, "question": None, "header": None}


def test_every_output_format_holds_the_same_entities(run, pages, tmp_path):
    expected = json.loads(run("predict", "dates", pages, "--json"))[0]["entities"]
    for suffix in ("jsonl", "csv", "parquet"):
        run("predict", "dates", pages, "-o", tmp_path / f"out.{suffix}")
    assert json.loads((tmp_path / "out.jsonl").read_text().splitlines()[0])["entities"] == expected
    table = pq.read_table(tmp_path / "out.parquet").to_pylist()
    assert [row["entities"] for row in table] == [expected, []]
    assert table[0]["fields"][0]["normalised"] == "1998-05-12"

    *rows, blank = read_csv(tmp_path / "out.csv")
    assert [(row["text"], float(row["right"])) for row in rows] == [
        (one["text"], one["box"][2]) for one in expected
    ]
    assert (blank["document"], blank["label"]) == ("b", "")
    first, second = csv.DictReader(
        io.StringIO(run("predict", "dates", pages, "--format=fields-csv"))
    )
    assert (first["answer"], first["answer (raw)"], second["answer"]) == (
        "1998-05-12",
        "12 May 1998",
        "",
    )


def test_a_dataset_gives_what_its_files_give(run, pages):
    run("data", "add", "march", pages)
    from_files, by_name, by_option = (
        [
            (one["document"], one["file"], one["entities"])
            for one in json.loads(run("predict", "forms", *source, "--json"))
        ]
        for source in ([pages], ["march"], ["--on", "march"])
    )
    assert from_files == by_name == by_option


@pytest.mark.parametrize("output_format", ["csv", "fields-csv"])
def test_a_formula_stays_text_in_a_csv(run, write, tmp_path, output_format):
    form = make_form(900, lines=2)
    form["form"][0]["words"][0]["text"] = "=1+1"
    run(
        "predict",
        "dates",
        write("@a.json", form),
        "--format",
        output_format,
        "-o",
        tmp_path / "out",
    )
    cells = [cell for row in read_csv(tmp_path / "out") for cell in row.values()]
    assert "'@a" in cells
    assert any(cell.startswith("'=1+1") for cell in cells)
    assert not any(cell.startswith(("=", "@")) for cell in cells)


def test_only_text_that_a_spreadsheet_would_run_is_marked():
    cells = [" +1", "-x", "\tx", -12.5, "007", "<script>", None]
    assert list(map(as_cell, cells)) == ["' +1", "'-x", "'\tx", -12.5, "007", "<script>", None]


def test_label_studio_tasks_once_checked_come_back_as_the_same_words_and_tags(run, pages, write):
    (result,) = json.loads(run("predict", "forms", pages / "a.json", "--json"))
    (task,) = json.loads(run("predict", "forms", pages / "a.json", "--format", "label-studio"))
    assert (
        Image.open(io.BytesIO(base64.b64decode(task["data"]["image"].partition(",")[2]))).format
        == "JPEG"
    )
    (back,) = read(
        write("export.json", [{"data": task["data"], "annotations": task["predictions"]}])
    )
    assert (back.document.id, list(back.document.words), list(back.tags)) == (
        "a",
        result["words"],
        result["tags"],
    )
    run("data", "add", "all", pages / "a.json")
    assert (
        json.loads(run("data", "add", "all", pages.parent / "export.json", "--json"))["added"] == 0
    )


def test_a_page_is_drawn_with_its_entities_inside_the_folder_whatever_its_name(
    run, write, tmp_path
):
    form = make_form(900, lines=2)
    words = [word for entity in form["form"] for word in entity["words"]]
    row = form | {
        "id": "../../x",
        "words": [w["text"] for w in words],
        "bboxes": [w["box"] for w in words],
    }
    del row["form"]
    (result, _) = json.loads(
        run(
            "predict",
            "forms",
            write("a.json", [row, row]),
            "--draw",
            tmp_path / "in/drawn",
            "--json",
        )
    )
    files = sorted(tmp_path.glob("**/*.png"))
    assert [file.parent.name for file in files] == ["drawn", "drawn"]
    picture = Image.open(files[0])
    left, _, _, bottom = (
        side * picture.width / form["width"] for side in result["entities"][0]["box"]
    )
    assert len(set(picture.getpixel((left + 5, bottom)))) > 1
    assert picture.getpixel((5, 5)) == (255, 255, 255)


def test_neither_a_drawing_nor_an_output_replaces_an_input(cli, run, pages):
    Image.new("L", (600, 216)).save(pages / "a.png")
    before = {file: file.read_bytes() for file in pages.iterdir()}
    for _ in range(2):
        run("predict", "forms", pages / "a.json", "--draw", pages)
    assert cli("predict", "forms", pages / "a.json", "-o", pages / "a.json")[0] == 2
    assert {file: file.read_bytes() for file in before} == before
    assert [file.name for file in pages.iterdir() if file not in before] == ["a~2.png"]


def test_a_documents_pages_come_back_from_label_studio_as_that_document(run, write):
    file = write("two.tsv", formats.tesseract_tsv(formats.Page()) * 2)
    run("data", "add", "all", file)
    tasks = json.loads(run("predict", "forms", "all", "--format", "label-studio"))
    export = write(
        "export.json", [task | {"annotations": task["predictions"]} for task in tasks[::-1]]
    )
    added = json.loads(run("data", "add", "all", export, "--json"))
    assert (len(tasks), added["documents"], added["relabelled"]) == (2, 1, 1)


def test_a_checked_fields_csv_can_be_added_back(run, pages, tmp_path):
    run("predict", "dates", pages, "--format", "fields-csv", "-o", tmp_path / "fields.csv")
    added = json.loads(
        run("data", "add", "all", pages / "a.json", tmp_path / "fields.csv", "--json")
    )
    assert added["values"] > 2
    assert added["values_not_found"] == 0
    assert set(Workspace().dataset("all").fields) == {"answer", "question", "header"}


def test_a_bad_file_leaves_an_earlier_output_as_it_was(cli, store, pages, write):
    write("pages/c.json", "{")
    output = write("out.jsonl", "earlier")
    status, _, err = cli("predict", "forms", pages, "-o", output)
    assert (status, output.read_text()) == (2, "earlier")
    assert "c.json: not valid JSON" in err
    status, _, err = cli("predict", "forms", pages, "-o", output, "--skip-bad")
    assert (status, len(output.read_text().splitlines())) == (0, 2)
    assert "Skipped" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("predict forms", "give files or folders"),
        ("predict forms {pages} -o out.xlsx", "its suffix names no format"),
        ("predict forms {pages} --format parquet", "name a file"),
        ("predict forms {pages} --format fields-csv", "has no fields"),
        ("predict forms {pages} --format alto", "not readable as XML"),
        ("predict forms {letter}", "needs words with their boxes"),
        ("predict forms --on nothing", "has no dataset 'nothing'"),
        ("predict {pages} {letter}", "has no model.json"),
    ],
)
def test_a_mistake_is_named_before_any_result(cli, store, pages, write, arguments, message):
    status, out, err = cli(
        *arguments.format(pages=pages, letter=write("a.txt", "Dear Sir")).split()
    )
    assert (status, out) == (2, "")
    assert message in err


def test_evaluate_agrees_with_seqeval_and_leaves_unlabelled_documents_out(run, write, tmp_path):
    for number in range(6):
        form = make_form(500 + number, lines=3)
        form["form"][number]["label"] = "HEADER"
        write(f"checked/{number}.json", form)
    true = [list(one.tags) for one in read(tmp_path / "checked")]
    found = [
        one["tags"] for one in json.loads(run("predict", "forms", tmp_path / "checked", "--json"))
    ]
    write(
        "checked/bare.json", {"form": [{"words": one["words"]} for one in make_form(9, 3)["form"]]}
    )
    run("data", "add", "checked", tmp_path / "checked")

    scored = json.loads(run("evaluate", "forms", "--on", "checked", "--json"))
    assert (scored["metric"], scored["documents"]) == ("entity_f1", 6)
    assert 50 < scored["score"] == pytest.approx(100 * f1_score(true, found)) != 100
    for label, theirs in list(classification_report(true, found, output_dict=True).items())[:3]:
        ours = scored["labels"][label]
        assert (ours["recall"], ours["support"]) == (
            pytest.approx(100 * theirs["recall"]),
            theirs["support"],
        )


def test_evaluate_compares_a_csvs_values_once_normalised(store, pages, write):
    workspace = Workspace()
    workspace.add_data("checked", pages / "b.json")
    with pytest.raises(UserError, match="has no labels"):
        workspace.evaluate("dates", "checked")
    workspace.add_data("checked", pages)
    workspace.add_data(
        "checked", values=write("values.csv", "file,Answer,header\na,1998-05-12,NO\nb,,\n")
    )
    assert workspace.evaluate("dates", "checked").fields == {"answer": 100, "header": 50}

"""Dates and amounts from a page to a dataset, a result, its files and its score."""

import csv
import io
import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from doctta_platform import Workspace
from doctta_platform.documents.tags import Entity, entities_of
from doctta_platform.inference.predictor import Predictor
from doctta_platform.tasks.predictions import Prediction
from support.stores import serve

FAULTS = Path(__file__).parents[1] / "fixtures" / "faults"
CASES = [
    ("sign-cr", "amount,en_NZ", "$84.20 CR", -84.2),
    ("sign-hyphen", "amount,en_GB", "\u2011310.75", -310.75),
    ("sign-yen-dash", "amount,ja_JP", "¥12,800-", 12800),
    ("size-man", "amount,ja_JP", "12万円", 120000),
    ("date-thai", "date,th_TH", "15 มี.ค. 2567", "2024-03-15"),
    ("date-era", "date,ja_JP", "令和6年3月15日", "2024-03-15"),
    ("date-short-year", "date,en_ZA", "15/03/24", "2024-03-15"),
    ("date-no-accent", "date,fr_FR", "15 AOUT 2024", "2024-08-15"),
]


@pytest.fixture
def model_that_finds(tmp_path, source_model, monkeypatch):
    """Serves the model `found`, whose field `answer` is the last place that spells this text."""

    def model_that_finds(text, declared):
        def predictions(_, documents, *__, **___):
            for document in documents:
                size, words = len(text.split()), document.words
                places = (tuple(range(at, at + size)) for at in range(len(words) - size + 1))
                *_, place = (at for at in places if document.text_of(at) == text)
                yield Prediction(document.id, (Entity("answer", place),), (0.9,), len(words))

        monkeypatch.setattr(Predictor, "predictions", predictions)
        store = serve(tmp_path / ".store", "found", source_model, answer=declared)
        monkeypatch.setenv("DOCTTA_STORE", str(store))

    return model_that_finds


@pytest.fixture
def page(write):
    def page(text):
        """Each line of the text is one of the page's."""
        placed = [
            (word, [100 * column, 40 * row, 100 * column + 90, 40 * row + 20])
            for row, line in enumerate(text.splitlines())
            for column, word in enumerate(line.split())
        ]
        words, boxes = zip(*placed, strict=True)
        return write("page.json", {"words": words, "bboxes": boxes})

    return page


@pytest.mark.parametrize(("folder", "declared", "text", "value"), CASES)
def test_a_hard_value_comes_back_normalised(model_that_finds, ask, folder, declared, text, value):
    model_that_finds(text, declared)
    (result,) = ask("predict", "found", *(FAULTS / folder).glob("page.*"))
    assert (result["fields"]["answer"]["normalised"], result["fields"]["answer"]["reason"]) == (
        value,
        None,
    )


@pytest.mark.parametrize(("folder", "declared", "text"), [case[:3] for case in CASES])
def test_a_csvs_hard_value_is_found_on_its_page(ask, tmp_path, monkeypatch, folder, declared, text):
    monkeypatch.setenv("DOCTTA_STORE", str(tmp_path / "store"))
    name = "total" if declared.startswith("amount") else "date"
    added = ask("data", "add", "x", FAULTS / folder, "--field", f"{name}={declared}")
    assert (added["values"], added["values_not_found"]) == (1, 0)
    (item,) = ask("data", "show", "x", "--documents")["items"]
    tagged = [[item["words"][at] for at in one.words] for one in entities_of(item["tags"])]
    assert tagged == [text.split()]


def test_a_date_is_read_by_its_documents_locale_or_says_why_not(model_that_finds, ask, page):
    model_that_finds("06.01.2025", "date")
    (german,) = ask("predict", "found", page("Rechnung vom 06.01.2025"))
    (bare,) = ask("predict", "found", page("06.01.2025"))
    assert german["fields"]["answer"]["normalised"] == "2025-01-06"
    assert bare["fields"]["answer"]["normalised"] is None
    assert "day or the month" in bare["fields"]["answer"]["reason"]


@pytest.mark.parametrize(
    ("text", "currency"),
    [("£10.00\nTotal 12.50 EUR", "EUR"), ("£10.00\nTotal 12.50\nEUR 14.00", None)],
)
def test_a_currency_counts_as_beside_an_amount_only_on_its_line(
    model_that_finds, ask, page, text, currency
):
    model_that_finds("12.50", "amount")
    (result,) = ask("predict", "found", page(text))
    assert result["fields"]["answer"]["currency"] == currency


def test_every_output_has_the_currency_after_its_other_columns(
    model_that_finds, cli, page, tmp_path
):
    model_that_finds("12,50", "amount")
    file = page("Summe 12,50 €")

    def written(output_format):
        status, out, err = cli("predict", "found", file, "--format", output_format)
        assert status == 0, err
        return out

    assert json.loads(written("jsonl"))["fields"]["answer"]["currency"] == "EUR"
    assert list(csv.reader(io.StringIO(written("fields-csv")))) == [
        ["document", "file", "answer", "answer (raw)", "answer (currency)"],
        ["page", str(file), "12.5", "12,50", "EUR"],
    ]
    header, row = csv.reader(io.StringIO(written("csv")))
    assert (header[-3:], row[-3:]) == (["confidence", "currency", "reason"], ["0.9", "EUR", ""])
    cli("predict", "found", file, "-o", tmp_path / "out.parquet")
    ((value,),) = pq.read_table(tmp_path / "out.parquet")["fields"].to_pylist()
    assert (value["amount"], value["currency"], value["reason"]) == (12.5, "EUR", None)


@pytest.mark.parametrize(
    ("words", "score"), [("Total £5.00", 100), ("Invoice total $5.00", 0), ("Total 5.00", 0)]
)
def test_evaluate_judges_the_value_that_predict_gives(model_that_finds, page, write, words, score):
    model_that_finds("04/10/2025", "date")
    workspace, values = Workspace(), write("values.csv", "file,answer\npage,2025-10-04\n")
    workspace.add_data("checked", page(f"04/10/2025\n{words}"), values=values)
    assert workspace.evaluate("found", "checked").fields == {"answer": score}

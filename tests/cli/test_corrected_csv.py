"""What `predict` wrote as `fields-csv`, corrected in a spreadsheet and added to its dataset."""

import csv
import io
import json

import pytest

from support.invoices import NEW, invoice
from support.reviewing import Office, marked_texts
from support.typed_pages import typed_page


@pytest.fixture
def office(tmp_path):
    return Office.open(tmp_path / "store", "acme", tmp_path, range(1, 4))


@pytest.fixture
def run(cli, office):
    def run(*arguments):
        status, out, err = cli(*arguments, "--store", office.tenant.store, "--tenant=acme")
        assert status == 0, err
        return out, err

    return run


def predicted(run, dataset):
    out, _ = run("predict", "invoices", "--on", dataset, "--precision=0.95", "--format=fields-csv")
    return list(csv.DictReader(io.StringIO(out)))


def as_excel_saves(rows):
    writer = csv.DictWriter(text := io.StringIO(), rows[0], delimiter=";")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode("utf-8-sig")


def test_the_rows_that_are_left_label_their_documents(run, office, write):
    first, second, _ = predicted(run, "inbox")
    true = invoice(NEW, 1)[1][0]
    first |= {"number": true["number"], "total": true["total"].replace(".", ",")}
    second |= {"number": ""}
    file = write("checked.csv", as_excel_saves([first, second]))
    out, err = run("data", "add", "inbox", "--values", file, "--json")
    added = json.loads(out)
    assert [one["name"] for one in added["columns"]] == ["net", "tax", "total", "number"]
    assert (added["relabelled"], added["values_not_found"]) == (2, 0)
    assert "differs from its (raw) column" in err
    names = ("total", "net", "number")
    assert marked_texts(office.stored("invoice-1")) == {name: [true[name]] for name in names}
    assert office.stored("invoice-2").fields["number"] == ""
    assert not office.stored("invoice-3").has_labels


def test_documents_of_one_file_are_told_apart_by_their_ids(run, office, write):
    pages = [typed_page(invoice(NEW, seed)[0]) for seed in (1, 2)]
    lines = (json.dumps({"words": one.words, "bboxes": one.boxes}) for one in pages)
    run("data", "add", "both", write("scans.jsonl", "\n".join(lines)))
    run("data", "add", "both", "--values", write("a.csv", as_excel_saves(predicted(run, "both"))))
    stored = office.tenant.datasets.named("both").documents()
    assert sorted(one.fields["net"] for one in stored) == ["1473.15", "152.0"]


def test_a_value_that_we_left_empty_for_doubt_is_not_absent(run, office, write):
    table = (
        "file,date,date (raw),due,due \uff08raw\uff09\ninvoice-1.json,,01/02/2024,,15 May 2024\n"
    )
    _, err = run("data", "add", "inbox", "--values", write("checked.csv", table))
    assert office.stored("invoice-1").fields == {"date": "01/02/2024", "due": ""}
    assert "two meanings: 'date', line 2" in err


def test_an_emptied_number_stays_empty_though_it_could_be_read_as_an_amount(run, office, write):
    table = "file,number,number (raw)\ninvoice-1.json,,RE-40240\n"
    run("data", "add", "inbox", "--values", write("checked.csv", table))
    assert office.stored("invoice-1").fields == {"number": ""}

"""`data add`, `show` and `list`."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from doctta_platform import Workspace
from doctta_platform.readers.scans.sandbox import Sandbox
from support import formats
from support.forms import make_form


@pytest.fixture
def data(cli, tmp_path):
    def data(*arguments):
        status, out, err = cli("data", *arguments, "--store", tmp_path / ".store", "--json")
        assert status == 0, err
        return json.loads(out)

    return data


@pytest.fixture
def pages(write, tmp_path):
    """Two pages without labels."""
    for name, text in {
        "a": "Acme Ltd Total 1.234,50 Item ink",
        "007": "Béta SA Total 9,00 ink pen",
    }.items():
        words = {word: (60 * n, 10, 60 * n + 50, 20) for n, word in enumerate(text.split())}
        write(f"pages/{name}.json", formats.azure(formats.Page(words=words)))
    return tmp_path / "pages"


def test_a_dataset_shows_the_same_strings_and_scaled_boxes(data, write):
    data("add", "march", write("page.hocr", formats.hocr(formats.Page())))
    shown = data("show", "march", "--documents")
    assert (shown["documents"], shown["pages"], shown["words"]) == (1, 1, 5)
    (item,) = shown["items"]
    assert (item["id"], item["words"]) == ("page", list(formats.WORDS))
    assert item["boxes"][0] == [100, 100, 200, 120]
    assert [one["name"] for one in data("list")] == ["march"]


def test_adding_appends_and_a_document_sent_twice_is_stored_once(data, write):
    page = formats.Page()
    data("add", "all", write("first/scan.json", formats.azure(page)))
    again = [write("copy.xml", formats.alto(page)), write("second/scan.json", make_form(1, 2))]
    added = data("add", "all", *again, again[1])
    assert (added["added"], added["duplicates"], added["documents"]) == (1, 2, 2)
    assert [item["id"] for item in data("show", "all", "--documents")["items"]] == [
        "scan",
        "scan~2",
    ]


def test_labels_that_come_later_replace_earlier_ones_and_none_are_lost(data, write):
    bare = write("page.json", formats.azure(formats.Page()))
    data("add", "all", bare)
    assert (
        data("add", "all", write("x.json", formats.label_studio(formats.Page())))["relabelled"] == 1
    )
    assert data("add", "all", bare)["duplicates"] == 1
    shown = data("show", "all", "--documents")
    assert (shown["labels"], [item["id"] for item in shown["items"]]) == ({"Code": 2}, ["page"])


def test_a_scan_sent_again_is_not_read_again(data, write, monkeypatch):
    content = formats.pdf("BT /F 12 Tf 60 700 Td (Total 5) Tj ET")
    data("add", "all", write("a.pdf", content))
    monkeypatch.setattr(Sandbox, "run", lambda *_: pytest.fail("it was read"))
    assert data("add", "all", write("b.pdf", content))["duplicates"] == 1


def test_additions_at_the_same_time_all_arrive(write, tmp_path):
    files = [write(f"{n}.json", make_form(n, 3)) for n in range(6)]
    workspace = Workspace(tmp_path / "store")
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda file: workspace.add_data("all", file), files))
    assert sorted(item.id for item in workspace.documents("all")) == list("012345")


def test_one_bad_file_among_a_thousand_is_named_and_nothing_stays(cli, data, write, tmp_path):
    for number in range(1000):
        write(f"in/{number:04d}.txt", f"Letter {number}")
    # Its first document is sound, and must not be kept either.
    write("in/0500.jsonl", '{"text": "sound"}\n{"text": ')
    status, out, err = cli("data", "add", "all", tmp_path / "in", "--store", tmp_path / ".store")
    assert (status, out) == (2, "")
    assert "0500.jsonl: line 2: not valid JSON" in err
    assert "--skip-bad" in err
    assert not (tmp_path / ".store").exists()

    added = data("add", "all", tmp_path / "in", "--skip-bad")
    assert added["documents"] == 1000
    assert [one["file"] for one in added["skipped"]] == [str(tmp_path / "in" / "0500.jsonl")]


def test_a_folders_images_notes_and_litter_are_not_documents(data, write, tmp_path):
    write("set/annotations/a.json", make_form(1, 2))
    write("set/README.txt", "About these forms")
    write("set/Thumbs.db", b"\x00")
    write("set/__MACOSX/._a.json", b"\x00")
    Image.new("L", (600, 168)).save(write("set/images/a.png", b""))
    added = data("add", "all", tmp_path / "set")
    assert (added["documents"], added["pages_by_ocr"]) == (1, 0)


CLEAN = "file,name,total,item\na.json,Acme Ltd,1234.5,ink\n007.json,Béta SA,9,ink|pen\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "\ufeffsep=;\n" + CLEAN.replace(",", ";").replace("1234.5", "1.234,50 €"),
        "Export,2025,,\n,,,\n" + CLEAN.replace("\n0", "\n,,,\n0") + ",,,\n",
        ",total,Scan ,name,item\n0, 1234.50 ,C:\\in\\A.PDF,Acme Ltd,ink\n"
        "1,9,7,Béta SA,ink\n2,,7,,pen\n",
    ],
)
def test_a_csv_as_people_save_it_labels_the_pages_beside_it(data, write, pages, content):
    write("pages/values.csv", content)
    added = data("add", "all", pages)
    assert (added["documents"], added["values"], added["values_not_found"]) == (2, 7, 0)
    shown = data("show", "all", "--documents")
    assert [item["tags"] for item in shown["items"]] == [
        ["B-name", "I-name", "O", "B-total", "B-item", "B-item"],
        ["B-name", "I-name", "O", "B-total", "O", "B-item"],
    ]
    assert [name for name, one in shown["fields"].items() if one["repeated"]] == ["item"]


def test_a_csv_may_follow_its_pages_and_what_it_misses_is_counted(data, write, pages):
    data("add", "all", pages)
    table = write("values.csv", "file,Total\na,1234.5\n007,9.01\nlost.pdf,3\n")
    added = data("add", "all", "--values", table, "--field", "total=amount", "--locale", "de-DE")
    assert (added["relabelled"], added["values"], added["values_not_found"]) == (2, 2, 1)
    assert added["not_found"] == [{"document": "007", "field": "Total", "value": "9.01"}]
    assert added["rows_without_document"] == ["lost.pdf"]
    assert data("show", "all")["fields"] == {
        "Total": {"type": "amount", "repeated": False, "locale": "de_DE"}
    }


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("who,total\nx,1\n", [], "no column names any of the documents"),
        ("a.json,1\n007.json,2\n", [], "needs a header above line 1"),
        ("file,total\na,1,50\n", [], "line 2: more cells than the header"),
        ("file,total,Total\na,1,2\n", [], "line 1: 2 columns are called 'total'"),
        ('file,total\na,"1\n007,2\n', [], "line 2: a quotation mark is never closed"),
        (CLEAN, ["--field", "sum=amount"], "--field sum: no such column"),
        (CLEAN, ["--field", "total=money"], "'text', 'date' or 'amount'"),
        (CLEAN, ["--locale", "klingon"], "should be a locale"),
        (CLEAN, ["--format", "docx"], "there is no format 'docx'"),
    ],
)
def test_a_mistake_in_a_csv_or_an_option_is_named(cli, write, pages, content, options, message):
    status, _, err = cli("data", "add", "all", pages, write("values.csv", content), *options)
    assert status == 2
    assert message in err


def test_a_row_that_fits_two_files_is_refused(cli, write, pages):
    write("pages/later/a.json", make_form(1, 2))
    status, _, err = cli("data", "add", "all", pages, write("values.csv", "file,total\na.json,1\n"))
    assert status == 2
    assert "fits both" in err

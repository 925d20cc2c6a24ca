"""`data add`, `show` and `list`."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from doctta_platform import Workspace
from doctta_platform.readers.scans.sandbox import Sandbox
from doctta_platform.store.tenant import Tenant
from support import formats
from support.forms import make_form


@pytest.fixture
def data(ask, tmp_path):
    return lambda *arguments: ask("data", *arguments, "--store", tmp_path / ".store")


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


def tags_in(data):
    return [item["tags"] for item in data("show", "all", "--documents")["items"]]


def test_each_folders_csv_is_for_its_own_files_and_no_older_ones(data, write, tmp_path):
    for month, total in (("jan", "1"), ("feb", "2"), ("mar", "3")):
        page = formats.Page(words={total: (0, 0, 9, 9)})
        write(f"{month}/a.json", formats.azure(page) if month != "mar" else "{")
        write(f"{month}/a.xml", formats.alto(page) if month != "mar" else "<")
        write(f"{month}/values.csv", f"file,total\na,{total}\n")
    assert data("add", "all", tmp_path / "jan", tmp_path / "feb")["values_not_found"] == 0
    write("mar/b.json", make_form(1, 1))
    assert data("add", "all", tmp_path / "mar", "--skip-bad")["rows_without_document"] == ["a"]
    assert tags_in(data)[:2] == [["B-total"], ["B-total"]]


def test_a_csv_adds_to_the_labels_that_a_document_has(data, write):
    data("add", "all", write("page.json", formats.label_studio(formats.Page())))
    bare = write("again/page.json", formats.azure(formats.Page()))
    data("add", "all", bare, write("one.csv", "file,agent\npage,007\n"))
    data("add", "all", write("two.csv", "file,mark\npage.png,<b>&é\n"))
    assert tags_in(data) == [["B-Code", "B-Code", "B-agent", "O", "B-mark"]]


def test_a_correction_outlives_the_scan_and_csv_sent_with_it_and_keeps_the_image(
    data, write, tmp_path
):
    write("in/a.pdf", formats.pdf("BT /F 12 Tf 60 700 Td (Total 5) Tj ET"))
    write("in/values.csv", "file,total\na,5\n")
    data("add", "all", tmp_path / "in")
    (item,) = data("show", "all", "--documents")["items"]
    region = {"value": {"x": 0, "width": 100, "height": 100, "labels": ["E-Mail"]}}
    task = {
        "data": {"words": item["words"], "boxes": item["boxes"]},
        "annotations": [{"result": [region]}],
    }
    write("in/export.json", [task])
    assert [data("add", "all", tmp_path / "in")["relabelled"] for _ in range(2)] == [1, 0]
    assert tags_in(data) == [["B-E-Mail", "I-E-Mail"]]
    dataset = Tenant.open(str(tmp_path / ".store"), "default").datasets.existing("all")
    assert len(next(dataset.documents(images=True)).document.images) == 1


def test_files_that_a_shell_listed_read_as_their_folder_does(data, write, tmp_path):
    Image.new("L", (600, 800)).save(write("in/a.png", b""))
    write("in/page/a.xml", formats.page_xml(formats.Page()))
    write("in/values.csv", "file,agent,order\na.png,007,I-1000\nb.png,1,I-1001\nc.png,1,I-1002\n")
    added = data("add", "all", *sorted((tmp_path / "in").iterdir()), "--locale", "en_US")
    assert (added["documents"], added["pages_by_ocr"], added["values"]) == (1, 0, 2)
    data("add", "all", "--locale", "de_DE")
    assert data("show", "all")["fields"]["agent"]["locale"] == "de_DE"

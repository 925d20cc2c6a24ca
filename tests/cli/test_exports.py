"""An ERP's export, from `data add` to the drawing of its labels."""

import json
from datetime import date

import httpx
import openpyxl
import pytest
from fastapi.testclient import TestClient
from PIL import Image

from doctta_platform import Progress, Workspace
from doctta_platform.serving.http.app import build_app
from doctta_platform.serving.http.gateway import Gateway, Site
from doctta_platform.specs.serving import ServeSettings
from support import formats

EXPORT = """Invoice No;Date;Gross Amount;Item;GL Account;Attachment
5100001;06/01/2025;879,79;ink;4000;scan/5100001.pdf
5100001;06/01/2025;879,79;pen;4010;scan/5100001.pdf
5100002;25/01/2025;9,00;ink;4000;scan/5100002.pdf
"""
CHOICES = ["--ignore", "gl  account", "--rename", "Gross Amount=total"]


@pytest.fixture(autouse=True)
def _own_store(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCTTA_STORE", str(tmp_path / "store"))


@pytest.fixture
def scans(write):
    texts = ["5100001 2025-06-01 2025-01-06 879.79 ink pen", "5100002 2025-01-25 9.00 ink"]
    for text in texts:
        words = {word: (10, 40 * n + 40, 90, 40 * n + 60) for n, word in enumerate(text.split())}
        write(f"scans/{text[:7]}.json", formats.azure(formats.Page(words=words)))
    return write("scans/erp.csv", EXPORT).parent


def types_in(summary):
    return {name: one["type"] for name, one in summary["fields"].items()}


def test_types_are_suggested_and_applied_only_when_asked(cli, ask, scans):
    _, out, _ = cli("data", "add", "bills", scans, *CHOICES)
    assert "Suggested types: Invoice No=text, Date=date, total=amount, Item=text\n" in out
    assert set(types_in(ask("data", "show", "bills")).values()) == {"text"}

    added = ask("data", "add", "bills", scans, *CHOICES, "--infer-types")
    assert added["columns"][2] == {"name": "total", "type": "amount", "suggested_type": "amount"}
    assert (added["values"], added["values_not_found"]) == (9, 0)
    shown = ask("data", "show", "bills", "--documents")
    assert [name for name, one in shown["fields"].items() if one["repeated"]] == ["Item"]
    # The other row's 25/01 says that 06/01 is in January.
    assert shown["items"][0]["tags"][:4] == ["B-Invoice No", "O", "B-Date", "B-total"]


def test_a_declared_type_wins_over_the_suggested_one(ask, scans):
    ask("data", "add", "bills", scans, *CHOICES, "--infer-types", "--field", "TOTAL=text")
    types = types_in(ask("data", "show", "bills"))
    assert (types["total"], types["Date"]) == ("text", "date")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--ignore", "GL"], "--ignore GL: no such column; the columns are Invoice No, Date,"),
        (["--rename", "Sum=total"], "--rename Sum: no such column"),
        (["--rename", "Date"], "--rename Date: write COLUMN=NAME"),
        (["--rename", "Date=item"], "2 columns are called 'item'"),
        (["--rename", "Date=day", "--ignore", "date"], "also given to --ignore"),
    ],
)
def test_a_mistaken_choice_of_columns_is_named(cli, scans, options, message):
    status, _, err = cli("data", "add", "bills", scans, *options)
    assert status == 2
    assert message in err


def test_a_workbook_in_the_folder_and_the_choices_reach_a_server(ask, scans, tmp_path, monkeypatch):
    (scans / "erp.csv").unlink()
    book = openpyxl.Workbook()
    book.active.append(["Date", "Gross Amount", "GL Account", "Attachment"])
    book.active.append([date(2025, 1, 6), 879.79, 4000, "5100001.pdf"])
    book.save(scans / "erp.xlsx")
    site = Site(tmp_path / "store", ServeSettings(auth=False), 64, "laptop", None, None)
    server = TestClient(build_app(Gateway(site, replicas=None)))
    monkeypatch.setattr(httpx, "request", lambda *to, timeout, **sent: server.request(*to, **sent))
    added = ask("data", "add", "bills", scans, *CHOICES, "--infer-types", "--url=http://localhost")
    assert (added["documents"], added["values"], added["values_not_found"]) == (2, 2, 0)
    assert types_in(ask("data", "show", "bills")) == {"Date": "date", "total": "amount"}


def test_only_labelled_pages_are_drawn_and_only_their_labelled_words_marked(cli, scans, tmp_path):
    (scans / "erp.csv").write_text("file,item,other\n5100001,pen,x\n")
    Workspace().add_data("bills", scans, ignore="other")
    _, out, _ = cli("data", "show", "bills", "--draw", tmp_path / "drawn", "--json")
    (file,) = json.loads(out)["drawings"]
    assert Workspace().draw("bills", tmp_path / "drawn") == [tmp_path / "drawn" / "5100001.png"]
    page, picture = formats.Page(), Image.open(file).convert("HSV").getchannel("S")
    left, top, right, bottom = (side * page.width / picture.width for side in picture.getbbox())
    # The word stands at (10, 240, 90, 260), with its label just above it.
    assert (left, right, bottom) == pytest.approx((10, 90, 260), abs=3)
    assert 220 < top < 240


def test_drawing_is_refused_without_labels_and_through_a_server(cli, scans, tmp_path):
    cli("data", "add", "bills", scans / "5100001.json")
    draw = ("data", "show", "bills", "--draw", tmp_path / "drawn")
    assert "no labelled document" in cli(*draw)[2]
    assert "--draw needs the store itself" in cli(*draw, "--url", "http://localhost")[2]
    assert not (tmp_path / "drawn").exists()


def test_progress_is_told_page_by_page_within_one_file(tmp_path):
    told = []

    class Told(Progress):
        def advance(self, done, detail=""):
            told.append(done)

    page = Image.new("L", (60, 80))
    page.save(tmp_path / "a.tiff", save_all=True, append_images=[page] * 3)
    Workspace(progress=Told()).add_data("scans", tmp_path / "a.tiff", ocr="never")
    assert told == [0, 0.25, 0.5, 0.75, 1]

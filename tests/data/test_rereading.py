"""Files that release 0.1.0 stored, and that read differently today.

fixtures/earlier-readings/store is what that release made of these files. Its datasets:

    pdfs      painted-over.pdf and drawn-twice.pdf, with their total from a CSV
    never     drawn-twice.pdf likewise, under --ocr never, so without a checksum
    mail      mail-attachment.eml likewise, as plain text
    scan      glued-by-ocr.jpg, and then regions.json, which marks its date
    regions   regions.json alone
    polygon   polygon.json, whose page came out on its side
    parts     a Textract job's first file, as a document
"""

import shutil
from pathlib import Path

import pytest

from doctta_platform import Workspace
from doctta_platform.documents.carrying import carried
from doctta_platform.documents.document import Document, LabelledDocument, Page
from support.formats import pdf

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def add(tmp_path, monkeypatch, cli):
    """Adds files, and gives what was said and each document's words and labelled words by id."""
    store = shutil.copytree(FIXTURES / "earlier-readings/store", tmp_path / "store")
    shutil.copytree(FIXTURES / "earlier-readings/files", tmp_path / "in")
    for file in (FIXTURES / "faults").glob("*.*"):
        shutil.copy(file, tmp_path / "in")
    monkeypatch.chdir(tmp_path / "in")

    def run(name, *arguments):
        status, _, said = cli("data", "add", name, *arguments, "--store", store)
        assert status == 0, said
        return said, {
            one.id: (
                " ".join(one.words),
                [w for w, t in zip(one.words, one.tags or (), strict=False) if t != "O"],
            )
            for one in Workspace(store).documents(name)
        }

    return run


def test_a_pdf_that_comes_again_is_known_by_its_bytes_and_not_read(add):
    shutil.copy("painted-over.pdf", "renamed.pdf")
    _, documents = add("pdfs", "renamed.pdf", "drawn-twice.pdf")
    assert set(documents) == {"painted-over", "drawn-twice"}
    words, labelled = documents["painted-over"]
    assert (words.endswith("Total 980.00 1,284.50"), labelled) == (True, ["1,284.50"])


@pytest.mark.parametrize(
    ("dataset", "name", "more", "options"),
    [
        ("pdfs", "drawn-twice.pdf", b"\n% saved again\n", []),
        ("never", "drawn-twice.pdf", b"", []),
        ("never", "renamed.pdf", b"", ["--ocr", "never"]),
    ],
)
def test_one_without_that_checksum_is_known_by_its_pictures(add, dataset, name, more, options):
    Path(name).write_bytes(Path("drawn-twice.pdf").read_bytes() + more)
    said, documents = add(dataset, name, *options)
    assert "Read anew, under the same id and with the same labels: drawn-twice" in said
    words, labelled = documents["drawn-twice"]
    assert (words.count("Quillmere"), labelled) == (1, ["1,284.50"])
    assert len(documents) == (2 if dataset == "pdfs" else 1)
    assert add(dataset, name, *options)[1] == documents


def test_a_like_document_of_the_same_name_is_another_and_doubt_is_voiced(add):
    content = "BT /F 9 Tf 9 700 Td (Quillmere Tools Ltd Invoice number QM-40818 Total 7.00) Tj ET"
    Path("drawn-twice.pdf").write_bytes(pdf(content))
    said, documents = add("pdfs", "drawn-twice.pdf")
    assert ("earlier release" in said, documents["drawn-twice~2"][1]) == (False, [])
    said, documents = add("never", "drawn-twice.pdf")
    assert "may be documents that an earlier release read differently" in said
    assert "drawn-twice.pdf (like drawn-twice)" in said
    assert set(documents) == {"drawn-twice", "drawn-twice~2"}


def test_an_email_that_was_stored_as_its_raw_text_is_replaced(add):
    shutil.move("mail-attachment.eml", "renamed.eml")
    ((name, (words, labelled)),) = add("mail", "renamed.eml")[1].items()
    assert (name, words[:19]) == ("mail-attachment", "Quillmere Tools Ltd")
    assert "1,284.50" in labelled[0]


def test_a_page_that_came_out_on_its_side_is_replaced(add):
    said, documents = add("polygon", "polygon.json")
    assert ("Read anew" in said, documents) == (True, {"a": ("Total due", ["Total", "due"])})


def test_the_whole_of_a_result_replaces_its_first_part_and_the_others_are_named(add):
    said, documents = add("parts", "job")
    assert "remove the later parts with `data remove`: job" in said
    assert {name: len(words.split()) for name, (words, _) in documents.items()} == {"1": 10}


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        ("scan", "glued-by-ocr.jpg", "--ocr", "always"),
        ("scan", "regions.json"),
        ("regions", "regions.json"),
        ("regions", "glued-by-ocr.jpg"),
    ],
)
def test_a_scan_that_ocr_reads_anew_keeps_what_was_marked_on_it(add, arguments):
    ((words, labelled),) = add(*arguments)[1].values()
    assert (words[:19], labelled) == ("Quillmere Tools Ltd", ["Date", "14", "March", "2025"])


def test_words_from_ocr_are_not_given_up_for_none(add):
    assert next(iter(add("scan", "glued-by-ocr.jpg", "--ocr", "never")[1].values()))[1] == [
        "Date14March2025"
    ]


def line(*placed):
    words, boxes = zip(*((word, (left, 0, right, 10)) for word, left, right in placed), strict=True)
    return Document("x", words, boxes, (0,) * len(words), (Page(1000, 1000),))


def test_marks_move_to_the_words_at_their_place_or_not_at_all():
    marked = LabelledDocument(
        line(("1May", 0, 40), ("No", 50, 60), ("7", 62, 70)), ("B-date", "B-key", "B-number")
    )
    apart = line(("1", 0, 8), ("May", 12, 40), ("No", 50, 60), ("7", 62, 70))
    assert carried(marked, apart).tags == ("B-date", "I-date", "B-key", "B-number")
    assert carried(marked, line(("1May", 0, 40), ("No7", 50, 70))) is None
    assert carried(marked, line(("1May", 0, 40), ("No", 50, 60))) is None
    assert carried(marked, apart.select([0, 2, 1, 3])) is None

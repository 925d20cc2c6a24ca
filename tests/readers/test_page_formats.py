"""OCR output and labelled pages, from each format's description and from real files."""

import csv
import json

import numpy as np
import pytest
from PIL import Image

from doctta_platform.documents.document import Page as Size
from doctta_platform.errors import UserError
from support import formats
from support.formats import SCALED, TURNING, WITH_SIZE, WITHOUT_SIZE, WORDS, Page, read


def assert_is_the_page(labelled):
    assert labelled.document.words == tuple(WORDS)
    np.testing.assert_allclose(labelled.document.boxes, SCALED, atol=1e-6)


@pytest.mark.parametrize("producer", WITH_SIZE)
def test_each_format_is_known_by_its_content_and_gives_the_same_page(write, producer):
    (found,) = read(write("page.dat", producer(Page())))
    assert_is_the_page(found)
    assert found.document.id == "page"


@pytest.mark.parametrize("producer", WITHOUT_SIZE)
def test_a_format_without_a_size_takes_that_of_the_image_beside_it(write, tmp_path, producer):
    Image.new("L", (600, 800)).save(tmp_path / "page.png")
    write("page.dat", producer(Page()))
    (found,) = read(tmp_path, keep_images=True)
    assert_is_the_page(found)
    assert found.document.pages == (Size(600, 800),)
    assert len(found.document.images) == 1


@pytest.mark.parametrize("turns", [1, 2, 3])
@pytest.mark.parametrize("producer", TURNING)
def test_a_page_on_its_side_or_its_head_comes_out_upright(write, producer, turns):
    (found,) = read(write("page.dat", producer(Page(turns))))
    assert_is_the_page(found)
    assert found.document.pages[0].height > found.document.pages[0].width


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("producer", [formats.azure, formats.alto, formats.tesseract_tsv])
def test_a_file_saved_on_windows_reads_the_same(write, producer, encoding):
    content = producer(Page())
    text = (
        content if isinstance(content, str) else json.dumps(content, ensure_ascii=False, indent=1)
    )
    (found,) = read(write("page.dat", f"\n{text}".replace("\n", "\r\n").encode(encoding)))
    assert_is_the_page(found)


def test_tesseracts_table_reads_the_same_from_a_spreadsheet(tmp_path):
    rows = [line.split("\t")[::-1] for line in formats.tesseract_tsv(Page()).splitlines()]
    with (tmp_path / "page.csv").open("w", newline="", encoding="utf-8") as stream:
        header = [name.title() for name in rows[0]]
        csv.writer(stream, delimiter=";").writerows([["Scan"], [], header, *rows[1:], [""] * 12])
    assert_is_the_page(*read(tmp_path / "page.csv"))


@pytest.mark.parametrize("producer", [formats.azure, formats.hocr, formats.huggingface])
def test_every_format_repairs_and_refuses_boxes_by_the_one_rule(write, producer):
    def boxes_of(box):
        (found,) = read(write("page.dat", producer(Page(words={"word": box}))))
        return found.document.boxes

    assert boxes_of((-3, 10, 640, 20)) == ((0, 12.5, 1000, 25),)
    assert boxes_of((60, 200, 150, 180)) == ((100, 225, 250, 250),)
    assert boxes_of((60, 80, 60, 160)) == ((100, 100, 100, 200),)
    for hopeless in ((700, 10, 750, 20), (float("nan"), 10, 50, 20)):
        with pytest.raises(UserError, match=r"page.dat: word 0 \('word'\)"):
            boxes_of(hopeless)


def test_tesseracts_files_joined_end_to_end_are_pages(write):
    (found,) = read(write("all.tsv", formats.tesseract_tsv(Page()) * 2))
    assert found.document.word_pages == (0,) * 5 + (1,) * 5


def test_a_lines_box_is_shared_among_its_words_in_the_direction_of_its_script(write):
    lines = {"rec_texts": ["ab cd", "אב גד"], "rec_boxes": [[0, 0, 100, 10], [0, 10, 100, 20]]}
    (found,) = read(write("page.json", lines))
    assert [box[::2] for box in found.document.boxes] == [
        (0, 400),
        (600, 1000),
        (600, 1000),
        (0, 400),
    ]


def test_hocr_without_words_gives_its_lines_and_one_with_characters_gives_words(write):
    characters = "\n  ".join(f"<span class='ocrx_cinfo'>{one}</span>" for one in "sum")
    page = f"""<div class="ocr_page" title="bbox 0 0 100 100">
        <span class="ocr_line" title="bbox 0 0 50 10">ab\n cd</span>
        <span class="ocr_line"><span class="ocrx_word" title="bbox 0 20 30 30">{characters}
        <span id="lstm_choices_1"><span>s</span><span>5</span></span></span></span></div>"""
    assert read(write("page.html", page))[0].document.words == ("ab", "cd", "sum")


def test_label_studios_annotations_are_labels_and_its_predictions_are_not(write):
    (task,) = formats.label_studio(Page())
    cancelled = {"result": [], "was_cancelled": True}
    annotated = task | {"annotations": [*task["annotations"], cancelled]}
    predicted = {"data": task["data"], "predictions": task["annotations"]}
    first, second = read(write("export.json", [annotated, predicted]))
    assert first.tags == ("B-Code", "B-Code", "O", "O", "O")
    assert (second.document.words, second.has_labels) == (tuple(WORDS), False)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"JobStatus": "FAILED"}, "it is FAILED"),
        ({"status": "running", "lastUpdatedDateTime": "x"}, "its status is running"),
        ({"responses": [{"error": {"message": "Bad image"}}]}, "holds an error.*Bad image"),
        (
            {
                "NextToken": "x",
                "Blocks": [
                    {"BlockType": "PAGE", "Relationships": [{"Type": "CHILD", "Ids": ["a"]}]}
                ],
            },
            "only a part",
        ),
        (
            [{"data": {"image": "a.png"}, "annotations": [{"result": [{"value": {"x": 1}}]}]}],
            "put the image a.png beside",
        ),
        (
            [{"annotator": 1, "bbox": [{"x": 1}, {"x": 2}], "transcription": ["a"]}],
            "export as JSON",
        ),
        ({"invoice": 12}, "JSON, but in no format that we know"),
        ('{"Blocks": [\n}', "not valid JSON.*line 2"),
        ("<alto><Layout>", "not readable as XML"),
        ('<!DOCTYPE alto [<!ENTITY a "b">]><alto>&a;</alto>', "not readable as XML"),
        (formats.hocr(Page())[:-60], "ends in the middle"),
        (formats.tesseract_tsv(Page()).replace("132", "x"), "line 4: 'x' is not a number"),
        (b"PK\x03\x04", "Office file"),
        (b"\x00\x01\x02", "a binary file"),
        (b"", "is empty"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(write, content, message):
    with pytest.raises(UserError, match=rf"bad\.dat.*{message}"):
        read(write("bad.dat", content))


def test_a_named_format_overrides_the_content(write):
    file = write("page.json", formats.azure(Page()))
    assert "analyzeResult" in read(file, format="TEXT")[0].document.words
    with pytest.raises(UserError, match="dimensions: is missing"):
        read(file, format="doctr")


# Files whose items are lines or regions. Their words are counted in the notes of counts.tsv.
WORDS_IN_LINES = {
    "paddleocr/paddle3-table.json": 65,
    "paddleocr/det_val_gt.txt": 369 - 234,
    "label-studio/project-5-at-2024-07-15-09-06-f9dee677.json": 182,
    "label-studio/settlement-instructions-predictions.json": 225,
}


def test_every_real_sample_has_its_listed_pages_and_words(real_data):
    folder = real_data("formats")
    with (folder / "counts.tsv").open(encoding="utf-8") as stream:
        rows = list(csv.DictReader(stream, delimiter="\t"))
    assert len(rows) == len([file for file in folder.glob("*/*") if file.name != "SOURCE.txt"])
    for row in rows:
        found = [one.document for one in read(folder / row["file"], ocr="never")]
        words = WORDS_IN_LINES.get(row["file"]) or int(row["items"].replace("no text", "0"))
        counted = sum(one.page_count for one in found), sum(len(one.words) for one in found)
        assert counted == (int(row["pages"]), words), row["file"]

import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from doctta_platform.documents.shards import write_shards
from doctta_platform.errors import UserError
from doctta_platform.readers import files
from doctta_platform.readers.source import Source
from doctta_platform.readers.tables.columns import ColumnChoices
from doctta_platform.readers.tables.field_table import read_field_tables
from support.formats import WITH_SIZE, WITHOUT_SIZE, Page, read

DEEP = files.MAX_NESTING + 5
SAMPLES = {producer.__name__: producer(Page()) for producer in (*WITH_SIZE, *WITHOUT_SIZE)} | {
    "conll": "-DOCSTART- O\n\nAda B-PER\nleft O\n\nRome B-LOC\n",
    "receipt": "0,0,100,0,100,10,0,10,NO.5, JALAN\n0,90,60,90,60,100,0,100,DATE:1/2/18\n",
    "squad": {"context": "Ada left", "question": "Who?", "answers": {"text": ["Ada"]}, "id": 1},
    "numbered_tags": [{"tokens": ["Ada"], "ner_tags": [1], "image": "a.png"}],
    "json_min": [
        {
            "annotator": 1,
            "ocr": "a.png",
            "label": [{"x": 1, "labels": ["a"]}],
            "transcription": ["b"],
        }
    ],
    "spans": [
        {
            "data": {"text": "Ada"},
            "annotations": [{"result": [{"value": {"start": 0, "end": 3, "labels": ["a"]}}]}],
        }
    ],
    "added_back": [
        {
            "data": {"words": ["a"], "boxes": [[1, 1, 9, 9]], "page": 2},
            "annotations": [
                {"result": [{"value": {"x": 0, "width": 9, "height": 9, "labels": ["a"]}}]}
            ],
        }
    ],
}
ODD_VALUES = [
    None, True, 0, -1, 1e308, 10**400, float("nan"), float("inf"), "", "x", "\ud800", "\x00",
    "1e999", [], [[]], [None], [0, 0], {}, [{}], {"x": "y"},
]  # fmt: skip
ODD_TEXTS = [
    "",
    "\n",
    "\t",
    ",",
    '"',
    "<",
    "</",
    "<![",
    "&#0;",
    "nan",
    "inf",
    "-",
    "9" * 400,
    "\x00",
    "\r",
    "²",
]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", "[" * DEEP + "]" * DEEP, "nested more than 200"),
        ("a.xml", "<alto>" + "<a>" * DEEP, "nested more than 200"),
        ("a.html", "<div class=ocr_page>" + "<b>" * DEEP, "nested more than 200"),
        ("a.json", {"Blocks": [{"BlockType": "PAGE"}] * (files.MAX_PAGES + 1)}, "2,000 pages"),
        (
            "a.json",
            {"rec_texts": ["a " * 4000] * 13, "rec_boxes": [[0, 0, 9, 9]] * 13},
            "50,000 a page",
        ),
        ("a.json", {"tokens": ["a" * (files.MAX_WORD_CHARACTERS + 1)]}, "at most 10000 characters"),
        ("a.txt", "a " * (files.MAX_DOCUMENT_WORDS + 1), "1,000,000 words"),
        ("a.pdf", b"%PDF-1.4 cut short", "damaged, or not a PDF"),
        ("a.png", b"\x89PNG cut short", "damaged, or not a PNG"),
        ("a.jpg", "<html>Not found</html>", "not the PDF or image that its name says"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_what_is_past_a_limit_or_damaged_is_refused(write, name, content, message):
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        read(write(name, content))


def test_too_many_bytes_or_pixels_are_refused(tmp_path):
    with (tmp_path / "a.json").open("wb") as stream:
        stream.truncate(files.MAX_FILE_BYTES + 1)
    with pytest.raises(UserError, match="limit of 200 MB"):
        read(tmp_path / "a.json")
    Image.new("1", (10_001, 10_000)).save(tmp_path / "a.png")
    with pytest.raises(UserError, match="10,001 x 10,000 pixels is over the limit"):
        read(tmp_path / "a.png")


def with_a_value_changed(value, draw):
    if not (value and isinstance(value, dict | list | tuple)) or draw(st.integers(0, 11)) == 5:
        return draw(st.sampled_from(ODD_VALUES))
    changed = dict(value) if isinstance(value, dict) else list(value)
    key = draw(st.sampled_from(list(changed) if isinstance(value, dict) else range(len(value))))
    if draw(st.integers(0, 11)) == 5:
        del changed[key]
    else:
        changed[key] = with_a_value_changed(changed[key], draw)
    return changed


def with_text_changed(text, draw):
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(text)))
        text = (
            text[:start]
            + draw(st.sampled_from(ODD_TEXTS))
            + text[start + draw(st.integers(0, 9)) :]
        )
    return text


@pytest.mark.parametrize("name", SAMPLES)
@given(data=st.data())
def test_a_damaged_file_gives_sound_documents_or_a_clear_error(name, data):
    sample = SAMPLES[name]
    if isinstance(sample, str):
        content = with_text_changed(sample, data.draw)
    else:
        content = json.dumps(with_a_value_changed(sample, data.draw))
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "fuzzed.dat")).write_text(content, encoding="utf-8")
        try:
            found = read(file)
        except UserError as error:
            assert "fuzzed.dat" in str(error)  # noqa: PT017 - either outcome is right
            return
        write_shards(found, Path(folder))
    for one in found:
        document = one.document
        assert len(one.tags) == len(document.words) == len(document.boxes or document.offsets)
        assert all(0 <= a <= c <= 1000 and 0 <= b <= d <= 1000 for a, b, c, d in document.boxes)


@given(data=st.data())
def test_a_damaged_table_gives_rows_or_a_clear_error(data):
    content = with_text_changed('file,total\na.pdf,"1,50"\nb.pdf,2\n', data.draw)
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "fuzzed.csv")).write_text(content, encoding="utf-8")
        try:
            (table,) = read_field_tables(Source(file), ["a.pdf", "b.pdf"], ColumnChoices())
        except UserError as error:
            assert "fuzzed.csv" in str(error)  # noqa: PT017 - either outcome is right
            return
    assert all(list(row) == table.fields for row in table.rows.values())

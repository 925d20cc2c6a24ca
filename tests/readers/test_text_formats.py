"""Plain text, CoNLL, and rows in the Hugging Face convention."""

import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from doctta_platform.documents.document import Page
from doctta_platform.errors import UserError
from doctta_platform.readers.folders import Reading, list_files
from doctta_platform.readers.source import ReadOptions
from support import formats
from support.formats import read

WORDS = ("Ada", "Byron", "left", "Rome", ".")
TAGS = ("B-PER", "I-PER", "O", "B-LOC", "O")
NAMES = ("O", "B-PER", "I-PER", "B-LOC")


def conll(tags=TAGS, line="{word} {tag}"):
    pairs = enumerate(zip(WORDS, tags, strict=True), start=1)
    return "".join(line.format(n=n, word=word, tag=tag) + "\n" for n, (word, tag) in pairs)


@pytest.mark.parametrize(
    "content",
    [
        conll(),
        conll(line="{word}\t{tag}"),
        conll(line="{word}  NNP - {tag} "),
        "word;tag\n" + conll(line="{word};{tag}"),
        "# id = 1\n" + conll(line="{n}\t{word}\t{tag}"),
        "-DOCSTART- -X- O O\n\n" + conll(),
        conll(["I-PER", "I-PER", "O", "I-LOC", "O"]),
        conll(["PER", "PER", "O", "LOC", "O"], "{word}\t{tag}"),
        conll(line="{n}\t{word}\t{tag}\t-\t-"),
        conll(["B-PER", "E-PER", "O", "S-LOC", "O"]),
        conll(["b-PER", "l-PER", "o", "u-LOC", "o"]),
    ],
)
def test_conlls_dialects_and_tag_schemes_read_alike(write, content):
    (found,) = read(write("a.txt", content))
    assert (found.document.words, found.tags) == (WORDS, TAGS)


def test_no_entity_runs_on_into_the_next_sentence(write):
    (found,) = read(write("a.txt", "-DOCSTART- O\nin O\nRome I-LOC\n\nParis I-LOC\n# O\n"))
    assert found.tags == ("O", "B-LOC", "B-LOC", "O")
    assert found.document.text == "in Rome\n\nParis #"


def test_a_line_without_a_tag_is_named(write):
    with pytest.raises(UserError, match=r"a.txt: line 6: should be a word"):
        read(write("a.txt", conll() + "stray\n" + conll()))


@pytest.mark.parametrize(
    "text",
    [
        "Send an e-mail\nor an e-card",
        '{"so" it began',
        "2010,2011,2012,2013,2014,2015,2016,2017, dry",
    ],
)
def test_text_that_resembles_another_format_stays_text(write, text):
    (found,) = read(write("a.txt", text), prefer_text=True)
    assert (found.document.text, found.has_labels) == (text, False)


def test_tags_are_names_or_numbers_that_something_names(write, tmp_path):
    numbered = {"tokens": WORDS, "ner_tags": list(map(NAMES.index, TAGS))}
    lines = write(
        "a.jsonl", f"{json.dumps({'words': WORDS, 'ner_tags': TAGS})}\n\n{json.dumps(numbered)}\n"
    )
    assert [one.tags for one in read(lines, labels=NAMES)] == [TAGS, TAGS]

    features = {"ner_tags": {"feature": {"names": NAMES, "_type": "ClassLabel"}, "_type": "List"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pa.Table.from_pylist([numbered], metadata=metadata), tmp_path / "b.bin")
    assert read(tmp_path / "b.bin")[0].tags == TAGS

    with pytest.raises(UserError, match="line 3: the tag 3 has no name"):
        read(lines, labels=NAMES[:3])


def test_numbers_without_names_are_read_with_a_warning(write):
    reading = Reading(ReadOptions())
    file = write("a.jsonl", {"tokens": ["in", "Rome"], "ner_tags": [0, 5]})
    ((_, found),) = reading.documents(list_files([file]))
    assert found.tags == ("O", "B-LABEL_5")
    assert "--labels" in reading.describe()[0]


def test_boxes_run_to_1000_on_the_rows_own_image_unless_told_otherwise(tmp_path):
    Image.new("L", (400, 800)).save(image := io.BytesIO(), "PNG")
    row = {"words": ["a"], "bboxes": [[100, 100, 200, 200]], "image": {"bytes": image.getvalue()}}
    pq.write_table(pa.Table.from_pylist([row]), tmp_path / "a.parquet")
    (found,) = read(tmp_path / "a.parquet", keep_images=True)
    assert (found.document.boxes, found.document.pages) == (
        ((100, 100, 200, 200),),
        (Page(400, 800),),
    )
    assert len(found.document.images) == 1
    (found,) = read(tmp_path / "a.parquet", box_units="page")
    assert found.document.boxes == ((250, 125, 500, 250),)


def test_columns_of_unequal_length_are_named(write):
    with pytest.raises(UserError, match="item 2: 2 words, but 1 tags"):
        read(write("a.json", [{"tokens": ["a"]}, {"tokens": ["a", "b"], "ner_tags": ["O"]}]))


def test_a_squad_row_brings_its_question_and_answers(write):
    row = {"context": "Ada left Rome.", "question": "Who left?", "answers": {"text": ["Ada"]}}
    (found,) = read(write("a.jsonl", row))
    assert (found.document.questions[0].text, found.answers) == ("Who left?", (("Ada",),))


@pytest.mark.parametrize("minimal", [False, True])
def test_label_studios_spans_tag_the_words_that_they_touch(write, minimal):
    spans = [{"start": 0, "end": 9, "labels": ["PER"]}, {"start": 15, "end": 19, "labels": ["LOC"]}]
    data = {"text": "Ada Byron left Rome."}
    full = {"data": data, "annotations": [{"result": [{"value": span} for span in spans]}]}
    task = data | {"label": spans, "annotation_id": 1} if minimal else full
    (found,) = read(write("export.json", [task]))
    assert (found.document.words, found.tags) == (WORDS, TAGS)


def test_each_task_of_label_studios_conll_is_a_document(write):
    task = conll(line="{word} -X- _ {tag}")
    found = read(write("a.conll", f"-DOCSTART- -X- O\n{task}\n1 -X- _ O\n"))
    assert [one.document.words for one in found] == [WORDS, ("1",)]


@pytest.mark.parametrize(
    "row",
    [
        {"text": "张三在北京。Zoe\u0308", "label": [[0, 2, "PER"]]},
        {
            "text": "张三在北京。Zoe\u0308",
            "entities": [{"start_offset": 0, "end_offset": 2, "label": "PER"}],
        },
        {
            "data": {"text": "张三在北京。Zoe\u0308", "source": "a.pdf"},
            "annotations": [{"result": [{"value": {"start": 0, "end": 2, "labels": ["PER"]}}]}],
        },
    ],
)
def test_spans_keep_their_extent_in_a_script_without_spaces(write, row):
    (found,) = read(write("a.jsonl", row))
    assert found.document.words[-2:] == ("。", "Zoe\u0308")
    assert found.tags == ("B-PER", "I-PER", *"OOOOO")


def test_the_units_of_boxes_are_the_whole_files(write):
    rows = [
        {"words": ["a"], "bboxes": [[0, 0, side, side]], "width": 2000, "height": 2000}
        for side in (500, 2000)
    ]
    assert read(write("a.json", rows))[0].document.boxes == ((0, 0, 250, 250),)
    assert read(write("a.json", rows[:1]))[0].document.boxes == ((0, 0, 500, 500),)


def test_an_encoding_that_is_declared_or_named_is_the_one_used(write):
    page = formats.alto(formats.Page(words={"Łódź": (0, 0, 9, 9)}))
    declared = page.replace('"1.0"', '"1.0" encoding="ISO-8859-2"').encode("iso-8859-2")
    assert read(write("a.xml", declared))[0].document.words == ("Łódź",)
    letter = write("a.txt", "Москва".encode("cp1251"))
    assert read(letter, encoding="cp1251")[0].document.words == ("Москва",)
    with pytest.raises(UserError, match=r"a.txt: not utf-8"):
        read(letter, encoding="utf-8")


@pytest.mark.parametrize(
    ("encoding", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n\r\n"), ("windows-1252", "\n")]
)
def test_long_json_lines_are_streamed_and_read_as_short_ones_are(
    write, monkeypatch, encoding, ending
):
    # Only the last row shows the boxes' units, and the file's encoding.
    rows = [{"tokens": [f"w{n}"], "bboxes": [[0, 0, 1, 1]]} for n in range(70)]
    rows.append({"tokens": ["é"], "bboxes": [[0, 0, 500, 500]]})
    text = "".join(json.dumps(row, ensure_ascii=False) + ending for row in rows)
    file = write("rows.jsonl", text.encode(encoding))
    whole = [one for _, one in Reading(ReadOptions()).documents(list_files([file]))]

    monkeypatch.setattr("doctta_platform.readers.json_lines._SAMPLE_BYTES", 500)
    sources, streamed = zip(*Reading(ReadOptions()).documents(list_files([file])), strict=True)
    assert list(streamed) == whole
    assert (len(sources[0].content) < 500) == encoding.startswith("utf-8")

    file.write_bytes(file.read_bytes() + b'{"tokens": [')
    with pytest.raises(UserError, match=f"line {text.count(chr(10)) + 1}: not valid JSON"):
        next(Reading(ReadOptions()).documents(list_files([file])))

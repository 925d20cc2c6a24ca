import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from doctta_platform.documents.boxes import BoxRepairs
from doctta_platform.documents.document import Page
from doctta_platform.documents.tags import entities_of
from doctta_platform.errors import UserError
from doctta_platform.readers.files import MAX_WORDS
from doctta_platform.readers.funsd import read_funsd
from support.forms import make_form, write_form


def read(file):
    return read_funsd(file, BoxRepairs())


def word(text, box=(10, 10, 50, 20)):
    return {"text": text, "box": box}


def test_entities_become_tags_and_words_keep_their_own_boxes(tmp_path):
    form = [
        {"label": "Question", "box": [0, 0, 99, 99], "words": [word("Ship"), word("to:")]},
        {"label": "question", "words": [word("Date:")]},
        {"label": "other", "words": [word("p.")]},
        {"words": [word(7)]},
    ]
    page = read(write_form(tmp_path / "a.json", {"form": form, "width": 100, "height": 200}))
    assert page.document.words == ("Ship", "to:", "Date:", "p.", "7")
    assert page.tags == ("B-question", "I-question", "B-question", "O", "O")
    assert set(page.document.boxes) == {(100, 50, 500, 100)}


def test_the_page_size_comes_from_its_image_or_else_from_the_words(tmp_path):
    file = write_form(tmp_path / "annotations" / "a.json", {"form": [{"words": [word("x")]}]})
    assert read(file).document.pages == (Page(50, 20),)
    (tmp_path / "images").mkdir()
    Image.new("1", (600, 800)).save(tmp_path / "images" / "a.png")
    assert read(file).document.pages == (Page(600, 800),)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_by_a_windows_editor_reads_the_same(tmp_path, encoding):
    file = write_form(tmp_path / "a.json", make_form(0, 2))
    clean = read(file)
    file.write_text(json.dumps(make_form(0, 2), indent=1), encoding=encoding, newline="\r\n")
    assert read(file) == clean


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "not valid JSON"),
        ('{"form": [\n}', "line 2 column 1"),
        ("[]", "not a FUNSD page"),
        ('{"form": [{"words": [{"text": "a"}]}]}', r"form\[0\].words\[0\].box: is missing"),
        ('{"form": [{"words": [{"text": "a", "box": [1, 2, 3]}]}]}', r"words\[0\].box"),
        ('{"form": [{"words": [{"text": "a", "box": [NaN, 2, 3, 4]}]}]}', r"word 0 \('a'\)"),
        ('{"form": [{"words": [{"text": "\\ud800", "box": [1, 2, 3, 4]}]}]}', r"words\[0\].text"),
        ('{"form": [{"words": [{"text": "a", "box": [1, 2, 1e308, 4]}]}]}', "sane size"),
        ('{"form": [], "width": 0, "height": 1}', "width: should be greater than 0"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        pytest.param(
            json.dumps({"form": [{"words": [word("a")] * (MAX_WORDS + 1)}]}),
            "over the limit",
            id="wordy",
        ),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_place(tmp_path, content, message):
    (tmp_path / "bad.json").write_text(content)
    with pytest.raises(UserError, match=rf"bad\.json: .*{message}"):
        read(tmp_path / "bad.json")


scalars = st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3)
words = st.fixed_dictionaries({"text": scalars, "box": st.lists(scalars, min_size=4, max_size=4)})


@given(st.lists(words, max_size=2), scalars)
def test_any_values_give_a_sound_page_or_a_clear_error(tmp_path_factory, words, label):
    file = tmp_path_factory.getbasetemp() / "fuzzed.json"
    try:
        page = read(write_form(file, {"form": [{"words": words, "label": label}]}))
    except UserError:
        return
    assert len(page.tags) == len(page.document.boxes) == len(words)
    assert all(0 <= value <= 1000 for box in page.document.boxes for value in box)


def test_the_real_forms_have_the_published_counts(real_data):
    files = list(real_data("funsd").glob("*/annotations/*.json"))
    pages = [read(file) for file in files]
    assert len(pages) == 199
    assert sum(len(page.document.words) for page in pages) == 31_485
    labels = [one["label"] for file in files for one in json.loads(file.read_bytes())["form"]]
    assert len(labels) == 9_743
    assert sum(len(entities_of(page.tags)) for page in pages) == 9_743 - labels.count("other")

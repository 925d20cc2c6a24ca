import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from doctta_platform.documents.boxes import BoxRepairs, normalise_box
from doctta_platform.documents.document import Document, Page
from doctta_platform.documents.reading_order import reading_order
from doctta_platform.documents.shards import (
    DOCUMENTS_A_SHARD,
    labelled_from,
    read_rows,
    write_shards,
)
from doctta_platform.errors import UserError
from support.forms import labelled_of
from support.training import pages

PAGE = Page(600, 800)


@pytest.mark.parametrize(
    ("corners", "expected", "repaired"),
    [
        ([60, 80, 120, 160], (100, 100, 200, 200), BoxRepairs()),
        ([-3, 10, 640, 20], (0, 12.5, 1000, 25), BoxRepairs(clipped=1)),
        ([120, 200, 150, 180], (200, 225, 250, 250), BoxRepairs(reordered=1)),
        ([60, 80, 60, 160], (100, 100, 100, 200), BoxRepairs()),
    ],
)
def test_boxes_are_scaled_and_their_repairs_counted(corners, expected, repaired):
    repairs = BoxRepairs()
    assert normalise_box(corners, PAGE, "here", repairs) == pytest.approx(expected)
    assert repairs == repaired


@pytest.mark.parametrize(
    "corners",
    [[float("nan"), 0, 1, 1], [0, 0, float("inf"), 1], [610, 0, 650, 9], [0, -30, 9, -20]],
)
def test_a_hopeless_box_is_refused_with_its_place(corners):
    with pytest.raises(UserError, match="form 7: word 3"):
        normalise_box(corners, PAGE, "form 7: word 3", BoxRepairs())


def test_geometric_order_reads_lines_from_the_top_and_pages_in_turn():
    placed = [
        ("fourth", (0, 0, 50, 10), 1),
        ("third", (0, 40, 50, 50), 0),
        ("second", (200, 8, 250, 18), 0),
        (" ", (100, 10, 150, 20), 0),
        ("first", (0, 10, 50, 20), 0),
    ]
    document = Document("x", *zip(*placed, strict=True), (PAGE, PAGE))
    assert reading_order(document, "geometric") == [4, 2, 1, 0]
    assert reading_order(document, "given") == [1, 2, 4, 0]


@given(st.data())
def test_geometric_order_does_not_depend_on_the_order_given(data):
    document = pages(1)[0].document
    shuffled = document.select(data.draw(st.permutations(range(len(document.words)))))
    assert shuffled.select(reading_order(shuffled, "geometric")) == document


def test_words_that_look_like_missing_values_survive_the_shards(tmp_path):
    words = ["N/A", "None", "007", '"', "", "NaN", "한글", "a\x00b"]
    page = labelled_of(words, ["O"] * len(words))
    write_shards([page], tmp_path)
    assert [labelled_from(row) for row in read_rows(tmp_path.iterdir())] == [page]


def test_a_first_shard_of_blank_pages_has_the_same_schema_as_the_rest(tmp_path):
    blanks = [labelled_of([], [], f"blank-{number}") for number in range(DOCUMENTS_A_SHARD)]
    summary = write_shards([*blanks, *pages(1)], tmp_path)
    first, second = map(pq.read_schema, sorted(tmp_path.iterdir()))
    assert first == second
    assert (summary.documents, summary.blank_documents) == (len(blanks) + 1, len(blanks))


def test_the_content_fingerprint_ignores_labels_and_nothing_else(tmp_path):
    plain = write_shards([labelled_of(["a"], ["O"])], tmp_path)
    relabelled = write_shards([labelled_of(["a"], ["B-x"])], tmp_path)
    reworded = write_shards([labelled_of(["b"], ["O"])], tmp_path)
    assert plain.content_fingerprint == relabelled.content_fingerprint
    assert plain.labels_fingerprint != relabelled.labels_fingerprint
    assert plain.content_fingerprint != reworded.content_fingerprint

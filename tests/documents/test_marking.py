"""What a person marked or typed, as labels."""

from dataclasses import replace

import pytest

from doctta_platform.data.view import with_field_tags
from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.field_tags import Given, Placer, with_given_values
from doctta_platform.documents.tags import Entity
from doctta_platform.specs.fields import FieldSettings
from doctta_platform.tasks.fields.scoring import Truth
from support.typed_pages import typed_page

FIELDS = {
    "number": FieldSettings(),
    "total": FieldSettings(type="amount"),
    "codes": FieldSettings(repeated=True),
}
PAGE = typed_page("Invoice No.#QM-7\nTotal   1,200.00\nPaid   EUR 1,200.00\nCodes   AB1   CD2")
BARE = LabelledDocument.without_labels(PAGE)


def given(earlier=BARE, **values):
    is_same = Truth(BARE, FIELDS | {"note": FieldSettings()}).is_same
    return with_given_values(earlier, values, FIELDS, is_same)


@pytest.mark.parametrize(
    ("value", "entity"),
    [
        (Given("QM-7", (1,)), Entity("number", (1,), (4, 0))),
        (Given("No.", (0, 1)), Entity("number", (1,), (0, 5))),
        (Given("1,200.00", (5, 6)), Entity("number", (6,))),
        # Neither a part of a number nor a mended spelling narrows the words.
        (Given("1,200", (5, 6)), Entity("number", (5, 6))),
        (Given("QN-7", (1,)), Entity("number", (1,))),
    ],
)
def test_a_text_that_is_part_of_its_words_marks_only_that_part(value, entity):
    labelled, missing = given(number=[value])
    assert (labelled.placed, labelled.fields, missing) == ((entity,), {"number": value.text}, [])


def test_marked_words_stay_when_other_values_are_placed_and_their_twin_is_not_taught():
    labelled, _ = given(total=[Given("1,200.00", (6,))], number=[Given("QM-7")])
    assert labelled.marked == ("total",)
    placed, _ = with_field_tags(labelled, Placer(FIELDS, [labelled]))
    assert placed.placed == (Entity("number", (1,), (4, 0)), Entity("total", (6,)))
    assert placed.doubtful == (Entity("total", (3,)),)
    unmarked, _ = with_field_tags(replace(labelled, marked=()), Placer(FIELDS, []))
    assert Entity("total", (3,)) in unmarked.placed


def test_typed_values_are_looked_for_beside_marked_ones():
    labelled, missing = given(codes=[Given("AB1", (8,)), Given("cd2"), Given("ZZ999")])
    assert [one.words for one in labelled.placed] == [(8,), (9,)]
    assert [one.value for one in missing] == ["ZZ999"]


def test_a_label_that_is_no_field_gets_only_entities_and_other_labels_stay():
    earlier, _ = given(number=[Given("QM-7", (1,))])
    labelled, _ = given(earlier, note=[Given("Paid", (4,))])
    assert (labelled.fields, labelled.marked) == ({"number": "QM-7"}, ("number",))
    assert [one.label for one in labelled.placed] == ["number", "note"]
    assert given(note=[])[0].has_labels

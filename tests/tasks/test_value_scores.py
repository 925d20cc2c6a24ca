import pytest

from doctta_platform.documents.tags import Entity
from doctta_platform.specs.fields import FieldSettings
from doctta_platform.tasks.fields.scoring import Truth, ValueScores
from doctta_platform.tasks.metrics import Counts
from doctta_platform.tasks.predictions import Prediction
from support.typed_pages import with_values


def counts(page, true, words, **settings):
    truth = Truth(with_values(page, field=true), {"field": FieldSettings(**settings)})
    found = Prediction.of("page", [(Entity("field", one), 0.9) for one in words], 0)
    return truth.counts(found)["field"]


@pytest.mark.parametrize(
    ("kind", "written", "true", "is_right"),
    [
        ("amount", "1.234,50 EUR", "1234.5", True),
        ("amount", "234,50", "1234.5", False),
        ("amount", "-12.50", "12.5", False),
        ("date", "1 March 2025", "2025-03-01", True),
        ("date", "2 March 2025", "2025-03-01", False),
        ("text", "CAFÉ ROYAL, Ltd.", "Cafe Royal Ltd", True),
        ("text", "Cafe Royal", "Cafe Royal Ltd", False),
        ("text", "1.25", "125", False),
    ],
)
def test_a_value_is_right_if_it_means_the_same(kind, written, true, is_right):
    words = tuple(range(len(written.split())))
    assert counts(written, true, [words], type=kind) == Counts(is_right, 1, 1)


def test_any_copy_is_right_and_counts_once():
    assert counts("A-17   A-17", "A-17", [(1,)]) == Counts(1, 1, 1)
    assert counts("A-17   A-17", "A-17", [(0,), (1,)], repeated=True) == Counts(1, 1, 1)


def test_a_repeated_field_counts_each_of_its_values():
    assert counts("A   B   C", "A|B|D", [(0,), (2,)], repeated=True) == Counts(1, 2, 3)


def test_a_document_is_right_only_with_nothing_missed_and_nothing_made_up():
    right, absent = counts("A", "A", [(0,)]), counts("A", "", [])
    missed, made_up = counts("A", "A", []), counts("A", "", [(0,)])
    scores = ValueScores.of({"a": right, "b": one} for one in (right, absent, missed, made_up))
    assert scores.documents_right == 50
    assert (scores.fields["a"].f1, scores.fields["b"].f1) == (100, 50)
    assert scores.f1 == pytest.approx(100 * 10 / 12)

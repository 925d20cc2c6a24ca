"""The verdict on a model with fields. tests/test_bed.py has it on real models' values."""

import pytest

from doctta_platform.selection.evidence import Candidate
from doctta_platform.selection.verdict import Baseline, decide
from doctta_platform.store.runs import ValueMarks
from doctta_platform.tasks.fields.scoring import ValueScores
from doctta_platform.tasks.metrics import Counts
from doctta_platform.templates.referee import held_out, judged


def model(right, given=4, documents=10, validation=90.0, checked=(), **unmatched):
    """Of each document's four values, so many are expected to be right."""
    each = right if isinstance(right, list) else [right] * documents
    expected = {str(n): Counts(one, given, 4) for n, one in enumerate(each)}
    values = ValueMarks(ValueScores(validation, 0, {}), expected, unmatched)
    return Candidate({}, {}, None, checked, values)


def verdict(new, source):
    return decide((1, new), Baseline(1, source), Baseline(1, source), "label-free")


def test_a_model_that_finds_four_times_as_many_values_is_promoted_if_they_are_likely():
    decision = verdict(model(3.2), model(0.5, given=1))
    assert decision.serve == "trial"
    assert "expected value F1 changes by +60.0" in decision.reason
    assert "Warning" not in decision.reason


@pytest.mark.parametrize(
    ("new", "reason"),
    [
        (model(2.6), "not clearly better"),
        (model([4, 4, 4, 1, 1]), "not clearly better"),
        (model(4, documents=4), "too few to tell"),
        (model(2.9, validation=60), "loses more on the source than it gains"),
    ],
)
def test_what_is_refused_is_refused_with_its_reason(new, reason):
    decision = verdict(new, model(2.5))
    assert decision.serve == "unchanged"
    assert reason in decision.reason


def test_a_pile_of_under_ten_is_too_small_for_a_method_that_holds_none_out():
    assert "too few to tell" in verdict(model(4, documents=9), model(1, documents=9)).reason


@pytest.mark.parametrize(("items", "serve"), [(3, "unchanged"), (50, "trial"), (500, "trial")])
def test_better_values_do_not_excuse_the_loss_of_another_label(items, serve):
    decision = verdict(model(4, item=items), model(1, item=60))
    assert decision.serve == serve
    assert ("finds item 3 times, not 60" in decision.reason) == (items == 3)


def test_it_warns_when_neither_model_can_be_trusted():
    decision = verdict(model(1.6), model(0.4))
    assert decision.serve == "trial"
    assert "neither model can be trusted: the better one's expected value F1 is 40" in (
        decision.reason
    )


def test_a_check_set_catches_two_fields_that_the_matcher_swapped():
    def check_set(dates):
        return [{"date": Counts(dates, 1, 1), "total": Counts(1, 1, 1)}] * 5

    decision = verdict(model(4, checked=check_set(0)), model(2, checked=check_set(1)))
    assert decision.serve == "unchanged"
    assert "date gets worse on the check set" in decision.reason


@pytest.mark.parametrize(("pile", "count"), [(9, 0), (10, 5), (50, 10), (5000, 200)])
def test_the_documents_that_are_held_out_are_among_those_that_every_model_is_judged_on(pile, count):
    names = [f"scan-{n}" for n in range(pile)]
    assert len(held_out(names)) == count
    assert held_out(reversed(names)) == judged(names)[:count]

"""The verdict on made-up evidence. tests/test_bed.py has it on real models' predictions."""

from dataclasses import replace

import pytest

from doctta_platform.documents.tags import Entity
from doctta_platform.selection.evidence import Candidate
from doctta_platform.selection.verdict import Baseline, decide, judge_training
from doctta_platform.tasks.metrics import Counts
from doctta_platform.tasks.predictions import Prediction

LABELS = ["date"] * 5 + ["total"] * 5


def model(steady, labels=LABELS, pages=20, validation=80.0, first_word=0, checked=()):
    """On each page it finds these labels, of which `steady` stay when the page is disturbed."""
    entities = tuple(Entity(label, (first_word + n,)) for n, label in enumerate(labels))

    def read(found):
        return {str(n): Prediction(str(n), found, (0.9,) * len(found), 99) for n in range(pages)}

    return Candidate(read(entities), read(entities[:steady]), validation, checked)


def verdict(new, source=None, serving=None, rule="label-free"):
    source = Baseline(1, source or model(6))
    return decide(new and (3, new), source, Baseline(2, serving) if serving else source, rule)


def check_set(dates, totals):
    """Ten pages, with so many right of each label's four."""

    def tally(right):
        return Counts(correct=right, predicted=4, true=4)

    return [{"date": tally(dates), "total": tally(totals)}] * 10


@pytest.mark.parametrize("validation", [80.0, None])
def test_a_steadier_model_is_promoted_with_or_without_source_data(validation):
    decision = verdict(model(9, validation=validation), model(6, validation=validation))
    assert decision.serve == "trial"
    assert "steadiness on these pages changes by +19.7" in decision.reason


@pytest.mark.parametrize(
    ("new", "reason"),
    [
        (model(6, validation=99), "not clearly better: it reads these pages exactly as steadily"),
        (model(10, []), "finds 0 entities in place of 200"),
        (model(20, LABELS * 2), "finds 400 entities in place of 200"),
        (model(10, ["date"] * 10), "mix of labels ran away: it finds total 0 times, not 100"),
        (model(10, first_word=50), "changes 100% of the entities that were surest"),
        (model(10, validation=70), "10.0 points lower on the validation split"),
    ],
)
def test_what_is_refused_is_refused_with_its_reason(new, reason):
    decision = verdict(new)
    assert (decision.serve, decision.save_trial) == ("unchanged", False)
    assert reason in decision.reason


def test_nine_pages_are_too_few_and_ten_are_enough():
    few, enough = (verdict(model(10, pages=n), model(6, pages=n)) for n in (9, 10))
    assert (few.serve, enough.serve) == ("unchanged", "trial")
    assert "9 pages with 90 entities are too few" in few.reason


@pytest.mark.parametrize(("serving", "serve"), [(7, "trial"), (9, "unchanged"), (10, "unchanged")])
def test_it_must_beat_the_serving_version_too(serving, serve):
    decision = verdict(model(9), serving=model(serving))
    assert (decision.serve, decision.save_trial) == (serve, True)
    assert "version 2" in decision.reason


def test_a_failed_trial_does_not_unseat_a_steadier_version_that_validates_a_little_lower():
    assert verdict(None, serving=model(9, validation=79)).serve == "unchanged"
    assert verdict(None, serving=model(6, validation=60)).serve == "source"


@pytest.mark.parametrize("rule", ["label-free", "source-val"])
def test_one_label_that_gets_worse_on_the_check_set_outweighs_a_better_total(rule):
    source = model(6, checked=check_set(dates=4, totals=0))
    decision = verdict(model(10, validation=90, checked=check_set(3, 4)), source, rule=rule)
    assert decision.serve == "unchanged"
    assert "date gets worse on the check set, by 25.0 points" in decision.reason


def test_a_clear_win_on_the_check_set_needs_no_other_evidence():
    decision = verdict(model(6, checked=check_set(4, 4)), model(6, checked=check_set(4, 0)))
    assert decision.serve == "trial"
    assert "check set changes by +50.0" in decision.reason


def test_a_win_on_labelled_pages_does_not_excuse_a_collapse_on_the_target():
    decision = verdict(model(0, [], checked=check_set(4, 4)), model(6, checked=check_set(4, 0)))
    assert decision.serve == "unchanged"
    assert "it finds date 0 times, not 100" in decision.reason


RIGHT, WRONG = Counts(1, 1, 1), Counts(0, 1, 1)


@pytest.mark.parametrize(
    ("after", "harm"),
    [
        # No one label is clearly worse, but every page is.
        (
            [
                {one: WRONG if one == "abcde"[n % 5] else RIGHT for one in "abcde"}
                for n in range(10)
            ],
            "the score",
        ),
        ([{"a": RIGHT, "rare": WRONG}] * 2 + [{"a": RIGHT}] * 8, "rare gets worse"),
        ([{"a": RIGHT, "rare": WRONG}], ""),
    ],
)
def test_harm_on_a_small_check_set_is_seen_and_one_slip_is_not_harm(after, harm):
    before = [dict.fromkeys(page, RIGHT) for page in after]
    decision = verdict(model(9, checked=after), model(6, checked=before))
    assert decision.serve == ("unchanged" if harm else "trial")
    assert harm in decision.reason


def test_a_refused_run_does_not_bring_the_source_back_without_evidence():
    new, source = (model(9, pages=1, validation=80.1) for _ in range(2))
    assert verdict(new, source, serving=model(9, pages=1)).serve == "unchanged"


def test_training_again_must_not_spoil_a_label_of_the_check_set():
    new = Baseline(2, model(6, validation=90, checked=check_set(3, 4)))
    old = Baseline(1, model(6, checked=check_set(4, 0)))
    reason, serves = judge_training(new, old, "F1", checked=True)
    assert not serves
    assert "date gets worse" in reason
    assert judge_training(new, old, "F1", checked=False)[1]


@pytest.mark.parametrize(
    ("best", "serving", "serve", "saved"),
    [
        (71, None, "trial", True),
        (70, None, "unchanged", False),
        (None, None, "unchanged", False),
        (73, 72, "trial", True),
        (72, 72, "unchanged", True),
        (69, 60, "source", False),
        (69, 70, "unchanged", False),
    ],
)
def test_by_source_val_the_highest_score_serves(best, serving, serve, saved):
    scored = (score and model(6, validation=score) for score in (best, 70, serving))
    decision = verdict(*scored, rule="source-val")
    assert (decision.serve, decision.save_trial) == (serve, saved)


def test_the_reason_warns_of_a_serving_version_that_saw_the_validation_pages():
    source = Baseline(3, model(6))
    serving = replace(source, version=2, candidate=model(6, validation=95), pages_seen=7)
    decision = decide((1, model(6, validation=85)), source, serving, "source-val")
    assert "trained on 7 of these validation pages" in decision.reason

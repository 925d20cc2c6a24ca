import pytest

from doctta_platform.selection.search import propose
from doctta_platform.selection.trials import Trial, best_trial, tag_shift
from doctta_platform.selection.verdict import Scored, decide
from doctta_platform.specs.search import SearchSettings


def trial(number, objective, status="finished", params=None):
    return Trial(number, params or {}, status, objective, "", {}, [], 0.0)


def test_the_tag_shift_is_the_share_of_words_that_must_change():
    before, after = {"O": 0.5, "B-a": 0.3, "I-a": 0.2}, {"O": 0.2, "B-a": 0.4, "I-a": 0.4}
    assert tag_shift(before, after) == pytest.approx(0.3)


def test_only_a_finished_trial_can_win_and_ties_go_to_the_earlier():
    trials = [trial(4, 70), trial(1, 99, "collapsed"), trial(2, 70), trial(3, None, "failed")]
    assert best_trial(trials).number == 2


@pytest.mark.parametrize(
    ("best", "serving", "serve", "saved"),
    [
        (71, Scored(1, 70), "trial", True),
        (70, Scored(1, 70), "unchanged", False),
        (None, Scored(1, 70), "unchanged", False),
        (73, Scored(2, 72), "trial", True),
        (72, Scored(2, 72), "unchanged", True),
        (69, Scored(2, 60), "source", False),
        (69, Scored(2, 70), "unchanged", False),
    ],
)
def test_a_trial_must_beat_both_the_source_and_the_serving_version(best, serving, serve, saved):
    decision = decide(best and trial(1, best), Scored(1, 70), serving)
    assert (decision.serve, decision.save_trial) == (serve, saved)


def test_the_reason_warns_of_a_serving_version_that_saw_the_validation_pages():
    decision = decide(trial(1, 75), Scored(3, 70), Scored(2, 95, pages_seen=7))
    assert "trained on 7 of these validation pages" in decision.reason


def search_history(search, seed, objective):
    history = []
    for number in range(1, search.trials + 1):
        params = propose(search, seed, number, history)
        history.append(trial(number, objective(params), params=params))
    return history


def test_proposals_stay_in_the_space_repeat_by_seed_and_follow_the_results():
    space = {"entropy_threshold": {"low": 0, "high": 2}, "epochs": {"low": 1, "high": 3}}
    search = SearchSettings(trials=30, random_trials=5, space=space)

    def near_a_half(params):
        return 100 - 40 * abs(params["entropy_threshold"] - 0.5)

    history = search_history(search, 0, near_a_half)
    assert history == search_history(search, 0, near_a_half)
    assert history != search_history(search, 1, near_a_half)
    assert {one.params["epochs"] for one in history} == {1, 2, 3}
    # Drawn at random, a quarter would be this close.
    assert sum(one.objective > 90 for one in history[10:]) > 10

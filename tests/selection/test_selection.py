from dataclasses import replace

import pytest

from doctta_platform.selection.search import propose
from doctta_platform.specs.loading import load_job
from doctta_platform.specs.search import SearchSettings
from doctta_platform.store.trials import Trial, best_trial
from doctta_platform.tasks.predictions import total_variation


def trial(number, objective, status="finished", params=None):
    return Trial(number, params or {}, status, objective, "", {}, [], 0.0)


def test_the_tag_shift_is_the_share_of_words_that_must_change():
    before, after = {"O": 0.5, "B-a": 0.3, "I-a": 0.2}, {"O": 0.2, "B-a": 0.4, "I-a": 0.4}
    assert total_variation(before, after) == pytest.approx(0.3)


def test_only_a_finished_trial_can_win_and_ties_go_to_the_earlier():
    trials = [trial(4, 70), trial(1, 99, "collapsed"), trial(2, 70), trial(3, None, "failed")]
    assert best_trial(trials).number == 2


def test_a_trusted_trial_wins_by_its_lead_whatever_its_validation_score():
    trials = [
        replace(trial(1, 90), lead=1.0),
        replace(trial(2, 70), lead=2.0),
        replace(trial(3, 99), lead=9.0, objection="it finds nothing"),
    ]
    assert best_trial(trials).number == 2


@pytest.mark.parametrize("preset", ["quick", "laptop"])
def test_the_default_search_tries_the_defaults_and_then_follows_the_results(preset):
    spec = load_job("funsd", preset)

    def last_proposal(merits):
        history = []
        for number, merit in enumerate([*merits, 0], start=1):
            params = propose(spec.search, 0, number, history, type(spec.adapt))
            history.append(replace(trial(number, merit), params=params))
        assert history[0].params == {"learning_rate": 5e-5, "prior_reach": 1}
        return history[-1].params

    earlier = range(spec.search.trials - 1)
    assert last_proposal(earlier) != last_proposal(reversed(earlier))


def test_a_search_does_not_open_with_defaults_that_its_space_forbids():
    spec = load_job("funsd", "laptop", ["search.space.prior_reach=[0.5, 0.7]"])
    assert propose(spec.search, 0, 1, [], type(spec.adapt))["prior_reach"] in (0.5, 0.7)


def test_a_search_among_choices_does_not_repeat_a_trial():
    spec, history = load_job("funsd-doctta", "laptop"), []
    for number in range(1, 13):
        params = propose(spec.search, 0, number, history)
        history.append(replace(trial(number, params["batch_size"]), params=params))
    assert len({tuple(one.params.values()) for one in history}) == 12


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

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from doctta_platform.tasks.calibration import Calibration, calibrated
from doctta_platform.tasks.intervals import paired_gain
from doctta_platform.tasks.metrics import Counts
from doctta_platform.tasks.predictions import Prediction

marked = st.tuples(st.floats(0, 1), st.sampled_from([0.0, 1.0]))


def through(calibration, probabilities):
    return calibrated(Prediction("", (), tuple(probabilities), 0), calibration).confidences


def test_it_finds_the_line_by_which_a_model_is_too_sure():
    random = np.random.default_rng(0)
    odds = random.normal(3, 3, 20_000)
    right = random.random(len(odds)) < 1 / (1 + np.exp(-(0.5 * odds - 1)))
    fitted = Calibration.fit(list(zip(1 / (1 + np.exp(-odds)), right * 1.0, strict=True)))
    assert (fitted.slope, fitted.offset) == pytest.approx((0.5, -1), abs=0.05)


@given(st.lists(marked, min_size=20, max_size=60))
def test_whatever_it_is_fitted_to_it_gives_probabilities_in_the_same_order(entities):
    found = through(Calibration.fit(entities), [0, 0.2, 0.9, 0.999, 1])
    assert [0, *found, 1] == sorted([0, *found, 1])


def test_a_few_entities_that_are_all_right_promise_no_certainty():
    assert Calibration.fit([(0.99, 1.0)] * 19) is None
    assert through(Calibration.fit([(0.99, 1.0)] * 20), [0.99]) == pytest.approx([21 / 22], 1e-3)


def test_pairing_shows_a_small_gain_on_pages_that_differ_widely():
    before = [Counts(correct=right, predicted=20, true=20) for right in range(20)]
    after = [Counts(correct=right + 1, predicted=20, true=20) for right in range(20)]
    gain = paired_gain(before, after)
    assert (gain.low, gain.value, gain.high) == pytest.approx((5, 5, 5))


def test_the_interval_holds_no_change_about_95_times_in_100_when_there_is_none():
    random = np.random.default_rng(0)

    def pages():
        return [Counts(correct=n, predicted=10, true=10) for n in random.binomial(10, 0.7, 40)]

    gains = [paired_gain(pages(), pages()) for _ in range(60)]
    assert 53 <= sum(one.low <= 0 <= one.high for one in gains) < 60

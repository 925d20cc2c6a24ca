"""The verdict on the frozen pool: real models' predictions, good and bad. Nothing is trained."""

import json

import pytest

from bed.entities.pool import SEARCHED
from bed.entities.rules import results
from bed.entities.runs import RESULTS
from bed.values.grades import GRADES, grades
from doctta_platform.specs.methods import SteadySettings


@pytest.fixture(scope="module")
def graded():
    return results()


@pytest.mark.parametrize("guard", ["guard", "guard_without_source_data"])
def test_no_harmful_or_clearly_worse_candidate_is_promoted(graded, guard):
    assert graded[guard]["harmful"] >= 10
    assert graded[guard]["promoted"] >= 5
    assert graded[guard]["harmful_promoted"] == graded[guard]["clearly_worse_promoted"] == []


def test_the_published_figures_are_those_of_todays_rule(graded):
    assert json.loads(json.dumps(graded)) == json.loads((RESULTS / "selection.json").read_bytes())


def test_the_pool_has_the_trial_that_a_default_sweep_opens_with():
    assert {one.model_dump_json() for one in SEARCHED.values()} >= {
        SteadySettings(**opening).model_dump_json() for opening in SteadySettings.openings
    }


@pytest.fixture(scope="module")
def values():
    return grades()


def test_nine_in_ten_large_gains_in_values_are_promoted_and_no_clear_loss(values):
    pool = values["pool"]
    assert min(pool["gain_10"], pool["clearly_worse"]) >= 10
    assert len(pool["gain_10_refused"]) <= pool["gain_10"] / 10
    assert pool["clearly_worse_promoted"] == []


def test_the_published_values_are_those_of_todays_rule(values):
    assert json.loads(json.dumps(values)) == json.loads(GRADES.read_bytes())

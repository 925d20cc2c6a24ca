"""The verdict on the frozen pool: real models' predictions, good and bad. Nothing is trained."""

import json

import pytest

from bed.entities.pool import SEARCHED
from bed.entities.rules import results
from bed.entities.runs import RESULTS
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


def test_the_pool_has_the_trials_that_a_default_sweep_runs():
    assert {one.model_dump_json() for one in SEARCHED.values()} == {
        SteadySettings(**opening).model_dump_json() for opening in SteadySettings.openings
    }

"""What the rules do to a choice of values, and what is flagged."""

import numpy as np

from doctta_platform.data.rules import with_rules
from doctta_platform.documents.tags import Entity
from doctta_platform.selection.evidence import Candidate
from doctta_platform.selection.verdict import compare
from doctta_platform.specs.fields import FieldSettings
from doctta_platform.store.runs import ValueMarks
from doctta_platform.tasks.fields.flags import Inspector
from doctta_platform.tasks.fields.rules import Rules
from doctta_platform.tasks.metrics import Counts
from doctta_platform.tasks.predictions import Prediction
from doctta_platform.templates.labels import as_labels
from support.typed_pages import typed_page

AMOUNTS = dict.fromkeys(("net", "tax", "total"), FieldSettings(type="amount"))
FIELDS = with_rules(AMOUNTS, ["net + tax = total"])
PAGE = typed_page("100.00\n19.00\n500.00\n119.00\n100.00")


def found(sure=0.99, **words):
    return Prediction.of("page", [(Entity(name, (n,)), sure) for name, n in words.items()], 5)


def reasons(prediction, fields=FIELDS):
    standings = Inspector(PAGE, prediction, fields).standings()
    return {one.name: one.reason(0.95) for one in standings if one.reason(0.95)}


def test_the_runner_up_that_adds_up_overtakes_a_likelier_value():
    words = {"net": [0], "tax": [1], "total": [2, 3]}
    options = {name: [Entity(name, (n,)) for n in own] for name, own in words.items()}
    scores = {
        "net": np.array([5.0, -4]),
        "tax": np.array([5.0, -4]),
        "total": np.array([3.0, 0, -4]),
    }
    total = scores["total"][:-1] + Rules(PAGE, FIELDS).bonuses(options, scores, [])["total"]
    assert total.argmax() == 1


def test_values_that_break_a_rule_are_not_taught():
    def taught(matched):
        return len(as_labels(PAGE, Rules(PAGE, FIELDS).with_doubts(matched), 0.5).placed)

    assert (taught(found(net=0, tax=1, total=3)), taught(found(net=0, tax=1, total=2))) == (3, 0)


def test_an_optional_field_is_not_flagged_for_being_absent_and_counts_as_nothing():
    assert reasons(found(net=0, total=4)) == {"tax": "it was not found"}
    optional = FIELDS | {"tax": FieldSettings(type="amount", optional=True)}
    assert reasons(found(net=0, total=4), optional) == {}
    assert set(reasons(found(net=0, total=3), optional)) == {"net", "total"}


def test_a_doubt_names_the_rival():
    unsure = Prediction.of("page", [(Entity("net", (0,)), 0.6)], 5, [(Entity("net", (2,)), 0.3)])
    assert reasons(unsure)["net"] == 'its confidence is 60%; it may be "500.00"'


def test_the_verdict_refuses_broken_rules_and_believes_a_small_gain_that_mends_them():
    def candidate(right, kept):
        names = list(map(str, range(20)))
        rules = dict.fromkeys(names, (kept, 2))
        return Candidate(
            {},
            {},
            None,
            values=ValueMarks(None, dict.fromkeys(names, Counts(right, 10, 10)), {}, rules),
        )

    source = candidate(7, 1)
    assert "break the rules more often" in compare(candidate(9, 0), source).objection()
    assert "not clearly better" in compare(candidate(7.2, 1), source).objection()
    assert compare(candidate(7.2, 2), source).objection() == ""

"""From made-up tag scores to whole values."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax

from doctta_platform.documents.tags import tag_set
from doctta_platform.documents.word_parts import WordParts
from doctta_platform.specs.fields import FieldSettings
from doctta_platform.tasks.fields.decoder import FieldDecoding, decode_fields
from doctta_platform.tasks.fields.fitting import fitted_decoder
from doctta_platform.tasks.tag_scores import TagScores
from support.typed_pages import typed_page, with_values

FIELDS = {
    "date": FieldSettings(type="date"),
    "name": FieldSettings(),
    "total": FieldSettings(type="amount"),
}
TAGS = tag_set(list(FIELDS))


def scores_of(document, logits):
    count = len(document.words)
    parts = WordParts(document, tuple(range(count)), ((0, 0),) * count)
    logs = log_softmax(logits, axis=1).astype(np.float32)
    return TagScores(document.id, TAGS, list(range(count)), logs, [], [], parts)


def scored(document, **odds):
    """Each label has the log odds of some words, wherever they stand; the others have -12."""
    logits = np.full((len(document.words), len(TAGS)), -12.0)
    logits[:, TAGS.index("O")] = 0
    for label, by_word in odds.items():
        for number, word in enumerate(document.words):
            for mark in "BI":
                logits[number, TAGS.index(f"{mark}-{label}")] = by_word.get(word, -12)
    return scores_of(document, logits)


def decoded(text, floor=-4, **odds):
    document = typed_page(text)
    decoder = dict.fromkeys(FIELDS, FieldDecoding(floor=floor))
    found = decode_fields(scored(document, **odds), FIELDS, decoder)
    return [
        [(one.label, document.text_of_entity(one)) for one in entities]
        for entities in (found.entities, found.alternatives)
    ]


@pytest.mark.parametrize(
    ("text", "sure_of", "value"),
    [
        ("Total    3 352,96 €", "3", "3 352,96"),
        ("Total    3 352,96 €", "352,96", "3 352,96"),
        ("Total    3       352,96", "352,96", "352,96"),
    ],
)
def test_a_number_comes_back_whole(text, sure_of, value):
    others = dict.fromkeys(value.split(), -2)
    assert decoded(text, total=others | {sure_of: 4})[0] == [("total", value)]


def test_a_number_that_cannot_be_read_whole_is_not_returned_in_part():
    assert decoded("Total    12 . 50", total={"12": 4})[0] == []


def test_the_likeliest_word_loses_to_one_that_is_of_the_fields_type():
    found, _ = decoded("Date    unknown    2025-03-01", date={"unknown": 3, "2025-03-01": -1})
    assert found == [("date", "2025-03-01")]


def test_copies_add_up_however_they_are_written_and_the_rest_are_alternatives():
    text = "9.00\n12.50\n12,50\n3.00"
    found, others = decoded(text, total={"9.00": -1, "12.50": -1.4, "12,50": -1.5, "3.00": -3})
    assert found == [("total", "12.50")]
    assert others == [("total", "9.00"), ("total", "3.00")]


@pytest.mark.parametrize(("floor", "count"), [(-4, 1), (-1, 0)])
def test_a_value_under_the_floor_is_absent(floor, count):
    assert len(decoded("Total    9.00", floor, total={"9.00": -3})[0]) == count


def test_the_surer_field_gets_a_contested_word_and_the_other_its_runner_up():
    found, _ = decoded("Acme\n450", name={"450": 1, "Acme": -1}, total={"450": 4})
    assert found == [("name", "Acme"), ("total", "450")]


@given(st.integers(0, 10_000))
def test_under_any_scores_values_parse_and_neither_overlap_nor_cut_a_number(seed):
    document = typed_page("Acme Ltd   12 May 2024\nNet   1 200,00   VAT   240,00\nTotal   1 440,00")
    logits = np.random.default_rng(seed).normal(0, 4, (len(document.words), len(TAGS)))
    found = decode_fields(scores_of(document, logits), FIELDS, {})
    words = [word for entity in found.entities for word in entity.words]
    assert len(words) == len(set(words))
    assert all(0 <= one <= 1 for one in (*found.confidences, *found.alternative_confidences))
    for entity in (*found.entities, *found.alternatives):
        text = document.text_of_entity(entity)
        if entity.label == "date":
            assert "May" in text
        if entity.label == "total":
            rest = text.replace("1 200,00", "").replace("1 440,00", "").split()
            assert not {"1", "200,00", "440,00"} & set(rest)


def test_the_floor_is_fitted_between_true_values_and_what_would_be_made_up():
    def document(n):
        total = f"{100 + n}.50" * (n % 2)
        labelled = with_values(f"Deposit   7.00\nTotal   {total}", str(n), total=total)
        return labelled, scored(labelled.document, total={"7.00": 1, total: 7})

    held_out = list(map(document, range(20)))
    fitted = fitted_decoder(FIELDS, [one for one, _ in held_out], held_out)["total"]
    assert 1 < fitted.floor < 7
    assert fitted.presence == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    ("form", "kind"), [("{}.50", "amount"), ("2025-03-{}", "date"), ("7{}", "text")]
)
def test_an_undeclared_field_is_decoded_as_the_type_that_all_its_values_had(form, kind):
    learnt = [with_values(text, column=text) for text in map(form.format, range(10, 25))]
    assert fitted_decoder({"column": FieldSettings()}, learnt, [])["column"].type == kind


@pytest.mark.parametrize(("form", "value"), [("{}.50", "41.45"), ("{}", "2307")])
def test_a_bare_number_loses_only_where_the_fields_amounts_had_decimals(form, value):
    learnt = [with_values(text, total=text) for text in map(form.format, range(10, 40))]
    learnt = [replace(one, tags=("B-total",)) for one in learnt]
    page = typed_page("Balance   2307\nSubtotal   41.45")
    scores = scored(page, total={"2307": 0, "41.45": -1})
    (found,) = decode_fields(scores, FIELDS, fitted_decoder(FIELDS, learnt, [])).entities
    assert page.text_of_entity(found) == value


@pytest.mark.parametrize(("lacking", "count"), [(0, 1), (5, 0)])
def test_an_unlikely_date_is_taken_only_if_no_document_lacked_one(lacking, count):
    dates = ["2025-03-01"] * 50 + [""] * lacking
    decoder = fitted_decoder(FIELDS, [with_values(f"On {one}", date=one) for one in dates], [])
    scores = scored(typed_page("Till 4   2025-04-02"), date={"2025-04-02": -8})
    assert len(decode_fields(scores, FIELDS, decoder).entities) == count


def test_a_free_field_stays_text_whatever_its_values_look_like():
    learnt = [with_values(f"40{n}.10", code=f"40{n}.10") for n in range(10, 25)]
    fields = {"code": FieldSettings.model_validate("text, free")}
    assert fitted_decoder(fields, learnt, [])["code"].type == "text"

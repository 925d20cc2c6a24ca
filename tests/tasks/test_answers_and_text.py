from dataclasses import replace
from math import log

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from doctta_platform.documents.alignment import WordFinder
from doctta_platform.documents.document import LabelledDocument, Question, Span
from doctta_platform.documents.shards import labelled_from
from doctta_platform.documents.tags import Entity
from doctta_platform.documents.text import tags_of_spans, text_document
from doctta_platform.documents.units import unit_numbers
from doctta_platform.models.tagger import Tagger
from doctta_platform.tasks.answers import best_answer
from doctta_platform.tasks.heads import IMPOSSIBLE
from doctta_platform.tasks.metrics import METRICS, similarity
from doctta_platform.tasks.predictions import Prediction
from doctta_platform.tasks.question_answering import QuestionAnswering
from doctta_platform.tasks.tagging import TimeExpressions
from support.forms import document_of
from support.training import rows_of


@pytest.mark.parametrize(
    ("answer", "accepted", "expected"),
    [
        ("Coca  cola", ["coca cola"], 1),
        ("1972.", ["x", "1972"], 0.8),
        ("ab", ["ax"], 0.5),
        ("abc", ["axy"], 0),
        ("", ["a"], 0),
    ],
)
def test_anls_is_one_less_the_edit_distance_down_to_a_half(answer, accepted, expected):
    assert similarity(answer, accepted) == pytest.approx(expected)


def test_an_unanswered_question_scores_nothing():
    page = replace(document_of(["in", "1972,"]), questions=(Question("a", "?"), Question("b", "?")))
    labelled = LabelledDocument(page, ("O", "O"), answers=(("1972",), ("in",)))
    assert METRICS["anls"](labelled, [Entity("a", (1,))], "given").score == 50


def test_an_answer_never_ends_before_it_starts_nor_is_the_empty_slot():
    logits = np.array([[9, 0, 1, 5, IMPOSSIBLE], [9, 4, 6, 0, IMPOSSIBLE]], dtype=np.float32)
    assert best_answer(logits, words=3).words == range(1, 2)


@pytest.fixture(scope="module")
def answerer(tiny_backbone):
    return Tagger.from_pretrained(tiny_backbone, (), seed=0, task=QuestionAnswering())


def test_answers_are_taught_by_binary_cross_entropy_on_each_slot(answerer):
    logits = torch.tensor([[0.0, log(3), IMPOSSIBLE]])
    loss = answerer.network.head.loss(logits, torch.tensor([1]))
    assert loss.item() == pytest.approx(-log(0.5) - log(0.75))


@given(st.integers(0, 198))
def test_some_window_teaches_the_answer_wherever_it_is_and_the_others_teach_none(answerer, place):
    words = ["paper"] * 200
    words[place : place + 2] = ["blue", "ink"]
    page = replace(document_of(words), questions=(Question("a", "item " * 99), Question("b", "x")))
    labelled = LabelledDocument(page, ("O",) * 200, answers=(("Blue ink",), ("not on the page",)))
    windows = answerer.processor.encode_labelled(labelled).windows
    taught = {tuple(one.words[one.tag_ids - 1]) for one in windows if one.tag_ids.any()}
    assert taught == {(place, place + 1)}
    assert {one.example for one in windows} == {0}
    assert max(len(one.token_ids) for one in windows) <= 64


def test_a_key_keeps_its_surest_value():
    entities = (Entity("total", (0,)), Entity("date", (1,)), Entity("total", (2,)))
    kept = Prediction("x", entities, (0.4, 0.2, 0.9), 3).one_for_each_label()
    assert (kept.entities, kept.confidences) == (entities[1:], (0.2, 0.9))


@given(st.lists(st.text("ab1 ", max_size=4), min_size=1, max_size=8), st.data())
def test_any_run_of_words_is_found_and_whatever_is_found_spells_it(words, data):
    start = data.draw(st.integers(0, len(words) - 1))
    value = " ".join(words[start : data.draw(st.integers(start + 1, len(words)))])
    runs = WordFinder(words).find(value.upper())
    assert bool(runs) == bool(value.strip())
    for run in runs:
        assert value.replace(" ", "") in "".join(words[run.start : run.stop]).replace(" ", "")


def test_a_whole_word_comes_before_a_part_of_one_and_digits_are_not_cut():
    assert WordFinder(["2.50", "150", "50"]).find("50") == [range(2, 3), range(1)]


def test_a_date_is_tagged_inside_its_digits_and_reads_back_by_its_characters():
    text = text_document("a", "On 19980216 0618EST", TimeExpressions.words)
    spans = [Span("Year", ((3, 7),)), Span("Day", ((9, 11),)), Span("Rest", ((12, 19),))]
    assert text.words == ("On", "1998", "02", "16", "06", "18", "EST")
    assert tags_of_spans(text, spans) == ("O", "B-Year", "O", "B-Day", "B-Rest", "I-Rest", "I-Rest")
    assert text.text_of([3, 4, 5, 6]) == "16 0618EST"


def test_sentences_end_at_stops_and_blank_lines_but_not_at_abbreviations():
    sentences = ["TITLE", 'Mr. Li paid 3.5 on\nSept. 2 and "left."', "Why?", "Rain fell."]
    text = text_document("a", f"{sentences[0]}\n\n{' '.join(sentences[1:])}")
    numbers = unit_numbers(text, range(len(text.words)))
    assert [text.text_of(np.flatnonzero(numbers == n)) for n in range(numbers[-1] + 1)] == sentences


@pytest.mark.parametrize("spans", [None, (), (Span("Year", ((0, 1), (2, 3))),)])
def test_every_kind_of_content_and_label_comes_back_from_parquet(spans):
    text = replace(text_document("a", "x y"), questions=(Question("1", "z?"),), images=(b"\0",))
    labelled = LabelledDocument(text, ("O", "O"), {"key": "x"}, (("x", "y"),), spans)
    assert [labelled_from(row) for row in rows_of([labelled])] == [labelled]

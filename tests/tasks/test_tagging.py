import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics import f1_score

from doctta_platform.documents.tags import Entity, entities_of, tag_set, tags_in_order
from doctta_platform.tasks.decoding import best_path
from doctta_platform.tasks.metrics import Counts
from doctta_platform.tasks.predictions import Prediction, read_predictions, write_predictions
from doctta_platform.windows.cutting import cut_into_windows

TAGS = ("O", "B-a", "I-a", "B-b", "I-b")
tag_pairs = st.tuples(st.sampled_from(TAGS), st.sampled_from(TAGS))


@given(st.lists(st.lists(tag_pairs, min_size=1, max_size=12), min_size=1, max_size=4))
def test_entity_f1_agrees_with_seqeval(pages):
    true = [[pair[0] for pair in page] for page in pages]
    predicted = [[pair[1] for pair in page] for page in pages]
    counts = map(Counts.compare, map(entities_of, predicted), map(entities_of, true))
    expected = 100 * f1_score(true, predicted, zero_division=0)
    assert sum(counts, Counts()).score == pytest.approx(expected)


def test_the_tag_set_does_not_depend_on_the_order_of_the_labels():
    assert tag_set(["b", "a", "b"]) == TAGS


def test_an_entity_that_an_order_splits_begins_again():
    entities = [Entity("a", (0, 1, 2)), Entity("a", (3,))]
    assert tags_in_order(entities, [0, 1, 3, 2, 4]) == ["B-a", "I-a", "B-a", "B-a", "O"]


@given(st.integers(0, 10_000), st.integers(1, 4))
def test_decoding_finds_the_likeliest_well_formed_sequence(seed, length):
    scores = np.random.default_rng(seed).normal(size=(length, len(TAGS)))

    def well_formed(path):
        tags = [TAGS[tag] for tag in path]
        return tags_in_order(entities_of(tags), range(length)) == tags

    paths = filter(well_formed, itertools.product(range(len(TAGS)), repeat=length))
    expected = max(paths, key=lambda path: scores[range(length), path].sum())
    assert best_path(scores, TAGS) == list(expected)


@given(st.lists(st.integers(1, 14), max_size=80), st.integers(14, 40), st.integers(0, 20))
def test_windows_fit_and_own_every_word_exactly_once(counts, capacity, overlap):
    cuts = cut_into_windows(counts, capacity, overlap)
    assert [word for cut in cuts for word in cut.owned] == list(range(len(counts)))
    for cut in cuts:
        assert 0 < sum(counts[word] for word in cut.words) <= capacity
        assert set(cut.owned) <= set(cut.words)


def test_ownership_changes_in_the_middle_of_the_overlap():
    first, second = cut_into_windows([1] * 15, capacity=10, overlap=4)
    assert (first.words, second.words) == (range(10), range(6, 15))
    assert (first.owned, second.owned) == (range(8), range(8, 15))


def test_predictions_come_back_from_parquet_and_their_tags_are_counted(tmp_path):
    predictions = [
        Prediction("x", (Entity("a", (4, 2, 3)),), (0.5,), 5),
        Prediction("y", (), (), 2),
    ]
    counts = write_predictions(predictions, tmp_path / "part.parquet")
    assert counts == {"O": 4, "B-a": 1, "I-a": 2}
    assert list(read_predictions([tmp_path / "part.parquet"])) == predictions

"""Steady's parts, each against a value worked without its code."""

import numpy as np
import pytest
import torch

from doctta_platform.methods.steady import Steady, owned_rows
from doctta_platform.models.augmentation import augment, misread
from doctta_platform.models.distributed import DistributedContext
from doctta_platform.models.tagger import Tagger
from doctta_platform.specs.methods import SteadySettings
from doctta_platform.training.datasets import Examples
from doctta_platform.training.shared_target import SharedTarget
from support.training import pages


def started(tagger, documents, **settings):
    method = Steady(tagger, SteadySettings(**settings))
    target = Examples.of(map(tagger.processor.encode, documents))
    with torch.no_grad():
        method.start(SharedTarget(target, tagger.network, DistributedContext()))
    return method, target


@pytest.fixture
def tagger(source_model):
    return Tagger.load(source_model)


@pytest.fixture
def documents():
    return [page.document for page in pages(8, lines=6)]


@torch.no_grad()
@pytest.mark.parametrize(("reach", "restored"), [(0, False), (0.5, False), (20, True)])
def test_the_prior_brings_back_a_lost_tag_only_within_its_reach(tagger, documents, reach, restored):
    header = tagger.config.tags.index("B-header")
    tagger.network.classifier.bias[header] -= 12
    method, _ = started(tagger, documents, prior_reach=reach)
    method.relabel()
    assert (method.buffers["labels"] == header).sum() == len(documents) * restored


@torch.no_grad()
def test_labels_that_the_model_lacks_do_not_bend_the_prior(tagger, documents):
    halved = {tag: share / 2 for tag, share in tagger.config.tag_shares.items()}
    other = tagger.configured(tag_shares=halved | {"B-unknown": 0.5})
    offsets = []
    for one in (tagger, other):
        method, _ = started(one, documents)
        offsets.append(method.offsets(list(map(owned_rows, method.target.read_examples()))))
    torch.testing.assert_close(*offsets, atol=1e-3, rtol=0)


@torch.no_grad()
def test_the_setting_of_the_dropped_thresholds_is_accepted_and_every_word_is_taught(
    tagger, documents
):
    method, _ = started(tagger, documents, keep_above=1)
    method.relabel()
    assert method.buffers["labels"].min() >= 0


def test_each_question_is_taught_one_answer_and_no_answer_in_its_other_windows(bench):
    plan = bench.plan("docvqa", "steady")
    documents = [one.document for one in plan.splits.target.labelled_documents()]
    method, _ = started(Tagger.load(bench.source(plan)), documents)
    with torch.no_grad():
        method.relabel()
    starts, ends = method.buffers["labels"].reshape(-1, 2).T
    assert (starts > 0).sum() == sum(len(one.questions) for one in documents)
    assert (starts <= ends).all()


def test_disturbing_keeps_the_words_places_and_is_the_same_every_time(tagger):
    encoded = tagger.processor.encode(pages(1, lines=40)[0].document)
    once, again = (augment(encoded, tagger.processor).windows for _ in range(2))
    tokens = [[one.token_ids.tolist() for one in view] for view in (once, again, encoded.windows)]
    assert tokens[0] == tokens[1] != tokens[2]
    for before, after in zip(encoded.windows, once, strict=True):
        assert (before.words, before.owned.tolist()) == (after.words, after.owned.tolist())
        assert 0 < np.abs(before.layout.boxes - after.layout.boxes).mean() < 0.5


def test_a_window_whose_every_letter_is_misread_still_fits_the_encoder(tagger):
    window = tagger.processor.encode(pages(1, lines=40)[0].document).windows[0]
    garbled = misread(window, 1, np.random.default_rng(0), tagger.processor)
    assert len(garbled.token_ids) <= tagger.config.backbone.window_tokens
    assert garbled.token_counts.min() >= 1

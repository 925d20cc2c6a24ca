"""Each expected value is worked by hand from the paper's formulas."""

from dataclasses import replace
from math import log

import numpy as np
import pytest
import torch

from doctta_platform.methods.doctta import DocTTA, pseudo_labels
from doctta_platform.methods.losses import diversity_loss, mean_cross_entropy
from doctta_platform.methods.masking import with_measured_head
from doctta_platform.methods.method import PreparedBatch
from doctta_platform.methods.supervised import Supervised
from doctta_platform.models.network import Logits
from doctta_platform.models.tagger import Tagger
from doctta_platform.specs.methods import DocTTASettings
from doctta_platform.specs.settings import SourceSettings
from doctta_platform.tasks.answers import NO_ANSWER
from doctta_platform.windows.batch import pack
from support.forms import document_of


def alone(local):
    return local


def logits_of(*probabilities):
    return torch.tensor(probabilities).log()


def test_cross_entropy_is_the_mean_over_the_places_that_count():
    loss = mean_cross_entropy(logits_of([0.5, 0.5], [0.25, 0.75]), torch.tensor([0, 0]), alone)
    assert loss.item() == pytest.approx((log(2) + log(4)) / 2)


def test_with_no_place_the_loss_is_zero_and_can_still_be_differentiated():
    logits = torch.zeros(3, 2, requires_grad=True)
    loss = mean_cross_entropy(logits[:0], torch.zeros(0, dtype=torch.long), alone)
    loss.backward()
    assert loss.item() == 0
    assert not logits.grad.any()


@pytest.mark.parametrize(
    ("threshold", "expected"),
    [(0.32, [False, False]), (0.33, [True, False]), (0.67, [True, False]), (0.68, [True, True])],
)
def test_a_pseudo_label_is_kept_up_to_the_threshold_in_nats(threshold, expected):
    # H(0.9, 0.1) = 0.325 and H(0.4, 0.6) = 0.673 nats.
    labels, kept = pseudo_labels(
        logits_of([0.9, 0.1], [0.4, 0.6]), DocTTASettings(entropy_threshold=threshold)
    )
    assert labels.tolist() == [0, 1]
    assert kept.tolist() == expected


@pytest.mark.parametrize(
    ("keep_by", "expected"),
    [
        ("entropy", [True, True, False]),
        ("confidence", [True, False, True]),
        ("both", [True, False, False]),
    ],
)
def test_the_ablations_keep_by_confidence_or_by_both(keep_by, expected):
    # Entropies of 0.11, 0.69 and 0.94 nats.
    logits = logits_of([0.98, 0.01, 0.01], [0.55, 0.45, 0.0001], [0.6, 0.2, 0.2])
    settings = DocTTASettings(keep_by=keep_by, entropy_threshold=0.8, confidence_threshold=0.58)
    assert pseudo_labels(logits, settings)[1].tolist() == expected


def test_diversity_is_the_negative_entropy_of_the_mean_prediction():
    loss = diversity_loss(logits_of([0.9, 0.1], [0.6, 0.4]), alone)
    assert loss.item() == pytest.approx(0.75 * log(0.75) + 0.25 * log(0.25))


def test_diversity_is_least_for_a_uniform_mean_however_sure_each_word_is():
    loss = diversity_loss(torch.tensor([[200.0, 0], [0, 200.0]]), alone)
    assert loss.item() == pytest.approx(-log(2))


@pytest.fixture
def three_words(untrained):
    """The last word is masked; of the others, only the first is taught."""
    windows = untrained.processor.encode(document_of(["date", "today", "paper"])).windows
    batch = replace(pack(windows, torch.device("cpu")), masked_tokens=torch.tensor([3]))
    prepared = PreparedBatch(
        batch, torch.tensor([0, 0, 1]), torch.tensor([True, False, False]), torch.tensor([2])
    )
    logits = Logits(
        tags=logits_of([0.8, 0.2], [0.4, 0.6], [0.01, 0.99]),
        vocabulary=logits_of([0.5, 0.4, 0.1]),
        features=torch.zeros(3, 0),
    )
    return logits, prepared


@pytest.mark.parametrize("weights", [(1, 1, 1), (0, 1, 0.5), (0.1, 0, 1), (1, 2, 0)])
def test_doctta_adds_its_three_losses(untrained, three_words, weights):
    names = ("mvlm_weight", "pseudo_label_weight", "diversity_weight")
    settings = DocTTASettings(**dict(zip(names, weights, strict=True)))
    loss = DocTTA(untrained.configured(knows_masked_words=True), settings).loss(*three_words, alone)
    mvlm, pseudo_label, diversity = log(10), -log(0.8), 0.6 * log(0.6) + 0.4 * log(0.4)
    assert {name: value.item() for name, value in loss.parts.items()} == pytest.approx(
        {"mvlm": mvlm, "pseudo_label": pseudo_label, "diversity": diversity, "kept_share": 0.5}
    )
    expected = np.dot(weights, [mvlm, pseudo_label, diversity])
    assert loss.value.item() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("mvlm_loss", "weight"), [(0.6, 1), (0.9, 0)])
def test_doctta_uses_an_mvlm_head_only_if_it_learnt_something(
    untrained, three_words, mvlm_loss, weight
):
    guessing = log(untrained.network.word_embeddings.num_embeddings)
    source = with_measured_head(untrained, mvlm_loss * guessing)
    settings = DocTTASettings(pseudo_label_weight=0, diversity_weight=0)
    loss = DocTTA(source, settings).loss(*three_words, alone)
    assert loss.value.item() == pytest.approx(weight * log(10))


@pytest.fixture
def question(bench):
    plan = bench.plan("docvqa", "doctta")
    tagger = Tagger.from_pretrained(plan.spec.backbone, (), 0, task=plan.splits.task)
    document = next(iter(plan.splits.target.labelled_documents())).document
    method = DocTTA(tagger, DocTTASettings(mask_share=0, diversity_weight=0))
    return method, tagger.processor.encode(document).windows[:1]


@pytest.mark.parametrize("level", [-9.0, 0.0, 6.0])
def test_an_answer_is_taught_by_cross_entropy_over_the_words_at_any_level(question, level):
    method, windows = question
    batch = pack(windows, torch.device("cpu"))
    labels, taught = torch.tensor([1, 2]), torch.tensor([True, True])
    prepared = PreparedBatch(batch, labels, taught, batch.masked_tokens)
    # Of the two words alone, the start has 0.8 and the end 0.5.
    tags = logits_of([0.9, 0.08, 0.02], [0.6, 0.2, 0.2]) + level
    logits = Logits(tags, torch.zeros(0, 3), torch.zeros(0))
    loss = method.loss(logits, prepared, alone)
    assert loss.value.item() == pytest.approx(-(log(0.8) + log(0.5)) / 2, abs=1e-5)


def test_doctta_never_teaches_a_window_that_it_has_no_answer(question):
    method, windows = question

    def favour_no_answer(network, inputs, logits):
        logits.tags[:, NO_ANSWER] = 50

    method.network.register_forward_hook(favour_no_answer)
    with torch.no_grad():
        prepared = method.prepare(windows, [np.random.default_rng(0)])
    assert (prepared.tag_ids != NO_ANSWER).all()


def test_source_training_adds_a_tenth_of_mvlm_to_the_tag_loss(untrained, three_words):
    loss = Supervised(untrained, SourceSettings()).loss(*three_words, alone)
    assert loss.value.item() == pytest.approx(-log(0.8) + 0.1 * log(10))


@pytest.fixture
def long_lesson(untrained):
    windows = untrained.processor.encode(document_of(["paper"] * 6000)).windows
    randoms = [np.random.default_rng(number) for number in range(len(windows))]
    with torch.no_grad():
        prepared = DocTTA(untrained, DocTTASettings(entropy_threshold=2)).prepare(windows, randoms)
    return pack(windows, torch.device("cpu")), prepared


def test_mvlm_picks_fifteen_in_a_hundred_and_masks_four_in_five_of_them(untrained, long_lesson):
    clean, prepared = long_lesson
    picked = prepared.batch.masked_tokens
    became_mask = prepared.batch.token_ids[picked] == untrained.config.special_tokens.mask
    assert len(picked) / 6000 == pytest.approx(0.15, abs=0.015)
    assert became_mask.float().mean() == pytest.approx(0.8, abs=0.04)
    assert len(prepared.batch.token_ids[picked][~became_mask].unique()) > 50
    assert (clean.token_words[picked] >= 0).all()
    assert torch.equal(prepared.true_tokens, clean.token_ids[picked])
    assert torch.equal(prepared.batch.layout.boxes, clean.layout.boxes)


def test_masked_words_get_no_pseudo_label_and_are_hidden(long_lesson):
    _, prepared = long_lesson
    masked_words = prepared.batch.token_words[prepared.batch.masked_tokens]
    assert not prepared.taught[masked_words].any()
    assert prepared.taught.sum() == 6000 - len(masked_words)
    assert torch.equal(prepared.batch.hidden_tokens, prepared.batch.masked_tokens)


def test_pseudo_labels_come_from_the_page_before_masking(untrained, long_lesson):
    clean, prepared = long_lesson
    with torch.no_grad():
        assert torch.equal(prepared.tag_ids, untrained.network(clean).tags.argmax(-1))
        assert not torch.equal(prepared.tag_ids, untrained.network(prepared.batch).tags.argmax(-1))

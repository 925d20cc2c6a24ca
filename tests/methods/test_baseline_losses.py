"""Each expected value is worked by hand from the method's paper, or comes from torch."""

from dataclasses import replace
from math import exp, log

import numpy as np
import pytest
import torch

from doctta_platform.methods import adversarial
from doctta_platform.methods.adacontrast import contrast, voted_labels
from doctta_platform.methods.doctta import DocUDA
from doctta_platform.methods.self_adapter import entropy_share
from doctta_platform.models.layers import SharedBatchNorm
from doctta_platform.models.network import Logits
from doctta_platform.models.tagger import Tagger
from doctta_platform.specs.methods import CdanSettings, DannSettings, DocUDASettings
from doctta_platform.tasks.heads import IMPOSSIBLE
from support.training import pages


def alone(local):
    return local


@pytest.fixture
def both_domains(untrained):
    """A target page's windows, then a source page's."""
    target, source = pages(2)
    labelled = untrained.processor.encode_labelled(source).windows
    return [
        *untrained.processor.encode(target.document).windows,
        *(replace(one, from_source=True) for one in labelled),
    ]


def lesson_for(method, windows):
    with torch.no_grad():
        return method.prepare(windows, [np.random.default_rng(n) for n in range(len(windows))])


@pytest.mark.parametrize(
    ("kind", "settings"), [(adversarial.Dann, DannSettings), (adversarial.Cdan, CdanSettings)]
)
def test_gradient_reversal_flips_the_sign_for_the_features_alone(
    untrained, both_domains, monkeypatch, kind, settings
):
    method = kind(untrained, settings(domain_weight=0.5))
    method.progress, prepared = 0.2, lesson_for(method, both_domains)
    watched = [untrained.network.word_embeddings.weight, method.extras["discriminator"][0].weight]

    def gradients():
        loss = method.loss(untrained.network(prepared.batch), prepared, alone)
        return torch.autograd.grad(loss.parts["domain"], watched)

    of_encoder, of_discriminator = gradients()
    monkeypatch.setattr(adversarial, "reverse_gradient", lambda features, scale: features)
    unreversed = gradients()
    assert of_encoder.abs().max() > 0
    ramp = 2 / (1 + exp(-10 * 0.2)) - 1
    torch.testing.assert_close(of_encoder, -0.5 * ramp * unreversed[0], atol=1e-9, rtol=1e-3)
    torch.testing.assert_close(of_discriminator, unreversed[1])


def test_cdan_shows_feature_times_prediction_and_weighs_sure_words_more(untrained):
    logits = Logits(
        torch.tensor([[0.5, 0.5], [1.0, 1e-9]]).log(), None, torch.tensor([[2.0, 4], [1, 3]])
    )
    shown, weights = adversarial.Cdan(untrained, CdanSettings()).shown(logits)
    torch.testing.assert_close(shown, torch.tensor([[1.0, 2, 1, 2], [1, 3, 0, 0]]))
    assert weights.tolist() == pytest.approx([1.5, 2])


def test_cdan_projects_a_product_that_is_too_wide(tiny_backbone):
    tagger = Tagger.from_pretrained(tiny_backbone, [f"B-{n}" for n in range(200)], seed=0)
    shown, _ = adversarial.Cdan(tagger, CdanSettings()).shown(
        Logits(torch.zeros(3, 200), None, torch.ones(3, 24))
    )
    assert shown.shape == (3, 1024)


def test_docuda_masks_and_pseudo_labels_the_target_and_learns_the_sources_labels(
    untrained, both_domains
):
    tagger = untrained.configured(knows_masked_words=True)
    method = DocUDA(tagger, DocUDASettings(entropy_threshold=2, mask_share=0.5))
    prepared = lesson_for(method, both_domains)
    logits, of_source = untrained.network(prepared.batch), prepared.batch.words_from_source
    assert prepared.taught.any()
    assert not prepared.taught[of_source].any()
    assert not of_source[prepared.batch.token_words[prepared.batch.masked_tokens]].any()
    true = torch.as_tensor(both_domains[-1].tag_ids)
    loss = method.loss(logits, prepared, alone)
    torch.testing.assert_close(
        loss.parts["source"], torch.nn.functional.cross_entropy(logits.tags[of_source], true)
    )
    torch.testing.assert_close(loss.value, sum(loss.parts.values()) - loss.parts["kept_share"])


def test_the_nearest_words_vote_with_their_probabilities():
    bank = torch.tensor([[1.0, 0], [0.8, 0.6], [0, 1]])
    votes = torch.tensor([[0.6, 0.4], [0.1, 0.9], [1.0, 0]])
    labels = [voted_labels(torch.tensor([[5.0, 0]]), bank, votes, k).item() for k in (1, 2, 3)]
    assert labels == [0, 1, 0]


def test_contrast_leaves_out_remembered_words_of_the_same_class():
    own = {"keys": torch.tensor([[0.8, 0.6]]), "labels": torch.tensor([1])}
    memory = {"keys": torch.tensor([[1.0, 0], [0.6, 0.8]]), "labels": torch.tensor([1, 0])}
    loss = contrast(torch.tensor([[1.0, 0]]), own, memory, temperature=0.5)
    assert loss.item() == pytest.approx(-log(exp(1.6) / (exp(1.6) + exp(1.2))))


def test_entropy_is_divided_by_the_log_of_the_choices_that_exist():
    logits = torch.tensor([[0, 0, 0, 0], [0, 0, IMPOSSIBLE, IMPOSSIBLE], [0, 0, -99, -99]])
    assert entropy_share(logits).tolist() == pytest.approx([1, 1, 0.5])


def test_our_batch_norm_is_torchs_on_the_rows_that_count():
    torch.manual_seed(0)
    rows, counted = (3 * torch.randn(9, 4) + 5).requires_grad_(), torch.arange(9) % 3 > 0
    ours, theirs = (
        SharedBatchNorm(4)(rows, counted)[counted],
        torch.nn.BatchNorm1d(4)(rows[counted]),
    )
    torch.testing.assert_close(ours, theirs)
    gradients = (torch.autograd.grad(out.pow(3).sum(), rows) for out in (ours, theirs))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)

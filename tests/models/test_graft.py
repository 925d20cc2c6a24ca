from dataclasses import replace

import numpy as np
import pytest
import torch
from transformers import AutoModel

from doctta_platform.models.attention import (
    AllWindowsAtOnce,
    OneWindowAtATime,
    layout_bias,
    token_geometry,
)
from doctta_platform.models.backbones import text
from doctta_platform.models.tagger import Tagger
from doctta_platform.specs.settings import BackboneSettings
from doctta_platform.windows.batch import pack
from doctta_platform.windows.layout import describe_layout
from support.encoders import write_tiny_encoder
from support.forms import document_of, labelled_of
from support.training import TAGS, pages

CPU = torch.device("cpu")


def windows_of(tagger, *documents):
    return [window for one in documents for window in tagger.processor.encode(one).windows]


def uneven_windows(tagger):
    return windows_of(tagger, *(pages(1, lines)[0].document for lines in (1, 5, 2)))


@pytest.mark.parametrize("kind", ["bert", "distilbert", "roberta", "xlm-roberta"])
def test_packed_windows_match_transformers_own_attention_on_each_alone(tmp_path, kind):
    folder = write_tiny_encoder(tmp_path, kind)
    tagger = Tagger.from_pretrained(BackboneSettings(encoder=str(folder)), TAGS, seed=0)
    stock = AutoModel.from_pretrained(folder, attn_implementation="eager").eval()
    windows = uneven_windows(tagger)

    seen = []
    tagger.network.encoder.register_forward_hook(lambda _, __, out: seen.append(out[0][0]))
    tagger.network(pack(windows, CPU))

    expected = []
    for batch in (pack([window], CPU) for window in windows):
        bias = layout_bias(token_geometry(batch)[None], stock.config.num_attention_heads)
        expected.append(stock(input_ids=batch.token_ids[None], attention_mask=bias)[0][0])
    torch.testing.assert_close(seen[0], torch.cat(expected), atol=1e-5, rtol=1e-4)


def test_the_gpus_padded_attention_gives_the_same_logits_and_gradients(untrained, monkeypatch):
    batch = replace(pack(uneven_windows(untrained), CPU), hidden_tokens=torch.tensor([2, 20]))
    results = []
    for attention in (OneWindowAtATime, AllWindowsAtOnce):
        monkeypatch.setattr(text, "OneWindowAtATime", attention)
        logits = untrained.network(batch).tags
        table = untrained.network.word_embeddings.weight
        results.append((logits, torch.autograd.grad(logits.square().sum(), table)))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_a_page_gets_the_same_logits_whatever_shares_its_batch(untrained):
    windows = uneven_windows(untrained)
    alone = [untrained.network(pack([window], CPU)).tags for window in windows]
    torch.testing.assert_close(untrained.network(pack(windows, CPU)).tags, torch.cat(alone))


def test_no_token_reads_a_hidden_one(untrained):
    batch = pack(windows_of(untrained, document_of(["date", "today", "paper", "ink"])), CPU)
    other_ids = batch.token_ids.index_fill(0, torch.tensor([2]), 9)

    def state_of_last_word(**changes):
        changed = replace(batch, masked_tokens=torch.tensor([4]), **changes)
        return untrained.network(changed).vocabulary

    hidden = {"hidden_tokens": torch.tensor([2])}
    assert not torch.equal(state_of_last_word(), state_of_last_word(token_ids=other_ids))
    assert torch.equal(
        state_of_last_word(**hidden), state_of_last_word(token_ids=other_ids, **hidden)
    )


def test_phrases_and_neighbours_come_from_geometry():
    words = ["Ship", "to:", "dock", "4", "Total", "450"]
    boxes = [
        [0, 0, 3, 1],
        [3.5, 0, 5, 1],
        [5.5, 0, 8, 1],
        [8.5, 0, 9, 1],
        [0, 2, 3, 3],
        [6, 2, 8, 3],
    ]
    layout = describe_layout(words, np.array(boxes), np.array([9, 3]))
    assert layout.phrases.tolist() == [0, 0, 2, 2, 4, 5]
    assert layout.neighbours[:, 2].tolist() == [-1, -1, 0, 0, -1, 4]
    assert layout.neighbours[:, 3].tolist() == [-1, -1, -1, -1, 0, 2]


@pytest.mark.parametrize("box", [(50, 50, 50, 60), (50, 50, 60, 50), (0, 0, 0, 0)])
@pytest.mark.parametrize("count", [1, 3])
def test_boxes_with_no_width_or_height_divide_nothing_by_zero(untrained, box, count):
    document = replace(document_of(["paper"] * count), boxes=(box,) * count)
    with np.errstate(all="raise"):
        logits = untrained.network(pack(windows_of(untrained, document), CPU)).tags
    assert len(logits) == count
    assert logits.isfinite().all()


def test_a_word_of_many_tokens_is_supervised_once(untrained):
    page = labelled_of(["Ref", "0" * 19, "Total"], ["B-question", "B-answer", "O"])
    (window,) = untrained.processor.encode_labelled(page).windows
    assert window.token_counts.tolist() == [3, 19, 1]
    assert pack([window], CPU).first_tokens.tolist() == [1, 4, 23]
    assert [TAGS[tag] for tag in window.tag_ids] == list(page.tags)


def test_a_word_that_spells_a_control_token_stays_text(untrained):
    (window,) = windows_of(untrained, document_of(["[MASK]", "[SEP]"]))
    special = untrained.config.special_tokens
    assert not {special.mask, special.end} & set(window.token_ids[1:-1])

"""The corruption that masked visual-language modelling (MVLM) asks a model to undo."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from doctta_platform.methods.method import target_positions
from doctta_platform.models.tagger import Tagger
from doctta_platform.windows.batch import Batch

_BECOME_MASK_TOKEN = 0.8
# Of the loss of guessing at random, about what the words' frequencies alone would reach.
_KNOWING_LOSS = 0.7


def mask_tokens(
    batch: Batch, randoms: Sequence[Generator], share: float, tagger: Tagger
) -> tuple[Batch, Tensor]:
    """Pick `share` of the text tokens; four in five become the mask, the rest a random token.

    Boxes stay, as do a question and the source pages of a mixed batch. Returns the corrupted
    batch and the tokens that were replaced.
    """
    draws = [
        random.random((length, 3), dtype=np.float32)
        for random, length in zip(randoms, batch.window_lengths, strict=True)
    ]
    pick, kind, word = torch.from_numpy(np.concatenate(draws)).to(batch.token_ids.device).T
    open_to_it = (batch.owned & ~batch.words_from_source)[batch.token_words]
    picked = ((pick < share) & (batch.token_words >= 0) & open_to_it).nonzero().squeeze(1)
    random_tokens = (word[picked].double() * tagger.network.word_embeddings.num_embeddings).long()
    mask_token = tagger.config.special_tokens.mask
    replacements = torch.where(kind[picked] < _BECOME_MASK_TOKEN, mask_token, random_tokens)
    corrupted = batch.token_ids.index_copy(0, picked, replacements)
    return replace(batch, token_ids=corrupted, masked_tokens=picked), batch.token_ids[picked]


def with_measured_head(tagger: Tagger, mvlm_loss: float) -> Tagger:
    """Records whether training left the MVLM head of any use. A loss of 0 measured nothing."""
    if not mvlm_loss:
        return tagger
    guessing = math.log(tagger.network.word_embeddings.num_embeddings)
    return tagger.configured(knows_masked_words=mvlm_loss < _KNOWING_LOSS * guessing)


def unmasked_positions(batch: Batch) -> Tensor:
    """The target's positions, less the words whose tag would be read from a masked token."""
    if batch.asks:
        return target_positions(batch)
    return target_positions(batch) & ~torch.isin(batch.first_tokens, batch.masked_tokens)

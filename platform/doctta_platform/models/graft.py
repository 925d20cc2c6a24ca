"""The layout graft: a pretrained text encoder given geometry.

Geometry enters three times: added to the token embeddings, as a bias on attention, and in the
tag head, which reads each word beside its neighbours on the page.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad
from transformers import AttentionInterface, AutoConfig, AutoModel

from doctta_platform.models.attention import (
    AllWindowsAtOnce,
    OneWindowAtATime,
    packed_attention,
)
from doctta_platform.models.batch import Batch
from doctta_platform.models.config import ModelConfig
from doctta_platform.models.layout import FLAGS, MEASURES, NEIGHBOURS

_ATTENTION = "doctta_packed"
_FREQUENCIES = (1.0, 2.0, 4.0)

AttentionInterface.register(_ATTENTION, packed_attention)


@dataclass
class Logits:
    tags: Tensor  # [words, tags]
    vocabulary: Tensor  # [masked, vocabulary]


class LayoutGraft(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        encoder_config = AutoConfig.for_model(**config.encoder_config)
        self.encoder: Any = AutoModel.from_config(
            encoder_config, attn_implementation=_ATTENTION, dtype=torch.float32
        )
        self.encoder.pooler = None
        for module in self.encoder.modules():
            if isinstance(module, nn.Dropout):
                module.p = config.backbone.dropout
        # RoBERTa counts positions from after its padding index.
        padding_index = getattr(self.encoder.embeddings, "padding_idx", None)
        self.first_position = 0 if padding_index is None else padding_index + 1
        self.heads = encoder_config.num_attention_heads

        width = encoder_config.hidden_size
        head_width = min(width, 256)
        self.layout = LayoutEmbedding(head_width)
        self.layout_to_tokens = nn.Linear(head_width, width, bias=False)
        # Training starts from exactly the pretrained embeddings.
        nn.init.zeros_(self.layout_to_tokens.weight)
        self.tag_head = TagHead(width, head_width, len(config.tags))
        self.mvlm_head = MVLMHead(width, encoder_config.vocab_size)

    @property
    def word_embeddings(self) -> nn.Embedding:
        table: nn.Embedding = self.encoder.get_input_embeddings()
        return table

    @property
    def device(self) -> torch.device:
        return self.layout_to_tokens.weight.device

    def forward(self, batch: Batch) -> Logits:
        layout = self.layout(batch.measures, batch.flags)  # [words, head width]
        token_layout = _rows_or_zero(self.layout_to_tokens(layout), batch.token_words)
        attention = AllWindowsAtOnce if batch.token_ids.is_cuda else OneWindowAtATime
        token_text, table = _TiedLookup.apply(self.word_embeddings.weight, batch.token_ids)  # type: ignore[no-untyped-call]
        states = self.encoder(
            inputs_embeds=(token_text + token_layout)[None],
            position_ids=(batch.positions + self.first_position)[None],
            window_attention=attention(batch, self.heads),
        ).last_hidden_state.squeeze(0)  # [tokens, width]
        tags = self.tag_head(states[batch.first_tokens], layout, batch.phrases, batch.neighbours)
        vocabulary = self.mvlm_head(states[batch.masked_tokens], table)
        return Logits(tags.float(), vocabulary.float())


class LayoutEmbedding(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        inputs = MEASURES * (1 + 2 * len(_FREQUENCIES)) + FLAGS
        self.layers = nn.Sequential(nn.Linear(inputs, width), nn.GELU(), nn.Linear(width, width))

    def forward(self, measures: Tensor, flags: Tensor) -> Tensor:
        angles = torch.cat([measures * frequency for frequency in _FREQUENCIES], dim=-1)
        features = torch.cat([measures, angles.sin(), angles.cos(), 2.0 * flags], dim=-1)
        return self.layers(features)  # type: ignore[no-any-return]


class TagHead(nn.Module):
    """Tags a word from itself, the words before and after, and three phrases around it."""

    def __init__(self, encoder_width: int, width: int, tags: int) -> None:
        super().__init__()
        self.narrow = nn.Linear(encoder_width, width)
        self.norm = nn.LayerNorm(width)
        self.classify = nn.Sequential(
            nn.Linear((2 + NEIGHBOURS) * width, width), nn.GELU(), nn.Linear(width, tags)
        )

    def forward(
        self, states: Tensor, layout: Tensor, phrases: Tensor, neighbours: Tensor
    ) -> Tensor:
        words = self.norm(self.narrow(states) + layout)
        sums = torch.zeros_like(words).index_add(0, phrases, words)
        sizes = words.new_zeros(len(words)).index_add(0, phrases, words.new_ones(len(words)))
        phrase_means = (sums / sizes.clamp(min=1)[:, None]).index_select(0, phrases)
        previous, following, left, above = neighbours.unbind(-1)
        context = [
            words,
            _rows_or_zero(words, previous),
            _rows_or_zero(words, following),
            phrase_means,
            _rows_or_zero(phrase_means, left),
            _rows_or_zero(phrase_means, above),
        ]
        return self.classify(torch.cat(context, dim=-1))  # type: ignore[no-any-return]


class MVLMHead(nn.Module):
    """Names a masked token. Its output matrix is the encoder's own embedding table."""

    def __init__(self, width: int, vocabulary_size: int) -> None:
        super().__init__()
        self.transform = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.LayerNorm(width))
        self.bias = nn.Parameter(torch.zeros(vocabulary_size))

    def forward(self, states: Tensor, embedding_table: Tensor) -> Tensor:
        return linear(self.transform(states), embedding_table, self.bias)


class _TiedLookup(torch.autograd.Function):
    """Looks tokens up, and passes the table on to the MVLM head.

    The few rows' gradient is then added into the head's, where autograd would fill a second
    gradient of the whole table and add the two into a third.
    """

    @staticmethod
    def forward(context: Any, table: Tensor, token_ids: Tensor) -> tuple[Tensor, Tensor]:
        context.save_for_backward(token_ids)
        return table.index_select(0, token_ids), table.view_as(table)

    @staticmethod
    def backward(context: Any, of_rows: Tensor, of_table: Tensor) -> tuple[Tensor, None]:
        return of_table.index_add_(0, context.saved_tensors[0], of_rows), None


def _rows_or_zero(rows: Tensor, indices: Tensor) -> Tensor:
    """`rows[indices]`, with zeros where the index is -1."""
    # Unlike plain indexing, index_select adds up its gradient in a fixed order on a CPU.
    return pad(rows, (0, 0, 1, 0)).index_select(0, indices + 1)

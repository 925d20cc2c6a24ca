"""The layout graft: a pretrained text encoder given geometry.

Geometry enters three times: added to the token embeddings, as a bias on attention, and in the
tag head, which reads each word beside its neighbours on the page.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from doctta_platform.models.backbones.text import PackedEncoder
from doctta_platform.models.config import ModelConfig
from doctta_platform.models.network import States
from doctta_platform.windows.batch import Batch
from doctta_platform.windows.layout import FLAGS, MEASURES, NEIGHBOURS

_FREQUENCIES = (1.0, 2.0, 4.0)


class LayoutGraft(PackedEncoder):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        head_width = min(self.width, 256)
        self.layout = LayoutEmbedding(head_width)
        self.layout_to_tokens = nn.Linear(head_width, self.width, bias=False)
        # Training starts from exactly the pretrained embeddings.
        nn.init.zeros_(self.layout_to_tokens.weight)
        self.tag_head = None if self.head.reads_tokens else TagHead(self.width, head_width)
        self.add_heads(head_width)

    def read(self, batch: Batch) -> States:
        assert batch.layout is not None
        layout = self.layout(batch.layout.measures, batch.layout.flags)  # [words, head width]
        token_layout = _rows_or_zero(self.layout_to_tokens(layout), batch.token_words)
        states, table = self.encode(batch, token_layout)
        words = states[batch.first_tokens]
        if self.tag_head:
            words = self.tag_head(words, layout, batch.layout.phrases, batch.layout.neighbours)
        return States(states, words, table)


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
    """Describes a word by itself, the words before and after, and three phrases around it."""

    def __init__(self, encoder_width: int, width: int) -> None:
        super().__init__()
        self.narrow = nn.Linear(encoder_width, width)
        self.norm = nn.LayerNorm(width)
        self.classify = nn.Sequential(nn.Linear((2 + NEIGHBOURS) * width, width), nn.GELU())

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


def _rows_or_zero(rows: Tensor, indices: Tensor) -> Tensor:
    """`rows[indices]`, with zeros where the index is -1."""
    # Unlike plain indexing, index_select adds up its gradient in a fixed order on a CPU.
    return pad(rows, (0, 0, 1, 0)).index_select(0, indices + 1)

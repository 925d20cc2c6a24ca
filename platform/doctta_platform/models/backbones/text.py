"""BERT, RoBERTa and their kin, reading packed windows."""

from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface

from doctta_platform.models.attention import (
    AllWindowsAtOnce,
    OneWindowAtATime,
    layout_bias,
    packed_attention,
    token_geometry,
)
from doctta_platform.models.config import ModelConfig
from doctta_platform.models.network import Network, States
from doctta_platform.windows.batch import Batch

_ATTENTION = "doctta_packed"

AttentionInterface.register(_ATTENTION, packed_attention)


class PackedEncoder(Network):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config, attn_implementation=_ATTENTION)
        self.encoder.pooler = None
        # RoBERTa counts positions from after its padding index.
        padding_index = getattr(self.encoder.embeddings, "padding_idx", None)
        self.first_position = 0 if padding_index is None else padding_index + 1
        self.heads: int = self.encoder.config.num_attention_heads

    def encode(self, batch: Batch, added: Tensor | float = 0.0) -> tuple[Tensor, Tensor]:
        """The tokens' final states, with `added` on their embeddings; and the embedding table."""
        if self.onnx_layers:
            return self._encode_in_onnx(batch, added), self.word_embeddings.weight
        attention = AllWindowsAtOnce if batch.token_ids.is_cuda else OneWindowAtATime
        text, table = _TiedLookup.apply(self.word_embeddings.weight, batch.token_ids)  # type: ignore[no-untyped-call]
        states = self.encoder(
            inputs_embeds=(text + added)[None],
            position_ids=(batch.position_ids + self.first_position)[None],
            token_type_ids=self.token_types(batch)[None],
            window_attention=attention(batch, self.heads),
        ).last_hidden_state.squeeze(0)  # [tokens, width]
        return states, table

    def _encode_in_onnx(self, batch: Batch, added: Tensor | float) -> Tensor:
        """The tokens that the head does not read are left at zero."""
        assert self.onnx_layers
        (length,) = batch.window_lengths
        has_types = hasattr(self.encoder.embeddings, "token_type_embeddings")
        states: Tensor = self.encoder.embeddings(
            input_ids=None,
            inputs_embeds=(self.word_embeddings(batch.token_ids) + added)[None],
            position_ids=(batch.position_ids + self.first_position)[None],
            **({"token_type_ids": self.token_types(batch)[None]} if has_types else {}),
        )[0]
        bias = layout_bias(token_geometry(batch)[None], self.heads)[0].expand(-1, length, -1)
        rows = batch.position_ids if self.head.reads_tokens else batch.first_tokens
        return torch.zeros_like(states).index_copy_(0, rows, self.onnx_layers(states, bias, rows))


class TextEncoder(PackedEncoder):
    """The words alone."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.add_heads(self.width)

    def read(self, batch: Batch) -> States:
        states, table = self.encode(batch)
        return States(states, states[batch.first_tokens], table)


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

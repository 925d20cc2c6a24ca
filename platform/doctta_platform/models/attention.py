"""Attention within each window of a packed batch; for the graft, biased by distance on the page.

The bias is fixed, not learnt: a mask that needs a gradient rules out PyTorch's fused CPU kernel.
"""

from itertools import cycle, islice
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from doctta_platform.windows.batch import Batch

# What each head pays for (horizontal distance, vertical distance, being in another phrase).
_HEAD_PENALTIES = (
    (0.0, 0.0, 0.0),
    (0.25, 1.5, 0.0),
    (1.5, 0.25, 0.0),
    (0.0, 0.0, 0.0),
    (0.0, 0.0, 3.0),
    (0.5, 0.5, 0.0),
    (0.0, 0.0, 0.0),
    (0.0, 2.0, 0.0),
    (1.0, 0.0, 0.0),
    (0.0, 0.0, 0.0),
    (1.0, 1.0, 0.0),
    (0.25, 0.25, 1.0),
)
_UNSEEN = -1e4


def token_geometry(batch: Batch) -> Tensor:
    """For each token: its word's box, its phrase, whether it is text, and whether it is seen."""
    seen = batch.seen_tokens()[:, None].float()
    if batch.layout is None:
        return seen  # [tokens, 1]
    words, layout = batch.token_words, batch.layout
    columns = torch.stack([layout.phrases[words], words >= 0], dim=1)
    return torch.cat([layout.boxes[words], columns, seen], dim=1)  # [tokens, 7]


def layout_bias(geometry: Tensor, heads: int) -> Tensor:
    """[windows, tokens, 7] to [windows, heads, query, key]. A row of zeros is padding."""
    if geometry.shape[-1] == 1:
        return _UNSEEN * (1 - geometry.mT[:, None])
    left, top, right, bottom, phrase, is_text, seen = geometry.unbind(-1)

    def difference(query: Tensor, key: Tensor) -> Tensor:
        return query[:, :, None] - key[:, None, :]

    gap = difference(left, right)
    middle = (top + bottom) / 2
    both_text = is_text[:, :, None] * is_text[:, None, :]
    costs = [
        torch.maximum(gap, gap.mT).clamp(min=0).log1p() * both_text,
        difference(middle, middle).abs().log1p() * both_text,
        difference(phrase, phrase).ne(0) * both_text,
        (1 - seen)[:, None, :].expand_as(gap),
    ]
    rows = islice(cycle(_HEAD_PENALTIES), heads)
    weights = geometry.new_tensor([[-cost for cost in row] + [_UNSEEN] for row in rows])
    return torch.unflatten(weights @ torch.stack(costs, dim=1).flatten(2), 2, gap.shape[1:])


class WindowAttention(Protocol):
    def __call__(self, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        """All four tensors are [tokens, heads, head size]."""


class OneWindowAtATime:
    """No padding at all: the best on a CPU, where arithmetic is what costs.

    Always in float32: in bfloat16, torch compiles kernels for each length, which is far slower.
    """

    def __init__(self, batch: Batch, heads: int) -> None:
        self._lengths = batch.window_lengths
        windows = torch.split(token_geometry(batch), list(self._lengths))
        with torch.autocast("cpu", enabled=False):
            self._biases = [layout_bias(geometry[None], heads) for geometry in windows]

    def __call__(self, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        by_window = (torch.split(part.float(), list(self._lengths)) for part in (query, key, value))
        outputs = []
        for *parts, bias in zip(*by_window, self._biases, strict=True):
            queries, keys, values = (part[None].transpose(1, 2) for part in parts)
            with torch.autocast("cpu", enabled=False):
                output = scaled_dot_product_attention(queries, keys, values, bias, scale=scale)
            outputs.append(output.transpose(1, 2).squeeze(0))
        return torch.cat(outputs)


class AllWindowsAtOnce:
    """Pads for attention alone: one kernel a layer, for a GPU, where launches are what costs."""

    def __init__(self, batch: Batch, heads: int) -> None:
        tokens = torch.arange(len(batch.token_ids), device=batch.token_ids.device)
        self._padded = batch.padded(tokens)
        self._unpadded = (batch.token_windows, batch.position_ids)
        self._bias = layout_bias(batch.padded(token_geometry(batch)), heads)

    def __call__(self, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        queries, keys, values = (part[self._padded].transpose(1, 2) for part in (query, key, value))
        bias = self._bias.to(query.dtype)
        output = scaled_dot_product_attention(queries, keys, values, bias, scale=scale)
        return output.transpose(1, 2)[self._unpadded]


def packed_attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    scaling: float,
    window_attention: WindowAttention,
    **_: Any,
) -> tuple[Tensor, None]:
    """The shape of function that transformers' `AttentionInterface` takes."""
    query, key, value = (part.squeeze(0).transpose(0, 1) for part in (query, key, value))
    return window_attention(query, key, value, scaling)[None], None

"""Windows packed end to end, so that no arithmetic is spent on padding."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from doctta_platform.windows.layout import Indices, Layout
from doctta_platform.windows.window import NO_LABEL, Window


@dataclass(frozen=True)
class PackedLayout:
    boxes: Tensor  # [words, 4]
    measures: Tensor  # [words, MEASURES]
    flags: Tensor  # [words, FLAGS]
    phrases: Tensor  # [words]
    neighbours: Tensor  # [words, NEIGHBOURS], -1 for none


@dataclass(frozen=True)
class Positions:
    """Where the model chooses, whatever the task. All are [positions]."""

    counted: Tensor
    """Off where another window answers for the word."""
    labels: Tensor
    """NO_LABEL where there is none."""
    units: Tensor
    """Equal for the positions of one line, sentence or question's window."""
    numbers: Tensor
    """Among all the positions of the split."""
    from_source: Tensor


@dataclass(frozen=True)
class Batch:
    window_lengths: tuple[int, ...]
    asks: bool
    token_ids: Tensor  # [tokens]
    position_ids: Tensor  # [tokens], from 0 in each window
    token_windows: Tensor  # [tokens]
    token_words: Tensor  # [tokens], -1 for a question's tokens and the special ones
    token_types: Tensor  # [tokens], 1 after a question
    first_tokens: Tensor  # [words]
    owned: Tensor  # [words]
    word_slots: Tensor  # [words], from 1 in each window
    words_from_source: Tensor  # [words]
    positions: Positions
    layout: PackedLayout | None
    page_boxes: Tensor | None  # [words, 4]
    images: Tensor | None  # [windows, RGB, height, width], bytes
    masked_tokens: Tensor  # [masked]: where vocabulary logits are wanted
    hidden_tokens: Tensor  # [hidden]: what no token may attend to

    def seen_tokens(self) -> Tensor:
        return torch.ones_like(self.token_ids).index_fill(0, self.hidden_tokens, 0)

    def without_mvlm(self) -> "Batch":
        """The same tokens, with no vocabulary logits asked for."""
        return replace(self, masked_tokens=self.masked_tokens[:0])

    def padded(self, of_tokens: Tensor, filler: int = 0) -> Tensor:
        """[tokens, ...] to [windows, longest, ...]."""
        windows = list(torch.split(of_tokens, list(self.window_lengths)))
        return pad_sequence(windows, batch_first=True, padding_value=filler)


def pack(windows: Sequence[Window], device: torch.device) -> Batch:
    def joined(parts: Iterable[NDArray[Any]]) -> Tensor:
        return torch.from_numpy(np.concatenate(list(parts))).to(device)

    lengths = [len(window.token_ids) for window in windows]
    word_counts = [len(window.words) for window in windows]
    words_before = np.cumsum([0, *word_counts[:-1]])
    token_words, token_types, first_tokens = [], [], []
    for window, words, tokens in zip(windows, words_before, np.cumsum([0, *lengths]), strict=False):
        counts, opening = window.token_counts, window.tokens_before_words
        own_words = np.repeat(np.arange(len(counts)) + words, counts)
        token_words.append(np.concatenate([[-1] * opening, own_words, [-1]]))
        token_types.append((np.arange(len(window.token_ids)) >= opening) * int(window.asks))
        first_tokens.append(tokens + opening + counts.cumsum() - counts)

    layouts = [window.layout for window in windows if window.layout is not None]
    boxes = [window.page_boxes for window in windows if window.page_boxes is not None]
    images = [window.image[None] for window in windows if window.image is not None]
    nowhere = torch.zeros(0, dtype=torch.long, device=device)
    return Batch(
        window_lengths=tuple(lengths),
        asks=windows[0].asks,
        token_ids=joined(window.token_ids for window in windows),
        position_ids=joined(map(np.arange, lengths)),
        token_windows=joined([np.repeat(np.arange(len(windows)), lengths)]),
        token_words=joined(token_words),
        token_types=joined(token_types),
        first_tokens=joined(first_tokens),
        owned=joined(window.owned for window in windows),
        word_slots=joined(np.arange(1, count + 1) for count in word_counts),
        words_from_source=joined([np.repeat([w.from_source for w in windows], word_counts)]),
        positions=Positions(
            *map(joined, zip(*map(_positions, windows, words_before), strict=True))
        ),
        layout=PackedLayout(*map(joined, zip(*map(_shifted, layouts, words_before), strict=True)))
        if layouts
        else None,
        page_boxes=joined(boxes) if boxes else None,
        images=joined(images).permute(0, 3, 1, 2) if images else None,
        masked_tokens=nowhere,
        hidden_tokens=nowhere,
    )


def _positions(window: Window, words_before: int) -> tuple[NDArray[Any], ...]:
    """In the order of the fields of `Positions`."""
    count = window.positions
    units: Indices = np.zeros(count, np.intp) if window.asks else window.units - window.units[0]
    return (
        np.full(count, window.owned.any()) if window.asks else window.owned,
        np.full(count, NO_LABEL) if window.tag_ids is None else window.tag_ids,
        units + words_before,
        np.arange(count) + window.first_position,
        np.full(count, window.from_source),
    )


def _shifted(layout: Layout, words_before: int) -> tuple[NDArray[Any], ...]:
    """In the order of the fields of `PackedLayout`."""
    neighbours = np.where(layout.neighbours < 0, -1, layout.neighbours + words_before)
    return layout.boxes, layout.measures, layout.flags, layout.phrases + words_before, neighbours

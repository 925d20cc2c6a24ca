"""Windows packed end to end, so that no arithmetic is spent on padding."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from doctta_platform.models.encoding import Window


@dataclass(frozen=True)
class Batch:
    window_lengths: tuple[int, ...]
    token_ids: Tensor  # [tokens]
    positions: Tensor  # [tokens], from 0 in each window
    token_words: Tensor  # [tokens], -1 for start and end tokens
    first_tokens: Tensor  # [words]
    owned: Tensor  # [words]
    boxes: Tensor  # [words, 4]
    measures: Tensor  # [words, MEASURES]
    flags: Tensor  # [words, FLAGS]
    phrases: Tensor  # [words]
    neighbours: Tensor  # [words, NEIGHBOURS], -1 for none
    masked_tokens: Tensor  # [masked]: where vocabulary logits are wanted
    hidden_tokens: Tensor  # [hidden]: what no token may attend to


def pack(windows: Sequence[Window], device: torch.device) -> Batch:
    def joined(parts: Iterable[NDArray[Any]]) -> Tensor:
        return torch.from_numpy(np.concatenate(list(parts))).to(device)

    def shifted(indices: NDArray[np.intp], offset: int) -> NDArray[np.intp]:
        return np.where(indices < 0, -1, indices + offset)

    token_words, first_tokens, phrases, neighbours = [], [], [], []
    words_before = tokens_before = 0
    for window in windows:
        counts = window.token_counts
        own_words = np.repeat(np.arange(len(counts)) + words_before, counts)
        token_words.append(np.concatenate([[-1], own_words, [-1]]))
        first_tokens.append(tokens_before + 1 + counts.cumsum() - counts)
        phrases.append(window.layout.phrases + words_before)
        neighbours.append(shifted(window.layout.neighbours, words_before))
        words_before += len(counts)
        tokens_before += len(window.token_ids)

    nowhere = torch.zeros(0, dtype=torch.long, device=device)
    return Batch(
        window_lengths=tuple(len(window.token_ids) for window in windows),
        token_ids=joined(window.token_ids for window in windows),
        positions=joined(np.arange(len(window.token_ids)) for window in windows),
        token_words=joined(token_words),
        first_tokens=joined(first_tokens),
        owned=joined(window.owned for window in windows),
        boxes=joined(window.layout.boxes for window in windows),
        measures=joined(window.layout.measures for window in windows),
        flags=joined(window.layout.flags for window in windows),
        phrases=joined(phrases),
        neighbours=joined(neighbours),
        masked_tokens=nowhere,
        hidden_tokens=nowhere,
    )

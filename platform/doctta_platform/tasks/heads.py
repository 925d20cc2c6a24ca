"""How a task uses a network's classifier. The weights stay in the network, under its names."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from doctta_platform.tasks.answers import NO_ANSWER
from doctta_platform.windows.batch import Batch

IMPOSSIBLE = -1e4
"""The logit of a slot that a window does not have."""


# Nearly every token is neither a start nor an end, and a new head may as well know it.
_ANSWER_PRIOR = -5.0


class Head(ABC):
    reads_tokens: ClassVar[bool]
    """The classifier gets a row for each token, and otherwise for each word."""

    @abstractmethod
    def classifier(self, width: int, tags: Sequence[str]) -> nn.Linear: ...

    @abstractmethod
    def counted_rows(self, batch: Batch) -> Tensor:
        """Those that a batch norm should measure."""

    @abstractmethod
    def logits(self, scores: Tensor, batch: Batch, window_tokens: int) -> Tensor:
        """From the classifier's rows to [positions, choices]."""

    @abstractmethod
    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        """For true labels, summed over the positions."""

    def among_outputs(self, logits: Tensor) -> Tensor:
        """With only the choices that a prediction can make, for a model that teaches itself."""
        return logits


class TokenClassificationHead(Head):
    reads_tokens = False

    def classifier(self, width: int, tags: Sequence[str]) -> nn.Linear:
        return nn.Linear(width, len(tags))

    def counted_rows(self, batch: Batch) -> Tensor:
        return batch.owned

    def logits(self, scores: Tensor, batch: Batch, window_tokens: int) -> Tensor:
        return scores

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(logits, labels, reduction="sum")


class SpanHead(Head):
    """A window's start and end each choose one of its slots."""

    reads_tokens = True

    def classifier(self, width: int, tags: Sequence[str]) -> nn.Linear:
        layer = nn.Linear(width, 2)
        nn.init.constant_(layer.bias, _ANSWER_PRIOR)
        return layer

    def counted_rows(self, batch: Batch) -> Tensor:
        return batch.positions.counted[2 * batch.token_windows]

    def logits(self, scores: Tensor, batch: Batch, window_tokens: int) -> Tensor:
        return slot_logits(scores, batch, window_tokens)

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        chosen = torch.zeros_like(logits).scatter(1, labels[:, None], 1.0)
        return binary_cross_entropy_with_logits(logits, chosen, reduction="sum")

    def among_outputs(self, logits: Tensor) -> Tensor:
        """Left to itself, every window of a question would learn that it has no answer."""
        return logits.index_fill(1, torch.tensor(NO_ANSWER, device=logits.device), IMPOSSIBLE)


def slot_logits(token_scores: Tensor, batch: Batch, slots: int) -> Tensor:
    """[tokens, start and end] to [windows * 2, slots]. A word scores as its best token does."""
    is_word = batch.token_words >= 0
    slot = torch.where(is_word, batch.word_slots[batch.token_words], 0)
    scored = is_word | (batch.position_ids == 0)
    index = (batch.token_windows * slots + slot)[scored, None].expand(-1, 2)
    logits = token_scores.new_full((len(batch.window_lengths) * slots, 2), IMPOSSIBLE)
    logits = logits.scatter_reduce(0, index, token_scores[scored], "amax", include_self=False)
    return logits.view(-1, slots, 2).mT.reshape(-1, slots)

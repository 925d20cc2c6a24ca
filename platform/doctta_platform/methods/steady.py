"""Steady, our method for a model without fields: its own labels, held to the source's mix of tags,
and learnt from augmented pages."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from doctta_platform.methods.augmenting import augmented_batch
from doctta_platform.methods.losses import pseudo_label_loss
from doctta_platform.methods.method import (
    Loss,
    Method,
    PreparedBatch,
    ScoredWindows,
    Stage,
    Target,
    Total,
)
from doctta_platform.models.config import ModelConfig
from doctta_platform.models.network import Logits
from doctta_platform.specs.methods import SteadySettings
from doctta_platform.tasks.answers import NO_ANSWER, best_answer
from doctta_platform.windows.window import NO_LABEL, Window

_BALANCING_PASSES = 20
_RAREST = 1e-6


class Steady(Method[SteadySettings]):
    def start(self, target: Target) -> None:
        super().start(target)
        self.buffers["labels"] = torch.full((target.positions,), NO_LABEL, dtype=torch.int32)

    def stages(self) -> list[Stage]:
        return [Stage(1, self.relabel, label_buffers=("labels",))] * self.settings.epochs

    def prepare(self, windows: Sequence[Window], randoms: Sequence[Generator]) -> PreparedBatch:
        return augmented_batch(windows, randoms, self.settings, self.tagger)

    def loss(self, logits: Logits, prepared: PreparedBatch, total: Total) -> Loss:
        pseudo_label = pseudo_label_loss(logits.tags, prepared.tag_ids, prepared.taught, total)
        reviewed = self.source_loss(logits, prepared, total)
        return Loss(pseudo_label + reviewed, {"pseudo_label": pseudo_label, "reviewed": reviewed})

    def relabel(self) -> None:
        device = self.network.device
        self.buffers["labels"] = self.labels_of_target(
            (numbers.to(device), labels.to(device)) for numbers, labels in self.guess()
        )

    def guess(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Each example's position numbers and labels."""
        if self.tagger.config.task.takes_questions:
            return map(_answer, self.target.read_examples())
        pages = self.target.keep(map(owned_rows, self.target.read_examples()))
        offsets = self.offsets(pages)
        return ((numbers, (logits + offsets).argmax(-1)) for numbers, logits in pages)

    def offsets(self, pages: Iterable[tuple[Tensor, Tensor]]) -> Tensor:
        """What to add to each tag's logit for the target to have the source's mix of tags.

        They are cut to `prior_reach`, so that where the mix truly differs only doubtful words move.
        """
        config, reach = self.tagger.config, self.settings.prior_reach
        offsets = torch.zeros(len(config.tags))
        if not (reach and config.tag_shares):
            return offsets
        prior = _prior_of(config)
        for _ in range(_BALANCING_PASSES):
            mass = self._summed(((one + offsets).softmax(-1).sum(0) for _, one in pages), offsets)
            offsets += (prior / (mass / mass.sum()).clamp(min=1e-12)).log()
        return (offsets - offsets @ prior).clamp(-reach, reach)

    def _summed(self, parts: Iterable[Tensor], like: Tensor) -> Tensor:
        local = sum(parts, torch.zeros_like(like, dtype=torch.float64))
        return self.target.sum(local.to(self.network.device)).float().cpu()


def _prior_of(config: ModelConfig) -> Tensor:
    """An imported head may lack B- tags, or have two outputs that mean one tag."""
    prior = torch.zeros(len(config.tags))
    for tag, share in config.tag_shares.items():
        if (number := config.number_of(tag)) is not None:
            outputs = torch.tensor([one == config.tags[number] for one in config.tags])
            prior += share * outputs / outputs.sum()
    prior = prior.clamp(min=_RAREST)
    return prior / prior.sum()


def owned_rows(scored: ScoredWindows) -> tuple[Tensor, Tensor]:
    """An example's position numbers and logits, with each word once."""
    numbers = [np.flatnonzero(window.owned) + window.first_position for window, _ in scored]
    logits = [scores[window.owned] for window, scores in scored]
    return torch.from_numpy(np.concatenate(numbers)), torch.from_numpy(np.concatenate(logits))


def _answer(scored: ScoredWindows) -> tuple[Tensor, Tensor]:
    """The best answer of all a question's windows. Left to itself, each would say it has none."""
    found = [best_answer(scores, len(window.words)) for window, scores in scored]
    best = max(found, key=lambda one: one.score)
    slots = [
        [best.words.start + 1, best.words.stop] if one is best else [NO_ANSWER] * 2 for one in found
    ]
    labels = torch.tensor(slots).flatten()
    numbers = torch.arange(len(labels)) + scored[0][0].first_position
    return numbers, labels

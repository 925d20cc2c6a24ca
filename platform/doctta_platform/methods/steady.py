"""Steady, our own method: an averaged teacher's labels, held to the source's mix of tags, and
learnt from augmented pages. docs/results.md has what each part is worth."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from doctta_platform.methods.masking import mask_tokens
from doctta_platform.methods.method import (
    Loss,
    Method,
    PreparedBatch,
    ScoredWindows,
    Stage,
    Target,
    Total,
    with_own_labels,
)
from doctta_platform.models.augmentation import jittered, misread
from doctta_platform.models.config import ModelConfig
from doctta_platform.models.network import Logits
from doctta_platform.specs.methods import SteadySettings
from doctta_platform.tasks.answers import NO_ANSWER, best_answer
from doctta_platform.windows.batch import pack
from doctta_platform.windows.window import NO_LABEL, Window

_BALANCING_PASSES = 20
_RAREST = 1e-6


@dataclass(frozen=True)
class PseudoLabels:
    """One example's. All are [positions]."""

    numbers: Tensor
    labels: Tensor
    confidence: Tensor
    groups: Tensor
    """Those of one group are held to the same threshold."""


class Steady(Method[SteadySettings]):
    def start(self, target: Target) -> None:
        super().start(target)
        fixed = None if self.settings.train_word_embeddings else self.network.word_embeddings.weight
        self._averaged = {
            f"teacher.{name}": weight
            for name, weight in self.network.named_parameters()
            if weight.requires_grad and weight is not fixed
        }
        self.buffers |= {name: weight.detach().clone() for name, weight in self._averaged.items()}
        self.buffers["steps"] = torch.zeros((), dtype=torch.long)
        self.buffers["labels"] = torch.full((target.positions,), NO_LABEL, dtype=torch.int32)

    def stages(self) -> list[Stage]:
        return [Stage(1, self.relabel, label_buffers=("labels",))] * self.settings.epochs

    def prepare(self, windows: Sequence[Window], randoms: Sequence[Generator]) -> PreparedBatch:
        batch = pack(list(map(self.augment, windows, randoms)), self.network.device)
        masked, _ = mask_tokens(batch, randoms, self.settings.mask_share, self.tagger)
        return with_own_labels(masked.without_mvlm())

    def loss(self, logits: Logits, prepared: PreparedBatch, total: Total) -> Loss:
        pseudo_label = self.label_loss(logits.tags, prepared.tag_ids, prepared.taught, total)
        reviewed = self.source_loss(logits, prepared, total)
        return Loss(pseudo_label + reviewed, {"pseudo_label": pseudo_label, "reviewed": reviewed})

    def after_step(self, prepared_batches: Sequence[PreparedBatch]) -> None:
        """A mean in which step n counts n times, so it suits a run of any length."""
        self.buffers["steps"] += 1
        for name, weight in self._averaged.items():
            self.buffers[name].lerp_(weight, 2 / (int(self.buffers["steps"]) + 1))

    def finish(self) -> None:
        self.swap_with_teacher()

    def swap_with_teacher(self) -> None:
        for name, weight in self._averaged.items():
            student = weight.detach().clone()
            weight.copy_(self.buffers[name])
            self.buffers[name] = student

    def augment(self, window: Window, random: Generator) -> Window:
        window = misread(window, self.settings.misread_share, random, self.tagger.processor)
        return jittered(window, self.settings.box_jitter, random)

    def relabel(self) -> None:
        self.swap_with_teacher()
        guesses = self.target.keep(self.guess())
        self.swap_with_teacher()
        least, device = self.thresholds(guesses), self.network.device
        kept = (
            (one.numbers, one.labels.where(one.confidence >= least[one.groups], NO_LABEL))
            for one in guesses
        )
        self.buffers["labels"] = self.labels_of_target(
            (numbers.to(device), labels.to(device)) for numbers, labels in kept
        )

    def guess(self) -> Iterator[PseudoLabels]:
        if self.tagger.config.task.takes_questions:
            return map(_answer, self.target.read_examples())
        pages = self.target.keep(map(owned_rows, self.target.read_examples()))
        offsets = self.offsets(pages)
        return (self.tags(numbers, (logits + offsets).softmax(-1)) for numbers, logits in pages)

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

    def tags(self, numbers: Tensor, probabilities: Tensor) -> PseudoLabels:
        confidence, labels = probabilities.max(dim=-1)
        return PseudoLabels(numbers, labels, confidence, labels)

    def thresholds(self, guesses: Iterable[PseudoLabels]) -> Tensor:
        """Relative to each tag's own mean, so that a hard tag is not starved of examples."""
        zeros = torch.zeros(max(len(self.tagger.config.tags), 1))
        sums = self._summed((zeros.index_add(0, g.groups, g.confidence) for g in guesses), zeros)
        counts = self._summed((g.groups.bincount(minlength=len(zeros)) for g in guesses), zeros)
        return self.settings.keep_above * sums / counts.clamp(min=1)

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


def _answer(scored: ScoredWindows) -> PseudoLabels:
    """The best answer of all a question's windows. Left to itself, each would say it has none."""
    found = [best_answer(scores, len(window.words)) for window, scores in scored]
    best = max(found, key=lambda one: one.score)
    slots = [
        [best.words.start + 1, best.words.stop] if one is best else [NO_ANSWER] * 2 for one in found
    ]
    labels = torch.tensor(slots).flatten()
    numbers = torch.arange(len(labels)) + scored[0][0].first_position
    return PseudoLabels(numbers, labels, torch.full(labels.shape, best.confidence), labels * 0)

"""Steady, our own method: an averaged teacher's labels, held to the source's mix of tags, and
learnt from disturbed pages. docs/results.md has what each part is worth."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from doctta_platform.methods.masking import mask_tokens
from doctta_platform.methods.method import (
    Lesson,
    Loss,
    Method,
    Reading,
    Stage,
    Target,
    Total,
    lesson_of,
)
from doctta_platform.models.batch import pack
from doctta_platform.models.config import ModelConfig
from doctta_platform.models.disturbance import jittered, misread
from doctta_platform.models.network import Logits
from doctta_platform.models.window import NO_LABEL, Window
from doctta_platform.specs.methods import SteadySettings
from doctta_platform.tasks.answers import NO_ANSWER, best_answer

_BALANCING_PASSES = 20
_RAREST = 1e-6


@dataclass(frozen=True)
class Guesses:
    """One example's. All are [places]."""

    numbers: Tensor
    labels: Tensor
    sureness: Tensor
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
        self.memory |= {name: weight.detach().clone() for name, weight in self._averaged.items()}
        self.memory["steps"] = torch.zeros((), dtype=torch.long)
        self.memory["labels"] = torch.full((target.places,), NO_LABEL, dtype=torch.int32)

    def stages(self) -> list[Stage]:
        return [Stage(1, self.relabel, taught_by=("labels",))] * self.settings.epochs

    def prepare(self, windows: Sequence[Window], randoms: Sequence[Generator]) -> Lesson:
        batch = pack(list(map(self.disturb, windows, randoms)), self.network.device)
        masked, _ = mask_tokens(batch, randoms, self.settings.mask_share, self.tagger)
        return lesson_of(masked.without_mvlm())

    def loss(self, logits: Logits, lesson: Lesson, total: Total) -> Loss:
        pseudo_label = self.label_loss(logits.tags, lesson.tag_ids, lesson.taught, total)
        reviewed = self.source_loss(logits, lesson, total)
        return Loss(pseudo_label + reviewed, {"pseudo_label": pseudo_label, "reviewed": reviewed})

    def after_step(self, lessons: Sequence[Lesson]) -> None:
        """A mean in which step n counts n times, so it suits a run of any length."""
        self.memory["steps"] += 1
        for name, weight in self._averaged.items():
            self.memory[name].lerp_(weight, 2 / (int(self.memory["steps"]) + 1))

    def finish(self) -> None:
        self.swap_with_teacher()

    def swap_with_teacher(self) -> None:
        for name, weight in self._averaged.items():
            student = weight.detach().clone()
            weight.copy_(self.memory[name])
            self.memory[name] = student

    def disturb(self, window: Window, random: Generator) -> Window:
        window = misread(window, self.settings.misread_share, random, self.tagger.encoder)
        return jittered(window, self.settings.box_jitter, random)

    def relabel(self) -> None:
        self.swap_with_teacher()
        guesses = self.target.keep(self.guess())
        self.swap_with_teacher()
        least, device = self.thresholds(guesses), self.network.device
        kept = (
            (one.numbers, one.labels.where(one.sureness >= least[one.groups], NO_LABEL))
            for one in guesses
        )
        self.memory["labels"] = self.labels_of_target(
            (numbers.to(device), labels.to(device)) for numbers, labels in kept
        )

    def guess(self) -> Iterator[Guesses]:
        if self.tagger.config.task == "qa":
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

    def tags(self, numbers: Tensor, probabilities: Tensor) -> Guesses:
        sureness, labels = probabilities.max(dim=-1)
        return Guesses(numbers, labels, sureness, labels)

    def thresholds(self, guesses: Iterable[Guesses]) -> Tensor:
        """Relative to each tag's own mean, so that a hard tag is not starved of examples."""
        zeros = torch.zeros(max(len(self.tagger.config.tags), 1))
        sums = self._summed((zeros.index_add(0, g.groups, g.sureness) for g in guesses), zeros)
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


def owned_rows(reading: Reading) -> tuple[Tensor, Tensor]:
    """An example's place numbers and logits, with each word once."""
    numbers = [np.flatnonzero(window.owned) + window.first_place for window, _ in reading]
    logits = [scores[window.owned] for window, scores in reading]
    return torch.from_numpy(np.concatenate(numbers)), torch.from_numpy(np.concatenate(logits))


def _answer(reading: Reading) -> Guesses:
    """The best answer of all a question's windows. Left to itself, each would say it has none."""
    found = [best_answer(scores, len(window.words)) for window, scores in reading]
    best = max(found, key=lambda one: one.score)
    slots = [
        [best.words.start + 1, best.words.stop] if one is best else [NO_ANSWER] * 2 for one in found
    ]
    labels = torch.tensor(slots).flatten()
    numbers = torch.arange(len(labels)) + reading[0][0].first_place
    return Guesses(numbers, labels, torch.full(labels.shape, best.confidence), labels * 0)

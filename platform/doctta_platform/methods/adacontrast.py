"""AdaContrast (Chen et al., 2022), word by word. Its strong views are masked pages."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import normalize

from doctta_platform.methods.losses import diversity_loss, mean_of, pseudo_label_loss
from doctta_platform.methods.masking import mask_tokens
from doctta_platform.methods.method import Loss, Method, PreparedBatch, Target, Total
from doctta_platform.models.network import Logits
from doctta_platform.specs.methods import AdaContrastSettings
from doctta_platform.windows.batch import pack
from doctta_platform.windows.window import Window

Entries = dict[str, Tensor]
"""For some words: `numbers`, the weak view's `features` and `votes`, and `keys` with `labels`."""


@dataclass(frozen=True)
class _ContrastBatch(PreparedBatch):
    entries: Entries


def voted_labels(features: Tensor, bank: Tensor, votes: Tensor, neighbours: int) -> Tensor:
    """The class that the nearest words of the bank, by cosine, find likeliest together."""
    nearest = (normalize(features) @ bank.T).topk(min(neighbours, len(bank))).indices
    return votes[nearest].sum(dim=1).argmax(dim=-1)


def contrast(queries: Tensor, own: Entries, memory: Entries, temperature: float) -> Tensor:
    """InfoNCE for each word. PseudoLabelledExamples words of its own class are not pushed away."""
    positive = (queries * own["keys"]).sum(dim=-1, keepdim=True)
    same_class = own["labels"][:, None] == memory["labels"]
    negatives = (queries @ memory["keys"].T).masked_fill(same_class, -math.inf)
    return -(torch.cat([positive, negatives], dim=1) / temperature).log_softmax(dim=1)[:, 0]


class AdaContrast(Method[AdaContrastSettings]):
    def start(self, target: Target) -> None:
        super().start(target)
        self.extras["momentum"] = copy.deepcopy(self.network).requires_grad_(False)
        stride = math.ceil(target.positions / self.settings.memory_size)
        parts = []
        for positions, logits in target.read():
            chosen = positions.counted & (positions.numbers % stride == 0)
            parts.append(
                _entries(positions.numbers, logits, logits, logits.tags.argmax(-1), chosen)
            )
        self._remember(parts)

    def prepare(self, windows: Sequence[Window], randoms: Sequence[Generator]) -> PreparedBatch:
        clean, momentum = pack(windows, self.network.device), self.extras["momentum"].eval()
        student_view, momentum_view = (
            mask_tokens(clean, randoms, self.settings.mask_share, self.tagger)[0].without_mvlm()
            for _ in range(2)
        )
        bank, votes = self.buffers["features"], self.buffers["votes"]
        labels = voted_labels(self.network(clean).features, bank, votes, self.settings.neighbours)
        positions = clean.positions
        entries = _entries(
            positions.numbers, momentum(clean), momentum(momentum_view), labels, positions.counted
        )
        return _ContrastBatch(student_view, labels, positions.counted, clean.masked_tokens, entries)

    def loss(self, logits: Logits, prepared: PreparedBatch, total: Total) -> Loss:
        assert isinstance(prepared, _ContrastBatch)
        queries, temperature = (
            normalize(logits.features[prepared.taught]),
            self.settings.temperature,
        )
        contrastive = mean_of(contrast(queries, prepared.entries, self.buffers, temperature), total)
        pseudo_label = pseudo_label_loss(logits.tags, prepared.tag_ids, prepared.taught, total)
        diversity = diversity_loss(logits.tags[prepared.taught], total)
        return Loss(
            pseudo_label + contrastive + self.settings.diversity_weight * diversity,
            parts={"pseudo_label": pseudo_label, "contrast": contrastive, "diversity": diversity},
        )

    def after_step(self, prepared_batches: Sequence[PreparedBatch]) -> None:
        trailing = self.extras["momentum"].state_dict()
        for name, value in self.network.state_dict().items():
            if value.is_floating_point():
                trailing[name].lerp_(value, 1 - self.settings.momentum)
        self._remember([one.entries for one in prepared_batches if isinstance(one, _ContrastBatch)])

    def _remember(self, own_parts: list[Entries]) -> None:
        """First in, first out, in an order that does not depend on the number of workers."""
        on_cpu = [{name: values.cpu() for name, values in part.items()} for part in own_parts]
        parts = [part for of_worker in self.target.gather(on_cpu) for part in of_worker]
        order = torch.cat([part["numbers"] for part in parts]).argsort()
        for name in parts[0]:
            new = torch.cat([part[name] for part in parts])[order].to(self.network.device)
            old = self.buffers.get(name, new[:0])
            self.buffers[name] = torch.cat([old, new])[-self.settings.memory_size :]


def _entries(
    numbers: Tensor, weak: Logits, strong: Logits, labels: Tensor, chosen: Tensor
) -> Entries:
    return {
        "numbers": numbers[chosen],
        "features": normalize(weak.features[chosen]),
        "votes": weak.tags[chosen].softmax(dim=-1),
        "keys": normalize(strong.features[chosen]),
        "labels": labels[chosen],
    }

"""SHOT (Liang, Hu and Feng, 2020): a fixed head, information maximisation and centroid labels."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, one_hot, pad

from doctta_platform.methods.losses import diversity_loss, entropy, mean_of, pseudo_label_loss
from doctta_platform.methods.method import (
    Loss,
    Method,
    PreparedBatch,
    Stage,
    Total,
    target_positions,
)
from doctta_platform.models.network import Logits
from doctta_platform.specs.methods import ShotSettings

_BUFFER = "centroid_labels"


@dataclass(frozen=True)
class _Words:
    numbers: Tensor  # [words]
    directions: Tensor  # [words, width + 1], of length 1
    probabilities: Tensor  # [words, classes]


class Shot(Method[ShotSettings]):
    def stages(self) -> list[Stage]:
        return [Stage(1, self.label_by_centroids, (_BUFFER,))] * self.settings.epochs

    def trains(self) -> Iterable[nn.Parameter]:
        head = set(self.network.classifier.parameters())
        return (weight for weight in self.network.parameters() if weight not in head)

    def loss(self, logits: Logits, prepared: PreparedBatch, total: Total) -> Loss:
        on_target = logits.tags[target_positions(prepared.batch)]
        certainty, diversity = mean_of(entropy(on_target), total), diversity_loss(on_target, total)
        pseudo_label = pseudo_label_loss(logits.tags, prepared.tag_ids, prepared.taught, total)
        return Loss(
            certainty
            + self.settings.diversity_weight * diversity
            + self.settings.pseudo_label_weight * pseudo_label,
            parts={"entropy": certainty, "diversity": diversity, "pseudo_label": pseudo_label},
        )

    def label_by_centroids(self) -> None:
        """Centroids weighted by the predictions, then once more from the labels that they give."""
        words = self.target.keep(
            _Words(
                positions.numbers[positions.counted],
                normalize(pad(logits.features[positions.counted], (0, 1), value=1.0)),
                logits.tags[positions.counted].softmax(dim=-1),
            )
            for positions, logits in self.target.read()
        )
        first = self._nearest_centroid(words, lambda part: part.probabilities)
        classes = self.network.classifier.out_features
        second = self._nearest_centroid(words, lambda part: one_hot(first(part), classes).float())
        self.buffers[_BUFFER] = self.labels_of_target(
            (part.numbers, second(part)) for part in words
        )

    def _nearest_centroid(
        self, words: Iterable[_Words], weights: Callable[[_Words], Tensor]
    ) -> Callable[[_Words], Tensor]:
        sums = pad(torch.zeros_like(self.network.classifier.weight), (0, 1))  # [classes, width + 1]
        members = torch.zeros_like(self.network.classifier.bias)
        for part in words:
            shares = weights(part)
            sums += shares.T @ part.directions
            members += shares.argmax(dim=-1).bincount(minlength=len(members))
        centroids, empty = normalize(self.target.sum(sums)), self.target.sum(members) == 0
        return lambda part: (part.directions @ centroids.T).masked_fill(empty, -2).argmax(dim=-1)


class ShotUda(Shot):
    def loss(self, logits: Logits, prepared: PreparedBatch, total: Total) -> Loss:
        on_target = super().loss(logits, prepared, total)
        return on_target.plus(source=self.source_loss(logits, prepared, total))

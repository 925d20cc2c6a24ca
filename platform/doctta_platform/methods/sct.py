"""SCT, the Self-Adapter paper's baseline: a fixed encoder, and two heads on reliable words."""

import copy
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from doctta_platform.methods.losses import mean_cross_entropy
from doctta_platform.methods.method import Loss, PositionMethod, Stage, Target, Total
from doctta_platform.methods.self_adapter import entropy_share
from doctta_platform.specs.methods import SctSettings
from doctta_platform.windows.window import NO_LABEL


class Sct(PositionMethod[SctSettings]):
    """The network's classifier is the target head. Every word's features are held in memory."""

    def start(self, target: Target) -> None:
        super().start(target)
        head = self.network.classifier
        self.extras["source_side"] = copy.deepcopy(head)
        features = head.weight.new_zeros(target.positions, head.in_features)
        counted = head.weight.new_zeros(target.positions)
        for positions, logits in target.read():
            features[positions.numbers], counted[positions.numbers] = (
                logits.features,
                positions.counted.float(),
            )
        self._features, self._counted = target.sum(features), target.sum(counted) > 0
        self._source_labels = head(self._features).argmax(dim=-1)

    def stages(self) -> list[Stage]:
        return [Stage(1, self._renew, ("by_target_head",))] * self.settings.epochs

    def trains(self) -> Iterable[nn.Parameter]:
        return self.network.classifier.parameters()

    def loss_at(self, numbers: Tensor, total: Total) -> Loss:
        features, alpha = self._features[numbers], self.progress
        labels = self.buffers["by_target_head"][numbers].to(features.device).long()
        source_logits = self.extras["source_side"](features)
        source_side = mean_cross_entropy(source_logits, self._source_labels[numbers], total)
        target_side = mean_cross_entropy(self.network.classifier(features), labels, total)
        return Loss(
            (1 - alpha) * source_side + alpha * target_side,
            parts={"source_side": source_side, "target_side": target_side},
        )

    def _renew(self) -> None:
        logits = self.network.classifier(self._features)
        reliable = self._counted & (entropy_share(logits) <= self.settings.reliable_under)
        self.buffers["by_target_head"] = torch.where(reliable, logits.argmax(-1), NO_LABEL).cpu()

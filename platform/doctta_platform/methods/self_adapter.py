"""Self-Adapter and Sloughing (SemEval-2021 Task 10): training on a memory of reliable samples."""

import copy
from collections.abc import Iterator
from typing import TypeVar

import torch
from torch import Tensor

from doctta_platform.methods.losses import entropy, pseudo_label_loss
from doctta_platform.methods.method import Loss, Method, PreparedBatch, Stage, Target, Total
from doctta_platform.models.network import Logits
from doctta_platform.specs.methods import SelfAdapterSettings, SloughingSettings
from doctta_platform.tasks.heads import IMPOSSIBLE
from doctta_platform.windows.batch import Positions
from doctta_platform.windows.window import NO_LABEL

S = TypeVar("S", bound=SelfAdapterSettings)


def entropy_share(logits: Tensor) -> Tensor:
    """Entropy as a share of the greatest that the position's choices allow."""
    choices = (logits > IMPOSSIBLE).sum(dim=-1).clamp(min=2)
    return (entropy(logits) / choices.log()).clamp(max=1)


def reliable_positions(logits: Tensor, positions: Positions, theta: float) -> Tensor:
    """Those of the units in which every position's entropy is within theta."""
    unsure = positions.counted & (entropy_share(logits) > theta)
    return positions.counted & ~torch.isin(positions.units, positions.units[unsure])


class SelfAdapter(Method[S]):
    def start(self, target: Target) -> None:
        super().start(target)
        self.buffers["by_source"] = self.reliable_labels(self.settings.reliable_under)
        # Until it has trained, the training model is the source model.
        self.buffers["by_current"] = self.buffers["by_source"].clone()

    def stages(self) -> list[Stage]:
        epochs, both = self.settings.epochs, ("by_source", "by_current")
        later = [Stage(epochs, self._renew, both)] * (self.settings.stages - 1)
        return [Stage(epochs, label_buffers=both), *later]

    def loss(self, logits: Logits, prepared: PreparedBatch, total: Total) -> Loss:
        tags = self.network.head.among_outputs(logits.tags)
        pseudo_label = pseudo_label_loss(tags, prepared.tag_ids, prepared.taught, total)
        return Loss(pseudo_label, parts={"pseudo_label": pseudo_label})

    def reliable_labels(self, theta: float) -> Tensor:
        def labelled() -> Iterator[tuple[Tensor, Tensor]]:
            for positions, logits in self.target.read():
                tags = self.network.head.among_outputs(logits.tags)
                reliable = reliable_positions(tags, positions, theta)
                yield positions.numbers, torch.where(reliable, tags.argmax(dim=-1), NO_LABEL)

        return self.labels_of_target(labelled())

    def _renew(self) -> None:
        self.buffers["by_current"] = self.reliable_labels(self.settings.reliable_under)


class Sloughing(SelfAdapter[SloughingSettings]):
    def start(self, target: Target) -> None:
        super().start(target)
        self._source_weights = copy.deepcopy(self.network.state_dict())

    def stages(self) -> list[Stage]:
        slough = Stage(self.settings.epochs, self._slough, ("by_current",), new_optimiser=True)
        return super().stages() + [slough] * self.settings.sloughs

    def _slough(self) -> None:
        self.buffers["by_current"] = self.reliable_labels(self.settings.slough_under)
        self.network.load_state_dict(self._source_weights)

"""Self-Adapter and Sloughing (SemEval-2021 Task 10): training on a memory of reliable samples."""

import copy
from collections.abc import Iterator
from typing import TypeVar

import torch
from torch import Tensor

from doctta_platform.methods.losses import entropy
from doctta_platform.methods.method import Lesson, Loss, Method, Stage, Target, Total
from doctta_platform.models.batch import Places
from doctta_platform.models.heads import IMPOSSIBLE
from doctta_platform.models.network import Logits
from doctta_platform.models.window import NO_LABEL
from doctta_platform.specs.methods import SelfAdapterSettings, SloughingSettings

S = TypeVar("S", bound=SelfAdapterSettings)


def entropy_share(logits: Tensor) -> Tensor:
    """Entropy as a share of the greatest that the place's choices allow."""
    choices = (logits > IMPOSSIBLE).sum(dim=-1).clamp(min=2)
    return (entropy(logits) / choices.log()).clamp(max=1)


def reliable_places(logits: Tensor, places: Places, theta: float) -> Tensor:
    """Those of the units in which every place's entropy is within theta."""
    unsure = places.counted & (entropy_share(logits) > theta)
    return places.counted & ~torch.isin(places.units, places.units[unsure])


class SelfAdapter(Method[S]):
    def start(self, target: Target) -> None:
        super().start(target)
        self.memory["by_source"] = self.reliable_labels(self.settings.reliable_under)
        # Until it has trained, the training model is the source model.
        self.memory["by_current"] = self.memory["by_source"].clone()

    def stages(self) -> list[Stage]:
        epochs, both = self.settings.epochs, ("by_source", "by_current")
        later = [Stage(epochs, self._renew, both)] * (self.settings.stages - 1)
        return [Stage(epochs, taught_by=both), *later]

    def loss(self, logits: Logits, lesson: Lesson, total: Total) -> Loss:
        pseudo_label = self.label_loss(logits.tags, lesson.tag_ids, lesson.taught, total)
        return Loss(pseudo_label, parts={"pseudo_label": pseudo_label})

    def reliable_labels(self, theta: float) -> Tensor:
        def labelled() -> Iterator[tuple[Tensor, Tensor]]:
            for places, logits in self.target.read():
                reliable = reliable_places(logits.tags, places, theta)
                yield places.numbers, torch.where(reliable, logits.tags.argmax(dim=-1), NO_LABEL)

        return self.labels_of_target(labelled())

    def _renew(self) -> None:
        self.memory["by_current"] = self.reliable_labels(self.settings.reliable_under)


class Sloughing(SelfAdapter[SloughingSettings]):
    def start(self, target: Target) -> None:
        super().start(target)
        self._source_weights = copy.deepcopy(self.network.state_dict())

    def stages(self) -> list[Stage]:
        slough = Stage(self.settings.epochs, self._slough, ("by_current",), new_optimiser=True)
        return super().stages() + [slough] * self.settings.sloughs

    def _slough(self) -> None:
        self.memory["by_current"] = self.reliable_labels(self.settings.slough_under)
        self.network.load_state_dict(self._source_weights)

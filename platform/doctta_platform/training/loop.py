"""The one training loop, for every method."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from doctta_platform.methods.method import Lesson, Method
from doctta_platform.models.graft import LayoutGraft
from doctta_platform.specs.settings import LoopSettings
from doctta_platform.training.batching import SeededWindow, TrainingPages, deal
from doctta_platform.training.checkpoints import Epochs, load_checkpoint, save_checkpoint
from doctta_platform.training.gradients import accumulate_gradients
from doctta_platform.training.team import Team

_MAX_GRADIENT_NORM = 1.0
_WARM_UP_SHARE = 0.1
# Guessing at random costs about 12 nats, even over a large vocabulary.
_HOPELESS_LOSS = 1000.0


class DivergedError(Exception):
    """The loss or its gradient blew up. Every worker raises it at the same step."""


class Trainer:
    def __init__(
        self,
        network: LayoutGraft,
        method: Method,
        pages: TrainingPages,
        settings: LoopSettings,
        *,
        seed: int,
        team: Team,
        token_budget: int,
    ) -> None:
        self._network, self._method, self._pages = network, method, pages
        self._settings, self._seed = settings, seed
        self._team, self._token_budget = team, token_budget
        self._steps_an_epoch = pages.steps_an_epoch(settings.batch_size)
        self._recipe = f"{seed} {settings.model_dump_json()}"
        self.epochs: Epochs = []

        network.word_embeddings.requires_grad_(settings.train_word_embeddings)
        self._weights = [weight for weight in network.parameters() if weight.requires_grad]
        self._optimiser = _make_optimiser(network, settings)
        self._parallel: nn.Module = network
        if team.size > 1:
            self._parallel = DistributedDataParallel(network, broadcast_buffers=False)

    @property
    def finished(self) -> bool:
        return len(self.epochs) == self._settings.epochs

    def train_epoch(self, on_step: Callable[[float], None] = lambda done: None) -> None:
        """`on_step` is told the share of the whole run that is done."""
        epoch, logged = len(self.epochs), Counter[str]()
        batches = self._pages.batches(self._settings.batch_size, self._seed, epoch)
        steps = self._steps_an_epoch * self._settings.epochs
        for step, batch in enumerate(batches, start=epoch * self._steps_an_epoch):
            self._set_learning_rate(step, steps)
            logged.update(self._step(batch, step))
            on_step((step + 1) / steps)
        self.epochs.append({name: value / self._steps_an_epoch for name, value in logged.items()})

    def _step(self, batch: list[SeededWindow], step: int) -> dict[str, float]:
        rounds = deal(batch, self._team.size, self._token_budget)[self._team.rank]
        lessons = [self._prepare(part) for part in rounds]
        self._network.train()
        self._optimiser.zero_grad()
        loss = accumulate_gradients(
            self._parallel, self._method, lessons, self._team, seed=hash((self._seed, step))
        )
        norm = nn.utils.clip_grad_norm_(self._weights, _MAX_GRADIENT_NORM)
        logged = {name: value.item() for name, value in loss.parts.items()}
        if not (norm.isfinite() and all(value < _HOPELESS_LOSS for value in logged.values())):
            raise DivergedError(f"training diverged at step {step + 1}; lower the learning rate")
        self._optimiser.step()
        return {"loss": loss.value.item(), **logged}

    def _prepare(self, part: list[SeededWindow]) -> Lesson:
        self._network.eval()
        with torch.no_grad(), self._team.autocast():
            randoms = [np.random.default_rng(item.seed) for item in part]
            return self._method.prepare([item.window for item in part], randoms)

    def _set_learning_rate(self, step: int, steps: int) -> None:
        scale = 1.0
        if self._settings.schedule == "linear":
            warm_up = _WARM_UP_SHARE * steps
            scale = min((step + 1) / warm_up, (steps - step) / (steps - warm_up), 1.0)
        for group in self._optimiser.param_groups:
            group["lr"] = group["peak_lr"] * scale

    def save(self, file: Path) -> None:
        save_checkpoint(file, self._network, self._optimiser, self._recipe, self.epochs)

    def resume(self, file: Path) -> None:
        self.epochs = load_checkpoint(file, self._network, self._optimiser, self._recipe)


def _make_optimiser(network: LayoutGraft, settings: LoopSettings) -> torch.optim.AdamW:
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for name, weight in network.named_parameters():
        if weight.requires_grad:
            boost = 1.0 if name.startswith("encoder.") else settings.new_layer_boost
            decay = settings.weight_decay if weight.ndim > 1 else 0.0
            groups.setdefault((settings.learning_rate * boost, decay), []).append(weight)
    return torch.optim.AdamW(
        [
            {"params": weights, "peak_lr": rate, "weight_decay": decay}
            for (rate, decay), weights in groups.items()
        ],
        fused=True,
    )

"""The one training loop, for every method."""

import math
import sys
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from doctta_platform import legacy
from doctta_platform.methods.method import Loss, Method, PositionMethod, PreparedBatch, Stage, Total
from doctta_platform.models.distributed import DistributedContext
from doctta_platform.specs.settings import LoopSettings
from doctta_platform.training.batching import SeededWindow, batches, even_batches, split_batch
from doctta_platform.training.checkpoints import Epochs, History, RunState
from doctta_platform.training.datasets import (
    BothDomains,
    Examples,
    PseudoLabelledExamples,
    TrainingSet,
)
from doctta_platform.training.gradients import Microbatch, TrainedModules, accumulate_gradients
from doctta_platform.training.optimiser import make_optimiser, set_learning_rate
from doctta_platform.windows.window import NO_LABEL

_MAX_GRADIENT_NORM = 1.0
# Guessing at random costs about 12 nats, even over a large vocabulary.
_HOPELESS_LOSS = 1000.0
_CURVE_POINTS = 40

Step = tuple[list[Microbatch], list[PreparedBatch]]


class DivergedError(Exception):
    """The loss or its gradient blew up. Every worker raises it at the same step."""


class Trainer:
    def __init__(
        self,
        method: Method[Any],
        examples: TrainingSet,
        *,
        seed: int,
        context: DistributedContext,
        token_budget: int,
        source: TrainingSet | None = None,
    ) -> None:
        """Labelled `source` examples are mixed into every batch."""
        network, settings = method.network, method.settings
        self._method, self._examples, self._source = method, examples, source
        self._settings: LoopSettings = settings
        self._seed, self._context = seed, context
        # A batch norm needs the whole batch at once.
        self._token_budget = sys.maxsize if network.bottleneck else token_budget
        self._plan = [(stage, n == 0) for stage in method.stages() for n in range(stage.epochs)]
        self.history = History()
        self._last_epoch: int | None = None

        trained = set(method.trains())
        if not settings.train_word_embeddings:
            trained.discard(network.word_embeddings.weight)
        for weight in network.parameters():
            weight.requires_grad_(weight.requires_grad and weight in trained)
        self._learner = TrainedModules(network, method.extras.to(context.device))
        self._weights = [weight for weight in self._learner.parameters() if weight.requires_grad]
        self._optimiser = make_optimiser(self._learner, settings)
        unused = legacy.new_and_at_default(settings)
        recipe = f"{seed} {type(method).__name__} {settings.model_dump_json(exclude=unused)}"
        self._state = RunState(self._learner, self._optimiser, method.buffers, recipe)
        self._parallel: nn.Module = self._learner
        if context.size > 1:
            self._parallel = DistributedDataParallel(
                self._learner, broadcast_buffers=False, find_unused_parameters=True
            )

    @property
    def epochs(self) -> Epochs:
        return self.history.epochs

    @property
    def finished(self) -> bool:
        return len(self.epochs) == self.planned_epochs

    @property
    def planned_epochs(self) -> int:
        return len(self._plan) if self._last_epoch is None else self._last_epoch + 1

    def end_after_next_epoch(self) -> None:
        """In that epoch the learning rate falls to 0, as it would have by the planned end."""
        self._last_epoch = len(self.epochs)

    def train_epoch(self, on_step: Callable[[float], None] = lambda done: None) -> None:
        """`on_step` is told the share of the whole run that is done."""
        epoch, logged = len(self.epochs), list[dict[str, float]]()
        stage, begins = self._plan[epoch]
        if begins:
            with torch.no_grad():
                stage.begin()
            if stage.new_optimiser:
                self._optimiser.state.clear()
        count, steps = self._steps(stage, epoch)
        # Stages differ in length, so each epoch is placed in the run as if all were its own.
        in_all = count * len(self._plan)
        before, until = (count * border for border in self._optimisers_epochs(epoch))
        for number, step in enumerate(steps, start=epoch * count):
            self._method.progress = number / max(in_all - 1, 1)
            left = 1 - number % count / count if epoch == self._last_epoch else 1.0
            set_learning_rate(
                self._optimiser, self._settings, number - before, until - before, left
            )
            logged.append(self._take(step, number))
            on_step((number + 1) / (count * self.planned_epochs))
        kept = self._kept_share(stage)
        self.epochs.append(_means(logged) | kept)
        stride = max(math.ceil(in_all / _CURVE_POINTS), 1)
        for start in range(0, count, stride):
            place = {"epoch": epoch + min(start + stride, count) / count}
            self.history.curve.append(_means(logged[start : start + stride]) | kept | place)
        if self.finished:
            with torch.no_grad():
                self._method.finish()

    def _optimisers_epochs(self, epoch: int) -> tuple[int, int]:
        """The start and end of this epoch's rate schedule, which restarts with the optimiser."""
        restarts = [
            n for n, (stage, begins) in enumerate(self._plan) if begins and stage.new_optimiser
        ]
        borders = [0, *restarts, len(self._plan)]
        following = bisect_right(borders, epoch)
        return borders[following - 1], borders[following]

    def _steps(self, stage: Stage, epoch: int) -> tuple[int, Iterator[Step]]:
        method, size, examples = self._method, self._settings.batch_size, self._examples
        buffers = [method.buffers[name].numpy() for name in stage.label_buffers]
        if isinstance(method, PositionMethod):
            # A few words are not worth dividing: every worker computes them all.
            kept = np.flatnonzero(buffers[0] != NO_LABEL)
            parts = even_batches(np.random.default_rng([self._seed, epoch]).permutation(kept), size)
            return len(parts), (([partial(method.loss_at, torch.tensor(p))], []) for p in parts)
        if buffers:
            assert isinstance(examples, Examples)
            examples = PseudoLabelledExamples(examples, buffers)
        if self._source is not None:
            examples = BothDomains(examples, self._source)
        steps = map(self._prepare, batches(examples, size, self._seed, epoch))
        return math.ceil(len(examples) / size), steps

    def _prepare(self, batch: list[SeededWindow]) -> Step:
        method, prepared_batches, context = self._method, [], self._context
        parts = split_batch(batch, context.size, self._token_budget, method.network.pads)
        self._learner.eval()
        with torch.no_grad(), context.autocast():
            for part in parts[context.rank]:
                randoms = [np.random.default_rng(item.seed) for item in part]
                prepared_batches.append(method.prepare([item.window for item in part], randoms))
        self._learner.train()

        def loss_of(prepared: PreparedBatch, total: Total) -> Loss:
            return method.loss(method.network(prepared.batch), prepared, total)

        return [partial(loss_of, prepared) for prepared in prepared_batches], prepared_batches

    def _take(self, step: Step, number: int) -> dict[str, float]:
        microbatches, prepared_batches = step
        self._optimiser.zero_grad()
        loss = accumulate_gradients(
            self._parallel, microbatches, self._context, hash((self._seed, number))
        )
        norm = nn.utils.clip_grad_norm_(self._weights, _MAX_GRADIENT_NORM)
        logged = {name: value.item() for name, value in loss.parts.items()}
        if not (norm.isfinite() and all(value < _HOPELESS_LOSS for value in logged.values())):
            raise DivergedError(f"training diverged at step {number + 1}; lower the learning rate")
        self._optimiser.step()
        with torch.no_grad():
            self._method.after_step(prepared_batches)
        return {"loss": loss.value.item(), **logged}

    def _kept_share(self, stage: Stage) -> dict[str, float]:
        if not stage.label_buffers:
            return {}
        assert isinstance(self._examples, Examples)
        kept = (self._method.buffers[stage.label_buffers[-1]] != NO_LABEL).sum().item()
        return {"kept_share": kept / self._examples.counted_positions}

    def save(self, file: Path) -> None:
        self._state.save(file, self.history)

    def resume(self, file: Path) -> None:
        self.history = self._state.load(file)


def _means(steps: list[dict[str, float]]) -> dict[str, float]:
    sums = Counter[str]()
    for step in steps:
        sums.update(step)
    return {name: value / len(steps) for name, value in sums.items()}

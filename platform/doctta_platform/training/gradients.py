"""The gradient of a whole batch's loss, from parts spread over workers and microbatches."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from doctta_platform.methods.method import Loss, Total
from doctta_platform.models.distributed import DistributedContext

Microbatch = Callable[[Total], Loss]
"""Runs the network over one part of a batch."""


class TrainedModules(nn.Module):
    """All that trains, as one module for DDP. Its forward pass ends at the loss."""

    def __init__(self, network: nn.Module, extras: nn.Module) -> None:
        super().__init__()
        self.network, self.extras = network, extras

    def forward(self, microbatch: Microbatch, total: Total) -> tuple[Tensor, dict[str, Tensor]]:
        loss = microbatch(total)
        return loss.value, {name: part.detach() for name, part in loss.parts.items()}


def accumulate_gradients(
    learner: nn.Module, microbatches: Sequence[Microbatch], context: DistributedContext, seed: int
) -> Loss:
    """Leave on the weights the gradient that one worker with unlimited memory would get.

    A loss such as diversity is not a sum over pages, so with several microbatches the batch's
    totals are first measured by a pass without gradients.
    """

    def loss_of(index: int, total: Total) -> Loss:
        # Both passes over a microbatch must drop the same units.
        torch.manual_seed(hash((seed, context.rank, index)))
        with context.autocast():
            return Loss(*learner(microbatches[index], total))

    def measure(index: int) -> list[Tensor]:
        sums: list[Tensor] = []

        def record(local: Tensor) -> Tensor:
            sums.append(local)
            return local

        with torch.no_grad():
            loss_of(index, record)
        return sums

    totals: list[Tensor] = []
    if len(microbatches) > 1:
        by_microbatch = [measure(index) for index in range(len(microbatches))]
        totals = [
            context.sum(torch.stack(sums).sum(dim=0)) for sums in zip(*by_microbatch, strict=True)
        ]

    for index in range(len(microbatches)):
        more_to_come = index < len(microbatches) - 1
        waits = more_to_come and isinstance(learner, DistributedDataParallel)
        with learner.no_sync() if waits else nullcontext():  # type: ignore[operator]
            loss = loss_of(index, _whole_batch(totals, context))
            # DDP averages the workers' gradients, but ours are shares of one sum.
            (loss.value * context.size).backward()
    return loss


def _whole_batch(measured: Sequence[Tensor], context: DistributedContext) -> Total:
    """A total with the whole batch's value and the local part's gradient."""
    remaining = iter(measured)

    def total(local: Tensor) -> Tensor:
        whole = next(remaining) if measured else context.sum(local)
        return whole + (local - local.detach())

    return total

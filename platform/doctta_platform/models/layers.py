"""Layers that any backbone may have: the masked-word head, and a bottleneck."""

import torch
import torch.distributed as distributed
from torch import Tensor, nn
from torch.distributed.nn.functional import all_reduce
from torch.nn.functional import linear

_MOMENTUM = 0.1
_EPSILON = 1e-5


class MVLMHead(nn.Module):
    """Names a masked token. Its output matrix is the encoder's own embedding table."""

    def __init__(self, width: int, vocabulary_size: int) -> None:
        super().__init__()
        self.transform = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.LayerNorm(width))
        self.bias = nn.Parameter(torch.zeros(vocabulary_size))

    def forward(self, states: Tensor, embedding_table: Tensor) -> Tensor:
        return linear(self.transform(states), embedding_table, self.bias)


class SharedBatchNorm(nn.Module):
    """Batch norm over the rows that count, on all workers. Torch's own does that only on GPUs."""

    mean: Tensor
    variance: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width))
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("variance", torch.ones(width))

    def forward(self, rows: Tensor, counted: Tensor) -> Tensor:
        mean, variance = self.mean, self.variance
        if self.training:
            sums = self.sums(rows[counted])
            if distributed.is_initialized() and distributed.get_world_size() > 1:
                sums = all_reduce(sums)
            mean, variance = self.statistics(sums)
            self.mean.lerp_(mean.detach(), _MOMENTUM)
            self.variance.lerp_(variance.detach(), _MOMENTUM)
        return (rows - mean) * (variance + _EPSILON).rsqrt() * self.weight + self.bias

    @staticmethod
    def sums(rows: Tensor) -> Tensor:
        """[count, sum and sum of squares, width]. They add up across parts of the data."""
        rows = rows.double()
        return torch.stack([torch.ones_like(rows), rows, rows.square()]).sum(dim=1)

    @staticmethod
    def statistics(sums: Tensor) -> tuple[Tensor, Tensor]:
        mean, mean_square = sums[1:] / sums[0].clamp(min=1)
        return mean.float(), (mean_square - mean.square()).clamp(min=0).float()


class Bottleneck(nn.Module):
    """What the DocTTA paper puts before the head for its BN and SHOT baselines."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, width)
        self.norm = SharedBatchNorm(width)

    def forward(self, rows: Tensor, counted: Tensor) -> Tensor:
        return self.norm(self.linear(rows), counted)  # type: ignore[no-any-return]

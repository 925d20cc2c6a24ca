"""The workers that share one training run, and the hardware under each."""

from dataclasses import dataclass
from typing import Any, TypeVar

import torch
import torch.distributed as distributed
from torch import Tensor

from doctta_platform.hardware import cpu_has_bfloat16

T = TypeVar("T")

_CPU = torch.device("cpu")


@dataclass(frozen=True)
class DistributedContext:
    """One worker's view. With several workers, torch's process group must already be set up."""

    rank: int = 0
    size: int = 1
    device: torch.device = _CPU
    cpu_bfloat16: bool = False

    @classmethod
    def alone(cls) -> "DistributedContext":
        """One worker, on the GPU if there is one."""
        return cls(device=torch.device("cuda") if torch.cuda.is_available() else _CPU)

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def sum(self, local: Tensor) -> Tensor:
        """The sum over all workers, without a gradient."""
        summed = local.detach().clone()
        if self.size > 1:
            distributed.all_reduce(summed)
        return summed

    def gather(self, local: T) -> list[T]:
        """Every worker's value, by rank."""
        values: list[Any] = [local] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, local)
        return values

    def autocast(self) -> torch.autocast:
        """bfloat16 only where it is native; emulated, it is slower than float32."""
        if self.device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            native = self.cpu_bfloat16 and cpu_has_bfloat16()
        return torch.autocast(self.device.type, torch.bfloat16, enabled=native)

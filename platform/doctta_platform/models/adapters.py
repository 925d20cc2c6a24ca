"""Low-rank adapters: an adapted model as its small difference from the source model.

Each large matrix gains a product of two thin ones. Biases, norms and the classifier are kept whole.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import linear
from torch.nn.utils import parametrize

from doctta_platform.models.network import Network

_DOWN, _UP = ".adapter_down", ".adapter_up"


def plain_layers(network: Network) -> dict[str, nn.Linear]:
    """The linear layers that are only ever called. LayoutLM's position biases read the matrix."""
    return {
        name: layer
        for name, layer in network.named_modules()
        if isinstance(layer, nn.Linear)
        and not name.startswith(("mvlm_head.", "classifier"))
        and "rel_pos" not in name
    }


class _LowRank(nn.Module):
    def __init__(self, weight: Tensor, rank: int) -> None:
        super().__init__()
        outputs, inputs = weight.shape
        # Drawn on the CPU, so that the seed gives the same adapter on any device.
        self.down = nn.Parameter((torch.randn(rank, inputs) / inputs**0.5).to(weight))
        self.up = nn.Parameter(weight.new_zeros(outputs, rank))
        # A step of Adam then moves each weight about as far as it would without an adapter.
        self.scale: float = (inputs / rank) ** 0.5

    def forward(self, weight: Tensor) -> Tensor:
        with torch.autocast(weight.device.type, enabled=False):
            return torch.addmm(weight, self.up, self.down, alpha=self.scale)


def attach_adapter(network: Network, rank: int) -> None:
    """From now on training changes only what an adapter holds."""
    for name, weight in network.named_parameters():
        weight.requires_grad_(weight.requires_grad and _is_kept_whole(name, weight))
    for layer in plain_layers(network).values():
        parametrize.register_parametrization(layer, "weight", _LowRank(layer.weight, rank))


def adapter_tensors(network: Network) -> dict[str, Tensor]:
    """Of a network that has one attached."""
    tensors = {name: one for name, one in network.state_dict().items() if _is_kept_whole(name, one)}
    for name, module in network.named_modules():
        if isinstance(module, _LowRank):
            layer = name.removesuffix(".parametrizations.weight.0")
            tensors[layer + _DOWN] = module.down.detach()
            tensors[layer + _UP] = module.up.detach() * module.scale
    return tensors


@dataclass(frozen=True)
class Adapter:
    factors: dict[str, tuple[Tensor, Tensor]]
    """Down and up, by their layer's name."""
    whole: dict[str, Tensor]

    @classmethod
    def load(cls, file: Path, device: torch.device) -> "Adapter":
        tensors = {name: one.to(device, copy=True) for name, one in load_file(file).items()}
        layers = [name.removesuffix(_DOWN) for name in tensors if name.endswith(_DOWN)]
        factors = {name: (tensors.pop(name + _DOWN), tensors.pop(name + _UP)) for name in layers}
        return cls(factors, tensors)

    @property
    def bytes(self) -> int:
        thin = (one for pair in self.factors.values() for one in pair)
        return sum(one.nbytes for one in (*thin, *self.whole.values()))

    def merge_into(self, network: Network) -> None:
        weights = network.state_dict()
        for name, (down, up) in self.factors.items():
            weights[f"{name}.weight"].addmm_(up, down)
        network.load_state_dict(weights | self.whole)

    @contextmanager
    def applied_to(self, network: Network) -> Iterator[None]:
        """Leaves the source's matrices as they are. Only one may be worn at a time."""
        modules = dict(network.named_modules())
        owners = (name.rpartition(".") for name in self.whole)
        tensors = [getattr(modules[module], attribute) for module, _, attribute in owners]
        before = [tensor.data for tensor in tensors]
        hooks = [
            modules[name].register_forward_hook(partial(_with_difference, *pair))
            for name, pair in self.factors.items()
        ]
        try:
            for tensor, own in zip(tensors, self.whole.values(), strict=True):
                tensor.data = own
            yield
        finally:
            for tensor, data in zip(tensors, before, strict=True):
                tensor.data = data
            for hook in hooks:
                hook.remove()


def _with_difference(
    down: Tensor, up: Tensor, layer: nn.Module, inputs: tuple[Tensor], output: Tensor
) -> Tensor:
    return output.add_(linear(linear(inputs[0], down), up))


def _is_kept_whole(name: str, tensor: Tensor) -> bool:
    is_small = tensor.ndim == 1 or name.startswith("classifier.")
    return is_small and not name.startswith("mvlm_head.")

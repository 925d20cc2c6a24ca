"""Low-rank adapters: an adapted model as its small difference from the source model.

Each large matrix gains a product of two thin ones. Biases, norms and the classifier are kept whole.
"""

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import linear
from torch.nn.utils import parametrize

from doctta_platform.models.network import Network

_DOWN, _UP = ".adapter_down", ".adapter_up"

M = TypeVar("M", bound=nn.Module)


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

    def worn_by(self, source: Network) -> Network:
        """A network that shares the source's matrices, and leaves the source as it is."""
        network = _sharing_tensors(source)
        modules = dict(network.named_modules())
        for name, tensor in self.whole.items():
            owner, _, attribute = name.rpartition(".")
            if owner in modules:
                setattr(modules[owner], attribute, nn.Parameter(tensor, requires_grad=False))
        for name in self.factors.keys() & modules.keys():
            network.set_submodule(name, _WithDifference(modules[name], *self.factors[name]))
        if network.onnx_layers:
            thin = {
                name + suffix: factor
                for name, pair in self.factors.items()
                for suffix, factor in zip((_DOWN, _UP), pair, strict=True)
            }
            network.onnx_layers = network.onnx_layers.wearing(thin | self.whole)
        return network


class _WithDifference(nn.Module):
    def __init__(self, layer: nn.Module, down: Tensor, up: Tensor) -> None:
        super().__init__()
        self.layer, self.down, self.up = layer, down, up

    def forward(self, rows: Tensor) -> Tensor:
        output: Tensor = self.layer(rows)
        return output.add_(linear(linear(rows, self.down), self.up))


def _sharing_tensors(module: M) -> M:
    """A copy of the tree of modules. `deepcopy` would take longer than a page does."""
    own = copy.copy(module)
    own._parameters, own._buffers = dict(module._parameters), dict(module._buffers)
    own._modules = {
        name: None if child is None else _sharing_tensors(child)
        for name, child in module._modules.items()
    }
    return own


def _is_kept_whole(name: str, tensor: Tensor) -> bool:
    is_small = tensor.ndim == 1 or name.startswith("classifier.")
    return is_small and not name.startswith("mvlm_head.")

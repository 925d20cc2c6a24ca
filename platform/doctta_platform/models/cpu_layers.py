"""Faster linear layers for predicting on a CPU."""

import torch
from torch import Tensor, nn

from doctta_platform.models.adapters import plain_layers
from doctta_platform.models.network import Network


def int8_is_fast() -> bool:
    """Without AVX-512 VNNI, torch multiplies in int8 ten times slower than in float32."""
    return torch.cpu._is_vnni_supported()


def speed_up(network: Network, int8: bool) -> None:
    """The network can no longer be trained. Only the encoder is quantised: it is the work."""
    has_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
    for name, layer in plain_layers(network).items():
        if int8 and name.startswith("encoder."):
            network.set_submodule(name, _Int8Linear(layer))
        elif has_avx512 and torch.backends.mkldnn.is_available():
            network.set_submodule(name, _OneDnnLinear(layer))


class _OneDnnLinear(nn.Module):
    """Still float32. Torch's default, MKL, reaches half of this speed with AMD's AVX-512."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias

    def forward(self, rows: Tensor) -> Tensor:
        product = torch.ops.mkldnn._linear_pointwise
        return product(rows.contiguous(), self.weight, self.bias, "none", [], "")  # type: ignore[no-any-return]


class _Int8Linear(nn.Module):
    """Each token has a scale of its own, so an answer does not depend on its batch-mates."""

    steps: Tensor
    scales: Tensor

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        steps, scales = _quantised(layer.weight.detach())
        self.register_buffer("steps", steps)
        self.register_buffer("scales", scales[:, 0])
        self.bias = layer.bias

    def forward(self, rows: Tensor) -> Tensor:
        steps, scales = _quantised(rows.flatten(0, -2))
        output = torch._int_mm(steps, self.steps.T).float().mul_(scales).mul_(self.scales)
        if self.bias is not None:
            output += self.bias
        return output.view(*rows.shape[:-1], -1)


def _quantised(rows: Tensor) -> tuple[Tensor, Tensor]:
    scales = rows.abs().amax(dim=1, keepdim=True).clamp_(min=1e-12) / 127
    return (rows / scales).round_().to(torch.int8), scales

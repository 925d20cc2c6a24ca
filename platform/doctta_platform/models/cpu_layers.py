"""Faster layers for predicting on a CPU."""

import torch
from torch import Tensor, nn

from doctta_platform.hardware import cpu_has_vnni, int8_is_fast, processor_name
from doctta_platform.models.adapters import plain_layers
from doctta_platform.models.config import ModelConfig
from doctta_platform.models.network import Network


def gains_by_int8(config: ModelConfig) -> bool:
    """Without AVX-512 VNNI, torch multiplies in int8 ten times slower than in float32."""
    return int8_is_fast() if config.suits_onnx else cpu_has_vnni()


def speed_up(network: Network, int8: bool, takes_adapter: bool = False) -> None:
    """The network can no longer be trained. Only the encoder is quantised: it is the work."""
    if network.config.suits_onnx:
        from doctta_platform.models.onnx_layers import OnnxLayers

        network.onnx_layers = OnnxLayers.taken_from(network, int8, takes_adapter)
        return
    has_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
    prefers_onednn = has_avx512 and "AMD" in processor_name()
    for name, layer in plain_layers(network).items():
        if int8 and name.startswith("encoder."):
            network.set_submodule(name, _Int8Linear(layer))
        elif prefers_onednn and torch.backends.mkldnn.is_available():
            network.set_submodule(name, _OneDnnLinear(layer))


def bytes_held(network: Network) -> int:
    in_onnx = network.onnx_layers.bytes if network.onnx_layers else 0
    return in_onnx + sum(tensor.nbytes for tensor in network.state_dict().values())


class _OneDnnLinear(nn.Module):
    """Still float32. Torch's default, MKL, is faster on Intel, but half as fast on AMD."""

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

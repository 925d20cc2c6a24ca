"""A text encoder's layers in ONNX Runtime, for one window at a time on a CPU.

The graph is written from the weights as they load, so a version stores nothing more.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from doctta_platform.models.onnx_graph import Graph, Value


@dataclass(frozen=True)
class _Names:
    """Of the list of layers within a network, and of a layer's parts."""

    layers: str
    query: str
    key: str
    value: str
    attended: str
    first_norm: str
    widen: str
    narrow: str
    second_norm: str


_BERT = _Names(
    "encoder.encoder.layer",
    "attention.self.query",
    "attention.self.key",
    "attention.self.value",
    "attention.output.dense",
    "attention.output.LayerNorm",
    "intermediate.dense",
    "output.dense",
    "output.LayerNorm",
)
_DISTILBERT = _Names(
    "encoder.transformer.layer",
    "attention.q_lin",
    "attention.k_lin",
    "attention.v_lin",
    "attention.out_lin",
    "sa_layer_norm",
    "ffn.lin1",
    "ffn.lin2",
    "output_layer_norm",
)


@dataclass(frozen=True)
class OnnxLayers:
    session: Any
    bytes: int
    adapted: Mapping[str, Any] = field(default_factory=dict)
    """An adapter's tensors, for a graph that takes one."""

    @classmethod
    def taken_from(cls, network: Any, int8: bool, takes_adapter: bool) -> "OnnxLayers":
        """The network is left without its own layers."""
        names = _DISTILBERT if network.config.model_type == "distilbert" else _BERT
        writer, layers = (
            _Writer(network, names, int8, takes_adapter),
            network.get_submodule(names.layers),
        )
        graph = writer.graph
        states, bias, rows = graph.input("states"), graph.input("bias"), graph.indices("rows")
        for number in range(len(layers)):
            is_last = number == len(layers) - 1
            states = writer.layer(
                f"{names.layers}.{number}", states, bias, rows if is_last else None
            )
        weights = sum(one.numel() if int8 else one.nbytes for one in layers.parameters())
        network.set_submodule(names.layers, nn.ModuleList())
        return cls(graph.session(states), weights)

    def wearing(self, tensors: Mapping[str, Tensor]) -> "OnnxLayers":
        wanted = {one.name for one in self.session.get_inputs()} - {"states", "bias", "rows"}
        assert wanted, "these layers were not made to take an adapter"
        return OnnxLayers(
            self.session, self.bytes, {name: tensors[name].numpy() for name in wanted}
        )

    def __call__(self, states: Tensor, bias: Tensor, rows: Tensor) -> Tensor:
        """From [tokens, width] and [heads, query, key], the final states of the tokens `rows`."""
        inputs = {"states": states.numpy(), "bias": bias.numpy(), "rows": rows.numpy()}
        return torch.from_numpy(self.session.run(None, {**inputs, **self.adapted})[0])


def quantised(weight: Tensor) -> tuple[Tensor, Tensor]:
    """[outputs, inputs] as whole steps, and each output's step.

    Without VNNI, x86 adds two neighbouring products in 16 bits, and saturates. A step at which no
    two neighbours add up to over 128 avoids that, so that every processor gives the same sums.
    """
    pairs = weight[:, :-1:2] + weight[:, 1::2]
    largest = torch.maximum(weight.abs().amax(dim=1), pairs.abs().amax(dim=1))
    step = largest.clamp(min=1e-12) / 127
    return (weight / step[:, None]).round().to(torch.int8), step


class _Writer:
    def __init__(self, network: Any, names: _Names, int8: bool, takes_adapter: bool) -> None:
        self.graph, self._network, self._names = Graph(), network, names
        self._int8, self._takes_adapter = int8, takes_adapter

    def layer(self, layer: str, states: str, bias: str, rows: str | None) -> str:
        node, names, heads = self.graph.node, self._names, self._network.heads

        def by_head(part: str, inputs: str, order: list[int]) -> str:
            outputs = self._linear(f"{layer}.{part}", inputs)
            return node("Transpose", node("Reshape", outputs, [0, heads, -1]), perm=order)

        keys, values = (
            by_head(names.key, states, [1, 2, 0]),
            by_head(names.value, states, [1, 0, 2]),
        )
        if rows:
            # The head reads only each word's first token; the others matter as keys alone.
            states, bias = node("Gather", states, rows), node("Gather", bias, rows, axis=1)
        scale = (self._network.width / heads) ** -0.5
        scores = node("FusedMatMul", by_head(names.query, states, [1, 0, 2]), keys, alpha=scale)
        attended = node("MatMul", node("Softmax", node("Add", scores, bias)), values)
        attended = node("Flatten", node("Transpose", attended, perm=[1, 0, 2]))
        attended = self._linear(f"{layer}.{names.attended}", attended)
        states = self._norm(f"{layer}.{names.first_norm}", node("Add", attended, states))
        wide = node("Gelu", self._linear(f"{layer}.{names.widen}", states, has_outliers=True))
        narrow = self._linear(f"{layer}.{names.narrow}", wide, has_outliers=True)
        return self._norm(f"{layer}.{names.second_norm}", node("Add", narrow, states))

    def _linear(self, name: str, inputs: str, has_outliers: bool = False) -> str:
        node, bias = self.graph.node, self._vector(f"{name}.bias")
        weight = self._network.get_parameter(f"{name}.weight").detach()
        if self._int8:
            outputs = self._int8_product(inputs, weight, bias, has_outliers)
        else:
            outputs = node("Gemm", inputs, weight, bias, transB=1)
        if not self._takes_adapter:
            return outputs
        down, up = (self.graph.input(f"{name}.adapter_{part}") for part in ("down", "up"))
        return node("Gemm", node("Gemm", inputs, down, transB=1), up, outputs, transB=1)

    def _int8_product(self, inputs: str, weight: Tensor, bias: Value, has_outliers: bool) -> str:
        node, (steps, step) = self.graph.node, quantised(weight)
        if not has_outliers:
            return node("DynamicQuantizeMatMul", inputs, steps.T, step, "", bias)
        # The kernel takes one range for the window, and the start token's is ten times the others'.
        sizes = node("Max", node("ReduceMax", node("Abs", inputs), [1]), 1e-12)
        levelled = node("Mul", inputs, node("Reciprocal", sizes))
        product = node("DynamicQuantizeMatMul", levelled, steps.T, step)
        return node("Add", node("Mul", product, sizes), bias)

    def _norm(self, name: str, inputs: str) -> str:
        scale, shift = self._vector(f"{name}.weight"), self._vector(f"{name}.bias")
        epsilon = self._network.get_submodule(name).eps
        return self.graph.node("LayerNormalization", inputs, scale, shift, epsilon=epsilon)

    def _vector(self, name: str) -> Value:
        """An adapter has its own of each."""
        return self.graph.input(name) if self._takes_adapter else self._network.get_parameter(name)

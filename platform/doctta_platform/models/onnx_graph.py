"""Writing an ONNX graph node by node, and opening it in ONNX Runtime."""

import os
from itertools import count
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor

# It reads this as it loads, and would otherwise report on its use.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

Value = str | Tensor | list[int] | float
"""A node's output or an input, by its name; or else a constant."""

_RUNTIMES_OWN = {"DynamicQuantizeMatMul", "FusedMatMul"}
_OPERATOR_SETS = {"": 21, "com.microsoft": 1}


class Graph:
    def __init__(self) -> None:
        sets = [helper.make_opsetid(*pair) for pair in _OPERATOR_SETS.items()]
        self._model = helper.make_model(
            helper.make_graph([], "layers", [], []), ir_version=10, opset_imports=sets
        )
        self._names = map(str, count())

    def input(self, name: str, kind: int = TensorProto.FLOAT) -> str:
        self._model.graph.input.append(helper.make_tensor_value_info(name, kind, None))
        return name

    def indices(self, name: str) -> str:
        return self.input(name, TensorProto.INT64)

    def node(self, operator: str, *inputs: Value, **attributes: Any) -> str:
        names, output = list(map(self._named, inputs)), next(self._names)
        domain = "com.microsoft" if operator in _RUNTIMES_OWN else ""
        node = helper.make_node(operator, names, [output], domain=domain, **attributes)
        self._model.graph.node.append(node)
        return output

    def session(self, output: str) -> Any:
        """A run takes only the thread that calls it, and any number may run at once."""
        self._model.graph.output.append(
            helper.make_tensor_value_info(output, TensorProto.FLOAT, None)
        )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        # It would fuse each sum into its norm, whose kernel is then four times as slow.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        # Each loaded model would keep the memory of its longest window.
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        session = onnxruntime.InferenceSession(
            self._model.SerializeToString(), options, ["CPUExecutionProvider"]
        )
        # A second copy of the weights, kept only to fall back on another provider.
        session._model_bytes = None
        return session

    def _named(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        if isinstance(value, Tensor):
            array = value.detach().numpy()
        else:
            array = np.array(value, np.int64 if isinstance(value, list) else np.float32)
        name = next(self._names)
        self._model.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

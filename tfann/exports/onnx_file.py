"""An ONNX model: one named float64 or string input for each column."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, partialmethod
from pathlib import Path
from typing import Any

import numpy as np

from tfann.errors import import_extra
from tfann.exports.interface import Format, Interface
from tfann.exports.tensors import flag, program
from tfann.model.activations import ACTIVATIONS
from tfann.model.network import Layer

onnx = import_extra("onnx", "onnx")
DOUBLE, FLOAT, STRING = onnx.TensorProto.DOUBLE, onnx.TensorProto.FLOAT, onnx.TensorProto.STRING
_OPERATORS = {"less_equal": "LessOrEqual", "minimum": "Min", "maximum": "Max", "power": "Pow"}
_ONLY_FLOAT32 = ("erf", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh")  # in onnxruntime


@dataclass(frozen=True)
class Value:
    graph: "Graph"
    name: str

    def _binary(self, operator: str, is_reflected: bool, other: Any) -> "Value":
        return self.graph.node(operator, *((other, self) if is_reflected else (self, other)))

    __add__ = __radd__ = partialmethod(_binary, "Add", False)
    __mul__ = __rmul__ = partialmethod(_binary, "Mul", False)
    __sub__, __rsub__ = partialmethod(_binary, "Sub", False), partialmethod(_binary, "Sub", True)
    __truediv__ = partialmethod(_binary, "Div", False)
    __rtruediv__ = partialmethod(_binary, "Div", True)

    def __neg__(self) -> "Value":
        return self.graph.node("Neg", self)


class Graph:
    """The `o` of tensors.program. Its own values' names have a slash, which users' never do."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def constant(self, value: Any, dtype: type = np.float64) -> Value:
        name = f"constant/{len(self.constants)}"
        self.constants.append(onnx.numpy_helper.from_array(np.asarray(value, dtype), name))
        return Value(self, name)

    def node(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> Value:
        names = [(v if isinstance(v, Value) else self.constant(v)).name for v in inputs]
        output = output or f"{operator}/{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(operator, names, [output], **attributes))
        return Value(self, output)

    def __getattr__(self, name: str) -> Any:
        operator = _OPERATORS.get(name, name.capitalize())
        return partial(self._in_float32 if name in _ONLY_FLOAT32 else self.node, operator)

    def flag(self, condition: Value) -> Value:
        return flag(self, condition)

    def reshape(self, x: Value, shape: Sequence[int]) -> Value:
        return self.node("Reshape", x, self.constant(shape, np.int64))

    def take(self, x: Value, columns: Any, output: str = "") -> Value:
        return self.node("Gather", x, self.constant(columns, np.int64), axis=1, output=output)

    def concatenate(self, parts: list[Value]) -> Value:
        return self.node("Concat", *parts, axis=1)

    def sum(self, x: Value) -> Value:
        return self.node("ReduceSum", x, self.constant([1], np.int64))

    def mod(self, x: Value, period: Value) -> Value:
        return self.node("Mod", x, period, fmod=1)

    def _in_float32(self, operator: str, x: Value) -> Value:
        return self.node("Cast", self.node(operator, self.node("Cast", x, to=FLOAT)), to=DOUBLE)

    def mix(self, ramps: Value, steps: np.ndarray) -> Value:
        count, width, depth = steps.shape
        mixed = self.node("MatMul", self.reshape(ramps, (-1, count, 1, width)), steps)
        return self.reshape(mixed, (-1, count * depth))

    def dense(self, name: str, layers: Sequence[Layer], x: Value) -> Value:
        for layer in layers:
            x = ACTIVATIONS[layer.activation](self, self.node("Gemm", x, layer.kernel, layer.bias))
        return x


def write(interface: Interface, path: Path) -> None:
    graph, schema, helper = Graph(), interface.schema, onnx.helper
    inputs, columns = [], []
    for name, column in zip(interface.input_names, schema.inputs, strict=True):
        inputs.append(
            helper.make_tensor_value_info(name, STRING if column.levels else DOUBLE, ["rows"])
        )
        value = Value(graph, name)
        if column.levels:
            codes = interface.lookup(column).exact
            table: Any = {"keys_strings": list(codes), "values_floats": list(codes.values())}
            value = graph.node(
                "LabelEncoder", value, domain="ai.onnx.ml", default_float=-1.0, **table
            )
            value = graph.node("Cast", value, to=DOUBLE)
        columns.append(graph.reshape(value, (-1, 1)))
    result, outputs = program(graph, interface.steps, graph.concatenate(columns)), []
    for index, name in enumerate(interface.output_names):
        graph.take(result, index, output=name)
        outputs.append(helper.make_tensor_value_info(name, DOUBLE, ["rows"]))
    model = helper.make_model(
        helper.make_graph(graph.nodes, "tfann", inputs, outputs, graph.constants),
        ir_version=9,
        opset_imports=[helper.make_opsetid("", 19), helper.make_opsetid("ai.onnx.ml", 3)],
        producer_name="tfann",
        doc_string="\n".join(interface.description(True)),
    )
    onnx.checker.check_model(model)
    path.write_bytes(model.SerializeToString())


def run(interface: Interface, path: Path, values: np.ndarray) -> np.ndarray:
    session = import_extra("onnxruntime", "onnx").InferenceSession(path.read_bytes())
    return np.column_stack(session.run(interface.output_names, interface.named_columns(values)))


FORMAT = Format(write, run, has_strings=True)

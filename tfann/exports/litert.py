"""A LiteRT (.tflite) model: one named float32 input for each column."""

import io
import zipfile
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from tfann.backend.process import shared
from tfann.errors import import_extra
from tfann.exports.interface import Format, Interface
from tfann.exports.self_check import compare
from tfann.exports.tensorflow_ops import named_outputs, on_cpu, quiet, signature, tf

_without_prints = shared(lambda: redirect_stdout(io.StringIO()))


def _in_stated_order(interface: Interface, converted: bytes) -> bytearray:
    """The converter lists the tensors in an order of its own, and C and Java bind by place."""
    from tensorflow.lite.python.schema_py_generated import Model

    content = bytearray(converted)
    model = Model.GetRootAs(content)
    graph, named = model.Subgraphs(0), model.SignatureDefs(0)
    for places, entry, names in (
        (graph.InputsAsNumpy(), named.Inputs, interface.input_names),
        (graph.OutputsAsNumpy(), named.Outputs, interface.output_names),
    ):
        tensors = {entry(n).Name().decode(): entry(n).TensorIndex() for n in range(len(names))}
        places[:] = [tensors[name] for name in names]  # a view of `content`
    return content


@on_cpu()
def write(interface: Interface, path: Path) -> None:
    dtypes = [tf.float32 for _ in interface.input_names]
    function = signature(interface, lambda columns: named_outputs(interface, columns), dtypes)
    with _without_prints():
        converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
        path.write_bytes(_in_stated_order(interface, converter.convert()))
    # LiteRT's own way to carry files along is a zip archive after the model.
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("README.txt", "\n".join(interface.description()) + "\n")


def _by_place(interpreter: Any, columns: np.ndarray) -> np.ndarray:
    tensors = [details["index"] for details in interpreter.get_input_details()]
    for tensor in tensors:
        interpreter.resize_tensor_input(tensor, columns.shape[1:])
    interpreter.allocate_tensors()
    for tensor, column in zip(tensors, columns, strict=True):
        interpreter.set_tensor(tensor, column)
    interpreter.invoke()
    outputs = interpreter.get_output_details()
    return np.column_stack([interpreter.get_tensor(details["index"]) for details in outputs])


def run(interface: Interface, path: Path, values: np.ndarray) -> np.ndarray:
    """It binds the tensors by name, and checks that binding them by place gives the same."""
    load = import_extra("ai_edge_litert.interpreter", "litert").Interpreter
    columns = values.T.astype(np.float32, "C")
    with quiet():
        runner = load(str(path)).get_signature_runner()
        outputs = runner(**dict(zip(interface.input_names, columns, strict=True)))
        by_place = _by_place(load(str(path)), columns)
    by_name = np.column_stack([outputs[name] for name in interface.output_names])
    compare(interface, by_place, by_name, "predictions, with tensors bound by index,")
    return by_name


FORMAT = Format(write, run, is_float32=True, lacks=("asin", "acos", "atan", "tan", "sinh", "cosh"))

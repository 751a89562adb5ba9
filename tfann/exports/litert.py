"""A LiteRT (.tflite) model: one named float32 input for each column."""

import io
import zipfile
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np

from tfann.errors import import_extra
from tfann.exports.interface import Format, Interface
from tfann.exports.tensorflow_ops import named_outputs, on_cpu, quiet, signature, tf


@on_cpu()
def write(interface: Interface, path: Path) -> None:
    dtypes = [tf.float32 for _ in interface.input_names]
    function = signature(interface, lambda columns: named_outputs(interface, columns), dtypes)
    with redirect_stdout(io.StringIO()):
        converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())
        path.write_bytes(converter.convert())
    # LiteRT's own way to carry files along is a zip archive after the model.
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("README.txt", "\n".join(interface.description()) + "\n")


def run(interface: Interface, path: Path, values: np.ndarray) -> np.ndarray:
    interpreter = import_extra("ai_edge_litert.interpreter", "litert")
    inputs = dict(zip(interface.input_names, values.T.astype(np.float32, "C"), strict=True))
    with quiet():
        outputs = interpreter.Interpreter(str(path)).get_signature_runner()(**inputs)
    return np.column_stack([outputs[name] for name in interface.output_names])


FORMAT = Format(write, run, is_float32=True)

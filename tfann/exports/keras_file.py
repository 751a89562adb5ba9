"""A .keras file of built-in layers and operations, with one float32 matrix as its input."""

import zipfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from tfann.errors import TfannError, listed, note, shown
from tfann.exports.interface import Interface
from tfann.exports.tensors import program
from tfann.keras_io.models import sequential
from tfann.keras_io.startup import keras, on_cpu, ops, quiet

IS_FLOAT32 = True
_SHARED = "where less_equal equal abs floor log exp sin mod minimum maximum softmax"


def _mix(ramps: Any, steps: np.ndarray) -> Any:
    count, width, depth = steps.shape
    layer = keras.layers.EinsumDense("nck,ckd->ncd", (count, depth))
    mixed = layer(keras.layers.Reshape((count, width))(ramps))
    layer.set_weights([steps])
    return keras.layers.Flatten()(mixed)


def _constant(value: Any) -> Any:
    return np.asarray(value, np.float32) if np.ndim(value) else value


def build(interface: Interface) -> Any:
    o = SimpleNamespace(
        **{name: getattr(ops, name) for name in _SHARED.split()},
        constant=_constant,
        take=lambda x, columns: ops.take(x, np.array(columns, np.int32), axis=1),
        concatenate=lambda parts: ops.concatenate(parts, axis=1),
        sum=lambda x: ops.sum(x, axis=1, keepdims=True),
        mix=_mix,
        dense=lambda name, layers, x: sequential(name, layers)(x),
    )
    schema = interface.schema
    columns = zip(
        (*schema.inputs, *schema.targets),
        (*interface.input_offsets, *interface.output_offsets),
        strict=True,
    )
    if moved := [
        f"{shown(column.name)} minus {offset:.15g}" for column, offset in columns if offset
    ]:
        note(f"The Keras model computes in float32, so it works with {listed(moved)}.")
    with quiet():
        values = keras.Input((len(schema.inputs),), name="inputs")
        return keras.Model(values, program(o, schema, interface.network, values), name="tfann")


def write(interface: Interface, path: Path) -> None:
    if path.suffix != ".keras":
        raise TfannError(f"Keras only loads files that end in .keras; rename {path.name}.")
    with on_cpu():
        build(interface).save(path)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("README.txt", "\n".join(interface.description()) + "\n")


def run(interface: Interface, path: Path, values: np.ndarray) -> np.ndarray:
    with on_cpu():
        return np.asarray(keras.models.load_model(path)(values.astype(np.float32)))

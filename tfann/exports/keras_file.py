"""A .keras file of built-in layers and operations, with one float32 matrix as its input."""

import zipfile
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from tfann.backend.startup import keras, on_cpu, ops, quiet
from tfann.errors import TfannError
from tfann.exports.interface import Format, Interface
from tfann.exports.tensors import flag, program
from tfann.model.network import Layer
from tfann.notes import note
from tfann.text import listed, shown

_SHARED = "where less_equal equal abs floor log exp sin mod minimum maximum softmax"


def _sequential(name: str, layers: Sequence[Layer]) -> keras.Sequential:
    dense = [
        keras.layers.Dense(len(layer.bias), layer.activation, kernel_initializer="zeros")
        for layer in layers
    ]
    model = keras.Sequential([keras.Input((len(layers[0].kernel),)), *dense], name=name)
    model.set_weights([array for layer in layers for array in (layer.kernel, layer.bias)])
    return model


def _mix(ramps: Any, steps: np.ndarray) -> Any:
    count, width, depth = steps.shape
    layer = keras.layers.EinsumDense("nck,ckd->ncd", (count, depth))
    mixed = layer(keras.layers.Reshape((count, width))(ramps))
    layer.set_weights([steps])
    return keras.layers.Flatten()(mixed)


def _constant(value: Any) -> Any:
    return np.asarray(value, np.float32) if np.ndim(value) else value


def build(interface: Interface) -> Any:
    o: Any = SimpleNamespace(
        **{name: getattr(ops, name) for name in _SHARED.split()},
        constant=_constant,
        take=lambda x, columns: ops.take(x, np.array(columns, np.int32), axis=1),
        concatenate=lambda parts: ops.concatenate(parts, axis=1),
        sum=lambda x: ops.sum(x, axis=1, keepdims=True),
        flag=lambda condition: flag(o, condition),
        mix=_mix,
        dense=lambda name, layers, x: _sequential(name, layers)(x),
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
        return keras.Model(values, program(o, interface.steps, values), name="tfann")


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


FORMAT = Format(write, run, is_float32=True)

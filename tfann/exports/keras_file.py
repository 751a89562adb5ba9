"""A .keras file of built-in layers and operations, with one float32 matrix as its input."""

import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from tfann.backend.startup import keras, on_cpu, ops, quiet
from tfann.errors import TfannError
from tfann.exports.interface import Format, Interface
from tfann.exports.keras_penalty import keras_penalty
from tfann.exports.tensors import flag, program
from tfann.model.network import Layer
from tfann.notes import note
from tfann.schema.dataset import digest
from tfann.schema.operations import PRIMITIVES
from tfann.text import listed, shown

_SHARED = "where less_equal equal mod power minimum maximum softmax"


def _sequential(interface: Interface, name: str, layers: Sequence[Layer]) -> keras.Sequential:
    config, penalty = interface.config, keras_penalty(interface.fitted, interface.config)
    dropouts = () if config.chooses_networks else config.dropouts
    model = keras.Sequential([keras.Input((len(layers[0].kernel),), dtype="float32")], name=name)
    for layer, dropout in zip_longest(layers, dropouts):
        regularizer = penalty and getattr(keras.regularizers, penalty.kind)(penalty.rate)
        model.add(
            keras.layers.Dense(
                len(layer.bias),
                layer.activation,
                kernel_initializer="zeros",
                kernel_regularizer=regularizer,
            )
        )
        if dropout:
            model.add(keras.layers.Dropout(dropout))
    model.set_weights([array for layer in layers for array in (layer.kernel, layer.bias)])
    return model


@contextmanager
def _in_float32() -> Iterator[None]:
    """Whatever the caller's policy is. It holds for this thread alone."""
    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy("float32")
    try:
        yield
    finally:
        keras.config.set_dtype_policy(policy)


def _name(interface: Interface) -> str:
    """Keras joins only models whose names differ."""
    members = interface.fitted.network.members
    weights = (array for member in members for a in member.layers for array in (a.kernel, a.bias))
    law = interface.fitted.network.law
    numbers = [*weights, law.parameters if law else None]
    return f"tfann_{digest(*numbers, start=repr(interface.schema.targets))[:8]}"


def description(interface: Interface) -> list[str]:
    penalty = keras_penalty(interface.fitted, interface.config)
    return [*interface.description(), *(penalty.explanation if penalty else ())]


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
        **{name: getattr(ops, own) for name, own in PRIMITIVES.items()},
        constant=_constant,
        take=lambda x, columns: ops.take(x, np.array(columns, np.int32), axis=1),
        concatenate=lambda parts: ops.concatenate(parts, axis=1),
        sum=lambda x: ops.sum(x, axis=1, keepdims=True),
        flag=lambda condition: flag(o, condition),
        mix=_mix,
        dense=lambda name, layers, x: _sequential(interface, name, layers)(x),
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
    with quiet(), _in_float32():
        values = keras.Input((len(schema.inputs),), dtype="float32", name="inputs")
        return keras.Model(values, program(o, interface.steps, values), name=_name(interface))


def write(interface: Interface, path: Path) -> None:
    if path.suffix != ".keras":
        raise TfannError(f"Keras only loads files that end in .keras; rename {path.name}.")
    with on_cpu():
        build(interface).save(path)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("README.txt", "\n".join(description(interface)) + "\n")


def run(interface: Interface, path: Path, values: np.ndarray) -> np.ndarray:
    with on_cpu(), _in_float32():
        return np.asarray(keras.models.load_model(path)(values.astype(np.float32)))


FORMAT = Format(write, run, is_float32=True, describe=description)

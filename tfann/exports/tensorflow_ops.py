"""The model as TensorFlow operations, for SavedModel and LiteRT."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import numpy as np

from tfann.backend.process import refuse_forked_backend
from tfann.backend.startup import quiet
from tfann.exports.interface import Interface
from tfann.exports.tensors import flag, program
from tfann.model.activations import ACTIVATIONS
from tfann.model.network import Layer
from tfann.schema.operations import PRIMITIVES

with quiet():
    import tensorflow as tf

_SHARED = "less_equal equal minimum maximum erf softmax"


@contextmanager
def on_cpu() -> Iterator[None]:
    """TensorFlow's own scope, since Keras may be running on JAX."""
    refuse_forked_backend()
    with quiet(), tf.device("CPU"):
        yield


def named_outputs(interface: Interface, columns: Sequence[Any]) -> dict[str, Any]:
    dtype = columns[0].dtype

    def constant(value: Any) -> Any:
        return tf.constant(np.asarray(value, dtype.as_numpy_dtype))

    def dense(name: str, layers: Sequence[Layer], x: Any) -> Any:
        for layer in layers:
            z = x @ constant(layer.kernel) + constant(layer.bias)
            # LiteRT has GELU, but not the error function that it is made of.
            is_fused = layer.activation == "gelu" and interface.is_float32
            x = tf.nn.gelu(z) if is_fused else ACTIVATIONS[layer.activation](o, z)
        return x

    def mix(ramps: Any, steps: np.ndarray) -> Any:
        count, width, depth = steps.shape
        by_curve = tf.transpose(tf.reshape(ramps, (-1, count, width)), (1, 0, 2))
        return tf.reshape(tf.transpose(by_curve @ constant(steps), (1, 0, 2)), (-1, count * depth))

    o: Any = SimpleNamespace(
        **{name: getattr(tf.math, name) for name in (*_SHARED.split(), *PRIMITIVES)},
        power=tf.pow,
        where=tf.where,
        mod=tf.math.floormod,
        constant=constant,
        take=lambda x, columns: tf.gather(x, columns, axis=1),
        concatenate=lambda parts: tf.concat(parts, axis=1),
        sum=lambda x: tf.reduce_sum(x, axis=1, keepdims=True),
        flag=lambda condition: flag(o, condition),
        mix=mix,
        dense=dense,
    )
    outputs = program(o, interface.steps, tf.stack(columns, axis=1))
    return dict(zip(interface.output_names, tf.unstack(outputs, axis=1), strict=True))


def signature(interface: Interface, function: Callable[..., Any], dtypes: Sequence[Any]) -> Any:
    pairs = zip(interface.input_names, dtypes, strict=True)
    specs = {name: tf.TensorSpec([None], dtype, name) for name, dtype in pairs}

    def serve(**named: Any) -> Any:
        return function([named[name] for name in interface.input_names])

    return tf.function(serve, autograph=False).get_concrete_function(**specs)

"""Each activation, written once for any arithmetic `o`: NumPy, ONNX nodes or source text.

The formulas cannot overflow, which a spreadsheet would not forgive. The names are Keras' own.
"""

from collections.abc import Callable
from typing import Any


def _sigmoid(o: Any, z: Any) -> Any:
    return 0.5 + 0.5 * o.tanh(0.5 * z)


def _softplus(o: Any, z: Any) -> Any:
    return o.maximum(z, 0.0) + o.log(1.0 + o.exp(0.0 - o.abs(z)))


def _elu(o: Any, z: Any, alpha: float = 1.0) -> Any:
    return o.maximum(z, 0.0) + alpha * (o.exp(o.minimum(z, 0.0)) - 1.0)


ACTIVATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "linear": lambda o, z: z,
    "sigmoid": _sigmoid,
    "tanh": lambda o, z: o.tanh(z),
    "relu": lambda o, z: o.maximum(z, 0.0),
    "leaky_relu": lambda o, z: o.maximum(z, 0.2 * z),
    "elu": _elu,
    "selu": lambda o, z: 1.0507009873554805 * _elu(o, z, 1.6732632423543772),
    "softplus": _softplus,
    "softsign": lambda o, z: z / (1.0 + o.abs(z)),
    "silu": lambda o, z: z * _sigmoid(o, z),
    "gelu": lambda o, z: 0.5 * z * (1.0 + o.erf(0.7071067811865476 * z)),
    "mish": lambda o, z: z * o.tanh(_softplus(o, z)),
}

DIPPING = ("silu", "gelu", "mish")  # the others never fall
_UNBOUNDED = float("inf")
OUTPUT_RANGES = {
    "linear": (-_UNBOUNDED, _UNBOUNDED),
    "sigmoid": (0.0, 1.0),
    "tanh": (-1.0, 1.0),
    "softsign": (-1.0, 1.0),
    "relu": (0.0, _UNBOUNDED),
    "softplus": (0.0, _UNBOUNDED),
}

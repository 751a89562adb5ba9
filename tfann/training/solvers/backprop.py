"""A dense stack's derivatives in NumPy, row by row, as Levenberg-Marquardt needs them."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from tfann.model.network import Layer, activate

_NUDGE = 1e-6  # of a central difference: exact to about 1e-10
_SAMPLED_OUTPUTS = 4  # outputs start alike, so a few show the curvature


def _slope(name: str, z: np.ndarray, a: np.ndarray) -> np.ndarray | float:
    if name == "linear":
        return 1.0
    if name == "tanh":
        return 1 - a * a
    return (activate(name, z + _NUDGE) - activate(name, z - _NUDGE)) / (2 * _NUDGE)


def sensitivities(
    layers: tuple[Layer, ...], x: np.ndarray
) -> Iterator[list[tuple[np.ndarray, np.ndarray]]]:
    """For each output: each layer's inputs (N, in), and d output / d its sums (N, units)."""
    inputs, slopes = [x], []
    for layer in layers:
        z = inputs[-1] @ layer.kernel + layer.bias
        inputs.append(activate(layer.activation, z))
        slopes.append(_slope(layer.activation, z, inputs[-1]))
    for unit in np.eye(len(layers[-1].bias)):
        deltas = [np.broadcast_to(unit * slopes[-1], inputs[-1].shape)]
        for layer, slope in zip(layers[:0:-1], slopes[-2::-1], strict=True):
            deltas.append(deltas[-1] @ layer.kernel.T * slope)
        yield list(zip(inputs, deltas[::-1], strict=False))


def largest_curvature(layers: tuple[Layer, ...], x: np.ndarray) -> float:
    """The largest eigenvalue of the mean squared error's Gauss-Newton matrix."""
    largest = 0.0
    for parts in islice(sensitivities(layers, x), _SAMPLED_OUTPUTS):
        products = sum((a @ a.T + 1) * (delta @ delta.T) for a, delta in parts)
        largest = max(largest, np.linalg.eigvalsh(np.nan_to_num(products, posinf=1e300))[-1])
    return 2 * largest / len(x)

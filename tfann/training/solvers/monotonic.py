"""The signs of weights that make a dense stack monotonic in some features, for any input.

Each hidden unit has a polarity: it can only rise, or only fall, with those features. Both kinds
are needed, or convex activations could only make convex functions.
"""

from typing import Any

import numpy as np

from tfann.model.network import Stack

_SIGNED_GAIN = 2


def _polarities(stack: Stack, directions: np.ndarray, kinds: tuple[int, ...]) -> list[np.ndarray]:
    hidden = [np.resize(kinds, width) for width in stack.sizes[1:-1]]
    return [directions, *hidden, np.ones(stack.sizes[-1])]


def weight_signs(
    stack: Stack, directions: np.ndarray, kinds: tuple[int, ...] = (1, -1)
) -> np.ndarray:
    """(P,): 1 or -1 for a weight that must not take the other sign, and 0 for any other."""
    signs, polarities = np.zeros(stack.size), _polarities(stack, directions, kinds)
    for n, layer in enumerate(stack.layers(signs)) if directions.any() else ():
        layer.kernel[:] = np.outer(polarities[n], polarities[n + 1])
    return signs


def closed_weights(stack: Stack, directions: np.ndarray, kinds: tuple[int, ...]) -> np.ndarray:
    """(P,): those that must stay 0, since a unit of polarity 0 may not see such a feature."""
    closed, polarities = np.zeros(stack.size, bool), _polarities(stack, directions, kinds)
    for n, layer in enumerate(stack.layers(closed)) if directions.any() else ():
        layer.kernel[:] = np.outer(polarities[n] != 0, polarities[n + 1] == 0)
    return closed


def with_signs(stack: Stack, weights: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """To start from. Signed terms add up instead of cancelling, so later layers are smaller."""
    weights = np.where(signs, signs * np.abs(weights), weights)
    for layer, own in list(zip(stack.layers(weights), stack.layers(signs), strict=True))[1:]:
        layer.kernel[own.kernel != 0] *= min(1, _SIGNED_GAIN / np.sqrt(len(layer.kernel)))
    return weights


def projected(o: Any, weights: Any, signs: np.ndarray) -> Any:
    """The nearest weights that have those signs. `o` is NumPy or keras.ops."""
    return weights - signs * o.minimum(weights * signs, 0.0)

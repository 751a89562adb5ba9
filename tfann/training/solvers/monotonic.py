"""The signs of weights that make a dense stack monotonic in some features, for any input.

Each hidden unit has a polarity: it can only rise, or only fall, with those features. Both kinds
are needed, or convex activations could only make convex functions.
"""

from typing import Any

import numpy as np

from tfann.model.network import Stack


def weight_signs(stack: Stack, directions: np.ndarray) -> np.ndarray:
    """(P,): 1 or -1 for a weight that must not take the other sign, and 0 for a free one."""
    signs = np.zeros(stack.size)
    if directions.any():
        hidden = [np.resize([1, -1], width) for width in stack.sizes[1:-1]]
        polarities = [directions, *hidden, np.ones(stack.sizes[-1])]
        for n, layer in enumerate(stack.layers(signs)):
            layer.kernel[:] = np.outer(polarities[n], polarities[n + 1])
    return signs


def projected(o: Any, weights: Any, signs: np.ndarray) -> Any:
    """The nearest weights that have those signs. `o` is NumPy or keras.ops."""
    return weights - signs * o.minimum(weights * signs, 0.0)

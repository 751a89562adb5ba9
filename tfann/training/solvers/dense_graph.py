"""Networks as the compiled loop sees them: one vector of weights, and rows in the last axis.

Any axes in front of those belong to copies that are trained together.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from tfann.backend.startup import keras, ops
from tfann.model.network import Member, Stack
from tfann.training.problem import Problem
from tfann.training.solvers.initial import named_stack, starting_weights
from tfann.training.solvers.monotonic import weight_signs
from tfann.training.solvers.settings import NetworkSettings


class Paces(Protocol):
    is_kernel: np.ndarray  # (P,): the weights that penalties and decay act on
    pace: np.ndarray  # (P,): each weight's multiple of the rate


class Graph(Paces, Protocol):
    stack: Stack
    signs: np.ndarray  # (P,): as `weight_signs` gives them

    def prepare(self, x: np.ndarray) -> np.ndarray:
        """What `forward` takes, from the features (N, F)."""

    def start(self, fold: int) -> np.ndarray: ...

    def forward(self, weights: Any, x: Any, masks: Sequence[Any], thin: int) -> Any:
        """A layer with at most `thin` inputs or units is multiplied element by element."""

    def member(self, weights: np.ndarray) -> Member:
        """The same function in the saved form."""


def unpack(weights: Any, shapes: Sequence[tuple[int, ...]]) -> list[Any]:
    ends = np.cumsum([np.prod(shape) for shape in shapes])[:-1].tolist()
    parts = zip(ops.split(weights, ends, axis=-1), shapes, strict=True)
    return [ops.reshape(part, (*weights.shape[:-1], *shape)) for part, shape in parts]


class DenseLayers:
    """A stack's weights with kernels as (units, inputs), which rows in the last axis suit best."""

    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        self.shapes: list[tuple[int, ...]] = [shape[::-1] for shape in stack.shapes]
        places = stack.layers(np.arange(stack.size))
        self._order = np.concatenate([np.append(layer.kernel.T, layer.bias) for layer in places])

    def packed(self, weights: np.ndarray) -> np.ndarray:
        """From the stack's own order."""
        return weights[self._order]

    def member(self, packed: np.ndarray) -> Member:
        weights = np.empty(self._stack.size)
        weights[self._order] = packed
        return Member(self._stack.layers(weights))

    def forward(self, parts: Sequence[Any], x: Any, masks: Sequence[Any], thin: int) -> Any:
        for layer, name in enumerate(self._stack.activations):
            kernel, bias = parts[2 * layer : 2 * layer + 2]
            if min(kernel.shape[-2:]) <= thin:
                sums = ops.sum(kernel[..., None] * x[..., None, :, :], axis=-2)
            else:
                sums = kernel @ x
            x = keras.activations.get(name)(sums + bias)
            if layer < len(masks):
                x = x * masks[layer]
        return x


class DenseGraph:
    """The network that a config names."""

    def __init__(self, problem: Problem, network: NetworkSettings) -> None:
        self._problem, self._network = problem, network
        self.stack = named_stack(problem.schema, network)
        self._dense = DenseLayers(self.stack)
        self.is_kernel = self.stack.is_kernel()
        self.signs = self._dense.packed(weight_signs(self.stack, problem.schema.directions))
        self.pace = np.where(self.is_kernel, 1.0, float(network.train_biases))

    def prepare(self, x: np.ndarray) -> np.ndarray:
        return x

    def start(self, fold: int) -> np.ndarray:
        return self._dense.packed(starting_weights(self._problem, self._network, fold))

    def forward(self, weights: Any, x: Any, masks: Sequence[Any], thin: int) -> Any:
        return self._dense.forward(unpack(weights, self._dense.shapes), x, masks, thin)

    def member(self, weights: np.ndarray) -> Member:
        return self._dense.member(weights)

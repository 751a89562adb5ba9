"""Networks as the compiled loop sees them: one vector of weights, and rows in the last axis.

Any axes in front of those belong to copies that are trained together.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfann.keras_io.startup import keras, ops
from tfann.network import Member, Stack
from tfann.training.initial import starting_weights
from tfann.training.problem import Problem


def unpack(weights: Any, shapes: Sequence[tuple[int, ...]]) -> list[Any]:
    ends = np.cumsum([np.prod(shape) for shape in shapes])[:-1].tolist()
    parts = zip(ops.split(weights, ends, axis=-1), shapes, strict=True)
    return [ops.reshape(part, (*weights.shape[:-1], *shape)) for part, shape in parts]


class DenseBody:
    thin = 0  # a layer with at most this many inputs or units is multiplied element by element

    def __init__(self, stack: Stack, problem: Problem) -> None:
        self.stack, self.problem = stack, problem
        # Kernels are kept as (units, inputs), which rows in the last axis multiply fastest.
        self.shapes: list[tuple[int, ...]] = [shape[::-1] for shape in stack.shapes]
        places = stack.layers(np.arange(stack.size))
        self.order = np.concatenate([np.append(la.kernel.T, la.bias) for la in places])
        self.is_kernel = stack.is_kernel()
        self.pace = np.where(self.is_kernel, 1.0, float(problem.config.train_biases))

    def prepare(self, x: np.ndarray) -> np.ndarray:
        return x

    def start(self, fold: int) -> np.ndarray:
        return starting_weights(self.stack, self.problem, fold)[self.order]

    def forward(self, weights: Any, x: Any, masks: Sequence[Any]) -> Any:
        return self._dense(unpack(weights, self.shapes), x, masks)

    def _dense(self, parts: Sequence[Any], x: Any, masks: Sequence[Any]) -> Any:
        for layer, name in enumerate(self.stack.activations):
            kernel, bias = parts[2 * layer : 2 * layer + 2]
            if min(kernel.shape[-2:]) <= self.thin:
                sums = ops.sum(kernel[..., None] * x[..., None, :, :], axis=-2)
            else:
                sums = kernel @ x
            x = keras.activations.get(name)(sums + bias)
            if layer < len(masks):
                x = x * masks[layer]
        return x

    def member(self, weights: np.ndarray) -> Member:
        plain = np.empty(self.stack.size)
        plain[self.order] = weights[: self.stack.size]
        return Member(self.stack.layers(plain))

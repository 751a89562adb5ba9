"""A network as Levenberg-Marquardt sees it: one vector of P weights, and its Jacobian."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from tfann.model.network import Layer, Member, Stack
from tfann.training.solvers.backprop import sensitivities


@dataclass(frozen=True)
class LmNetwork:
    stack: Stack
    start: Callable[[int], np.ndarray]
    outputs: tuple[int, ...]  # those of the problem that it fits
    has_skip: bool = False  # a linear path from inputs to outputs, after the stack's weights
    projection: Member | None = None  # of one linear layer, from the features to the stack's inputs
    train_biases: bool = True
    signs: np.ndarray | None = None  # as `weight_signs` gives them
    anchor: np.ndarray | None = None  # the weights on which the Bayesian prior centres, if not 0

    @property
    def size(self) -> int:
        skip = self.stack.sizes[0] * self.stack.sizes[-1] if self.has_skip else 0
        return self.stack.size + skip

    def skip(self, weights: np.ndarray) -> np.ndarray:
        return weights[self.stack.size :].reshape(self.stack.sizes[0], -1)

    def __call__(self, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
        outputs = Member(self.stack.layers(weights))(x)
        return outputs + x @ self.skip(weights) if self.has_skip else outputs

    def groups(self) -> np.ndarray:
        """(P,): the weights that share a penalty. Each input's are a group, and each later part."""
        inputs, units = self.stack.shapes[0]
        counts = [units] * inputs + self.stack.counts[1:] + [self.size - self.stack.size]
        return np.repeat(np.arange(len(counts)), counts)

    def jacobians(
        self, weights: np.ndarray, x: np.ndarray, roots: np.ndarray, dtype: type
    ) -> Iterator[np.ndarray]:
        """For each output, (P, N) derivatives, each row of data scaled by its entry of `roots`."""
        for output, parts in enumerate(sensitivities(self.stack.layers(weights), x)):
            jacobian: np.ndarray = np.empty((self.size, len(x)), dtype)
            start, root = 0, roots[:, output]
            for inputs, deltas in parts:
                scaled: np.ndarray = np.ascontiguousarray(deltas.T * root, dtype)
                end = start + (inputs.shape[1] + 1) * len(scaled)
                block = jacobian[start:end].reshape(-1, *scaled.shape)
                np.multiply(np.ascontiguousarray(inputs.T, dtype)[:, None], scaled, out=block[:-1])
                block[-1], start = scaled, end
            if self.has_skip:
                jacobian[start:] = 0
                jacobian[start + output :: roots.shape[1]] = x.T * root
            yield jacobian

    def members(self, weights: np.ndarray, output_count: int) -> list[Member]:
        stacks = [list(self.stack.layers(weights))]
        if self.has_skip:
            stacks.append([Layer(self.skip(weights), np.zeros(len(self.outputs)), "linear")])
        placement = np.eye(output_count)[list(self.outputs)]
        for layers in stacks:
            last = layers[-1]
            layers[-1] = Layer(last.kernel @ placement, last.bias @ placement, last.activation)
            if self.projection:
                first, (before,) = layers[0], self.projection.layers
                kernel, bias = before.kernel @ first.kernel, before.bias @ first.kernel + first.bias
                layers[0] = Layer(kernel, bias, first.activation)
        curves = self.projection.curves if self.projection else None
        return [Member(tuple(layers), curves) for layers in stacks]

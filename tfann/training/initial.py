"""A named network's shape and starting weights."""

import numpy as np

from tfann import limits
from tfann.config.keys import Config
from tfann.network import Stack
from tfann.schema.encoding import Schema
from tfann.training.problem import WEIGHTS, Problem


def named_stack(schema: Schema, config: Config) -> Stack:
    stack = Stack((len(schema.features), *config.widths, schema.output_count), config.activations)
    if stack.size > limits.WEIGHTS:
        raise config.error(
            "every_hidden_floor_num",
            f"makes {stack.size:,} weights; the limit is {limits.WEIGHTS:,}. Use narrower layers.",
        )
    given = [
        shape
        for layer in config.initial_weights
        for shape in (np.shape(layer["kernel"]), (1, len(layer["bias"])))
    ]
    if given and given != stack.shapes:
        raise config.error(
            "initial_weights",
            f"has kernels of {given[::2]} and biases of {[s[1] for s in given[1::2]]}, but the "
            f"network needs {stack.shapes[::2]} and {list(stack.sizes[1:])}. A kernel has one "
            "row for each input.",
        )
    return stack


def _drawn_weights(stack: Stack, config: Config, rng: np.random.Generator) -> np.ndarray:
    if config.initializer == "normal":
        return rng.normal(size=stack.size)
    weights = rng.uniform(-1, 1, stack.size)
    if config.initializer == "glorot":
        for depth, layer in enumerate(stack.layers(weights)):
            layer.kernel[:] *= np.sqrt(6 / sum(layer.kernel.shape))
            # S-shaped units that all start at 0 are odd functions, and slow to learn anything else.
            spreads = depth == 0 and layer.activation in ("tanh", "sigmoid", "softsign")
            layer.bias[:] *= min(len(layer.bias) / 10, 2) if spreads and config.train_biases else 0
    return weights


def starting_weights(stack: Stack, problem: Problem, fold: int) -> np.ndarray:
    config = problem.config
    if config.initial_weights:
        parts = (layer[part] for layer in config.initial_weights for part in ("kernel", "bias"))
        return np.concatenate([np.ravel(part) for part in parts])
    weights = _drawn_weights(stack, config, problem.random(WEIGHTS, fold))
    # A feature that is always 0 gets no gradient, so a random weight on it would stay for good.
    stack.layers(weights)[0].kernel[~problem.data.x.any(axis=0)] = 0
    return weights

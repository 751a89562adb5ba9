"""A named network's shape and starting weights."""

from collections.abc import Callable

import numpy as np

from tfann import limits
from tfann.errors import SettingError
from tfann.model.network import Stack
from tfann.schema.encoding import Schema
from tfann.training.problem import WEIGHTS, Problem
from tfann.training.solvers.monotonic import weight_signs, with_signs
from tfann.training.solvers.settings import NetworkSettings

_VARIANCES: dict[str, Callable[[int, int], float]] = {
    "glorot_normal": lambda inputs, units: 2 / (inputs + units),
    "he_normal": lambda inputs, units: 2 / inputs,
    "he_uniform": lambda inputs, units: 2 / inputs,
    "lecun_normal": lambda inputs, units: 1 / inputs,
}
_S_SHAPED = ("tanh", "sigmoid", "softsign")
# Biases lie within units / 10, and scaled inputs within 2.
_UNITS_PER_SPREAD, _WIDEST_SPREAD = 10, 2


def named_stack(schema: Schema, network: NetworkSettings) -> Stack:
    stack = Stack((len(schema.features), *network.widths, schema.output_count), network.activations)
    if stack.size > limits.WEIGHTS:
        raise SettingError(
            "every_hidden_floor_num",
            f"makes {stack.size:,} weights; the limit is {limits.WEIGHTS:,}. Use narrower layers.",
        )
    if network.max_weights and stack.size > network.max_weights:
        raise SettingError(
            "max_weights",
            f"is {network.max_weights:,}, but the named layers make {stack.size:,} weights. Narrow "
            "them, or name none and let `auto` choose.",
        )
    kernels = [np.shape(layer["kernel"]) for layer in network.initial_weights]
    biases = [len(layer["bias"]) for layer in network.initial_weights]
    needed = stack.shapes[::2], list(stack.sizes[1:])
    if kernels and (kernels, biases) != needed:
        raise SettingError(
            "initial_weights",
            f"has kernels of {kernels} and biases of {biases}, but the network needs {needed[0]} "
            f"and {needed[1]}. A kernel has one row for each input.",
        )
    return stack


def _scaled_to_fans(stack: Stack, name: str, rng: np.random.Generator) -> np.ndarray:
    """As Keras draws them: its normals end at two deviations, and its biases are 0."""
    from scipy.stats import truncnorm, uniform

    shape = truncnorm(-2, 2) if name.endswith("normal") else uniform(-1, 2)
    weights = shape.rvs(stack.size, random_state=rng) / shape.std()
    for layer in stack.layers(weights):
        layer.kernel[:] *= np.sqrt(_VARIANCES[name](*layer.kernel.shape))
        layer.bias[:] = 0
    return weights


def _drawn_weights(stack: Stack, network: NetworkSettings, rng: np.random.Generator) -> np.ndarray:
    if network.initializer == "normal":
        return rng.normal(size=stack.size)
    if network.initializer in _VARIANCES:
        return _scaled_to_fans(stack, network.initializer, rng)
    weights = rng.uniform(-1, 1, stack.size)
    if network.initializer == "glorot":
        for depth, layer in enumerate(stack.layers(weights)):
            layer.kernel[:] *= np.sqrt(6 / sum(layer.kernel.shape))
            # S-shaped units that all start at 0 are odd functions, and slow to learn anything else.
            if depth == 0 and layer.activation in _S_SHAPED and network.train_biases:
                layer.bias[:] *= min(len(layer.bias) / _UNITS_PER_SPREAD, _WIDEST_SPREAD)
            else:
                layer.bias[:] = 0
    return weights


def starting_weights(problem: Problem, network: NetworkSettings, fold: int) -> np.ndarray:
    stack = named_stack(problem.schema, network)
    signs = weight_signs(stack, problem.schema.directions)
    if network.initial_weights:
        parts = (layer[part] for layer in network.initial_weights for part in ("kernel", "bias"))
        weights = np.concatenate([np.ravel(part) for part in parts])
        if (weights * signs < 0).any():
            raise SettingError(
                "initial_weights", "lacks the signs that keep the network monotonic. Remove it."
            )
        return weights
    weights = with_signs(
        stack, _drawn_weights(stack, network, problem.random(WEIGHTS, fold)), signs
    )
    # A feature that is always 0 gets no gradient, so a random weight on it would stay for good.
    stack.layers(weights)[0].kernel[~problem.data.x.any(axis=0)] = 0
    return weights

"""The one form of every fitted network, and its forward pass."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from tfann.model.activations import ACTIVATIONS
from tfann.model.law import Law, readings


def _erf(z: np.ndarray) -> np.ndarray:
    from scipy.special import erf

    return erf(z)


NUMPY = SimpleNamespace(
    tanh=np.tanh,
    exp=np.exp,
    log=np.log,
    abs=np.abs,
    maximum=np.maximum,
    minimum=np.minimum,
    erf=_erf,
)
_BLOCK_VALUES = 200_000  # of the widest layer, so that it stays in the processor's cache


def activate(name: str, z: np.ndarray) -> np.ndarray:
    return ACTIVATIONS[name](NUMPY, z)


@dataclass(frozen=True)
class Layer:
    kernel: np.ndarray  # (inputs, units)
    bias: np.ndarray
    activation: str


@dataclass(frozen=True)
class Curves:
    """D piecewise-linear curves of each of C features, level beyond their K knots."""

    features: np.ndarray  # (C,)
    knots: np.ndarray  # (C, K), rising
    values: np.ndarray  # (C, K, D)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        count, knots, depth = self.values.shape
        steps = np.arange(knots)
        places = np.array(
            [np.interp(x[:, f], k, steps) for f, k in zip(self.features, self.knots, strict=True)]
        ).T  # (N, C)
        below = np.minimum(np.nan_to_num(places).astype(int), knots - 2)
        flat, rows = self.values.reshape(-1, depth), below + knots * np.arange(count)
        left, right = flat.take(rows, axis=0), flat.take(rows + 1, axis=0)
        return (left + (places - below)[..., None] * (right - left)).reshape(len(x), -1)


@dataclass(frozen=True)
class Member:
    """A dense stack. Its first layer reads the features, and after them any curves."""

    layers: tuple[Layer, ...]
    curves: Curves | None = None

    def __call__(self, x: np.ndarray) -> np.ndarray:
        block = max(64, _BLOCK_VALUES // max(max(layer.kernel.shape) for layer in self.layers))
        if len(x) > block:
            return np.concatenate([self(x[i : i + block]) for i in range(0, len(x), block)])
        if self.curves is not None:
            x = np.concatenate([x, self.curves(x)], axis=1, dtype=x.dtype)
        for layer in self.layers:
            z = x @ layer.kernel
            z += layer.bias
            x = activate(layer.activation, z)
        return x

    @property
    def size(self) -> int:
        curves = 0 if self.curves is None else self.curves.values.size
        return curves + sum(layer.kernel.size + layer.bias.size for layer in self.layers)

    def structure(self, features: int) -> str:
        sizes = "-".join(str(n) for n in [features, *(len(la.bias) for la in self.layers)])
        names = dict.fromkeys(la.activation for la in self.layers if la.activation != "linear")
        text = f"{sizes} {'/'.join(names) or 'linear'}"
        return f"{text} with input curves" if self.curves else text


def summed(members: Iterable[Callable[[np.ndarray], np.ndarray]], x: np.ndarray) -> np.ndarray:
    return np.sum([member(x) for member in members], axis=0)


@dataclass(frozen=True)
class Network:
    members: tuple[Member, ...]
    shares: np.ndarray  # (members, outputs)
    law: Law | None = None  # the member that is a formula, which any others correct

    @property
    def is_a_law(self) -> bool:
        """Whether it is a formula that may hold beyond the data."""
        return self.law is not None and not self.law.terms.products and not self.members

    def __call__(self, x: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """A formula needs the `values` behind the features."""
        outputs = np.zeros((len(x), self.shares.shape[1]))
        for member, shares in zip(self.members, self.shares, strict=True):
            outputs += member(x) * shares
        if self.law is None:
            return outputs
        assert values is not None
        return self.law.outputs(readings(self.law.terms.features, values), outputs)

    @property
    def size(self) -> int:
        parameters = len(self.law.parameters) if self.law else 0
        return parameters + sum(member.size for member in self.members)

    def structure(self, features: int) -> str:
        kinds = [member.structure(features) for member in self.members]
        kinds = [f"formula {self.law.text}", *kinds] if self.law else kinds
        counts = {kind: kinds.count(kind) for kind in kinds}
        return " + ".join(f"{n} x {kind}" if n > 1 else kind for kind, n in counts.items())


def linear(kernel: np.ndarray, bias: np.ndarray, curves: Curves | None = None) -> Member:
    return Member((Layer(kernel, bias, "linear"),), curves)


def single(member: Member) -> Network:
    return Network((member,), np.ones((1, len(member.layers[-1].bias))))


@dataclass(frozen=True)
class Stack:
    """A dense stack's shape. Solvers keep its weights in one vector: kernel, bias, kernel..."""

    sizes: tuple[int, ...]  # inputs, hidden widths, outputs
    activations: tuple[str, ...]

    @property
    def shapes(self) -> list[tuple[int, int]]:
        pairs = zip(self.sizes, self.sizes[1:], strict=False)
        return [shape for inputs, units in pairs for shape in ((inputs, units), (1, units))]

    @property
    def counts(self) -> list[int]:
        return [math.prod(shape) for shape in self.shapes]

    @property
    def size(self) -> int:
        return sum(self.counts)

    def is_kernel(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.shapes)) % 2 == 0, self.counts)

    def layers(self, weights: np.ndarray) -> tuple[Layer, ...]:
        """Views of `weights`."""
        layers, start = [], 0
        for inputs, units, name in zip(self.sizes, self.sizes[1:], self.activations, strict=False):
            end = start + (inputs + 1) * units
            block = weights[start:end].reshape(-1, units)
            layers.append(Layer(block[:-1], block[-1], name))
            start = end
        return tuple(layers)

"""`auto`'s Adam networks, which learn a few curves of each numeric input."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tfann.backend.startup import ops
from tfann.model.network import Curves, Layer, Member, Stack
from tfann.training.problem import WEIGHTS, Problem
from tfann.training.solvers.dense_graph import DenseLayers, unpack
from tfann.training.solvers.monotonic import closed_weights, projected, weight_signs, with_signs

_MIX_START, _MIX_PACE = 0.01, 2.0  # the mixes start near zero, and learn at twice the rate
_START_SCALE = 2.5  # keeps the signal's size through SiLU layers
_SOFT_LIMIT = 3  # interquartile ranges, which a clipped value nears but never reaches
_POLARITIES = (1, -1, 0)  # free units make the other inputs much easier to learn
_KNOT_ROWS, _MEAN_ROWS = 50_000, 5000


@dataclass(frozen=True)
class _Bins:
    """For C features, B ramps between quantiles, described at K = B + 3 knots."""

    knots: np.ndarray  # (C, K)
    clipped: np.ndarray  # (C, K): the softly clipped value
    places: np.ndarray  # (C, K): how many ramps lie below
    ramp_means: np.ndarray  # (C, B)


def _place_bins(columns: np.ndarray, count: int) -> _Bins:
    shares = np.linspace(0, 1, count + 1)
    edges = [np.unique(np.quantile(column, shares, method="nearest")) for column in columns]
    ramps = max([1, *(len(found) - 1 for found in edges)])
    knots, clipped, places = np.empty((3, len(columns), ramps + 3))
    ramp_means = np.empty((len(columns), ramps))
    for c, (column, found) in enumerate(zip(columns, edges, strict=True)):
        # Knots beyond the data let the clipped value, but not the ramps, go on a little.
        span = np.ptp(found) or 1.0
        beyond = found[-1] + span * np.linspace(0, 0.5, ramps + 3 - len(found))[1:]
        knots[c] = np.concatenate([[found[0] - span / 2], found, beyond])
        places[c] = np.clip(np.arange(ramps + 3) - 1, 0, len(found) - 1)
        low, middle, high = np.quantile(column, [0.25, 0.5, 0.75])
        robust = (knots[c] - middle) / max(high - low, column.std() / 2, 1e-9)
        clipped[c] = robust / np.sqrt(1 + (robust / _SOFT_LIMIT) ** 2) if len(found) > 1 else 0
        reached = np.interp(column[:_MEAN_ROWS], knots[c], places[c])
        ramp_means[c] = np.clip(reached[:, None] - np.arange(ramps), 0, 1).mean(axis=0)
    return _Bins(knots, clipped, places, ramp_means)


class BinnedGraph:
    """Each of C numeric features enters softly clipped, and as D learned mixes of B ramps.

    The weights are the stack's, then a scale for each of the F features, then the mixes.
    """

    def __init__(
        self, problem: Problem, widths: tuple[int, ...], bins: int, mixes: int, obeys: bool
    ) -> None:
        """With `obeys`, it is monotonic in the features that have a direction."""
        x = problem.data.x[problem.sample(_KNOT_ROWS)]
        self._problem, self._features = problem, x.shape[1]
        self._curved = np.array(problem.schema.smooth_features, int)
        self.mixes = mixes if len(self._curved) else 0
        self._bins = _place_bins(x[:, self._curved].T.astype(np.float64), bins)
        count, ramps = self._bins.ramp_means.shape
        sizes = (self._features + count * self.mixes, *widths, problem.schema.output_count)
        self.stack = Stack(sizes, ("relu" if obeys else "silu",) * len(widths) + ("linear",))
        self._dense = DenseLayers(self.stack)
        self._shapes = [*self._dense.shapes, (self._features, 1)]
        if self.mixes:
            self._shapes.append((count, self.mixes, ramps))
        extra = [self._features, count * self.mixes * ramps]
        self.is_kernel = np.append(self.stack.is_kernel(), np.repeat([False, True], extra))
        self.pace = np.append(np.ones(self.stack.size), np.repeat([1.0, _MIX_PACE], extra))

        own = problem.schema.directions * obeys
        directions = np.append(own, np.repeat(own[self._curved], self.mixes))
        self._signs = weight_signs(self.stack, directions, _POLARITIES)
        self._closed = closed_weights(self.stack, directions, _POLARITIES)
        self.pace[: self.stack.size] = ~self._dense.packed(self._closed)
        rising = (
            np.append(own, np.repeat(own[self._curved], self.mixes * ramps)) != 0
        )  # scales and mixes
        self.signs = np.append(self._dense.packed(self._signs), rising)

    def prepare(self, x: np.ndarray) -> np.ndarray:
        """The features, numeric ones clipped; then each numeric one's place among its ramps."""
        bins = self._bins
        prepared = np.pad(x, ((0, 0), (0, len(self._curved) if self.mixes else 0)))
        for c, feature in enumerate(self._curved):
            column, knots = x[:, feature], bins.knots[c]
            prepared[:, feature] = np.interp(column, knots, bins.clipped[c])
            if self.mixes:
                prepared[:, self._features + c] = np.interp(column, knots, bins.places[c])
        return prepared

    def start(self, fold: int) -> np.ndarray:
        rng = self._problem.random(WEIGHTS, fold, self.stack.size)
        weights = rng.uniform(-1, 1, self.stack.size)
        for layer in self.stack.layers(weights):
            layer.kernel[:] *= _START_SCALE / np.sqrt(len(layer.kernel))
            layer.bias[:] /= np.sqrt(len(layer.kernel))
        mixes = rng.normal(0, _MIX_START, len(self.pace) - self.stack.size - self._features)
        weights = self._dense.packed(with_signs(self.stack, weights, self._signs) * ~self._closed)
        return projected(np, np.concatenate([weights, np.ones(self._features), mixes]), self.signs)

    def forward(self, weights: Any, x: Any, masks: Sequence[Any], thin: int) -> Any:
        parts = unpack(weights, self._shapes)
        if not self.mixes:
            return self._dense.forward(parts, x * parts[-1], masks, thin)
        means = self._bins.ramp_means[..., None].astype(np.float32)
        starts = np.arange(means.shape[1], dtype=np.float32)[:, None]
        ramps = ops.clip(x[..., self._features :, None, :] - starts, 0.0, 1.0)  # (C, B, rows)
        mixed = parts[-1] @ (ramps - means)  # (C, D, rows)
        mixed = ops.reshape(mixed, (*mixed.shape[:-3], -1, mixed.shape[-1]))
        inputs = ops.concatenate([x[..., : self._features, :] * parts[-2], mixed], axis=-2)
        return self._dense.forward(parts, inputs, masks, thin)

    def member(self, weights: np.ndarray) -> Member:
        first, *rest = self._dense.member(weights[: self.stack.size]).layers
        scales, mixes = np.split(weights[self.stack.size :].astype(np.float64), [self._features])
        direct = first.kernel[: self._features] * scales[:, None]
        if not len(self._curved):
            return Member((replace(first, kernel=direct), *rest))
        bins, units = self._bins, len(first.bias)
        count, ramps = bins.ramp_means.shape
        at_knots = np.clip(bins.places[..., None] - np.arange(ramps), 0, 1)  # (C, K, B)
        at_knots -= bins.ramp_means[:, None]
        mixed = at_knots @ mixes.reshape(count, self.mixes, ramps).transpose(0, 2, 1)  # (C, K, D)
        values = np.concatenate([bins.clipped[..., None], mixed], axis=2)
        from_mixes = first.kernel[self._features :].reshape(count, self.mixes, units)
        from_curves = np.concatenate([direct[self._curved, None], from_mixes], axis=1)
        direct[self._curved] = 0
        kernel = np.concatenate([direct, from_curves.reshape(-1, units)])
        layers = (Layer(kernel, first.bias, first.activation), *rest)
        return Member(layers, Curves(self._curved, bins.knots, values))

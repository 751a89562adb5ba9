"""The body of `auto`'s Adam networks, which learn a few curves of each numeric input."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tfann.keras_io.startup import ops
from tfann.network import Curves, Layer, Member, Stack
from tfann.training.bodies import DenseBody, unpack
from tfann.training.problem import WEIGHTS, Problem

_MIX_PACE = 2.0  # the mixes start near zero, and learn at this multiple of the rate
_START_SCALE = 2.5  # keeps the signal's size through SiLU layers


class BinnedBody(DenseBody):
    """Each of C numeric features enters softly clipped, and as D learned mixes of B ramps."""

    def __init__(self, problem: Problem, widths: tuple[int, ...], bins: int, mixes: int) -> None:
        x = problem.data.x[problem.at_most(np.arange(len(problem.data)), 50_000, 0)]
        self.curved = np.array(problem.schema.smooth_features, int)
        self.features, self.mixes = x.shape[1], mixes if len(self.curved) else 0
        self._place_knots(x[:, self.curved].T.astype(np.float64), bins)
        count, ramps = self.ramp_means.shape
        sizes = (self.features + count * self.mixes, *widths, problem.schema.output_count)
        super().__init__(Stack(sizes, ("silu",) * len(widths) + ("linear",)), problem)
        self.shapes += [(self.features, 1)] + [(count, self.mixes, ramps)] * bool(self.mixes)
        extra = [self.features, count * self.mixes * ramps]
        self.is_kernel = np.append(self.is_kernel, np.repeat([False, True], extra))
        self.pace = np.append(np.ones(self.stack.size), np.repeat([1.0, _MIX_PACE], extra))

    def _place_knots(self, columns: np.ndarray, bins: int) -> None:
        shares = np.linspace(0, 1, bins + 1)
        edges = [np.unique(np.quantile(column, shares, method="nearest")) for column in columns]
        ramps = max([1, *(len(found) - 1 for found in edges)])
        self.knots = np.empty((len(columns), ramps + 3))
        self.clipped, self.places = np.empty_like(self.knots), np.empty_like(self.knots)
        self.ramp_means = np.empty((len(columns), ramps))
        for c, (column, found) in enumerate(zip(columns, edges, strict=True)):
            # Knots beyond the data let the clipped value, but not the ramps, go on a little.
            span = np.ptp(found) or 1.0
            beyond = found[-1] + span * np.linspace(0, 0.5, ramps + 3 - len(found))[1:]
            self.knots[c] = np.concatenate([[found[0] - span / 2], found, beyond])
            self.places[c] = np.clip(np.arange(ramps + 3) - 1, 0, len(found) - 1)
            low, middle, high = np.quantile(column, [0.25, 0.5, 0.75])
            robust = (self.knots[c] - middle) / max(high - low, column.std() / 2, 1e-9)
            self.clipped[c] = robust / np.sqrt(1 + (robust / 3) ** 2) * (len(found) > 1)
            places = np.interp(column[:5000], self.knots[c], self.places[c])
            self.ramp_means[c] = np.clip(places[:, None] - np.arange(ramps), 0, 1).mean(axis=0)

    def prepare(self, x: np.ndarray) -> np.ndarray:
        """The features, numeric ones clipped; then each numeric one's place among its ramps."""
        prepared = np.pad(x, ((0, 0), (0, len(self.curved) * bool(self.mixes))))
        for c, feature in enumerate(self.curved):
            prepared[:, feature] = np.interp(x[:, feature], self.knots[c], self.clipped[c])
            if self.mixes:
                prepared[:, self.features + c] = np.interp(
                    x[:, feature], self.knots[c], self.places[c]
                )
        return prepared

    def start(self, fold: int) -> np.ndarray:
        rng = self.problem.random(WEIGHTS, fold, self.stack.size)
        weights = rng.uniform(-1, 1, self.stack.size)
        for layer in self.stack.layers(weights):
            layer.kernel[:] *= _START_SCALE / np.sqrt(len(layer.kernel))
            layer.bias[:] /= np.sqrt(len(layer.kernel))
        mixes = rng.normal(0, 0.01, len(self.pace) - self.stack.size - self.features)
        return np.concatenate([weights[self.order], np.ones(self.features), mixes])

    def forward(self, weights: Any, x: Any, masks: Sequence[Any]) -> Any:
        parts = unpack(weights, self.shapes)
        if not self.mixes:
            return self._dense(parts, x * parts[-1], masks)
        starts = np.arange(self.ramp_means.shape[1], dtype=np.float32)[:, None]
        ramps = ops.clip(x[..., self.features :, None, :] - starts, 0.0, 1.0)  # (C, B, rows)
        mixed = parts[-1] @ (ramps - self.ramp_means[..., None].astype(np.float32))  # (C, D, rows)
        mixed = ops.reshape(mixed, (*mixed.shape[:-3], -1, mixed.shape[-1]))
        scaled = x[..., : self.features, :] * parts[-2]
        return self._dense(parts, ops.concatenate([scaled, mixed], axis=-2), masks)

    def member(self, weights: np.ndarray) -> Member:
        first, *rest = super().member(weights).layers
        scales, mixes = np.split(weights[self.stack.size :].astype(np.float64), [self.features])
        direct = first.kernel[: self.features] * scales[:, None]
        if not len(self.curved):
            return Member((replace(first, kernel=direct), *rest))
        (count, ramps), units = self.ramp_means.shape, len(first.bias)
        at_knots = (
            np.clip(self.places[..., None] - np.arange(ramps), 0, 1) - self.ramp_means[:, None]
        )
        mixed = at_knots @ mixes.reshape(count, self.mixes, ramps).transpose(0, 2, 1)
        values = np.concatenate([self.clipped[..., None], mixed], axis=2)
        from_mixes = first.kernel[self.features :].reshape(count, self.mixes, units)
        from_curves = np.concatenate([direct[self.curved, None], from_mixes], axis=1)
        direct[self.curved] = 0
        kernel = np.concatenate([direct, from_curves.reshape(-1, units)])
        layers = (Layer(kernel, first.bias, first.activation), *rest)
        return Member(layers, Curves(self.curved, self.knots, values))

"""Prediction intervals: conformal quantiles of held-out errors, scaled by their expected size."""

import math
from dataclasses import dataclass

import numpy as np

from tfann.errors import TfannError

_MOST_ROWS, _MOST_FEATURES, _KNOTS = 20_000, 200, 6


@dataclass(frozen=True)
class Calibration:
    """For one target, in the network's units."""

    knots: np.ndarray  # of the prediction
    center: np.ndarray  # of the features that take part
    scale: np.ndarray
    coefficients: np.ndarray  # of the logarithm of the expected absolute error
    bounds: np.ndarray  # the least and greatest such logarithm among the held-out rows
    ratios: np.ndarray  # absolute error over expected error, sorted

    def basis(self, x: np.ndarray, output: np.ndarray, distance: np.ndarray) -> np.ndarray:
        hats = [np.interp(output, self.knots, row) for row in np.eye(len(self.knots))]
        standard = ((x[:, : len(self.center)] - self.center) / self.scale).clip(-3, 3)
        nearness = 3 * (distance.clip(0, 1.5) - 0.6)
        return np.column_stack([np.ones(len(x)), *hats, nearness, standard, abs(standard) - 0.8])

    def half_width(
        self, level: float, x: np.ndarray, output: np.ndarray, distance: np.ndarray
    ) -> np.ndarray:
        rank = math.ceil((len(self.ratios) + 1) * level - 1e-9)
        if rank > len(self.ratios):
            raise TfannError(
                f"A {level:g} interval needs at least {math.ceil(level / (1 - level) - 1e-9):,} "
                f"held-out rows, and the model has {len(self.ratios):,}. Ask for a lower level, "
                "or train on more rows."
            )
        size = (self.basis(x, output, distance) @ self.coefficients).clip(*self.bounds)
        # Away from the data, no error was measured: start from a usual one and grow.
        away = (distance - 1.2).clip(0)
        size += np.minimum(away, 1) * (self.coefficients[0] - size).clip(0)
        return self.ratios[max(rank, 1) - 1] * np.exp(size) * (1 + away)


def _fit_log_size(basis: np.ndarray, errors: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """A ridge-penalised gamma regression with a log link, by Fisher scoring."""
    inverse = np.linalg.inv(basis.T @ basis + np.diag(penalties))
    coefficients = np.zeros(basis.shape[1])
    coefficients[0] = np.log(errors.mean())
    for _ in range(12):
        surprise = np.minimum(errors * np.exp(-basis @ coefficients), 6) - 1
        coefficients += 0.7 * inverse @ (basis.T @ surprise - penalties * coefficients)
    return coefficients


def calibrate(
    x: np.ndarray, output: np.ndarray, y: np.ndarray, distance: np.ndarray
) -> Calibration:
    rows = np.flatnonzero(~np.isnan(output) & ~np.isnan(y))
    rows = np.random.default_rng(0).permutation(rows)[:_MOST_ROWS]
    x = x[rows, : x.shape[1] if x.shape[1] <= _MOST_FEATURES else 0].astype(np.float64)
    output, errors = output[rows], np.abs(output - y)[rows] + 1e-12
    knots = np.unique(np.quantile(output, np.linspace(0, 1, _KNOTS))) if len(rows) else np.zeros(1)
    center, scale = (x.mean(axis=0), x.std(axis=0) + 1e-9) if len(rows) else (x.sum(0), x.sum(0))
    shape = (knots, center, scale)
    basis = Calibration(*shape, *[np.zeros(0)] * 3).basis(x, output, distance[rows])
    if len(rows) < 20:
        return Calibration(*shape, np.zeros(basis.shape[1]), np.zeros(2), np.sort(errors))

    def cross_fitted(penalties: np.ndarray) -> np.ndarray:
        """Each row's expected size, from other rows: its own error would flatter its ratio."""
        sizes = np.empty(len(rows))
        for part in range(5):
            held = np.arange(len(rows)) % 5 == part
            sizes[held] = basis[held] @ _fit_log_size(basis[~held], errors[~held], penalties)
        return sizes

    choices = [
        np.array([1e-9, *[on_output] * len(knots), 20, *[on_inputs] * (2 * len(center))])
        for on_output, on_inputs in ((30, 1e9), (1, 1e9), (1, 500), (1, 50))
    ]
    fits = [cross_fitted(penalties) for penalties in choices]
    best = int(np.argmin([np.mean(size + errors * np.exp(-size)) for size in fits]))
    bounds = np.quantile(fits[best], [0.02, 1])
    ratios = np.sort(errors * np.exp(-fits[best].clip(*bounds)))
    return Calibration(*shape, _fit_log_size(basis, errors, choices[best]), bounds, ratios)

"""Prediction intervals: conformal quantiles of held-out errors, scaled by their expected size."""

import math
from dataclasses import dataclass

import numpy as np

from tfann.errors import TfannError
from tfann.schema.encoding import UNSEEN, Schema

# Part of the saved format: stored coefficients mean something only with these values.
FEATURE_REACH = 3  # deviations, beyond which a feature says no more about the error
MEAN_ABSOLUTE = 0.8  # of a standard normal; centres that term
DISTANCE_REACH, USUAL_DISTANCE, DISTANCE_GAIN = 1.5, 0.6, 3  # standardise the region's distance
AWAY = 1.2  # the distance past which no error was measured; the region's edge is 1

LEVELS = np.array([0, 0.5, 0.8, 0.9, 0.95, 0.99, 0.999])  # at which `Unknowns` holds quantiles

# Of fitting alone.
_MOST_ROWS, _MOST_FEATURES, _KNOTS = 20_000, 200, 6
_LEAST_ROWS = 20  # fewer get one width for all
_PARTS = 5  # in which the error model is cross-fitted
_SCORING_STEPS, _STEP_SHARE = 12, 0.7  # damped, because full steps overshoot on heavy tails
_LARGEST_SURPRISE = 6  # times the expected error, so that one outlier cannot steer the fit
_NARROWEST_SHARE = 0.02  # no interval is narrower than this quantile of the held-out rows'
_FREE, _OFF, _DISTANCE_PENALTY = 1e-9, 1e9, 20
# Ridge penalties on the prediction's terms and the features' terms, from stiff to supple.
_PENALTY_CHOICES = ((30, _OFF), (1, _OFF), (1, 500), (1, 50))
_ROUNDING = 1e-9


@dataclass(frozen=True)
class ErrorTerms:
    """What the logarithm of the expected absolute error is a linear function of."""

    knots: np.ndarray  # of the prediction
    center: np.ndarray  # of the features that take part
    scale: np.ndarray

    def __call__(self, x: np.ndarray, output: np.ndarray, distance: np.ndarray) -> np.ndarray:
        hats = [np.interp(output, self.knots, row) for row in np.eye(len(self.knots))]
        standard = (x[:, : len(self.center)] - self.center) / self.scale
        standard = standard.clip(-FEATURE_REACH, FEATURE_REACH)
        remoteness = DISTANCE_GAIN * (distance.clip(0, DISTANCE_REACH) - USUAL_DISTANCE)
        sizes = abs(standard) - MEAN_ABSOLUTE
        return np.column_stack([np.ones(len(x)), *hats, remoteness, standard, sizes])

    def penalties(self, on_output: float, on_features: float) -> np.ndarray:
        values = [_FREE, on_output, _DISTANCE_PENALTY, on_features]
        return np.repeat(values, [1, len(self.knots), 1, 2 * len(self.center)])


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise TfannError(f"The interval is {level:g}; expected a share such as 0.9.")


def rows_needed(level: float) -> int:
    """Held-out ones, for an interval at this level."""
    return math.ceil(level / (1 - level) - _ROUNDING)


def level_weights(level: float) -> np.ndarray:
    """By which quantiles at the LEVELS give that at `level`."""
    return np.array([np.interp(level, LEVELS, row) for row in np.eye(len(LEVELS))])


@dataclass(frozen=True)
class Unknowns:
    """One target's errors where a row is not like the held-out ones, at each of the LEVELS."""

    missing: np.ndarray  # (inputs, L): what the lack of an input adds
    unseen: np.ndarray  # (inputs, L): what a new level of it adds
    harder: np.ndarray  # (L,): the whole error for a later time or a new specimen
    sign: int  # the input that shows a row to be such, a date or a name; -1 if none does
    horizon: float  # for a date: how far ahead `harder` was measured

    def widened(
        self, half: np.ndarray, level: float, values: np.ndarray, reach: np.ndarray
    ) -> np.ndarray:
        """`reach` is the multiple of `harder` that holds for each row."""
        at = level_weights(level)
        squares = np.maximum(half, reach * (self.harder @ at)) ** 2
        squares += np.isnan(values) @ (self.missing @ at) ** 2
        return np.sqrt(squares + (values == UNSEEN) @ (self.unseen @ at) ** 2)

    def reach(self, schema: Schema, values: np.ndarray) -> np.ndarray:
        if self.sign < 0:
            return np.ones(len(values))
        column, own = schema.inputs[self.sign], values[:, self.sign]
        if column.levels:
            return np.where(own >= 0, 0.0, 1.0)
        beyond = np.maximum(own - column.high, column.low - own)
        return np.where(beyond > 0, np.maximum(beyond / self.horizon, 1), 0)


@dataclass(frozen=True)
class Calibration:
    """For one target, in the network's units."""

    terms: ErrorTerms
    coefficients: np.ndarray  # of the logarithm of the expected absolute error
    bounds: np.ndarray  # the least and greatest such logarithm among the held-out rows
    ratios: np.ndarray  # absolute error over expected error, sorted

    def ratio(self, level: float) -> float:
        rank = math.ceil((len(self.ratios) + 1) * level - _ROUNDING)
        if rank > len(self.ratios):
            needed = rows_needed(level)
            raise TfannError(
                f"A {level:g} interval needs at least {needed:,} held-out rows, and the model has "
                f"{len(self.ratios):,}. Ask for a lower level, or train on more rows."
            )
        return float(self.ratios[max(rank, 1) - 1])

    def half_width(
        self, level: float, x: np.ndarray, output: np.ndarray, distance: np.ndarray
    ) -> np.ndarray:
        size = (self.terms(x, output, distance) @ self.coefficients).clip(*self.bounds)
        # Away from the data, start from a usual error and grow.
        away = (distance - AWAY).clip(0)
        size += np.minimum(away, 1) * (self.coefficients[0] - size).clip(0)
        return self.ratio(level) * np.exp(size) * (1 + away)


def _fit_log_size(basis: np.ndarray, errors: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """A ridge-penalised gamma regression with a log link, by Fisher scoring."""
    inverse = np.linalg.inv(basis.T @ basis + np.diag(penalties))
    coefficients = np.zeros(basis.shape[1])
    coefficients[0] = np.log(errors.mean())
    for _ in range(_SCORING_STEPS):
        surprise = np.minimum(errors * np.exp(-basis @ coefficients), _LARGEST_SURPRISE) - 1
        coefficients += _STEP_SHARE * inverse @ (basis.T @ surprise - penalties * coefficients)
    return coefficients


def _cross_fitted(basis: np.ndarray, errors: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """Each row's expected size, from other rows: its own error would flatter its ratio."""
    sizes = np.empty(len(errors))
    for part in range(_PARTS):
        held = np.arange(len(errors)) % _PARTS == part
        sizes[held] = basis[held] @ _fit_log_size(basis[~held], errors[~held], penalties)
    return sizes


def _error_terms(x: np.ndarray, output: np.ndarray) -> ErrorTerms:
    if not len(x):
        return ErrorTerms(np.zeros(1), np.zeros(x.shape[1]), np.zeros(x.shape[1]))
    knots = np.unique(np.quantile(output, np.linspace(0, 1, _KNOTS)))
    return ErrorTerms(knots, x.mean(axis=0), x.std(axis=0) + _ROUNDING)


def calibrate(
    x: np.ndarray, distance: np.ndarray, output: np.ndarray, y: np.ndarray, is_outlier: np.ndarray
) -> Calibration:
    """From held-out rows: their features, the region's distance, one output and its truth."""
    rows = np.flatnonzero(~np.isnan(output) & ~np.isnan(y))
    rows = np.random.default_rng(0).permutation(rows)[:_MOST_ROWS]
    used = x.shape[1] if x.shape[1] <= _MOST_FEATURES else 0
    x = x[rows, :used].astype(np.float64)
    output, errors = output[rows], np.abs(output - y)[rows] + 1e-12  # so that they have logarithms
    terms = _error_terms(x, output)
    basis = terms(x, output, distance[rows])
    if len(rows) < _LEAST_ROWS:
        return Calibration(terms, np.zeros(basis.shape[1]), np.zeros(2), np.sort(errors))
    choices = [terms.penalties(*choice) for choice in _PENALTY_CHOICES]
    # Outliers count towards how often errors are large, but say nothing of where.
    usual = np.where(is_outlier[rows], np.median(errors), errors)
    fits = [_cross_fitted(basis, usual, penalties) for penalties in choices]
    best = int(np.argmin([np.mean(size + usual * np.exp(-size)) for size in fits]))
    bounds = np.quantile(fits[best], [_NARROWEST_SHARE, 1])
    ratios = np.sort(errors * np.exp(-fits[best].clip(*bounds)))
    return Calibration(terms, _fit_log_size(basis, usual, choices[best]), bounds, ratios)

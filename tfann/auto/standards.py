"""Tables of a few repeated settings, where held-out repeats say nothing of the values between.

In a calibration, the target is a few exactly known standards, and the repeats even favour a
staircase. In a dilution series or a small design, the inputs are what is repeated.
"""

import math

import numpy as np

from tfann.schema.folds import FEW_SETTINGS, row_hashes
from tfann.training.problem import ALL_ROWS, Problem
from tfann.training.solvers.linear import fit_linear

_LEAST, _MOST = 3, 20
_GAP = 1.0  # between the readings of two standards, in their own ranges
_STRAY = 10  # times the scatter of a reading's repeats, and of the usual standard's


def count_settings(problem: Problem) -> int | None:
    """The distinct rows of inputs, if they are so few that the folds split their repeats."""
    if problem.schema.classes or not problem.schema.smooth_features:
        return None
    count = len(np.unique(row_hashes(problem.data.values)))
    return count if count < min(FEW_SETTINGS, len(problem.data)) else None


def _readings(problem: Problem) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each value of the target, if they are few: its rows, and their readings on one scale."""
    schema, rows = problem.schema, problem.train_rows(ALL_ROWS)
    if schema.classes or schema.output_count > 1 or not schema.smooth_features:
        return []
    levels, units = np.unique(problem.data.truth[rows, 0], return_inverse=True)
    if not _LEAST <= len(levels) <= min(_MOST, len(rows) / 2) or count_settings(problem):
        return []
    plane = problem.data.x[rows] @ fit_linear(problem, ALL_ROWS, math.inf).kernel[:, 0]
    return [(rows[units == n], plane[units == n]) for n in range(len(levels))]


def count_standards(problem: Problem) -> int | None:
    """None unless their readings lie apart: a real step has readings right up to its edge."""
    if not (readings := _readings(problem)):
        return None
    low, high = np.array([np.quantile(own, [0.05, 0.95]) for _, own in readings]).T
    ranges = np.maximum((high - low)[1:], (high - low)[:-1])
    are_apart = np.maximum(low[1:] - high[:-1], low[:-1] - high[1:]) > _GAP * ranges
    return len(readings) if are_apart.mean() >= 0.5 else None


def stray_readings(problem: Problem) -> np.ndarray:
    """(N, 1): those that their repeats contradict by over half the way to another standard."""
    readings, found = _readings(problem), np.zeros(problem.y.shape, bool)
    middles = np.array([np.median(own) for _, own in readings])
    usual = np.median([np.ptp(own) for _, own in readings])
    for (rows, own), middle in zip(readings, middles, strict=True):
        worst = int(np.abs(own - middle).argmax())
        if len(own) >= _LEAST:
            scatter = max(np.ptp(np.delete(own, worst)), usual)
            least = max(_STRAY * scatter, np.sort(np.abs(middles - middle))[1] / 2)
            found[rows[worst]] = abs(own[worst] - middle) > least
    return found

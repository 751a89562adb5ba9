"""The few inputs that matter, where a table has many that do not."""

import math
from itertools import combinations

import numpy as np

from tfann.model.network import Member, linear
from tfann.training.problem import Problem

MOST_CHOSEN = 15
_MOST_CELLS, _LEAST_ROWS = 2_000_000, 500
_ROWS_PER_TERM = 3
_CURVE_COST = 5  # what chance gains by a square and a cube, in units of the noise's variance
_REACH = 3  # deviations, so that one outlier cannot make an input look useful


def orthonormal_powers(x: np.ndarray) -> np.ndarray:
    """(3, N, F): each feature, its square and its cube, less what the lower powers explain."""
    x = ((x - x.mean(axis=0)) / x.std(axis=0).clip(1e-12)).clip(-_REACH, _REACH)
    terms: list[np.ndarray] = []
    for power in (x, x * x, x * x * x):
        power = power - power.mean(axis=0)
        for lower in terms:
            power -= lower * (lower * power).sum(axis=0)
        lengths = np.linalg.norm(power, axis=0)
        terms.append(power / np.where(lengths > 1e-6, lengths, np.inf))
    return np.array(terms)


def useful_features(problem: Problem, fold: int, output: int) -> list[int]:
    """Picked one by one on the fold's training rows, while the best beats the luckiest of noise."""
    count, rows = problem.data.x.shape[1], problem.train_rows(fold)
    rows = rows[problem.cell_weights[rows, output] > 0]
    rows = problem.at_most(rows, max(_MOST_CELLS // count, _LEAST_ROWS), fold)
    if len(rows) < 2:
        return []
    powers, y = orthonormal_powers(problem.data.x[rows].astype(float)), problem.y[rows, output]
    chosen, residual, terms = list[int](), y - y.mean(), 1
    while len(chosen) < MOST_CHOSEN and _ROWS_PER_TERM * terms < len(rows) and residual.any():
        gains = (residual @ powers) ** 2 * (len(rows) - terms) / (residual @ residual)
        merits = np.maximum(gains[0], gains.sum(axis=0) - _CURVE_COST)
        merits[chosen] = 0
        if merits.max() < 2 * math.log(count):
            break
        chosen.append(int(merits.argmax()))
        products = [powers[0, :, a] * powers[0, :, b] for a, b in combinations(chosen, 2)]
        if _ROWS_PER_TERM * (3 * len(chosen) + len(products)) > len(rows):
            products = []
        basis = np.column_stack([np.ones(len(rows)), *powers[:, :, chosen], *products])
        residual, terms = y - basis @ np.linalg.lstsq(basis, y)[0], basis.shape[1]
    return chosen


def selection(problem: Problem, output: int, fold: int) -> Member:
    """Passes the useful features on."""
    chosen = useful_features(problem, fold, output)
    kernel = np.zeros((problem.data.x.shape[1], max(len(chosen), 1)))
    kernel[chosen, range(len(chosen))] = 1
    return linear(kernel, np.zeros(kernel.shape[1]))

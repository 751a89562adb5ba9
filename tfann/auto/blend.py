"""Shares of several families' outputs, none negative and summing to one."""

import numpy as np
from scipy.optimize import minimize

from tfann.training.problem import Problem

_LEAST_SHARE = 0.03  # a smaller one is not worth its weights
_MOST_ROWS = 50_000
_MOST_CELLS = 300_000  # rows x classes: the search for a few shares scores them dozens of times


def _simplex(problem: Problem, outputs: np.ndarray, rows: np.ndarray, own: list[int]) -> np.ndarray:
    """For outputs (families, rows, O), the shares with the least loss on the `own` outputs."""
    if len(outputs) == 1:
        return np.ones(1)
    found = outputs[:, :, own]
    y, weights = problem.y[rows][:, own], problem.cell_weights[rows][:, own]

    def loss(shares: np.ndarray) -> float:
        blended = np.tensordot(shares, found, 1)
        return float((problem.objective.cell_losses(np, blended, y, -1) * weights).sum())

    alone = [loss(unit) for unit in np.eye(len(found))]
    best = np.eye(len(found))[np.argmin(alone)]
    if not min(alone) > 0:
        return best
    shares = minimize(
        lambda shares: loss(shares) / min(alone),
        best,
        method="SLSQP",
        bounds=[(0, 1)] * len(found),
        constraints={"type": "eq", "fun": lambda shares: shares.sum() - 1},
    ).x
    kept = np.where(shares >= _LEAST_SHARE, shares, 0)
    choices = [kept / kept.sum(), best] if kept.any() else [best]
    return min(choices, key=loss)


def blend_shares(problem: Problem, outputs: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """(families, O), from their outputs for the `rows`: NaN for a target that one does not fit."""
    most = min(_MOST_ROWS, _MOST_CELLS // max(len(problem.schema.classes), 1))
    count, chosen = outputs.shape[2], problem.at_most(np.arange(len(rows)), most, 0)
    outputs, rows, shares = outputs[:, chosen], rows[chosen], np.zeros((len(outputs), count))
    # A classifier's outputs only mean something together.
    groups = [list(range(count))] if problem.schema.classes else [[o] for o in range(count)]
    for own in groups:
        able = np.flatnonzero(np.isfinite(outputs[:, :, own[0]]).all(axis=1))
        shares[np.ix_(able, np.array(own))] = _simplex(problem, outputs[able], rows, own)[:, None]
    return shares


def blended(outputs: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return np.where(shares[:, None] > 0, outputs * shares[:, None], 0).sum(axis=0)

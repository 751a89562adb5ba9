"""Made-up rows near the real ones, with a teacher's answers, for a network to learn from."""

import numpy as np

from tfann.schema.dataset import Dataset
from tfann.training.problem import MADE_UP, Objective, Problem

_NEIGHBOURS = 8
_SEARCH_AXES, _SEARCH_SLACK = 10, 0.5  # roughly the nearest will do, and a tree needs few axes
_AXIS_ROWS = 1000
# Shares of the made-up rows. The rest take each input from one or the other of two neighbours.
_UNCHANGED, _BETWEEN = 0.15, 0.4
_FAR = 0.05  # of them pair a row with any other, so that the gaps in the data are taught too


def _neighbours(places: np.ndarray) -> np.ndarray:
    """(N, K): each row's nearest, itself included."""
    from scipy.spatial import KDTree

    if places.shape[1] > _SEARCH_AXES:
        some = places[:: len(places) // _AXIS_ROWS + 1]
        axes = np.linalg.svd(some - some.mean(axis=0), full_matrices=False)[2]
        places = places @ axes[:_SEARCH_AXES].T
    distinct, first, units = np.unique(places, axis=0, return_index=True, return_inverse=True)
    ranks = np.arange(min(_NEIGHBOURS + 1, len(distinct))) + 1
    found = KDTree(distinct).query(distinct, ranks, eps=_SEARCH_SLACK, workers=-1)[1]
    return first[found[units]]


def made_up_features(
    problem: Problem, real: np.ndarray, places: np.ndarray, count: int, fresh: int
) -> np.ndarray:
    """(count, F): one beside each of the `real` rows in turn. `places` says which are near.

    The first `fresh` ones stand for new rows.
    """
    values, neighbours = problem.data.values[real], _neighbours(places[real])
    rng = problem.random(MADE_UP, len(real))
    rows = np.arange(count) % len(values)
    partners = neighbours[rows, rng.integers(-neighbours.shape[1] + 1, 0, count)]
    partners = np.where(rng.random(count) < _FAR, rng.integers(len(values), size=count), partners)
    own, other = values[rows], values[partners]
    kinds, shares = rng.random((count, 1)), rng.random(own.shape)
    kinds[:fresh] = _UNCHANGED  # between two, as no real row is
    is_number = np.array([not column.levels for column in problem.schema.inputs])
    between, swapped = own + shares * (other - own), np.where(shares < 0.5, own, other)
    is_between = (kinds < _UNCHANGED + _BETWEEN) & is_number & ~np.isnan(between)
    values = np.where(kinds < _UNCHANGED, own, np.where(is_between, between, swapped))
    return problem.schema.encode(values, np.float32)


def lesson(problem: Problem, x: np.ndarray, y: np.ndarray) -> Problem:
    """To give those outputs for those features."""
    loss = "squared"
    if problem.schema.classes:
        y, loss = problem.schema.decode(y), "cross_entropy"
    # Its scores are never shown, so the features and outputs may stand in for the user's values.
    data = Dataset(x, y, x, y, np.ones(len(y)), None, np.arange(len(y)))
    return Problem(problem.schema, data, Objective(loss, is_mean=True), problem.seed)

"""Rows that are repeated measurements of the same few things."""

from dataclasses import dataclass

import numpy as np

from tfann.schema.counters import names_specimens
from tfann.schema.encoding import Kind
from tfann.training.problem import Problem

_LEAST_SPECIMENS = 5
_LEAST_LONE = 15  # different values, for a single input to be a specimen's own
_OWN_SHARE = 0.6  # different values per specimen, from which an input is measured and not set
_MOSTLY = 0.8
_MOST_KEYS, _MOST_AXES, _MOST_LEFT_OUT = 30, 30, 8
_MOST_ROWS, _PROBED_ROWS, _MOST_REPEATS = 20_000, 300, 40
_GAP = 2.0  # the next neighbour is this much further than the last of the same specimen


@dataclass(frozen=True)
class Specimens:
    units: np.ndarray  # (N,): each row's specimen, from 0
    key: str | None  # a column that tells them apart
    name_input: int | None = None  # by which the model knows a new one
    may_be_a_design: bool = False  # whose runs are swept, and stand for no more than their inputs
    is_only_named: bool = False  # they may as well be the few levels of a setting


def _codes(values: np.ndarray) -> np.ndarray:
    return np.unique(np.nan_to_num(values, nan=np.inf), return_inverse=True)[1]


def _repeats(units: np.ndarray) -> bool:
    """Whether there are several, and most rows share one without any having most rows."""
    sizes = np.bincount(units)
    are_shared = sizes[sizes > 1].sum() > 0.7 * len(units) and sizes.max() < len(units) / 3
    return len(sizes) >= _LEAST_SPECIMENS and bool(are_shared)


def _within(units: np.ndarray, values: np.ndarray, share: float = 1.0) -> np.ndarray:
    """For each column of `values`, whether this share of the rows has its unit's one value."""
    last = np.empty(units.max() + 1, int)
    last[units] = np.arange(len(units))
    return ((values == values[last[units]]) | np.isnan(values)).mean(axis=0) >= share


def _are_measured(units: np.ndarray, constant: np.ndarray) -> bool:
    """A specimen brings its own values. A sweep's runs share a few settings."""
    count, constant = units.max() + 1, constant[np.unique(units, return_index=True)[1]]
    own = [found for found in map(np.unique, constant.T) if len(found) >= _OWN_SHARE * count]
    if len(own) == constant.shape[1] == 1:
        steps = np.diff(own[0])
        is_uneven = len(np.unique(steps.round(9))) > 0.5 * len(steps)
        return count >= max(_LEAST_LONE, len(units) / _MOST_REPEATS) and is_uneven
    return 2 * len(own) > constant.shape[1]


def _by_a_column(problem: Problem) -> Specimens | None:
    schema, values = problem.schema, problem.data.values
    numeric = [index for index, column in enumerate(schema.inputs) if column.kind is Kind.NUMBER]
    indices = sorted(
        range(len(schema.inputs)), key=lambda i: not names_specimens(schema.inputs[i].name)
    )
    for index in indices[:_MOST_KEYS]:
        column, head = schema.inputs[index], values[:_MOST_ROWS, index]
        if column.kind in (Kind.DATE, Kind.TIME) or len(np.unique(head)) > 0.7 * len(head):
            continue
        units = _codes(values[:, index])
        if not _repeats(units):
            continue
        is_named = names_specimens(column.name) and column.is_whole
        own = values[:_MOST_ROWS, numeric]
        constant = own[:, _within(_codes(head), own, _MOSTLY)]
        are_measured = _are_measured(_codes(head), constant)
        if is_named or (are_measured and column.levels):
            is_only_named = not are_measured and units.max() + 1 < _LEAST_LONE
            return Specimens(units, column.name, index, not is_named, is_only_named)
        if are_measured:  # `group` would take a measured input away from the model
            return Specimens(units, None, may_be_a_design=True)
    return None


def _tight_clusters(points: np.ndarray) -> np.ndarray | None:
    """Where the distance to the next neighbour jumps, a specimen's rows have run out."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    points, positions = np.unique(points, axis=0, return_inverse=True)
    most = min(_MOST_REPEATS, len(points) // _LEAST_SPECIMENS + 1)
    if most < 3:
        return None
    tree = KDTree(points)
    usual = np.median(
        tree.query(points[:: len(points) // _PROBED_ROWS + 1], most)[0][:, 1:], axis=0
    )
    # In any cloud the k-th neighbour is up to (k+1)/k times as far as the one before.
    jumps = usual[1:] / usual[:-1] / (1 + 1 / np.arange(1, len(usual))) ** (1 / points.shape[1])
    if jumps.max() < _GAP:
        return None
    radius = np.sqrt(usual[jumps.argmax()] * usual[jumps.argmax() + 1])
    distances, neighbours = tree.query(points, most, distance_upper_bound=radius)
    rows, places = np.nonzero(np.isfinite(distances))
    links = coo_array((np.ones(len(rows)), (rows, neighbours[rows, places])), (len(points),) * 2)
    units = connected_components(links, directed=False)[1][positions.ravel()]
    return units if _repeats(units) else None


def _by_likeness(problem: Problem) -> Specimens | None:
    """Inputs that are measured anew each time, perhaps beside one that is swept."""
    data = problem.data
    if len(data) > _MOST_ROWS:
        return None
    x = data.x[:, problem.schema.smooth_features].astype(np.float64)
    # Settings that recur exactly are a design's, and would make clusters of their own.
    x = x[:, [len(np.unique(column)) > len(x) / 4 for column in x.T]]
    if not x.shape[1]:
        return None
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    x = x[:, :: x.shape[1] // _MOST_AXES + 1]
    left_out = range(x.shape[1]) if 2 < x.shape[1] <= _MOST_LEFT_OUT else ()
    for points in (x, *(np.delete(x, index, axis=1) for index in left_out)):
        if (units := _tight_clusters(points)) is not None:
            is_own = _within(units, data.truth) & (not problem.schema.classes)
            key = problem.schema.targets[is_own.argmax()].name if is_own.any() else None
            recur_exactly = len(np.unique(points, axis=0)) < 0.7 * len(points)
            return Specimens(units, key, may_be_a_design=recur_exactly)
    return None


def find_specimens(problem: Problem) -> Specimens | None:
    return _by_a_column(problem) or _by_likeness(problem)

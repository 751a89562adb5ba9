"""Which inputs matter, alone and in pairs, and how the prediction responds to them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tfann.explain.additive import Additive
from tfann.model.fitted import Fitted
from tfann.schema.encoding import Column
from tfann.schema.no_readings import is_far

_POINTS, _LEVELS = 30, 12  # of one response curve
_SURFACE_POINTS, _LINES = 14, 6
MOST_SINGLE, _RUNS = 100, 40  # past so many inputs, runs of them are shuffled together
_IMPORTANCE_WORK, _LEAST_ROWS, _MOST_ROWS = 5e9, 50, 1000  # multiplications in all
_PAIR_ROWS, _RESPONSE_ROWS, _SURFACE_ROWS = 400, 150, 50
_WIDE_SAVING = 5  # times fewer rows


def input_groups(count: int) -> list[np.ndarray]:
    """Each input alone or, of very many such as a spectrum's, runs of neighbours."""
    return np.array_split(np.arange(count), count if count <= MOST_SINGLE else _RUNS)


def _partners(values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows, and for each another at random. A small table's are paired in every way."""
    if len(values) ** 2 <= count:
        return np.repeat(values, len(values), axis=0), np.tile(values, (len(values), 1))
    rng = np.random.default_rng(0)
    rounds = [rng.permutation(len(values)) for _ in range(count // len(values) + 1)]
    rows = values[np.concatenate(rounds)[:count]]
    return rows, np.roll(rows, 1, axis=0)


def _root_mean_square(moves: np.ndarray) -> np.ndarray:
    return np.sqrt(np.nanmean(moves**2, axis=0))


def importance(fitted: Fitted, values: np.ndarray, groups: list[np.ndarray]) -> np.ndarray:
    """(groups, O): how far predictions move when one run of inputs is shuffled."""
    additive, firsts = Additive(fitted), [group[0] for group in groups]
    count = np.clip(_IMPORTANCE_WORK / (fitted.network.size * len(groups)), _LEAST_ROWS, _MOST_ROWS)
    (rows, partners), moves = _partners(values, int(count)), []
    for block in additive.blocks(len(rows)):
        terms = additive.terms(rows[block])
        sums = additive.bias + terms.sum(axis=1, keepdims=True)
        changes = additive.terms(partners[block]) - terms
        if len(groups) < values.shape[1]:
            changes = np.add.reduceat(changes, firsts, axis=1)
        moves.append(additive.predictions(sums + changes) - additive.predictions(sums))
    return _root_mean_square(np.concatenate(moves))


def _fewer_if_wide(count: int, values: np.ndarray) -> int:
    return count if values.shape[1] <= MOST_SINGLE else count // _WIDE_SAVING


def interaction(fitted: Fitted, values: np.ndarray, pair: tuple[int, int]) -> np.ndarray:
    """(O,): the deviation of what two inputs do together, beyond what each does alone."""
    rows, partners = _partners(values, _fewer_if_wide(_PAIR_ROWS, values))
    # Each input has a partner of its own, or inputs that move together would seem to interact more.
    sources = partners, np.roll(partners, len(partners) // 2 + 1, axis=0)
    changed = np.tile(rows, (2, 2, 1, 1))
    changed[1, :, :, pair[0]], changed[:, 1, :, pair[1]] = (
        source[:, index] for source, index in zip(sources, pair, strict=True)
    )
    found = fitted.predict(changed.reshape(-1, rows.shape[1])).reshape(2, 2, len(rows), -1)
    return _root_mean_square(found[1, 1] - found[1, 0] - found[0, 1] + found[0, 0]) / 2


@dataclass(frozen=True)
class Sweep:
    input: int
    column: Column
    settings: np.ndarray
    is_discrete: bool  # nothing is known of what lies between them


@dataclass(frozen=True)
class Surface:
    sweeps: tuple[Sweep, ...]
    means: np.ndarray  # (settings of each sweep..., O): the mean prediction over the rows


def _sweep(fitted: Fitted, values: np.ndarray, index: int, points: int, most: int) -> Sweep:
    """A category's commonest levels, a number's own settings if it has at `most` so many."""
    column, own = fitted.schema.inputs[index], values[:, index]
    if column.levels:
        counts = np.bincount(own[own >= 0].astype(int), minlength=1)
        commonest = np.argsort(-counts, kind="stable")[: min(_LEVELS, max(most, points // 2))]
        return Sweep(index, column, np.sort(commonest), True)
    settings = np.unique(own[np.isfinite(own)])
    if len(settings) <= most and {column.low, column.high} <= set(settings):
        return Sweep(index, column, settings, True)
    if (
        len(settings) > 1
        and not column.log
        and is_far(np.array([column.low, column.high]), *settings[[0, -1]]).any()
    ):
        column = replace(column, low=settings[0], high=settings[-1])  # a wild cell set its range
    return Sweep(index, column, column.spread(np.linspace(0, 1, points)), False)


def _surface(fitted: Fitted, values: np.ndarray, sweeps: Sequence[Sweep], count: int) -> Surface:
    rows = values[
        np.random.default_rng(0).permutation(len(values))[: _fewer_if_wide(count, values)]
    ]
    grids = np.meshgrid(*(sweep.settings for sweep in sweeps), indexing="ij")
    changed = np.tile(rows, (grids[0].size, 1))
    for sweep, grid in zip(sweeps, grids, strict=True):
        changed[:, sweep.input] = np.repeat(grid, len(rows))
    found = fitted.predict(changed).reshape(*grids[0].shape, len(rows), -1)
    return Surface(tuple(sweeps), np.nanmean(found, axis=-2))


def response(fitted: Fitted, values: np.ndarray, index: int) -> Surface:
    return _surface(fitted, values, [_sweep(fitted, values, index, _POINTS, 2)], _RESPONSE_ROWS)


def pair_response(fitted: Fitted, values: np.ndarray, pair: tuple[int, int]) -> Surface:
    """The input with fewer settings comes second."""
    sweeps = [_sweep(fitted, values, index, _SURFACE_POINTS, _LINES) for index in pair]
    sweeps.sort(key=lambda sweep: -len(sweep.settings))
    return _surface(fitted, values, sweeps, _SURFACE_ROWS)

"""The classical table of a designed experiment: main effects and interactions, as measured."""

import re
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from tfann.explain.score_tables import Grid
from tfann.schema.encoding import Column, Kind, Schema
from tfann.text import counted, listed, number

_MOST_SETTINGS, _MOST_TERMS = 5, 400
_BALANCED = 0.35  # the largest correlation of two factors; a lost run leaves a little
_CONFIRMATIONS, _MOST_EXTRA = 3, 0.35  # runs at one setting, and their share of all
_EXACT = 1e-9
_LISTED = 30
_RANKS = {
    -1: "- − – -1 l lo low min minus off no without small short slow cold thin",
    0: "0 m mid middle med medium center centre",
    1: "+ +1 1 h hi high max plus on yes with large big long fast hot thick",
}


@dataclass(frozen=True)
class _Term:
    name: str
    factors: frozenset[int]
    coded: np.ndarray  # so that twice its coefficient is its effect
    aliases: tuple[str, ...] = ()
    hides_a_pair: bool = False  # among those


@dataclass(frozen=True)
class Effects:
    grid: Grid
    remark: str
    is_confounded: bool  # the runs cannot tell some interactions from others


def _order(level: str) -> tuple[int, float, str]:
    """Low comes before high, and 5 min before 10 min."""
    word, leading = level.casefold(), re.match(r"[-+]?\d+(\.\d+)?", level)
    rank = next((rank for rank, words in _RANKS.items() if word in words.split()), 2)
    return rank, float(leading[0]) if leading else 0.0, word


def _main_terms(index: int, column: Column, values: np.ndarray) -> list[_Term]:
    settings, name, own = np.unique(values), column.name, frozenset([index])
    if column.levels:
        settings = np.array(sorted(settings, key=lambda code: _order(column.show(code))))
        first, *others = map(column.show, settings)
        if {_order(level)[0] for level in (first, *others)} == {-1, 0, 1}:  # with centre points
            coded = np.array([_order(column.show(code))[0] for code in values], float)
            return [_Term(f"{name} ({first} → {others[-1]})", own, coded)]
        flags = (2 * ((values == setting) - 1 / len(settings)) for setting in settings[1:])
        return [
            _Term(f"{name} ({first} → {other})", own, coded)
            for other, coded in zip(others, flags, strict=True)
        ]
    values = np.log(values) if column.log else values
    return [_Term(name, own, 2 * (values - values.min()) / np.ptp(values) - 1)]


def _curvature(term: _Term) -> _Term:
    return _Term(f"{term.name}²", term.factors, 2 * (term.coded**2 - np.mean(term.coded**2)))


def _merged(terms: list[_Term]) -> list[_Term]:
    """A term that the design cannot tell from an earlier one becomes its alias."""
    terms = [term for term in terms if np.ptp(term.coded) > _EXACT]
    likeness, kept = np.corrcoef([term.coded for term in terms]), dict[int, _Term]()
    for place, term in enumerate(terms):
        twin = next((k for k in kept if abs(likeness[place, k]) > 1 - _EXACT), None)
        if twin is None:
            kept[place] = term
        else:
            alias = term.name if likeness[place, twin] > 0 else f"−{term.name}"
            hides_a_pair = kept[twin].hides_a_pair or len(term.factors) > 1
            kept[twin] = replace(
                kept[twin], aliases=(*kept[twin].aliases, alias), hides_a_pair=hides_a_pair
            )
    return list(kept.values())


def _matrix(terms: list[_Term]) -> np.ndarray:
    return np.column_stack([*(term.coded for term in terms), np.ones(len(terms[0].coded))])


def _are_separable(terms: list[_Term]) -> bool:
    return bool(np.linalg.matrix_rank(_matrix(terms)) == len(terms) + 1)


def _numbers_the_runs(column: Column, values: np.ndarray) -> bool:
    is_distinct = len(np.unique(values)) == len(values) > _MOST_SETTINGS
    return column.kind is Kind.DATE or (column.is_whole and is_distinct and not column.levels)


def _are_off_the_plan(values: np.ndarray) -> np.ndarray:
    """Rare settings with no counterpart across the centre, as those of a confirmation run."""
    settings, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(settings) > 3 * _MOST_SETTINGS:
        return np.zeros(len(values), bool)
    sums, leeway = settings[:, None] + settings, np.ptp(settings) / 50
    mirrors = (np.abs(sums - twice_the_centre) <= leeway for twice_the_centre in sums.ravel())
    pairs = max(mirrors, key=lambda own: (own * np.minimum(counts[:, None], counts)).sum())
    return (~pairs.any(axis=1) & (counts <= _CONFIRMATIONS) & (2 * counts < counts.max()))[places]


def _design_terms(schema: Schema, values: np.ndarray, factors: list[int]) -> list[_Term]:
    """The main terms; none unless all factors have few settings, varied independently."""
    counts = [len(np.unique(values[:, index])) for index in factors]
    if len(counts) < 2 or not 2 <= min(counts) <= max(counts) <= _MOST_SETTINGS:
        return []
    mains = [
        term
        for index in factors
        for term in _main_terms(index, schema.inputs[index], values[:, index])
    ]
    likeness = np.abs(np.corrcoef([term.coded for term in mains]))
    are_apart = np.array([[a.factors != b.factors for a in mains] for b in mains])
    return mains if likeness[are_apart].max() <= _BALANCED and _are_separable(mains) else []


def _grid(terms: list[_Term], y: np.ndarray) -> Grid:
    from scipy.special import stdtr

    matrix = _matrix(terms)
    weights, freedom = np.linalg.lstsq(matrix, y, rcond=None)[0], len(y) - matrix.shape[1]
    weights[np.abs(weights) < _EXACT * y.std()] = 0
    variance = np.sum((y - matrix @ weights) ** 2) / freedom if freedom else np.nan
    errors = np.sqrt(variance * np.linalg.inv(matrix.T @ matrix).diagonal())
    errors[errors < _EXACT * y.std()] = np.nan
    chances = 2 * stdtr(freedom, -np.abs(weights / errors))
    grid = [["term", "effect", "standard error", "p", "cannot be told from"]]
    for place in np.argsort(-np.abs(weights[:-1]), kind="stable")[:_LISTED]:
        chance = "< 0.001" if chances[place] < 0.001 else number(chances[place], 2)
        sizes = number(2 * weights[place], 5), number(2 * errors[place], 3)
        grid.append([terms[place].name, *sizes, chance, listed(terms[place].aliases)])
    return grid if any(term.aliases for term in terms) else [row[:-1] for row in grid]


def effects_table(schema: Schema, values: np.ndarray, y: np.ndarray) -> Effects | None:
    """By least squares on the measured rows, if they are a designed experiment."""
    is_level = np.array([bool(column.levels) for column in schema.inputs])
    is_full = np.isfinite(y) & (np.isfinite(values) & ((values >= 0) | ~is_level)).all(axis=1)
    values, y = values[is_full], y[is_full]
    factors = [i for i, c in enumerate(schema.inputs) if not _numbers_the_runs(c, values[:, i])]
    is_extra = np.zeros(len(y), bool)
    for index in (index for index in factors if len(y) and not is_level[index]):
        is_extra |= _are_off_the_plan(values[:, index])
    if is_extra.sum() >= _MOST_EXTRA * len(y):
        return None
    values, y = values[~is_extra], y[~is_extra]
    if not (mains := _design_terms(schema, values, factors)) or not np.ptp(y):
        return None
    bends = [_curvature(term) for term in mains if len(np.unique(term.coded)) > 2]
    products = [
        _Term(f"{a.name} × {b.name}", a.factors | b.factors, a.coded * b.coded)
        for a, b in (combinations(mains, 2) if len(mains) ** 2 <= 2 * _MOST_TERMS else ())
        if a.factors != b.factors
    ]
    choices = (_merged(mains + extra) for extra in (bends + products, bends, []))
    terms = next(choice for choice in choices if _are_separable(choice))
    remark = "An effect is the change from an input's lowest setting to its highest."
    # Centre points show that something bends, but not what, and that confounds no pair.
    has_aliases = any(term.hides_a_pair for term in terms)
    has_products = has_aliases or any(len(term.factors) > 1 for term in terms)
    if has_products:
        remark += " That of A × B is half of what A's effect gains from low B to high B."
    else:
        remark += " These runs cannot tell the interactions apart, and the effects may hide some."
    if any(term.name.endswith("²") for term in terms):
        remark += " That of A² is how far the ends lie above the middle."
    if is_extra.any():
        remark += f" Left out, as off the design's settings: {counted(int(is_extra.sum()), 'run')}."
    if others := [c.name for i, c in enumerate(schema.inputs) if i not in factors]:
        remark += f" Not taken as a factor: {listed(others)}."
    if len(terms) > _LISTED:
        remark += f" These are the largest {_LISTED} of {len(terms)}."
    return Effects(_grid(terms, y), remark, has_aliases or not has_products)

"""The classical table of a designed experiment: main effects and interactions, as measured."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from tfann.explain.score_tables import Grid
from tfann.schema.encoding import Column, Schema
from tfann.text import listed, number, short

_MOST_SETTINGS, _MOST_TERMS = 5, 400
_BALANCED = 0.35  # the largest correlation of two factors; a lost run leaves a little
_EXACT = 1e-9
_LISTED = 30


@dataclass(frozen=True)
class _Term:
    name: str
    factors: frozenset[int]
    coded: np.ndarray  # so that twice its coefficient is its effect
    aliases: tuple[str, ...] = ()


@dataclass(frozen=True)
class Effects:
    grid: Grid
    remark: str
    is_confounded: bool  # the runs cannot tell some interactions from others


def _main_terms(index: int, column: Column, values: np.ndarray) -> list[_Term]:
    settings, name, own = np.unique(values), short(column.name), frozenset([index])
    if column.levels:
        first, *others = (short(column.show(setting), 16) for setting in settings)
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
            kept[twin] = replace(kept[twin], aliases=(*kept[twin].aliases, alias))
    return list(kept.values())


def _matrix(terms: list[_Term]) -> np.ndarray:
    return np.column_stack([*(term.coded for term in terms), np.ones(len(terms[0].coded))])


def _are_separable(terms: list[_Term]) -> bool:
    return bool(np.linalg.matrix_rank(_matrix(terms)) == len(terms) + 1)


def _design_terms(schema: Schema, values: np.ndarray) -> list[_Term]:
    """The main terms; none unless all inputs have few settings, varied independently."""
    counts = [len(np.unique(own)) for own in values.T]
    if len(counts) < 2 or not 2 <= min(counts) <= max(counts) <= _MOST_SETTINGS:
        return []
    mains = [
        term
        for index, column in enumerate(schema.inputs)
        for term in _main_terms(index, column, values[:, index])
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
    if not (mains := _design_terms(schema, values)) or not np.ptp(y):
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
    has_aliases = any(term.aliases for term in terms)
    has_products = has_aliases or any(len(term.factors) > 1 for term in terms)
    if has_products:
        remark += " That of A × B is half of what A's effect gains from low B to high B."
    else:
        remark += " These runs cannot tell the interactions apart, and the effects may hide some."
    if any(term.name.endswith("²") for term in terms):
        remark += " That of A² is how far the ends lie above the middle."
    if len(terms) > _LISTED:
        remark += f" These are the largest {_LISTED} of {len(terms)}."
    return Effects(_grid(terms, y), remark, has_aliases or not has_products)

"""Finding the exact relations among a table's inputs, to within their rounding."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from tfann.model.ties import Tie
from tfann.schema.encoding import Column, Kind

_MOST_ROWS, _MOST_INPUTS = 1000, 60  # of more inputs, only the sum of all is tried
_SPARE_ROWS = 3  # different ones beyond a relation's own weights, or it may hold by chance
_EXACT, _ROUNDED, _COARSEST = 1e-9, 0.01, 0.15  # of the input's deviation
_ROUNDING_LEEWAY, _ROUNDED_SHARE = 1.3, 0.3  # the last of the rows; others may have more digits
_SIGNIFICANT = range(3, 8)  # digits; the most are all that float32 holds
_FINER = 3  # times the finer column's rounding, within which one column restates another
_CONVINCING_ROWS = 10  # spare ones, with which a relation may be only as exact as rounding
_WHOLES = (1.0, 100.0)  # what parts add up to
_PART_SLACK, _SOUND_SHARE = 0.25, 0.9  # of the largest part's deviation, and of the rows
_GLANCE = 40  # rows
_FEW_VALUES = 4  # any curve passes through so few
_PLAIN_DIGITS = (0, 1, 2, 3, 4, 6, 9)


def _distinct(values: np.ndarray) -> int:
    return len(np.unique(values, axis=0))


def _steps(values: np.ndarray, decimals: Iterable[int]) -> np.ndarray:
    """For each value, the step to which it was rounded: to decimals or to significant digits."""

    def are_multiples(step: Any) -> np.ndarray:
        return np.abs(values / step - np.rint(values / step)) < 1e-6

    fixed = (10.0**-digits for digits in decimals)
    step = max(
        (s for s in fixed if are_multiples(s)[values != 0].mean() >= _ROUNDED_SHARE), default=0
    )
    leading = 10 ** np.floor(np.log10(np.abs(values).clip(1e-100)))
    for digits in _SIGNIFICANT:
        if are_multiples(relative := leading / 10 ** (digits - 1)).all():
            break
    return np.maximum(step, relative)


def _rounding(values: np.ndarray) -> np.ndarray:
    """For each value, the deviation of an error that its rounding can explain."""
    return _ROUNDING_LEEWAY * _steps(values, _PLAIN_DIGITS) / np.sqrt(12)


def _total(parts: np.ndarray) -> tuple[float, float] | None:
    """What nearly every row adds up to within the parts' rounding, and how far they miss it."""
    parts = parts[np.isfinite(parts).all(axis=1)]
    if len(parts) < _SPARE_ROWS or not np.ptp(parts, axis=0).all():
        return None
    sums, rounding = parts.sum(axis=1), sum(_steps(part, range(-3, 10)) for part in parts.T) / 2
    slack = np.minimum(rounding * (1 + _ROUNDED), _PART_SLACK * parts.std(axis=0).max())
    middle = np.median(sums)
    totals = (float(f"{middle:.{digits}g}") for digits in range(1, 13))
    total = next((t for t in totals if abs(t - middle) <= np.median(slack) / 2), middle)
    is_sound = np.abs(sums - total) <= slack
    are_flags = np.isin(parts, (0, 1)).all()  # a row with none of them set is no typo
    if is_sound.mean() < (1 if are_flags else _SOUND_SHARE):
        return None
    miss = float(np.abs(sums - total)[is_sound].mean())
    least = _SPARE_ROWS if total in _WHOLES and miss <= _EXACT * total else _SPARE_ROWS + 2
    # Columns that are mostly 0 add up to the same in most rows, too.
    do_vary = (parts[is_sound].std(axis=0) > parts.std(axis=0) / 2).all()
    if not do_vary or _distinct(parts[is_sound]) < least:
        return None
    # Forgiven rows count too, so that a sum with a seldom used part beats the one without it.
    return total, float(np.minimum(np.abs(sums - total), slack).mean())


def _may_add_up(parts: np.ndarray) -> bool:
    """A quick look, since there are many runs of columns to try."""
    parts = parts[np.isfinite(parts).all(axis=1)]
    if not len(parts):
        return False
    low, high = np.sort(parts.sum(axis=1))[[len(parts) // 4, 3 * len(parts) // 4]]
    return bool(high - low <= _PART_SLACK * np.ptp(parts, axis=0).max())


def _possible_parts(values: np.ndarray, inputs: list[int]) -> list[list[int]]:
    """Each run of neighbouring columns, and those that seem to make up for one another."""
    count = len(inputs)
    if count > _MOST_INPUTS:
        return [inputs]
    runs = [inputs[start:end] for start in range(count) for end in range(start + 2, count + 1)]
    full = values[np.isfinite(values[:, inputs]).all(axis=1)][:, inputs]
    if len(full) <= count or not np.ptp(full, axis=0).all():
        return runs
    likeness = np.corrcoef(full.T) + _EXACT * np.eye(count)
    precision = np.linalg.inv(likeness) / np.outer(full.std(axis=0), full.std(axis=0))
    are_alike = np.abs(precision / precision.diagonal()[:, None] - 1) < _PART_SLACK
    return runs + [np.compress(row, inputs).tolist() for row in are_alike if row.sum() > 1]


def _sums(values: np.ndarray, inputs: list[int]) -> Iterator[Tie]:
    """Unlike a regression, this needs few rows and forgives a typo."""
    runs = (run for run in _possible_parts(values, inputs) if _may_add_up(values[:_GLANCE, run]))
    totals = ((run, _total(values[:, run])) for run in runs)
    ranked = [(round(sum_[1], 9), len(run), run, sum_[0]) for run, sum_ in totals if sum_]
    taken: set[int] = set()
    for _, count, run, total in sorted(ranked):
        if taken.isdisjoint(run):
            taken.update(run)
            above, below = np.append(-np.ones(count - 1), total), np.eye(count)[-1]
            yield _tie(run[-1], run[:-1], above, below, False)


def _allowed(y: np.ndarray, rounding: np.ndarray) -> np.ndarray:
    """The miss with which a relation for y, or for each of its columns, still counts as exact."""
    share = np.sqrt(np.mean(rounding**2, axis=0)) / (y.std(axis=0) + np.finfo(float).tiny)
    return np.clip(share, _ROUNDED, _COARSEST)


def _regression(terms: np.ndarray, y: np.ndarray, allowed: float | np.ndarray) -> np.ndarray | None:
    """Weights, and last the constant, with as few terms as fit it exactly; if any do."""

    def fit(kept: list[int]) -> tuple[np.ndarray, float]:
        weights = np.linalg.lstsq(standard[:, kept], y - y.mean(), rcond=None)[0]
        return weights, float((y - standard[:, kept] @ weights).std() / y.std())

    scale = terms.std(axis=0) + np.finfo(float).tiny
    standard, kept = (terms - terms.mean(axis=0)) / scale, list(range(terms.shape[1]))
    first, miss = fit(kept)
    if not miss <= allowed:
        return None
    for term in np.argsort(np.abs(first)).tolist():
        fewer = [other for other in kept if other != term]
        if fewer and fit(fewer)[1] <= min(2 * miss + _EXACT, allowed):
            kept = fewer
    weights = np.zeros(terms.shape[1])
    weights[kept], miss = fit(kept)
    spare = _distinct(terms[:, kept]) - len(kept) - 1
    if spare < (_SPARE_ROWS if miss <= _EXACT else _CONVINCING_ROWS):
        return None
    for digits in _PLAIN_DIGITS:  # as someone would have written them
        plain = np.round(weights / scale, digits)
        if (y - terms @ plain).std() <= (1.1 * miss + _EXACT) * y.std():
            break
    else:
        plain = weights / scale
    rest = y - terms @ plain
    is_nothing = abs(rest.mean()) <= rest.std() + _EXACT * y.std()
    return np.append(plain, 0.0 if is_nothing else rest.mean())


def _tie(own: int, others: list[int], above: np.ndarray, below: np.ndarray, is_log: bool) -> Tie:
    used = np.flatnonzero((above[:-1] != 0) | (below[:-1] != 0))
    weights = (tuple((side[[*used, -1]] + 0.0).tolist()) for side in (above, below))
    return Tie(own, tuple(others[place] for place in used), next(weights), next(weights), is_log)


def _candidates(values: np.ndarray, own: int, others: list[int]) -> Iterator[Tie]:
    """A weighted sum of the others; a product of their powers; one of them over a sum."""
    x, y, one = values[:, others], values[:, own], np.append(np.zeros(len(others)), 1.0)
    rounding = _rounding(y)
    if len(y) < len(others) + 1 + _SPARE_ROWS:
        return
    if (weights := _regression(x, y, _allowed(y, rounding))) is not None:
        yield _tie(own, others, weights, one, False)
    if _distinct(y) <= _FEW_VALUES:
        return
    is_positive = x.min(axis=0) > 0
    if y.min() > 0 and is_positive.any():
        logs = np.log(np.where(is_positive, x, 1))
        if (weights := _regression(logs, np.log(y), _allowed(np.log(y), rounding / y))) is not None:
            yield _tie(own, others, weights, one, True)
    rows = y != 0
    quotients = x[rows] / y[rows, None]
    basis = np.linalg.qr(np.column_stack([x[rows], np.ones(rows.sum())]))[0]
    misses = (quotients - basis @ (basis.T @ quotients)).std(axis=0)
    allowed = _allowed(quotients, quotients * (rounding[rows] / y[rows])[:, None])
    for place in np.flatnonzero(misses < allowed * quotients.std(axis=0)):
        if (weights := _regression(x[rows], quotients[:, place], allowed[place])) is not None:
            yield _tie(own, others, np.eye(len(one))[place], weights, False)


def _is_exact(tie: Tie, values: np.ndarray) -> bool:
    """Whether the rounding of its cells explains all that it misses."""
    y, (expected, slopes) = values[:, tie.input], tie.expected(values)
    miss, roundings = (y - expected).std(), [_rounding(y)]
    for index, slope in zip(tie.others, slopes.T, strict=True):
        is_set = _distinct(values[:, index]) <= _FEW_VALUES
        roundings += [] if is_set else [slope * _rounding(values[:, index])]
    sizes = np.sqrt(np.mean(np.square(roundings), axis=1))
    # A reading beside its setting, which looks rounded, differs by more than its own digits.
    most = _FINER * sizes.min() if len(tie.others) == 1 else np.inf
    return bool(miss <= min(np.linalg.norm(sizes), most, _allowed(y, _rounding(y)) * y.std()))


def _varying(values: np.ndarray, indices: Iterable[int], least_share: float) -> list[int]:
    cells = ((index, values[np.isfinite(values[:, index]), index]) for index in indices)
    return [i for i, own in cells if len(own) >= max(least_share * len(values), 1) and np.ptp(own)]


def find_ties(columns: Sequence[Column], values: np.ndarray) -> tuple[Tie, ...]:
    values = values[np.random.default_rng(0).permutation(len(values))[:_MOST_ROWS]]
    numbers = [index for index, column in enumerate(columns) if column.kind is Kind.NUMBER]
    ties = list(_sums(values, _varying(values, numbers, 0.5)))
    inputs = _varying(values, numbers, _SOUND_SHARE)
    values = values[np.isfinite(values[:, inputs]).all(axis=1)]
    inputs = _varying(values, inputs, 1)
    # A computed column usually stands after those that it is computed from.
    for computed in inputs[::-1] if len(inputs) <= _MOST_INPUTS else ():
        settled = {tie.input for tie in ties}
        others = [index for index in inputs if index != computed and index not in settled]
        if others and computed not in settled:
            exact = (tie for tie in _candidates(values, computed, others) if _is_exact(tie, values))
            ties += islice(exact, 1)
    return tuple(ties)

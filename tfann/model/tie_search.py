"""Finding the exact relations among a table's inputs, to within their rounding."""

from collections.abc import Iterator, Sequence

import numpy as np

from tfann.model.ties import Tie
from tfann.schema.encoding import Column, Kind

_MOST_ROWS, _MOST_INPUTS = 1000, 60  # of more inputs, only the sum of all is tried
_SPARE_ROWS = 3  # different ones beyond a relation's own weights, or it may hold by chance
_EXACT, _ROUNDED, _COARSEST = 1e-9, 0.01, 0.15  # of the input's deviation
_ROUNDING_LEEWAY, _ROUNDED_SHARE = 1.3, 0.3  # the last of the rows; others may have more digits
_CONVINCING_ROWS = 10  # spare ones, with which a relation may be only as exact as rounding
_WHOLES = (1.0, 100.0)  # what parts add up to
# Rounded parts miss their sum: by so much of it, and of the largest part's deviation.
_SUM_SLACK, _PART_SLACK, _SOUND_SHARE = 0.02, 0.25, 0.9
_GLANCE = 40  # rows
_FEW_VALUES = 4  # any curve passes through so few
_PLAIN_DIGITS = (0, 1, 2, 3, 4, 6, 9)


def _distinct(values: np.ndarray) -> int:
    return len(np.unique(values, axis=0))


def _total(parts: np.ndarray) -> tuple[float, float] | None:
    """What nearly every row adds up to, and how far they miss it."""
    sums, largest = parts.sum(axis=1), parts.std(axis=0).max()
    middle = float(np.median(sums))
    wholes = [whole for whole in _WHOLES if abs(middle - whole) <= _SUM_SLACK * whole / 2]
    total = wholes[0] if wholes else float(f"{middle:.12g}")
    miss = float(np.quantile(np.abs(sums - total), _SOUND_SHARE, method="higher"))
    slack = _EXACT * largest
    if wholes and parts.min() >= 0:
        slack = min(_SUM_SLACK * total, _PART_SLACK * largest)
    if miss > slack:
        return None
    sound = parts[np.abs(sums - total) <= slack]
    least = _SPARE_ROWS if wholes and miss <= _EXACT * total else _SPARE_ROWS + 2
    # Columns that are mostly 0 add up to the same in most rows, too.
    do_vary = (sound.std(axis=0) > parts.std(axis=0) / 2).all()
    return (total, miss) if do_vary and _distinct(sound) >= least else None


def _may_add_up(parts: np.ndarray) -> bool:
    """A quick look, since there are many runs of columns to try."""
    sums = np.sort(parts.sum(axis=1))
    low, high = sums[[len(sums) // 4, 3 * len(sums) // 4]]
    return bool(high - low <= 2 * _SUM_SLACK * max(abs(high), np.abs(parts).max()))


def _possible_parts(values: np.ndarray, inputs: list[int]) -> list[list[int]]:
    """Each run of neighbouring columns, and those that seem to make up for one another."""
    count = len(inputs)
    if count > _MOST_INPUTS:
        return [inputs]
    runs = [inputs[start:end] for start in range(count) for end in range(start + 2, count + 1)]
    scale = values[:, inputs].std(axis=0)
    likeness = np.corrcoef(values[:, inputs].T) + _EXACT * np.eye(count)
    precision = np.linalg.inv(likeness) / np.outer(scale, scale)
    are_alike = np.abs(precision / precision.diagonal()[:, None] - 1) < _PART_SLACK
    return runs + [np.compress(row, inputs).tolist() for row in are_alike if row.sum() > 1]


def _sums(values: np.ndarray, inputs: list[int]) -> Iterator[Tie]:
    """Unlike a regression, this needs few rows and forgives a typo."""
    runs = (run for run in _possible_parts(values, inputs) if _may_add_up(values[:_GLANCE, run]))
    totals = ((run, _total(values[:, run])) for run in runs)
    found = [(round(own[1], 9), len(run), run, own[0]) for run, own in totals if own]
    taken: set[int] = set()
    for _, count, run, total in sorted(found):
        if taken.isdisjoint(run):
            taken.update(run)
            above, below = np.append(-np.ones(count - 1), total), np.eye(count)[-1]
            yield _tie(run[-1], run[:-1], above, below, False)


def _rounding(values: np.ndarray) -> np.ndarray:
    """For each value, the deviation of an error that its rounding can explain."""
    steps = 10.0 ** -np.array(_PLAIN_DIGITS)
    multiples = values[:, None] / steps
    shares = (np.abs(multiples - np.rint(multiples)) < 1e-6).mean(axis=0)
    step = steps[shares >= _ROUNDED_SHARE].max(initial=0)
    return np.full(len(values), _ROUNDING_LEEWAY * step / np.sqrt(12))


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


def find_ties(columns: Sequence[Column], values: np.ndarray) -> tuple[Tie, ...]:
    values = values[np.random.default_rng(0).permutation(len(values))[:_MOST_ROWS]]
    is_full = np.isfinite(values).mean(axis=0) >= _SOUND_SHARE
    inputs = [i for i, column in enumerate(columns) if column.kind is Kind.NUMBER and is_full[i]]
    values = values[np.isfinite(values[:, inputs]).all(axis=1)]
    inputs = [index for index in inputs if len(values) and np.ptp(values[:, index])]
    if len(inputs) < 2:
        return ()
    ties = list(_sums(values, inputs))
    # A computed column usually stands after those that it is computed from.
    for own in inputs[::-1] if len(inputs) <= _MOST_INPUTS else ():
        settled = {tie.input for tie in ties}
        others = [index for index in inputs if index != own and index not in settled]
        for tie in _candidates(values, own, others) if others and own not in settled else ():
            y = values[:, own]
            if (y - tie.expected(values)[0]).std() <= _allowed(y, _rounding(y)) * y.std():
                ties.append(tie)
                break
    return tuple(ties)

"""Columns that count rows. Most only name them, but a battery's cycles also wear it out."""

import re
from dataclasses import replace
from itertools import combinations

import numpy as np

from tfann.schema.encoding import Kind
from tfann.schema.profile import Profile, standardised
from tfann.schema.ranks import ranks

_COUNTER_WORD = re.compile(
    r"(^|[^a-z])(id|idx|index|no|nr|row|rownames?|unnamed: \d+)\.?$|^(id|row)[^a-z]|^[#№]$"
    r"|(sample|serial|run|record|test|case)[ _]?(number|num|#)$|^run$|编号|序号"
)
_NEVER_A_QUANTITY = re.compile(
    r"[^a-z]id$|^(id|idx|index|row|no|nr|[#№]|unnamed: \d+)\.?$|sample|serial|编号|序号"
    r"|^(run|test|case|record|specimen|obs|item|part)"
)
_SPECIMEN_WORD = re.compile(
    r"(^|[^a-z])(id|specimen|sample|subject|patient|animal|batch|lot|coupon|cell|unit|run|group)"
    r"[ _]?(no|nr|number|name|code|#)?\.?$|编号|样品|试样"
)
_MOST_ROWS, _MOST_INPUTS, _MOST_LEVELS, _MOST_PAIRED = 5000, 60, 30, 12
_ROWS_PER_TERM = 4
# It predicts if it explains this share of what the other inputs leave, this share of all, and
# more than chance would once in thousands of tables.
_LEAST_GAIN, _LEAST_SHARE, _LEAST_F = 0.2, 0.005, 8
_TWIN = 0.999  # a rank correlation at which another input says the same


def _in_words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()


def names_specimens(name: str) -> bool:
    """Whether a column of this name says which thing was measured."""
    return _SPECIMEN_WORD.search(_in_words(name)) is not None


def is_counter(profile: Profile) -> bool:
    name = _in_words(profile.column.name)
    values, column = profile.present, profile.column
    if not (
        column.kind is Kind.NUMBER
        and _COUNTER_WORD.search(name)
        and column.is_whole
        and len(values) > 2
    ):
        return False
    steps = np.diff(values)
    fills_its_range = len(np.unique(values)) == len(values) and np.ptp(values) < 4 * len(values)
    # A sorted "Reynolds No" or "cetane index" rises too, but not mostly by one.
    only_rises = (steps > 0).all() and _NEVER_A_QUANTITY.search(name)
    return bool(fills_its_range or only_rises or (steps == 1).mean() > 0.8)


def _is_sorted_by(target: Profile, counter: Profile, inputs: list[Profile]) -> bool:
    """Whether it numbers the rows in the target's order, perhaps within groups."""
    if len(np.unique(counter.values)) < len(counter.values):
        return False
    order = np.argsort(counter.values)
    order = order[~np.isnan(target.values[order])]
    steps = np.diff(target.values[order])
    if target.column.levels:
        return int(np.count_nonzero(steps)) < len(target.column.levels)
    borders = [np.diff(profile.values[order]) != 0 for profile in inputs if profile.column.levels]
    groupings = [np.zeros(len(steps), bool), *(own for own in borders if own.mean() < 0.2)]
    return any((steps[~own] >= 0).all() or (steps[~own] <= 0).all() for own in groupings)


def _curves(x: np.ndarray) -> np.ndarray:
    """Each column, and its bends at the quartiles."""
    return np.hstack(
        [x, *((x - knot).clip(0) for knot in np.quantile(x, [0.25, 0.5, 0.75], axis=0))]
    )


def _levels(profile: Profile) -> np.ndarray:
    counts = np.bincount(profile.present.astype(int))
    return (profile.values[:, None] == np.argsort(-counts)[:_MOST_LEVELS]).astype(float)


def _unexplained(terms: np.ndarray, y: np.ndarray) -> tuple[float, int]:
    """The sum of squares that a linear fit leaves, and its degrees of freedom."""
    coefficients, _, rank, _ = np.linalg.lstsq(terms, y, rcond=1e-8)
    return float(((y - terms @ coefficients) ** 2).sum()), len(y) - int(rank)


def _terms(inputs: list[Profile], rows: int) -> np.ndarray:
    """As rich a model of the other inputs as the rows can bear."""
    x = standardised([p for p in inputs if not p.column.levels][:_MOST_INPUTS], rows)
    levels = [_levels(p) for p in inputs if p.column.levels][:_MOST_PAIRED]
    plain = np.hstack([np.ones((rows, 1)), *levels])
    pairs = [
        x[:, [a]] * x[:, [b]] for a, b in combinations(range(min(x.shape[1], _MOST_PAIRED)), 2)
    ]
    for terms in (np.hstack([plain, _curves(x), *pairs]), np.hstack([plain, x, x**2])):
        if _ROWS_PER_TERM * terms.shape[1] <= rows:
            return terms
    return np.hstack([plain, x])


def _numbers_the_target(counter: Profile, target: Profile, left: float) -> bool:
    """For rows in the target's order: it may have been sorted, or rise as cleanly as a law.

    `left` is the share of its variance that the other inputs leave.
    """
    is_a_name = _NEVER_A_QUANTITY.search(_in_words(counter.column.name)) is not None
    return is_a_name or bool(target.column.levels) or left < 0.5


def predicts(counter: Profile, target: Profile, inputs: list[Profile]) -> bool:
    """Whether the target follows the counter in a way that the other `inputs` do not explain."""
    if counter.column.name.startswith("Unnamed: "):
        return False  # a file's row numbers start again in the next file
    is_sorted = _is_sorted_by(target, counter, inputs)
    rows = np.flatnonzero(~np.isnan(target.values) & ~np.isnan(counter.values))
    rows = rows[:: len(rows) // _MOST_ROWS + 1]
    counter, target, *inputs = (
        replace(p, values=p.values[rows]) for p in (counter, target, *inputs)
    )
    counts = standardised([counter], len(rows))
    numbers = standardised([p for p in inputs if not p.column.levels][:_MOST_INPUTS], len(rows))
    if not counts.size or any(abs(ranks(counts[:, 0]) @ ranks(x)) > _TWIN for x in numbers.T):
        return False
    y = _levels(target) if target.column.levels else standardised([target], len(rows))
    terms, curves = _terms(inputs, len(rows)), _curves(counts)
    if _ROWS_PER_TERM * curves.shape[1] > len(rows):
        curves = counts
    before, free_before = _unexplained(terms, y)
    after, free = _unexplained(np.hstack([terms, curves]), y)
    gain, total = before - after, float(((y - y.mean(axis=0)) ** 2).sum())
    if not (gain > _LEAST_GAIN * before and gain > _LEAST_SHARE * total and free > 2):
        return False
    left = before / free_before / (total / (len(rows) - 1))
    is_leak = is_sorted and _numbers_the_target(counter, target, left)
    return not is_leak and gain * free > _LEAST_F * after * (free_before - free)

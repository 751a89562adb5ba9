"""Numbers that are no measurements: a logger's -999, an instrument's overload, an infinity."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfann.schema.cells import are_markers
from tfann.schema.ranks import ranks

LARGEST = 1e150  # squares of larger numbers overflow
_OVERLOADS = (9.9e37, 9.91e37, -9.9e37)  # what instruments that follow SCPI send
_FAR = 3  # ranges from the rest of its column
# A few cells are absurd past this many times the reach of all others: an input's may well be
# real, but would squeeze the others to nothing, and the missing indicator still tells them apart.
_ABSURD_INPUT, _ABSURD_TARGET = 100, 1e4
_ABSURD_SHARE, _MOST_CODES = 0.2, 20
_MEASURED = 8  # different values; a column with fewer may hold settings
_BEYOND_BELIEF = (1e4, 1e9)  # times the rest: for one or two different values, and for more
_CHANCE = 0.005
_DECADES = 1000  # a column whose middle values span this ratio is judged in logarithm
_OUTER_SHARE = 0.3  # of the rows, among which the other columns must place a real extreme
# From the rows in doubt to the other numeric columns (N, K), standardised and without gaps.
Witnesses = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class NoReadings:
    markers: tuple[float, ...]  # candidates that occur and mean no reading
    spare: tuple[float, ...]  # those that would, had they occurred
    absurd: tuple[float, ...]  # other values that cannot be measurements
    doubtful: tuple[float, ...]  # candidates that stand apart, and may be real all the same

    @property
    def remembered(self) -> tuple[float, ...]:
        return self.markers + self.absurd[:_MOST_CODES]


def is_far(values: Any, low: Any, high: Any) -> Any:
    """The one test of whether a cell is odd, beside others that run from `low` to `high`."""
    reach = _FAR * (high - low)
    return (values < low - reach) | (values > high + reach)


def far_from_the_rest(values: np.ndarray) -> np.ndarray:
    present = values[~np.isnan(values)]
    if len(present) < _MEASURED:
        return np.zeros(len(values), bool)
    edge = max(1, len(present) // 100)
    low, high = np.partition(present, [edge, -edge - 1])[[edge, -edge - 1]]
    return is_far(values, low, high) & (low < high)


def _absurd(values: np.ndarray, factor: float) -> np.ndarray:
    """The different values beyond a gap that dwarfs the spread of the rest."""
    if len(values) < _MEASURED:
        return values[:0]
    some = np.sort(values[:: len(values) // 5000 + 1])  # np.quantile is slow to start
    low, middle, high = np.interp([0.1, 0.5, 0.9], np.linspace(0, 1, len(some)), some)
    if low > 0 and min(high / middle, middle / low) ** 2 >= _DECADES:
        with np.errstate(over="ignore"):
            factor = max(factor, (middle / low) ** 4)
    distances = np.abs(values - middle)
    least = min(middle - low, high - middle) or max(middle - low, high - middle)
    if distances.max() <= factor * least:
        return values[:0]
    distances = np.sort(distances)
    start = int((1 - _ABSURD_SHARE) * len(values))
    tail = distances[start - 1 :]
    for cut in start + np.flatnonzero((tail[1:] > factor * tail[:-1]) & (tail[:-1] > 0)):
        if len(np.unique(distances[:cut])) >= _MEASURED / 2:
            return np.unique(values[np.abs(values - middle) >= distances[cut]])
    return values[:0]


def _is_a_code(value: float) -> bool:
    """All nines, or the end of an integer's range, perhaps scaled."""
    digits = int(np.format_float_positional(abs(value)).replace(".", ""))
    return digits >= 999 and (
        set(str(digits)) == {"9"} or 1 in (digits.bit_count(), (digits + 1).bit_count())
    )


def _are_expected(values: np.ndarray, at: np.ndarray, others: np.ndarray) -> bool:
    """A failed reading strikes any row. A real extreme is where the other columns place one."""
    from scipy.special import gammaincc

    rest, terms = ~at & ~np.isnan(values), np.column_stack([np.ones(len(others)), others])
    weights = np.linalg.lstsq(terms[rest], ranks(values[rest]))[0]
    outward = np.sign(values[at][0] - np.median(values[rest])) * terms @ weights
    beyond = rest.sum() - np.searchsorted(np.sort(outward[rest]), outward[at])
    shares = (beyond + 1) / (rest.sum() + 1)
    chance = gammaincc(len(shares), -np.log(shares).sum())  # by Fisher's method
    return bool(shares.mean() < _OUTER_SHARE and chance < _CHANCE)


def _are_real(values: np.ndarray, far: np.ndarray, is_target: bool, others: np.ndarray) -> bool:
    at = np.isin(values, far)
    ratio = _BEYOND_BELIEF[len(far) > 2]
    if np.abs(far).min() > ratio * np.nanmax(np.abs(values[~at])) or all(map(_is_a_code, far)):
        return False
    if is_target and len(far) > 2:
        return True
    is_apart = (np.abs(others[at]) >= _FAR).all(axis=0)
    is_one_code = len(far) == 1 < at.sum()  # one failure may put a code in every channel
    return (is_apart.any() and not is_one_code) or _are_expected(values, at, others[:, ~is_apart])


def _is_a_marker(values: np.ndarray, candidate: float, rest: np.ndarray, others: Witnesses) -> bool:
    """For one that occurs, and is far from the `rest` or its only negative number."""
    at, (levels, counts) = are_markers(values, [candidate]), np.unique(rest, return_counts=True)
    low, high = levels[[0, -1]]
    if abs(candidate) in _OVERLOADS:
        return True
    if len(levels) < _MEASURED:
        counts = np.append(counts, at.sum())
        is_a_setting = len(levels) == 1 or 2 < counts.max() <= 2 * counts.min()
        if is_a_setting or not is_far(candidate, low, high):
            return False
    elif not 0 <= low - candidate <= high - low:
        return True
    elif low - candidate <= np.ptp(levels[:_MEASURED]):  # no further than they are from each other
        return False
    return not _are_expected(values, at, others(at))


def no_readings(
    values: np.ndarray, candidates: tuple[float, ...], is_target: bool, others: Witnesses
) -> NoReadings:
    present = values[~np.isnan(values)]
    is_candidate = are_markers(present, candidates + _OVERLOADS)
    if not candidates or is_candidate.all():
        return NoReadings((), (), (), ())
    rest, met = present[~is_candidate], present[is_candidate]
    absurd = _absurd(rest, _ABSURD_TARGET if is_target else _ABSURD_INPUT)
    if len(absurd) and _are_real(values, absurd, is_target, others(np.isin(values, absurd))):
        absurd = absurd[:0]
    rest = rest[~np.isin(rest, absurd)] if len(absurd) else rest
    low, high = rest.min(), rest.max()
    markers, unmet, doubtful = list[float](), list[float](), list[float]()
    for candidate in dict.fromkeys(candidates + _OVERLOADS):
        if not are_markers(met, [candidate]).any():
            unmet.append(candidate)
        elif is_far(candidate, low, high) or candidate < 0 <= low:
            is_marker = _is_a_marker(values, candidate, rest, others)
            (markers if is_marker else doubtful).append(candidate)
    low, high = min([low, *doubtful]), max([high, *doubtful])
    spare = [candidate for candidate in unmet if is_far(candidate, low, high)]
    return NoReadings(tuple(markers), tuple(spare), tuple(absurd.tolist()), tuple(doubtful))

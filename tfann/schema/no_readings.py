"""Numbers that are no measurements: a logger's -999, an instrument's overload, an infinity."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tfann.schema.cells import are_markers

LARGEST = 1e150  # squares of larger numbers overflow
_OVERLOADS = (9.9e37, 9.91e37, -9.9e37)  # what instruments that follow SCPI send
_FAR = 3  # ranges from the rest of its column
# A few cells are absurd past this many times the reach of all others: an input's may well be
# real, but would squeeze the others to nothing, and the missing indicator still tells them apart.
_ABSURD_INPUT, _ABSURD_TARGET = 100, 1e4
_ABSURD_SHARE, _LEAST_SANE, _MOST_CODES = 0.2, 8, 20
_BEYOND_BELIEF = (1e4, 1e9)  # times the rest: for one or two different values, and for more
_CHANCE = 0.005
_DECADES = 1000  # a column whose middle values span this ratio is judged in logarithm
_FLOOR_RANK, _FLOOR_SCORE = 0.3, 3  # a mean rank this low, by this many standard errors
_NEIGHBOURS = 5
# From the rows in doubt to the other numeric columns (N, K), standardised and without gaps.
Witnesses = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class NoReadings:
    markers: tuple[float, ...]  # candidates that occur and mean no reading
    spare: tuple[float, ...]  # those that would, had they occurred
    absurd: tuple[float, ...]  # other values that cannot be measurements

    @property
    def remembered(self) -> tuple[float, ...]:
        return self.markers + self.absurd[:_MOST_CODES]


def _absurd(values: np.ndarray, factor: float) -> np.ndarray:
    """The different values beyond a gap that dwarfs the spread of the rest."""
    if len(values) < _LEAST_SANE:
        return values[:0]
    some = np.sort(values[:: len(values) // 5000 + 1])  # np.quantile is slow to start
    low, middle, high = np.interp([0.1, 0.5, 0.9], np.linspace(0, 1, len(some)), some)
    if low > 0 and min(high / middle, middle / low) ** 2 >= _DECADES:
        factor = max(factor, (middle / low) ** 4)
    distances = np.abs(values - middle)
    least = min(middle - low, high - middle) or max(middle - low, high - middle)
    if distances.max() <= factor * least:
        return values[:0]
    distances = np.sort(distances)
    start = int((1 - _ABSURD_SHARE) * len(values))
    tail = distances[start - 1 :]
    for cut in start + np.flatnonzero((tail[1:] > factor * tail[:-1]) & (tail[:-1] > 0)):
        if len(np.unique(distances[:cut])) >= _LEAST_SANE / 2:
            return np.unique(values[np.abs(values - middle) >= distances[cut]])
    return values[:0]


def _is_a_code(value: float) -> bool:
    """All nines, or the end of an integer's range, perhaps scaled."""
    digits = int(np.format_float_positional(abs(value)).replace(".", ""))
    return digits >= 999 and (
        set(str(digits)) == {"9"} or 1 in (digits.bit_count(), (digits + 1).bit_count())
    )


def _are_real(values: np.ndarray, far: np.ndarray, is_target: bool, others: np.ndarray) -> bool:
    """A failed reading strikes any row, mostly with one code. A real extreme shows elsewhere."""
    at = np.isin(values, far)
    ratio = _BEYOND_BELIEF[len(far) > 2]
    if np.abs(far).min() > ratio * np.nanmax(np.abs(values[~at])) or all(map(_is_a_code, far)):
        return False
    if is_target and len(far) > 2:
        return True
    own, rest = others[at], others[~at]
    is_apart = (np.abs(own) >= _FAR).all(axis=0)
    if len(far) == 1 < len(own):  # one failure may put a code in every channel
        own, rest, is_apart = own[:, ~is_apart], rest[:, ~is_apart], is_apart[:0]
    beyond = np.minimum(
        (rest >= own.min(axis=0)).sum(axis=0), (rest <= own.max(axis=0)).sum(axis=0)
    )
    chances = 2 * own.shape[1] * ((beyond + 1) / (len(rest) + 1)) ** len(own)
    return bool(is_apart.any() or (chances < _CHANCE).any())


def _is_a_floor(values: np.ndarray, marker: float, others: Witnesses) -> bool:
    """Whether a negative number below positive ones is where they are cut off, and so is real."""
    at, rest = are_markers(values, [marker]), values >= 0
    lowest = np.unique(values[rest])[:_NEIGHBOURS]
    if lowest[0] - marker <= np.ptp(lowest):  # no further off than they are from each other
        return True
    # A failed reading strikes any row; a floor, those that the other columns say should be low.
    x = others(at)
    if not x.shape[1]:
        return False
    x = np.column_stack(
        [np.ones(len(x)), x, x**2] if 10 * x.shape[1] < rest.sum() else [np.ones(len(x)), x]
    )
    expected = x @ np.linalg.solve(
        x[rest].T @ x[rest] + 1e-3 * np.eye(x.shape[1]), x[rest].T @ values[rest]
    )
    rank = np.mean(np.searchsorted(np.sort(expected[rest]), expected[at])) / rest.sum()
    return bool(rank < _FLOOR_RANK and (0.5 - rank) * np.sqrt(12 * at.sum()) > _FLOOR_SCORE)


def no_readings(
    values: np.ndarray,
    candidates: tuple[float, ...],
    is_target: bool,
    others: Witnesses,
) -> NoReadings:
    present = values[~np.isnan(values)]
    rest = present[~are_markers(present, candidates + _OVERLOADS)]
    if not candidates or not len(rest):
        return NoReadings((), (), ())
    occurs = len(rest) < len(present)
    absurd = _absurd(rest, _ABSURD_TARGET if is_target else _ABSURD_INPUT)
    if len(absurd) and _are_real(values, absurd, is_target, others(np.isin(values, absurd))):
        absurd = absurd[:0]
    rest = rest[~np.isin(rest, absurd)] if len(absurd) else rest
    low, high = rest.min(), rest.max()
    span = (high - low) or abs(high)
    markers, spare, floor = [], [], None
    for marker in dict.fromkeys(candidates + _OVERLOADS):
        is_far = marker < low - _FAR * span or marker > high + _FAR * span
        if not is_far and not marker < 0 <= low:
            continue
        if not occurs or not are_markers(present, [marker]).any():
            spare.append(marker)
        elif marker < low - span or is_far or not _is_a_floor(values, marker, others):
            markers.append(marker)
        else:
            floor = marker
    if floor is not None:  # negative numbers are real here, so only distance tells a marker
        spare = [marker for marker in spare if marker > 0 or marker < floor - _FAR * span]
    return NoReadings(tuple(markers), tuple(spare), tuple(absurd.tolist()))


def far_from_the_rest(values: np.ndarray) -> np.ndarray:
    present = values[~np.isnan(values)]
    if len(present) < 10:
        return np.zeros(len(values), bool)
    edge = max(1, len(present) // 100)
    low, high = np.partition(present, [edge, -edge - 1])[[edge, -edge - 1]]
    reach = _FAR * (high - low) or np.inf
    return (values < low - reach) | (values > high + reach)

"""What the inputs may be: ranges, levels, whole or listed numbers, ties and pairings.

A search moves in shares: 0 to 1 across a number's range, and a category's code.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from tfann.design.goal import Goal, Limit
from tfann.errors import TfannError
from tfann.model.pairings import Pairing, Pairings, Setting
from tfann.model.ties import HELD, Tie, Ties
from tfann.schema.encoding import Column, Schema
from tfann.tables.dates import DAY
from tfann.text import listed

_ROUNDED = 0.05  # of a range
_FARTHEST = 1e12  # times the data's size; beyond it, a float has few digits left for the data
_FAR = 10  # ranges, as far as a computed input may follow others
_PROBES = 1000  # points, among which each pair of allowed settings should occur
_INSIDE = 1e-3  # of the bounds' width: how far an end stays off a number that means no reading


def _markers(column: Column) -> tuple[float, ...]:
    return column.markers + column.spare_markers


def _room_for_parts(tie: Tie, ends: np.ndarray, is_beyond: np.ndarray) -> tuple[float, float]:
    """How far down and up a sum's other parts must go, for some to reach their new ends."""
    (lows, highs), total = ends[:, tie.inputs], tie.numerator[-1]
    widest = (highs - lows)[is_beyond[tie.inputs]].max()
    return max(lows.sum() + widest - total, 0), max(total - highs.sum() + widest, 0)


def _within(limit: Limit, least: float, most: float) -> np.ndarray:
    """Its part in the training range, or all of it if it has none."""
    values = limit.values
    if limit.is_range:
        return values if values[0] >= most or values[1] <= least else values.clip(least, most)
    is_inside = (values >= least) & (values <= most)
    return values[is_inside] if is_inside.any() else values


def _whole_units(columns: Sequence[Column], most: float) -> tuple[np.ndarray, np.ndarray]:
    """Which inputs come in whole units, and those: days, for dates that had no time of day."""
    is_daily = np.array([column.is_daily for column in columns])
    is_whole = np.array([c.is_whole and c.high - c.low <= most for c in columns])
    return is_whole | (is_daily & (most > 0)), np.where(is_daily, DAY, 1.0)


class Space:
    def __init__(
        self,
        schema: Schema,
        ties: Sequence[Tie],
        pairings: Sequence[Pairing],
        goal: Goal,
        most_whole: float,
    ) -> None:
        """An input that was always whole stays so, if its range is at most `most_whole`."""
        columns = self.columns = schema.inputs
        self.ties, self._trained = Ties(ties, columns), schema.ranges
        self.levels = {i: np.arange(len(c.levels)) for i, c in enumerate(columns) if c.levels}
        self.choices: dict[int, np.ndarray] = {}  # of numbers that have only some values
        self.lows, self.highs = self._ends(goal)
        self.options = self.levels | self.choices
        self.is_listed = np.isin(range(len(columns)), list(self.choices))
        self.is_category = np.isin(range(len(columns)), list(self.levels))
        self.is_beyond = (self.lows < self._trained[0]) | (self.highs > self._trained[1])
        self.is_free = ~self.is_category & (self.highs > self.lows)
        self.is_whole, self._units = _whole_units(columns, most_whole)
        least = np.ceil(self.lows / self._units) * self._units
        most = np.floor(self.highs / self._units) * self._units
        self.is_whole &= self.is_free & ~self.is_listed & (most >= least)
        self.lows, self.highs = np.where(self.is_whole, [least, most], [self.lows, self.highs])
        self.is_free &= self.highs > self.lows
        # Values that are all fixed, as from a row of the table, may miss a tie by their rounding.
        is_loose = np.abs(self.ties.gaps(self.lows[None])[0]) <= _ROUNDED
        pairs = zip(ties, is_loose, strict=True)
        self.ties = Ties(
            [t for t, loose in pairs if self.is_free[t.inputs].any() or not loose], columns
        )
        self._logged = [index for index, column in enumerate(columns) if column.log]
        self._offsets = np.array([columns[index].offset for index in self._logged])
        low, high = self._linear(np.array([self.lows, self.highs]))
        self._origin = np.where(self.is_category, 0, low)
        self._span = np.where(self.is_free, high - low, 1)
        kept = [own for own in pairings if own.second.value is not None]
        self._pins = Pairings([own for own in kept if own.is_always and self._allows(own.second)])
        self.kept = Pairings(self._not_overruled(kept) if goal.limits and kept else kept)

    def _allows(self, setting: Setting) -> bool:
        index, value = setting.input, setting.value
        allowed = self.options.get(index)
        return (
            self.lows[index] <= value <= self.highs[index] if allowed is None else value in allowed
        )

    def _not_overruled(self, pairings: list[Pairing]) -> list[Pairing]:
        """Without those of two inputs whose bounds and fixed values leave no way to keep them."""
        values = self.repaired(self.values(self.anywhere(_PROBES, np.random.default_rng(0))))
        broken = defaultdict[frozenset[int], np.ndarray](lambda: np.zeros(_PROBES, bool))
        for pairing, rows in zip(pairings, Pairings(pairings).are_broken(values).T, strict=True):
            broken[pairing.inputs] |= rows
        return [pairing for pairing in pairings if not broken[pairing.inputs].all()]

    def _ends(self, goal: Goal) -> np.ndarray:
        ends, trained = self._trained.copy(), self._trained
        for limit in goal.limits:
            index, column = limit.input, self.columns[limit.input]
            allowed = limit.values if goal.extrapolates else _within(limit, *trained[:, index])
            if index in self.levels:
                self.levels[index] = limit.values.astype(int)
                continue
            ends[:, index] = allowed[[0, -1]]
            if not limit.is_range:
                self.choices[index] = allowed
            sizes = np.array([ends[:, index], trained[:, index]])
            asked, known = np.abs(np.log(sizes + column.offset) if column.log else sizes).max(
                axis=1
            )
            if asked > _FARTHEST * max(known, 1):
                raise TfannError(
                    f"{limit.text} reaches so far that the data is a mere point beside it. Give "
                    "values that could be set, or leave an end out."
                )
            is_marker = np.isin(ends[:, index], _markers(column))
            if np.isin(allowed, _markers(column)).any() and not (
                limit.is_range and np.ptp(allowed)
            ):
                raise TfannError(
                    f"{limit.text} means no reading to this model. Give another value, or train "
                    "with `no_reading: []`."
                )
            ends[:, index] += is_marker * np.array([1, -1]) * _INSIDE * np.ptp(ends[:, index])
        is_beyond = (ends[0] < trained[0]) | (ends[1] > trained[1])
        limited = {limit.input for limit in goal.limits}
        for tie in (tie for tie in self.ties.ties if is_beyond[tie.inputs].any()):
            room = _room_for_parts(tie, ends, is_beyond) if tie.is_sum else None
            for index in set(tie.inputs if tie.is_sum else [tie.input]) - limited:
                column = self.columns[index]
                down, up = room or [_FAR * (column.high - column.low)] * 2
                floor = column.low / _FAR if column.log or tie.is_log else 0
                ends[0, index] = max(column.low - down, floor if column.low >= 0 else -np.inf)
                ends[1, index] = column.high + up
        return ends

    def _linear(self, values: np.ndarray) -> np.ndarray:
        values = values.copy()
        values[:, self._logged] = np.log(values[:, self._logged] + self._offsets)
        return values

    def shares(self, values: np.ndarray) -> np.ndarray:
        return (self._linear(values) - self._origin) / self._span

    def values(self, shares: np.ndarray) -> np.ndarray:
        values = shares * self._span + self._origin
        values[:, self._logged] = np.exp(values[:, self._logged]) - self._offsets
        return values

    def anywhere(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Shares (count, inputs), before any repair."""
        shares = rng.random((count, len(self.columns)))
        for index, codes in self.levels.items():
            shares[:, index] = rng.choice(codes, count)
        return shares

    def contains(self, values: np.ndarray) -> np.ndarray:
        is_inside = (self.is_category | ((values >= self.lows) & (values <= self.highs))).all(
            axis=1
        )
        for index, allowed in self.options.items():
            is_inside &= np.isin(values[:, index], allowed)
        return is_inside

    def is_movable(self, values: np.ndarray) -> np.ndarray:
        """(N, inputs): the numbers that may take any value nearby."""
        is_movable = np.tile(self.is_free & ~self.is_listed, (len(values), 1))
        is_movable[self._pins.pinned(values)[:2]] = False
        return is_movable

    def room(self, values: np.ndarray) -> np.ndarray:
        """(N, 0 or 1): below 0 where a pairing is broken."""
        if not self.kept.pairings:
            return np.empty((len(values), 0))
        broken = self.kept.are_broken(values).sum(axis=1, keepdims=True)
        return np.where(broken, -broken, 1.0)

    def repaired(self, values: np.ndarray) -> np.ndarray:
        """The nearest that are allowed, and keep the ties and pairings if they can."""
        values = values.clip(self.lows, self.highs)
        for index, allowed in self.choices.items():
            values[:, index] = allowed[
                np.searchsorted(allowed[:-1] + np.diff(allowed) / 2, values[:, index])
            ]
        rows, inputs, pinned = self._pins.pinned(values)
        values[rows, inputs] = pinned
        if not self.ties.ties and not self.is_whole.any():
            return values
        return self._settled(values, self.is_movable(values))

    def _settled(self, values: np.ndarray, is_movable: np.ndarray) -> np.ndarray:
        ties, ends, is_whole = self.ties, (self.lows, self.highs), self.is_whole
        values = ties.settled(values, *ends, is_movable)
        if not is_whole.any():
            return values
        takes_rest = ~is_whole
        for tie in ties.ties:
            takes_rest[tie.input] |= not tie.is_sum or is_whole[tie.inputs].all()
        values = np.where(takes_rest, values, np.rint(values / self._units) * self._units)
        for index in np.flatnonzero(is_whole & self.is_beyond):
            values[:, index] -= np.isin(values[:, index], _markers(self.columns[index]))
        values = ties.settled(values, *ends, is_movable & takes_rest)
        is_near = np.isclose(values, np.rint(values), rtol=0)
        return np.where(is_whole & is_near, np.rint(values), values)

    def refuse_broken_ties(self, values: np.ndarray, goal: Goal) -> None:
        """`values` are the best that a search found."""
        for tie, gap in zip(self.ties.ties, self.ties.gaps(values)[0], strict=True):
            if not abs(gap) <= HELD:
                given = listed(own.text for own in goal.limits if own.input in tie.inputs)
                raise TfannError(
                    f"{tie.text(self.columns)} in the data, which conflicts with {given} and the "
                    "ranges of the others. Change those values, or give the others bounds."
                )

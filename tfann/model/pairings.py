"""Settings of two inputs that always or never stood together, as no additive and none of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, compress

import numpy as np

from tfann.notes import Severity, note
from tfann.schema.encoding import Column, Kind
from tfann.schema.folds import row_hashes
from tfann.text import listed, shown

_FEW_SETTINGS, _MOST_LEVELS, _MOST_INPUTS = 6, 50, 60
_MOST_UNTRIED = 0.25  # of two inputs' pairs; a design with centre points leaves more
_BY_CHANCE = 0.01  # the most, for all the levels or pairs that might have shown it
_LARGEST = float(np.finfo(float).max)


@dataclass(frozen=True)
class Setting:
    """One value of an input, which stands for all from `low` to `high`. None is a blank."""

    input: int
    value: float | None
    low: float = 0.0
    high: float = 0.0

    @staticmethod
    def exactly(index: int, value: float) -> "Setting":
        return Setting(index, None) if np.isnan(value) else Setting(index, value, value, value)

    def text(self, columns: Sequence[Column]) -> str:
        column = columns[self.input]
        if self.value is None:
            return f"a blank {column.name}"
        text = column.show(self.value)
        return f"{column.name} = {shown(text) if column.levels else text}"


class _Settings:
    def __init__(self, settings: Sequence[Setting]) -> None:
        self.inputs = np.array([setting.input for setting in settings], int)
        self._are_blank = np.array([setting.value is None for setting in settings], bool)
        self.lows, self._highs = np.reshape([[s.low, s.high] for s in settings], (-1, 2)).T

    def hold(self, values: np.ndarray) -> np.ndarray:
        """(N, settings)."""
        own = values[:, self.inputs]
        return np.where(self._are_blank, np.isnan(own), (own >= self.lows) & (own <= self._highs))


@dataclass(frozen=True)
class Pairing:
    first: Setting
    second: Setting
    is_always: bool  # the first had the second in every row, or else in none

    @property
    def inputs(self) -> frozenset[int]:
        return frozenset([self.first.input, self.second.input])

    def text(self, columns: Sequence[Column]) -> str:
        word = "always" if self.is_always else "never"
        return f"{self.first.text(columns)} {word} went with {self.second.text(columns)}"


class Pairings:
    """P of them, for N rows at once."""

    def __init__(self, pairings: Sequence[Pairing]) -> None:
        self.pairings = pairings
        self._is_always = np.array([pairing.is_always for pairing in pairings], bool)
        self._firsts = _Settings([pairing.first for pairing in pairings])
        self._seconds = _Settings([pairing.second for pairing in pairings])

    def are_broken(self, values: np.ndarray) -> np.ndarray:
        """(N, P)."""
        return self._firsts.hold(values) & (self._seconds.hold(values) != self._is_always)

    def pinned(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows, inputs and values of the cells that a level decides."""
        rows, places = np.nonzero(self._firsts.hold(values) & self._is_always)
        return rows, self._seconds.inputs[places], self._seconds.lows[places]

    def note_broken(self, columns: Sequence[Column], values: np.ndarray, noun: str) -> None:
        broken = compress(self.pairings, self.are_broken(values).sum(axis=0))
        if texts := listed((pairing.text(columns) for pairing in broken), 3):
            note(
                f"some of these {noun}s may be impossible. In the data, {texts}.", Severity.WARNING
            )


def _few_settings(index: int, column: Column, values: np.ndarray) -> list[Setting]:
    """Of an input that has few. A number between two of them counts as the nearer."""
    own = np.unique(values[~np.isnan(values)]).tolist()
    if not 2 <= len(own) <= (_MOST_LEVELS if column.levels else _FEW_SETTINGS):
        return []
    if column.kind is not Kind.NUMBER:
        return [Setting.exactly(index, value) for value in own]
    edges = [-_LARGEST, *(np.diff(own) / 2 + own[:-1]).tolist(), _LARGEST]
    return [Setting(index, value, edges[k], edges[k + 1]) for k, value in enumerate(own)]


def _always(levels: list[Setting], values: np.ndarray, is_new: np.ndarray) -> Iterator[Pairing]:
    """A repeat of a row shows nothing, except of an amount that is 0 or blank only there."""
    for level, is_own in zip(levels, _Settings(levels).hold(values).T, strict=True):
        first = values[is_own.argmax()]
        are_same = (values == first) | (np.isnan(values) & np.isnan(first))
        for other in np.flatnonzero(are_same[is_own].all(axis=0)).tolist():
            elsewhere = are_same[~is_own, other]
            is_nothing = not np.nan_to_num(first[other]) and not elsewhere.any()
            rows = (is_own & (is_new | is_nothing)).sum()
            chance = ((elsewhere.sum() + 1) / (len(elsewhere) + 2)) ** (rows - 1 + is_nothing)
            if other != level.input and rows > 1 and chance * len(levels) * len(first) < _BY_CHANCE:
                yield Pairing(level, Setting.exactly(other, float(first[other])), True)


def _never(first: list[Setting], second: list[Setting], counts: np.ndarray) -> Iterator[Pairing]:
    """`counts` are the rows of each pair."""
    untried = np.argwhere(counts == 0).tolist()
    is_designed = counts[counts > 0].min(initial=np.inf) >= max(counts.max() / 2, 2)
    if len(untried) <= _MOST_UNTRIED * counts.size:
        for a, b in untried:
            usual = min(counts[a].sum() / (len(second) - 1), counts[:, b].sum() / (len(first) - 1))
            if is_designed or np.exp(-usual) * counts.size < _BY_CHANCE:
                yield Pairing(first[a], second[b], False)


def find_pairings(columns: Sequence[Column], values: np.ndarray) -> tuple[Pairing, ...]:
    few = [_few_settings(index, column, values[:, index]) for index, column in enumerate(columns)]
    few = [settings for settings in few if settings][:_MOST_INPUTS]
    if not few:
        return ()
    is_new, found = np.zeros(len(values), bool), list[Pairing]()
    is_new[np.unique(row_hashes(values), return_index=True)[1]] = True
    for settings in few:
        is_flag = [setting.value for setting in settings] == [0, 1]
        if is_flag or columns[settings[0].input].levels:
            found += _always(settings, values, is_new)
    known = {pairing.inputs for pairing in found}
    holds = [_Settings(settings).hold(values).astype(np.float32) for settings in few]
    for a, b in combinations(range(len(few)), 2):
        if frozenset([few[a][0].input, few[b][0].input]) not in known:
            found += _never(few[a], few[b], holds[a].T @ holds[b])
    return tuple(found)

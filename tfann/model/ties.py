"""Exact relations among the inputs, such as a mixture's sum, and moving rows onto them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tfann.schema.encoding import RANGE_DIGITS, Column
from tfann.text import number

HELD = 1e-7  # of a range: the gap within which a tie holds
_SETTLED, _MOST_ROUNDS = 1e-13, 30
_DAMPING = 1e-12
_ALL_DIGITS = 10  # any more are the noise of arithmetic


@dataclass(frozen=True)
class Tie:
    """One input as a ratio of two sums of others. Each sum's last weight is its constant."""

    input: int
    others: tuple[int, ...]
    numerator: tuple[float, ...]
    denominator: tuple[float, ...]
    is_log: bool = False  # it holds between the logarithms, so it is a product of powers

    @property
    def inputs(self) -> list[int]:
        return [*self.others, self.input]

    @property
    def is_sum(self) -> bool:
        """Whether all of its inputs are parts that add up to a constant."""
        weights = set(self.numerator[:-1]), set(self.denominator[:-1])
        return not self.is_log and weights == ({-1}, {0})

    def expected(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What the others make of the input (N,), and its slopes by them (N, others)."""
        given = values[:, self.others]
        above, below = np.array(self.numerator), np.array(self.denominator)
        with np.errstate(all="ignore"):
            terms = np.log(given) if self.is_log else given
            divisor = terms @ below[:-1] + below[-1]
            ratio = (terms @ above[:-1] + above[-1]) / divisor
            slopes = (above[:-1] - np.outer(ratio, below[:-1])) / divisor[:, None]
            if self.is_log:
                return np.exp(ratio), slopes * np.exp(ratio)[:, None] / given
        return ratio, slopes

    def text(self, columns: Sequence[Column]) -> str:
        own, *names = (columns[index].name for index in (self.input, *self.others))
        *weights, constant = self.numerator
        if self.is_log:
            powers = (
                name if number(w) == "1" else f"{name}^{number(w)}"
                for name, w in zip(names, weights, strict=True)
            )
            product = " * ".join([number(np.exp(constant)), *powers])
            return f"{own} = {product.removeprefix('1 * ')}"
        if any(self.denominator[:-1]):
            above, below = (_sum_text(names, own) for own in (self.numerator, self.denominator))
            return f"{own} = ({above}) / ({below})"
        if self.is_sum:
            return f"{' + '.join([*names, own])} = {number(constant, 6)}"
        return f"{own} = {_sum_text(names, self.numerator)}"


def _sum_text(names: list[str], weights: tuple[float, ...]) -> str:
    terms = [f"{number(w)}*{name}" for name, w in zip(names, weights, strict=False) if w]
    terms += [number(weights[-1])] if weights[-1] else []
    text = " + ".join(term.removeprefix("1*").replace("-1*", "-", 1) for term in terms)
    return text.replace("+ -", "- ")


class Ties:
    def __init__(self, ties: Sequence[Tie], columns: Sequence[Column]) -> None:
        self.ties, self._columns = ties, columns
        self._spans = np.array([column.high - column.low or 1.0 for column in columns])
        self.inputs = sorted({index for tie in ties for index in tie.inputs})

    def gaps(self, values: np.ndarray) -> np.ndarray:
        """(N, ties): how far each is from holding, in ranges of its input."""
        found = np.empty((len(values), len(self.ties)))
        for place, tie in enumerate(self.ties):
            gap = values[:, tie.input] - tie.expected(values)[0]
            found[:, place] = gap / self._spans[tie.input]
        return found

    def _slopes(self, values: np.ndarray) -> np.ndarray:
        """(N, ties, tied inputs): of the gaps, by moves in ranges."""
        found = np.zeros((len(values), len(self.ties), len(self.inputs)))
        for place, tie in enumerate(self.ties):
            slopes = np.column_stack([-tie.expected(values)[1], np.ones(len(values))])
            slopes *= self._spans[tie.inputs] / self._spans[tie.input]
            found[:, place, np.searchsorted(self.inputs, tie.inputs)] = slopes
        return np.nan_to_num(found, posinf=0, neginf=0)

    def settled(
        self, values: np.ndarray, lows: np.ndarray, highs: np.ndarray, is_free: np.ndarray
    ) -> np.ndarray:
        """Nearby rows in which they hold, as far as the free inputs can see to it in bounds.

        What is computed from others follows them, and the parts of a sum share what is left.
        `is_free` is for all rows, or for each.
        """
        if not self.ties:
            return values.copy()
        gives_way = np.zeros(len(self._columns), bool)
        for tie in self.ties:
            gives_way[tie.inputs if tie.is_sum else tie.input] = True
        values = self._projected(values, lows, highs, is_free & gives_way)
        if gives_way[self.inputs].all():
            return values
        return self._projected(values, lows, highs, is_free)

    def _projected(
        self, values: np.ndarray, lows: np.ndarray, highs: np.ndarray, is_free: np.ndarray
    ) -> np.ndarray:
        values, tied = values.copy(), self.inputs
        is_free = np.broadcast_to(is_free, values.shape)[:, tied]
        rows = np.flatnonzero(is_free.any(axis=1))
        low, high, spans = lows[tied], highs[tied], self._spans[tied]
        for _ in range(_MOST_ROUNDS):
            gaps = self.gaps(values[rows])
            is_open = (np.abs(gaps) > _SETTLED).any(axis=1) & np.isfinite(gaps).all(axis=1)
            rows, gaps = rows[is_open], gaps[is_open, :, None]
            if not len(rows):
                break
            now, slopes = (
                values[np.ix_(rows, tied)],
                self._slopes(values[rows]) * is_free[rows, None],
            )
            pull = -(slopes * gaps).sum(axis=1)
            slopes *= np.where(pull > 0, now < high, now > low)[:, None]
            normal = slopes @ slopes.swapaxes(1, 2)
            damping = _DAMPING * (1 + normal.max(axis=(1, 2), keepdims=True))
            normal += damping * np.eye(len(self.ties))
            step = (slopes * np.linalg.solve(normal, gaps)).sum(axis=1) * spans
            moved = np.where(is_free[rows], (now - step).clip(low, high), now)
            values[np.ix_(rows, tied)] = moved
            rows = rows[(moved != now).any(axis=1)]
        return values

    def rounded(
        self,
        values: np.ndarray,
        ends: tuple[np.ndarray, np.ndarray],
        is_free: np.ndarray,
        digits: int = RANGE_DIGITS,
    ) -> np.ndarray:
        """Values that one can type. Each tie's own input takes up the rounding of the others."""
        columns, is_free = self._columns, is_free.copy()
        values = self.settled(values, *ends, is_free)
        for index in np.flatnonzero(is_free).tolist():
            if all(tie.input != index for tie in self.ties):
                own = [columns[index].rounded(value, digits) for value in values[:, index]]
                values[:, index] = np.clip(own, ends[0][index], ends[1][index])
                is_free[index] = False
                if index in self.inputs:
                    values = self.settled(values, *ends, is_free)
        for index in np.flatnonzero(is_free).tolist():
            values[:, index] = [columns[index].rounded(v, _ALL_DIGITS) for v in values[:, index]]
        return values

"""Shapley contributions of the inputs to a prediction.

A walk starts at a made-up row, and gives its inputs the explained row's values, one at a time. An
input's contribution is the mean step that the prediction takes at its turn. Each walk is also
taken backwards, which leaves no error where inputs act alone or in pairs. In a round, each made-up
row is walked in an order of its own, and rounds go on until they agree.
"""

import time
from itertools import permutations

import numpy as np

from tfann.explain.additive import Additive
from tfann.model.fitted import Fitted
from tfann.model.typical import made_up_rows
from tfann.notes import announce

_ALL_ORDERS = 4  # up to so many inputs, every order is walked
_STANDARD_ERROR = 0.01  # of the largest contribution
_SECONDS_BETWEEN_LINES = 10
_MOST_TURNS, _MOST_ROUNDS = 400, 40  # of one made-up row's walks


def _orders(count: int, starts: int) -> np.ndarray:
    """(rounds, starts, inputs)"""
    if count <= _ALL_ORDERS:
        halves = np.array([own for own in permutations(range(count)) if own <= own[::-1]])
        return halves[np.add.outer(range(len(halves)), range(starts)) % len(halves)]
    rounds = int(np.clip(_MOST_TURNS // count, 2, _MOST_ROUNDS))
    # The ranks of perpendicular vectors differ more than random orders do, and so err less.
    together = min(rounds, count - 1)
    draws = np.random.default_rng(0).normal(size=(starts, rounds // together + 1, count, together))
    vectors = np.linalg.qr(draws - draws.mean(axis=2, keepdims=True))[0].swapaxes(2, 3)
    return vectors.reshape(starts, -1, count)[:, :rounds].swapaxes(0, 1).argsort()


class Shapley:
    def __init__(self, fitted: Fitted) -> None:
        count, self._additive = len(fitted.schema.inputs), Additive(fitted)
        self.background = made_up_rows(fitted)
        self.orders = _orders(count, len(self.background))
        self.tolerance = _STANDARD_ERROR if count > _ALL_ORDERS else 0.0
        self._starts = fitted.predict(self.background)
        # As along the walks, a row for which a formula has no value counts as an average one.
        average = fitted.schema.decode(np.zeros_like(self._starts))
        self._starts = np.where(np.isnan(self._starts), average, self._starts)
        self.baseline = self._starts.mean(axis=0)  # (O,)
        self._blocks = self._additive.blocks(len(self.background))
        self._terms = self._additive.terms(self.background[self._blocks[0]])  # all, if they fit

    def _walked(
        self, own: np.ndarray, end: np.ndarray, rows: slice, orders: np.ndarray
    ) -> np.ndarray:
        """(inputs, O): the sum of the steps from some made-up rows to the terms `own`, and back."""
        additive = self._additive
        theirs = additive.terms(self.background[rows]) if rows.start else self._terms
        turns = orders[:, :-1].T  # (inputs - 1, rows)
        sums, places = np.empty((len(turns), len(orders), own.shape[1])), np.arange(len(orders))
        now = start = additive.bias + theirs.sum(axis=1)
        for turn, inputs in enumerate(turns):  # in steps that fit the processor's cache
            now = np.add(now, own[inputs] - theirs[places, inputs], out=sums[turn])
        forth = additive.predictions(sums)
        np.subtract(start + additive.bias + own.sum(axis=0), sums, out=sums)  # the other inputs
        back = additive.predictions(sums)
        whole = (end - self._starts[rows])[None]
        steps = np.diff(forth - back, axis=0, prepend=-whole, append=whole)
        return np.take_along_axis(steps, orders.argsort().T[..., None], axis=0).sum(axis=1)

    def _of_row(self, values: np.ndarray, end: np.ndarray) -> np.ndarray:
        own, rounds = self._additive.terms(values[None])[0], []
        for orders in self.orders:
            steps = sum(self._walked(own, end, rows, orders[rows]) for rows in self._blocks)
            rounds.append(steps / (2 * len(orders)))
            mean = np.mean(rounds, axis=0)
            errors = np.std(rounds, axis=0) / np.sqrt(len(rounds) - 1 or 1)
            if len(rounds) > 1 and (errors < self.tolerance * np.abs(mean).max(axis=0)).all():
                break
        return mean

    def contributions(self, values: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """(N, inputs, O); NaN for a row that has no prediction."""
        found = np.full((*values.shape, predicted.shape[1]), np.nan)
        last_said = time.monotonic()
        for row in np.flatnonzero(np.isfinite(predicted).all(axis=1)):
            found[row] = self._of_row(values[row], predicted[row])
            if time.monotonic() - last_said > _SECONDS_BETWEEN_LINES:
                announce(f"Explained {row + 1:,} of {len(values):,} rows.")
                last_said = time.monotonic()
        return found

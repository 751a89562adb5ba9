"""Shapley contributions of the inputs to a prediction.

A walk starts at a made-up row, and gives its inputs the explained row's values, one at a time. An
input's contribution is the mean step that the prediction takes at its turn. Each walk is also
taken backwards, which leaves no error where inputs act alone or in pairs. Each made-up row has
orders of its own, so that what error is left averages out.
"""

from itertools import permutations

import numpy as np

from tfann.explain.additive import Additive
from tfann.model.fitted import Fitted
from tfann.model.typical import made_up_rows

_ALL_ORDERS = 4  # up to so many inputs, every order is walked


def _orders(count: int, starts: int) -> np.ndarray:
    """(starts, walks, inputs)."""
    if count <= _ALL_ORDERS:
        halves = [order for order in permutations(range(count)) if order <= order[::-1]]
        return np.tile(halves, (starts, 1, 1))
    rng = np.random.default_rng(0)
    return np.array([[rng.permutation(count)] for _ in range(starts)])


class Shapley:
    def __init__(self, fitted: Fitted) -> None:
        self._fitted, self._additive = fitted, Additive(fitted)
        self.background = made_up_rows(fitted)
        self.orders = _orders(len(fitted.schema.inputs), len(self.background))
        self._starts = fitted.predict(self.background)
        self.baseline = self._starts.mean(axis=0)  # (O,)

    def _walked(
        self, own: np.ndarray, end: np.ndarray, theirs: np.ndarray, rows: slice
    ) -> np.ndarray:
        """(inputs, O): the sum of the steps from some made-up rows, whose terms are `theirs`."""
        orders, bias = self.orders[rows], self._additive.bias
        moves = (own - theirs)[np.arange(len(orders))[:, None, None], orders[..., :-1]]
        for turn in range(1, moves.shape[2]):  # np.cumsum is slow along such an axis
            moves[:, :, turn] += moves[:, :, turn - 1]
        forth = self._additive.predictions(moves + (bias + theirs.sum(axis=1))[:, None, None])
        back = self._additive.predictions(bias + own.sum(axis=0) - moves)
        whole = np.broadcast_to(
            (end - self._starts[rows])[:, None, None], (*orders.shape[:2], 1, len(end))
        )
        steps = np.diff(forth - back, axis=2, prepend=-whole, append=whole)
        return np.take_along_axis(steps, orders.argsort()[..., None], axis=2).sum(axis=(0, 1))

    def contributions(self, values: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """(N, inputs, O); NaN for a row that has no prediction."""
        additive, (starts, walks, _) = self._additive, self.orders.shape
        usable = np.flatnonzero(np.isfinite(predicted).all(axis=1))
        found = np.full((*values.shape, predicted.shape[1]), np.nan)
        found[usable] = 0
        for block in additive.blocks(len(usable)):
            terms = additive.terms(values[usable[block]])
            for rows in additive.blocks(starts, walks):
                theirs = additive.terms(self.background[rows])
                for row, own in zip(usable[block], terms, strict=True):
                    found[row] += self._walked(own, predicted[row], theirs, rows)
        return found / (2 * starts * walks)

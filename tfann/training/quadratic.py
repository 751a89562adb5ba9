"""The quadratic response surface: a baseline, which can be saved as a network if it wins."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tfann.model.network import Layer, Member, activate
from tfann.training.candidate import Linear
from tfann.training.loop import Result
from tfann.training.problem import Problem
from tfann.training.session import Session

_MOST_NUMBERS, _MOST_FEATURES = 15, 200  # with more, nobody would fit a response surface
_MOST_ROWS = 100_000  # its terms take up to nine times the table's memory
_SLOPES = np.array([-1.5, -0.9, -0.4, 0.4, 0.9, 1.5])  # of the softplus units that make a square


def _square() -> np.ndarray:
    """Those units' weights, and a bias, that give u² for u from -1 to 1."""
    u = np.linspace(-1, 1, 41)
    units = activate("softplus", np.outer(u, _SLOPES))
    return np.linalg.lstsq(np.column_stack([units, np.ones(len(u))]), u**2)[0]


class Quadratic:
    name, place = "quadratic", "CPU"

    def __init__(self, problem: Problem) -> None:
        self._numbers = problem.schema.smooth_features
        x = problem.data.x[:, self._numbers]
        self._center, self._scale = x.mean(axis=0), np.where(np.ptp(x, axis=0), x.std(axis=0), 1)
        self._reach = np.abs(x - self._center).max(axis=0) / self._scale
        self._pairs = np.triu_indices(len(self._numbers))
        data = replace(problem.data, x=self.terms(problem.data.x))
        self.linear = Linear(replace(problem, data=data))  # on the terms

    @staticmethod
    def suits(problem: Problem) -> bool:
        rows, features = problem.data.x.shape
        is_small = rows <= _MOST_ROWS and features <= _MOST_FEATURES
        numbers = len(problem.schema.smooth_features)
        return is_small and 0 < numbers <= _MOST_NUMBERS and not problem.schema.classes

    def terms(self, x: np.ndarray) -> np.ndarray:
        standard, (first, second) = (x[:, self._numbers] - self._center) / self._scale, self._pairs
        return np.hstack([x, standard[:, first] * standard[:, second]])

    def fit(self, folds: Sequence[int], session: Session, rival: float = math.inf) -> Result:
        return self.linear.fit(folds, session)

    def refit(self, result: Result, session: Session) -> Result:
        return self.linear.refit(result, session)

    def held_outputs(self, result: Result) -> np.ndarray:
        return self.linear.held_outputs(result)

    def _curvature(self, weights: np.ndarray, features: int, placement: np.ndarray) -> Member:
        """One output's products of inputs, as a sum of squares along their principal axes."""
        matrix = np.zeros((len(self._numbers),) * 2)
        matrix[self._pairs] = weights / 2
        sizes, axes = np.linalg.eigh(matrix + matrix.T)
        reach, square = (self._reach @ np.abs(axes)).clip(1), _square()
        kernel = np.zeros((features, len(axes) * len(_SLOPES)))
        kernel[self._numbers] = np.kron(axes / reach / self._scale[:, None], _SLOPES)
        hidden = Layer(kernel, -self._center @ kernel[self._numbers], "softplus")
        last = np.outer(np.kron(sizes * reach**2, square[:-1]), placement)
        return Member((hidden, Layer(last, square[-1] * (sizes @ reach**2) * placement, "linear")))

    def members(self, result: Result) -> list[list[Member]]:
        copies = []
        for kernel, bias in zip(result.state["kernel"], result.state["bias"], strict=True):
            plane, products = np.split(kernel, [len(kernel) - len(self._pairs[0])])
            outputs = zip(products.T, np.eye(len(bias)), strict=True)
            curvatures = [self._curvature(weights, len(plane), unit) for weights, unit in outputs]
            copies.append([Member((Layer(plane, bias, "linear"),)), *curvatures])
        return copies

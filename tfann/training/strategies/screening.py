"""A small network on the few inputs that matter, where a table has many that do not."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from tfann.model.network import Layer, Member
from tfann.training.loop import Result
from tfann.training.problem import ALL_ROWS, Problem
from tfann.training.session import Session
from tfann.training.strategies.candidate import Stepwise

MOST_CHOSEN = 15
_MOST_CELLS, _LEAST_ROWS = 2_000_000, 500
_ROWS_PER_TERM = 3
_CURVE_COST = 5  # what chance gains by a square and a cube, in units of the noise's variance
_REACH = 3  # deviations, so that one outlier cannot make an input look useful


def _orthonormal_powers(x: np.ndarray) -> np.ndarray:
    """(3, N, F): each feature, its square and its cube, less what the lower powers explain."""
    x = ((x - x.mean(axis=0)) / x.std(axis=0).clip(1e-12)).clip(-_REACH, _REACH)
    terms: list[np.ndarray] = []
    for power in (x, x * x, x * x * x):
        power = power - power.mean(axis=0)
        for lower in terms:
            power -= lower * (lower * power).sum(axis=0)
        lengths = np.linalg.norm(power, axis=0)
        terms.append(power / np.where(lengths > 1e-6, lengths, np.inf))
    return np.array(terms)


def useful_features(problem: Problem, fold: int, output: int) -> list[int]:
    """Picked one by one on the fold's training rows, while the best beats the luckiest of noise."""
    count, rows = problem.data.x.shape[1], problem.train_rows(fold)
    rows = rows[problem.cell_weights[rows, output] > 0]
    rows = problem.at_most(rows, max(_MOST_CELLS // count, _LEAST_ROWS), fold)
    if len(rows) < 2:
        return []
    powers, y = _orthonormal_powers(problem.data.x[rows].astype(float)), problem.y[rows, output]
    chosen, residual, terms = list[int](), y - y.mean(), 1
    while len(chosen) < MOST_CHOSEN and _ROWS_PER_TERM * terms < len(rows) and residual.any():
        gains = (residual @ powers) ** 2 * (len(rows) - terms) / (residual @ residual)
        merits = np.maximum(gains[0], gains.sum(axis=0) - _CURVE_COST)
        merits[chosen] = 0
        if merits.max() < 2 * math.log(count):
            break
        chosen.append(int(merits.argmax()))
        products = [powers[0, :, a] * powers[0, :, b] for a, b in combinations(chosen, 2)]
        if _ROWS_PER_TERM * (3 * len(chosen) + len(products)) > len(rows):
            products = []
        basis = np.column_stack([np.ones(len(rows)), *powers[:, :, chosen], *products])
        residual, terms = y - basis @ np.linalg.lstsq(basis, y)[0], basis.shape[1]
    return chosen


@dataclass(frozen=True)
class Screened:
    """Each fold picks its own inputs, so its held-out rows have no say in them."""

    name: str
    problem: Problem
    output: int
    family: Callable[[Layer], Stepwise]  # on the features that the layer passes on
    place: str = "CPU"
    _members: dict[int, list[Member]] = field(default_factory=dict)  # by fold

    def _fit(self, fold: int, session: Session) -> Result:
        chosen = useful_features(self.problem, fold, self.output)
        kernel = np.zeros((self.problem.data.x.shape[1], max(len(chosen), 1)))
        kernel[chosen, range(len(chosen))] = 1
        family = self.family(Layer(kernel, np.zeros(kernel.shape[1]), "linear"))
        result = replace(family, name=f"{self.name}, fold {fold}").fit([fold], session)
        self._members[fold] = family.members(result)[0]
        return result

    def fit(self, folds: Sequence[int], session: Session, rival: float = math.inf) -> Result:
        sessions = session.stages(*session.stage)
        results = [self._fit(fold, next(sessions)) for fold in folds]
        return replace(results[0], state={"fold": np.array(folds)})

    def refit(self, result: Result, session: Session) -> Result:
        return result if session.is_late else self.fit([ALL_ROWS], session)

    def held_outputs(self, result: Result) -> np.ndarray:
        problem, found = self.problem, []
        for fold in result.state["fold"].tolist():
            x = problem.data.x[problem.held_rows(fold)]
            found.append(sum(member(x) for member in self._members[fold]))
        is_own = np.arange(problem.schema.output_count) == self.output
        return np.where(is_own, np.concatenate(found), np.nan)

    def members(self, result: Result) -> list[list[Member]]:
        return [self._members[fold] for fold in result.state["fold"].tolist()]

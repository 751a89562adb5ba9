"""The Pareto front: answers on which no aim can gain unless another loses."""

from functools import partial

import numpy as np

from tfann.design.problem import QUICK, THOROUGH, Problem
from tfann.design.search import Effort, Found

_OTHER_AIMS = 1e-3  # their weight at an end of the front, where they only break ties
_SHARPNESS = 100  # of the smooth maximum
_SAME = 1e-3  # of a deviation: answers that are closer in all aims count as one
_CROWDED = 5  # times nearer than even steps, at which another point is looked for
_SEEDS, _CANDIDATES = 100, 50  # the last for each answer


def _undominated(aims: np.ndarray) -> np.ndarray:
    """The rows than which no other is as good in all aims. Of equal ones, the first."""
    order, kept = np.argsort(aims.sum(axis=1), kind="stable"), []
    while len(order):
        kept.append(order[0])
        order = order[(aims[order] < aims[order[0]]).any(axis=1)]
    return np.array(kept)


def _spread(points: np.ndarray, first: list[int], count: int, apart: float) -> list[int]:
    """Those `first`, and then each time the point that is farthest from the chosen ones."""
    chosen, distances = list[int](), np.full(len(points), np.inf)
    for index in [*first, *[-1] * count]:
        index = int(distances.argmax()) if index < 0 else index
        if len(chosen) < count and distances[index] > apart:
            chosen.append(index)
            distances = np.minimum(distances, np.linalg.norm(points - points[index], axis=1))
    return chosen


def _mixtures(aims: int, count: int) -> np.ndarray:
    """(count - aims, aims): weights that spread evenly between the ends."""
    if aims == 2:
        shares = np.linspace(0, 1, count)[1:-1]
        return np.column_stack([shares, 1 - shares])
    drawn = np.random.default_rng(0).dirichlet(np.ones(aims), _CANDIDATES * count)
    weights = np.vstack([np.eye(aims), drawn])
    return weights[_spread(weights, list(range(aims)), count, 0)[aims:]]


def _worst_lag(point: np.ndarray, spans: np.ndarray, aims: np.ndarray) -> np.ndarray:
    """Unlike a weighted sum, it also leads to the hollows of a front."""
    lags = (aims - point) / spans
    worst = np.logaddexp.reduce(_SHARPNESS * lags, axis=1) / _SHARPNESS
    return (worst + _OTHER_AIMS * lags.sum(axis=1)) * spans.mean()


class _Front:
    def __init__(self, problem: Problem, start: Found) -> None:
        self.problem, self.values = problem, start.values[start.measures.are_met]
        self.aims = problem.aims(self.values)

    def extend(self, cost: partial[np.ndarray], effort: Effort) -> None:
        seeds = self.values[cost(self.aims).argsort()[:_SEEDS]]
        found = self.problem.search(effort, cost, seeds).run()
        values = np.vstack([self.values, found.values[found.measures.are_met]])
        aims = self.problem.aims(values)
        kept = _undominated(aims)
        self.values, self.aims = values[kept], aims[kept]

    def best(self, cost: partial[np.ndarray]) -> int:
        return int(cost(self.aims).argmin())


def pareto_front(problem: Problem, start: Found, count: int) -> np.ndarray:
    """Values (at most count, inputs), from the best in the first aim to the worst."""
    front, width = _Front(problem, start), len(problem.goal.aims)
    costs = [partial(np.inner, own + _OTHER_AIMS) for own in np.eye(width)]
    for cost in costs:
        front.extend(cost, THOROUGH)
    ends = front.aims[[front.best(cost) for cost in costs]]
    spans = np.ptp(ends, axis=0).clip(_SAME)
    tries = count if width == 2 else 2 * count  # on a surface, several may end on the same point
    for weights in _mixtures(width, tries) if spans.max() > _SAME else ():
        costs.append(partial(_worst_lag, weights @ ends, spans))
        front.extend(costs[-1], QUICK)
    places, polished = front.aims / spans * spans.mean(), [front.best(cost) for cost in costs]
    apart = max(spans.mean() / (_CROWDED * count), _SAME)
    firsts = [polished[i] for i in _spread(places[polished], list(range(width)), count, apart)]
    chosen = _spread(places, firsts, count, _SAME)
    return front.values[sorted(chosen, key=lambda index: front.aims[index, 0])]

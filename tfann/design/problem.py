"""A goal for a fitted model, ready to be searched."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tfann.design.goal import Goal
from tfann.design.judge import Judge
from tfann.design.measures import Measure, Measures
from tfann.design.nearness import Nearness
from tfann.design.search import Effort, Found, Search
from tfann.design.space import Space
from tfann.model.fitted import Fitted
from tfann.model.typical import made_up_rows

THOROUGH = Effort(size=32, stages=((32, 35), (14, 40), (5, 90)), polishes=8, steps=30)
QUICK = Effort(size=24, stages=((16, 10), (4, 30)), polishes=2, steps=30)
MOST_WHOLE = 200  # an input of whole numbers with a shorter range gets whole answers
_ISLANDS, _DRAWS, _DRAWN_VALUES = 32, 100, 15_000  # the last two for each island
_LEEWAY = 1.1  # of the least distance, where no point is near the data
_WIDE_VALUES = 6000  # in an island, past which there are fewer generations

Cost = Callable[[np.ndarray], np.ndarray]  # from aims (N, aims)


def summed(aims: np.ndarray) -> np.ndarray:
    return aims.sum(axis=1)


class Problem:
    def __init__(self, fitted: Fitted, goal: Goal, most_whole: float = MOST_WHOLE) -> None:
        self.fitted, self.goal, usual = fitted, goal, made_up_rows(fitted, 4)
        targets = fitted.schema.targets
        self._limits = np.array([[target.floor, target.ceiling] for target in targets]).T
        unlimited = tuple(replace(target, floor=-np.inf, ceiling=np.inf) for target in targets)
        self._unlimited = replace(fitted, schema=replace(fitted.schema, targets=unlimited))
        self.space = space = Space(fitted.schema, fitted.ties, fitted.pairings, goal, most_whole)
        self.judge = Judge(goal, fitted.schema, usual, fitted.predict(usual))
        self.nearness, rng = Nearness(fitted, space), np.random.default_rng(0)
        count = int(np.clip(_DRAWN_VALUES // len(space.columns), THOROUGH.size, _DRAWS))
        self.draws = self.nearness.draws(_ISLANDS, count, rng)
        self.radius = np.inf if goal.extrapolates else self._reachable_radius()
        if goal.extrapolates:
            self.draws[:, ::2] = [space.anywhere(len(own), rng) for own in self.draws[:, ::2]]

    def _search(
        self,
        measure: Measure,
        effort: Effort,
        seeds: np.ndarray | None = None,
    ) -> Search:
        share = min(_WIDE_VALUES / (effort.size * len(self.space.columns)), 1)
        stages = tuple((islands, int(share * count)) for islands, count in effort.stages)
        draws = self.draws
        if seeds is not None:  # they get an island of their own
            draws = np.vstack([draws[1:], np.resize(self.space.shares(seeds), draws[:1].shape)])
        return Search(self.space, measure, replace(effort, stages=stages), draws)

    def _reachable_radius(self) -> float:
        """1, unless the fixed values and bounds leave no point so near the data."""

        def measure(values: np.ndarray) -> Measures:
            slacks, nothing = 1 - self.nearness.measures(values), np.empty((len(values), 0))
            return Measures(
                np.zeros(len(values)),
                slacks,
                nothing,
                self.space.room(values),
                self.space.ties.gaps(values),
            )

        nearest = self.nearness.distances(self._search(measure, QUICK).run(False).values[:1])[0]
        return 1.0 if nearest <= 1 else _LEEWAY * nearest

    def aims(self, values: np.ndarray) -> np.ndarray:
        return self.judge.aims(values, self.fitted.predict(values))

    def _slacks(self, values: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        if self.goal.confidence:
            return self.judge.slacks(values, predicted[0], predicted[1:])
        return self.judge.slacks(values, predicted)

    def measure(self, values: np.ndarray, cost: Cost = summed) -> Measures:
        free = self._unlimited.predict(values, self.goal.confidence)
        predicted = free.clip(*self._limits)
        slacks = self._slacks(values, predicted)
        if self.goal.doubts_limits and np.isfinite(self._limits).any():
            slacks = np.minimum(slacks, self._slacks(values, free))
        outputs = predicted[0] if self.goal.confidence else predicted
        room = self.space.room(values)
        if not self.goal.extrapolates:
            room = np.hstack([room, 1 - self.nearness.measures(values) / self.radius])
        return Measures(
            cost(self.judge.aims(values, outputs)),
            slacks,
            self.judge.gaps(values, outputs),
            room,
            self.space.ties.gaps(values),
        )

    def search(
        self, effort: Effort = THOROUGH, cost: Cost = summed, seeds: np.ndarray | None = None
    ) -> Search:
        return self._search(lambda values: self.measure(values, cost), effort, seeds)

    def best(self, effort: Effort) -> Found:
        return self.search(effort).run(bool(self.goal.aims))

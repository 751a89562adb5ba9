"""The search behind `solve`: draws from where the data was, polished by SLSQP."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from tfann.design.goal import Goal
from tfann.model.fitted import Fitted
from tfann.schema.encoding import FeatureKind

REACHED = 2e-3  # of the target's deviation
EDGE = 1.01  # of the radius: SLSQP ends on its constraint only to within a tolerance
_DRAWS = 3000
_APART = 0.08  # of a range: answers that are closer in every input count as one
_STEP = 1e-5  # of a range, for slopes
_RARE_LEVEL = 0.02  # of its usual share, below which a level does not occur in a cluster
_MISS_GAIN = 1e3  # lifts squared misses above SLSQP's tolerance
_FAR = 9  # ranges: no bound, for a move along an axis
_MOST_FREE = 60  # SLSQP's time grows with the cube of this
_MOST_STEPS_OF_WHOLE = 200  # a whole-numbered input with a shorter range gets whole answers


@dataclass(frozen=True)
class Point:
    """Numeric inputs are shares of their training range; categories are codes."""

    shares: np.ndarray  # (inputs,)
    shadow: np.ndarray  # stands in for widened inputs when nearness to the data is judged
    cluster: int


class Rank(NamedTuple):
    """Lower is better, field by field."""

    distance: float  # from the data; the same for all that are near enough
    miss: float  # of the wanted values; the same for all that reach them
    cost: float
    total_miss: float


class Search:
    def __init__(self, fitted: Fitted, goal: Goal, radius: float = 1.0) -> None:
        """Answers stay within `radius` of a cluster of the training rows, whose own is 1."""
        self.fitted, self.goal, schema = fitted, goal, fitted.schema
        self.is_category = np.array([bool(column.levels) for column in schema.inputs])
        self.is_log = np.array([column.log for column in schema.inputs])
        ends = self._linear(np.array([[c.low, c.high] for c in schema.inputs]).T)
        self.origin = np.where(self.is_category, 0, ends[0])
        self.span = np.where(self.is_category | (ends[1] == ends[0]), 1, ends[1] - ends[0])
        self.low, self.high = self.shares(goal.lows), self.shares(goal.highs)
        self.is_whole = np.array(
            [c.is_whole and c.high - c.low <= _MOST_STEPS_OF_WHOLE for c in schema.inputs]
        )
        self.is_whole &= np.floor(goal.highs) >= np.ceil(goal.lows)
        spreads = [1.0 if t.levels else t.deviation or 1.0 for t in schema.targets]
        self.spreads = np.resize(spreads, schema.output_count)
        for output, value in goal.wanted.items():
            if not schema.classes and schema.targets[output].log:  # judge it relatively
                self.spreads[output] = min(
                    self.spreads[output], max(abs(value), schema.targets[output].low)
                )
        self.free = ~self.is_category & (self.high > self.low)
        self.radius = radius

    def _linear(self, values: np.ndarray) -> np.ndarray:
        return np.where(self.is_log, np.log(np.where(self.is_log, values, 1)), values)

    def shares(self, values: np.ndarray) -> np.ndarray:
        return (self._linear(values) - self.origin) / self.span

    def values(self, shares: np.ndarray) -> np.ndarray:
        values = shares * self.span + self.origin
        return np.where(self.is_log, np.exp(np.where(self.is_log, values, 0)), values)

    def measure(self, shares: np.ndarray, shadow: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each row: misses of the wanted values, the cost, and distances from the clusters."""
        scaled, goal = self.fitted.predict(self.values(shares)) / self.spreads, self.goal
        wanted = list(goal.wanted)
        misses = scaled[:, wanted] - list(goal.wanted.values()) / self.spreads[wanted]
        cost = scaled[:, list(goal.directions)] @ np.array(list(goal.directions.values()))
        judged = self.fitted.schema.encode(self.values(np.where(goal.widened, shadow, shares)))
        return misses, cost, self.fitted.region.distances(judged)

    def _codes(
        self, index: int, cluster: int, count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, bool]:
        """Levels that occurred in this cluster, and whether the user allows any of those."""
        schema, typical = self.fitted.schema, self.fitted.region.typical[cluster]
        seen = [
            int(f.parameter)
            for f, mean in zip(schema.features, typical, strict=True)
            if f.input == index
            and f.kind is FeatureKind.LEVEL
            and mean * f.scale + f.center > _RARE_LEVEL * f.fill
        ]
        allowed = self.goal.allowed.get(index, np.arange(len(schema.inputs[index].levels)))
        both = np.intersect1d(allowed, seen)
        return rng.choice(both if len(both) else allowed, count), len(both) > 0

    def draws(self) -> list[Point]:
        schema, region, rng = self.fitted.schema, self.fitted.region, np.random.default_rng(0)
        smooth = [schema.features[i] for i in region.features]
        inputs = [f.input for f in smooth]
        scales, centers = [f.scale for f in smooth], [f.center for f in smooth]
        natural: list[Point] = []  # whose levels occur in their cluster
        others: list[Point] = []
        for cluster in range(len(region.sizes)):
            count, is_natural = _DRAWS // len(region.sizes), True
            shadow = np.zeros((count, len(schema.inputs)))
            linear = region.draw(cluster, count, rng) * scales + centers
            shadow[:, inputs] = ((linear - self.origin[inputs]) / self.span[inputs]).clip(0, 1)
            for index in np.flatnonzero(self.is_category):
                shadow[:, index], occurs = self._codes(int(index), cluster, count, rng)
                is_natural &= occurs
            anywhere = rng.uniform(self.low, self.high, shadow.shape)
            shares = np.where(self.goal.widened, anywhere, shadow.clip(self.low, self.high))
            (natural if is_natural else others).extend(
                Point(*pair, cluster) for pair in zip(shares, shadow, strict=True)
            )
        return natural or others

    def _moves(self, free: np.ndarray) -> np.ndarray:
        """Directions to search in: each free input or, of many, the data's principal axes."""
        is_few = free.sum() <= _MOST_FREE
        alone = np.flatnonzero(free & (is_few | self.goal.widened))
        moves = (alone[:, None] == np.arange(len(free))).astype(float)
        if is_few:
            return moves
        region = self.fitted.region
        smooth = [self.fitted.schema.features[i] for i in region.features]
        along = np.zeros((region.axes.shape[1], len(free)))
        along[:, [f.input for f in smooth]] = (
            region.axes.T * region.scale * [f.scale for f in smooth]
        )
        along *= free / self.span
        return np.vstack([moves, along / np.abs(along).max(axis=1, keepdims=True).clip(1e-12)])

    def polish(self, point: Point, free: np.ndarray, aim: str) -> Point:
        """`aim` is "distance", "misses", or "cost" while the wanted values hold."""
        moves, shadowed = self._moves(free), np.flatnonzero(self.goal.widened)
        start = np.append(np.zeros(len(moves)), point.shadow[shadowed])
        if not len(start):
            return point

        def expand(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            shadow = np.tile(point.shadow, (len(vectors), 1))
            shadow[:, shadowed] = vectors[:, len(moves) :]
            shares = point.shares + vectors[:, : len(moves)] @ moves
            # A hair's slack, so that a slope can be measured at a bound.
            return shares.clip(self.low, self.high + 2 * _STEP), shadow

        @lru_cache(maxsize=4)
        def measured(key: bytes, with_slopes: bool) -> dict[str, np.ndarray]:
            steps = _STEP * np.eye(len(start) + 1, len(start), -1)[: None if with_slopes else 1]
            misses, cost, distances = self.measure(*expand(np.frombuffer(key) + steps))
            square = distances[:, point.cluster] ** 2
            found = {
                "distance": square,
                "misses": _MISS_GAIN * (misses**2).sum(axis=1),
                "cost": cost,
            }
            found |= {"room": self.radius**2 - square, "held": misses}
            return {
                n: ((v[1:] - v[0]) / _STEP).T if with_slopes else v[0] for n, v in found.items()
            }

        def term(name: str) -> dict[str, Any]:
            return {
                "fun": lambda vector: measured(vector.tobytes(), False)[name],
                "jac": lambda vector: measured(vector.tobytes(), True)[name].copy(),
            }

        constraints = []
        if aim != "distance":
            constraints.append({"type": "ineq", **term("room")})
        if aim == "cost" and self.goal.wanted:
            constraints.append({"type": "eq", **term("held")})
        lone = (moves != 0).sum(axis=1) == 1
        ends = (
            np.where(lone, moves @ (end - point.shares), far)
            for end, far in ((self.low, -_FAR), (self.high, _FAR))
        )
        bounds = [*zip(*ends, strict=True), *[(0, 1)] * len(shadowed)]
        options = {"maxiter": 40, "ftol": 1e-7}
        found = minimize(
            x0=start,
            method="SLSQP",
            bounds=bounds,
            constraints=constraints,
            options=options,
            **term(aim),
        )
        shares, shadow = expand(found.x.clip(*np.transpose(bounds))[None])
        return min(
            Point(shares[0].clip(self.low, self.high), shadow[0], point.cluster),
            point,
            key=self.rank,
        )

    def ranks(self, points: list[Point]) -> list[Rank]:
        found = self.measure(
            np.array([p.shares for p in points]), np.array([p.shadow for p in points])
        )
        return [
            Rank(
                max(far[p.cluster], self.radius * EDGE),
                np.abs(miss).max(initial=REACHED),
                cost,
                np.abs(miss).sum(),
            )
            for p, miss, cost, far in zip(points, *found, strict=True)
        ]

    def rank(self, point: Point) -> Rank:
        return self.ranks([point])[0]

    def _descend(self, point: Point, free: np.ndarray) -> Point:
        if self.rank(point).distance > self.radius * EDGE:
            point = self.polish(point, free, "distance")
        if self.goal.wanted:
            point = self.polish(point, free, "misses")
        if self.goal.directions and self.rank(point).miss <= REACHED:
            point = self.polish(point, free, "cost")
        return point

    def improve(self, point: Point) -> Point:
        exact = self._descend(point, self.free)
        if not (self.free & self.is_whole).any():
            return exact
        values, goal = self.values(exact.shares), self.goal
        rounded = np.rint(values).clip(np.ceil(goal.lows), np.floor(goal.highs))
        shares = self.shares(np.where(self.is_whole, rounded, values))
        whole = self._descend(replace(exact, shares=shares), self.free & ~self.is_whole)
        # Whole numbers are a preference: a temperature may only happen to have been set to them.
        return exact if self.rank(exact).miss <= REACHED < self.rank(whole).miss else whole

    def distinct(self, points: list[Point], count: int) -> list[Point]:
        ranks, chosen = self.ranks(points), list[Point]()
        for index in sorted(range(len(points)), key=ranks.__getitem__):
            if all(np.abs(points[index].shares - other.shares).max() > _APART for other in chosen):
                chosen.append(points[index])
            if len(chosen) == count:
                break
        return chosen

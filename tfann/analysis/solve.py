"""Inputs that give a wanted output: draws from where the data was, polished by SLSQP."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.optimize import minimize

from tfann.analysis.wish import Wish
from tfann.errors import TfannError, note
from tfann.fitted import Fitted

_DRAWS, _REACHED, _APART, _STEP = 3000, 2e-3, 0.08, 1e-5
_MOST_STEPS_OF_WHOLE = 200  # a whole-numbered input with a shorter range gets whole answers


@dataclass(frozen=True)
class Point:
    """Numeric inputs are shares of their training range; categories are codes."""

    shares: np.ndarray  # (inputs,)
    shadow: np.ndarray  # stands in for widened inputs when nearness to the data is judged
    cluster: int


class Search:
    def __init__(self, fitted: Fitted, wish: Wish) -> None:
        self.fitted, self.wish, schema = fitted, wish, fitted.schema
        self.is_category = np.array([bool(column.levels) for column in schema.inputs])
        self.is_log = np.array([column.log for column in schema.inputs])
        ends = self._linear(np.array([[c.low, c.high] for c in schema.inputs]).T)
        self.origin = np.where(self.is_category, 0, ends[0])
        self.span = np.where(self.is_category | (ends[1] == ends[0]), 1, ends[1] - ends[0])
        self.low, self.high = self.shares(wish.lows), self.shares(wish.highs)
        self.is_whole = np.array(
            [c.is_whole and c.high - c.low <= _MOST_STEPS_OF_WHOLE for c in schema.inputs]
        )
        self.is_whole &= np.floor(wish.highs) >= np.ceil(wish.lows)
        spreads = [1.0 if t.levels else t.deviation or 1.0 for t in schema.targets]
        self.spreads = np.resize(spreads, schema.output_count)
        for output, value in wish.wanted.items():
            if not schema.classes and schema.targets[output].log:  # judge it relatively
                self.spreads[output] = min(
                    self.spreads[output], max(abs(value), schema.targets[output].low)
                )
        self.radius = 1.0

    def _linear(self, values: np.ndarray) -> np.ndarray:
        return np.where(self.is_log, np.log(np.where(self.is_log, values, 1)), values)

    def shares(self, values: np.ndarray) -> np.ndarray:
        return (self._linear(values) - self.origin) / self.span

    def values(self, shares: np.ndarray) -> np.ndarray:
        values = shares * self.span + self.origin
        return np.where(self.is_log, np.exp(np.where(self.is_log, values, 0)), values)

    def measure(self, shares: np.ndarray, shadow: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each row: misses of the wanted values, the cost, and distances from the clusters."""
        scaled, wish = self.fitted.predict(self.values(shares)) / self.spreads, self.wish
        wanted = list(wish.wanted)
        misses = scaled[:, wanted] - list(wish.wanted.values()) / self.spreads[wanted]
        cost = scaled[:, list(wish.directions)] @ np.array(list(wish.directions.values()))
        judged = self.fitted.schema.encode(self.values(np.where(wish.widened, shadow, shares)))
        return misses, cost, self.fitted.support.distances(judged)

    def _codes(
        self, index: int, cluster: int, count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, bool]:
        """Levels that occurred in this cluster, and whether the user allows any of those."""
        schema, typical = self.fitted.schema, self.fitted.support.typical[cluster]
        seen = [
            int(f.parameter)
            for f, mean in zip(schema.features, typical, strict=True)
            if f.input == index and f.kind == "level" and mean * f.scale + f.center > 0.02 * f.fill
        ]
        allowed = self.wish.allowed.get(index, np.arange(len(schema.inputs[index].levels)))
        both = np.intersect1d(allowed, seen)
        return rng.choice(both if len(both) else allowed, count), len(both) > 0

    def draws(self) -> list[Point]:
        schema, support, rng = self.fitted.schema, self.fitted.support, np.random.default_rng(0)
        smooth = [schema.features[i] for i in support.features]
        inputs, points = [f.input for f in smooth], ([], [])  # type: ignore[var-annotated]
        for cluster in range(len(support.sizes)):
            count, is_natural = _DRAWS // len(support.sizes), True
            shadow = np.zeros((count, len(schema.inputs)))
            linear = support.draw(cluster, count, rng) * [f.scale for f in smooth] + [
                f.center for f in smooth
            ]
            shadow[:, inputs] = ((linear - self.origin[inputs]) / self.span[inputs]).clip(0, 1)
            for index in np.flatnonzero(self.is_category):
                shadow[:, index], occurs = self._codes(int(index), cluster, count, rng)
                is_natural &= occurs
            anywhere = rng.uniform(self.low, self.high, shadow.shape)
            shares = np.where(self.wish.widened, anywhere, shadow.clip(self.low, self.high))
            points[not is_natural].extend(
                Point(*pair, cluster) for pair in zip(shares, shadow, strict=True)
            )
        return points[0] or points[1]

    def polish(self, point: Point, free: np.ndarray, aim: str) -> Point:
        """`aim` is "distance", "misses", or "cost" while the wanted values hold."""
        free, shadowed = np.flatnonzero(free), np.flatnonzero(self.wish.widened)
        start = np.concatenate([point.shares[free], point.shadow[shadowed]])
        if not len(start):
            return point

        def expand(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            shares, shadow = (np.tile(v, (len(vectors), 1)) for v in (point.shares, point.shadow))
            shares[:, free], shadow[:, shadowed] = np.split(vectors, [len(free)], axis=1)
            return shares, shadow

        @lru_cache(maxsize=4)
        def measured(key: bytes, with_slopes: bool) -> dict[str, np.ndarray]:
            steps = _STEP * np.eye(len(start) + 1, len(start), -1)[: None if with_slopes else 1]
            misses, cost, distances = self.measure(*expand(np.frombuffer(key) + steps))
            square = distances[:, point.cluster] ** 2
            found = {"distance": square, "misses": 1e3 * (misses**2).sum(axis=1), "cost": cost}
            found |= {"room": self.radius**2 - square, "held": misses}
            return {
                n: ((v[1:] - v[0]) / _STEP).T if with_slopes else v[0] for n, v in found.items()
            }

        def term(name: str) -> dict[str, Any]:
            return {
                "fun": lambda vector: measured(vector.tobytes(), False)[name],
                "jac": lambda vector: measured(vector.tobytes(), True)[name].copy(),
            }

        constraints = [{"type": "ineq", **term("room")}] * (aim != "distance")
        constraints += [{"type": "eq", **term("held")}] * (aim == "cost" and bool(self.wish.wanted))
        bounds = [*zip(self.low[free], self.high[free], strict=True), *[(0, 1)] * len(shadowed)]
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
        return min(Point(shares[0], shadow[0], point.cluster), point, key=self.rank)

    def ranks(self, points: list[Point]) -> list[tuple[float, ...]]:
        """Lower is better: first nearness to the data, then the wanted values, then the cost."""
        found = self.measure(
            np.array([p.shares for p in points]), np.array([p.shadow for p in points])
        )
        return [
            (
                max(far[p.cluster], self.radius * 1.01),
                np.abs(miss).max(initial=_REACHED),
                cost,
                np.abs(miss).sum(),
            )
            for p, miss, cost, far in zip(points, *found, strict=True)
        ]

    def rank(self, point: Point) -> tuple[float, ...]:
        return self.ranks([point])[0]

    def improve(self, point: Point) -> Point:
        free = ~self.is_category & (self.high > self.low)
        for is_last in (False, True):
            if self.rank(point)[0] > self.radius * 1.01:
                point = self.polish(point, free, "distance")
            if self.wish.wanted:
                point = self.polish(point, free, "misses")
            if self.wish.directions and self.rank(point)[1] <= _REACHED:
                point = self.polish(point, free, "cost")
            if is_last or not (free & self.is_whole).any():
                break
            exact = point
            whole = np.rint(self.values(point.shares)).clip(
                np.ceil(self.wish.lows), np.floor(self.wish.highs)
            )
            shares = self.shares(np.where(self.is_whole, whole, self.values(point.shares)))
            point, free = Point(shares, point.shadow, point.cluster), free & ~self.is_whole
        else:
            return point
        # Whole numbers are a preference: a temperature may only happen to have been set to them.
        return (
            exact
            if is_last
            and self.rank(exact)[:2] < self.rank(point)[:2]
            and self.rank(exact)[1] <= _REACHED
            else point
        )

    def distinct(self, points: list[Point], count: int) -> list[Point]:
        ranks, chosen = self.ranks(points), []  # type: ignore[var-annotated]
        for index in sorted(range(len(points)), key=ranks.__getitem__):
            if all(np.abs(points[index].shares - other.shares).max() > _APART for other in chosen):
                chosen.append(points[index])
            if len(chosen) == count:
                break
        return chosen


def _answer(search: Search, point: Point, level: float | None) -> dict[str, Any]:
    fitted, schema = search.fitted, search.fitted.schema
    values = search.values(point.shares).clip(search.wish.lows, search.wish.highs)
    values = np.where(
        np.abs(values - np.rint(values)) < 1e-9 * search.is_whole, np.rint(values), values
    )
    predicted = fitted.predict(values[None], level).reshape(-1, schema.output_count).tolist()
    names = schema.output_names()
    answer: dict[str, Any] = {
        "inputs": {
            c.name: value if c.kind == "number" else c.show(value)
            for c, value in zip(schema.inputs, values.tolist(), strict=True)
        },
        "outputs": dict(zip(names, predicted[0], strict=True)),
    }
    if level:
        answer["intervals"] = {
            name: list(ends) for name, *ends in zip(names, *predicted[1:], strict=True)
        }
    return answer


def solve(fitted: Fitted, wish: Wish, count: int, level: float | None) -> dict[str, Any]:
    if count < 1:
        raise TfannError(f"The number of answers is {count}; ask for 1 or more.")
    search = Search(fitted, wish)
    starts = search.distinct(search.draws(), 2 * count + 4)
    if search.rank(starts[0])[0] > 1.01:
        free = ~search.is_category & (search.high > search.low)
        nearest = min(search.rank(search.polish(point, free, "distance"))[0] for point in starts)
        if nearest > 1.01:
            note(
                "The fixed values and bounds are far from any training row, and so are the answers."
            )
            search.radius = 1.1 * nearest
    if wish.widened.any():
        note("An input may leave its training range, where the model only extrapolates.")
    points = search.distinct([search.improve(point) for point in starts], count)
    ranks = search.ranks(points)
    is_reachable = bool(ranks[0][1] <= _REACHED)
    # Runners-up must be as near the data, as exact, and nearly as good.
    rivals = zip(points[1:], ranks[1:], strict=True)
    points[1:] = [
        p for p, r in rivals if is_reachable and r[:2] <= ranks[0][:2] and r[2] < ranks[0][2] + 0.5
    ]
    try:
        answers = [_answer(search, point, level) for point in points]
    except TfannError as error:
        if level is None or not 0 < level < 1:
            raise
        if not fitted.schema.classes:
            note(f"The answers have no intervals. {error}")
        answers, level = [_answer(search, point, None) for point in points], None
    return {"reachable": is_reachable, "interval": level, "answers": answers}

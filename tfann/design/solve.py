"""Inputs that give a wanted output."""

from dataclasses import dataclass

import numpy as np

from tfann.design.goal import Goal
from tfann.design.search import EDGE, REACHED, Point, Rank, Search
from tfann.errors import TfannError
from tfann.model.fitted import Fitted
from tfann.notes import note
from tfann.schema.encoding import Kind

_LEEWAY = 1.1  # of the least distance, where no point is near the data
_NEARLY_AS_GOOD = 0.5  # deviations of the cost


@dataclass(frozen=True)
class Answer:
    inputs: dict[str, float | str]
    outputs: dict[str, float]
    intervals: dict[str, list[float]] | None  # low and high


@dataclass(frozen=True)
class Solution:
    is_reachable: bool
    level: float | None  # of the intervals
    answers: list[Answer]  # the best first; the closest if the goal is not reachable


def _answer(search: Search, point: Point, level: float | None) -> Answer:
    fitted, schema = search.fitted, search.fitted.schema
    values = search.values(point.shares).clip(search.goal.lows, search.goal.highs)
    is_whole = search.is_whole & (np.abs(values - np.rint(values)) < 1e-9)
    values = np.where(is_whole, np.rint(values), values)
    predicted = fitted.predict(values[None], level).reshape(-1, schema.output_count)
    names = schema.output_names()
    inputs = {
        column.name: value if column.kind is Kind.NUMBER else column.show(value)
        for column, value in zip(schema.inputs, values.tolist(), strict=True)
    }
    intervals = dict(zip(names, predicted[1:].T.tolist(), strict=True)) if level else None
    return Answer(inputs, dict(zip(names, predicted[0].tolist(), strict=True)), intervals)


def _within_reach(search: Search, starts: list[Point]) -> Search:
    """The same search, with a radius that the fixed values and bounds can meet."""
    if search.rank(starts[0]).distance <= EDGE:
        return search
    polished = (search.polish(point, search.free, "distance") for point in starts)
    nearest = min(search.rank(point).distance for point in polished)
    if nearest <= EDGE:
        return search
    note("The fixed values and bounds are far from any training row, and so are the answers.")
    return Search(search.fitted, search.goal, _LEEWAY * nearest)


def _is_runner_up(rank: Rank, best: Rank) -> bool:
    """As near the data, as exact, and nearly as good."""
    is_level = (rank.distance, rank.miss) <= (best.distance, best.miss)
    return is_level and rank.cost < best.cost + _NEARLY_AS_GOOD


def solve(fitted: Fitted, goal: Goal, count: int, level: float | None) -> Solution:
    if count < 1:
        raise TfannError(f"The number of answers is {count}; ask for 1 or more.")
    search = Search(fitted, goal)
    starts = search.distinct(search.draws(), 2 * count + 4)  # some will end on the same point
    search = _within_reach(search, starts)
    if goal.widened.any():
        note("An input may leave its training range, where the model only extrapolates.")
    found = search.distinct([search.improve(point) for point in starts], count)
    best, *ranks = search.ranks(found)
    is_reachable, points = bool(best.miss <= REACHED), found[:1]
    if is_reachable:
        points += [p for p, rank in zip(found[1:], ranks, strict=True) if _is_runner_up(rank, best)]
    try:
        return Solution(is_reachable, level, [_answer(search, point, level) for point in points])
    except TfannError as error:
        if level is None or not 0 < level < 1:
            raise
        if not fitted.schema.classes:
            note(f"The answers have no intervals. {error}")
    return Solution(is_reachable, None, [_answer(search, point, None) for point in points])

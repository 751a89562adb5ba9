"""Inputs that give a wanted output."""

from typing import Any

import numpy as np

from tfann.analysis.search import REACHED, Point, Search
from tfann.analysis.wish import Wish
from tfann.errors import TfannError, note
from tfann.fitted import Fitted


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
        nearest = min(
            search.rank(search.polish(point, search.free, "distance"))[0] for point in starts
        )
        if nearest > 1.01:
            note(
                "The fixed values and bounds are far from any training row, and so are the answers."
            )
            search.radius = 1.1 * nearest
    if wish.widened.any():
        note("An input may leave its training range, where the model only extrapolates.")
    points = search.distinct([search.improve(point) for point in starts], count)
    ranks = search.ranks(points)
    is_reachable = bool(ranks[0][1] <= REACHED)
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

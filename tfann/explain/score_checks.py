"""Requirements on the scores of `validate`, for a pipeline."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfann.explain.score_tables import shown_measures
from tfann.model.scores import ClassScores
from tfann.model.validation import Validation
from tfann.schema.encoding import Column, Kind
from tfann.schema.formula import parse_comparisons

Measures = dict[str, float | None]


def _measures(validation: Validation, target: str, precision: float | None) -> Measures:
    """Of the rows that were not trained on, if there are any."""
    found = validation.assessment
    scores = (found.new or found.scores)[target]
    measures = shown_measures(scores, precision) | {"rows": found.new_rows}
    if isinstance(scores, ClassScores):
        return measures
    more = {"bias": scores.bias, "largest_error": scores.largest_error}
    return measures | more | {"coverage": validation.coverage.get(target)}


def checked(
    texts: Sequence[str], validation: Validation, precision: float | None
) -> list[dict[str, Any]]:
    """A bare name, as `rmse`, stands for each target in turn; `y.rmse` is that of one."""
    scores = {name: _measures(validation, name, precision) for name in validation.assessment.scores}
    bare = list(dict.fromkeys(name for own in scores.values() for name in own))
    named = {f"{target}.{name}": own.get(name) for target, own in scores.items() for name in bare}
    columns = [Column(name, Kind.NUMBER) for name in (*bare, *named)]
    values = np.array([[*map(own.get, bare), *named.values()] for own in scores.values()], float)
    entries = []
    for text in texts:
        comparisons = parse_comparisons(text, columns)
        holds = np.all([own.holds(values, values[:, :0]) for own in comparisons], axis=0)
        used = sorted(set().union(*(own.left.columns | own.right.columns for own in comparisons)))
        found = {}
        for row, target in enumerate(scores):
            for index in used if holds.all() or not holds[row] else ():
                owner = f"{target}." if index < len(bare) and len(scores) > 1 else ""
                found[owner + columns[index].name] = float(values[row, index])
        entries.append({"requirement": text.strip(), "met": bool(holds.all()), "values": found})
    return entries

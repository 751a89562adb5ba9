"""A calibration: a few exactly known targets, each measured several times.

Held-out repeats favour a staircase there, which is useless between the standards.
"""

import numpy as np

from tfann.schema.folds import row_hashes
from tfann.training.problem import ALL_ROWS, Problem
from tfann.training.session import Session
from tfann.training.solvers.linear import fit_linear

_LEAST, _MOST = 3, 20
_GAP = 1.0  # between the readings of two standards, in their own ranges


def count_standards(problem: Problem, session: Session) -> int | None:
    """None unless their readings lie apart: a real step has readings right up to its edge."""
    schema, rows = problem.schema, problem.train_rows(ALL_ROWS)
    if schema.classes or schema.output_count > 1 or not schema.smooth_features:
        return None
    levels, units = np.unique(problem.data.truth[rows, 0], return_inverse=True)
    if not _LEAST <= len(levels) <= min(_MOST, len(rows) / 2):
        return None
    # With as many settings as targets, the repeats are copies, and say nothing of steps.
    if len(np.unique(row_hashes(problem.data.values[rows]))) == len(levels):
        return None
    layer = fit_linear(problem, ALL_ROWS, session.linear_seconds)
    plane = problem.data.x[rows] @ layer.kernel[:, 0]
    low, high = np.array(
        [np.quantile(plane[units == n], [0.05, 0.95]) for n in range(len(levels))]
    ).T
    ranges = np.maximum((high - low)[1:], (high - low)[:-1])
    are_apart = low[1:] - high[:-1] > _GAP * ranges
    return len(levels) if are_apart.mean() >= 0.5 else None

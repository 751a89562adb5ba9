"""How many times the usual work `auto` may put into a large table."""

from tfann.auto.adam_families import MANY_ROWS
from tfann.training.problem import Problem
from tfann.training.session import Session

# A cautious guess at a usual run on two cores. The clock itself would make runs unrepeatable.
_SECONDS, _SECONDS_PER_ROW, _MOST_SECONDS = 20, 0.005, 270
_ON_GPU, _MOST = 4, 8


def effort(problem: Problem, session: Session) -> int:
    """It imports Keras."""
    from tfann.backend.devices import has_real_gpu

    if problem.row_count < MANY_ROWS:
        return 1
    least = _ON_GPU if session.device != "cpu" and has_real_gpu() else 1
    usual = min(_SECONDS + _SECONDS_PER_ROW * problem.row_count, _MOST_SECONDS)
    return min(max(int((session.time_limit or 0) / usual), least), _MOST)

"""What the results need before runs are planned on them: a logarithm, or a slip left out."""

from collections.abc import Callable

import numpy as np

from tfann.auto.outliers import without
from tfann.design.goal import Goal
from tfann.design.surrogate import Surrogate
from tfann.design.trials import Trials
from tfann.notes import Severity, note
from tfann.schema.features import spans_decades
from tfann.text import number
from tfann.training.problem import Problem

Fit = Callable[[Problem], Surrogate]
# In deviations. A smooth function's own steep corners and peaks seldom reach the second.
_SUSPECT, _SLIP = 4, 8
_MOST_SLIPS, _LEAST_ROWS = 3, 8
_MANY_ROWS, _STANDS_OUT = 100, 6  # among so many, a slip shows in the first fit
_CLEARLY_LIKELIER = 3  # a logarithm of odds


def _in_the_likelier_scales(problem: Problem, fit: Fit) -> Surrogate:
    pairs = zip(problem.schema.targets, problem.data.truth.T, strict=True)
    plain, is_wide = fit(problem), np.array([not t.log and spans_decades(y, 1) for t, y in pairs])
    if not is_wide.any():
        return plain
    logged = fit(problem.with_logs(is_wide))
    is_better = logged.surprise() + _CLEARLY_LIKELIER < plain.surprise()
    if (is_better == is_wide).all():
        return logged
    return fit(problem.with_logs(is_better)) if is_better.any() else plain


def _without_slips(whole: Surrogate, fit: Fit) -> Surrogate:
    """The strangest results are set aside one by one, since a slip passes for noise in a fit."""
    problem, latest = whole.problem, whole
    suspects = np.zeros(problem.y.shape, bool)
    sizes = whole.strangeness(problem.cell_weights)
    rows = (problem.cell_weights > 0).sum(axis=0)
    is_open = (rows > _LEAST_ROWS) & ((rows < _MANY_ROWS) | (sizes.max(axis=0) > _STANDS_OUT))
    while is_open.any():
        is_next = np.zeros_like(suspects)
        is_next[(sizes * ~suspects).argmax(axis=0), range(len(is_open))] = is_open
        suspects = suspects | is_next
        latest = fit(without(problem, suspects))
        sizes = latest.strangeness(latest.problem.cell_weights)
        is_open = (is_next & (sizes > _SUSPECT)).any(axis=0) & (suspects.sum(axis=0) < _MOST_SLIPS)
    while suspects.any():  # they must be strange in the very fit that goes without them alone
        kept = latest.problem.cell_weights
        slips = suspects & (latest.strangeness(kept, is_cautious=True) > _SLIP)
        if slips.any():  # those that bear each other out, as repeats do, show a real peak
            slips &= latest.strangeness(problem.cell_weights) > latest.strangeness(kept) / 2
        if (slips == suspects).all():
            return latest
        suspects, latest = slips, fit(without(problem, slips)) if slips.any() else whole
    return whole


def _is_a_hit(goal: Goal, values: np.ndarray, expected: np.ndarray, measured: np.ndarray) -> bool:
    """Whether one run's results are better than expected, in any aim."""
    gains = (
        aim.sign * (aim.formula(values, expected) - aim.formula(values, measured))
        for aim in goal.aims
    )
    return any(gain[0] > 0 for gain in gains)


def vetted(trials: Trials, goal: Goal, fit: Fit) -> tuple[Surrogate, list[int]]:
    """One without the results that the others contradict; and their rows that may be real hits."""
    surrogate = _in_the_likelier_scales(trials.problem, fit)
    if not trials.keeps_outliers:
        surrogate = _without_slips(surrogate, fit)
    data, outliers, hits = surrogate.problem.data, surrogate.problem.outliers, []
    if outliers is None:
        return surrogate, []
    for row, target in np.argwhere(outliers).tolist():
        expected = surrogate.schema.decode(surrogate.moments(data.values[[row]])[0])
        note(
            f"{trials.place(row, target)} is far from the {number(expected[0, target], 3)} that "
            "the other runs suggest, and is left out. Correct it, or set `keep_outliers: true`.",
            Severity.WARNING,
        )
        measured = np.where(outliers[row], data.truth[row], expected)
        if _is_a_hit(goal, data.values[[row]], expected, measured):
            hits.append(row)
    return surrogate, hits

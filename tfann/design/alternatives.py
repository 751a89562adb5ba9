"""Answers that differ from the best, and are nearly as good."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from tfann.design.problem import Problem
from tfann.design.search import Found
from tfann.model.validation import LEVEL

_APART = 0.08  # of a range: answers that are closer in every input count as one
_NEARLY_AS_GOOD = 0.5  # deviations of the cost
_EXACT = 1e-5
_PATIENCE, _AIMLESS_PATIENCE = 4, 12  # polishes in a row that find nothing new
_COMPARED = 8  # answers of a goal with no aim, of which the surest comes first


def _differing(problem: Problem, found: Found) -> Iterator[np.ndarray]:
    space, measures, search = problem.space, found.measures, problem.search()
    chosen, least = list[np.ndarray](), measures.cost[0]

    def is_new(values: np.ndarray) -> bool:
        shares = space.shares(np.array([values, *chosen]))
        return bool(np.abs(shares[1:] - shares[0]).max(axis=1).min(initial=1) > _APART)

    gaps = np.abs(measures.gaps).sum(axis=1)
    is_close = measures.cost < least + _NEARLY_AS_GOOD
    for values in found.values[measures.are_met & is_close & (gaps <= gaps[0] + _EXACT)]:
        if is_new(values):
            chosen.append(values)
            yield values
    # Evolution leaves few points that meet an equation exactly, and with no aim it stops early.
    starts, misses = found.values[is_close & bool(measures.gaps.size)], 0
    if not problem.goal.aims:
        draws = problem.draws.swapaxes(0, 1).reshape(-1, len(space.columns))
        starts = space.repaired(space.values(draws))
    for start in filter(is_new, starts):
        own, misses = search.ranked(search.polished(start)[None]), misses + 1
        lag = own.measures.cost[0] - least
        if own.is_met and 0 <= lag < _NEARLY_AS_GOOD and is_new(own.values[0]):
            chosen.append(own.values[0])
            yield own.values[0]
            misses = 0
        elif misses >= (_PATIENCE if problem.goal.aims else _AIMLESS_PATIENCE):
            return


def alternatives(problem: Problem, found: Found, count: int) -> np.ndarray:
    """Values (at most count, inputs). The first does not depend on `count`."""
    others, fitted = _differing(problem, found), problem.fitted
    if problem.goal.aims:
        best, *rest = islice(others, count)
        return np.vstack([best, *(problem.search().ranked(np.array(rest)).values if rest else ())])
    first = np.array(list(islice(others, _COMPARED)))
    doubts = problem.nearness.distances(first)
    if fitted.has_intervals(LEVEL):
        _, low, high = fitted.predict(first, LEVEL)
        doubts = ((high - low) / [own.deviation or 1 for own in fitted.schema.targets]).sum(axis=1)
    return np.vstack([first[doubts.argsort()][:count], *islice(others, max(count - len(first), 0))])

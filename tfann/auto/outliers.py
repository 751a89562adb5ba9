"""Targets that their neighbours contradict, such as a misplaced decimal point.

A slip is far from the prediction of a model that saw none, with a clear gap below it. A skewed
target has no such gap, and a real peak shows in several neighbours or can be learned.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tfann.auto.contest import Contest
from tfann.auto.kernel import squared_distances
from tfann.auto.kernel_family import KernelFamily
from tfann.model.network import summed
from tfann.schema.features import scaled_target
from tfann.training.problem import Problem

_LEAST_ROWS = 10
_SUSPECT, _SLIP = 3.5, 6.0  # deviations of the usual error
_GAP, _STRAYS = 2.0, 0.2  # errors up to this ratio below the slips' are at most this share of them
_MOST_SHARE, _ALWAYS_ALLOWED = 0.06, 2  # more such rows are a part of the data
_LEAST_WEIGHT = 0.3  # their share of the squared error, below which they bend nothing
_USUAL_QUANTILE, _USUAL_DEVIATIONS = 0.9, 1.645  # that quantile of a normal error's size
_LEAST_DEVIATION = 1e-3  # of the target's; an exact law's errors are all rounding
_REPEATED = 0.3  # of the rows, from which one value, such as 0, is a case of its own
_NEIGHBOURS, _SHARED, _LEARNED = 4, 0.25, 0.5  # the latter two are shares of a row's error
_RIDGE_ROWS, _RIDGE_INPUTS = 3, 30
_REMOTE, _SPACING_ROWS = 4.0, 200  # times the usual distance to those neighbours
_ROUNDS, _STRAIGHTENED = 3, 0.8  # the latter is a ratio of usual errors


def _errors(contest: Contest) -> np.ndarray:
    """(N, O): truth less the blend, held out wherever a fold holds the row."""
    problem, held = contest.problem, contest.held
    outputs = np.zeros_like(problem.y)
    np.add.at(outputs, held.rows, contest.blend())
    counts = np.bincount(held.rows, minlength=len(outputs))
    outputs /= counts.clip(1)[:, None]
    for entry, share in zip(contest.entries, contest.shares(), strict=True):
        if share.any() and not counts.all() and not isinstance(entry.candidate, KernelFamily):
            members = entry.candidate.members(entry.result)[-1]
            outputs[counts == 0] += share * summed(members, problem.data.x[counts == 0])
    return problem.schema.encode_targets(problem.data.truth) - outputs


def _scales(contest: Contest) -> np.ndarray:
    return np.array([target.scale for target in contest.problem.schema.targets])


def _usual(contest: Contest, errors: np.ndarray) -> np.ndarray:
    """For each target, in units that do not depend on its scaling."""
    return np.nanquantile(np.abs(errors), _USUAL_QUANTILE, axis=0) * _scales(contest)


def _in_deviations(errors: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, int]:
    """0 for the rows that are not judged, and the number of the others."""
    values, counts = np.unique(truth[~np.isnan(errors)], return_counts=True)
    is_judged = ~np.isnan(errors)
    if len(counts) and counts.max() > _REPEATED * counts.sum():
        is_judged &= truth != values[counts.argmax()]
    if is_judged.sum() < _LEAST_ROWS:
        return np.zeros(len(errors)), 0
    usual = (
        np.quantile(np.abs(errors[is_judged]), _USUAL_QUANTILE, method="lower") / _USUAL_DEVIATIONS
    )
    return np.where(is_judged, errors / max(usual, _LEAST_DEVIATION), 0), int(is_judged.sum())


def _are_contradicted(problem: Problem, rows: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Whether each has neighbours, of which at most one shares its error."""
    judged = np.flatnonzero(errors)
    x = problem.data.x[judged].astype(np.float64)

    def nearest(row: int) -> tuple[np.ndarray, float]:
        squares = squared_distances(problem.data.x[row : row + 1].astype(np.float64), x)[0]
        squares[judged == row] = np.inf
        found = np.argpartition(squares, _NEIGHBOURS)[:_NEIGHBOURS]
        return judged[found], float(np.sqrt(squares[found].min()))

    spacing = np.quantile([nearest(r)[1] for r in problem.at_most(judged, _SPACING_ROWS, 0)], 0.75)
    found = []
    for row, (neighbours, distance) in zip(rows, map(nearest, rows), strict=True):
        sharing = np.abs(errors[neighbours]) > max(_SHARED * abs(errors[row]), _SUSPECT)
        found.append(sharing.sum() <= 1 and distance <= _REMOTE * spacing + 1e-3)
    return np.array(found, bool)


def _lies_on_a_ridge(problem: Problem, row: int, errors: np.ndarray) -> bool:
    """A narrow peak in one input shows in the rows next to it in that input alone."""
    others = np.flatnonzero((errors != 0) & (np.arange(len(errors)) != row))
    features = problem.schema.smooth_features
    if len(features) > _RIDGE_INPUTS:  # among so many, chance would find one
        return False
    away = np.abs(problem.data.x[:, features][others] - problem.data.x[row, features])
    nearest = others[np.argpartition(away, _NEIGHBOURS, axis=0)[:_NEIGHBOURS]]
    return bool(((np.abs(errors[nearest]) > _SUSPECT).sum(axis=0) >= _RIDGE_ROWS).any())


def _far_rows(problem: Problem, errors: np.ndarray, output: int, is_final: bool) -> np.ndarray:
    # A row that lacks an input which most rows have may be far off for that reason.
    gaps = np.isnan(problem.data.values)
    errors = np.where(gaps[:, gaps.mean(axis=0) < 0.5].any(axis=1), np.nan, errors[:, output])
    errors, count = _in_deviations(errors, problem.data.truth[:, output])
    sizes, least = np.abs(errors), _SLIP if is_final else _SUSPECT
    most = max(_MOST_SHARE * count, _ALWAYS_ALLOWED)
    if is_final:
        for least in np.sort(sizes[sizes > _SLIP]):
            far = np.count_nonzero(sizes >= least)
            if np.count_nonzero(sizes > least / _GAP) - far <= _STRAYS * far:
                break
        else:
            least = np.inf
    rows = np.flatnonzero(sizes >= least)
    if not 0 < len(rows) <= most:
        return rows[:0]
    rows = rows[_are_contradicted(problem, rows, errors)]
    if is_final:
        rows = rows[[not _lies_on_a_ridge(problem, row, errors) for row in rows]]
    return rows if (sizes[rows] ** 2).sum() > _LEAST_WEIGHT * (sizes**2).sum() else rows[:0]


def _far_cells(problem: Problem, errors: np.ndarray, is_final: bool) -> np.ndarray:
    found = np.zeros(errors.shape, bool)
    for output in range(errors.shape[1]):
        found[_far_rows(problem, errors, output, is_final), output] = True
    return found


def without(problem: Problem, slips: np.ndarray) -> Problem:
    """Those targets count as not measured, in the fit and in the scaling. They are still scored."""
    truth = np.where(slips, np.nan, problem.data.truth)
    targets = []
    for target, own in zip(problem.schema.targets, truth.T, strict=True):
        low, high, deviation = (float(f(own)) for f in (np.nanmin, np.nanmax, np.nanstd))
        target = replace(target, low=low, high=high, deviation=deviation)
        targets.append(scaled_target(target, own, "standard"))
    schema = replace(problem.schema, targets=tuple(targets))
    data = replace(problem.data, y=schema.encode_targets(truth))
    return replace(problem, schema=schema, data=data, slips=slips)


def without_slips(contest: Contest, rerun: Callable[[Problem, int], Contest]) -> Contest:
    """The contest again without them, if there are any. `rerun` also gets a number of its own."""
    problem, first_errors = contest.problem, _errors(contest)
    suspects, errors, latest = np.zeros(first_errors.shape, bool), first_errors, contest
    before = contest
    for number in range(_ROUNDS):
        found = _far_cells(problem, errors, is_final=False)
        if not (found & ~suspects).any():
            break
        suspects |= found
        latest = rerun(without(problem, suspects), number)
        earlier, errors = errors, _errors(latest)
        if not (_usual(latest, errors) < _STRAIGHTENED * _usual(before, earlier)).any():
            break  # they bent little, so they hid no others
        before = latest
    if not suspects.any():
        return contest
    with_them, without_them = first_errors * _scales(contest), errors * _scales(latest)
    is_learned = np.abs(with_them) < _LEARNED * np.abs(without_them)
    slips = _far_cells(problem, errors, is_final=True) & ~is_learned
    if not slips.any():
        return contest
    return latest if (slips == suspects).all() else rerun(without(problem, slips), _ROUNDS)

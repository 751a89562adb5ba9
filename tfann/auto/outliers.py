"""Targets that their neighbours contradict, such as a misplaced decimal point.

An outlier is far from the prediction of a model that saw none, with a clear gap below it. A skewed
target has no such gap, and a real peak shows in several neighbours or can be learned.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tfann.auto.contest import Contest
from tfann.auto.kernel import squared_distances
from tfann.model.network import summed
from tfann.notes import note
from tfann.schema.features import scaled_target
from tfann.text import counted, listed, shown
from tfann.training.problem import Problem

_LEAST_ROWS = 10
_SUSPECT, _OUTLIER = 3.5, 6.0  # deviations of the usual error
_GAP, _STRAYS = (
    2.0,
    0.2,
)  # errors up to this ratio below the outliers' are at most this share of them
_MOST_SHARE, _ALWAYS_ALLOWED = 0.06, 2  # more such rows are a part of the data
_LEAST_WEIGHT = 0.3  # their share of the squared error, below which they bend nothing
_USUAL_QUANTILE, _USUAL_DEVIATIONS = 0.9, 1.645  # that quantile of a normal error's size
_LEAST_DEVIATION = 1e-3  # of the target's; an exact law's errors are all rounding
_REPEATED = 0.3  # of the rows, from which one value, such as 0, is a case of its own
_NEIGHBOURS, _SHARED, _LEARNED = 4, 0.25, 0.5  # the latter two are shares of a row's error
_RIDGE_ROWS, _RIDGE_INPUTS = 3, 30
_REMOTE, _SPACING_ROWS = 4.0, 200  # times the usual distance to those neighbours
_SAME, _NAMED_LINES = 1e-9, 40  # the former is a repeat's squared distance
_ROUNDS, _STRAIGHTENED = 3, 0.8  # the latter is a ratio of usual errors


def _errors(contest: Contest) -> np.ndarray:
    """(N, O): truth less the blend, held out wherever a fold holds the row."""
    problem, held = contest.problem, contest.held
    outputs = np.zeros_like(problem.y)
    np.add.at(outputs, held.rows, contest.blend().outputs)
    counts = np.bincount(held.rows, minlength=len(outputs))
    outputs /= counts.clip(1)[:, None]
    for entry, share in zip(contest.entries, contest.shares(), strict=True):
        if share.any() and not counts.all():
            members = entry.candidate.members(entry.result)[-1]
            outputs[counts == 0] += share * summed(members, problem.data.x[counts == 0])
    return problem.schema.encode_targets(problem.data.truth) - outputs


def _scales(contest: Contest) -> np.ndarray:
    return np.array([target.scale for target in contest.problem.schema.targets])


def _usual(contest: Contest, errors: np.ndarray) -> np.ndarray:
    """For each target, in units that do not depend on its scaling."""
    return np.nanquantile(np.abs(errors), _USUAL_QUANTILE, axis=0) * _scales(contest)


def _judged(problem: Problem, errors: np.ndarray, output: int) -> np.ndarray:
    # A row that lacks an input which most rows have may be far off for that reason.
    gaps, truth = np.isnan(problem.data.values), problem.data.truth[:, output]
    is_judged = ~np.isnan(errors) & ~gaps[:, gaps.mean(axis=0) < 0.5].any(axis=1)
    values, counts = np.unique(truth[is_judged], return_counts=True)
    if len(counts) and counts.max() > _REPEATED * counts.sum():
        is_judged &= truth != values[counts.argmax()]
    return is_judged


def _is_confirmed(problem: Problem, row: int, close: np.ndarray, errors: np.ndarray) -> bool:
    """By a repeat or a row as `close` as one, or by the few others of its level, if it has any."""
    values, witnesses = problem.data.values, close.tolist()
    kin = [(values == values[row]).all(axis=1)]
    kin += [values[:, i] == values[row, i] for i, c in enumerate(problem.schema.inputs) if c.levels]
    if any(is_kin.sum() == 1 for is_kin in kin[1:]):
        return True  # alone in its level, it has nothing to be held against
    for is_kin in (is_kin for is_kin in kin if is_kin.sum() <= _NEIGHBOURS):
        witnesses += [other for other in np.flatnonzero(is_kin).tolist() if other != row]
    ratios = errors[witnesses] / errors[row]
    is_far = np.abs(errors[witnesses]) > _SUSPECT
    return bool((is_far & (ratios > _SHARED) & (ratios < 1 / _SHARED)).any())


def _are_contradicted(
    problem: Problem, rows: np.ndarray, errors: np.ndarray, truth: np.ndarray
) -> np.ndarray:
    """Whether each has neighbours that speak against it. The `truth` is in the errors' units."""
    judged = np.flatnonzero(errors)
    features = problem.averaged(problem.data.x, np.arange(len(errors))).astype(np.float64)
    x = features[judged]

    def nearest(row: int) -> tuple[np.ndarray, float]:
        squares = squared_distances(features[row : row + 1], x)[0]
        squares[judged == row] = np.inf
        order = np.argpartition(squares, range(_NEIGHBOURS))[:_NEIGHBOURS]
        return judged[order], float(np.sqrt(squares[squares > _SAME].min()))

    spacing = np.quantile([nearest(r)[1] for r in problem.at_most(judged, _SPACING_ROWS, 0)], 0.75)

    def is_contradicted(row: int) -> bool:
        (neighbours, distance), size = nearest(row), abs(errors[row])
        sharing = np.abs(errors[neighbours]) > max(_SHARED * size, _SUSPECT)
        # Beyond its neighbours' targets, the prediction is itself a guess.
        expected, around = truth[row] - errors[row], truth[neighbours]
        reach = max(expected - around.max(), around.min() - expected)
        is_judged = distance <= _REMOTE * spacing and size > _SHARED * reach
        away = np.linalg.norm(features[neighbours] - features[row], axis=1)
        close = neighbours[away <= _SHARED * away[-1]]
        return is_judged and sharing.sum() <= 1 and not _is_confirmed(problem, row, close, errors)

    return np.array(list(map(is_contradicted, rows)), bool)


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
    is_judged = _judged(problem, errors, output)
    if is_judged.sum() < _LEAST_ROWS:
        return np.empty(0, int)
    usual = np.quantile(np.abs(errors[is_judged]), _USUAL_QUANTILE, method="lower")
    deviation = max(usual / _USUAL_DEVIATIONS, _LEAST_DEVIATION)
    errors = np.where(is_judged, errors / deviation, 0)
    sizes, least = np.abs(errors), _OUTLIER if is_final else _SUSPECT
    most = max(_MOST_SHARE * is_judged.sum(), _ALWAYS_ALLOWED)
    if is_final:
        for least in np.sort(sizes[sizes > _OUTLIER]):
            far = np.count_nonzero(sizes >= least)
            if np.count_nonzero(sizes > least / _GAP) - far <= _STRAYS * far:
                break
        else:
            least = np.inf
    rows = np.flatnonzero(sizes >= least)
    if not 0 < len(rows) <= most:
        return rows[:0]
    truth = problem.schema.encode_targets(problem.data.truth)[:, output] / deviation
    rows = rows[_are_contradicted(problem, rows, errors, truth)]
    if is_final:
        rows = rows[[not _lies_on_a_ridge(problem, row, errors) for row in rows]]
    return rows if (sizes[rows] ** 2).sum() > _LEAST_WEIGHT * (sizes**2).sum() else rows[:0]


def _far_cells(problem: Problem, errors: np.ndarray, is_final: bool) -> np.ndarray:
    found = np.zeros(errors.shape, bool)
    for output in range(errors.shape[1]):
        found[_far_rows(problem, errors[:, output], output, is_final), output] = True
    return found


def without(problem: Problem, outliers: np.ndarray) -> Problem:
    """Those targets count as not measured, in the fit and in the scaling. They are still scored."""
    truth = np.where(outliers, np.nan, problem.data.truth)
    targets = []
    for target, own in zip(problem.schema.targets, truth.T, strict=True):
        low, high, deviation = (float(f(own)) for f in (np.nanmin, np.nanmax, np.nanstd))
        target = replace(target, low=low, high=high, deviation=deviation)
        targets.append(scaled_target(target, own, "standard"))
    schema = replace(problem.schema, targets=tuple(targets))
    data = replace(problem.data, y=schema.encode_targets(truth))
    return replace(problem, schema=schema, data=data, outliers=outliers)


def without_outliers(contest: Contest, rerun: Callable[[Problem], Contest]) -> Contest:
    """The contest again without them, if there are any."""
    problem, first_errors = contest.problem, _errors(contest)
    suspects, errors, latest = np.zeros(first_errors.shape, bool), first_errors, contest
    before = contest
    for _ in range(_ROUNDS):
        found = _far_cells(problem, errors, is_final=False)
        if not (found & ~suspects).any():
            break
        suspects |= found
        latest = rerun(without(problem, suspects))
        earlier, errors = errors, _errors(latest)
        if not (_usual(latest, errors) < _STRAIGHTENED * _usual(before, earlier)).any():
            break  # they bent little, so they hid no others
        before = latest
    if not suspects.any():
        return contest
    with_them, without_them = first_errors * _scales(contest), errors * _scales(latest)
    is_learned = np.abs(with_them) < _LEARNED * np.abs(without_them)
    outliers = _far_cells(problem, errors, is_final=True) & ~is_learned
    # They must be far in the very fit that goes without them.
    while outliers.any() and (outliers != suspects).any():
        suspects, latest = outliers, rerun(without(problem, outliers))
        outliers = suspects & _far_cells(problem, _errors(latest), is_final=True)
    return latest if outliers.any() else contest


def note_outliers(problem: Problem) -> None:
    cells = () if problem.outliers is None else problem.outliers.T
    for target, is_outlier in zip(problem.schema.targets, cells, strict=False):
        if is_outlier.any():
            lines = listed(map(str, problem.data.lines[is_outlier]), _NAMED_LINES)
            note(
                f"Neighbouring rows contradict {shown(target.name)} in "
                f"{counted(int(is_outlier.sum()), 'row')} (line {lines}). The fit leaves them out "
                "as outliers, and scores are given with and without them. Check them; "
                "`keep_outliers: true` fits them."
            )

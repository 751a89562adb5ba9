"""Ways in which a table's rows may be related, so that shuffled folds would flatter a model."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tfann.evaluation.specimens import find_specimens
from tfann.model.outcome import Case
from tfann.schema.encoding import Kind
from tfann.schema.folds import DEFAULT_FOLDS, Folds, dealt, forward_folds
from tfann.schema.ranks import ranks
from tfann.text import listed, shown
from tfann.training.candidate import HeldOut
from tfann.training.problem import SUBSET, Problem
from tfann.training.repeats import near_repeats

_LEAST_ROWS, _LEAST_DATES = 20, 8
_MOST_ROWS, _MOST_COLUMNS, _MOST_OUTPUTS = 50_000, 100, 6
_STRETCHES, _FORWARD_FOLDS = 10, 3  # few, since a drift shows further ahead
_TIME_WORD = re.compile(
    r"(^|[^a-z])(time|timestamp|epoch|elapsed|(hour|day|week|year)s?)([^a-z]|$)"
)
_ALIKE, _VERY_ALIKE, _CHANCE = 0.2, 0.5, 4  # correlations of neighbours, and standard errors
# A new run of a design is harder too, but less so than a new specimen.
_SPECIMEN_RATIO, _DESIGN_RATIO = 1.25, 3
_LATER = "for later times"
_SORTED = 0.995  # a rank correlation with the rows' order


@dataclass(frozen=True)
class Relation:
    case: Case
    words: str  # for the rows that are harder
    folds: Folds  # that keep related rows together
    remedy: str
    sign: int | None = None  # the input by which a model can tell that a row is of this case
    horizon: float = 1.0  # how far ahead of their training rows the folds reach
    least_ratio: float = 1.05  # of its error to that of shuffled folds, for it to count
    is_only_named: bool = False  # nothing but a column's name speaks for it


def _likeness(columns: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Each column's rank correlation of neighbours in this order; 0 if chance explains it."""
    ranked = map(ranks, columns[order[:_MOST_ROWS]].T[:_MOST_COLUMNS])
    likeness = np.array([column[1:] @ column[:-1] for column in ranked])
    return np.where(likeness > min(_CHANCE / np.sqrt(len(order)), 0.6), likeness, 0)


def _is_sorted(values: np.ndarray) -> bool:
    steps = np.diff(values[~np.isnan(values)])
    if (steps >= 0).all() or (steps <= 0).all():
        return True
    return bool(abs(ranks(values) @ ranks(np.arange(len(values), dtype=float))) > _SORTED)


def _is_time(problem: Problem, index: int) -> bool:
    """A date, or a number that is named like one and by which other inputs were logged."""
    column, values = problem.schema.inputs[index], problem.data.values[:, index]
    if column.kind is not Kind.NUMBER or not _TIME_WORD.search(column.name.lower()):
        return column.kind is Kind.DATE
    others = np.delete(problem.data.values[:_MOST_ROWS], index, axis=1)
    is_log = others.shape[1] > 0 and len(np.unique(others, axis=0)) > len(others) / 2
    return is_log and _is_sorted(values) and len(np.unique(values)) > len(values) / 2


def _horizon(times: np.ndarray, folds: Folds) -> float:
    assert folds.cuts is not None
    first, last = np.nanmin(times), np.nanmax(times)
    return float((last - folds.cuts[0]) / folds.count or last - first)


def _later_times(problem: Problem, errors: np.ndarray) -> Relation | None:
    data = problem.data
    for index, column in enumerate(problem.schema.inputs):
        times = data.values[:, index]
        if not _is_time(problem, index) or len(np.unique(times)) < _LEAST_DATES:
            continue
        # Rows of one date may stand in any order, such as the target's.
        order = np.lexsort((problem.random(SUBSET).random(len(times)), times))
        others = np.delete(data.values, index, axis=1)[:, :_MOST_COLUMNS]
        if _likeness(np.hstack([data.truth, errors, others]), order).max() < _ALIKE:
            continue
        folds = forward_folds(times, _FORWARD_FOLDS, column.name)
        if folds.count:
            remedy = f"set `time` to {shown(column.name)} to validate that way"
            return Relation(Case.LATER, _LATER, folds, remedy, index, _horizon(times, folds))
    return None


def stated_time(problem: Problem) -> Relation:
    """The order that the key `time` gives."""
    times, folds = problem.data.keys, problem.folds
    assert times is not None and folds is not None
    inputs = (i for i, own in enumerate(problem.data.values.T) if np.array_equal(own, times, True))
    return Relation(Case.LATER, _LATER, folds, "", next(inputs, None), _horizon(times, folds))


def _new_specimen(problem: Problem) -> Relation | None:
    found = find_specimens(problem)
    if found is None or problem.folds is None:
        return None
    placings = np.unique(found.units + 1j * problem.folds.labels)
    if len(placings) == found.units.max() + 1:  # their inputs are identical, so no fold splits them
        return None
    labels = dealt(found.units, DEFAULT_FOLDS, np.zeros(len(found.units)), problem.random(SUBSET))
    # A calibration is used between its ends, not beyond them.
    if near_repeats(problem) is not None and len(problem.schema.targets) == 1:
        truth = problem.data.truth[:, 0]
        labels[(truth == np.nanmin(truth)) | (truth == np.nanmax(truth))] = -1
    key = shown(found.key) if found.key else "a column that names the specimen"
    remedy = f"set `group` to {key} to validate that way"
    relation = Relation(
        Case.SPECIMEN,
        f"for a new {key}" if found.is_only_named else "for a new specimen",
        Folds(labels, DEFAULT_FOLDS),
        remedy,
        found.name_input,
        least_ratio=_DESIGN_RATIO if found.may_be_a_design else _SPECIMEN_RATIO,
        is_only_named=found.is_only_named,
    )
    if found.name_input is None:
        return relation
    return replace(relation, horizon=float(np.ptp(problem.schema.ranges[:, found.name_input])))


def _what_is_new(problem: Problem, labels: np.ndarray, alike: np.ndarray) -> str:
    """In a held-out stretch. `alike` are the inputs that change slowly down the file."""

    def is_new(values: np.ndarray) -> bool:
        known = [np.isin(values[labels == k], values[labels != k]) for k in np.unique(labels)]
        return bool(np.concatenate(known).mean() < 0.75)

    new = [index for index in alike if is_new(problem.data.values[:, index])]
    names = listed((shown(problem.schema.inputs[index].name) for index in new or alike), 3)
    if new:
        return f"for new values of {names}"
    if len(alike) > 1:
        return f"for new combinations of {names}"
    return "for rows from another part of the file"


def _other_stretches(problem: Problem, errors: np.ndarray) -> Relation | None:
    data, order = problem.data, np.arange(len(problem.data))
    changes = np.count_nonzero(np.diff(data.truth[:, 0]))
    if changes < len(problem.schema.classes) or any(map(_is_sorted, data.truth.T)):
        return None
    # One input in order is only how the file was sorted.
    likeness = _likeness(data.values, order)
    alike = np.argsort(-likeness, kind="stable")[: np.count_nonzero(likeness > _VERY_ALIKE)]
    if len(alike) < 2 and _likeness(errors, order).max() < _ALIKE:
        return None
    labels = order * _STRETCHES // len(order) % DEFAULT_FOLDS
    remedy = "set `group` or `time` if those are what you will predict"
    return Relation(
        Case.STRETCH, _what_is_new(problem, labels, alike), Folds(labels, DEFAULT_FOLDS), remedy
    )


def _errors(problem: Problem, rows: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """For every row; NaN for one that was not held out."""
    errors = np.full(problem.data.y.shape, np.nan)
    errors[rows] = problem.data.y[rows] - (
        problem.schema.decode(outputs) if problem.schema.classes else outputs
    )
    return errors[:, :_MOST_OUTPUTS]


def relations(problem: Problem, held: HeldOut, linear_outputs: np.ndarray) -> Iterator[Relation]:
    """Those that the table shows signs of, the most telling first."""
    if len(problem.data) < _LEAST_ROWS:
        return
    own, linear = (_errors(problem, held.rows, found) for found in (held.outputs, linear_outputs))
    if later := _later_times(problem, np.hstack([own, linear])):
        yield later
    if specimen := _new_specimen(problem):
        yield specimen
    if not later and (stretches := _other_stretches(problem, own)):
        yield stretches

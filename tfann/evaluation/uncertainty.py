"""Fitting a model's intervals: to held-out rows, and for rows that lack what those had."""

from dataclasses import dataclass

import numpy as np

from tfann.evaluation.harder import HarderCase
from tfann.model.intervals import LEVELS, Calibration, Unknowns, calibrate
from tfann.model.network import Network
from tfann.model.outcome import Case
from tfann.model.region import Region
from tfann.schema.encoding import UNSEEN
from tfann.training.problem import Problem

_CALIBRATION_ROWS = 20_000
_LEAST_SEEN = 20  # held-out rows that lack an input, from which their own errors are the measure
_NOTICEABLE = 1.5  # times the others' error
_MOST_SINGLE, _RUNS = 100, 40  # past so many inputs, runs of neighbours are blanked together
_WORK, _LEAST_ROWS, _MOST_ROWS = 1e9, 60, 400
# The probes are not the model, and a few stretches of time are little to go by.
_MARGINS = {Case.LATER: 1.5, Case.SPECIMEN: 1.2}


@dataclass(frozen=True)
class HeldRows:
    """Rows that the network did not train on, with its outputs and their truth in its own units."""

    values: np.ndarray
    outputs: np.ndarray
    y: np.ndarray
    is_unfitted: np.ndarray  # like y: not measured, or an outlier


def _quantiles(errors: np.ndarray) -> np.ndarray:
    errors = np.abs(errors[~np.isnan(errors)])
    found = np.quantile(errors, LEVELS) if len(errors) else np.zeros(len(LEVELS))
    return np.where(LEVELS > 0, found, 0)


def _moves(problem: Problem, network: Network) -> tuple[np.ndarray, np.ndarray]:
    """(O, inputs, L) twice: how far the outputs move if an input is missing, or is a new level."""
    from scipy.special import stdtrit

    schema, count = problem.schema, len(problem.schema.inputs)
    runs = np.array_split(np.arange(count), count if count <= _MOST_SINGLE else _RUNS)
    rows = np.clip(_WORK / (len(runs) * (network.size + 50 * count)), _LEAST_ROWS, _MOST_ROWS)
    values = problem.data.values[problem.sample(int(rows))]
    usual = network(schema.encode(values), values)
    missing, unseen = np.zeros((2, schema.output_count, count, len(LEVELS)))

    def moved(inputs: np.ndarray, value: float) -> np.ndarray:
        changed = values.copy()
        changed[:, inputs] = value
        moves = network(schema.encode(changed), changed) - usual
        return moves[~np.isnan(values[:, inputs]).all(axis=1)].T

    for run in runs:
        moves = moved(run, np.nan)
        missing[:, run] = np.array(list(map(_quantiles, moves)))[:, None] / np.sqrt(len(run))
        for index in run:
            column = schema.inputs[index]
            if (levels := len(column.levels)) > 1 and moves.size:
                is_same = len(run) == 1 and not column.has_missing
                own = moves if is_same else moved(np.array([index]), UNSEEN)
                # A new level is one more draw from what the known ones came from: Student's t.
                spread = np.sqrt(np.mean(own**2, axis=1) * (levels + 1) / (levels - 1))
                multiples = stdtrit(levels - 1, (1 + LEVELS) / 2)
                unseen[:, index] = np.outer(np.nan_to_num(spread), multiples)
    return missing, unseen


def _with_seen_gaps(
    missing: np.ndarray, gaps: np.ndarray, errors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where enough held-out rows lack an input, its cost is theirs. Also gives the other rows."""
    missing, is_plain, usual = missing.copy(), np.ones(len(errors), bool), list(LEVELS).index(0.8)
    for index in np.flatnonzero(gaps.sum(axis=0) >= _LEAST_SEEN):
        lacking, others = _quantiles(errors[gaps[:, index]]), _quantiles(errors[~gaps[:, index]])
        rest = is_plain & ~gaps[:, index]
        missing[index] = 0
        leaves_enough = rest.sum() >= max(_LEAST_SEEN, len(rest) / 3)
        if lacking[usual] > _NOTICEABLE * others[usual] and leaves_enough:
            missing[index], is_plain = np.sqrt((lacking**2 - others**2).clip(0)), rest
    return missing, is_plain


def _harder(
    problem: Problem, case: HarderCase | None, target: int
) -> tuple[np.ndarray, int, float]:
    from scipy.special import ndtri

    name = problem.schema.targets[target].name
    if case is None or not case.relation.case.is_binding or name not in case.scores:
        return np.zeros(len(LEVELS)), -1, 1.0
    errors = (case.held.outputs - problem.data.y[case.held.rows])[:, target]
    sign = -1 if case.relation.sign is None else case.relation.sign
    # Few specimens or stretches may well lack the tails that the next ones will have.
    normal = np.sqrt(np.nanmean(errors**2)) * ndtri((1 + LEVELS) / 2)
    return (
        _MARGINS[case.relation.case] * np.maximum(_quantiles(errors), normal),
        sign,
        case.relation.horizon,
    )


def fit_intervals(
    problem: Problem, network: Network, region: Region, held: HeldRows, case: HarderCase | None
) -> tuple[tuple[Calibration, ...], tuple[Unknowns, ...]]:
    rows = np.random.default_rng(0).permutation(len(held.y))[:_CALIBRATION_ROWS]
    values, outputs, y = held.values[rows], held.outputs[rows], held.y[rows]
    x = problem.schema.encode(values)
    distance, (missing, unseen) = region.distances(x).min(axis=1), _moves(problem, network)
    calibrations, unknowns = [], []
    for target in range(len(problem.schema.targets)):
        own, plain = _with_seen_gaps(missing[target], np.isnan(values), (outputs - y)[:, target])
        cells = (each[plain, target] for each in (outputs, y, held.is_unfitted[rows]))
        calibrations.append(calibrate(x[plain], distance[plain], *cells))
        harder, sign, horizon = _harder(problem, case, target)
        if sign >= 0:  # what a new name adds is a part of the harder error
            unseen[target, sign] = 0
        unknowns.append(Unknowns(own, unseen[target], harder, sign, horizon))
    return tuple(calibrations), tuple(unknowns)

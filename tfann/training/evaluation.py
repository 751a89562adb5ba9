"""A finished fit's scores, baseline, intervals and warnings."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfann.model.fitted import predictions
from tfann.model.intervals import Calibration, calibrate
from tfann.model.network import Network, single
from tfann.model.outcome import Evaluation, FoldSummary, Part, Spreads
from tfann.model.prediction import Rows, keep_lowest, prediction_columns
from tfann.model.region import Region
from tfann.model.scores import Tally, TargetScores, score
from tfann.notes import Severity, note
from tfann.schema.folds import row_hashes
from tfann.text import shown
from tfann.training.problem import ALL_ROWS, Problem
from tfann.training.session import Session
from tfann.training.strategies.candidate import Linear, Selection

_CALIBRATION_ROWS = 20_000
_SCORED_ROWS = 200_000  # of the sample of a table on disk


@dataclass(frozen=True)
class HeldRows:
    """Rows that the network did not train on, in its own units."""

    x: np.ndarray
    outputs: np.ndarray
    y: np.ndarray


def _has_outputs(outputs: np.ndarray) -> np.ndarray:
    return np.flatnonzero(~np.isnan(outputs).all(axis=1))


def held_scores(problem: Problem, outputs: np.ndarray) -> TargetScores:
    """Of all held-out rows together."""
    predicted = problem.schema.decode(outputs)
    return score(problem.schema, predicted, problem.data.truth, problem.precision)


def fold_spreads(problem: Problem, outputs: np.ndarray) -> Spreads:
    assert problem.folds is not None
    schema, truth = problem.schema, problem.data.truth
    found: dict[str, dict[str, list[float]]] = {target.name: {} for target in schema.targets}
    for rows in map(problem.folds.held, range(problem.folds.count)):
        scores = score(schema, schema.decode(outputs[rows]), truth[rows], problem.precision)
        for target, own in scores.items():
            for measure, value in own.measures().items():
                if value is not None:
                    found[target].setdefault(measure, []).append(value)
    return {
        target: {m: float(np.std(values, ddof=1)) for m, values in own.items() if len(values) > 1}
        for target, own in found.items()
    }


def _training_scores(problem: Problem, network: Network) -> TargetScores:
    values, truth = problem.data.values, problem.data.truth
    if problem.on_disk:
        rows = problem.sample(_SCORED_ROWS)
        values, truth = values[rows], truth[rows]
    predicted = predictions(problem.schema, network, values)
    return score(problem.schema, predicted, truth, problem.precision)


def _validation(
    problem: Problem, networks: list[Network], blocks: Iterable[Rows]
) -> tuple[list[TargetScores], Rows]:
    """Each network's scores, and an even sample of the rows."""
    rng, sample = np.random.default_rng(0), None
    tallies = [Tally(problem.schema, problem.precision) for _ in networks]
    for rows in blocks:
        for tally, network in zip(tallies, networks, strict=True):
            tally.add(predictions(problem.schema, network, rows.values), rows.truth)
        sample = keep_lowest(sample, rows, rng.random(len(rows.lines)), _CALIBRATION_ROWS)
    assert sample is not None
    return [tally.scores() for tally in tallies], sample


def _new_rows(selection: Selection, rows: Rows) -> HeldRows | None:
    """Rows that were also trained on would make the intervals too narrow."""
    schema, data = selection.problem.schema, selection.problem.data
    trained = row_hashes(data.values, data.truth)
    rows = rows.take(~np.isin(row_hashes(rows.values, rows.truth), trained))
    x = schema.encode(rows.values)
    return HeldRows(x, selection.network(x), schema.encode_targets(rows.truth)) if len(x) else None


def _warn_if_useless(problem: Problem, scores: dict[Part, TargetScores]) -> None:
    guess = "the commonest class" if problem.schema.classes else "the mean"
    for part in Part:
        for target, own in scores.get(part, {}).items():
            if own.is_useless:
                note(
                    f"the model predicts {shown(target)} no better than {guess} does "
                    f"({part.replace('_', '-')} score). Do not rely on it: the inputs may not "
                    "explain the target, or the network is under- or overfitted.",
                    Severity.WARNING,
                )
                return


def evaluate(
    selection: Selection, validation_blocks: Iterable[Rows] | None, session: Session
) -> tuple[Evaluation, HeldRows | None]:
    """The scores beside the linear baseline's, and the rows to calibrate intervals on."""
    problem, linear = selection.problem, Linear(selection.problem)
    plane = single(linear.members(linear.fit([ALL_ROWS], session))[0][0])
    scores = {Part.TRAIN: _training_scores(problem, selection.network)}
    baseline = {Part.TRAIN: _training_scores(problem, plane)}
    held, summary = None, None
    if validation_blocks is not None:
        both, sample = _validation(problem, [selection.network, plane], validation_blocks)
        scores[Part.VALIDATION], baseline[Part.VALIDATION] = both
        held = _new_rows(selection, sample)
    if (outputs := selection.held_outputs) is not None and problem.folds:
        folds = np.unique(problem.folds.labels[_has_outputs(outputs)]).tolist()
        linear_outputs = selection.linear_outputs
        if linear_outputs is None:
            linear_outputs = linear.held_outputs(linear.fit(folds, session))
        scores[Part.CROSS_VALIDATION] = held_scores(problem, outputs)
        baseline[Part.CROSS_VALIDATION] = held_scores(problem, linear_outputs)
        summary = FoldSummary(len(folds), problem.folds.method, fold_spreads(problem, outputs))
        held = HeldRows(problem.data.x, outputs, problem.data.y)
    _warn_if_useless(problem, scores)
    return Evaluation(scores, baseline, summary, has_held_out_rows=held is not None), held


def calibrations(region: Region, held: HeldRows) -> tuple[Calibration, ...]:
    rows = np.random.default_rng(0).permutation(_has_outputs(held.outputs))[:_CALIBRATION_ROWS]
    distance = region.distances(held.x[rows]).min(axis=1)
    pairs = zip(held.outputs[rows].T, held.y[rows].T, strict=True)
    return tuple(calibrate(held.x[rows], output, truth, distance) for output, truth in pairs)


def held_out_columns(selection: Selection) -> dict[str, Any] | None:
    """The columns of cross_validation.csv."""
    problem, outputs = selection.problem, selection.held_outputs
    if outputs is None or problem.folds is None:
        return None
    schema, data, rows = problem.schema, problem.data, _has_outputs(outputs)
    columns = {"line": data.lines[rows], "fold": problem.folds.labels[rows] + 1}
    for target, truth in zip(schema.targets, data.truth[rows].T, strict=True):
        is_taken = target.name in ("line", "fold", "predict")
        name = f"{target.name}_measured" if is_taken else target.name
        columns[name] = np.array(target.levels)[truth.astype(int)] if target.levels else truth
    return columns | prediction_columns(schema, schema.decode(outputs[rows]))

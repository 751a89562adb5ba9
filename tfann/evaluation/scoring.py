"""A finished fit's scores, beside its baselines', and the warnings that follow from them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tfann.evaluation.baselines import plane, response_surface
from tfann.evaluation.disagreement import warn_of_disagreement
from tfann.evaluation.harder import HarderCase, drift, harder_cases
from tfann.evaluation.relations import relations
from tfann.evaluation.suspicions import caveats
from tfann.evaluation.uncertainty import HeldRows
from tfann.model.assessment import Assessment, Assessor
from tfann.model.change import with_changes
from tfann.model.clock import Clock, time_input
from tfann.model.fitted import predictions
from tfann.model.outcome import Evaluation, FoldSummary, Part, Spreads
from tfann.model.prediction import HARDER_PREFIX, TIME_COLUMN, measured_name, prediction_columns
from tfann.model.rows import Rows
from tfann.model.scores import LEAST_USEFUL_SKILL, ClassScores, Tally, TargetScores, score
from tfann.model.validation import Validator, note_misleading_rows, warn_of_changes
from tfann.notes import Severity, note
from tfann.schema.no_readings import far_from_the_rest
from tfann.text import number, shown
from tfann.training.candidate import HeldOut, Selection
from tfann.training.problem import Problem
from tfann.training.session import Session

_SCORED_ROWS = 200_000  # of the sample of a table on disk
Predictor = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Evaluated:
    evaluation: Evaluation
    held: HeldRows | None  # to calibrate intervals on
    harder: HarderCase | None  # to widen them for


@dataclass(frozen=True)
class _Scored:
    """One kind of rows."""

    assessment: Assessment
    rivals: list[TargetScores]  # the baselines' scores
    held: HeldRows | None = None  # those of them that the network did not train on
    sample: Rows | None = None  # likewise, of the validation table


def fold_spreads(problem: Problem, held: HeldOut) -> Spreads:
    found: dict[str, dict[str, list[float]]] = {t.name: {} for t in problem.schema.targets}
    for own in (held.folds == fold for fold in np.unique(held.folds)):
        for target, scores in problem.scores(held.outputs[own], held.rows[own]).items():
            for measure, value in scores.measures().items():
                if value is not None:
                    found[target].setdefault(measure, []).append(value)
    return {
        target: {m: float(np.std(values, ddof=1)) for m, values in own.items() if len(values) > 1}
        for target, own in found.items()
    }


def _wild_rows(problem: Problem) -> np.ndarray:
    schema, data = problem.schema, problem.data
    found = np.zeros(len(data), bool)
    if problem.outliers is not None:
        found |= problem.outliers.any(axis=1)
    for column, cells in zip(
        (*schema.inputs, *schema.targets), (*data.values.T, *data.truth.T), strict=True
    ):
        if not column.levels and column.high - column.low > 4 * column.deviation:
            found |= far_from_the_rest(np.log(cells) if column.log else cells)
    return found


def _assessed(
    problem: Problem, predicted: np.ndarray, rows: np.ndarray, is_wild: np.ndarray
) -> Assessment:
    data, assessor = problem.data, Assessor(problem.schema, problem.precision)
    lines, is_known = data.lines[rows], np.zeros(len(rows), bool)
    assessor.add(
        predicted,
        Rows(lines, data.truth[rows], lines, data.weight[rows], is_known, lines, lines, lines),
        is_wild[rows],
    )
    return assessor.assessment(are_proven=problem.outliers is not None)


def _on_training_rows(
    selection: Selection, own: Predictor, rivals: list[Predictor], is_wild: np.ndarray
) -> _Scored:
    problem, data = selection.problem, selection.problem.data
    rows = problem.sample(_SCORED_ROWS if problem.on_disk else len(data))
    rows = rows if selection.untrained is None else np.setdiff1d(rows, selection.untrained)
    values = data.values if len(rows) == len(data) else data.values[rows]
    truth, weights = data.truth[rows], data.weight[rows]
    others = [score(problem.schema, r(values), truth, weights, problem.precision) for r in rivals]
    return _Scored(_assessed(problem, own(values), rows, is_wild), others)


def _on_validation_rows(
    selection: Selection, own: Predictor, rivals: list[Predictor], blocks: Iterable[Rows]
) -> _Scored:
    schema, precision = selection.problem.schema, selection.problem.precision
    validator, tallies = Validator(schema, precision), [Tally(schema, precision) for _ in rivals]
    for rows in blocks:
        validator.add(rows, own(rows.values))
        for tally, rival in zip(tallies, rivals, strict=True):
            tally.add(rival(rows.values), rows.truth, rows.weights)
    (found, sample), scores = validator.scored(), [tally.scores() for tally in tallies]
    note_misleading_rows(found, "validation rows")
    if not found.new_rows:
        return _Scored(found, scores)
    outputs = selection.network(schema.encode(sample.values), sample.values)
    y = schema.encode_targets(sample.truth)
    return _Scored(found, scores, HeldRows(sample.values, outputs, y, np.isnan(y)), sample)


def _on_held_rows(
    problem: Problem, held: HeldOut, rivals: list[np.ndarray], is_wild: np.ndarray
) -> _Scored:
    """`rivals` are the baselines' outputs for the same rows."""
    found = _assessed(problem, problem.schema.decode(held.outputs), held.rows, is_wild)
    if problem.outliers is None:  # those have a note already
        note_misleading_rows(found, "held-out rows")
    first = _first_round(problem, held)
    rows = held.rows[first]
    y, is_unfitted = (
        problem.schema.encode_targets(problem.data.truth[rows]),
        np.isnan(problem.data.y[rows]),
    )
    once = HeldRows(problem.data.values[rows], held.outputs[first], y, is_unfitted)
    return _Scored(found, [problem.scores(outputs, held.rows) for outputs in rivals], once)


def _first_round(problem: Problem, held: HeldOut) -> np.ndarray:
    """Positions in `held`, in the order of the rows."""
    assert problem.folds is not None
    places = np.flatnonzero(held.folds < problem.folds.count)
    return places[np.argsort(held.rows[places])]


def _note_harder(usual: TargetScores, case: HarderCase) -> None:
    relation = case.relation
    for target, scores in case.scores.items():
        measure = "share of wrong labels" if isinstance(scores, ClassScores) else "error"
        errors = (
            f"The {measure} for {shown(target)} is {number(usual[target].error, 3)} between known "
            f"rows, but about {number(scores.error, 3)} {relation.words}; {relation.remedy}."
        )
        if relation.case.is_binding and not relation.is_only_named:
            note(f"related rows flatter shuffled folds. {errors}", Severity.WARNING)
        else:
            note(errors)


def _warn_if_useless(problem: Problem, evaluation: Evaluation) -> None:
    guess = "the commonest class" if problem.schema.classes else "the mean"
    part = evaluation.headline()
    found = evaluation.parts[part]
    for target in problem.schema.targets:
        is_judged = found.fair(target.name).error is not None and target.low < target.high
        if is_judged and evaluation.skill(found, target) < LEAST_USEFUL_SKILL:
            note(
                f"the model predicts {shown(target.name)} no better than {guess} does "
                f"({part.replace('_', '-')} score). Do not rely on it: the inputs may not "
                "explain the target, or the network is under- or overfitted.",
                Severity.WARNING,
            )


def evaluate(
    selection: Selection, validation_blocks: Iterable[Rows] | None, clock: Clock, session: Session
) -> Evaluated:
    problem, held = selection.problem, selection.held
    schema, is_wild = problem.schema, _wild_rows(problem)
    baselines = [plane(problem, session), *filter(None, [response_surface(problem, session)])]
    own = partial(predictions, schema, selection.network)
    rivals = [baseline.predictor() for baseline in baselines]
    parts = {Part.TRAIN: _on_training_rows(selection, own, rivals, is_wild)}
    if validation_blocks is not None:
        parts[Part.VALIDATION] = _on_validation_rows(selection, own, rivals, validation_blocks)
    # The probes that measure related rows stand for networks, and say nothing of a formula.
    summary, cases, is_learned = None, [], selection.network.law is None
    if held and problem.folds:
        folds, outputs = np.unique(held.folds).tolist(), list(selection.baseline_outputs)
        outputs += [baseline.held_outputs(folds) for baseline in baselines[len(outputs) :]]
        parts[Part.CROSS_VALIDATION] = _on_held_rows(problem, held, outputs, is_wild)
        rounds, spreads = 1 + len(problem.folds.later_rounds), fold_spreads(problem, held)
        rounds = rounds if len(folds) > 1 else 1
        summary = FoldSummary(
            len(folds) // rounds, problem.folds.split, problem.folds.key, spreads, rounds
        )
        scores = parts[Part.CROSS_VALIDATION].assessment
        may_be_flattered = not all(scores.fair(target).is_useless for target in scores.scores)
        if problem.data.keys is None and may_be_flattered and is_learned:  # keys say how already
            cases = harder_cases(problem, relations(problem, held, outputs[0]), held, session)
    harder = next((case for case in cases if not case.relation.is_only_named), None)
    evaluation = Evaluation(
        parts={part: found.assessment for part, found in parts.items()},
        baseline={part: found.rivals[0] for part, found in parts.items()},
        quadratic={part: found.rivals[1] for part, found in parts.items() if len(rivals) > 1},
        folds=summary,
        harder=harder.summary if harder else None,
        caveats=caveats(problem),
        advice=selection.advice,
        beside={
            rival: problem.scores(own, held.rows) for rival, own in selection.beside.items() if held
        },
    )
    if (validation := parts.get(Part.VALIDATION)) and (sample := validation.sample):
        found = with_changes(
            validation.assessment, schema, evaluation, sample, own(sample.values), clock.column
        )
        evaluation = replace(evaluation, parts=evaluation.parts | {Part.VALIDATION: found})
        warn_of_changes(found)
    for case in [harder] if harder else cases:
        _note_harder(evaluation.parts[Part.CROSS_VALIDATION].scores, case)
    _warn_if_useless(problem, evaluation)
    warn_of_disagreement(problem, session)
    if held and problem.folds and problem.folds.is_forward and is_learned and not schema.classes:
        harder = drift(problem, held, session)
    # The last part has the best rows for intervals: cross-validation's, or else validation's.
    return Evaluated(evaluation, list(parts.values())[-1].held, harder)


def held_out_columns(
    selection: Selection, time: str | None, harder: HarderCase | None
) -> dict[str, Any] | None:
    """The columns of cross_validation.csv. `time` is the key of that name."""
    problem, held = selection.problem, selection.held
    if held is None:
        return None
    schema, data, first = problem.schema, problem.data, _first_round(problem, held)
    rows = held.rows[first]
    columns = {"line": data.lines[rows], "fold": held.folds[first] + 1}
    for target, truth in zip(schema.targets, data.truth[rows].T, strict=True):
        columns[measured_name(target.name)] = (
            np.array(target.levels)[truth.astype(int)] if target.levels else truth
        )
    columns |= prediction_columns(schema, schema.decode(held.outputs[first]))
    if time and data.keys is not None and data.keys.dtype.kind == "f":
        columns[TIME_COLUMN] = data.keys[rows]
    elif (index := time_input(schema, time)) is not None:
        columns[TIME_COLUMN] = data.values[rows, index]
    if harder and harder.held is not held and not schema.classes:
        outputs = np.full(problem.y.shape, np.nan)
        outputs[harder.held.rows] = harder.held.outputs
        predicted = prediction_columns(schema, schema.decode(outputs[rows]))
        columns |= {HARDER_PREFIX + name: own for name, own in predicted.items()}
    return columns

"""A finished fit's scores, baseline, intervals and warnings."""

from dataclasses import replace
from typing import Any

import numpy as np

from tfann.errors import note, shown
from tfann.fitted import Fitted
from tfann.intervals import Calibration, calibrate
from tfann.network import single
from tfann.prediction import Rows, keep_lowest, labelled_blocks, prediction_columns
from tfann.schema.folds import row_hashes
from tfann.scores import Scores, Tally, score
from tfann.support import Support, fit_support
from tfann.training.fit import Fit
from tfann.training.linear import cross_fit_linear, fit_linear
from tfann.training.problem import ALL_ROWS, Problem
from tfann.training.session import Session

_CALIBRATION_ROWS, _SCORED_ROWS = 20_000, 200_000


def held_scores(problem: Problem, outputs: np.ndarray) -> tuple[Scores, Scores]:
    """Scores of all held-out rows together, and their standard deviation over the folds."""
    assert problem.folds is not None
    schema, truth, precision = problem.schema, problem.data.truth, problem.config.precision
    predicted = schema.decode(outputs)
    held = map(problem.folds.held, range(problem.folds.count))
    each = [score(schema, predicted[rows], truth[rows], precision) for rows in held]
    scores, spreads = score(schema, predicted, truth, precision), {}
    for target, measures in scores.items():
        found = {
            m: [f[target][m] for f in each if isinstance(f[target][m], float)] for m in measures
        }
        spreads[target] = {m: float(np.std(v, ddof=1)) for m, v in found.items() if len(v) > 1}
    return scores, spreads


def _calibrations(
    support: Support, x: np.ndarray, outputs: np.ndarray, y: np.ndarray
) -> tuple[Calibration, ...]:
    held = np.flatnonzero(~np.isnan(outputs).all(axis=1))
    rows = np.random.default_rng(0).permutation(held)[:_CALIBRATION_ROWS]
    distance = support.distances(x[rows]).min(axis=1)
    pairs = zip(outputs[rows].T, y[rows].T, strict=True)
    return tuple(calibrate(x[rows], output, truth, distance) for output, truth in pairs)


def _validation(problem: Problem, models: list[Fitted]) -> tuple[list[Scores], Rows]:
    """Each model's scores, and an even sample of the rows."""
    config, rng, sample = problem.config, np.random.default_rng(0), None
    tallies = [Tally(problem.schema, config.precision) for _ in models]
    for rows in labelled_blocks(config.validate_data_path, problem.schema, config):
        for tally, model in zip(tallies, models, strict=True):
            tally.add(model.predict(rows.values), rows.truth)
        sample = keep_lowest(sample, rows, rng.random(len(rows.lines)), _CALIBRATION_ROWS)
    assert sample is not None
    return [tally.scores() for tally in tallies], sample


def _warn(problem: Problem, outcome: dict[str, Any]) -> None:
    for part in ("train", "cross_validation", "validation"):
        for target, scores in outcome.get(part, {}).items():
            if "confusion" in scores:
                counts = np.sum(scores["confusion"], axis=1)
                is_useless = (scores["accuracy"] or 0) <= counts.max() / max(counts.sum(), 1)
                guess = "the commonest class"
            else:
                is_useless, guess = scores["r2"] is not None and scores["r2"] < 0.01, "the mean"
            if is_useless:
                note(
                    f"WARNING: the model predicts {shown(target)} no better than {guess} does "
                    f"({part.replace('_', '-')} score). Do not rely on it: the inputs may not "
                    "explain the target, or the network is under- or overfitted."
                )
                return


def appraise(fit: Fit, outcome: dict[str, Any], session: Session) -> Fitted:
    problem = fit.problem
    schema, data, config = problem.schema, problem.data, problem.config
    support = fit_support(schema, data.x)
    fitted = Fitted(schema, fit.network, support, (), fit.history, outcome)
    linear = replace(
        fitted, network=single(fit_linear(problem, ALL_ROWS, session.linear_seconds / 2))
    )
    baseline = outcome["baseline"] = {}
    rows = problem.at_most(np.arange(len(data)), _SCORED_ROWS if problem.spill else len(data), 0)
    for scores, model in ((outcome, fitted), (baseline, linear)):
        predicted = model.predict(data.values if len(rows) == len(data) else data.values[rows])
        scores["train"] = score(schema, predicted, data.truth[rows], config.precision)
    held = None
    if config.validate_data_path:
        both, sample = _validation(problem, [fitted, linear])
        outcome["validation"], baseline["validation"] = both
        # Rows that were also trained on would make the intervals too narrow.
        sample = sample.take(
            ~np.isin(row_hashes(sample.values, sample.truth), row_hashes(data.values, data.truth))
        )
        x = schema.encode(sample.values)
        held = (x, fit.network(x), schema.encode_targets(sample.truth)) if len(x) else None
    if fit.held_outputs is not None and problem.folds:
        is_held = ~np.isnan(fit.held_outputs).all(axis=1)
        folds = np.unique(problem.folds.labels[is_held]).tolist()
        outcome["cross_validation"], outcome["spread"] = held_scores(problem, fit.held_outputs)
        linear_outputs = fit.linear_outputs
        if linear_outputs is None:
            linear_outputs = cross_fit_linear(problem, folds, session.linear_seconds)
        baseline["cross_validation"] = held_scores(problem, linear_outputs)[0]
        outcome["folds"] = {"count": len(folds), "method": problem.folds.method}
        held = data.x, fit.held_outputs, data.y
    _warn(problem, outcome)
    if held is None or schema.classes:
        return fitted
    return replace(fitted, calibrations=_calibrations(support, *held))


def held_out_columns(fit: Fit) -> dict[str, Any] | None:
    """The columns of cross_validation.csv."""
    problem = fit.problem
    if fit.held_outputs is None or problem.folds is None:
        return None
    schema, data = problem.schema, problem.data
    rows = np.flatnonzero(~np.isnan(fit.held_outputs).all(axis=1))
    columns = {"line": data.lines[rows], "fold": problem.folds.labels[rows] + 1}
    for target, truth in zip(schema.targets, data.truth[rows].T, strict=True):
        name = target.name + "_measured" * (target.name in ("line", "fold", "predict"))
        columns[name] = np.array(target.levels)[truth.astype(int)] if target.levels else truth
    return columns | prediction_columns(schema, schema.decode(fit.held_outputs[rows]))

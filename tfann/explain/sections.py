"""What the report says of one target."""

from dataclasses import dataclass

import numpy as np

from tfann.explain import effects, figures
from tfann.explain.evidence import Evidence
from tfann.explain.score_tables import PARTS, Grid, confusion_grid, evaluation_grid, score_cells
from tfann.explain.verdict import Verdict, verdict
from tfann.model.fitted import Fitted
from tfann.model.outcome import Part
from tfann.model.prediction import labels
from tfann.model.scores import ClassScores

_RESPONSES, _RESPONSE_CLASSES, _WORST_ROW_INPUTS = 6, 8, 5
_KINDS_OF_ROWS: dict[Part | None, str] = {
    Part.TRAIN: " (training rows, which flatter the model)",
    Part.VALIDATION: " (validation)",
}


@dataclass(frozen=True)
class Plot:
    name: str  # of its files under --figures
    figure: figures.Figure
    caption: str = ""


@dataclass(frozen=True)
class Listing:
    rows: str  # which it is of
    grid: Grid


@dataclass(frozen=True)
class Section:
    target: str
    verdict: Verdict
    scores: Grid
    confusion: Listing | None
    plots: list[Plot]
    responses: list[Plot]
    worst: Listing | None


def _scores(fitted: Fitted, target: str, evidence: Evidence | None) -> Grid:
    grid = evaluation_grid(fitted.outcome.evaluation, target, "rows")
    if evidence and evidence.is_new:
        grid.append([evidence.name, *score_cells(evidence.scores[target]), "-"])
    return grid


def _confusion(fitted: Fitted, target: str, evidence: Evidence | None) -> Listing | None:
    part = fitted.outcome.headline()
    rows, scores = PARTS[part], fitted.outcome.evaluation.scores[part][target]
    if evidence and evidence.is_new:
        rows, scores = evidence.name, evidence.scores[target]
    return Listing(rows, confusion_grid(scores)) if isinstance(scores, ClassScores) else None


def _rows_text(evidence: Evidence) -> str:
    shown = len(evidence.sample.lines)
    count = f"{shown:,} of the {evidence.count:,}" if shown < evidence.count else f"the {shown:,}"
    return f"{count} rows of {evidence.name}{_KINDS_OF_ROWS.get(evidence.part, '')}"


def _error_plots(fitted: Fitted, index: int, evidence: Evidence) -> list[Plot]:
    truth = evidence.sample.truth[:, index]
    predicted = fitted.predict(evidence.sample.values)[:, index]
    known = np.isfinite(truth + predicted)
    if not known.any():
        return []
    points = fitted.schema.targets[index], truth[known], predicted[known]
    pattern = "Residuals of the same rows. A pattern is something that the model missed."
    return [
        Plot(
            f"target{index + 1}-parity",
            figures.parity(*points),
            f"Parity, on {_rows_text(evidence)}.",
        ),
        Plot(f"target{index + 1}-residuals", figures.residuals(*points), pattern),
    ]


def _importance(fitted: Fitted, index: int, moves: np.ndarray) -> Plot:
    schema = fitted.schema
    groups = effects.input_groups(len(schema.inputs))
    names = [" … ".join(schema.inputs[i].name for i in sorted({g[0], g[-1]})) for g in groups]
    shuffled = "input" if len(groups[0]) == 1 else "run of inputs"
    caption = f"Input importance: how far predictions move when one {shuffled} is shuffled"
    if len(names) > figures.MOST_BARS:
        caption += f" (the first {figures.MOST_BARS} of {len(names)})"
    unit = "probability" if schema.classes else schema.targets[index].name
    return Plot(
        f"target{index + 1}-importance", figures.importance(names, moves, unit), caption + "."
    )


def _learning_curve(fitted: Fitted) -> Plot:
    whose = " of the leading family" if fitted.outcome.course.families else ""
    return Plot("learning-curve", figures.learning_curve(fitted.history), f"Learning curve{whose}.")


def _responses(fitted: Fitted, values: np.ndarray, index: int, inputs: list[int]) -> list[Plot]:
    schema = fitted.schema
    titles = dict(enumerate(schema.classes[:_RESPONSE_CLASSES])) or {
        index: schema.targets[index].name
    }
    found = [effects.response(fitted, values, i) for i in inputs]
    everything = np.concatenate([curves[:, list(titles)].ravel() for _, curves in found])
    margin = 0.06 * np.ptp(everything) or 1.0
    limits = (everything.min() - margin, everything.max() + margin)
    plots = []
    for i, (settings, curves) in zip(inputs, found, strict=True):
        titled = {title: curves[:, output] for output, title in titles.items()}
        figure = figures.response(schema.inputs[i], settings, titled, limits)
        plots.append(Plot(f"target{index + 1}-response-input{i + 1}", figure))
    return plots


def _worst_rows(fitted: Fitted, evidence: Evidence, index: int, inputs: list[int]) -> Listing:
    schema, target, rows = fitted.schema, fitted.schema.targets[index], evidence.worst[index]
    rows = rows.take(~np.isnan(rows.ranks))
    predicted = fitted.predict(rows.values)
    guesses = labels(schema, predicted) if schema.classes else map(target.show, predicted[:, index])
    names = (figures.short(schema.inputs[i].name) for i in inputs)
    grid = [["line", "measured", "predicted", *names]]
    for line, values, truth, guess in zip(
        rows.lines, rows.values, rows.truth, guesses, strict=True
    ):
        cells = (schema.inputs[i].show(values[i]) for i in inputs)
        grid.append([str(line), target.show(truth[index]), str(guess), *cells])
    return Listing(evidence.name, grid)


def section(
    fitted: Fitted, index: int, evidence: Evidence | None, values: np.ndarray, moves: np.ndarray
) -> Section:
    """`moves` is the importance (groups of inputs, O) on the rows `values`."""
    schema, target = fitted.schema, fitted.schema.targets[index].name
    own = moves.mean(axis=1) if schema.classes else moves[:, index]
    plots = _error_plots(fitted, index, evidence) if evidence and not schema.classes else []
    plots.append(_importance(fitted, index, own))
    if len(fitted.history) and index == 0:
        plots.append(_learning_curve(fitted))
    groups = effects.input_groups(len(schema.inputs))
    leading = [int(np.median(groups[g])) for g in np.argsort(-own, kind="stable")[:_RESPONSES]]
    return Section(
        target=target,
        verdict=verdict(fitted.outcome, target, evidence),
        scores=_scores(fitted, target, evidence),
        confusion=_confusion(fitted, target, evidence),
        plots=plots,
        responses=_responses(fitted, values, index, leading),
        worst=_worst_rows(fitted, evidence, index, leading[:_WORST_ROW_INPUTS])
        if evidence
        else None,
    )

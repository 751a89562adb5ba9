"""What the report says of one target."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tfann.explain import effects, figures
from tfann.explain.evidence import PLOTTED, Evidence
from tfann.explain.score_tables import PARTS, Grid, confusion_grid, evaluation_grid
from tfann.explain.verdict import Verdict, verdict
from tfann.model.fitted import Fitted
from tfann.model.prediction import labels
from tfann.model.scores import ClassScores

_RESPONSES, _RESPONSE_CLASSES, _WORST_ROW_INPUTS = 6, 8, 5


@dataclass(frozen=True)
class Sources:
    """What all sections draw on."""

    evidence: Evidence | None
    held_out: list[np.ndarray]  # as Records gives them
    time: int | None  # the input to plot residuals against
    response: Callable[[int], tuple[np.ndarray, np.ndarray]]  # `effects.response` to an input
    moves: np.ndarray  # the importance (groups of inputs, O)
    precision: float | None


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


@dataclass(frozen=True)
class _Points:
    """Measured and predicted values, and where there is a time, that of each."""

    rows: str  # which they are
    truth: np.ndarray
    predicted: np.ndarray
    times: np.ndarray | None


def _confusion(fitted: Fitted, target: str, evidence: Evidence | None) -> Listing | None:
    part = fitted.outcome.headline()
    rows, found = PARTS[part], fitted.outcome.evaluation.parts[part]
    if evidence and evidence.in_hand:
        rows, found = evidence.in_hand
    scores = found.fair(target)
    return Listing(rows, confusion_grid(scores)) if isinstance(scores, ClassScores) else None


def _some_of(shown: int, count: int) -> str:
    return f"{shown:,} of the {count:,}" if shown < count else f"the {shown:,}"


def _held_out_points(columns: list[np.ndarray], targets: int, index: int) -> _Points:
    rows = np.random.default_rng(0).permutation(len(columns[0]))[:PLOTTED]
    truth, predicted = columns[2 + index][rows], columns[2 + targets + index][rows]
    times = columns[-1][rows] if len(columns) > 2 + 2 * targets else None
    text = f"{_some_of(len(rows), len(columns[0]))} held-out predictions of cross-validation"
    return _Points(text, truth, predicted, times)


def _table_points(fitted: Fitted, index: int, evidence: Evidence, time: int | None) -> _Points:
    rows, found = evidence.sample, evidence.assessment
    text = f"{_some_of(len(rows.lines), found.new_rows or found.rows)} rows of {evidence.name}"
    if evidence.is_training_table:
        text += " (training rows, which flatter the model)"
    elif found.trained_on:
        text += " that were not trained on"
    times = None if time is None else rows.values[:, time]
    return _Points(text, rows.truth[:, index], fitted.predict(rows.values)[:, index], times)


def _error_plots(fitted: Fitted, index: int, sources: Sources) -> list[Plot]:
    evidence, time, schema = sources.evidence, sources.time, fitted.schema
    if sources.held_out and (evidence is None or evidence.is_training_table):
        points = _held_out_points(sources.held_out, len(schema.targets), index)
    elif evidence:
        points = _table_points(fitted, index, evidence, time)
    else:
        return []
    known = np.isfinite(points.truth + points.predicted)
    if not known.any():
        return []
    pairs, name = (
        (schema.targets[index], points.truth[known], points.predicted[known]),
        f"target{index + 1}",
    )
    pattern = "Residuals of the same rows. A pattern is something that the model missed."
    plots = [
        Plot(f"{name}-parity", figures.parity(*pairs), f"Parity, on {points.rows}."),
        Plot(f"{name}-residuals", figures.residuals(*pairs), pattern),
    ]
    if points.times is not None and time is not None:
        figure = figures.drift(schema.inputs[time], points.times[known], pairs[1] - pairs[2])
        plots.append(
            Plot(
                f"{name}-residuals-in-time",
                figure,
                "The same against time, where a drift would show.",
            )
        )
    return plots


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


def _responses(fitted: Fitted, sources: Sources, index: int, inputs: list[int]) -> list[Plot]:
    schema = fitted.schema
    titles = dict(enumerate(schema.classes[:_RESPONSE_CLASSES])) or {
        index: schema.targets[index].name
    }
    found = list(map(sources.response, inputs))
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
    return Listing(
        f"{evidence.name} (training rows)" if evidence.is_training_table else evidence.name, grid
    )


def section(fitted: Fitted, index: int, sources: Sources) -> Section:
    schema, evaluation, evidence, moves = (
        fitted.schema,
        fitted.outcome.evaluation,
        sources.evidence,
        sources.moves,
    )
    target, in_hand = schema.targets[index].name, evidence.in_hand if evidence else None
    own = moves.mean(axis=1) if schema.classes else moves[:, index]
    plots = [] if schema.classes else _error_plots(fitted, index, sources)
    plots.append(_importance(fitted, index, own))
    if len(fitted.history) and index == 0:
        plots.append(_learning_curve(fitted))
    groups = effects.input_groups(len(schema.inputs))
    leading = [int(np.median(groups[g])) for g in np.argsort(-own, kind="stable")[:_RESPONSES]]
    return Section(
        target=target,
        verdict=verdict(evaluation, target, in_hand),
        scores=evaluation_grid(evaluation, target, "rows", sources.precision, in_hand),
        confusion=_confusion(fitted, target, evidence),
        plots=plots,
        responses=_responses(fitted, sources, index, leading),
        worst=_worst_rows(fitted, evidence, index, leading[:_WORST_ROW_INPUTS])
        if evidence
        else None,
    )

"""Each kind of plot, for the report and for `Model.plot`. An `index` is that of a target."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tfann.errors import TfannError
from tfann.explain import figures
from tfann.explain.canvas import Canvas, Figure, side_by_side
from tfann.explain.evidence import PLOTTED, Evidence
from tfann.explain.study import Study, are_wild
from tfann.model.outcome import Case
from tfann.model.prediction import HARDER_PREFIX, TIME_COLUMN
from tfann.schema.encoding import Column
from tfann.schema.folds import Split
from tfann.schema.given import position
from tfann.text import listed

_RESPONSE_CLASSES = 8
_CLEAR_TURN = 0.05  # of the strongest effect one way, that the other way


@dataclass(frozen=True)
class Plot:
    name: str  # of its files under --figures
    figure: Figure
    caption: str = ""


@dataclass(frozen=True)
class _Points:
    """Measured and predicted values, and where there is a time, that of each."""

    rows: str  # which they are
    truth: np.ndarray
    predicted: np.ndarray
    times: np.ndarray
    clock: Column | None
    hides_drift: bool = False  # as shuffled folds do, which learn from both sides of each row


def _some_of(shown: int, count: int) -> str:
    return f"{shown:,} of the {count:,}" if shown < count else f"the {shown:,}"


def _held_out_points(study: Study, index: int) -> _Points:
    """Those that the verdict rests on."""
    columns, targets = list(study.held_out.values()), study.schema.targets
    evaluation, kind = study.fitted.outcome.evaluation, "held-out predictions of cross-validation"
    predicted = columns[2 + len(targets) + index]
    hides_drift = not (evaluation.folds and evaluation.folds.split is Split.FORWARD)
    has_harder = list(study.held_out)[-1].startswith(HARDER_PREFIX)
    if evaluation.harder and has_harder and study.verdicts[targets[index].name].rests_on_harder:
        predicted, hides_drift = (
            columns[index - len(targets)],
            evaluation.harder.case is not Case.LATER,
        )
        kind = f"estimated predictions {evaluation.harder.words}, on which the verdict rests"
    known = np.flatnonzero(~np.isnan(predicted))
    rows = np.random.default_rng(0).permutation(known)[:PLOTTED]
    times = study.held_out.get(TIME_COLUMN, np.full(len(predicted), np.nan))[rows]
    text = f"{_some_of(len(rows), len(known))} {kind}"
    return _Points(text, columns[2 + index][rows], predicted[rows], times, study.clock, hides_drift)


def _table_points(study: Study, index: int, evidence: Evidence) -> _Points:
    rows, found = evidence.sample, evidence.assessment
    text = f"{_some_of(len(rows.lines), found.new_rows or found.rows)} rows of {evidence.name}"
    if evidence.is_training_table:
        text += " (training rows, which flatter the model)"
    elif found.trained_on:
        text += " that were not trained on"
    predicted = study.sample_predictions[:, index]
    return _Points(
        text,
        rows.truth[:, index],
        predicted,
        rows.times,
        evidence.clock,
        evidence.is_training_table,
    )


def _points(study: Study, index: int) -> _Points | None:
    evidence = study.evidence
    if study.held_out and (evidence is None or evidence.is_training_table):
        found = _held_out_points(study, index)
    elif evidence and not study.schema.classes:
        found = _table_points(study, index, evidence)
    else:
        return None
    known = np.isfinite(found.truth + found.predicted)
    with np.errstate(all="ignore"):
        both = np.array([found.truth, found.predicted])
        both = np.log(both) if study.schema.targets[index].log else both
    is_wild = known & are_wild(np.column_stack([*both, found.times]))
    if is_wild.any():
        target = study.schema.targets[index]
        pairs = zip(found.truth[is_wild], found.predicted[is_wild], strict=True)
        texts = listed((f"{target.show(a)} predicted as {target.show(b)}" for a, b in pairs), 3)
        found = replace(found, rows=f"{found.rows}, but for what lies far off the scale: {texts}")
    kept = known & ~is_wild
    truth, predicted, times = found.truth[kept], found.predicted[kept], found.times[kept]
    return replace(found, truth=truth, predicted=predicted, times=times) if kept.any() else None


def parity(study: Study, index: int) -> list[Plot]:
    if not (points := _points(study, index)):
        return []
    figure = figures.parity(study.schema.targets[index], points.truth, points.predicted)
    return [Plot(f"target{index + 1}-parity", figure, f"Parity, on {points.rows}.")]


def residuals(study: Study, index: int) -> list[Plot]:
    if not (points := _points(study, index)):
        return []
    name = f"target{index + 1}-residuals"
    figure = figures.residuals(study.schema.targets[index], points.truth, points.predicted)
    pattern = "Residuals of the same rows. A pattern is something that the model missed."
    plots = [Plot(name, figure, pattern)]
    if points.clock and np.isfinite(points.times).any():
        figure = figures.drift(points.clock, points.times, points.predicted - points.truth)
        caption = "The same against time, where a drift would show."
        if points.hides_drift:
            caption = (
                "The same against time. Each row's neighbours were learned, which hides a drift."
            )
        plots.append(Plot(f"{name}-in-time", figure, caption))
    return plots


def importance(study: Study, index: int) -> list[Plot]:
    schema, groups = study.schema, study.groups
    names = [" … ".join(schema.inputs[i].name for i in sorted({g[0], g[-1]})) for g in groups]
    shuffled = "input" if len(groups[0]) == 1 else "run of inputs"
    caption = f"Input importance: how far predictions move when one {shuffled} is shuffled"
    if len(names) > figures.MOST_BARS:
        caption += f" (the first {figures.MOST_BARS} of {len(names)})"
    unit = "probability" if schema.classes else schema.targets[index].name
    moves = study.group_moves[:, study.outputs(index)].mean(axis=1)
    figure = figures.importance(names, moves, unit)
    return [Plot(f"target{index + 1}-importance", figure, caption + ".")]


def _dependence(study: Study, index: int, own: int) -> str:
    """A warning where an input's mean curve hides what another input does to it."""
    changing, turning = [], []
    for pair in (pair for pair in study.strongest_pairs(index) if own in pair.inputs):
        surface = study.pair_response(pair.inputs)
        place = [sweep.input for sweep in surface.sweeps].index(own)
        heights = np.moveaxis(surface.means[..., pair.output], place, 0)
        mean = heights.mean(axis=1)
        rises = heights[mean.argmax()] - heights[mean.argmin()]
        other = surface.sweeps[1 - place].column.name
        if rises.min() < -_CLEAR_TURN * rises.max():
            turning.append(other)
        elif rises.min() < rises.max() / 2:
            changing.append(other)
    if turning:
        return f"Its effect can reverse with {listed(turning)}: see the interactions."
    return f"Its effect depends on {listed(changing)}." if changing else ""


def drawn_classes(study: Study) -> list[int]:
    """Of many, those whose probabilities the inputs move most."""
    moves = study.moves.sum(axis=0)[: len(study.schema.classes)]
    return sorted(np.argsort(-moves, kind="stable")[:_RESPONSE_CLASSES].tolist())


def responses(study: Study, index: int) -> list[Plot]:
    schema, inputs = study.schema, study.leading(index)
    titles = {output: schema.classes[output] for output in drawn_classes(study)}
    titles = titles or {index: schema.targets[index].name}
    found = list(map(study.response, inputs))
    everything = np.concatenate([own.means[:, list(titles)].ravel() for own in found])
    margin = 0.06 * np.ptp(everything) or 1.0
    limits, plots = (everything.min() - margin, everything.max() + margin), []
    for i, own in zip(inputs, found, strict=True):
        curves = {title: own.means[:, output] for output, title in titles.items()}
        figure, name = figures.response(own.sweeps[0], curves, limits), f"input{i + 1}"
        if len(titles) < len(schema.classes):
            figure = replace(figure, title=f"{len(titles)} of the {len(schema.classes)} classes")
        plots.append(
            Plot(f"target{index + 1}-response-{name}", figure, _dependence(study, index, i))
        )
    return plots


def interactions(study: Study, index: int) -> list[Plot]:
    rows, names, plots = study.rows, study.schema.output_names(), []
    truth = rows.truth[:, index] if rows and not study.schema.classes else None
    for pair in study.strongest_pairs(index):
        surface, values = (
            study.pair_response(pair.inputs),
            study.values[:0] if study.are_made_up else study.values,
        )
        figure = figures.interaction(surface, pair.output, names[pair.output], values, truth)
        first, second = surface.sweeps
        name = f"target{index + 1}-interaction-input{first.input + 1}-input{second.input + 1}"
        plots.append(Plot(name, figure, f"{first.column.name} × {second.column.name}"))
    return plots


def learning_curve(study: Study, index: int) -> list[Plot]:
    if not len(study.fitted.history):
        return []
    curve = figures.learning_curve(study.fitted.history, study.summed_rows)
    title = "the blend's leading network" if study.fitted.outcome.course.families else ""
    return [Plot("learning-curve", replace(curve, title=title), "Learning curve.")]


def network(study: Study, index: int) -> list[Plot]:
    fitted, names = study.fitted, [column.name for column in study.schema.inputs]
    if fitted.network.law:
        return []
    figure = figures.drawing(fitted.network, names, study.schema.output_names())
    title = "the blend's member with the greatest share" if study.is_blend else ""
    return [Plot("network", replace(figure, title=title), "At most 8 units of a layer are drawn.")]


_NO_ROWS = "It needs a regression, and labelled rows: give them as `data`."
_NO_NETWORK = "This model was not trained in steps. Name the layers to get one network."
OF_INPUTS = ("importance", "responses", "interactions")  # which need no targets
# Each with why it may give no plot.
KINDS: dict[str, tuple[Callable[[Study, int], list[Plot]], str]] = {
    "parity": (parity, _NO_ROWS),
    "residuals": (residuals, _NO_ROWS),
    "importance": (importance, ""),
    "responses": (responses, ""),
    "interactions": (interactions, "No two inputs interact noticeably in this model."),
    "learning_curve": (learning_curve, _NO_NETWORK),
    "network": (network, _NO_NETWORK),
}


def of_kind(kind: str, study: Study, targets: Sequence[int]) -> Canvas:
    make, why_not = KINDS[list(KINDS)[position(kind, list(KINDS), "plot")]]
    found, names = {}, [target.name for target in study.schema.targets]
    for index in targets:
        for plot in make(study, index):
            is_one_of_several = len(names) > 1 and plot.name.startswith("target")
            found[plot.name] = (
                replace(plot.figure, title=names[index]) if is_one_of_several else plot.figure
            )
    if not found:
        raise TfannError(f"There is no {kind} plot to draw. {why_not}")
    return side_by_side(list(found.values()))

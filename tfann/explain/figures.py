"""The report's figures, each with the numbers behind it."""

from typing import Any

import numpy as np

from tfann.explain.canvas import (
    BLUE,
    GREY,
    LETTER_INCHES,
    LINE_INCHES,
    ORANGE,
    Figure,
    PlainTicks,
    dots,
    legend,
    logarithmic,
    rows_height,
)
from tfann.explain.effects import Surface, Sweep
from tfann.model.network import Network
from tfann.schema.encoding import Column, Kind
from tfann.tables.dates import DAY
from tfann.text import told_apart, width, wrapped

MOST_BARS = 15
_ACROSS, _UPWARDS, _SMALL = 44, 34, 28  # letters in a line of an axis's label
_TICK, _TICKS = 16, 28  # letters in a level's label, and in all that fit side by side


def parity(target: Column, truth: np.ndarray, predicted: np.ndarray) -> Figure:
    def draw(axes: Any) -> None:
        ends = [np.min([truth, predicted]), np.max([truth, predicted])]
        axes.plot(ends, ends, color=GREY, linewidth=1)
        dots(axes, truth, predicted)
        axes.set(xlabel=wrapped(f"measured {target.name}", _ACROSS), ylabel="predicted")
        if target.log and ends[0] > 0:
            logarithmic(axes, "x")
            logarithmic(axes, "y")

    return Figure(draw, {"measured": truth, "predicted": predicted})


def residuals(target: Column, truth: np.ndarray, predicted: np.ndarray) -> Figure:
    def draw(axes: Any) -> None:
        axes.axhline(0, color=GREY, linewidth=1)
        dots(axes, predicted, predicted - truth)
        axes.set(xlabel=wrapped(f"predicted {target.name}", _ACROSS), ylabel="predicted − measured")

    return Figure(draw, {"predicted": predicted, "residual": predicted - truth})


def drift(column: Column, times: np.ndarray, errors: np.ndarray) -> Figure:
    def draw(axes: Any) -> None:
        axes.axhline(0, color=GREY, linewidth=1)
        dots(axes, times, errors)
        axes.set(xlabel=wrapped(column.name, _ACROSS), ylabel="predicted − measured")
        if column.kind is Kind.DATE and np.isfinite(times).any():
            ticks = np.linspace(np.nanmin(times), np.nanmax(times), 3)
            digits = 10 if np.ptp(ticks) > 5 * DAY else 16  # the day, or the minute too
            axes.set_xticks(
                ticks, [column.show(tick)[:digits].replace(" ", "\n") for tick in ticks]
            )

    shown = times if column.kind is Kind.NUMBER else list(map(column.show, times))
    return Figure(draw, {"time": shown, "residual": errors})


def learning_curve(history: np.ndarray, summed_rows: int) -> Figure:
    """The held-out loss is a mean, so an objective that sums rows is drawn as one too."""
    step, loss, _, held, _ = history.T

    def draw(axes: Any) -> None:
        axes.plot(
            step,
            loss / summed_rows,
            color=BLUE,
            label="training objective",
            marker="." if len(step) < 20 else "",
        )
        if (is_known := np.isfinite(held)).any():
            axes.plot(step[is_known], held[is_known], color=ORANGE, label="held-out loss")
            axes.legend(frameon=False)
        axes.set(xlabel="step", ylabel="loss for each row (scaled units)")
        if (loss > 0).all():
            logarithmic(axes, "y")

    return Figure(draw, {"step": step, "loss": loss, "held_out_loss": held})


def importance(names: list[str], moves: np.ndarray, unit: str) -> Figure:
    order = np.argsort(-moves, kind="stable")
    top = order[:MOST_BARS]
    labels = [wrapped(label, _SMALL) for label in told_apart([names[i] for i in top], 3 * _SMALL)]

    def draw(axes: Any) -> None:
        axes.barh(range(len(top)), moves[top], color=BLUE, height=0.65)
        axes.set_yticks(range(len(top)), labels)
        axes.set(xlabel=wrapped(f"change in {unit}", _SMALL - 4), ylim=(len(top) - 0.4, -0.6))

    size = 4.2, max(3.3, 1 + rows_height(labels, 0))
    return Figure(draw, {"input": [names[i] for i in order], "change": moves[order]}, size)


def _places(sweep: Sweep, values: np.ndarray) -> np.ndarray:
    """Where values lie on the input's axis."""
    if not sweep.column.levels:
        return values
    is_shown = np.isin(values, sweep.settings)
    return np.where(is_shown, np.searchsorted(sweep.settings, values), np.nan)


def _ticks(sweep: Sweep) -> tuple[np.ndarray, list[str]]:
    column, settings = sweep.column, sweep.settings
    ticks = settings if sweep.is_discrete else settings[[0, len(settings) // 2, -1]]
    digits = 10 if column.kind is Kind.DATE and np.ptp(ticks) > 5 * DAY else None
    return ticks, told_apart([column.show(tick)[:digits] for tick in ticks], _TICK)


def _are_crowded(labels: list[str]) -> bool:
    return (max(map(width, labels)) + 1) * len(labels) > _TICKS


def _room_below(sweep: Sweep) -> float:
    """The inches that a long name, or ticks on end, take."""
    labels = _ticks(sweep)[1] if sweep.is_discrete or sweep.column.kind is not Kind.NUMBER else [""]
    turned = LETTER_INCHES * max(map(width, labels)) if _are_crowded(labels) else 0
    return turned + LINE_INCHES * wrapped(sweep.column.name, _SMALL).count("\n")


def _input_axis(axes: Any, which: str, sweep: Sweep) -> None:
    column = sweep.column
    axes.set(**{f"{which}label": wrapped(column.name, _SMALL)})
    if column.log:
        logarithmic(axes, which)
    if sweep.is_discrete:
        axes.margins(**{which: 0.2})
    elif column.kind is Kind.NUMBER:
        return
    ticks, labels = _ticks(sweep)
    turn = 90 if which == "x" and _are_crowded(labels) else 0
    getattr(axes, f"set_{which}ticks")(_places(sweep, ticks), labels, rotation=turn)


def _cells(sweep: Sweep) -> np.ndarray:
    if sweep.column.kind is Kind.NUMBER:
        return sweep.settings
    return np.array(list(map(sweep.column.show, sweep.settings)), object)


def response(sweep: Sweep, curves: dict[str, np.ndarray], limits: tuple[float, float]) -> Figure:
    def draw(axes: Any) -> None:
        x, style = _places(sweep, sweep.settings), "o" if sweep.is_discrete else "-"
        for curve in curves.values():
            axes.plot(x, curve, style, color=BLUE if len(curves) == 1 else None)
        axes.set(ylim=limits)
        if len(curves) > 1:
            legend(axes, list(curves))
        _input_axis(axes, "x", sweep)

    size = 4.2 if len(curves) > 1 else 2.9, 2.3 + _room_below(sweep)
    return Figure(draw, {"setting": _cells(sweep)} | curves, size)


def interaction(
    surface: Surface, output: int, name: str, values: np.ndarray, truth: np.ndarray | None
) -> Figure:
    """Lines for an input with few settings, or else contours; and the rows `values` as dots."""
    (across, along), heights = surface.sweeps, surface.means[..., output]
    x, others = _places(across, values[:, across.input]), values[:, along.input]

    def draw_lines(axes: Any) -> None:
        style = "o-" if across.is_discrete else "-"
        lines = axes.plot(_places(across, across.settings), heights, style)
        legend(axes, list(map(along.column.show, along.settings)), along.column.name)
        for line, setting in zip(lines, along.settings, strict=True):
            if truth is not None:
                dots(axes, x[others == setting], truth[others == setting], line.get_color())
        axes.set(ylabel=wrapped(name, _UPWARDS))
        _input_axis(axes, "x", across)

    def draw_contours(axes: Any) -> None:
        filled = axes.contourf(across.settings, along.settings, heights.T, 9, cmap="YlGnBu_r")
        axes.figure.colorbar(filled, ax=axes, label=wrapped(name, _UPWARDS), format=PlainTicks())
        dots(axes, x, others, "black")
        for which, sweep in zip("xy", surface.sweeps, strict=True):
            axes.set(**{f"{which}lim": sweep.settings[[0, -1]]})
            _input_axis(axes, which, sweep)

    numbers = {
        "first": np.repeat(_cells(across), len(along.settings)),
        "second": np.tile(_cells(along), len(across.settings)),
        "predicted": heights.ravel(),
    }
    size = 4.2, 3.3 + _room_below(across)
    return Figure(draw_lines if along.is_discrete else draw_contours, numbers, size)


def drawing(network: Network, inputs: list[str], outputs: list[str]) -> Figure:
    """The member with the greatest share."""
    weights = network.shares.sum(axis=1) * [1 + 1e-9 * m.size for m in network.members]
    member = network.members[int(weights.argmax())]
    sizes = [len(inputs), *(len(layer.bias) for layer in member.layers)]
    titles = ["inputs", *(layer.activation for layer in member.layers)]

    def draw(axes: Any) -> None:
        heights = [(min(size, 8) - 1) / 2 - np.arange(min(size, 8)) for size in sizes]
        for x, (left, right) in enumerate(zip(heights, heights[1:], strict=False)):
            ends = np.array([[a, b, np.nan] for a in left for b in right]).ravel()
            axes.plot(np.resize([x, x + 1, np.nan], len(ends)), ends, color=GREY, linewidth=0.3)
        for x, (size, title, ys) in enumerate(zip(sizes, titles, heights, strict=True)):
            axes.plot([x] * len(ys), ys, "o", color=BLUE, markersize=9)
            axes.text(x, -4.6, f"{size}\n{title}", ha="center", va="center")
        for x, names, side in ((0, inputs, "right"), (len(sizes) - 1, outputs, "left")):
            for y, name in zip(heights[x], told_apart(names[:8], 16), strict=False):
                axes.annotate(
                    name,
                    (x, y),
                    (10 if x else -10, 0),
                    textcoords="offset points",
                    ha=side,
                    va="center",
                )
        axes.set(ylim=(-5.2, 4))
        axes.set_axis_off()

    return Figure(draw, {"layer": titles, "units": sizes})

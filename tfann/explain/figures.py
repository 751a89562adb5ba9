"""The report's figures, each with the numbers behind it."""

from typing import Any

import numpy as np

from tfann.explain.canvas import BLUE, GREY, ORANGE, Figure, dots, legend, logarithmic
from tfann.explain.effects import Surface, Sweep
from tfann.model.network import Network
from tfann.schema.encoding import Column, Kind
from tfann.tables.dates import DAY
from tfann.text import short

MOST_BARS = 15


def parity(target: Column, truth: np.ndarray, predicted: np.ndarray) -> Figure:
    def draw(axes: Any) -> None:
        ends = [np.min([truth, predicted]), np.max([truth, predicted])]
        axes.plot(ends, ends, color=GREY, linewidth=1)
        dots(axes, truth, predicted)
        axes.set(xlabel=f"measured {short(target.name)}", ylabel="predicted")
        if target.log and ends[0] > 0:
            logarithmic(axes, "x")
            logarithmic(axes, "y")

    return Figure(draw, {"measured": truth, "predicted": predicted}, has_plain_axes=not target.log)


def residuals(target: Column, truth: np.ndarray, predicted: np.ndarray) -> Figure:
    def draw(axes: Any) -> None:
        axes.axhline(0, color=GREY, linewidth=1)
        dots(axes, predicted, predicted - truth)
        axes.set(xlabel=f"predicted {short(target.name)}", ylabel="predicted − measured")

    return Figure(
        draw, {"predicted": predicted, "residual": predicted - truth}, has_plain_axes=True
    )


def drift(column: Column, times: np.ndarray, errors: np.ndarray) -> Figure:
    def draw(axes: Any) -> None:
        axes.axhline(0, color=GREY, linewidth=1)
        dots(axes, times, errors)
        axes.set(xlabel=short(column.name), ylabel="predicted − measured")
        if column.kind is Kind.DATE and np.isfinite(times).any():
            ticks = np.linspace(np.nanmin(times), np.nanmax(times), 3)
            digits = 10 if np.ptp(ticks) > 5 * DAY else 16  # the day, or the minute too
            axes.set_xticks(ticks, [column.show(tick)[:digits] for tick in ticks])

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
        axes.locator_params(axis="x", nbins=5)
        if (loss > 0).all():
            logarithmic(axes, "y")

    return Figure(draw, {"step": step, "loss": loss, "held_out_loss": held})


def importance(names: list[str], moves: np.ndarray, unit: str) -> Figure:
    order = np.argsort(-moves, kind="stable")
    top = order[:MOST_BARS]

    def draw(axes: Any) -> None:
        axes.barh(range(len(top)), moves[top], color=BLUE, height=0.65)
        axes.set_yticks(range(len(top)), [short(names[i], 24) for i in top])
        axes.set(xlabel=f"change in {short(unit, 24)}", ylim=(len(top) - 0.4, -0.6))

    return Figure(draw, {"input": [names[i] for i in order], "change": moves[order]})


def _places(sweep: Sweep, values: np.ndarray) -> np.ndarray:
    """Where values lie on the input's axis."""
    if not sweep.column.levels:
        return values
    is_shown = np.isin(values, sweep.settings)
    return np.where(is_shown, np.searchsorted(sweep.settings, values), np.nan)


def _input_axis(axes: Any, which: str, sweep: Sweep) -> None:
    column, settings = sweep.column, sweep.settings
    axes.set(**{f"{which}label": short(column.name)})
    if column.log:
        logarithmic(axes, which)
    if sweep.is_discrete:
        axes.margins(**{which: 0.2})
    elif column.kind is Kind.NUMBER:
        return
    ticks = settings if sweep.is_discrete else settings[[0, len(settings) // 2, -1]]
    labels = [short(column.show(t)[: 10 if column.kind is Kind.DATE else None], 12) for t in ticks]
    slant = (
        {"rotation": 35, "ha": "right"} if which == "x" and column.kind is not Kind.NUMBER else {}
    )
    getattr(axes, f"set_{which}ticks")(_places(sweep, ticks), labels, **slant)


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

    is_plain = sweep.column.kind is Kind.NUMBER and not sweep.column.log
    return Figure(draw, {"setting": _cells(sweep)} | curves, (2.9, 2.3), is_plain)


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
        axes.set(ylabel=short(name))
        _input_axis(axes, "x", across)

    def draw_contours(axes: Any) -> None:
        filled = axes.contourf(across.settings, along.settings, heights.T, 9, cmap="YlGnBu_r")
        axes.figure.colorbar(filled, ax=axes, label=short(name))
        dots(axes, x, others, "black")
        for which, sweep in zip("xy", surface.sweeps, strict=True):
            axes.set(**{f"{which}lim": sweep.settings[[0, -1]]})
            _input_axis(axes, which, sweep)

    numbers = {
        "first": np.repeat(_cells(across), len(along.settings)),
        "second": np.tile(_cells(along), len(across.settings)),
        "predicted": heights.ravel(),
    }
    return Figure(draw_lines if along.is_discrete else draw_contours, numbers)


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
            for y, name in zip(heights[x], names, strict=False):
                axes.annotate(
                    short(name, 22),
                    (x, y),
                    (10 if x else -10, 0),
                    textcoords="offset points",
                    ha=side,
                    va="center",
                )
        axes.set(ylim=(-5.2, 4))
        axes.set_axis_off()

    return Figure(draw, {"layer": titles, "units": sizes})

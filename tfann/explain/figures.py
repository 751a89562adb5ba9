"""The report's figures, each as SVG with the numbers behind it."""

import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure as Canvas

from tfann.model.network import Network
from tfann.schema.encoding import Column, Kind
from tfann.tables.dates import DAY
from tfann.text import printable

MOST_BARS = 15
BLUE, ORANGE, GREY = "#1f6aa5", "#d9772b", "#8a8f98"
_MARGINS = (0.72, 0.45, 0.2, 0.2)  # inches: left, bottom, right and top
# Text stays text, so the browser's fonts draw any script, and a $ is not taken for mathematics.
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "tfann",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


@dataclass(frozen=True)
class Figure:
    svg: Markup  # Matplotlib has escaped the text in it
    numbers: dict[str, Any]


def short(name: str, most: int = 30) -> str:
    name = printable(name)
    most = most if name.isascii() else most * 2 // 3
    return name if len(name) <= most else name[: most - 1] + "…"


def _figure(
    draw: Callable[[Any], None],
    numbers: dict[str, Any],
    size: tuple[float, float] = (4.2, 3.3),
    has_plain_axes: bool = False,
) -> Figure:
    """Plain axes, with only numbers as ticks, get fixed margins: fitting them doubles the time."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):  # of glyphs
        canvas = Canvas(figsize=size, layout="none" if has_plain_axes else "constrained")
        axes, text = canvas.subplots(), io.StringIO()
        if has_plain_axes:
            left, bottom, right, top = np.divide(_MARGINS, size * 2)
            axes.set_position((left, bottom, 1 - left - right, 1 - bottom - top))
            axes.locator_params(nbins=5)
            axes.ticklabel_format(scilimits=(-3, 5))
        draw(axes)
        canvas.savefig(
            text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    return Figure(Markup(text.getvalue()[text.getvalue().index("<svg") :]), numbers)


def _logarithmic(axes: Any, which: str) -> None:
    axes.set(**{f"{which}scale": "log"})
    axis = getattr(axes, f"{which}axis")
    low, high = axis.get_view_interval()
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("{x:g}" if high < 5 * low else "")


def _dots(axes: Any, x: np.ndarray, y: np.ndarray) -> None:
    is_dense = len(x) > 300
    axes.plot(
        x,
        y,
        ".",
        color=BLUE,
        markersize=4 if is_dense else 7,
        alpha=0.4 if is_dense else 0.75,
        markeredgewidth=0,
    )


def parity(target: Column, truth: np.ndarray, predicted: np.ndarray) -> Figure:
    def draw(axes: Any) -> None:
        ends = [np.min([truth, predicted]), np.max([truth, predicted])]
        axes.plot(ends, ends, color=GREY, linewidth=1)
        _dots(axes, truth, predicted)
        axes.set(xlabel=f"measured {short(target.name)}", ylabel="predicted")
        if target.log and ends[0] > 0:
            _logarithmic(axes, "x")
            _logarithmic(axes, "y")

    return _figure(draw, {"measured": truth, "predicted": predicted}, has_plain_axes=not target.log)


def residuals(target: Column, truth: np.ndarray, predicted: np.ndarray) -> Figure:
    def draw(axes: Any) -> None:
        axes.axhline(0, color=GREY, linewidth=1)
        _dots(axes, predicted, truth - predicted)
        axes.set(xlabel=f"predicted {short(target.name)}", ylabel="measured − predicted")

    return _figure(
        draw, {"predicted": predicted, "residual": truth - predicted}, has_plain_axes=True
    )


def drift(column: Column, times: np.ndarray, errors: np.ndarray) -> Figure:
    def draw(axes: Any) -> None:
        axes.axhline(0, color=GREY, linewidth=1)
        _dots(axes, times, errors)
        axes.set(xlabel=short(column.name), ylabel="measured − predicted")
        if column.kind is Kind.DATE and np.isfinite(times).any():
            ticks = np.linspace(np.nanmin(times), np.nanmax(times), 3)
            digits = 10 if np.ptp(ticks) > 5 * DAY else 16  # the day, or the minute too
            axes.set_xticks(ticks, [column.show(tick)[:digits] for tick in ticks])

    shown = times if column.kind is Kind.NUMBER else list(map(column.show, times))
    return _figure(draw, {"time": shown, "residual": errors})


def learning_curve(history: np.ndarray) -> Figure:
    step, loss, _, held, _ = history.T

    def draw(axes: Any) -> None:
        axes.plot(
            step, loss, color=BLUE, label="training objective", marker="." if len(step) < 20 else ""
        )
        if np.isfinite(held).any():
            axes.plot(step, held, color=ORANGE, label="held-out loss")
            axes.legend(frameon=False)
        axes.set(xlabel="step", ylabel="loss (scaled units)")
        axes.locator_params(axis="x", nbins=5)
        if (loss > 0).all():
            _logarithmic(axes, "y")

    return _figure(draw, {"step": step, "loss": loss, "held_out_loss": held})


def importance(names: list[str], moves: np.ndarray, unit: str) -> Figure:
    order = np.argsort(-moves, kind="stable")
    top = order[:MOST_BARS]

    def draw(axes: Any) -> None:
        axes.barh(range(len(top)), moves[top], color=BLUE, height=0.65)
        axes.set_yticks(range(len(top)), [short(names[i], 24) for i in top])
        axes.set(xlabel=f"change in {short(unit, 24)}", ylim=(len(top) - 0.4, -0.6))

    return _figure(draw, {"input": [names[i] for i in order], "change": moves[order]})


def response(
    column: Column, settings: np.ndarray, curves: dict[str, np.ndarray], limits: tuple[float, float]
) -> Figure:
    texts = [column.show(setting) for setting in settings]

    def draw(axes: Any) -> None:
        x = np.arange(len(settings)) if column.levels else settings
        for curve in curves.values():
            axes.plot(
                x, curve, "o" if column.levels else "-", color=BLUE if len(curves) == 1 else None
            )
        axes.set(xlabel=short(column.name), ylim=limits)
        if len(curves) > 1:
            axes.legend([" " + short(name, 14) for name in curves], frameon=False, fontsize=7)
        if column.kind is not Kind.NUMBER:
            ticks = range(len(x)) if column.levels else (0, len(x) // 2, len(x) - 1)
            labels = [
                short(texts[i][:10] if column.kind is Kind.DATE else texts[i], 12) for i in ticks
            ]
            axes.margins(x=0.2 if column.levels else 0.05)
            axes.set_xticks(x[list(ticks)], labels, rotation=35, ha="right")
        elif column.log:
            _logarithmic(axes, "x")

    is_number = column.kind is Kind.NUMBER
    numbers = {"setting": settings if is_number else texts} | curves
    return _figure(draw, numbers, (2.9, 2.3), has_plain_axes=is_number and not column.log)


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

    return _figure(draw, {"layer": titles, "units": sizes})

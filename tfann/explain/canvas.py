"""Figures as values, and drawing them with Matplotlib."""

import io
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import matplotlib
import matplotlib.figure
import matplotlib.ticker
import numpy as np
from markupsafe import Markup

from tfann.progress import in_notebook
from tfann.text import told_apart, wrapped

BLUE, ORANGE, GREY = "#1f6aa5", "#d9772b", "#8a8f98"
LINE_INCHES, LETTER_INCHES = 0.15, 0.075
_PLAIN = 1e-3, 1e6  # the sizes of ticks that need no exponent
_ROW_INCHES, _DOTS_PER_INCH = 10, 200
# Text stays text, so the browser's fonts draw any script, and a $ is not taken for mathematics.
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "tfann",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):  # of glyphs
        yield


class Canvas(matplotlib.figure.Figure):
    """A Matplotlib figure that a notebook shows, whether or not pyplot is in use."""

    def _repr_svg_(self) -> str:
        text = io.StringIO()
        with _styled():
            blank = dict.fromkeys(("Date", "Creator", "Format", "Type"))
            self.savefig(text, format="svg", metadata=blank)
        return text.getvalue()[text.getvalue().index("<svg") :]

    def show(self, warn: bool = True) -> None:
        """Matplotlib's own needs a figure that pyplot made."""
        if in_notebook():
            from IPython.display import SVG, display

            display(SVG(self._repr_svg_()))
            return
        from matplotlib import pyplot

        window = pyplot.figure(figsize=tuple(self.get_size_inches())).canvas
        window.figure = self
        self.set_canvas(window)
        pyplot.show()

    def write(self, path: Path) -> None:
        if path.suffix.lower() == ".svg":
            path.write_text(self._repr_svg_(), "utf-8")
            return
        with _styled():
            self.savefig(path, dpi=_DOTS_PER_INCH)


@dataclass(frozen=True)
class Figure:
    draw: Callable[[Any], None]  # on Matplotlib's axes
    numbers: dict[str, Any]
    size: tuple[float, float] = (4.2, 3.3)
    title: str = ""

    def draw_on(self, axes: Any) -> None:
        axes.locator_params("x", nbins=4)
        axes.locator_params("y", nbins=6)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PlainTicks())
        self.draw(axes)
        if self.title:
            axes.set_title(wrapped(self.title, int(self.size[0] / LETTER_INCHES) - 10), fontsize=9)

    @cached_property
    def svg(self) -> Markup:
        """Matplotlib escapes the text in it."""
        return Markup(side_by_side([self])._repr_svg_())


class PlainTicks(matplotlib.ticker.Formatter):
    """With no factor or offset in a corner, where it would run into the axis's label."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        low, high = self.axis.get_view_interval()
        value = 0.0 if abs(x) < 1e-9 * abs(high - low) else float(f"{x:.12g}")
        if not value or _PLAIN[0] <= max(abs(low), abs(high)) < _PLAIN[1]:
            return self.fix_minus(np.format_float_positional(value, trim="-"))
        text = np.format_float_scientific(value, trim="-", exp_digits=1)
        return self.fix_minus(text.replace("e+", "e"))


def rows_height(labels: Sequence[str], least: float) -> float:
    """Inches for a row of each."""
    lines = max((label.count("\n") + 1 for label in labels), default=1)
    return len(labels) * max(least, (lines + 0.4) * LINE_INCHES)


def side_by_side(figures: Sequence[Figure]) -> Canvas:
    width, height = np.max([figure.size for figure in figures], axis=0)
    columns = int(np.clip(_ROW_INCHES // width, 1, len(figures)))
    rows = math.ceil(len(figures) / columns)
    with _styled():
        canvas = Canvas(figsize=(columns * width, rows * height), layout="constrained")
        for place, figure in enumerate(figures, 1):
            figure.draw_on(canvas.add_subplot(rows, columns, place))
    return canvas


def logarithmic(axes: Any, which: str) -> None:
    axes.set(**{f"{which}scale": "log"})
    axis = getattr(axes, f"{which}axis")
    low, high = axis.get_view_interval()
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("{x:g}" if high < 5 * low else "")


def dots(axes: Any, x: np.ndarray, y: np.ndarray, color: Any = BLUE) -> None:
    is_dense = len(x) > 300
    axes.plot(
        x,
        y,
        ".",
        color=color,
        markersize=4 if is_dense else 7,
        alpha=0.4 if is_dense else 0.75,
        markeredgewidth=0,
    )


def legend(axes: Any, names: Sequence[str], title: str | None = None) -> None:
    """For the first lines drawn. Matplotlib would hide a name that starts with an underscore."""
    axes.legend(
        axes.lines[: len(names)],
        [" " + label for label in told_apart(names, 16)],
        title=title and wrapped(title, 22),
        frameon=False,
        fontsize=7,
        title_fontsize=8,
        loc="upper left",
        bbox_to_anchor=(1, 1),
    )

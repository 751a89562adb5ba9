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
import numpy as np
from markupsafe import Markup

from tfann.text import short

BLUE, ORANGE, GREY = "#1f6aa5", "#d9772b", "#8a8f98"
_MARGINS = (0.72, 0.45, 0.2, 0.2)  # inches: left, bottom, right and top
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
    has_plain_axes: bool = False  # with only numbers as ticks

    def draw_on(self, axes: Any) -> None:
        if self.has_plain_axes:
            axes.locator_params(nbins=5)
            axes.ticklabel_format(scilimits=(-3, 5))
        self.draw(axes)

    @cached_property
    def svg(self) -> Markup:
        """Matplotlib escapes the text in it."""
        if not self.has_plain_axes:
            return Markup(side_by_side([self])._repr_svg_())
        with _styled():  # fixed margins, since fitting them doubles the time
            canvas = Canvas(figsize=self.size, layout="none")
            left, bottom, right, top = np.divide(_MARGINS, self.size * 2)
            self.draw_on(canvas.add_axes((left, bottom, 1 - left - right, 1 - bottom - top)))
        return Markup(canvas._repr_svg_())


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
        [" " + short(name, 14) for name in names],
        title=title and short(title, 20),
        frameon=False,
        fontsize=7,
        title_fontsize=8,
    )

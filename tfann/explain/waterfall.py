"""The figure that leads from the baseline to one prediction."""

from typing import Any

import numpy as np

from tfann.explain.canvas import BLUE, GREY, ORANGE, Canvas, Figure, rows_height, side_by_side
from tfann.explain.explanation import Bars
from tfann.text import wrapped


def _waterfall(bars: Bars) -> Figure:
    ends = bars.baseline + np.append(0, bars.sizes.cumsum())
    first, *steps, last = bars.texts()
    names = [wrapped(f"{name} = {value}" if value else name, 45) for name, value in bars.inputs]

    def draw(axes: Any) -> None:
        places, colors = np.arange(1, len(ends)), np.where(bars.sizes < 0, ORANGE, BLUE)
        axes.use_sticky_edges = False
        axes.vlines(ends, np.arange(len(ends)), np.arange(len(ends)) + 1, GREY, linewidth=0.7)
        axes.barh(places, bars.sizes, 0.65, ends[:-1], color=colors, zorder=2)
        axes.plot(ends[[0, -1]], [0, len(ends)], "D", color="black")
        rights = [ends[0], *np.maximum(ends[:-1], ends[1:]), ends[-1]]
        for place, (right, text) in enumerate(zip(rights, [first, *steps, last], strict=True)):
            axes.annotate(text, (right, place), (7, 0), textcoords="offset points", va="center")
        axes.set_yticks(range(len(ends) + 1), ["baseline (mean prediction)", *names, "prediction"])
        axes.set(xlabel=wrapped(bars.output, 55), ylim=(len(ends) + 0.6, -0.6))
        axes.margins(x=0.15)

    return Figure(draw, {}, (7, 1.3 + rows_height(names, 0.3)))


def waterfalls(outputs: list[Bars]) -> Canvas:
    return side_by_side(list(map(_waterfall, outputs)))

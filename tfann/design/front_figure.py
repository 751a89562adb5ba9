"""The Pareto front as a figure."""

from itertools import combinations
from typing import Any

import numpy as np

from tfann.design.answers import Answers
from tfann.design.goal import Aim
from tfann.explain.canvas import BLUE, Canvas, Figure, side_by_side
from tfann.text import wrapped

_MOST_NUMBERED = 30


def _label(aim: Aim) -> str:
    return wrapped(f"{aim.formula.text} ({'lower' if aim.sign > 0 else 'higher'} is better)", 48)


def _panel(answers: Answers, aims: tuple[Aim, Aim]) -> Figure:
    x, y = (aim.formula(answers.values, answers.outputs) for aim in aims)

    def errors(aim: Aim) -> np.ndarray | None:
        output = (aim.formula.sole or 0) - len(answers.schema.inputs)
        if not answers.level or output < 0:
            return None
        return np.abs(answers.predicted[1:, :, output] - answers.outputs[:, output])

    def draw(axes: Any) -> None:
        bars = errors(aims[0]), errors(aims[1])
        axes.errorbar(x, y, bars[1], bars[0], "o", color=BLUE, ecolor="#b9cfe2", elinewidth=1)
        for number, point in enumerate(
            zip(x, y, strict=True) if len(x) <= _MOST_NUMBERED else (), 1
        ):
            axes.annotate(number, point, (4, 4), textcoords="offset points", fontsize=7)
        axes.set(xlabel=_label(aims[0]), ylabel=_label(aims[1]))
        if answers.level and any(own is not None for own in bars):
            axes.set_title(f"Numbered answers, with {100 * answers.level:g}% intervals", fontsize=9)

    return Figure(draw, {}, (5, 4))


def front_figure(answers: Answers) -> Canvas:
    return side_by_side([_panel(answers, pair) for pair in combinations(answers.goal.aims, 2)])

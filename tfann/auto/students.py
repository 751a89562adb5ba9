"""The network into which a blend is distilled: accurate, or else small, or monotonic."""

from dataclasses import replace
from functools import partial

import numpy as np

from tfann.auto.adam_families import MANY_ROWS, AdamRecipe, adam_network
from tfann.errors import SettingError
from tfann.model.network import Stack
from tfann.schema.encoding import Schema
from tfann.training.loop import Solver
from tfann.training.problem import Problem
from tfann.training.repeats import count_settings
from tfann.training.session import Session
from tfann.training.solvers import adam
from tfann.training.solvers.initial import named_stack, starting_weights
from tfann.training.solvers.lm import Lm
from tfann.training.solvers.lm_network import LmNetwork
from tfann.training.solvers.monotonic import weight_signs
from tfann.training.solvers.settings import NetworkSettings

_FEW_ROWS_STUDENT = AdamRecipe(96, rate=0.012, decay=0.0, mixes=8)
_STUDENT = AdamRecipe(128, rate=0.008, decay=0.0, mixes=8)
_WIDE_STUDENT = AdamRecipe(192, rate=0.004, decay=0.0, mixes=8)
_MONOTONIC = AdamRecipe(66, rate=0.015, decay=0.0, mixes=6, obeys=True)
_STEPS, _WIDE_STEPS, _BATCH = 4000, 20_000, 256
_USUAL_WEIGHTS, _WEIGHTS_PER_FEATURE = 6000, 32  # where the limit is higher
_WIDEST, _DEPTHS = 64, ((3, 12), (2, 6), (1, 2))  # layers, and the width from which so many pay
_FIRST_SHARE = 0.85  # of the weights, which the first layer may take
_WORK, _MOST_STEPS, _RATE = 3e7, 20_000, 0.02  # the first is weights x steps
_FEATURE_WORK = 8  # picking a feature for a batch takes as long as so many weights
_TINY, _TINY_STEPS, _TINY_ROWS = 60, 200, 600  # Levenberg-Marquardt fits so few weights better
_RIDGE = 1e-8


def check_room(schema: Schema, most: int) -> None:
    least = Stack((len(schema.features), schema.output_count), ()).size
    if most < least:
        raise SettingError(
            "max_weights",
            f"is {most:,}, but even a linear model of {len(schema.features):,} features has "
            f"{least:,}. Raise it, or `ignore` some columns.",
        )


def _widths(schema: Schema, most: int) -> tuple[int, ...]:
    """The deepest that is wide enough, or none. Many features narrow only the first layer."""
    features, outputs = len(schema.features), schema.output_count
    first_most = int(_FIRST_SHARE * most / (features + 1))
    for depth, least in _DEPTHS:
        for width in range(_WIDEST, least - 1, -1):
            widths = (width,) if depth == 1 else (min(width, first_most), *[width] * (depth - 1))
            if widths[0] and Stack((features, *widths, outputs), ()).size <= most:
                return widths
    return ()


def _plain(taught: Problem, most: int, session: Session) -> tuple[Solver, int]:
    schema = taught.schema
    widths = _widths(
        schema, min(most, max(_USUAL_WEIGHTS, _WEIGHTS_PER_FEATURE * len(schema.features)))
    )
    activation = "tanh" if schema.directions.any() else "silu"
    network = NetworkSettings(widths, (activation,) * len(widths) + ("linear",))
    stack = named_stack(schema, network)
    if stack.size <= _TINY and not schema.classes:
        start, signs = (
            partial(starting_weights, taught, network),
            weight_signs(stack, schema.directions),
        )
        fitted = LmNetwork(stack, start, tuple(range(stack.sizes[-1])), signs=signs)
        taught = replace(taught, objective=replace(taught.objective, l2=_RIDGE))
        return Lm(taught, fitted, False, _TINY_STEPS, most_rows=_TINY_ROWS), _TINY_STEPS
    session.start_keras()
    from tfann.training.solvers.dense_graph import DenseGraph
    from tfann.training.solvers.descent import Descent
    from tfann.training.solvers.execution import Workload, plan_execution

    steps = int(np.clip(_WORK / (stack.size + _FEATURE_WORK * stack.sizes[0]), _STEPS, _MOST_STEPS))
    graph, load = DenseGraph(taught, network), Workload(_BATCH, steps, is_sole_network=False)
    execution = plan_execution(taught, graph, load, session)
    return Descent(taught, graph, adam.Adam(_RATE, steps), execution), steps


def student(
    problem: Problem, taught: Problem, most: int | None, effort: int, session: Session
) -> tuple[Solver, int]:
    """With its steps, for the made-up rows of `taught`. It has at `most` so many weights."""
    rows, is_monotonic = problem.row_count, problem.schema.directions.any()
    # A few settings of a few inputs show no more than a tiny, smooth network can hold.
    if (most or is_monotonic) and count_settings(problem) * len(problem.schema.features) <= _TINY:
        most = min(most or _TINY, _TINY)
    if most:
        return _plain(taught, most, session)
    # A process's detail, and so the student's work, grows with the rows.
    steps = max(rows, 3 * _STEPS) * effort
    recipe = _WIDE_STUDENT if steps > _WIDE_STEPS else _STUDENT
    if is_monotonic:
        recipe, steps = _MONOTONIC, int(np.clip(rows, _STEPS, 2 * _STEPS))
    elif rows < MANY_ROWS:
        recipe, steps = _FEW_ROWS_STUDENT, _STEPS * 3 // 4
    return adam_network(problem, taught, recipe, _BATCH, steps, session).solver, steps

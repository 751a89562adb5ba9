"""One network that learns the whole blend: to be small, or to be monotonic.

Each fold's blend teaches a copy of its own, so the score is the student's and not the teacher's.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from tfann.auto.adam_families import AdamRecipe, adam_network
from tfann.auto.contest import Contest
from tfann.auto.lesson import MOST_VALUES, lesson, made_up_features
from tfann.auto.teachers import Teachers
from tfann.errors import SettingError
from tfann.model.network import Member, Stack
from tfann.schema.encoding import Schema
from tfann.schema.folds import DEFAULT_FOLDS
from tfann.training.candidate import HeldOut, Stepwise, held_out
from tfann.training.loop import Solver
from tfann.training.plan import Plan
from tfann.training.problem import ALL_ROWS, Problem
from tfann.training.session import Session
from tfann.training.solvers import adam
from tfann.training.solvers.initial import starting_weights
from tfann.training.solvers.lm import Lm
from tfann.training.solvers.lm_network import LmNetwork
from tfann.training.solvers.monotonic import weight_signs
from tfann.training.solvers.settings import NetworkSettings

_USUAL_WEIGHTS, _WEIGHTS_PER_FEATURE = 6000, 32  # where no limit is set, or a higher one
_WIDEST = 64
_DEPTHS = ((3, 12), (2, 6))  # layers, and the width from which so many pay
_FIRST_SHARE = 0.85  # of the weights, which the first layer may take
_STANDARD_UNITS = 4
_PER_ROW, _LEAST_ROWS, _MOST_ROWS = 15, 6000, 60_000  # made up, for each copy
_MONOTONIC = AdamRecipe(66, rate=0.015, decay=0.0, mixes=6, obeys=True)
_MONOTONIC_STEPS, _MONOTONIC_BATCH = (3000, 8000), 128
_BATCH, _RATE = 256, 0.02
_WORK, _LEAST_STEPS, _MOST_STEPS = 3e7, 4000, 20_000  # the first is weights x steps
_FEATURE_WORK = 8  # picking a feature for a batch takes as long as so many weights
_TINY, _TINY_STEPS, _TINY_ROWS = 60, 200, 600  # Levenberg-Marquardt fits so few weights better
_RIDGE = 1e-8
_TIME_SHARE = 0.9


def check_room(schema: Schema, most: int) -> None:
    least = Stack((len(schema.features), schema.output_count), ()).size
    if most < least:
        raise SettingError(
            "max_weights",
            f"is {most:,}, but even a linear model of {len(schema.features):,} features has "
            f"{least:,}. Raise it, or `ignore` some columns.",
        )


def _widths(schema: Schema, most: int, widest: int) -> tuple[int, ...]:
    """The deepest that is wide enough, or none. Many features narrow only the first layer."""
    features, outputs = len(schema.features), schema.output_count
    first_most = int(_FIRST_SHARE * most / (features + 1))
    for depth, least in (*_DEPTHS, (1, 2)):
        for width in range(widest, least - 1, -1):
            widths = (width,) if depth == 1 else (min(width, first_most), *[width] * (depth - 1))
            if widths[0] and Stack((features, *widths, outputs), ()).size <= most:
                return widths
    return ()


def _network(schema: Schema, most: int | None, is_calibration: bool) -> NetworkSettings:
    usual = max(_USUAL_WEIGHTS, _WEIGHTS_PER_FEATURE * len(schema.features))
    widest = _STANDARD_UNITS if is_calibration else _WIDEST
    widths = _widths(schema, min(most or usual, usual), widest)
    activation = "tanh" if schema.directions.any() else "silu"
    return NetworkSettings(widths, (activation,) * len(widths) + ("linear",))


def _tiny_student(taught: Problem, network: NetworkSettings, stack: Stack) -> tuple[Solver, int]:
    start = partial(starting_weights, taught, network)
    signs = weight_signs(stack, taught.schema.directions)
    fitted = LmNetwork(stack, start, tuple(range(stack.sizes[-1])), signs=signs)
    taught = replace(taught, objective=replace(taught.objective, l2=_RIDGE))
    solver = Lm(taught, fitted, is_bayesian=False, interval=_TINY_STEPS, most_rows=_TINY_ROWS)
    return solver, _TINY_STEPS


def _plain_student(
    taught: Problem, network: NetworkSettings, session: Session
) -> tuple[Solver, int]:
    """With its steps."""
    from tfann.training.solvers.dense_graph import DenseGraph
    from tfann.training.solvers.descent import Descent
    from tfann.training.solvers.execution import Workload, plan_execution

    graph = DenseGraph(taught, network)
    if graph.stack.size <= _TINY and not taught.schema.classes:
        return _tiny_student(taught, network, graph.stack)
    work = graph.stack.size + _FEATURE_WORK * graph.stack.sizes[0]
    steps = int(np.clip(_WORK / work, _LEAST_STEPS, _MOST_STEPS))
    execution = plan_execution(
        taught, graph, Workload(_BATCH, DEFAULT_FOLDS * steps, is_sole_network=False), session
    )
    return Descent(taught, graph, adam.Adam(_RATE, steps), execution), steps


def sole_student(
    contest: Contest, teachers: Teachers, most: int | None, is_calibration: bool, session: Session
) -> tuple[Member, HeldOut]:
    """With its copies' outputs for the first round of folds."""
    problem = contest.problem
    assert problem.folds is not None
    folds = [fold for fold in contest.folds if fold < problem.folds.count]
    room = MOST_VALUES / (problem.data.x.shape[1] + problem.schema.output_count) / (len(folds) + 1)
    count = int(min(np.clip(_PER_ROW * len(problem.data), _LEAST_ROWS, _MOST_ROWS), room))
    places, x, answers = teachers.places(), [], []
    for fold in (ALL_ROWS, *folds):
        rows = problem.at_most(problem.train_rows(fold), count, fold)
        x.append(made_up_features(problem, rows, places, count))
        shares = contest.shares() if fold == ALL_ROWS else contest.fold_shares(fold)
        answers.append(teachers.answers(shares, fold, x[-1]))
    taught = lesson(problem, x, answers)
    if most or is_calibration:
        solver, steps = _plain_student(
            taught, _network(problem.schema, most, is_calibration), session
        )
    else:
        steps = int(np.clip(problem.row_count, *_MONOTONIC_STEPS))
        solver = adam_network(problem, taught, _MONOTONIC, _MONOTONIC_BATCH, steps, session).solver
    student = Stepwise("student", solver, Plan(steps, glances=True, time_share=_TIME_SHARE))
    # Even when time is up, since no other model keeps the promise.
    result = student.fit(range(len(x)), session.with_time_left())
    member, *copies = (member for (member,) in student.members(result))
    outputs = [
        copy(problem.data.x[problem.held_rows(f)]) for f, copy in zip(folds, copies, strict=True)
    ]
    return member, held_out(problem, folds, np.concatenate(outputs))

"""One plain dense network that learns the whole blend: to be small, or to be monotonic.

Each fold's blend teaches a copy of its own, so the score is the student's and not the teacher's.
"""

from dataclasses import dataclass, replace

import numpy as np

from tfann.errors import SettingError
from tfann.model.network import Member, Stack
from tfann.schema.encoding import Schema
from tfann.training.loop import Plan
from tfann.training.problem import ALL_ROWS, Objective, Problem
from tfann.training.session import Session
from tfann.training.solvers import adam
from tfann.training.solvers.initial import starting_weights
from tfann.training.solvers.lm import Lm
from tfann.training.solvers.lm_network import LmNetwork
from tfann.training.solvers.monotonic import weight_signs
from tfann.training.solvers.settings import NetworkSettings
from tfann.training.strategies.candidate import HeldOut, Stepwise, held_out
from tfann.training.strategies.contest import Contest
from tfann.training.strategies.lesson import MOST_VALUES, lesson, made_up_features
from tfann.training.strategies.teachers import Teachers

_USUAL_WEIGHTS, _WEIGHTS_PER_FEATURE = 6000, 32  # where no limit is set, or a higher one
_WIDEST = 64
_DEPTHS = ((3, 12), (2, 6))  # layers, and the width from which so many pay
_FIRST_SHARE = 0.85  # of the weights, which the first layer may take
_STANDARD_UNITS = 4
_PER_ROW, _LEAST_ROWS, _MOST_ROWS = 15, 6000, 60_000  # made up, for each copy
_BATCH, _RATE = 256, 0.02
_WORK, _LEAST_STEPS, _MOST_STEPS = 3e7, 5000, 30_000  # the first is weights x steps
_TINY, _TINY_STEPS, _TINY_ROWS = (
    60,
    200,
    600,
)  # weights that Levenberg-Marquardt fits from the start
_POLISHED, _POLISHING_STEPS, _ROWS_PER_WEIGHT = 1200, 25, 4
_WORTHWHILE = 0.1  # of the loss
_RIDGE = 1e-8
_TIME_SHARE = 0.6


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
    widths = _widths(
        schema, min(most or usual, usual), _STANDARD_UNITS if is_calibration else _WIDEST
    )
    activation = MONO if schema.directions.any() else FREE
    return NetworkSettings(widths, (activation,) * len(widths) + ("linear",))


MONO, FREE = "tanh", "silu"


@dataclass(frozen=True)
class _Class:
    """Copies of one network, each with its own block of a lesson."""

    taught: Problem
    network: NetworkSettings
    session: Session

    @property
    def stack(self) -> Stack:
        schema, network = self.taught.schema, self.network
        return Stack(
            (len(schema.features), *network.widths, schema.output_count), network.activations
        )

    def by_adam(self, copies: list[int]) -> list[Member]:
        from tfann.training.solvers.dense_graph import DenseGraph
        from tfann.training.solvers.descent import Descent
        from tfann.training.solvers.execution import Workload, plan_execution

        steps = int(np.clip(_WORK / self.stack.size, _LEAST_STEPS, _MOST_STEPS))
        graph = DenseGraph(self.taught, self.network)
        load = Workload(_BATCH, len(copies) * steps, is_sole_network=False)
        execution = plan_execution(self.taught, graph, load, self.session)
        solver = Descent(self.taught, graph, adam.Adam(_RATE, steps), execution)
        return self._fit(Stepwise("student", solver, Plan(steps)), copies)

    def by_lm(
        self, copies: list[int], starts: list[Member] | None, steps: int, rows: int
    ) -> list[Member]:
        def start(copy: int) -> np.ndarray:
            if starts is None:
                return starting_weights(self.taught, self.network, copy)
            return np.concatenate([np.append(a.kernel, a.bias) for a in starts[copy].layers])

        outputs, signs = (
            tuple(range(self.stack.sizes[-1])),
            weight_signs(self.stack, self.taught.schema.directions),
        )
        taught = replace(self.taught, objective=Objective("squared", is_mean=True, l2=_RIDGE))
        solver = Lm(taught, LmNetwork(self.stack, start, outputs, signs=signs), False, steps, rows)
        return self._fit(Stepwise(f"student from copy {copies[0]}", solver, Plan(steps)), copies)

    def _fit(self, student: Stepwise, copies: list[int]) -> list[Member]:
        student = replace(student, plan=replace(student.plan, glances=True, time_share=_TIME_SHARE))
        # Even when time is up: there is no other model that keeps the promise.
        session = self.session.with_time_left()
        return [member for (member,) in student.members(student.fit(copies, session))]

    def gap(self, member: Member, copy: int) -> float:
        rows = self.taught.train_rows(copy)
        return self.taught.loss_sum(member(self.taught.data.x[rows]), rows) / len(rows)

    def fit(self, count: int, loss: float) -> list[Member]:
        """`loss` is the teachers' own, beside which a gap may not matter."""
        copies, size = list(range(count)), self.stack.size
        suits_lm = not self.taught.schema.classes and size * self.stack.sizes[-1] <= _POLISHED
        if suits_lm and size <= _TINY:
            return self.by_lm(copies, None, _TINY_STEPS, _TINY_ROWS)
        members = self.by_adam(copies)
        gap = self.gap(members[0], 0)
        print("gap", gap / loss, self.session.seconds)
        if not suits_lm or gap < _WORTHWHILE * loss or self.session.is_late:
            return members
        # Levenberg-Marquardt sees a part of the lesson only, so it is tried on one copy first.
        polishing = members, _POLISHING_STEPS, _ROWS_PER_WEIGHT * _POLISHED
        first = self.by_lm(copies[:1], *polishing)
        print("polished", self.gap(first[0], 0) / loss, self.session.seconds)
        if gap - self.gap(first[0], 0) < _WORTHWHILE * (loss + gap):
            return members
        return first + self.by_lm(copies[1:], *polishing)


def plain_student(
    contest: Contest, teachers: Teachers, most: int | None, is_calibration: bool, session: Session
) -> tuple[Member, HeldOut]:
    """With its copies' outputs for the first round of folds."""
    problem = contest.problem
    assert problem.folds is not None
    folds = [fold for fold in contest.folds if fold < problem.folds.count]
    room = MOST_VALUES / problem.data.x.shape[1] / (len(folds) + 1)
    count = int(min(np.clip(_PER_ROW * len(problem.data), _LEAST_ROWS, _MOST_ROWS), room))
    places, x, answers = teachers.places(), [], []
    for fold in (ALL_ROWS, *folds):
        rows = problem.at_most(problem.train_rows(fold), count, fold)
        x.append(made_up_features(problem, rows, places, count))
        shares = contest.shares() if fold == ALL_ROWS else contest.fold_shares(fold)
        answers.append(teachers.answers(shares, fold, x[-1]))
    pupils = _Class(
        lesson(problem, x, answers), _network(problem.schema, most, is_calibration), session
    )
    member, *copies = pupils.fit(len(x), contest.loss())
    outputs = [
        copy(problem.data.x[problem.held_rows(f)]) for f, copy in zip(folds, copies, strict=True)
    ]
    return member, held_out(problem, folds, np.concatenate(outputs))

"""The one training loop: compiled chunks of steps, and between them checks and decisions.

Decisions fall on fixed step numbers. The clock only sizes the chunks and ends a `time_limit`.
"""

import json
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol

import numpy as np

from tfann.archive import json_array
from tfann.errors import TfannError, counted, note
from tfann.network import Member
from tfann.training.problem import Problem
from tfann.training.session import Arrays, Session

_CHUNK_SECONDS = 0.25
_WATCHED_ROWS, _GLANCED_ROWS = 20_000, 500


class Stop(StrEnum):
    TOTAL_STEP = "total_step"
    TARGET_LOSS = "target_loss"
    MIN_UPDATE = "min_update"
    TIME_LIMIT = "time_limit"
    CONVERGED = "converged"
    EARLY = "early_stopping"
    MOST_STEPS = "step_limit"  # tfann's own, when total_step is left out
    OUTCLASSED = "outclassed"


class Solver(Protocol):
    """Trains M copies of a network. Every array of a state has the copies in its first axis.

    A state has at least "fold", "weights", and "update": the last step's largest move.
    """

    problem: Problem
    interval: int  # steps between checks
    stride: int  # steps that are compiled as one piece, which a chunk must not cut
    sees_all_rows: bool  # in each step, so that a check on all of them costs little
    worst_rise: float  # the objective, relative to its start, at which a run has diverged

    def start(self, folds: Sequence[int]) -> Arrays: ...
    def advance(self, state: Arrays, first: int, last: int, caution: float) -> Arrays: ...
    def outputs(self, state: Arrays, rows: list[np.ndarray]) -> list[np.ndarray]: ...
    def penalty(self, state: Arrays, copy: int) -> float: ...
    def members(self, state: Arrays, copy: int) -> list[Member]: ...


@dataclass(frozen=True)
class Plan:
    steps: int
    target_loss: float | None = None
    min_update: float | None = None
    patience: int | None = None  # checks without a gain, after which the run ends
    least_gain: float = 0.0  # the share by which the loss must fall to count as one
    least_rise: float = -1.0  # of the held-out loss above its best, before patience ends
    by_held_rows: bool = False  # judge by held-out rows, and end on the best check
    rival: float = math.inf  # a held-out loss that makes this run pointless if far below its own
    time_share: float = 1.0
    origin: tuple[Arrays, int] | None = None  # a state, and the step to go on from


@dataclass
class Course:
    """All that a run remembers, besides its weights."""

    step: int = 0
    setbacks: int = 0
    best_step: int = 0
    best_loss: float = math.inf
    gained_step: int = 0
    gained_loss: float = math.inf
    stop: str | None = None
    history: list[list[float]] = field(default_factory=list)  # rows of HISTORY_COLUMNS


@dataclass(frozen=True)
class Result:
    state: Arrays
    steps: int  # that led to `state`
    stop: Stop
    history: np.ndarray
    held_loss: float


class _Examiner:
    """Measures the objective, the accuracy and the held-out loss, each averaged over copies."""

    def __init__(self, solver: Solver, folds: Sequence[int], plan: Plan) -> None:
        self.solver, problem = solver, solver.problem
        most = len(problem.data) if solver.sees_all_rows else _WATCHED_ROWS
        most = _GLANCED_ROWS if plan.by_held_rows or problem.config.chooses_networks else most
        self.trained = [problem.at_most(problem.train_rows(f), most, f) for f in folds]
        self.held = [problem.at_most(problem.held_rows(f), _WATCHED_ROWS, f) for f in folds]
        self.rows = [np.concatenate(pair) for pair in zip(self.trained, self.held, strict=True)]

    def __call__(self, state: Arrays) -> np.ndarray:
        problem, found = self.solver.problem, []
        with np.errstate(all="ignore"):
            for copy, outputs in enumerate(self.solver.outputs(state, self.rows)):
                trained, held = self.trained[copy], self.held[copy]
                own, other = outputs[: len(trained)], outputs[len(trained) :]
                data_term = problem.gain(trained) * problem.loss_sum(own, trained)
                objective = data_term + self.solver.penalty(state, copy)
                held_sums = problem.loss_sum(other, held), problem.data.weight[held].sum()
                found.append([objective, problem.accuracy(own, trained), *held_sums])
            objective, accuracy, held_sum, held_weight = np.mean(found, axis=0)
            return np.array([objective, accuracy, held_sum / held_weight])


def _stop_reason(course: Course, plan: Plan, state: Arrays, interval: int) -> Stop | None:
    objective, held_loss = course.history[-1][1], course.history[-1][3]
    if plan.target_loss is not None and objective <= plan.target_loss:
        return Stop.TARGET_LOSS
    if plan.min_update is not None and course.step and state["update"].max() < plan.min_update:
        return Stop.MIN_UPDATE
    if course.step >= plan.steps:
        return Stop.TOTAL_STEP
    if "settled" in state and state["settled"].all():
        return Stop.CONVERGED
    progress = course.step / plan.steps
    if progress >= 0.2 and course.best_loss > plan.rival * (1 + 1 / progress):
        return Stop.OUTCLASSED
    if plan.patience is None or course.step - course.gained_step < plan.patience * interval:
        return None
    if not plan.by_held_rows:
        return Stop.CONVERGED
    # A loss that only wavers may still fall as the rate decays; one that has risen will not.
    return Stop.EARLY if held_loss >= course.best_loss * (1 + plan.least_rise) else None


def _snapshot(course: Course, state: Arrays, best: Arrays) -> Arrays:
    arrays = {f"now.{name}": a for name, a in state.items()}
    arrays |= {f"best.{name}": a for name, a in best.items()}
    rest = {key: value for key, value in vars(course).items() if key != "history"}
    return arrays | {"course": json_array(rest), "history": np.array(course.history)}


def _restored(arrays: Arrays) -> tuple[Course, Arrays, Arrays]:
    course = Course(**json.loads(arrays["course"].tobytes()), history=arrays["history"].tolist())
    state, best = (
        {name.removeprefix(part): a for name, a in arrays.items() if name.startswith(part)}
        for part in ("now.", "best.")
    )
    return course, state, best


class _Run:
    def __init__(
        self, name: str, solver: Solver, folds: Sequence[int], plan: Plan, session: Session
    ) -> None:
        self.name, self.solver, self.plan, self.session = name, solver, plan, session
        self.examine = _Examiner(solver, folds, plan)
        self.deadline = session.deadline(plan.time_share)
        self.chunk = 1
        if name in session.journal.runs:
            self.course, self.state, self.best = _restored(session.journal.runs[name])
            if self.course.stop in (Stop.TOTAL_STEP, Stop.TIME_LIMIT):
                self.course.stop = _stop_reason(self.course, plan, self.state, solver.interval)
        else:
            state, step = plan.origin or (solver.start(folds), 0)
            self.course, self.state = Course(step), state | {"fold": np.array(folds)}
            self.best = self.state
            self.check()

    def advance_to_next_check(self) -> None:
        course, interval = self.course, self.solver.interval
        goal = min((course.step // interval + 1) * interval, self.plan.steps)
        while course.step < goal:
            # Workers match their messages by turn of the loop, so their chunks must be the same.
            steps = 100 if self.session.cluster else self.chunk + -self.chunk % self.solver.stride
            last, began = min(goal, course.step + steps), time.monotonic()
            self.state = self.solver.advance(self.state, course.step, last, 0.25**course.setbacks)
            speed = (last - course.step) / max(time.monotonic() - began, 1e-6)
            self.chunk = int(np.clip(speed * _CHUNK_SECONDS, 1, 16 * self.chunk))
            self.chunk, course.step = min(self.chunk, interval), last
            # Machines have different clocks, so a cluster stops only where all of them check.
            if self.session.seconds >= self.deadline and not self.session.cluster:
                return

    def check(self) -> None:
        course, plan, session = self.course, self.plan, self.session
        found = np.append(self.examine(self.state), session.seconds >= self.deadline)
        if session.cluster:
            found = session.cluster.agree(found)
        objective, accuracy, held_loss, is_late = found.tolist()
        ceiling = course.history[0][1] * self.solver.worst_rise if course.history else math.inf
        is_finite = math.isfinite(objective) and np.isfinite(self.state["weights"]).all()
        if not is_finite or objective > ceiling:
            self._go_back()
        else:
            course.history.append([course.step, objective, accuracy, held_loss, session.seconds])
            loss = held_loss if plan.by_held_rows else objective
            # On held-out rows, untrained weights win only by luck; the next check replaces them.
            if loss < course.best_loss or len(course.history) <= 1 + plan.by_held_rows:
                course.best_step, course.best_loss, self.best = course.step, loss, self.state
            if loss < course.gained_loss * (1 - plan.least_gain):
                course.gained_step, course.gained_loss = course.step, loss
            course.stop = _stop_reason(course, plan, self.state, self.solver.interval)
            if session.watcher:
                session.watcher(self.name, course.step, plan.steps, objective, accuracy)
        if is_late and not course.stop:
            course.stop = Stop.TIME_LIMIT
        session.journal.record(self.name, _snapshot(course, self.state, self.best))

    def _go_back(self) -> None:
        course = self.course
        if not course.history or 0.25**course.setbacks == 0:
            raise TfannError(
                "The loss is not finite, whatever the rate: the numbers are too large for the "
                "network. Use `scaling: standard`, or smaller starting weights."
            )
        self.state, course.step = self.best, course.best_step
        course.history = [row for row in course.history if row[0] <= course.step]
        course.setbacks += 1

    def result(self) -> Result:
        course, problem = self.course, self.solver.problem
        if course.setbacks and not problem.config.chooses_networks:
            note(
                f"The {self.name} diverged {counted(course.setbacks, 'time')}. Each time it went "
                "back to its best weights and on at a quarter of the rate, ending at "
                f"{0.25**course.setbacks:.3g} times the first. Set a lower `learning_rate`."
            )
        is_best = self.plan.by_held_rows or course.setbacks > 0
        state, steps = (self.best, course.best_step) if is_best else (self.state, course.step)
        return Result(
            state, steps, Stop(str(course.stop)), np.array(course.history), course.best_loss
        )


def run(name: str, solver: Solver, folds: Sequence[int], plan: Plan, session: Session) -> Result:
    """Train one copy for each of `folds`, side by side."""
    running = _Run(name, solver, folds, plan, session)
    while running.course.stop is None:
        running.advance_to_next_check()
        running.check()
    return running.result()


def held_outputs(solver: Solver, state: Arrays) -> np.ndarray:
    """(N, O): each row's outputs from the copy that held it out, NaN if none did."""
    rows = [solver.problem.held_rows(fold) for fold in state["fold"]]
    outputs = np.full(solver.problem.data.y.shape, np.nan)
    for held, found in zip(rows, solver.outputs(state, rows), strict=True):
        outputs[held] = found
    return outputs

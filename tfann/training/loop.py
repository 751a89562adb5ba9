"""The one training loop: compiled chunks of steps, and between them checks and decisions.

Decisions fall on fixed step numbers. The clock only sizes the chunks and ends a `time_limit`.
"""

import json
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from tfann.errors import TfannError
from tfann.model.network import Member
from tfann.model.outcome import Stop
from tfann.store.archive import Arrays, json_array
from tfann.training.problem import Problem
from tfann.training.session import Session

_CHUNK_SECONDS = 0.25  # how long Ctrl-C and a time limit may have to wait
_CHUNK_GROWTH = 16  # a first chunk's time says little
_CLUSTER_CHUNK = 100
_LEAST_PROGRESS = 0.2  # of its steps, before a run can be given up as outclassed
CAUTION = 0.25  # the rate's factor after each divergence
_WATCHED_ROWS, _GLANCED_ROWS = 20_000, 500


class Solver(Protocol):
    """Trains M copies of a network. Every array of a state has the copies in its first axis.

    A state has at least "fold", "weights", and "update": the last step's largest move.
    """

    problem: Problem
    place: str  # where it runs, for people
    interval: int  # steps between checks
    stride: int  # steps that are compiled as one piece, which a chunk must not cut
    sees_all_rows: bool  # in each step, so that a check on all of them costs little
    worst_rise: float  # the objective, relative to its start, at which a run has diverged

    def start(self, folds: Sequence[int]) -> Arrays: ...
    def advance(self, state: Arrays, first: int, last: int, caution: float) -> Arrays: ...
    def outputs(self, state: Arrays, rows: list[np.ndarray]) -> list[np.ndarray]: ...
    def penalty(self, state: Arrays, copy: int) -> float: ...
    def members(self, state: Arrays, copy: int) -> list[Member]: ...

    def encore(self, steps: int) -> tuple[int, int]:
        """The first and last step with which weights of this age take in a few more rows."""


@dataclass(frozen=True)
class Plan:
    steps: int
    target_loss: float | None = None
    min_update: float | None = None
    patience: int | None = None  # checks without a gain, after which the run ends
    least_gain: float = 0.0  # the share by which the loss must fall to count as one
    least_rise: float = -1.0  # of the held-out loss above its best, before patience ends
    by_held_rows: bool = False  # judge by held-out rows, and end on the best check
    glances: bool = False  # measure the objective on a few rows only
    rival: float = math.inf  # a held-out loss that makes this run pointless if far below its own
    time_share: float = 1.0
    tolerated: float = 0.0  # an objective that is no sign of divergence, however low the start's
    origin: tuple[Arrays, int] | None = None  # a state, and the step to go on from


@dataclass
class Progress:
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
    held_loss: float = math.inf
    setbacks: int = 0  # how often it diverged


class _Examiner:
    """Measures the objective, the accuracy and the held-out loss, each averaged over copies."""

    def __init__(self, solver: Solver, folds: Sequence[int], plan: Plan) -> None:
        self.solver, problem = solver, solver.problem
        most = len(problem.data) if solver.sees_all_rows else _WATCHED_ROWS
        if plan.by_held_rows or plan.glances:
            most = _GLANCED_ROWS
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


def _stop_reason(progress: Progress, plan: Plan, state: Arrays, interval: int) -> Stop | None:
    objective, held_loss = progress.history[-1][1], progress.history[-1][3]
    if plan.target_loss is not None and objective <= plan.target_loss:
        return Stop.TARGET_LOSS
    if plan.min_update is not None and progress.step and state["update"].max() < plan.min_update:
        return Stop.MIN_UPDATE
    if progress.step >= plan.steps:
        return Stop.TOTAL_STEP
    if "settled" in state and state["settled"].all():
        return Stop.CONVERGED
    done = progress.step / plan.steps
    if done >= _LEAST_PROGRESS and progress.best_loss > plan.rival * (1 + 1 / done):
        return Stop.OUTCLASSED
    if plan.patience is None or progress.step - progress.gained_step < plan.patience * interval:
        return None
    if not plan.by_held_rows:
        return Stop.CONVERGED
    # A loss that only wavers may still fall as the rate decays; one that has risen will not.
    return Stop.EARLY if held_loss >= progress.best_loss * (1 + plan.least_rise) else None


def _snapshot(progress: Progress, state: Arrays, best: Arrays) -> Arrays:
    arrays = {f"now.{name}": a for name, a in state.items()}
    arrays |= {f"best.{name}": a for name, a in best.items()}
    rest = {key: value for key, value in vars(progress).items() if key != "history"}
    return arrays | {"course": json_array(rest), "history": np.array(progress.history)}


def _restored(arrays: Arrays) -> tuple[Progress, Arrays, Arrays]:
    progress = Progress(
        **json.loads(arrays["course"].tobytes()), history=arrays["history"].tolist()
    )
    state, best = (
        {name.removeprefix(part): a for name, a in arrays.items() if name.startswith(part)}
        for part in ("now.", "best.")
    )
    return progress, state, best


class _Run:
    def __init__(
        self, name: str, solver: Solver, folds: Sequence[int], plan: Plan, session: Session
    ) -> None:
        self.name, self.solver, self.plan, self.session = name, solver, plan, session
        self.examine = _Examiner(solver, folds, plan)
        self.deadline = session.deadline(plan.time_share)
        self.chunk = 1
        if name in session.journal.runs:
            self.progress, self.state, self.best = _restored(session.journal.runs[name])
            if self.progress.stop in (Stop.TOTAL_STEP, Stop.TIME_LIMIT):
                self.progress.stop = _stop_reason(self.progress, plan, self.state, solver.interval)
        else:
            state, step = plan.origin or (solver.start(folds), 0)
            self.progress, self.state = Progress(step), state | {"fold": np.array(folds)}
            self.best = self.state
            self.check()

    def advance_to_next_check(self) -> None:
        progress, interval = self.progress, self.solver.interval
        goal = min((progress.step // interval + 1) * interval, self.plan.steps)
        while progress.step < goal:
            steps = math.ceil(self.chunk / self.solver.stride) * self.solver.stride
            if self.session.cluster:  # workers match their messages by turn of the loop
                steps = _CLUSTER_CHUNK
            last, began = min(goal, progress.step + steps), time.monotonic()
            self.state = self.solver.advance(
                self.state, progress.step, last, CAUTION**progress.setbacks
            )
            speed = (last - progress.step) / max(time.monotonic() - began, 1e-6)
            self.chunk = int(np.clip(speed * _CHUNK_SECONDS, 1, _CHUNK_GROWTH * self.chunk))
            self.chunk, progress.step = min(self.chunk, interval), last
            # Machines have different clocks, so a cluster stops only where all of them check.
            if self.session.seconds >= self.deadline and not self.session.cluster:
                return

    def check(self) -> None:
        progress, plan, session = self.progress, self.plan, self.session
        found = np.append(self.examine(self.state), session.seconds >= self.deadline)
        if session.cluster:
            found = session.cluster.agree(found)
        objective, accuracy, held_loss, is_late = found.tolist()
        ceiling = progress.history[0][1] * self.solver.worst_rise if progress.history else math.inf
        is_finite = math.isfinite(objective) and np.isfinite(self.state["weights"]).all()
        if not is_finite or objective > max(ceiling, plan.tolerated):
            self._go_back()
        else:
            progress.history.append(
                [progress.step, objective, accuracy, held_loss, session.seconds]
            )
            loss = held_loss if plan.by_held_rows else objective
            # On held-out rows, untrained weights win only by luck; the next check replaces them.
            if loss < progress.best_loss or len(progress.history) <= (
                2 if plan.by_held_rows else 1
            ):
                progress.best_step, progress.best_loss, self.best = progress.step, loss, self.state
            if loss < progress.gained_loss * (1 - plan.least_gain):
                progress.gained_step, progress.gained_loss = progress.step, loss
            progress.stop = _stop_reason(progress, plan, self.state, self.solver.interval)
            session.report(self.name, progress.step, plan.steps, objective, accuracy)
        if is_late and not progress.stop:
            progress.stop = Stop.TIME_LIMIT
        session.journal.record(self.name, _snapshot(progress, self.state, self.best))

    def _go_back(self) -> None:
        progress = self.progress
        if not progress.history or CAUTION**progress.setbacks == 0:
            raise TfannError(
                "The loss is not finite, whatever the rate: the numbers are too large for the "
                "network. Use `scaling: standard`, or smaller starting weights."
            )
        self.state, progress.step = self.best, progress.best_step
        progress.history = [row for row in progress.history if row[0] <= progress.step]
        progress.setbacks += 1

    def result(self) -> Result:
        progress = self.progress
        is_worse = self.plan.tolerated > 0 and progress.history[-1][1] > progress.history[0][1]
        is_best = self.plan.by_held_rows or progress.setbacks > 0 or is_worse
        state, steps = (self.best, progress.best_step) if is_best else (self.state, progress.step)
        stop, history = Stop(str(progress.stop)), np.array(progress.history)
        return Result(state, steps, stop, history, progress.best_loss, progress.setbacks)


def run(name: str, solver: Solver, folds: Sequence[int], plan: Plan, session: Session) -> Result:
    """Train one copy for each of `folds`, side by side."""
    running = _Run(name, solver, folds, plan, session)
    while running.progress.stop is None:
        running.advance_to_next_check()
        running.check()
    return running.result()

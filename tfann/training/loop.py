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
from tfann.model.fitted import HISTORY_COLUMNS
from tfann.model.network import Member
from tfann.model.outcome import Stop
from tfann.store.archive import Arrays, json_array
from tfann.training.plan import Check, Plan, Progress
from tfann.training.problem import ALL_ROWS, Problem
from tfann.training.session import Session

_CHUNK_SECONDS = 0.25  # how long Ctrl-C and a time limit may have to wait
_CHUNK_GROWTH = 16  # a first chunk's time says little
_CLUSTER_CHUNK = 100
CAUTION = 0.25  # the rate's factor after each divergence
WATCHED_ROWS, _GLANCED_ROWS = 20_000, 500


class Solver(Protocol):
    """Trains M copies of a network. Every array of a state has the copies in its first axis.

    A state has at least "fold", "weights", and "update": the last step's largest move.
    """

    problem: Problem
    place: str  # where it runs, for people
    interval: int  # steps between its own checks, which a chunk must not pass
    stride: int  # steps that are compiled as one piece, which a chunk must not cut
    sees_all_rows: bool  # in each step, so that a check on all of them costs little
    worst_rise: float  # the objective, relative to its start, at which a run has diverged

    def start(self, folds: Sequence[int]) -> Arrays: ...
    def advance(self, state: Arrays, first: int, last: int, caution: float) -> Arrays: ...
    def outputs(self, state: Arrays, rows: list[np.ndarray]) -> list[np.ndarray]: ...
    def outputs_for(self, state: Arrays, x: np.ndarray) -> np.ndarray: ...
    def penalty(self, state: Arrays, copy: int) -> float: ...
    def members(self, state: Arrays, copy: int) -> list[Member]: ...

    def encore(self, steps: int) -> tuple[int, int]:
        """The first and last step with which weights of this age take in a few more rows."""


@dataclass(frozen=True)
class Result:
    state: Arrays
    steps: int = 0  # that led to `state`
    stop: Stop = Stop.CONVERGED
    history: np.ndarray = field(default_factory=lambda: np.empty((0, len(HISTORY_COLUMNS))))
    held_loss: float = math.inf
    setbacks: int = 0  # how often it diverged


class _Examiner:
    """Measures the objective, the accuracy and the held-out loss, each averaged over copies."""

    def __init__(self, solver: Solver, folds: Sequence[int], plan: Plan) -> None:
        self.solver, problem = solver, solver.problem
        most = len(problem.data) if solver.sees_all_rows else WATCHED_ROWS
        most = _GLANCED_ROWS if plan.glances else most
        self.trained = [problem.at_most(problem.train_rows(f), most, f) for f in folds]
        self.held = [problem.at_most(problem.held_rows(f), WATCHED_ROWS, f) for f in folds]
        self.rows = [np.concatenate(pair) for pair in zip(self.trained, self.held, strict=True)]
        self.validation = problem.validation if list(folds) == [ALL_ROWS] else None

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
            if validation := self.validation:
                outputs = self.solver.outputs_for(state, validation.data.x)
                held_sum = validation.loss_sum(outputs, np.arange(len(outputs)))
                held_weight = validation.data.weight.sum()
            return np.array([objective, accuracy, held_sum / held_weight])


def _snapshot(progress: Progress, state: Arrays, best: Arrays) -> Arrays:
    arrays = {f"now.{name}": a for name, a in state.items()}
    arrays |= {f"best.{name}": a for name, a in best.items()}
    rest = {key: value for key, value in vars(progress).items() if key != "history"}
    return arrays | {"course": json_array(rest), "history": progress.history}


def _restored(arrays: Arrays) -> tuple[Progress, Arrays, Arrays]:
    progress = Progress(**json.loads(arrays["course"].tobytes()), history=arrays["history"])
    state, best = (
        {name.removeprefix(part): a for name, a in arrays.items() if name.startswith(part)}
        for part in ("now.", "best.")
    )
    return progress, state, best


class _Run:
    def __init__(
        self,
        name: str,
        key: str,
        solver: Solver,
        folds: Sequence[int],
        plan: Plan,
        session: Session,
    ) -> None:
        self.key = key
        self.name, self.solver, self.plan, self.session = name, solver, plan, session
        self.examine = _Examiner(solver, folds, plan)
        self.deadline = session.deadline(plan.time_share)
        self.chunk, self.period = 1, plan.points.period or solver.interval
        if key not in session.journal.runs or not self._resume(session.journal.runs[key]):
            state, step = plan.origin or (solver.start(folds), 0)
            self.progress, self.state = (
                Progress(step, self.period),
                state | {"fold": np.array(folds)},
            )
            self.best = self.state
            self.check()

    def _resume(self, arrays: Arrays) -> bool:
        """False if it was judged at other steps than this longer run is, or has passed its end."""
        progress, self.state, self.best = _restored(arrays)
        ended_between = progress.stop == Stop.TOTAL_STEP and progress.step % self.period
        is_alike = progress.period == self.period and not (
            ended_between and progress.step < self.plan.steps
        )
        if (self.plan.by_held_rows and not is_alike) or progress.step > self.plan.steps:
            return False
        self.progress, progress.period = progress, self.period
        if progress.stop in (Stop.TOTAL_STEP, Stop.TIME_LIMIT):
            progress.stop = self._stop_reason(is_judged=True)
        return True

    def advance_to_next_check(self) -> None:
        progress, interval = self.progress, self.solver.interval
        goal = min(self.plan.points.after(progress.step, interval), self.plan.steps)
        while progress.step < goal:
            steps = math.ceil(self.chunk / self.solver.stride) * self.solver.stride
            if self.session.cluster:  # workers match their messages by turn of the loop
                steps = _CLUSTER_CHUNK
            steps = min(steps, interval - progress.step % interval)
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

    def _has_reached(self, period: int) -> bool:
        """Whether a multiple of it was reached since the last check."""
        history, step = self.progress.history, self.progress.step
        return not len(history) or step // period > history[-1, 0] // period

    def _judged_loss(self) -> float:
        _, objective, _, held_loss, _ = self.progress.history[-1].tolist()
        return held_loss if self.plan.by_held_rows else objective

    def _stop_reason(self, is_judged: bool) -> Stop | None:
        progress, plan = self.progress, self.plan
        share, loss = progress.step / max(plan.steps, 1), self._judged_loss() if is_judged else None
        check = Check(progress, self.state, share, progress.history[-1, 1], loss)
        if reason := next(filter(None, (rule(check) for rule in plan.rules)), None):
            return reason
        if progress.step >= plan.steps:
            return Stop.TOTAL_STEP
        return Stop.CONVERGED if "settled" in self.state and self.state["settled"].all() else None

    def _keep_if_best(self) -> None:
        progress, plan, loss = self.progress, self.plan, self._judged_loss()
        # On held-out rows, untrained weights win only by luck; the next check replaces them.
        is_untrained = plan.by_held_rows and not progress.best_step and not plan.tolerated
        if loss < progress.best_loss or len(progress.history) == 1 or is_untrained:
            progress.best_step, progress.best_loss, self.best = progress.step, loss, self.state

    def check(self) -> None:
        progress, plan, session = self.progress, self.plan, self.session
        found = np.append(self.examine(self.state), session.seconds >= self.deadline)
        if session.cluster:
            found = session.cluster.agree(found)
        objective, accuracy, held_loss, is_late = found.tolist()
        is_last = bool(is_late) or progress.step >= plan.steps
        ceiling = math.inf  # between the solver's own checks, a rise may be the noise of a start
        if len(progress.history) and (is_last or self._has_reached(self.solver.interval)):
            ceiling = max(progress.history[0, 1] * self.solver.worst_rise, plan.tolerated)
        is_finite = math.isfinite(objective) and np.isfinite(self.state["weights"]).all()
        if not is_finite or objective > ceiling:
            self._go_back()
        else:
            is_judged = is_last or self._has_reached(self.period)
            row = [progress.step, objective, accuracy, held_loss, session.seconds]
            progress.history = np.vstack([progress.history, row])
            if is_judged:
                self._keep_if_best()
            progress.stop = self._stop_reason(is_judged)
            session.report(self.name, progress.step, plan.steps, objective, accuracy, held_loss)
        if is_late and not progress.stop:
            progress.stop = Stop.TIME_LIMIT
        session.journal.record(self.key, _snapshot(progress, self.state, self.best))

    def _go_back(self) -> None:
        progress = self.progress
        if not len(progress.history) or CAUTION**progress.setbacks == 0:
            raise TfannError(
                "The loss is not finite, whatever the rate: the numbers are too large for the "
                "network. Use `scaling: standard`, or smaller starting weights."
            )
        self.state, progress.step = self.best, progress.best_step
        progress.history = progress.history[progress.history[:, 0] <= progress.step]
        progress.setbacks += 1

    def result(self) -> Result:
        progress, history = self.progress, self.progress.history
        is_worse = self.plan.tolerated > 0 and history[-1, 1] > history[0, 1]
        is_best = self.plan.by_held_rows or progress.setbacks > 0 or is_worse
        if progress.stop in (Stop.TARGET_LOSS, Stop.MIN_UPDATE):  # perhaps between two checks
            self._keep_if_best()
        state, steps = (self.best, progress.best_step) if is_best else (self.state, progress.step)
        stop = Stop(str(progress.stop))
        return Result(state, steps, stop, history, progress.best_loss, progress.setbacks)


def run(
    name: str, solver: Solver, folds: Sequence[int], plan: Plan, session: Session, tag: str = ""
) -> Result:
    """Train one copy for each of `folds`, side by side. In the journal, `tag` parts namesakes."""
    running = _Run(name, name + tag, solver, folds, plan, session)
    while running.progress.stop is None:
        running.advance_to_next_check()
        running.check()
    return running.result()

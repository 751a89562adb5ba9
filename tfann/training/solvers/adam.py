"""AdamW, with warm-up, cosine decay and an optional running average of the weights."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tfann.training.plan import Plan
from tfann.training.problem import Problem
from tfann.training.session import Session
from tfann.training.solvers.optimizer import Optimizer, Setup
from tfann.training.solvers.schedule import scheduled
from tfann.training.solvers.settings import NetworkSettings, StepSettings

if TYPE_CHECKING:
    from tfann.training.solvers.dense_graph import Paces

_EPSILON = 1e-8
CHECKS = 32  # in a run that may stop early
LEAST_BATCH, _MOST_BATCH = 128, 2048  # a smaller step is all overhead; a larger gains nothing
_LEAST_STEPS = 2500
_MOST_EPOCHS, _LEAST_EPOCHS = 200, 4
_TURNING_ROWS, _GROWTH = 15_000, 0.4  # past these rows, those seen grow with this power
_SMALL_BATCH = 32  # a smaller one gets no more steps than this would
_TRAINED_RATE = 0.1  # of the usual one, which would soon undo what a network knows
_MOST_RATE, _UNIT_RATE = 0.02, 0.1  # the latter falls with the roots of width and depth


@dataclass(frozen=True)
class Adam:
    rate: float
    horizon: int | None  # the steps that the schedule spans; None for a constant rate
    decay: float = 0.0
    averaging: float = 0.0
    betas: tuple[float, float] = StepSettings.betas

    @property
    def slots(self) -> tuple[str, ...]:
        return ("weights", "mean", "square", "average" if self.averaging else "move")

    @property
    def answer(self) -> str:
        return "average" if self.averaging else "weights"

    def rates(self, steps: np.ndarray, caution: float) -> np.ndarray:
        rate, count = scheduled(self.rate * caution, steps, self.horizon), steps + 1.0
        first, second = self.betas
        unbiased = rate * np.sqrt(1 - second**count) / (1 - first**count)
        newest = np.maximum(1 - self.averaging, 1 / count)
        return np.column_stack([unbiased, rate * self.decay, newest])

    def update(
        self, o: Any, slots: list[Any], gradient: Any, rates: Any, graph: "Paces"
    ) -> list[Any]:
        weights, mean, square, average = slots
        first, second = self.betas
        mean = first * mean + (1 - first) * gradient
        square = second * square + (1 - second) * gradient * gradient
        move = mean * rates[0] * graph.pace / (o.sqrt(square) + _EPSILON)
        if self.decay:
            move += weights * rates[1] * graph.is_kernel.astype(np.float32)
        weights = weights - move
        if not self.averaging:
            return [weights, mean, square, move]
        return [weights, mean, square, average + rates[2] * (weights - average)]


def usual_batch(rows: int) -> int:
    """The power of two nearest to the root of the rows."""
    return int(np.clip(2 ** round(math.log2(max(rows, 1) ** 0.5)), LEAST_BATCH, _MOST_BATCH))


def usual_steps(rows: int, batch: int) -> int:
    """Many epochs of a small table, and ever fewer of a large one."""
    growing = _MOST_EPOCHS * _TURNING_ROWS * (rows / _TURNING_ROWS) ** _GROWTH
    seen = min(_MOST_EPOCHS * rows, max(growing, _LEAST_EPOCHS * rows))
    return max(_LEAST_STEPS, int(seen / batch))


def _batch_rows(rows: int, steps: StepSettings) -> int:
    return steps.batch_size or usual_batch(rows)


def _usual_rate(widths: tuple[int, ...]) -> float:
    return min(_MOST_RATE, _UNIT_RATE / max(widths, default=1) ** 0.5 / max(len(widths), 1) ** 0.5)


def _set_up(
    problem: Problem, network: NetworkSettings, steps: StepSettings, session: Session
) -> Setup:
    from tfann.training.solvers.descent import named_descent

    batch = _batch_rows(problem.row_count, steps)
    count = steps.total_step or usual_steps(problem.row_count, max(batch, _SMALL_BATCH))
    rate = steps.learning_rate or _usual_rate(network.widths) * (
        _TRAINED_RATE if network.is_trained else 1
    )
    horizon = None if steps.schedule == "constant" else count
    rule = Adam(rate, horizon, steps.weight_decay, betas=steps.betas)
    interval = count // CHECKS if steps.total_step is None else None
    solver = named_descent(problem, network, session, rule, batch, count, interval)
    return Setup(solver, Plan(count), rate)


OPTIMIZER = Optimizer(
    title="Adam",
    set_up=_set_up,
    keys=("learning_rate", "batch_size", "schedule", "weight_decay", "beta_1", "beta_2"),
    batch_rows=_batch_rows,
    picks_steps=True,
)

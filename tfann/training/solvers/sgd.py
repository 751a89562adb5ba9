"""Gradient descent with momentum."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tfann.errors import SettingError
from tfann.model.outcome import Stop
from tfann.training.plan import Plan, Stalled
from tfann.training.problem import ALL_ROWS, Problem
from tfann.training.session import Session
from tfann.training.solvers.backprop import largest_curvature
from tfann.training.solvers.initial import named_stack, starting_weights
from tfann.training.solvers.optimizer import Optimizer, Setup
from tfann.training.solvers.schedule import scheduled
from tfann.training.solvers.settings import NetworkSettings, StepSettings

if TYPE_CHECKING:
    from tfann.training.solvers.dense_graph import Graph

_UNTIL_CONVERGED = Plan(200_000, (Stalled(10, Stop.CONVERGED, least_gain=0.01),))
_CURVATURE_ROWS, _CURVATURE_BATCHES = 256, 16  # a sample is enough to size the rate
_NOISE_MARGIN = 8  # over the root of the batch size
_LEAST_CURVATURE = 1e-3  # keeps the rate finite for a network that starts flat


@dataclass(frozen=True)
class Sgd:
    rate: float
    momentum: float
    horizon: int | None  # the steps that the schedule spans; None for a constant rate
    slots: tuple[str, ...] = ("weights", "move")
    answer: str = "weights"

    def rates(self, steps: np.ndarray, caution: float) -> np.ndarray:
        return scheduled(self.rate * caution, steps, self.horizon)

    def update(
        self, o: Any, slots: list[Any], gradient: Any, rates: Any, graph: "Graph"
    ) -> list[Any]:
        weights, move = slots
        push = gradient * rates * graph.pace
        move = self.momentum * move - push if self.momentum else -push
        return [weights + move, move]


def _batch_rows(rows: int, steps: StepSettings) -> int:
    return min(steps.batch_size or rows, rows)


def _derived_rate(problem: Problem, network: NetworkSettings, batch: int) -> float:
    """Half of the rate past which descent from the starting weights would be unstable."""
    stack = named_stack(problem.schema, network)
    layers = stack.layers(starting_weights(problem, network, ALL_ROWS))
    rows = problem.at_most(problem.train_rows(ALL_ROWS), _CURVATURE_ROWS, ALL_ROWS)
    x = problem.data.x[rows].astype(np.float64)
    # A small batch is steeper than the whole table, and its noise calls for a margin.
    pieces = np.array_split(x, math.ceil(len(x) / batch))[:_CURVATURE_BATCHES]
    curvature = max(largest_curvature(layers, piece) for piece in pieces)
    curvature *= 1 + _NOISE_MARGIN / batch**0.5
    rows_summed = 1 if problem.objective.is_mean else batch
    return 1 / max(curvature * rows_summed + problem.objective.l2, _LEAST_CURVATURE)


def _set_up(
    problem: Problem, network: NetworkSettings, steps: StepSettings, session: Session
) -> Setup:
    from tfann.training.solvers.descent import named_descent

    batch = _batch_rows(problem.row_count, steps)
    if problem.on_disk and batch == problem.row_count:
        raise SettingError(
            "batch_size",
            "is needed, because the table is too large to hold for full-batch sgd. "
            "Set it, to 1024 for one, or raise `cells_in_memory`.",
        )
    rate = steps.learning_rate or _derived_rate(problem, network, batch)
    expected = steps.total_step or _UNTIL_CONVERGED.steps
    rule = Sgd(rate, steps.momentum, expected if steps.schedule == "cosine" else None)
    solver = named_descent(problem, network, session, rule, batch, expected)
    return Setup(solver, _UNTIL_CONVERGED, rate)


OPTIMIZER = Optimizer(
    title="gradient descent",
    set_up=_set_up,
    keys=("learning_rate", "momentum", "batch_size", "schedule"),
    batch_rows=_batch_rows,
)

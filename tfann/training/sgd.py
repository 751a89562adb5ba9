"""Gradient descent with momentum."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tfann.network import Stack
from tfann.training.backprop import largest_curvature
from tfann.training.bodies import DenseBody
from tfann.training.initial import starting_weights
from tfann.training.problem import ALL_ROWS, Problem


@dataclass(frozen=True)
class Sgd:
    rate: float
    momentum: float
    slots: tuple[str, ...] = ("weights", "move")
    answer: str = "weights"

    def rates(self, steps: np.ndarray, caution: float) -> np.ndarray:
        return np.full(len(steps), self.rate * caution)

    def update(self, slots: list[Any], gradient: Any, rates: Any, body: DenseBody) -> list[Any]:
        weights, move = slots
        push = gradient * rates * body.pace
        move = self.momentum * move - push if self.momentum else -push
        return [weights + move, move]


def derived_rate(stack: Stack, problem: Problem) -> float:
    """Half of the rate past which descent from the starting weights would be unstable."""
    config = problem.config
    layers = stack.layers(starting_weights(stack, problem, ALL_ROWS))
    batch = min(config.batch_size or problem.row_count, problem.row_count)
    rows = problem.at_most(problem.train_rows(ALL_ROWS), 256, ALL_ROWS)
    x = problem.data.x[rows].astype(np.float64)
    # A small batch is steeper than the whole table, and its noise calls for a margin.
    pieces = np.array_split(x, -(-len(x) // batch))[:16]
    curvature = max(largest_curvature(layers, piece) for piece in pieces) * (1 + 8 / batch**0.5)
    rows_summed = 1 if problem.objective.is_mean else batch
    return 1 / max(curvature * rows_summed + problem.objective.l2, 1e-3)

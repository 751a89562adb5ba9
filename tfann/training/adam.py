"""AdamW, with warm-up, cosine decay and an optional running average of the weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tfann.keras_io.startup import ops
from tfann.training.bodies import DenseBody

_FIRST, _SECOND, _EPSILON, _WARM_UP = 0.9, 0.95, 1e-8, 0.05


@dataclass(frozen=True)
class Adam:
    rate: float
    horizon: int | None  # the steps that the schedule spans; None for a constant rate
    decay: float = 0.0
    averaging: float = 0.0

    @property
    def slots(self) -> tuple[str, ...]:
        return ("weights", "mean", "square", "average" if self.averaging else "move")

    @property
    def answer(self) -> str:
        return "average" if self.averaging else "weights"

    def rates(self, steps: np.ndarray, caution: float) -> np.ndarray:
        rate, count = np.full(len(steps), self.rate * caution), steps + 1.0
        if self.horizon:
            rate *= np.minimum(count / (_WARM_UP * self.horizon), 1)
            rate *= 0.5 + 0.5 * np.cos(np.pi * np.minimum(steps / self.horizon, 1))
        unbiased = rate * np.sqrt(1 - _SECOND**count) / (1 - _FIRST**count)
        newest = np.maximum(1 - self.averaging, 1 / count)
        return np.column_stack([unbiased, rate * self.decay, newest])

    def update(self, slots: list[Any], gradient: Any, rates: Any, body: DenseBody) -> list[Any]:
        weights, mean, square, last = slots
        mean = _FIRST * mean + (1 - _FIRST) * gradient
        square = _SECOND * square + (1 - _SECOND) * gradient * gradient
        move = mean * rates[0] * body.pace / (ops.sqrt(square) + _EPSILON)
        if self.decay:
            move += weights * rates[1] * body.is_kernel.astype(np.float32)
        weights = weights - move
        return [
            weights,
            mean,
            square,
            last + rates[2] * (weights - last) if self.averaging else move,
        ]

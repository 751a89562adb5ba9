"""What is fitted: the rows, and the one objective that every solver minimises."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tfann.config.keys import Config
from tfann.schema.dataset import Dataset
from tfann.schema.encoding import Schema
from tfann.schema.folds import MANY_ROWS, Folds
from tfann.training.spill import Spill

ALL_ROWS = -1  # the "fold" of a copy that holds nothing out; lower ones do so with other seeds


@dataclass(frozen=True)
class Objective:
    loss: str
    is_mean: bool = False
    l1: float = 0.0
    l2: float = 0.0

    def cell_losses(self, o: Any, outputs: Any, y: Any, class_axis: int) -> Any:
        """`o` is NumPy or keras.ops."""
        if self.loss == "cross_entropy":
            shifted = outputs - o.max(outputs, axis=class_axis, keepdims=True)
            return y * (o.log(o.sum(o.exp(shifted), axis=class_axis, keepdims=True)) - shifted)
        errors = outputs - y
        if self.loss == "squared":
            return errors * errors
        if self.loss == "absolute":
            return o.abs(errors)
        near = o.clip(errors, -1.0, 1.0)
        return near * (errors - 0.5 * near)

    def penalty(self, kernels: np.ndarray) -> float:
        kernels = kernels.astype(np.float64)
        return float(self.l1 * np.abs(kernels).sum() + self.l2 / 2 * (kernels * kernels).sum())


def objective_of(config: Config) -> Objective:
    loss = "cross_entropy" if config.classifies else config.loss
    if config.chooses_networks:
        return Objective(loss, is_mean=True)
    rates = (config.regularization_rate * (config.regularization == kind) for kind in ("L1", "L2"))
    return Objective(loss, config.reduction == "mean", *rates)


@dataclass(frozen=True)
class Problem:
    """N rows and O outputs. With a spill, `data` is a sample of the rows on disk."""

    schema: Schema
    data: Dataset
    config: Config
    folds: Folds | None = None
    spill: Spill | None = None

    @cached_property
    def objective(self) -> Objective:
        return objective_of(self.config)

    @property
    def row_count(self) -> int:
        return self.spill.row_count if self.spill else len(self.data)

    @property
    def is_large(self) -> bool:
        return self.spill is not None or self.row_count > MANY_ROWS

    @cached_property
    def y(self) -> np.ndarray:
        return np.nan_to_num(self.data.y)

    @cached_property
    def cell_weights(self) -> np.ndarray:
        """(N, O): 0 where a target was not measured."""
        return self.data.weight[:, None] * ~np.isnan(self.data.y)

    @cached_property
    def measured(self) -> np.ndarray:
        return self.cell_weights.sum(axis=1) > 0

    def train_rows(self, fold: int) -> np.ndarray:
        if self.folds is None or fold < 0:
            return np.flatnonzero(self.measured)
        return np.flatnonzero(self.folds.trains(fold) & self.measured)

    def held_rows(self, fold: int) -> np.ndarray:
        return np.empty(0, int) if self.folds is None or fold < 0 else self.folds.held(fold)

    def gain(self, rows: np.ndarray) -> float:
        """Rescales the loss summed over some rows to the objective's data term."""
        total = 1 if self.objective.is_mean else self.row_count
        return total / max(float(self.data.weight[rows].sum()), 1e-300)

    def loss_sum(self, outputs: np.ndarray, rows: np.ndarray) -> float:
        losses = self.objective.cell_losses(np, outputs.astype(np.float64), self.y[rows], -1)
        return float((losses * self.cell_weights[rows]).sum())

    def accuracy(self, outputs: np.ndarray, rows: np.ndarray) -> float:
        truth = self.data.truth[rows]
        if self.schema.classes:
            hits = outputs.argmax(axis=1) == truth[:, 0]
        else:
            close = np.abs(self.schema.decode(outputs) - truth) < self.config.precision
            hits = close[~np.isnan(self.data.y[rows])]
        return float(hits.sum() / max(hits.size, 1))

    def random(self, *purpose: int) -> np.random.Generator:
        """Every random choice is a function of the seed and of what it is for."""
        return np.random.default_rng([self.config.seed, *(number % 2**32 for number in purpose)])

    def at_most(self, rows: np.ndarray, count: int, fold: int) -> np.ndarray:
        if len(rows) <= count:
            return rows
        return np.sort(self.random(SUBSET, fold).choice(rows, count, replace=False))


WEIGHTS, ORDER, DROPOUT, SUBSET = range(4)  # purposes of random numbers

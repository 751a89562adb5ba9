"""What is fitted: the rows, and the one objective that every solver minimises."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tfann.model.scores import TargetScores, score
from tfann.schema.dataset import Dataset
from tfann.schema.encoding import Schema
from tfann.schema.features import scaled_target
from tfann.schema.folds import CROSS_VALIDATED_ROWS, Folds
from tfann.training.rows_on_disk import RowsOnDisk

ALL_ROWS = -1  # the "fold" of a copy that holds nothing out; lower ones do so with other seeds
WEIGHTS, ORDER, DROPOUT, SUBSET, MADE_UP = range(5)  # purposes of random numbers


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


@dataclass(frozen=True)
class Problem:
    """N rows and O outputs. Where the rows are on disk, `data` is a sample of them."""

    schema: Schema
    data: Dataset
    objective: Objective
    seed: int = 0
    precision: float = 0.5  # the error below which a row counts towards accuracy
    folds: Folds | None = None
    on_disk: RowsOnDisk | None = None
    outliers: np.ndarray | None = None  # (N, O): measured targets that are left out of `data.y`
    repeats: np.ndarray | None = None  # (N,): rows that share a number are fitted at their mean x
    validation: "Problem | None" = None  # rows of the validation file, to watch during training

    @property
    def row_count(self) -> int:
        return self.on_disk.row_count if self.on_disk else len(self.data)

    @property
    def is_large(self) -> bool:
        return self.on_disk is not None or self.row_count > CROSS_VALIDATED_ROWS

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

    def with_logs(self, chosen: np.ndarray) -> "Problem":
        """With the `chosen` targets in logarithm."""
        targets, data = list(self.schema.targets), self.data
        for index in np.flatnonzero(chosen):
            logged = replace(targets[index], log=True)
            targets[index] = scaled_target(logged, data.truth[:, index], "standard")
        schema = replace(self.schema, targets=tuple(targets))
        y = np.where(np.isnan(data.y), np.nan, schema.encode_targets(data.truth))
        return replace(self, schema=schema, data=replace(data, y=y))

    def train_rows(self, fold: int) -> np.ndarray:
        if self.folds is None or fold < 0:
            return np.flatnonzero(self.measured)
        return np.flatnonzero(self.folds.trains(fold) & self.measured)

    def held_rows(self, fold: int) -> np.ndarray:
        return np.empty(0, int) if self.folds is None or fold < 0 else self.folds.held(fold)

    def averaged(self, x: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Those rows of x, with the mean in place of each of the `repeats` among them."""
        if self.repeats is None:
            return x[rows]
        units = np.unique(self.repeats[rows], return_inverse=True)[1]
        sums = np.zeros((len(rows), x.shape[1]))
        np.add.at(sums, units, x[rows])
        return sums[units] / np.bincount(units)[units, None]

    def sample(self, count: int) -> np.ndarray:
        return self.at_most(np.arange(len(self.data)), count, 0)

    def gain(self, rows: np.ndarray) -> float:
        """Rescales the loss summed over some rows to the objective's data term."""
        total = 1 if self.objective.is_mean else self.row_count
        return total / max(float(self.data.weight[rows].sum()), 1e-300)

    def loss_sum(self, outputs: np.ndarray, rows: np.ndarray) -> float:
        losses = self.objective.cell_losses(np, outputs.astype(np.float64), self.y[rows], -1)
        return float((losses * self.cell_weights[rows]).sum())

    def guess_loss(self) -> float:
        """The objective's data term for a constant prediction."""
        rows, weights = self.train_rows(ALL_ROWS), self.cell_weights
        mean = (weights * self.y).sum(axis=0) / weights.sum(axis=0).clip(1e-300)
        return self.gain(rows) * self.loss_sum(np.tile(mean, (len(rows), 1)), rows)

    def scores(self, outputs: np.ndarray, rows: np.ndarray) -> TargetScores:
        predicted, data = self.schema.decode(outputs), self.data
        return score(self.schema, predicted, data.truth[rows], data.weight[rows], self.precision)

    def accuracy(self, outputs: np.ndarray, rows: np.ndarray) -> float:
        truth = self.data.truth[rows]
        if self.schema.classes:
            hits = outputs.argmax(axis=1) == truth[:, 0]
        else:
            close = np.abs(self.schema.decode(outputs) - truth) < self.precision
            hits = close[~np.isnan(self.data.y[rows])]
        return float(hits.sum() / max(hits.size, 1))

    def random(self, *purpose: int) -> np.random.Generator:
        """Every random choice is a function of the seed and of what it is for."""
        return np.random.default_rng([self.seed, *(number % 2**32 for number in purpose)])

    def at_most(self, rows: np.ndarray, count: int, fold: int) -> np.ndarray:
        if len(rows) <= count:
            return rows
        return np.sort(self.random(SUBSET, fold).choice(rows, count, replace=False))

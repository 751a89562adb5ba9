"""Gradient descent as one compiled loop. SGD and Adam differ only in their update rule."""

import math
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from tfann.backend.startup import ops
from tfann.model.network import Member
from tfann.store.archive import Arrays
from tfann.training.problem import DROPOUT, Problem
from tfann.training.session import Session
from tfann.training.solvers.batches import Feed, stacked
from tfann.training.solvers.dense_graph import DenseGraph, Graph
from tfann.training.solvers.execution import Execution, Workload, plan_execution
from tfann.training.solvers.monotonic import projected
from tfann.training.solvers.settings import NetworkSettings

_OUTPUT_ROWS = 8192
_ROUNDING_RISE = 1 + 1e-6
# Places in the bank of dropout masks: enough that masks seldom repeat, in about a megabyte.
_MASK_VALUES, _LEAST_MASK_STARTS, _MOST_MASK_STARTS = 2e5, 64, 10_000


class Rule(Protocol):
    @property
    def slots(self) -> tuple[str, ...]:
        """The state's vectors: "weights" first, and perhaps "move", the latest step."""

    @property
    def answer(self) -> str:
        """The slot that holds the weights to use."""

    def rates(self, steps: np.ndarray, caution: float) -> np.ndarray:
        """For each step, what `update` gets as `rates`."""

    def update(
        self, o: Any, slots: list[Any], gradient: Any, rates: Any, graph: Graph
    ) -> list[Any]:
        """The slots after one step. `o` is keras.ops."""


class Descent:
    def __init__(
        self,
        problem: Problem,
        graph: Graph,
        rule: Rule,
        execution: Execution,
        dropouts: tuple[float, ...] = (),
        worst_rise: float = _ROUNDING_RISE,
    ) -> None:
        self.problem, self.graph, self.rule, self.execution = problem, graph, rule, execution
        self.worst_rise, self.place = worst_rise, execution.place
        self.interval, self.stride = execution.interval, execution.stride
        self.batch, self.dtype, device = execution.batch, execution.dtype, execution.device
        self.sees_all_rows = self.batch == problem.row_count

        self.x = graph.prepare(problem.data.x).astype(self.dtype, copy=False)
        self.feed = Feed(problem, self.x, self.batch, graph.prepare, device.put)
        self.dropped_widths = graph.stack.sizes[1:-1] if any(dropouts) else ()
        starts = _MASK_VALUES // self.batch
        self.mask_starts = int(np.clip(starts, _LEAST_MASK_STARTS, _MOST_MASK_STARTS))
        bank, self.mask_offsets = self._mask_bank(dropouts)
        self.masks = device.put(bank)
        self._chunk = device.compile(self._steps, execution.xla)
        self._forward = device.compile(
            lambda weights, x: [graph.forward(weights, x, (), execution.thin)], xla=False
        )

    def _mask_bank(self, dropouts: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Each step takes its masks from a random place in here, which is cheaper than drawing.

        It has a part for each rate, and comes with where each layer's begins.
        """
        shape = (max(self.dropped_widths, default=0) + self.mask_starts, self.batch)
        draws = self.problem.random(DROPOUT).random(shape if self.dropped_widths else (1, 1), "f")
        rates, parts = np.unique(dropouts if any(dropouts) else [0.0], return_inverse=True)
        bank = np.vstack([(draws >= rate) / np.float32(1 - rate) for rate in rates.tolist()])
        return bank.astype(self.dtype), (parts * len(draws)).astype(np.int32)

    def _loss(self, weights: Any, batch: list[Any]) -> Any:
        x, y, cell_weights, *masks = batch
        outputs = self.graph.forward(weights, x, masks, self.execution.thin)
        return ops.sum(self.problem.objective.cell_losses(ops, outputs, y, -2) * cell_weights)

    def _steps(self, slots: list[Any], schedule: list[Any], feed: list[Any]) -> list[Any]:
        (span, rates, bank, starts), (gain, rows, picks) = schedule, feed
        objective, graph = self.problem.objective, self.graph
        data_gradient = ops.grad(self._loss)
        if self.execution.replicas:
            data_gradient = self.execution.replicas.shared(data_gradient)
        share = 1.0 if objective.is_mean else self.batch / self.problem.row_count
        penalised = (share * graph.is_kernel).astype(self.dtype)
        ends = [self.x.shape[1], self.x.shape[1] + self.problem.schema.output_count]
        everything = list(ops.split(rows, ends, axis=-2)) if self.sees_all_rows else []

        def step(index: Any, slots: list[Any]) -> list[Any]:
            # Gathered, never indexed: TensorFlow makes the start of a slice a constant of the
            # compiled program, and would compile again for each chunk.
            batch = everything
            if not self.sees_all_rows:
                picked = ops.take(rows, ops.take(picks, index, 0), 0)
                batch = list(ops.split(ops.swapaxes(picked, -1, -2), ends, axis=-2))
            masks = [
                ops.take(bank, ops.take(starts, index, 0)[layer] + np.arange(width, dtype="i"), 0)
                for layer, width in enumerate(self.dropped_widths)
            ]
            gradient = data_gradient(slots[0], batch + masks) * gain
            if objective.l1:
                gradient += ops.sign(slots[0]) * (objective.l1 * penalised)
            if objective.l2:
                gradient += slots[0] * (objective.l2 * penalised)
            moved = self.rule.update(ops, slots, gradient, ops.take(rates, index, 0), graph)
            if graph.signs.any():
                moved[0] = projected(ops, moved[0], graph.signs.astype(self.dtype))
                moved[self.rule.slots.index("move")] = moved[0] - slots[0]
            return moved

        def stride(number: Any, slots: list[Any]) -> list[Any]:
            for offset in range(self.stride):
                slots = step(span[0] + number * self.stride + offset, slots)
            return slots

        first = span[0]
        if self.stride > 1:
            strides = (span[1] - span[0]) // self.stride
            slots = ops.fori_loop(0, strides, stride, slots)
            first += strides * self.stride
        return ops.fori_loop(first, span[1], step, slots)

    def start(self, folds: Sequence[int]) -> Arrays:
        weights = np.array([self.graph.start(fold) for fold in folds], self.dtype)
        state = {slot: np.zeros_like(weights) for slot in self.rule.slots}
        state |= {"weights": weights, self.rule.answer: weights}
        return state | {"fold": np.array(folds), "update": np.zeros(len(folds))}

    def advance(self, state: Arrays, first: int, last: int, caution: float) -> Arrays:
        begin = first - first % self.interval
        steps = np.arange(begin, begin + self.interval)
        with np.errstate(over="ignore"):
            rates = self.rule.rates(steps, caution).astype(self.dtype)
        shape = (self.interval, max(len(self.dropped_widths), 1))
        starts = self.problem.random(DROPOUT, begin).integers(0, self.mask_starts, shape, np.int32)
        starts += self.mask_offsets
        results = self._chunk(
            [stacked(state[slot]) for slot in self.rule.slots],
            [np.array([first - begin, last - begin], np.int32), rates, self.masks, starts],
            self.feed(tuple(state["fold"].tolist()), begin, self.interval),
        )
        state = state | dict(zip(self.rule.slots, map(np.atleast_2d, results), strict=True))
        if "move" in state:
            state["update"] = np.abs(state["move"]).max(axis=1)
        return state

    def encore(self, steps: int) -> tuple[int, int]:
        """The last third of the schedule, once more."""
        return 2 * steps // 3 // self.interval * self.interval, steps

    def _outputs(
        self, weights: np.ndarray, x: np.ndarray, rows: np.ndarray, most: int
    ) -> np.ndarray:
        """In blocks of one size for up to `most` rows, so that the function is compiled once."""
        blocks = math.ceil(most / _OUTPUT_ROWS)
        padded = np.resize(rows if len(rows) else [0], (blocks, math.ceil(most / blocks)))
        parts = [self._forward(weights, x.take(block, axis=0).T)[0] for block in padded]
        return np.hstack(parts).T[: len(rows)]

    def outputs(self, state: Arrays, rows: list[np.ndarray]) -> list[np.ndarray]:
        pairs, most = zip(state[self.rule.answer], rows, strict=True), max(1, *map(len, rows))
        return [self._outputs(weights, self.x, own, most) for weights, own in pairs]

    def outputs_for(self, state: Arrays, x: np.ndarray) -> np.ndarray:
        x = self.graph.prepare(x).astype(self.dtype, copy=False)
        return self._outputs(state[self.rule.answer][0], x, np.arange(len(x)), len(x))

    def penalty(self, state: Arrays, copy: int) -> float:
        return self.problem.objective.penalty(state[self.rule.answer][copy][self.graph.is_kernel])

    def members(self, state: Arrays, copy: int) -> list[Member]:
        return [self.graph.member(state[self.rule.answer][copy])]


def named_descent(
    problem: Problem,
    network: NetworkSettings,
    session: Session,
    rule: Rule,
    batch: int,
    steps: int,
    interval: int | None = None,
) -> Descent:
    graph = DenseGraph(problem, network)
    execution = plan_execution(problem, graph, Workload(batch, steps, interval), session)
    return Descent(problem, graph, rule, execution, network.dropouts)

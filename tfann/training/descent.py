"""Gradient descent as one compiled loop. SGD and Adam differ only in their update rule."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from tfann.keras_io.devices import choose_device
from tfann.keras_io.process import gpu_pays
from tfann.keras_io.startup import ON_JAX, ops
from tfann.keras_io.team import local_team
from tfann.network import Member
from tfann.training.batches import Feed, stacked
from tfann.training.bodies import DenseBody
from tfann.training.problem import DROPOUT, Problem
from tfann.training.session import Arrays, Session

_FLOAT64_WORK = 20_000  # below this, a step's time is all overhead and precision is free
_OUTPUT_ROWS = 8192


class Rule(Protocol):
    @property
    def slots(self) -> tuple[str, ...]:
        """The state's vectors: "weights" first, and perhaps "move", the latest step."""

    @property
    def answer(self) -> str:
        """The slot that holds the weights to use."""

    def rates(self, steps: np.ndarray, caution: float) -> np.ndarray: ...
    def update(self, slots: list[Any], gradient: Any, rates: Any, body: DenseBody) -> list[Any]: ...


def _check_interval(step_work: float, streamed_values: int) -> int:
    """A thousand steps, or fewer where that would be a long wait or a large block from disk."""
    fits = (n for n in (1000, 500, 100) if n * step_work <= 2e11 and n * streamed_values <= 1.2e7)
    return next(fits, 10)


class Descent:
    worst_rise = 1 + 1e-6

    def __init__(
        self,
        problem: Problem,
        session: Session,
        body: DenseBody,
        rule: Rule,
        batch: int | None,
        dropout: float,
        expected_steps: int,
        interval: int | None = None,
    ) -> None:
        self.problem, self.body, self.rule = problem, body, rule
        self.batch = min(batch or problem.row_count, problem.row_count)
        self.sees_all_rows = self.batch == problem.row_count
        work = self.batch * len(body.pace)
        usual = _check_interval(work, self.batch * problem.spill.width if problem.spill else 0)
        self.interval = min(interval or usual, usual if problem.spill else 1000)

        config, self.team = problem.config, session.cluster
        with_xla = session.may_use_xla and not self.team
        self.device = choose_device(config, work, expected_steps, with_xla)
        # Several GPUs share a step without XLA, so for a small one a single GPU is faster.
        is_left_to_us = self.device.is_gpu and config.device == "auto"
        sharing_pays = not is_left_to_us or gpu_pays(work, expected_steps, with_xla=False)
        if not self.team and not config.chooses_networks and sharing_pays:
            self.team = local_team(self.device)
        session.devices.add(self.device.name + (f" x {self.team.size}" if self.team else ""))
        is_exact = work < _FLOAT64_WORK and type(body) is DenseBody
        self.dtype = np.float64 if is_exact and not (ON_JAX or self.device.is_gpu) else np.float32

        self.x = body.prepare(problem.data.x).astype(self.dtype, copy=False)
        self.feed = Feed(problem, self.x, self.batch, body.prepare, self.device.put)
        self.dropped_widths = body.stack.sizes[1:-1] if dropout else ()
        self.mask_starts = int(np.clip(2e5 // self.batch, 64, 10_000))
        self.masks = self.device.put(self._mask_bank(dropout))
        xla = (
            self.device.favours_xla(max(body.stack.sizes)) and session.may_use_xla and not self.team
        )
        # On a GPU each turn of the loop waits for the host, but unrolling takes time to compile.
        is_long = expected_steps >= 10_000 and not problem.config.chooses_networks
        self.stride = 20 if self.device.is_gpu and xla and is_long else 1
        body.thin = 4 if self.device.is_gpu else 0
        self._chunk = self.device.compile(self._steps, xla)
        self._forward = self.device.compile(lambda w, x: [body.forward(w, x, ())], xla=False)

    def _mask_bank(self, dropout: float) -> np.ndarray:
        """Each step takes its masks from a random place in here, which is cheaper than drawing."""
        shape = (max(self.dropped_widths, default=0) + self.mask_starts, self.batch)
        draws = self.problem.random(DROPOUT).random(shape if self.dropped_widths else (1, 1), "f")
        return ((draws >= dropout) / np.float32(1 - dropout)).astype(self.dtype)

    def _loss(self, weights: Any, batch: list[Any]) -> Any:
        x, y, cell_weights, *masks = batch
        outputs = self.body.forward(weights, x, masks)
        return ops.sum(self.problem.objective.cell_losses(ops, outputs, y, -2) * cell_weights)

    def _steps(self, slots: list[Any], schedule: list[Any], feed: list[Any]) -> list[Any]:
        (span, rates, bank, starts), (gain, rows, picks) = schedule, feed
        objective, body = self.problem.objective, self.body
        data_gradient = ops.grad(self._loss)
        if self.team:
            data_gradient = self.team.shared(data_gradient)
        share = 1.0 if objective.is_mean else self.batch / self.problem.row_count
        penalised = (share * body.is_kernel).astype(self.dtype)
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
            return self.rule.update(slots, gradient, ops.take(rates, index, 0), body)

        def stride(number: Any, slots: list[Any]) -> list[Any]:
            for offset in range(self.stride):
                slots = step(span[0] + number * self.stride + offset, slots)
            return slots

        strides = (span[1] - span[0]) // self.stride if self.stride > 1 else 0
        if self.stride > 1:
            slots = ops.fori_loop(0, strides, stride, slots)
        return ops.fori_loop(span[0] + strides * self.stride, span[1], step, slots)

    def start(self, folds: Sequence[int]) -> Arrays:
        weights = np.array([self.body.start(fold) for fold in folds], self.dtype)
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
        results = self._chunk(
            [stacked(state[slot]) for slot in self.rule.slots],
            [np.array([first - begin, last - begin], np.int32), rates, self.masks, starts],
            self.feed(tuple(state["fold"].tolist()), begin, self.interval),
        )
        state = state | dict(zip(self.rule.slots, map(np.atleast_2d, results), strict=True))
        return state | ({"update": np.abs(state["move"]).max(axis=1)} if "move" in state else {})

    def outputs(self, state: Arrays, rows: list[np.ndarray]) -> list[np.ndarray]:
        longest = max(1, *map(len, rows))
        blocks = -(-longest // _OUTPUT_ROWS)
        size = -(-longest // blocks)  # one size for all, so that the function is compiled once
        found = []
        for weights, own in zip(state[self.rule.answer], rows, strict=True):
            padded = np.resize(own if len(own) else [0], (blocks, size))
            parts = [self._forward(weights, self.x.take(block, axis=0).T)[0] for block in padded]
            found.append(np.hstack(parts).T[: len(own)])
        return found

    def penalty(self, state: Arrays, copy: int) -> float:
        return self.problem.objective.penalty(state[self.rule.answer][copy][self.body.is_kernel])

    def members(self, state: Arrays, copy: int) -> list[Member]:
        return [self.body.member(state[self.rule.answer][copy])]

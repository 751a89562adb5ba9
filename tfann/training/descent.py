"""Gradient descent as one compiled loop. SGD and Adam differ only in their update rule."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from tfann.keras_io.devices import choose_device
from tfann.keras_io.startup import ON_JAX, ops
from tfann.keras_io.team import local_team
from tfann.network import Member
from tfann.training.batches import batch_source
from tfann.training.bodies import DenseBody
from tfann.training.problem import DROPOUT, Problem
from tfann.training.session import Arrays, Session, side_by_side

_FLOAT64_WORK = 20_000  # below this, a step's time is all overhead and precision is free
_WIDEST_FOR_XLA = 63  # on a CPU: past it, XLA's products can be far slower than oneDNN's
_OUTPUT_ROWS = 32_768


class Rule(Protocol):
    slots: tuple[str, ...]  # the state's vectors: "weights" first, and "move", the last step
    answer: str  # the slot that holds the weights to use

    def rates(self, steps: np.ndarray, caution: float) -> np.ndarray: ...
    def update(self, slots: list[Any], gradient: Any, rates: Any, pace: Any, decays: Any) -> list[Any]: ...


def check_interval(step_work: float, batch: int, streams: bool) -> int:
    """A thousand steps, or fewer where that would be a long wait or a large block of rows."""
    most_rows = 2**18 if streams else np.inf
    fits = (n for n in (1000, 100) if n * step_work <= 2e11 and n * batch <= most_rows)
    return next(fits, 10)


class Descent:
    """Rows are packed as features, then targets, then the targets' weights."""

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
        self.sees_all_rows = batch is None or batch >= problem.row_count
        self.batch = problem.row_count if self.sees_all_rows else int(batch or 0)
        work = self.batch * len(body.pace)
        usual = check_interval(work, self.batch, problem.spill is not None)
        self.interval = min(interval or usual, usual if problem.spill else 10**9)
        self.device = choose_device(problem.config, work, expected_steps)
        self.team = session.cluster or (None if problem.config.chooses_networks else local_team(self.device))
        session.devices.add(self.device.name + (f" x {self.team.size}" if self.team else ""))
        is_exact = work < _FLOAT64_WORK and type(body) is DenseBody and not self.device.is_gpu
        self.dtype = np.float64 if is_exact and not ON_JAX else np.float32
        self.together = self.device.is_gpu and not self.team and not problem.spill

        self.x = body.prepare(problem.data.x).astype(self.dtype, copy=False)
        self.masks = self._mask_bank(dropout)
        is_narrow = max(body.stack.sizes) <= _WIDEST_FOR_XLA
        xla = (self.device.is_gpu or is_narrow or FORCE_XLA) and not self.team
        self._chunk = self.device.compile(self._steps, xla)
        self._forward = self.device.compile(lambda w, x: [body.forward(w, x, ())], xla=False)
        self._is_traced = False
        self._sources: dict[int, Any] = {}
        self._feeds: dict[tuple[int, ...], tuple[int, list[Any]]] = {}

    def _mask_bank(self, dropout: float) -> Any:
        """Each step takes its masks from a random place in here, which is cheaper than drawing."""
        widths = self.body.stack.sizes[1:-1] if dropout else ()
        self.mask_widths, self.mask_places = widths, int(np.clip(2e5 // self.batch, 64, 10_000))
        shape = (max(widths) + self.mask_places, self.batch) if widths else (1, 1)
        kept = self.problem.random(DROPOUT).random(shape, np.float32) >= dropout
        return self.device.put(kept.astype(self.dtype) / (1 - dropout))

    def _split(self, rows: Any) -> list[Any]:
        features, outputs = self.x.shape[1], self.problem.schema.output_count
        return list(ops.split(rows, [features, features + outputs], axis=-2))

    def _loss(self, weights: Any, batch: list[Any]) -> Any:
        x, y, cell_weights, *masks = batch
        outputs = self.body.forward(weights, x, masks)
        return ops.sum(self.problem.objective.cell_losses(ops, outputs, y, -2) * cell_weights)

    def _steps(
        self, slots: list[Any], span: Any, rates: Any, bank: Any, places: Any, gain: Any, rows: Any, picks: Any
    ) -> list[Any]:  # fmt: skip
        objective, body = self.problem.objective, self.body
        data_gradient = self.team.shared(ops.grad(self._loss)) if self.team else ops.grad(self._loss)
        share = 1.0 if objective.is_mean else self.batch / self.problem.row_count
        l1, l2 = (
            (rate * share * body.is_kernel).astype(self.dtype) for rate in (objective.l1, objective.l2)
        )
        pace, decays = body.pace.astype(self.dtype), body.is_kernel.astype(self.dtype)
        everything = self._split(rows) if self.sees_all_rows else []

        def step(index: Any, slots: list[Any]) -> list[Any]:
            batch = everything or self._split(ops.swapaxes(ops.take(rows, picks[index], 0), -1, -2))
            masks = [
                ops.slice(bank, (places[index, layer], 0), (width, self.batch))
                for layer, width in enumerate(self.mask_widths)
            ]
            gradient = data_gradient(slots[0], batch + masks) * gain
            if objective.l1:
                gradient += l1 * ops.sign(slots[0])
            if objective.l2:
                gradient += l2 * slots[0]
            return self.rule.update(slots, gradient, rates[index], pace, decays)

        return ops.fori_loop(span[0], span[1], step, slots)

    def _packed(self, fold: int | None = None) -> np.ndarray:
        weights = self.problem.cell_weights
        if fold is not None:
            trains = np.zeros((len(weights), 1))
            trains[self.problem.train_rows(fold)] = 1
            weights = weights * trains
        return np.concatenate([self.x, self.problem.y, weights], axis=1, dtype=self.dtype)

    def _stacked(self, arrays: list[np.ndarray], axis: int = 0) -> np.ndarray:
        return np.stack(arrays, axis) if len(arrays) > 1 else np.ascontiguousarray(arrays[0])

    def _feed(self, folds: tuple[int, ...], first: int) -> list[Any]:
        """The gain, rows and row numbers for the interval that begins at step `first`."""
        if folds in self._feeds and (self._feeds[folds][0] == first or self.sees_all_rows):
            return self._feeds[folds][1]
        problem, put, gains = self.problem, self.device.put, []
        for fold in folds:
            trained = problem.train_rows(fold)
            fraction = 1 if self.sees_all_rows else len(trained) / self.batch
            share = 1 if problem.objective.is_mean else self.batch / problem.row_count
            gains.append(np.array([problem.gain(trained) * fraction * share], self.dtype))
        if self.sees_all_rows:
            rows, picks = put(self._stacked([self._packed(f).T for f in folds])), np.zeros(1, np.int32)
        else:
            span = first * self.batch, (first + self.interval) * self.batch
            taken = [self._sources[fold](*span) for fold in folds]
            if problem.spill:
                features = len(problem.schema.features)
                parts = [self.body.prepare(taken[0][:, :features]), taken[0][:, features:]]
                rows = put(np.concatenate(parts, axis=1, dtype=self.dtype))
                taken = [np.arange(len(taken[0]), dtype=np.int32)]
            else:
                rows = self._rows
            picks = self._stacked([found.reshape(self.interval, -1) for found in taken], axis=1)
        self._feeds[folds] = first, [put(self._stacked(gains)), rows, put(picks)]
        return self._feeds[folds][1]

    def start(self, folds: Sequence[int]) -> Arrays:
        weights = np.array([self.body.start(fold) for fold in folds], self.dtype)
        state = {slot: np.zeros_like(weights) for slot in self.rule.slots}
        state |= {"weights": weights, self.rule.answer: weights}
        return state | {"fold": np.array(folds), "update": np.zeros(len(folds))}

    def advance(self, state: Arrays, first: int, last: int, caution: float) -> Arrays:
        folds = state["fold"].tolist()
        if not self.sees_all_rows:
            if not self._sources and not self.problem.spill:
                self._rows = self.device.put(self._packed())
            self._sources |= {f: batch_source(self.problem, f) for f in folds if f not in self._sources}
        begin = first - first % self.interval
        with np.errstate(over="ignore"):
            rates = self.rule.rates(np.arange(begin, begin + self.interval), caution).astype(self.dtype)
        shape = (self.interval, max(len(self.mask_widths), 1))
        places = self.problem.random(DROPOUT, begin).integers(0, self.mask_places, shape, np.int32)
        shared = [np.array([first - begin, last - begin], np.int32), rates, self.masks, places]
        copies = list(range(len(folds)))
        groups = [copies] if self.together else [[copy] for copy in copies]

        def advance_group(number: int) -> list[np.ndarray]:
            group = groups[number]
            slots = [self._stacked(list(state[slot][group])) for slot in self.rule.slots]
            feed = self._feed(tuple(folds[copy] for copy in group), begin)
            return self._chunk(slots, *shared, *feed)

        if self.team or not self._is_traced:  # collectives keep their order; one thread compiles
            results = [advance_group(number) for number in range(len(groups))]
            self._is_traced = True
        else:
            results = side_by_side(advance_group, range(len(groups)))
        moved = {slot: np.vstack([r[n] for r in results]) for n, slot in enumerate(self.rule.slots)}
        update = np.abs(moved["move"]).max(axis=1) if "move" in moved else state["update"]
        return moved | {"fold": state["fold"], "update": update}

    def outputs(self, state: Arrays, rows: list[np.ndarray]) -> list[np.ndarray]:
        size = min(max(1, *map(len, rows)), _OUTPUT_ROWS)

        def copy_outputs(copy: int) -> np.ndarray:
            weights, own = state[self.rule.answer][copy], rows[copy]
            # Padded to one size, so that the function is compiled once.
            padded = np.resize(own if len(own) else [0], (max(1, -(-len(own) // size)), size))
            found = [self._forward(weights, self.x.take(block, axis=0).T)[0] for block in padded]
            return np.hstack(found).T[: len(own)]

        return [copy_outputs(copy) for copy in range(len(rows))]

    def penalty(self, state: Arrays, copy: int) -> float:
        return self.problem.objective.penalty(state[self.rule.answer][copy][self.body.is_kernel])

    def members(self, state: Arrays, copy: int) -> list[Member]:
        return [self.body.member(state[self.rule.answer][copy])]


FORCE_XLA = False

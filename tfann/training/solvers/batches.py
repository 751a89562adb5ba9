"""Which rows each step sees: shuffled epochs, end to end, cut into equal batches."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from typing import Any

import numpy as np

from tfann.training.problem import ALL_ROWS, ORDER, Problem

Source = Callable[[int, int], list[np.ndarray]]


def _source(problem: Problem, fold: int) -> Source:
    """Maps a span of positions to pieces of row numbers or, for a table on disk, of rows."""
    on_disk, rows = problem.on_disk, problem.train_rows(fold)
    rows = (rows if len(rows) else np.arange(len(problem.data))).astype(np.int32)
    sizes = on_disk.sizes(fold) if on_disk else np.array([len(rows)])
    epoch_size = int(sizes.sum())

    @lru_cache(maxsize=1)
    def shuffled(epoch: int, file: int) -> np.ndarray:
        rng = problem.random(ORDER, fold, epoch, file)
        return on_disk.shuffled(file, fold, rng) if on_disk else rng.permutation(rows)

    def locate(position: int) -> tuple[int, int, int]:
        """The epoch, the file, and the place in it."""
        epoch, offset = divmod(position, epoch_size)
        if not on_disk:
            return epoch, 0, offset
        files = problem.random(ORDER, fold, epoch).permutation(len(sizes))
        ends = np.cumsum(sizes[files])
        turn = np.searchsorted(ends, offset, side="right")
        return epoch, int(files[turn]), int(offset - ends[turn] + sizes[files[turn]])

    def take(start: int, stop: int) -> list[np.ndarray]:
        taken = []
        while start < stop:
            epoch, file, offset = locate(start)
            taken.append(shuffled(epoch, file)[offset : offset + stop - start])
            start += len(taken[-1])
        return taken

    return take


def stacked(arrays: Sequence[np.ndarray] | np.ndarray, axis: int = 0) -> np.ndarray:
    """A lone copy gets no axis of its own: plain matrix products are faster than batched ones."""
    return np.stack(list(arrays), axis) if len(arrays) > 1 else np.ascontiguousarray(arrays[0])


class Feed:
    """For an interval of steps: each copy's gain on its loss, packed rows, and which to pick.

    A packed row is its features, its targets and their weights. A table in memory is put on the
    device once; with a full batch its rows are in the last axis, and held-out ones weigh nothing.
    """

    def __init__(
        self,
        problem: Problem,
        x: np.ndarray,
        batch: int,
        prepare: Callable[[np.ndarray], np.ndarray],
        put: Callable[[np.ndarray], Any],
    ) -> None:
        self.problem, self.x, self.batch, self.prepare, self.put = problem, x, batch, prepare, put
        self.is_full = batch == problem.row_count
        self.resident = None if self.is_full or problem.on_disk else put(self._packed(ALL_ROWS))
        self.folds: tuple[int, ...] = ()
        self.first = -1
        self.reader = ThreadPoolExecutor(1)
        self.ahead: dict[int, Future[Any]] = {}

    def _packed(self, fold: int) -> np.ndarray:
        weights = np.zeros_like(self.problem.cell_weights)
        trained = self.problem.train_rows(fold)
        weights[trained] = self.problem.cell_weights[trained]
        return np.concatenate([self.x, self.problem.y, weights], axis=1, dtype=self.x.dtype)

    def _gain(self, fold: int) -> np.ndarray:
        problem, trained = self.problem, self.problem.train_rows(fold)
        gain = problem.gain(trained)
        if not self.is_full:
            gain *= len(trained) / (self.batch if problem.objective.is_mean else problem.row_count)
        return np.array([gain], self.x.dtype)

    def _repacked(self, pieces: list[np.ndarray]) -> np.ndarray:
        """Rows from disk, end to end, with their features prepared."""
        features, prepared = len(self.problem.schema.features), self.x.shape[1]
        width = prepared + pieces[0].shape[1] - features
        rows = np.empty((sum(map(len, pieces)), width), self.x.dtype)
        start = 0
        for piece in pieces:
            own = rows[start : start + len(piece)]
            own[:, :prepared] = self.prepare(piece[:, :features])
            own[:, prepared:] = piece[:, features:]
            start += len(piece)
        return rows

    def _take(
        self, sources: list[Source], first: int, steps: int
    ) -> tuple[np.ndarray | None, np.ndarray]:
        """The rows, unless they are resident, and the picks (steps, copies, batch)."""
        pieces = [take(first * self.batch, (first + steps) * self.batch) for take in sources]
        if not self.problem.on_disk:
            return None, stacked([np.concatenate(own).reshape(steps, -1) for own in pieces], axis=1)
        rows = self._repacked([piece for own in pieces for piece in own])
        picks = np.arange(len(rows), dtype=np.int32).reshape(-1, steps, self.batch)
        return rows, stacked(picks, axis=1)

    def _read(self, first: int, steps: int) -> Future[Any]:
        return self.reader.submit(self._take, self.sources, first, steps)

    def __call__(self, folds: tuple[int, ...], first: int, steps: int) -> list[Any]:
        if folds != self.folds:
            self.folds, self.first, self.ahead = folds, -1, {}
            self.gains = self.put(stacked([self._gain(fold) for fold in folds]))
            self.sources = [_source(self.problem, fold) for fold in folds]
            if self.is_full:
                self.rows = self.put(stacked([self._packed(fold).T for fold in folds]))
                self.picks = self.put(np.zeros(1, np.int32))
        if first != self.first and not self.is_full:
            # The next interval's rows are shuffled, or read from disk, while this one trains.
            ahead = self.ahead.pop(first, None) or self._read(first, steps)
            self.ahead = {first + steps: self._read(first + steps, steps)}
            rows, picks = ahead.result()
            self.first, self.picks = first, self.put(picks)
            self.rows = self.resident if rows is None else self.put(rows)
        return [self.gains, self.rows, self.picks]

"""The rough Gaussian process as a candidate. It holds the rows, so it must be distilled."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from threading import Event

import numpy as np

from tfann.auto.kernel import Kernel, KernelRecipe, evidence_of, fit_kernel, place_ramps
from tfann.auto.process import Process
from tfann.model.fitted import Forward
from tfann.model.outcome import Stop
from tfann.training.loop import Result
from tfann.training.problem import ALL_ROWS, ORDER, Problem
from tfann.training.session import Session

# Settings from all rows flatter the folds of a small table, so there each fold fits its own.
_SHARING_ROWS = 2500
_OWN = KernelRecipe(ramps=8, steps=75, rate=0.25, rows=352)
_SHARED = KernelRecipe(ramps=16, steps=140, rate=0.14, rows=512)
_SETTING_VALUES = 2_000_000  # rows x features
_COPY_VALUES = 100_000  # rows x features x copies, since each answers every made-up row
_TIME_SHARE = 0.25
_THREADS = 5


@dataclass(frozen=True)
class KernelFamily:
    name: str
    problem: Problem
    output: int
    place: str = "CPU"
    _kernels: dict[int, Kernel] = field(default_factory=dict)  # by fold

    def _kernel(self, fold: int, recipe: KernelRecipe, is_late: Callable[[], bool]) -> Kernel:
        problem = self.problem
        most = max(_SETTING_VALUES // problem.data.x.shape[1], recipe.rows)
        rows, _ = evidence_of(problem, fold, [self.output], most)
        ramps = place_ramps(rows.x, problem.schema.smooth_features, recipe.ramps)
        return fit_kernel(ramps, rows, recipe, problem.random(ORDER, fold), is_late)

    def _conditioned(self, kernel: Kernel, fold: int) -> Forward:
        rows, mean = evidence_of(self.problem, fold, [self.output], len(self.problem.data))
        process = Process(kernel, rows, self.problem.random(ORDER, fold))
        placement = np.eye(self.problem.schema.output_count)[self.output]
        return lambda x: np.outer(process(x) + mean, placement)

    def fit(self, folds: Sequence[int], session: Session, rival: float = math.inf) -> Result:
        end, is_over = session.deadline(_TIME_SHARE), Event()

        def is_late() -> bool:
            return is_over.is_set() or session.seconds >= end

        is_shared = self.problem.row_count >= _SHARING_ROWS
        shared = self._kernel(folds[0], _SHARED, is_late) if is_shared else None

        def held_outputs(fold: int) -> np.ndarray:
            x = self.problem.data.x[self.problem.held_rows(fold)]
            if is_late():
                return np.full((len(x), self.problem.schema.output_count), np.nan)
            self._kernels[fold] = shared or self._kernel(fold, _OWN, is_late)
            return self._conditioned(self._kernels[fold], fold)(x)

        held = []
        with ThreadPoolExecutor(_THREADS) as pool:
            try:
                for outputs in pool.map(held_outputs, folds):
                    held.append(outputs)
                    session.advance(len(held) / len(folds))
                stop = Stop.TIME_LIMIT if is_late() else Stop.CONVERGED
            finally:
                is_over.set()  # Ctrl-C must not wait for the other folds
        return Result({"fold": np.array(folds), "held": np.concatenate(held)}, stop=stop)

    def held_outputs(self, result: Result) -> np.ndarray:
        held = result.state["held"]
        is_fitted = (np.arange(held.shape[1]) == self.output) & np.isfinite(held).all()
        return np.where(is_fitted, held, np.nan)

    def refit(self, result: Result, session: Session) -> Result:
        """Several copies, each with the settings of one fold."""
        assert self.problem.folds is not None
        count = np.clip(_COPY_VALUES // self.problem.data.x.size, 1, self.problem.folds.count)
        count = 1 if self.problem.row_count >= _SHARING_ROWS else count
        return Result({"fold": np.full(count, ALL_ROWS), "settings": result.state["fold"][:count]})

    def members(self, result: Result) -> list[list[Forward]]:
        folds = result.state["fold"].tolist()
        pairs = zip(result.state.get("settings", folds), folds, strict=True)
        return [[self._conditioned(self._kernels[source], fold)] for source, fold in pairs]

    def places(self) -> np.ndarray:
        """(N, F): the rows, spaced by how alike it expects their targets to be."""
        kernel = self._kernels[min(self._kernels)]
        return kernel.place(kernel.points(self.problem.data.x))

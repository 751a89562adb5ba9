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
    _held: dict[int, np.ndarray] = field(default_factory=dict)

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

    def _cross_validate(self, folds: Sequence[int], session: Session, end: float) -> None:
        is_over = Event()

        def is_late() -> bool:
            return is_over.is_set() or session.seconds >= end

        is_shared = self.problem.row_count >= _SHARING_ROWS
        shared = self._kernel(folds[0], _SHARED, is_late) if is_shared else None

        def fit_fold(fold: int) -> None:
            if not is_late():
                kernel = shared or self._kernel(fold, _OWN, is_late)
                x = self.problem.data.x[self.problem.held_rows(fold)]
                self._kernels[fold], self._held[fold] = kernel, self._conditioned(kernel, fold)(x)

        with ThreadPoolExecutor(_THREADS) as pool:
            try:
                for done, _ in enumerate(pool.map(fit_fold, folds), 1):
                    session.advance(done / len(folds))
            finally:
                is_over.set()  # Ctrl-C must not wait for the other folds

    def fit(self, folds: Sequence[int], session: Session, rival: float = math.inf) -> Result:
        end, names = session.deadline(_TIME_SHARE), {f: f"{self.name}, fold {f}" for f in folds}
        if all(name in session.journal.runs for name in names.values()):
            for fold, name in names.items():
                arrays = session.journal.runs[name]
                self._kernels[fold], self._held[fold] = Kernel.read(arrays), arrays["held"]
        else:
            self._cross_validate(folds, session, end)
        is_late = session.seconds >= end
        for fold in () if is_late else self._held:
            session.journal.record(
                names[fold], self._kernels[fold].arrays() | {"held": self._held[fold]}
            )
        return Result(
            {"fold": np.array(folds)}, stop=Stop.TIME_LIMIT if is_late else Stop.CONVERGED
        )

    def held_outputs(self, result: Result) -> np.ndarray:
        problem, folds = self.problem, result.state["fold"].tolist()
        count = sum(len(problem.held_rows(fold)) for fold in folds)
        found = np.full((count, problem.schema.output_count), np.nan)
        if len(self._held) == len(folds):
            found[:, self.output] = np.concatenate([self._held[f] for f in folds])[:, self.output]
        return found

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

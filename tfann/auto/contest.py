"""Contenders on the same folds, and the blend of their held-out outputs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tfann.auto.blend import blend_shares, blended
from tfann.auto.kernel_family import KernelFamily
from tfann.training.candidate import Candidate, HeldOut, Linear, Stepwise, held_out
from tfann.training.loop import Result
from tfann.training.problem import Problem
from tfann.training.session import Session

_FAVOUR, _MOST_FAVOUR = 0.8, 0.03  # the former is divided by the root of the rows


@dataclass(frozen=True)
class Entry:
    """A contender after cross-validation."""

    candidate: Candidate | KernelFamily
    result: Result
    outputs: np.ndarray  # (M, O), held out

    @property
    def can_be_saved(self) -> bool:
        return not isinstance(self.candidate, KernelFamily)

    @property
    def is_deep(self) -> bool:
        return isinstance(self.candidate, Stepwise) and self.candidate.is_deep

    @property
    def is_small(self) -> bool:
        return self.can_be_saved and not self.is_deep


@dataclass
class Contest:
    """Its first entry is always the linear one."""

    problem: Problem
    folds: list[int]
    entries: list[Entry]
    held: HeldOut

    def enter(
        self,
        candidates: Iterator[Candidate | KernelFamily],
        session: Session,
        stage: tuple[float, float],
    ) -> None:
        """As many as there is time for. `stage` is their part of the job's progress."""
        sessions = session.stages(*stage)
        while not session.is_late and (candidate := next(candidates, None)):
            result = candidate.fit(self.folds, next(sessions), self.loss())
            self.entries.append(Entry(candidate, result, candidate.held_outputs(result)))

    def without_processes(self) -> "Contest":
        """They stay in the list, and get no share."""
        entries = [
            entry if entry.can_be_saved else replace(entry, outputs=entry.outputs * np.nan)
            for entry in self.entries
        ]
        return replace(self, entries=entries)

    def _outputs(self) -> np.ndarray:
        return np.array([entry.outputs for entry in self.entries])

    def _judged(self) -> np.ndarray:
        """The outputs by which shares are chosen, where a process's errors count a little less.

        The networks were stopped by these very rows, and gain less than it from the last fold.
        """
        outputs, y = self._outputs(), self.problem.y[self.held.rows]
        favour = min(_FAVOUR / np.sqrt(self.problem.row_count), _MOST_FAVOUR)
        is_process = np.array([not entry.can_be_saved for entry in self.entries])
        outputs[is_process] -= favour * (outputs[is_process] - y)
        return outputs

    def shares(self) -> np.ndarray:
        return blend_shares(self.problem, self._judged(), self.held.rows)

    def blend(self) -> np.ndarray:
        return blended(self._outputs(), self.shares())

    def loss(self) -> float:
        weight = self.problem.data.weight[self.held.rows].sum()
        return self.problem.loss_sum(self.blend(), self.held.rows) / max(weight, 1e-300)

    def mean_squares(self) -> np.ndarray:
        """Of each output's errors, as they are judged."""
        outputs = blended(self._judged(), self.shares())
        return replace(self.held, outputs=outputs).mean_squares(self.problem)

    def errors(self) -> np.ndarray:
        """Each target's squared errors in the user's units."""
        data, rows = self.problem.data, self.held.rows
        errors = self.problem.schema.decode(self.blend()) - data.truth[rows]
        return np.nansum(errors**2 * data.weight[rows, None], axis=0)

    def fold_shares(self, fold: int) -> np.ndarray:
        """Those that the other rows choose."""
        rows, own = self.held.rows, self.held.folds == fold
        others = ~np.isin(rows, rows[own]) if len(self.folds) > 1 else own
        return blend_shares(self.problem, self._judged()[:, others], rows[others])

    def honest_outputs(self) -> HeldOut:
        outputs = self._outputs()
        parts = (blended(outputs[:, self.held.folds == f], self.fold_shares(f)) for f in self.folds)
        return replace(self.held, outputs=np.concatenate(list(parts)))


def open_contest(problem: Problem, folds: list[int], session: Session) -> Contest:
    candidate = Linear(problem)
    result = candidate.fit(folds, session)
    entry = Entry(candidate, result, candidate.held_outputs(result))
    return Contest(problem, folds, [entry], held_out(problem, folds, entry.outputs))

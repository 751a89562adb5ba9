"""Contenders on the same folds, and the blend of their held-out outputs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tfann.auto.blend import blend_shares, blended
from tfann.auto.kernel_family import KernelFamily
from tfann.training.candidate import Candidate, HeldOut, Linear, Stepwise, held_out
from tfann.training.loop import Result
from tfann.training.problem import Problem
from tfann.training.quadratic import Quadratic
from tfann.training.session import Session

_CLEARLY = 1.04  # a ratio of errors
_EXACT = 1e-10  # a loss that leaves nothing to gain


@dataclass(frozen=True)
class Entry:
    """A contender after cross-validation."""

    candidate: Candidate
    result: Result
    outputs: np.ndarray  # (M, O), held out; NaN for a target in which it takes no part

    @property
    def can_be_saved(self) -> bool:
        return not isinstance(self.candidate, KernelFamily)

    @property
    def is_deep(self) -> bool:
        return isinstance(self.candidate, Stepwise) and self.candidate.is_deep


@dataclass
class Contest:
    problem: Problem
    folds: list[int]
    entries: list[Entry]
    baselines: tuple[np.ndarray, ...]  # the outputs of the first entries
    held: HeldOut
    effort: int  # times the usual work

    def enter(self, candidates: Iterator[Candidate], session: Session) -> None:
        """As many as there is time for, unless the fit is exact already."""
        sessions = session.stages(*session.stage)
        while not session.is_late and (loss := self.loss()) > _EXACT:
            if (candidate := next(candidates, None)) is None:
                return
            result = candidate.fit(self.folds, next(sessions), loss)
            self.entries.append(Entry(candidate, result, candidate.held_outputs(result)))

    def among(self, takes_part: np.ndarray | list[bool]) -> "Contest":
        """By entry, or by entry and output. The others stay in the list, and get no share."""
        pairs = zip(self.entries, takes_part, strict=True)
        entries = [replace(e, outputs=np.where(part, e.outputs, np.nan)) for e, part in pairs]
        return replace(self, entries=entries)

    def savable(self) -> "Contest":
        """A target for which a baseline clearly beats the blend gets that baseline alone."""
        contest = self.among([entry.can_be_saved for entry in self.entries])
        if self.problem.objective.loss != "squared":
            return contest
        errors = np.array([self.errors(outputs) for outputs in self.baselines])
        is_beaten = _CLEARLY * errors.min(axis=0) < self.errors(contest.honest_outputs().outputs)
        is_best = np.arange(len(self.entries))[:, None] == errors.argmin(axis=0)
        return contest.among(is_best | ~is_beaten)

    def _outputs(self) -> np.ndarray:
        return np.array([entry.outputs for entry in self.entries])

    def shares(self) -> np.ndarray:
        return blend_shares(self.problem, self._outputs(), self.held.rows)

    def small_shares(self) -> np.ndarray:
        """(O,): those of the Levenberg-Marquardt networks."""
        is_small = [isinstance(e.candidate, Stepwise) and not e.is_deep for e in self.entries]
        return self.shares()[is_small].sum(axis=0)

    def blend(self) -> HeldOut:
        return replace(self.held, outputs=blended(self._outputs(), self.shares()))

    def loss(self) -> float:
        weight = self.problem.data.weight[self.held.rows].sum()
        return self.problem.loss_sum(self.blend().outputs, self.held.rows) / max(weight, 1e-300)

    def errors(self, outputs: np.ndarray) -> np.ndarray:
        """Each target's, in the user's units, up to a factor."""
        problem, rows = self.problem, self.held.rows
        with np.errstate(over="ignore"):
            squares = (problem.schema.decode(outputs) - problem.data.truth[rows]) ** 2
        return np.sqrt(np.nansum(squares * problem.cell_weights[rows], axis=0))

    def honest_outputs(self) -> HeldOut:
        """Each fold is blended with the shares that the other rows choose."""
        outputs, rows, parts = self._outputs(), self.held.rows, []
        for is_held in (self.held.folds == fold for fold in self.folds):
            others = ~np.isin(rows, rows[is_held]) if len(self.folds) > 1 else is_held
            shares = blend_shares(self.problem, outputs[:, others], rows[others])
            parts.append(blended(outputs[:, is_held], shares))
        return replace(self.held, outputs=np.concatenate(parts))


def open_contest(problem: Problem, folds: list[int], effort: int, session: Session) -> Contest:
    """With the baselines, which are fitted however late it is."""
    candidates: list[Candidate] = [Linear(problem)]
    if Quadratic.suits(problem):
        candidates.append(Quadratic(problem))
    fits = [(candidate, candidate.fit(folds, session)) for candidate in candidates]
    entries = [Entry(candidate, fit, candidate.held_outputs(fit)) for candidate, fit in fits]
    baselines = tuple(entry.outputs for entry in entries)
    return Contest(
        problem, folds, entries, baselines, held_out(problem, folds, baselines[0]), effort
    )

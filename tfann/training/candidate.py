"""A kind of model that can be fitted on folds, refitted on all rows, and put in the saved form."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from tfann.model.fitted import Forward
from tfann.model.network import Member, Network, linear, summed
from tfann.model.outcome import Course, Rival, Stop
from tfann.training.loop import Result, Solver, run
from tfann.training.plan import Outclassed, Plan
from tfann.training.problem import ALL_ROWS, Problem
from tfann.training.session import Session
from tfann.training.solvers.linear import fit_linear

_FRESH_START_SHARE = 0.6  # of the time left, since other candidates may need theirs


class Candidate(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def place(self) -> str:
        """Where it runs, for people."""

    def fit(self, folds: Sequence[int], session: Session, rival: float = math.inf) -> Result:
        """One copy for each fold. It may give up if it is far behind the held-out loss `rival`."""

    def held_outputs(self, result: Result) -> np.ndarray:
        """Each copy's outputs for its held-out rows, end to end. NaN where it fits none."""

    def refit(self, result: Result, session: Session) -> Result:
        """The copies of `result`, having seen all rows."""

    def members(self, result: Result) -> Sequence[Sequence[Forward]]:
        """For each copy, the functions whose sum it is. Those that are a `Member` can be saved."""


@dataclass(frozen=True)
class HeldOut:
    """Cross-validation's M predictions. A row has one for each round of folds."""

    rows: np.ndarray  # (M,)
    folds: np.ndarray  # (M,)
    outputs: np.ndarray  # (M, O)

    def mean_squares(self, problem: Problem) -> np.ndarray:
        weights = problem.cell_weights[self.rows]
        squares = weights * (self.outputs - problem.y[self.rows]) ** 2
        return squares.sum(axis=0) / weights.sum(axis=0).clip(1e-300)


def held_out(problem: Problem, folds: Sequence[int], outputs: np.ndarray) -> HeldOut:
    rows = [problem.held_rows(fold) for fold in folds]
    return HeldOut(np.concatenate(rows), np.repeat(folds, list(map(len, rows))), outputs)


def held_outputs_of(
    problem: Problem, result: Result, copies: Sequence[Sequence[Forward]], outputs: Sequence[int]
) -> np.ndarray:
    """Each copy's for its held-out rows, end to end. NaN but for the `outputs` that they fit."""
    rows = map(problem.held_rows, result.state["fold"].tolist())
    held = [summed(members, problem.data.x[own]) for members, own in zip(copies, rows, strict=True)]
    is_fitted = np.isin(np.arange(problem.schema.output_count), outputs)
    return np.where(is_fitted, np.concatenate(held), np.nan)


@dataclass(frozen=True)
class Selection:
    """What a strategy hands back."""

    problem: Problem  # with the schema that was settled on
    network: Network
    course: Course
    history: np.ndarray
    places: frozenset[str]
    held: HeldOut | None = None
    baseline_outputs: tuple[np.ndarray, ...] = ()  # on the same folds, if they are known
    beside: dict[Rival, np.ndarray] = field(default_factory=dict)  # outputs for the same rows
    untrained: np.ndarray | None = None  # rows that the network itself was not trained on
    advice: str = ""  # on where training stopped


@dataclass(frozen=True)
class Stepwise:
    """A solver that the training loop advances."""

    name: str
    solver: Solver
    plan: Plan
    outputs: tuple[int, ...] | None = None  # those that it fits, if not all
    is_deep: bool = False  # costly enough to be given up, and large enough to be taught to another
    tag: str = ""  # tells its runs from those of a namesake

    @property
    def place(self) -> str:
        return self.solver.place

    def fit(self, folds: Sequence[int], session: Session, rival: float = math.inf) -> Result:
        plan = self.plan
        if self.is_deep:
            plan = replace(plan, rules=(Outclassed(rival), *plan.rules))
        return run(self.name, self.solver, folds, plan, session, self.tag)

    def refit(self, result: Result, session: Session) -> Result:
        """Each copy goes on for a while; where the folds go forward in time, it starts again."""
        folds = self.solver.problem.folds
        assert folds is not None
        # Later rounds only steady the score; their copies would multiply the model's size.
        result = replace(result, state={k: a[: folds.count] for k, a in result.state.items()})
        if session.is_late:
            return result
        starts_again = folds.is_forward
        if starts_again:
            plan = Plan(result.steps, glances=True, time_share=_FRESH_START_SHARE)
        else:
            first, last = self.solver.encore(result.steps)
            plan = Plan(last, glances=True, origin=(result.state, first))
        copies = [ALL_ROWS - copy for copy in range(len(result.state["fold"]))]
        refitted = run(f"{self.name}, all rows", self.solver, copies, plan, session, self.tag)
        # A fresh start that time cut short is worse than the folds' own networks.
        return result if starts_again and refitted.stop == Stop.TIME_LIMIT else refitted

    def held_outputs(self, result: Result) -> np.ndarray:
        problem = self.solver.problem
        rows = [problem.held_rows(fold) for fold in result.state["fold"]]
        outputs = np.concatenate(self.solver.outputs(result.state, rows), dtype=np.float64)
        if self.outputs is not None:
            outputs[:, ~np.isin(np.arange(problem.schema.output_count), self.outputs)] = np.nan
        return outputs

    def members(self, result: Result) -> list[list[Member]]:
        copies = range(len(result.state["fold"]))
        return [self.solver.members(result.state, copy) for copy in copies]


@dataclass(frozen=True)
class Linear:
    """Ridge or logistic regression, which is also every model's baseline."""

    problem: Problem
    name: str = "linear"
    place: str = "CPU"

    def fit(self, folds: Sequence[int], session: Session, rival: float = math.inf) -> Result:
        seconds = session.linear_seconds / len(folds)
        layers = [fit_linear(self.problem, fold, seconds) for fold in folds]
        state = {
            "fold": np.array(folds),
            "kernel": np.array([layer.kernel for layer in layers]),
            "bias": np.array([layer.bias for layer in layers]),
        }
        return Result(state)

    def refit(self, result: Result, session: Session) -> Result:
        return self.fit([ALL_ROWS], session)  # one copy, since all would be the same

    def held_outputs(self, result: Result) -> np.ndarray:
        outputs = range(self.problem.schema.output_count)
        return held_outputs_of(self.problem, result, self.members(result), outputs)

    def members(self, result: Result) -> list[list[Member]]:
        pairs = zip(result.state["kernel"], result.state["bias"], strict=True)
        return [[linear(kernel, bias)] for kernel, bias in pairs]

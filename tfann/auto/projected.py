"""A small network behind a projection that was learned from the target."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tfann.model.network import Member
from tfann.training.candidate import Stepwise, held_outputs_of
from tfann.training.loop import Result
from tfann.training.problem import ALL_ROWS, Problem
from tfann.training.session import Session


@dataclass(frozen=True)
class Projected:
    """Each fold learns its own projection, so its held-out rows have no say in it."""

    name: str
    problem: Problem
    output: int
    family: Callable[[int], Stepwise]  # for a fold
    place: str = "CPU"
    _members: dict[int, list[Member]] = field(default_factory=dict)  # by fold

    def _fit(self, fold: int, session: Session) -> Result:
        family = self.family(fold)
        result = replace(family, name=f"{self.name}, fold {fold}").fit([fold], session)
        self._members[fold] = family.members(result)[0]
        return result

    def fit(self, folds: Sequence[int], session: Session, rival: float = math.inf) -> Result:
        sessions = session.stages(*session.stage)
        results = [self._fit(fold, next(sessions)) for fold in folds]
        return replace(results[0], state={"fold": np.array(folds)})

    def refit(self, result: Result, session: Session) -> Result:
        return result if session.is_late else self.fit([ALL_ROWS], session)

    def held_outputs(self, result: Result) -> np.ndarray:
        return held_outputs_of(self.problem, result, self.members(result), [self.output])

    def members(self, result: Result) -> list[list[Member]]:
        return [self._members[fold] for fold in result.state["fold"].tolist()]

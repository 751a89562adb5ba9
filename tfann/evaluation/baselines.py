"""The simple models that a network has to beat: a plane, and a quadratic response surface."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tfann.model.fitted import predictions
from tfann.training.candidate import Linear
from tfann.training.problem import ALL_ROWS, Problem
from tfann.training.quadratic import Quadratic
from tfann.training.session import Session


@dataclass(frozen=True)
class Baseline:
    candidate: Linear
    terms: Callable[[np.ndarray], np.ndarray]  # from the features
    session: Session

    def held_outputs(self, folds: list[int]) -> np.ndarray:
        return self.candidate.held_outputs(self.candidate.fit(folds, self.session))

    def predictor(self) -> Callable[[np.ndarray], np.ndarray]:
        """From values to predictions, having been fitted to all rows."""
        member = self.candidate.members(self.candidate.fit([ALL_ROWS], self.session))[0][0]
        schema = self.candidate.problem.schema
        return lambda values: predictions(schema, lambda x, _: member(self.terms(x)), values)


def plane(problem: Problem, session: Session) -> Baseline:
    return Baseline(Linear(problem), lambda x: x, session)


def response_surface(problem: Problem, session: Session) -> Baseline | None:
    if not Quadratic.suits(problem):
        return None
    surface = Quadratic(problem)
    return Baseline(surface.linear, surface.terms, session)

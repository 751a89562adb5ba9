"""The simple models that a network has to beat: a plane, and a quadratic response surface."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tfann.model.fitted import predictions
from tfann.training.candidate import Linear
from tfann.training.problem import ALL_ROWS, Problem
from tfann.training.session import Session

_MOST_NUMBERS, _MOST_FEATURES = 15, 200  # with more, nobody would fit a response surface
_MOST_ROWS = 100_000  # its terms take up to nine times the table's memory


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
        return lambda values: predictions(schema, lambda x: member(self.terms(x)), values)


def plane(problem: Problem, session: Session) -> Baseline:
    return Baseline(Linear(problem), lambda x: x, session)


def response_surface(problem: Problem, session: Session) -> Baseline | None:
    numbers, x = problem.schema.smooth_features, problem.data.x
    is_large = len(numbers) > _MOST_NUMBERS or x.shape[1] > _MOST_FEATURES or len(x) > _MOST_ROWS
    if problem.schema.classes or not numbers or is_large:
        return None
    center, scale = x[:, numbers].mean(axis=0), x[:, numbers].std(axis=0)
    first, second = np.triu_indices(len(numbers))

    def terms(x: np.ndarray) -> np.ndarray:
        standard = (x[:, numbers] - center) / np.where(scale > 0, scale, 1)
        return np.hstack([x, standard[:, first] * standard[:, second]])

    return Baseline(
        Linear(replace(problem, data=replace(problem.data, x=terms(x)))), terms, session
    )

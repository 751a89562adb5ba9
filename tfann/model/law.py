"""A fitted formula: the member of a model that reads the inputs in the user's units."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfann.model.law_terms import Terms
from tfann.schema import encoding, operations
from tfann.schema.encoding import Column, Feature
from tfann.schema.formula import evaluate

NUDGE = 1e-3  # standard errors, over which the slopes by the parameters are taken
_BLOCK_VALUES = 1_000_000


def readings(features: Sequence[Feature], values: np.ndarray) -> np.ndarray:
    """(features, N), from values (N, inputs)."""
    cells = ((feature, values[:, feature.input]) for feature in features)
    absent, arrays = encoding.absent, encoding.ARRAYS
    return np.array([encoding.encoded(arrays, f, own, absent(f.kind, own)) for f, own in cells])


def student_t(freedom: int, level: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, (1 + level) / 2))


@dataclass(frozen=True)
class Law:
    """Its K parameters vary along the `axes`. Errors are in logarithm if the target is."""

    text: str
    terms: Terms
    target: Column
    parameters: np.ndarray  # (K,)
    axes: np.ndarray  # (R, K): one standard error along each; their products make the covariance
    scatter: float  # the deviation of a row about the formula
    freedom: int  # of that
    is_relative: bool = False  # a correction is a share of its value, and not added to it

    def value(self, o: Any, columns: Any, parameters: Sequence[Any] | None = None) -> Any:
        """In any arithmetic `o`, from a column for each of the terms' features."""
        own = self.parameters.tolist() if parameters is None else parameters
        value = evaluate(self.terms.steps, o, columns, own)
        return o.log(value) if self.target.log else value

    def corrected(self, value: Any, correction: Any) -> Any:
        """The correction is the networks' output times the target's scale."""
        return value * (1.0 + correction) if self.is_relative else value + correction

    def outputs(self, columns: np.ndarray, networks: np.ndarray) -> np.ndarray:
        """(N, 1), scaled as the `networks`' outputs are. NaN where the formula has no value."""
        center, scale = self.target.center, self.target.scale
        with np.errstate(all="ignore"):
            value = self.value(operations.ARRAYS, columns)[:, None]
            outputs = (self.corrected(value, networks * scale) - center) / scale
        return np.where(np.isfinite(outputs), outputs, np.nan)

    def doubt(self, values: np.ndarray) -> np.ndarray:
        """(N,): the deviation that the parameters' uncertainty gives its value, scaled."""
        sides = [(self.parameters + sign * NUDGE * self.axes).T[..., None] for sign in (1, -1)]
        squares = []
        for rows in np.array_split(values, len(values) * len(self.axes) // _BLOCK_VALUES + 1):
            columns = readings(self.terms.features, rows)
            above, below = (self.value(operations.ARRAYS, columns, list(side)) for side in sides)
            squares.append(((above - below) ** 2).sum(axis=0))
        return np.sqrt(np.concatenate(squares)) / (2 * NUDGE * self.target.scale)

    def half_width(self, level: float, values: np.ndarray) -> np.ndarray:
        """Of a new row's interval by Student's t, scaled."""
        deviation = np.hypot(self.scatter / self.target.scale, self.doubt(values))
        return student_t(self.freedom, level) * deviation

"""A formula's weighted errors on some rows, for S sets of its K parameters at once."""

from dataclasses import dataclass, replace

import numpy as np

from tfann.model.law_terms import Terms
from tfann.schema.formula import Apply, Parameter, evaluate
from tfann.schema.operations import ARRAYS

_STEP = 1e-30  # of a parameter: an imaginary step gives a slope with no cancellation
_FIRST_OFFSET, _CLEAR_GAIN = 0.1, 8  # of the least target; twice a gain in log likelihood
_MOST_EVALUATIONS, _SETTLED = 300, 1e-15  # the former for each parameter


@dataclass(frozen=True)
class Squares:
    terms: Terms
    columns: np.ndarray  # (features, N)
    y: np.ndarray  # (N,), in the user's units
    roots: np.ndarray  # (N,), of the weights
    is_log: bool
    bounds: np.ndarray  # (2, K)

    def of_rows(self, rows: np.ndarray) -> "Squares":
        return replace(self, columns=self.columns[:, rows], y=self.y[rows], roots=self.roots[rows])

    def values(self, sets: np.ndarray) -> np.ndarray:
        """(..., N), from (..., K)."""
        parameters = list(np.moveaxis(sets, -1, 0)[..., None])
        return evaluate(self.terms.steps, ARRAYS, self.columns, parameters)

    def errors(self, sets: np.ndarray) -> np.ndarray:
        values = self.values(sets)
        return (np.log(values / self.y) if self.is_log else values - self.y) * self.roots

    def costs(self, sets: np.ndarray) -> np.ndarray:
        """Infinite where the formula has no value in some row."""
        costs = (self.errors(sets) ** 2).sum(axis=-1)
        return np.where(np.isfinite(costs), costs, np.inf)

    def slopes(self, sets: np.ndarray) -> np.ndarray:
        """(..., N, K), of the errors."""
        if self.terms.products:
            return (
                self._design()
                * self.roots[:, None]
                / (self.values(sets)[..., None] if self.is_log else 1)
            )
        steps = _STEP * np.where(sets != 0, np.abs(sets), 1)[..., None]
        nudged = sets[..., None, :] + 1j * steps * np.eye(sets.shape[-1])
        slopes = np.swapaxes(self.errors(nudged).imag / steps, -1, -2)
        return np.where(np.isfinite(slopes), slopes, 0)

    def _design(self) -> np.ndarray:
        return np.array(
            [self.columns[list(f)].prod(axis=0) for f in self.terms.products.values()]
        ).T

    def surface(self) -> np.ndarray:
        """A response surface's parameters. Under `log` they are only a start."""
        weights = self.roots / self.y if self.is_log else self.roots
        design = self._design() * weights[:, None]
        lengths = np.linalg.norm(design, axis=0).clip(1e-300)
        return np.linalg.lstsq(design / lengths, self.y * weights, 1e-13)[0] / lengths

    def without_offset(self, parameters: np.ndarray) -> "Squares":
        """Less a constant, if the formula clearly lacks one and would bend to make up for it."""
        if self.terms.products or self.is_log:  # an intercept, or a factor, does that
            return self
        steps = (*self.terms.steps, Parameter(len(parameters)), Apply("+", 2))
        bounds = np.column_stack([self.bounds, [-np.inf, np.inf]])
        wider = replace(self, terms=replace(self.terms, steps=steps), bounds=bounds)
        both = wider.polished(np.append(parameters, _FIRST_OFFSET * np.abs(self.y).min()))
        gain = len(self.y) * np.log(self.costs(self.polished(parameters)) / wider.costs(both))
        return replace(self, y=self.y - both[-1]) if gain > _CLEAR_GAIN else self

    def polished(self, start: np.ndarray) -> np.ndarray:
        """The nearest least, to all the digits that float64 allows."""
        if self.terms.products and not self.is_log:
            return self.surface()
        from scipy.optimize import least_squares

        # SciPy's tolerances and first steps assume that parameters and errors are near 1.
        units, size = np.where(start != 0, np.abs(start), 1), np.sqrt(self.costs(start)) or 1.0
        is_plain = np.isinf(self.bounds).all() and len(self.y) >= len(start)
        result = least_squares(
            lambda scaled: np.nan_to_num(self.errors(scaled * units) / size, nan=1e50).clip(
                -1e50, 1e50
            ),
            (start / units).clip(*self.bounds / units),
            lambda scaled: self.slopes(scaled * units) * units / size,
            bounds=self.bounds / units,
            method="lm" if is_plain else "trf",
            x_scale="jac",
            max_nfev=_MOST_EVALUATIONS * len(start),
            **dict.fromkeys(("ftol", "xtol", "gtol"), _SETTLED),
        )
        return result.x * units

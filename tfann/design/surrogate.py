"""What Gaussian processes make of the runs so far: one for each target, with its uncertainty."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from tfann.auto.kernel import Evidence, Kernel, KernelRecipe, evidence_of, fit_kernel, place_ramps
from tfann.model.intervals import check_level
from tfann.training.problem import ALL_ROWS, Problem

MOST_ROWS = 1000
_RECIPE = KernelRecipe(ramps=4, steps=60, rate=0.25, rows=256)
_ROWS_PER_INPUT = 4  # with so few, the fitted settings hide half of the error's variance


class _Posterior:
    def __init__(self, kernel: Kernel, rows: Evidence, mean: float) -> None:
        self.kernel, self._mean, self.noise = kernel, mean, float(kernel.noise(np.ones(1))[0])
        self._points = kernel.points(rows.x)
        covariance = kernel.covariance(self._points, self._points)
        factor = cholesky(covariance + np.diag(kernel.noise(rows.weights)), lower=True)
        self._whitener = solve_triangular(factor, np.eye(len(factor)), lower=True).T
        self._whitened, self._made = rows.y[:, 0] @ self._whitener, len(rows.y)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """(3, N): the mean, its variance, and that once the runs under way are in."""
        shared = self.kernel.covariance(self.kernel.points(x), self._points) @ self._whitener
        made, others = shared[:, : self._made], shared[:, self._made :]
        now = self.kernel.variances[:-1].sum() - (made**2).sum(axis=1)
        variances = np.clip([now, now - (others**2).sum(axis=1)], 0, None)
        return np.vstack([self._mean + made @ self._whitened, variances])

    def expect(self, x: np.ndarray) -> None:
        """A run (1, F) that is under way. The variance does not depend on its result."""
        point = self.kernel.points(x)
        shared = (self.kernel.covariance(point, self._points) @ self._whitener)[0]
        rest = np.sqrt(max(self.kernel.variances[:-1].sum() - shared @ shared, 0) + self.noise)
        column = np.append(-self._whitener @ shared, 1) / rest
        self._whitener = np.column_stack([np.pad(self._whitener, ((0, 1), (0, 0))), column])
        self._points = np.concatenate([self._points, point], axis=1)


class Surrogate:
    def __init__(self, problem: Problem, reach: np.ndarray) -> None:
        """`reach` are values from all over the ranges to explore."""
        self.schema = schema = problem.schema
        x, self._posteriors = np.vstack([problem.data.x, schema.encode(reach)]), []
        ramps = place_ramps(x, schema.smooth_features, _RECIPE.ramps)
        for output in range(schema.output_count):
            rows, (mean,) = evidence_of(problem, ALL_ROWS, [output], MOST_ROWS)
            kernel = fit_kernel(ramps, rows, _RECIPE, np.random.default_rng(0), lambda: False)
            self._posteriors.append(_Posterior(kernel.precise(), rows, mean))
        self.noise = np.array([own.noise for own in self._posteriors])  # (O,): a variance
        rows = (problem.cell_weights > 0).sum(axis=0)
        self._humility = 1 + _ROWS_PER_INPUT * len(schema.inputs) / rows

    def expect(self, values: np.ndarray) -> None:
        for x in self.schema.encode(values):
            for own in self._posteriors:
                own.expect(x[None])

    def moments(self, values: np.ndarray, outputs: Sequence[int] | None = None) -> np.ndarray:
        """(3, N, O) in scaled units, as a posterior gives them; 0 but for the `outputs` asked."""
        x, found = self.schema.encode(values), np.zeros((3, len(values), len(self._posteriors)))
        for output in range(len(self._posteriors)) if outputs is None else outputs:
            found[..., output] = self._posteriors[output](x)
        return found

    def ends(self, moments: np.ndarray, level: float) -> np.ndarray:
        """(2, N, O): between which a measurement should fall, in the targets' units."""
        check_level(level)
        half = NormalDist().inv_cdf((1 + level) / 2) * np.sqrt(
            self._humility * (moments[1] + self.noise)
        )
        return np.array([self.schema.decode(moments[0] + side) for side in (-half, half)])

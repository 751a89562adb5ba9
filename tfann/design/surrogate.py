"""What Gaussian processes make of the runs so far: one for each target, with its uncertainty."""

from collections.abc import Callable, Sequence
from statistics import NormalDist

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from tfann.auto.kernel import (
    Evidence,
    Kernel,
    KernelRecipe,
    Ramps,
    evidence_of,
    fit_kernel,
    place_ramps,
)
from tfann.model.intervals import check_level
from tfann.training.problem import ALL_ROWS, Problem

MOST_ROWS = 1000
_RECIPE = KernelRecipe(ramps=4, steps=60, rate=0.25, rows=256)
_ROWS_PER_INPUT = 4  # with so few, the fitted settings hide half of the error's variance


def _kernel(ramps: Ramps, rows: Evidence) -> Kernel:
    return fit_kernel(ramps, rows, _RECIPE, np.random.default_rng(0), lambda: False).precise()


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

    def held_out(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's error if it alone were left out, and that error's expected deviation."""
        whitener = self._whitener[: self._made, : self._made]
        precisions = (whitener**2).sum(axis=1)
        return whitener @ self._whitened / precisions, precisions**-0.5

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
        self.problem = problem
        self.schema = schema = problem.schema
        x, self._posteriors = np.vstack([problem.data.x, schema.encode(reach)]), []
        ramps = place_ramps(x, schema.smooth_features, _RECIPE.ramps)
        for output in range(schema.output_count):
            rows, (mean,) = evidence_of(problem, ALL_ROWS, [output], MOST_ROWS)
            self._posteriors.append(_Posterior(_kernel(ramps, rows), rows, mean))
        self.noise = np.array([own.noise for own in self._posteriors])  # (O,): a variance
        rows = (problem.cell_weights > 0).sum(axis=0)
        self._humility = 1 + _ROWS_PER_INPUT * len(schema.inputs) / rows

    def _held_out(self, cell_weights: np.ndarray) -> np.ndarray:
        """(2, N, O), as a posterior gives them. A result of no weight is simply predicted."""
        problem, x = self.problem, self.problem.data.x.astype(float)
        found, rows = np.full((2, *problem.y.shape), np.nan), problem.sample(MOST_ROWS)
        truth = self.schema.encode_targets(problem.data.truth)
        for output, posterior in enumerate(self._posteriors):
            is_fitted = cell_weights[rows, output] > 0
            fitted, others = rows[is_fitted], rows[~is_fitted]
            y, weights = truth[fitted][:, [output]], cell_weights[fitted, output]
            by_row = _Posterior(
                posterior.kernel, Evidence(x[fitted], y - y.mean(), weights), y.mean()
            )
            mean, variance, _ = by_row(x[others])
            found[:, fitted, output] = by_row.held_out()
            found[:, others, output] = (
                truth[others, output] - mean,
                np.sqrt(variance + by_row.noise),
            )
        return found

    def strangeness(self, cell_weights: np.ndarray, is_cautious: bool = False) -> np.ndarray:
        """(N, O): by how many deviations each result misses what those with weight expect.

        A cautious count allows for deviations that are themselves a guess: with few rows, and in
        lonely corners, where they near the results' own.
        """
        errors, deviations = self._held_out(cell_weights)
        if is_cautious:
            deviations *= np.sqrt(self._humility) * np.hypot(1, deviations)
        return np.nan_to_num(np.abs(errors) / deviations)

    def surprise(self) -> np.ndarray:
        """(O,): minus the logarithm of the results' density, each held out, in the user's units."""
        errors, deviations = self._held_out(self.problem.cell_weights)
        truth = self.problem.data.truth
        slopes = np.array(
            [
                t.scale * (own + t.offset if t.log else np.ones(len(own)))
                for t, own in zip(self.schema.targets, truth.T, strict=True)
            ]
        ).T
        return np.nansum((errors / deviations) ** 2 / 2 + np.log(deviations * slopes), axis=0)

    def success(self, worked: np.ndarray, failed: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """How likely runs are to give a result, as a share of that for those that `worked`."""
        x = self.schema.encode(np.vstack([worked, failed[-MOST_ROWS:]]))
        y = (np.arange(len(x)) < len(worked))[:, None].astype(float)
        rows = Evidence(x, (y - y.mean()) / y.std(), np.ones(len(x)))
        ramps = place_ramps(x, self.schema.smooth_features, _RECIPE.ramps)
        posterior = _Posterior(_kernel(ramps, rows), rows, y.mean() / y.std())
        usual = posterior(x[: len(worked)])[0].mean()
        return lambda values: posterior(self.schema.encode(values))[0] / usual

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

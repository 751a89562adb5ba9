from dataclasses import replace

import numpy as np
import pytest
from helpers import rmse
from scipy.stats import multivariate_normal
from sklearn.gaussian_process.kernels import RBF, Matern

from tfann.auto.kernel import Evidence, Kernel, place_ramps, surprise_gradient
from tfann.auto.process import Process
from tfann.auto.smooth_kernel import SmoothKernel


def made_up(rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 3))
    ramps = place_ramps(x, range(3), 4)
    heights = ramps.heights * np.exp(rng.normal(0, 0.3, (2, 3, 4)))
    kernel = Kernel(ramps, heights, rng.normal(0, 0.2, (2, 3, 3)), np.array([0.3, 0.9, 0.2]))
    return kernel, x, np.sin(x).sum(axis=1), rng.uniform(0.5, 2, rows)


def covariance(kernel, a, b):
    """From scikit-learn's Matérn kernels, on curves drawn by NumPy's interpolation."""
    edges = np.column_stack(
        [kernel.ramps.starts, (kernel.ramps.starts + kernel.ramps.widths)[:, -1]]
    )
    total = 0
    for part, matern in enumerate([Matern(1, nu=0.5), Matern(np.sqrt(5), nu=2.5)]):
        levels = np.pad(kernel.heights[part].cumsum(axis=1), ((0, 0), (1, 0)))
        curves = (np.array(list(map(np.interp, x.T, edges, levels))).T for x in (a, b))
        points = (own @ (np.eye(3) + kernel.mixing[part]) for own in curves)
        total += kernel.variances[part] * matern(*points)
    return total


@pytest.mark.parametrize(("place", "name"), [(0, "heights"), (1, "mixing"), (2, "variances")])
def test_the_gradient_is_that_of_the_normal_density(place, name):
    kernel, x, y, weights = made_up(40)
    direction = np.random.default_rng(1).normal(size=getattr(kernel, name).shape)

    def surprise(step):
        own = getattr(kernel, name)
        moved = own + step * direction if name == "mixing" else own * np.exp(step * direction)
        moved = replace(kernel, **{name: moved})
        noise = np.diag(moved.variances[-1] / weights)
        return -multivariate_normal(cov=covariance(moved, x, x) + noise).logpdf(y)

    gradient = surprise_gradient(kernel, kernel.ramps(x), y, weights)[place]
    expected = (surprise(1e-5) - surprise(-1e-5)) / 2e-5
    assert np.vdot(gradient, direction) == pytest.approx(expected, rel=5e-3)


@pytest.mark.parametrize(
    ("rows", "tolerance"), [(200, 1e-4), (2100, 0.02)], ids=["all", "districts"]
)
def test_predictions_are_the_conditional_mean(rows, tolerance):
    kernel, x, y, weights = made_up(rows)
    new = np.random.default_rng(2).normal(size=(100, 3))
    noise = np.diag(kernel.variances[-1] / weights)
    expected = covariance(kernel, new, x) @ np.linalg.solve(covariance(kernel, x, x) + noise, y)
    found = Process(kernel, Evidence(x, y[:, None], weights), np.random.default_rng(0))(new)
    assert rmse(found, expected) < tolerance


@pytest.mark.parametrize("has_exponential", [True, False])
def test_the_smooth_kernels_gradient_is_that_of_the_density_of_all_repeats(has_exponential):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(12, 3)), rng.normal(size=(12, 2, 2))  # two repeats of two targets
    start = SmoothKernel.expected(has_exponential, 3)
    deviates, direction = rng.normal(0, 0.3, (2, len(start.deviates)))

    def surprise(step):
        moved = deviates + step * direction
        relevances, rate, variances, noise = replace(start, deviates=moved).settings
        u = np.repeat(x, 2, axis=0) * relevances
        total = np.polynomial.polynomial.polyval(u @ u.T, variances[:-1])
        total += variances[-1] * RBF(rate**-0.5)(u) + noise * np.eye(24)
        return moved @ moved / 2 - multivariate_normal(cov=total).logpdf(y.reshape(24, 2).T).sum()

    rows = Evidence(x, y.mean(axis=1), np.full(12, 2.0), 2 * y.var(axis=1).sum(), 12)
    gradient = replace(start, deviates=deviates).surprise(rows)[1]
    assert gradient @ direction == pytest.approx(
        (surprise(1e-5) - surprise(-1e-5)) / 2e-5, rel=1e-4
    )

"""A Gaussian process's covariance, and the settings of it that make the rows most likely.

It is a rough Matérn 1/2 part plus a smooth Matérn 5/2 part plus noise. Each of the two parts sees
each of F features through a rising curve of its own, which is made of B ramps between quantiles,
and then mixes the curves a little, since sums and ratios of inputs often matter most.
"""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import lapack

from tfann.schema.folds import numbered, row_hashes
from tfann.training.problem import Problem
from tfann.training.solvers.adam import Adam

_PARTS = 2
_FIRST_VARIANCES = (0.3, 0.7, 0.05)  # of the parts, and of the noise
_LEAST_NOISE, _JITTER = 1e-5, 1e-5  # of the target's variance, and of the parts'
_MOST_ACTIVE = 40  # features that are expected to matter, which sets the first length scales
_MOST_MIXED, _MIXING_PACE = 32, 0.22  # features, and the mixing's multiple of the rate
# So few rows cannot show a curve. Its ramps start equally high, as suits a dilution series.
_FEW_ROWS = 12
_NEAREST = 1e-2  # the rough part's slope is infinite at a distance of 0
_BLOCK_VALUES = 1_000_000


def squared_distances(a: np.ndarray, b: np.ndarray, dtype: Any = np.float32) -> np.ndarray:
    """Summed in the points' precision, since near ones cancel; then float32 is enough."""
    left = np.column_stack([a, (a * a).sum(axis=1), np.ones(len(a))])
    right = np.column_stack([-2 * b, np.ones(len(b)), (b * b).sum(axis=1)])
    squares = (left @ right.T).astype(dtype)
    return np.abs(squares, out=squares)


def _rough(distance: np.ndarray) -> np.ndarray:
    value = np.negative(distance)
    return np.exp(value, out=value)


def _smooth(distance: np.ndarray) -> np.ndarray:
    """At √5 times the usual distance."""
    value = distance * (1 / 3)  # in place from here, since this is most of the work
    value += 1
    value *= distance
    value += 1
    value *= _rough(distance)
    return value


_PROFILES = (_rough, _smooth)
# From a distance and the profile there, minus the profile's slope over that distance.
_PULLS: tuple[Callable[[np.ndarray, np.ndarray], np.ndarray], ...] = (
    lambda distance, value: value / np.maximum(distance, _NEAREST),
    lambda distance, value: value * (1 + distance) / (3 + distance * (3 + distance)),
)


@dataclass(frozen=True)
class Ramps:
    """(F, B) each. A feature with few values has ramps of no height."""

    starts: np.ndarray
    widths: np.ndarray
    heights: np.ndarray  # at which the curves start, with a deviation of 1

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """(F, N, B): how far up each ramp each row is."""
        above = x.T[..., None].astype(self.starts.dtype) - self.starts[:, None]
        return np.clip(above / self.widths[:, None], 0, 1, out=above)


def place_ramps(x: np.ndarray, curved: Sequence[int], count: int) -> Ramps:
    starts, heights = np.zeros((2, x.shape[1], count), np.float32)
    widths = np.ones_like(starts)
    for feature, column in enumerate(x.T):
        shares = np.linspace(0, 1, count + 1 if feature in curved else 2)
        edges = np.unique(np.quantile(column, shares, method="nearest").astype(np.float32))
        own = feature, slice(len(edges) - 1)
        starts[own], widths[own] = edges[:-1], np.diff(edges)
        heights[own] = widths[own] if len(x) > _FEW_ROWS or feature not in curved else 1
        if feature in curved and len(edges) > 1:
            heights[own] /= np.interp(column, edges, np.append(0, heights[own].cumsum())).std()
    return Ramps(starts, widths, heights)


@dataclass(frozen=True)
class Kernel:
    ramps: Ramps
    heights: np.ndarray  # (parts, F, B)
    mixing: np.ndarray  # (parts, F, F), or (parts, 0, 0) for none
    variances: np.ndarray  # of the parts, and last of the noise

    def precise(self) -> "Kernel":
        """In float64, for a search that takes slopes."""
        ramps = Ramps(*np.array(astuple(self.ramps), float))
        return Kernel(ramps, self.heights.astype(float), self.mixing, self.variances.astype(float))

    def points(self, x: np.ndarray) -> np.ndarray:
        """(parts, N, F): the rows as each part sees them."""
        size = _BLOCK_VALUES // self.ramps.starts.size + 1
        blocks = range(0, max(len(x), 1), size)
        return self.mixed(np.hstack([self.climbed(self.ramps(x[i : i + size])) for i in blocks]))

    def climbed(self, ramps: np.ndarray) -> np.ndarray:
        return (ramps @ self.heights.transpose(1, 2, 0)).T.astype(np.float64, order="C")

    def mixed(self, curves: np.ndarray) -> np.ndarray:
        return curves + curves @ self.mixing if self.mixing.size else curves

    def place(self, points: np.ndarray) -> np.ndarray:
        """(N, parts x F): one space, where rows are near if the parts that matter see them so."""
        return np.hstack(list(points * np.sqrt(self.variances[:_PARTS, None, None])))

    def noise(self, weights: np.ndarray) -> np.ndarray:
        jitter = _JITTER * self.variances[:_PARTS].sum()
        return (self.variances[-1] + _LEAST_NOISE) / weights + jitter

    def covariance(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Of two sets of points, without the noise."""
        total = np.zeros((a.shape[1], b.shape[1]), self.variances.dtype)
        for part, profile in enumerate(_PROFILES):
            squares = squared_distances(a[part], b[part], total.dtype)
            values = profile(np.sqrt(squares, out=squares))
            values *= self.variances[part]
            total += values
        return total


class _Settings:
    """One vector of normal deviates: terms of the ramps' log heights, then log variances.

    The terms are shared ever less widely, so that few rows give nearly straight, equal curves.
    """

    def __init__(self, ramps: Ramps) -> None:
        self.ramps, (features, count) = ramps, ramps.starts.shape
        mixed = features if features <= _MOST_MIXED else 0
        deviations = {
            "part": ((_PARTS, 1, 1), 3.0),
            "feature": ((1, features, 1), 0.7),
            "feature in a part": ((_PARTS, features, 1), 0.7),
            "ramp": ((1, features, count), 0.6),
            "ramp in a part": ((_PARTS, features, count), 0.4),
            "mixing": ((_PARTS, mixed, mixed), 0.2),
            "variance": ((_PARTS + 1,), 3.0),
        }
        self.shapes = [shape for shape, _ in deviations.values()]
        sizes = [int(np.prod(shape)) for shape in self.shapes]
        self.ends = np.cumsum(sizes)[:-1]
        self.precisions = np.repeat([d**-2 for _, d in deviations.values()], sizes)
        self.pace = np.repeat([_MIXING_PACE if n == "mixing" else 1.0 for n in deviations], sizes)
        self.is_kernel = np.zeros(sum(sizes), bool)
        reach = np.array([1, np.sqrt(5)]) / np.sqrt(2 * min(features, _MOST_ACTIVE))
        self.first_heights = reach[:, None, None] * ramps.heights

    def kernel(self, vector: np.ndarray) -> Kernel:
        *terms, mixing, variances = map(np.reshape, np.split(vector, self.ends), self.shapes)
        heights = self.first_heights * np.exp(sum(terms))
        variances = np.exp(variances) * _FIRST_VARIANCES
        return Kernel(self.ramps, heights.astype(np.float32), mixing, variances.astype(np.float32))

    def gathered(self, by_heights: np.ndarray, *others: np.ndarray) -> np.ndarray:
        """The vector's gradient, from those of the logarithms."""
        shared = (tuple(np.flatnonzero(np.array(shape) == 1)) for shape in self.shapes[:-2])
        return np.concatenate([*map(by_heights.sum, shared), *others], axis=None)


def surprise_gradient(
    kernel: Kernel, ramps: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of minus the log marginal likelihood: by log heights, mixing and log variances."""
    curves, diagonal = kernel.climbed(ramps), np.diag_indices(len(y))
    points, by_mixing = kernel.mixed(curves), np.zeros_like(kernel.mixing)
    distances = [np.sqrt(squared_distances(own, own)) for own in points]
    parts = [v * f(d) for v, f, d in zip(kernel.variances, _PROFILES, distances, strict=False)]
    covariance = parts[0] + parts[1]
    covariance[diagonal] += kernel.noise(weights)
    factor, failed = lapack.spotrf(covariance.T, overwrite_a=True)
    if failed:  # too little noise for float32, so ask for more
        return np.zeros_like(kernel.heights), by_mixing, np.array([0, 0, -len(y)])
    inverse = lapack.spotri(factor, overwrite_c=True)[0]
    inverse = inverse + inverse.T
    inverse[diagonal] /= 2
    alpha = inverse @ y.astype(np.float32)
    excess = inverse - np.outer(alpha, alpha)  # twice the gradient by the covariance
    by_noise = excess[diagonal] @ (kernel.variances[-1] / weights)
    by_variances = np.array([*(np.vdot(excess, part) for part in parts), by_noise]) / 2
    by_points = np.empty(points.shape, np.float32)
    for part, own in enumerate(points.astype(np.float32)):
        pulls = excess * _PULLS[part](distances[part], parts[part])
        pulls[diagonal] = 0
        by_points[part] = pulls @ own - pulls.sum(axis=1)[:, None] * own
    if by_mixing.size:
        by_mixing = curves.swapaxes(1, 2) @ by_points
        by_points += by_points @ kernel.mixing.swapaxes(1, 2)
    by_heights = (by_points.transpose(2, 0, 1) @ ramps).swapaxes(0, 1) * kernel.heights
    return by_heights, by_mixing, by_variances


@dataclass(frozen=True)
class Evidence:
    """Distinct rows. Repeats of one count as their mean, and their scatter shows the noise."""

    x: np.ndarray
    y: np.ndarray  # (N, T), about its mean
    weights: np.ndarray
    scatter: float = 0.0  # the weighted sum of squares of repeats about their means
    freedom: int = 0  # of that sum

    def rescaled(self, center: np.ndarray, scale: np.ndarray) -> "Evidence":
        return replace(self, x=(self.x - center) / scale)


def evidence_of(
    problem: Problem, fold: int, outputs: list[int], most: int
) -> tuple[Evidence, np.ndarray]:
    """From at `most` so many training rows, with the targets' means. Copies count only once."""
    rows = problem.train_rows(fold)
    rows = problem.at_most(rows[problem.cell_weights[rows, outputs[0]] > 0], most, fold)
    x, y = problem.averaged(problem.data.x, rows).astype(float), problem.y[rows][:, outputs]
    kept = np.unique(numbered(row_hashes(x, y)), return_index=True)[1]
    x, y, weights = x[kept], y[kept], problem.data.weight[rows[kept]]
    _, first, units = np.unique(numbered(row_hashes(x)), return_index=True, return_inverse=True)
    totals, mean = np.bincount(units, weights), np.average(y, 0, weights)
    means = np.array([np.bincount(units, weights * column) / totals for column in y.T]).T
    scatter = float((weights @ (y - means[units]) ** 2).sum())
    return Evidence(x[first], means - mean, totals, scatter, len(y) - len(means)), mean


@dataclass(frozen=True)
class KernelRecipe:
    ramps: int
    steps: int
    rate: float
    rows: int  # in one step, whose time grows with their cube


def fit_kernel(
    ramps: Ramps,
    rows: Evidence,
    recipe: KernelRecipe,
    rng: np.random.Generator,
    is_late: Callable[[], bool],
) -> Kernel:
    """Of many rows, steps take turns on a sample, for the trend, and on a neighbourhood."""
    x, y, weights = rows.x, rows.y[:, 0], rows.weights
    settings, rule, climbs = _Settings(ramps), Adam(recipe.rate, recipe.steps), ramps(x)
    slots = [np.zeros(len(settings.pace)) for _ in rule.slots]
    for step, rates in enumerate(rule.rates(np.arange(recipe.steps), 1.0)):
        if is_late():
            break
        kernel, chosen = settings.kernel(slots[0]), rng.permutation(len(y))[: recipe.rows]
        if step % 2 and len(chosen) < len(y):
            places = kernel.place(kernel.mixed(kernel.climbed(climbs)))
            away = ((places - places[chosen[0]]) ** 2).sum(axis=1)
            chosen = np.argpartition(away, recipe.rows)[: recipe.rows]
        gradients = surprise_gradient(kernel, climbs[:, chosen], y[chosen], weights[chosen])
        gradient = settings.gathered(*gradients) * len(y) / len(chosen)
        if len(y) <= _FEW_ROWS:  # more rows show the noise themselves, and repeats understate it
            gradient[-1] += (rows.freedom - rows.scatter / kernel.noise(np.ones(1))[0]) / 2
        slots = rule.update(np, slots, gradient + settings.precisions * slots[0], rates, settings)
    return settings.kernel(slots[0])

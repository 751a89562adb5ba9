"""A Gaussian process's predictions. It holds the rows, so it can teach but is never saved."""

import warnings
from collections.abc import Iterator

import numpy as np
from scipy.linalg import cho_solve

from tfann.auto.kernel import Evidence, Kernel, squared_distances

_EXACT_ROWS = 2000
_DISTRICT_ROWS, _NEAR_ROWS = 300, 1100  # past those, each district has a process of its own
_SETTLING_ROUNDS = 5  # of k-means
_BLOCK_VALUES = 100_000  # of a covariance, so that it stays in the processor's cache
_MORE_NOISE = (1, 10, 100, 1e4, 1e6)  # where rounding makes the covariance indefinite


def _nearest(places: np.ndarray, centers: np.ndarray) -> np.ndarray:
    blocks = np.array_split(places, len(places) * len(centers) // _BLOCK_VALUES + 1)
    return np.concatenate([squared_distances(block, centers).argmin(axis=1) for block in blocks])


def _district_centers(places: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if len(places) <= _EXACT_ROWS:
        return places[:1]
    from scipy.cluster.vq import kmeans2

    with warnings.catch_warnings(action="ignore"):  # of an empty district, which does no harm
        count = len(places) // _DISTRICT_ROWS
        return kmeans2(places, count, _SETTLING_ROUNDS, minit="points", seed=rng)[0]


class Process:
    def __init__(self, kernel: Kernel, rows: Evidence, rng: np.random.Generator) -> None:
        self.kernel, self._y = kernel, rows.y[:, 0]
        self._points, self._noise = kernel.points(rows.x), kernel.noise(rows.weights)
        self._places = kernel.place(self._points)
        self._centers = _district_centers(self._places, rng)
        self._districts: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def _solved(self, near: np.ndarray) -> np.ndarray:
        points = self._points[:, near]
        covariance = np.vstack([*self._covariances(points, points)], dtype=np.float64)
        signal = covariance.diagonal().copy()
        for factor in _MORE_NOISE:
            np.fill_diagonal(covariance, signal + factor * self._noise[near])
            try:
                upper = np.linalg.cholesky(covariance).T
            except np.linalg.LinAlgError:
                continue
            return cho_solve((upper, False), self._y[near], check_finite=False)
        return np.zeros(len(near))

    def _covariances(self, points: np.ndarray, known: np.ndarray) -> Iterator[np.ndarray]:
        count = points.shape[1] * known.shape[1] // _BLOCK_VALUES + 1
        blocks = np.array_split(points, count, axis=1)
        return (self.kernel.covariance(block, known) for block in blocks)

    def _district(self, label: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows that it rests on, and their coefficients."""
        if label not in self._districts:
            near = np.arange(len(self._y))
            if len(near) > _EXACT_ROWS:
                away = ((self._places - self._centers[label]) ** 2).sum(axis=1)
                near = np.argpartition(away, _NEAR_ROWS)[:_NEAR_ROWS]
            self._districts[label] = near, self._solved(near).astype(np.float32)
        return self._districts[label]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        points, found = self.kernel.points(x), np.empty(len(x))
        labels = _nearest(self.kernel.place(points), self._centers)
        for label in np.unique(labels).tolist():
            own, (near, coefficients) = labels == label, self._district(label)
            blocks = self._covariances(points[:, own], self._points[:, near])
            found[own] = np.concatenate([block @ coefficients for block in blocks])
        return found

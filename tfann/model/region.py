"""Where the training rows were, as a few ellipsoids. No row itself is kept."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tfann.schema.encoding import Schema

# These shape the fit alone: a saved region is read without them.
_MOST_ROWS, _MOST_AXES, _MOST_CLUSTERS = 5000, 30, 16
_AXIS_ROWS = 1000  # enough to find the axes, whose cost grows with the square of this
_ROWS_PER_AXIS = 4  # with fewer, an axis only follows the noise
_ENCLOSED_SHARE = 0.995  # of a cluster's rows, which its ellipsoid holds
_LEFTOVER_SHARE, _LEFTOVER_MARGIN = 0.99, 2  # new rows lie further off the axes than those fitted
_LEAST_VARIANCE_SHARE = 0.003  # of the table's, so that no cluster is flat along an axis
_ROUNDING = 0.08  # of a deviation; it does not shape the fit
_BOX_STEP, _BOX_MARGIN = 0.25, 0.5  # of a deviation
_THINNEST = 0.01  # of a deviation: how closely inputs that moved together are held together


@dataclass(frozen=True)
class Region:
    """In R principal axes of the S numeric features, K clusters."""

    features: np.ndarray  # (S,)
    center: np.ndarray  # (S,)
    scale: np.ndarray  # (S,)
    axes: np.ndarray  # (S, R), orthonormal
    leftover: np.ndarray  # (): the usual distance from the axes' span
    means: np.ndarray  # (K, R)
    whiteners: np.ndarray  # (K, R, R): each maps its cluster into the unit ball
    typical: np.ndarray  # (K, F): the clusters' mean features, which show their categories
    sizes: np.ndarray  # (K,)
    boxes: np.ndarray  # (K, 2, S): each cluster's ends, in deviations and with a margin

    def _along_and_across(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Places on the axes, and squared distances from their span."""
        standard = (x[:, self.features] - self.center) / self.scale
        along = standard @ self.axes
        if self.axes.shape[0] == self.axes.shape[1]:
            return along, np.zeros(len(x))
        return along, ((standard - along @ self.axes.T) ** 2).sum(axis=1) / self.leftover**2

    def _spreads(self) -> np.ndarray:
        """(K, R, R): the ellipsoids as covariances."""
        return np.linalg.inv(self.whiteners @ self.whiteners.transpose(0, 2, 1))

    @cached_property
    def tolerant(self) -> "Region":
        """With room for inputs that were rounded, as a recipe's parts that add up to 99%."""
        spreads = self._spreads() + _ROUNDING**2 * np.eye(self.axes.shape[1])
        whiteners = np.linalg.cholesky(np.linalg.inv(spreads))
        return replace(self, whiteners=whiteners, leftover=np.hypot(self.leftover, _ROUNDING))

    def without(self, features: np.ndarray) -> "Region":
        """Its shadow on the other features: these may then have any values."""
        kept = ~np.isin(self.features, features)
        if kept.all():
            return self
        axes, sizes, turn = np.linalg.svd(self.axes[kept], full_matrices=False)
        shadow = turn.T * sizes  # from the old axes to the new
        aside = np.diag(self.leftover**2 * (1 - sizes**2).clip(0))
        spreads = shadow.T @ self._spreads() @ shadow + aside
        return replace(
            self,
            features=self.features[kept],
            center=self.center[kept],
            scale=self.scale[kept],
            axes=axes,
            boxes=self.boxes[..., kept],
            means=self.means @ shadow,
            whiteners=np.linalg.cholesky(np.linalg.inv(spreads)),
        )

    def excludes(self, x: np.ndarray, radius: float) -> np.ndarray:
        """Whether all of a row's distances pass `radius`. Most rows need only one of them."""
        (along, across), rows = self._along_and_across(x), np.arange(len(x))
        for mean, whitener in zip(self.means, self.whiteners, strict=True):
            offsets = (along - mean) @ whitener
            is_far = np.einsum("ij,ij->i", offsets, offsets) + across > radius**2
            along, across, rows = along[is_far], across[is_far], rows[is_far]
            if not len(rows):
                break
        found = np.zeros(len(x), bool)
        found[rows] = True
        return found

    def distances(self, x: np.ndarray) -> np.ndarray:
        """(N, K): up to 1 inside a cluster."""
        along, across = self._along_and_across(x)
        pairs = zip(self.means, self.whiteners, strict=True)
        squares = np.array([(((along - mean) @ w) ** 2).sum(axis=1) for mean, w in pairs]).T
        return np.sqrt(squares + across[:, None])

    def beyond_boxes(self, x: np.ndarray) -> np.ndarray:
        """(N, K, S): by how many deviations rows pass each cluster's box; below 0 inside."""
        standard = ((x[:, self.features] - self.center) / self.scale)[:, None]
        return np.maximum(self.boxes[:, 0] - standard, standard - self.boxes[:, 1])

    def draw(self, cluster: int, count: int, rng: np.random.Generator) -> np.ndarray:
        """Numeric features (count, S) from inside a cluster."""
        ball = rng.normal(size=(count, self.axes.shape[1]))
        lengths = np.linalg.norm(ball, axis=1, keepdims=True).clip(1e-9)
        ball *= rng.random((count, 1)) ** 0.5 / lengths  # even radii would crowd the centre
        along = self.means[cluster] + ball @ np.linalg.inv(self.whiteners[cluster])
        return along @ self.axes.T * self.scale + self.center


def _clusters(points: np.ndarray) -> np.ndarray:
    from scipy.cluster.vq import kmeans2, vq

    least = 2 * points.shape[1] + 5  # rows from which a covariance can be told
    usual = 3 * least  # k-means makes uneven clusters
    count = min(_MOST_CLUSTERS, len(points) // usual, len(np.unique(points, axis=0)))
    if count < 2 or not points.shape[1]:
        return np.zeros(len(points), int)
    with warnings.catch_warnings(action="ignore"):  # of empty clusters, which are dropped here
        centers, labels = kmeans2(points, count, minit="++", seed=0)
    centers = centers[np.bincount(labels, minlength=count) >= least]
    return vq(points, centers)[0] if len(centers) else np.zeros(len(points), int)


def fit_region(schema: Schema, x: np.ndarray) -> Region:
    x = x[np.random.default_rng(0).permutation(len(x))[:_MOST_ROWS]].astype(np.float64)
    features = np.array(schema.smooth_features, int)
    center, scale = x[:, features].mean(axis=0), x[:, features].std(axis=0)
    scale[np.ptp(x[:, features], axis=0) == 0] = 1.0
    standard = (x[:, features] - center) / scale
    rank = min(len(features), _MOST_AXES, max(len(x) // _ROWS_PER_AXIS, 1))
    axes = np.linalg.svd(standard[:_AXIS_ROWS], full_matrices=False)[2][:rank].T
    along = standard @ axes
    across = np.linalg.norm(standard - along @ axes.T, axis=1)
    leftover = np.array(max(_LEFTOVER_MARGIN * np.quantile(across, _LEFTOVER_SHARE), _THINNEST))
    labels = np.unique(_clusters(along), return_inverse=True)[1]
    floor = np.diag(
        _LEAST_VARIANCE_SHARE * along.var(axis=0) + (_THINNEST / 3) ** 2
    )  # 3 deviations
    members = [labels == cluster for cluster in range(labels.max() + 1)]
    means = np.array([along[rows].mean(axis=0) for rows in members])
    whiteners = []
    for rows, mean in zip(members, means, strict=True):
        offsets = along[rows] - mean
        whitener = np.linalg.cholesky(np.linalg.inv(offsets.T @ offsets / len(offsets) + floor))
        radius = np.quantile(np.linalg.norm(offsets @ whitener, axis=1), _ENCLOSED_SHARE)
        whiteners.append(whitener / max(radius, 1.0))
    typical = np.array([x[rows].mean(axis=0) for rows in members])
    sizes = np.bincount(labels)
    ends = np.array([[standard[rows].min(axis=0), standard[rows].max(axis=0)] for rows in members])
    # Rounded outwards, which also keeps the rows' own values out of the model.
    boxes = np.stack([np.floor(ends[:, 0] / _BOX_STEP), np.ceil(ends[:, 1] / _BOX_STEP)], axis=1)
    boxes = boxes * _BOX_STEP + [[-_BOX_MARGIN], [_BOX_MARGIN]]
    return Region(
        features,
        center,
        scale,
        axes,
        leftover,
        means,
        np.array(whiteners),
        typical,
        sizes,
        boxes,
    )

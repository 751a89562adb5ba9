"""Where the training rows were, as `solve` keeps to it."""

import numpy as np

from tfann.design.polish import MOST_FREE
from tfann.design.space import Space
from tfann.model.fitted import Fitted
from tfann.model.typical import level_shares

_RARE_LEVEL = 0.02  # of its usual share, below which a level does not occur in a cluster
_STRANGE_LEVEL = 2  # adds so much to the distance from such a cluster


class Nearness:
    """An input that the user has put beyond its range is not judged."""

    def __init__(self, fitted: Fitted, space: Space) -> None:
        self._schema, self._space, schema = fitted.schema, space, fitted.schema
        beyond = np.compress(space.is_beyond[schema.smooth_inputs], schema.smooth_features)
        self._region = region = fitted.region.without(beyond)
        self._occurs = {}  # category input -> (clusters, levels)
        self._clusters = np.ones(len(region.sizes), bool)  # with an allowed level of each
        for index, shares in level_shares(fitted).items():
            occurs = shares > _RARE_LEVEL * (region.sizes @ shares) / region.sizes.sum()
            possible = self._clusters & occurs[:, space.levels[index]].any(axis=1)
            if possible.any():  # or else the user asks for what was too rare to tell
                self._occurs[index], self._clusters = occurs, possible

    def measures(self, values: np.ndarray) -> np.ndarray:
        """(N, any): all up to 1 near the data. They are of the nearest cluster's ellipsoid and box.

        One odd row can stretch an ellipsoid far past all the others, and the box cuts that off.
        """
        region, x = self._region, self._schema.encode(values)
        found = region.distances(x)
        for index, occurs in self._occurs.items():
            found += _STRANGE_LEVEL * ~occurs.T[values[:, index].astype(int)]
        if len(region.features) > MOST_FREE or len(region.sizes) == 1:
            return found.min(axis=1, keepdims=True)
        beyond = region.beyond_boxes(x)
        nearest = (
            np.arange(len(x)),
            np.maximum(found, 1 + beyond.max(axis=2, initial=-1)).argmin(axis=1),
        )
        return np.column_stack([found[nearest], 1 + beyond[nearest].clip(-1)])

    def distances(self, values: np.ndarray) -> np.ndarray:
        return self.measures(values).max(axis=1)

    def draws(self, least: int, count: int, rng: np.random.Generator) -> np.ndarray:
        """Shares (groups, count, inputs): at `least` so many groups, each from one cluster."""
        space, clusters = self._space, np.flatnonzero(self._clusters)
        features = self._region.features.tolist()
        inputs, groups = [self._schema.features[place].input for place in features], []
        for cluster in np.resize(clusters, max(least, len(clusters))).tolist():
            values, drawn = (
                space.values(space.anywhere(count, rng)),
                self._region.draw(cluster, count, rng),
            )
            values[:, inputs] = self._schema.smooth_values(drawn, features)
            for index, occurs in self._occurs.items():
                allowed = space.levels[index]
                values[:, index] = rng.choice(allowed[occurs[cluster, allowed]], count)
            groups.append(space.shares(values))
        return np.array(groups)

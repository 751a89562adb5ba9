"""Values and rows like the training table's, from what a model keeps of it."""

import numpy as np

from tfann.model.fitted import Fitted
from tfann.model.intervals import AWAY
from tfann.model.ties import Ties
from tfann.schema.encoding import Column, FeatureKind, Kind, Schema
from tfann.tables.dates import DAY

QUANTILES = 64
_FEW_SETTINGS, _DIGITS = 8, 3
_BLURRED_ROWS = 3  # a measured value is kept only as a mean of so many
_LEFTOVER_DEVIATIONS = 2.8  # about how many the region leaves beside its axes
_MOST_SETS, _SET_INPUTS = 64, 2000  # the latter is sets x inputs, which bounds the time
_LEAST_WITHIN = 0.05  # of the variance, which lies inside the clusters


def _quantiles(values: np.ndarray, is_category: bool) -> np.ndarray:
    present = np.sort(values[np.isfinite(values)])
    count = max(round(QUANTILES * len(present) / len(values)), 1)
    found = np.full(QUANTILES, np.nan)
    if not len(present):
        return found
    settings = np.count_nonzero(np.diff(present)) + 1
    if is_category or settings <= min(_FEW_SETTINGS, len(present) / 2):
        found[:count] = present[((np.arange(count) + 0.5) / count * len(present)).astype(int)]
        return found
    groups = np.array_split(present, min(count, max(len(present) // _BLURRED_ROWS, 1)))
    ends = np.cumsum([0, *map(len, groups)]) / len(present) * count
    means = np.array([(group - present[0]).mean() for group in groups])
    areas = np.append(0, np.cumsum(means * np.diff(ends)))  # so that the mean is kept
    found[:count] = present[0] + np.diff(np.interp(np.arange(count + 1), ends, areas))
    return found.clip(present[0], present[-1])


def fit_quantiles(schema: Schema, values: np.ndarray) -> np.ndarray:
    """(inputs, QUANTILES): equally likely values of each input, rising, with the gaps last."""
    pairs = zip(values.T, schema.inputs, strict=True)
    return np.array([_quantiles(own, bool(column.levels)) for own, column in pairs])


def _level_features(schema: Schema) -> dict[int, list[int]]:
    found: dict[int, list[int]] = {}
    for place, feature in enumerate(schema.features):
        if feature.kind is FeatureKind.LEVEL:
            found.setdefault(feature.input, []).append(place)
    return found


def level_shares(fitted: Fitted) -> dict[int, np.ndarray]:
    """For each category input, (clusters, levels): how often each level occurs in each cluster."""
    schema, found = fitted.schema, {}
    for index, places in _level_features(schema).items():
        features = [schema.features[place] for place in places]
        shares = np.zeros((len(fitted.region.sizes), len(schema.inputs[index].levels)))
        own = fitted.region.typical[:, places] * [f.scale for f in features]
        shares[:, [int(f.parameter) for f in features]] = own + [f.center for f in features]
        found[index] = shares.clip(0)
    return found


def _plain(column: Column, value: float, present: np.ndarray) -> float:
    """A value that someone might have set. `present` are the input's quantiles."""
    if {column.low, column.high} == set(present):  # nothing is known of what lies between
        return column.low if value <= (column.low + column.high) / 2 else column.high
    if column.kind is not Kind.NUMBER:
        is_long = column.is_daily or column.high - column.low > QUANTILES * DAY
        value = value // DAY * DAY + column.low % DAY if is_long else np.rint(value)
    elif (present == value).sum() > 1:  # a setting that was used
        value = column.rounded(value, 2 * _DIGITS)
    else:
        value = np.rint(value) if column.is_whole else column.rounded(value, _DIGITS)
    return min(max(value, column.low), column.high)


def _centres(fitted: Fitted) -> np.ndarray:
    """(1 + clusters, inputs): the medians, and then each cluster's middle, the largest first."""
    schema, region = fitted.schema, fitted.region
    order = np.argsort(-region.sizes, kind="stable")
    found = np.zeros((1 + len(order), len(schema.inputs)))
    found[1:, schema.smooth_inputs] = schema.smooth_values(
        region.typical[order][:, region.features]
    )
    shares = level_shares(fitted)
    for index, (column, own) in enumerate(zip(schema.inputs, fitted.quantiles, strict=True)):
        if column.levels:
            weights = np.vstack([region.sizes @ shares[index], shares[index][order]])
            found[:, index] = weights.argmax(axis=1)
        else:
            present = own[~np.isnan(own)]
            found[0, index] = np.median(present) if len(present) else column.low
            found[:, index] = [_plain(column, value, present) for value in found[:, index]]
    return found


def _are_usually_blank(fitted: Fitted) -> np.ndarray:
    """More often than at any one level or, for a number that is in no tie, than not."""
    tied, found = {index for tie in fitted.ties for index in tie.inputs}, []
    for index, (column, own) in enumerate(zip(fitted.schema.inputs, fitted.quantiles, strict=True)):
        present = own[~np.isnan(own)]
        rival = (
            np.bincount(present.astype(int), minlength=1).max() if column.levels else len(present)
        )
        found.append(len(own) - len(present) > rival and index not in tied)
    return np.array(found)


def _typical(fitted: Fitted) -> np.ndarray:
    """Medians may combine as no row did, where the table holds several kinds of thing."""
    schema, is_free = fitted.schema, np.ones(len(fitted.schema.inputs), bool)
    centres = _centres(fitted)
    lows, highs = schema.ranges
    settled = Ties(fitted.ties, schema.inputs).settled(centres, lows, highs, is_free)
    distances = fitted.region.tolerant.distances(schema.encode(settled)).min(axis=1)
    return np.where(_are_usually_blank(fitted), np.nan, centres[distances.clip(AWAY).argmin()])


def with_typical(fitted: Fitted, given: dict[int, np.ndarray]) -> np.ndarray:
    """(N, inputs): each input that is not given is typical, as far as the ties allow."""
    columns, count = fitted.schema.inputs, max(map(len, given.values()), default=1)
    values, is_free = np.tile(_typical(fitted), (count, 1)), np.ones(len(columns), bool)
    for index, own in given.items():
        values[:, index], is_free[index] = own, False
    ties, (lows, highs) = Ties(fitted.ties, columns), fitted.schema.ranges
    return ties.rounded(values, (lows, highs), is_free & np.isin(range(len(columns)), ties.inputs))


def _uncorrelated(count: int, width: int, rng: np.random.Generator) -> np.ndarray:
    """Standard normal columns, with no correlation by chance as far as the rows allow."""
    draws = rng.normal(size=(count, width))
    first = draws[:, : count - 1]
    first[:] = np.linalg.qr(first - first.mean(axis=0))[0] * np.sqrt(count)
    return draws


def _scores(fitted: Fitted, count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, inputs): numbers that rise and fall together as the inputs did."""
    region, shares = fitted.region, level_shares(fitted)
    weights, rank = region.sizes / region.sizes.sum(), region.axes.shape[1]
    clusters = np.searchsorted(weights.cumsum(), (np.arange(count) + 0.5) / count)
    width = len(region.features)
    draws = _uncorrelated(count, rank + len(shares) + (width if rank < width else 0), rng)
    across = (region.leftover / _LEFTOVER_DEVIATIONS) ** 2 if rank < width else 0.0
    shapes = np.linalg.inv(region.whiteners)  # of ellipsoids, so wider than a deviation
    within = max(width - across - weights @ (region.means**2).sum(axis=1), _LEAST_WITHIN)
    shapes *= np.sqrt(within / max(weights @ (shapes**2).sum(axis=(1, 2)), _LEAST_WITHIN))
    along = region.means[clusters] + np.einsum("nr,nrs->ns", draws[:, :rank], shapes[clusters])
    scores = rng.random((count, len(fitted.schema.inputs)))
    scores[:, fitted.schema.smooth_inputs] = along @ region.axes.T
    if across:
        aside = draws[:, -width:] - draws[:, -width:] @ region.axes @ region.axes.T
        scores[:, fitted.schema.smooth_inputs] += aside * np.sqrt(across / (width - rank))
    for draw, (index, own) in zip(draws[:, rank:].T, shares.items(), strict=False):
        codes = np.arange(own.shape[1])
        mean = own @ codes
        deviation = np.sqrt((own @ codes**2 - mean**2).clip(0))
        scores[:, index] = mean[clusters] + (deviation[clusters] + _LEAST_WITHIN) * draw
    return scores


def _drawn_rows(fitted: Fitted, rounds: int, rng: np.random.Generator) -> np.ndarray:
    scores = _scores(fitted, rounds * QUANTILES, rng)
    rising = np.repeat(fitted.quantiles.T, rounds, axis=0)
    scores[rng.permuted(np.isnan(rising), axis=0)] = np.inf  # gaps fall anywhere
    return np.take_along_axis(rising, scores.argsort(axis=0).argsort(axis=0), axis=0)


def made_up_rows(fitted: Fitted, rounds: int = 1) -> np.ndarray:
    """(rounds x QUANTILES, inputs): each input has its own spread, and they move together.

    In one round, a few rows would decide the mean of a skewed target, such as a logged one. So
    there it is the set, of several, whose mean prediction is nearest to the mean of all.
    """
    rng = np.random.default_rng(0)
    count = min(_SET_INPUTS // len(fitted.schema.inputs), _MOST_SETS)
    if rounds > 1 or count < 2:
        return _drawn_rows(fitted, rounds, rng)
    sets = np.array([_drawn_rows(fitted, 1, rng) for _ in range(count)])
    predicted = fitted.predict(np.concatenate(sets)).reshape(count, QUANTILES, -1)
    gaps = predicted.mean(axis=1) - predicted.mean(axis=(0, 1))
    return sets[((gaps / predicted.std(axis=(0, 1)).clip(1e-300)) ** 2).sum(axis=1).argmin()]

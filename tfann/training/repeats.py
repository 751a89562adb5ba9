"""Rows that repeat one setting. Held-out repeats say nothing of the values between settings."""

import numpy as np

from tfann.schema.folds import numbered, row_hashes
from tfann.training.problem import Problem

_MOST_ROWS = 2000  # each is compared with all
_APART = 2  # the nearest other row is so many times as far as a setting's own rows are


def near_repeats(problem: Problem) -> np.ndarray | None:
    """Each row's setting, if most have the target of a few others and nearly their inputs.

    So have a calibration's readings of one standard. Their scatter is noise, but fitted as they
    are, they would draw a flat step at each standard.
    """
    data = problem.data
    if problem.schema.classes or len(data) > _MOST_ROWS:
        return None
    targets = numbered(row_hashes(data.truth))
    if 2 * targets.max() >= len(data):
        return None
    from scipy.spatial.distance import cdist

    distances = cdist(*[data.x / data.x.std(axis=0).clip(1e-300)] * 2)
    to_another = np.where(targets[:, None] != targets, distances, np.inf).min(axis=1)
    is_near = distances * _APART < to_another[:, None]
    spread = np.where(is_near, distances, 0).max(axis=1)
    is_tight = _APART * spread < np.where(is_near, np.inf, distances).min(axis=1)
    if np.mean(is_tight & (spread > 0)) < 0.5:
        return None
    return numbered(np.where(is_tight & (spread > 0), is_near.argmax(axis=1), np.arange(len(data))))


def count_settings(problem: Problem) -> int:
    """Between which a model must find its way. Categories alone have nothing between them."""
    if not problem.schema.smooth_features:
        return len(problem.data)
    keys = row_hashes(problem.data.values) if problem.repeats is None else problem.repeats
    return len(np.unique(keys))

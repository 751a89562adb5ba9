"""Ranks without scipy.stats, whose import takes longer than a small fit."""

import numpy as np


def ranks(values: np.ndarray) -> np.ndarray:
    """Centred and of length 1, so that a dot product is a rank correlation; 0 where absent."""
    present = np.sort(values[~np.isnan(values)])
    places = np.searchsorted(present, values) + np.searchsorted(present, values, side="right")
    centred = np.where(np.isnan(values), 0.0, places - len(present))
    return centred / (np.linalg.norm(centred) or 1)

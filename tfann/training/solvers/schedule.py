"""How the rate changes over a run."""

import numpy as np

_WARM_UP = 0.05  # of the steps


def scheduled(rate: float, steps: np.ndarray, horizon: int | None) -> np.ndarray:
    """At each of the steps: a warm-up and a cosine decay over the `horizon`, or else constant."""
    rates = np.full(len(steps), rate)
    if horizon:
        rates *= np.minimum((steps + 1.0) / (_WARM_UP * horizon), 1)
        rates *= 0.5 + 0.5 * np.cos(np.pi * np.minimum(steps / horizon, 1))
    return rates

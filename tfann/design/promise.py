"""How much a run promises: its expected improvement, times the chance that it meets the goal."""

import numpy as np
from scipy.special import erfcx, log_ndtr

from tfann.design.judge import Judge
from tfann.design.surrogate import Surrogate

_LEAST_DOUBT = 1e-4  # deviations: so that a formula of inputs alone still has a slope
_BAND = 0.1  # deviations, within which a measurement meets an equation
_SURE = 2  # deviations
_FAR_TAIL, _FAR_AHEAD = -1e3, 5


def _log_improvement(z: np.ndarray) -> np.ndarray:
    """Of the mean of max(z + a standard normal, 0). It keeps a slope where that is nearly 0."""
    near = z.clip(_FAR_TAIL, _FAR_AHEAD)
    mills = np.sqrt(np.pi / 2) * erfcx(-near / np.sqrt(2))
    found = np.log1p(near * mills) - np.minimum(z, _FAR_AHEAD) ** 2 / 2 - np.log(2 * np.pi) / 2
    return found + np.log(np.maximum(z / _FAR_AHEAD, 1))


def _mean_and_doubt(found: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From a formula at the mean outputs, and a deviation above and below that for each."""
    moves = np.nan_to_num(found[1:] - found[0])
    return found[0] + moves.sum(axis=0) / 2, np.sqrt((moves**2).sum(axis=0) / 2 + _LEAST_DOUBT**2)


class Promise:
    def __init__(self, surrogate: Surrogate, judge: Judge, to_beat: float) -> None:
        self._surrogate, self._judge, self._to_beat = surrogate, judge, to_beat

    def __call__(self, values: np.ndarray, moments: np.ndarray) -> np.ndarray:
        """(N,): a logarithm. With no aim, the improvement is in what is known."""
        judge, schema, (mean, _, variance) = self._judge, self._surrogate.schema, moments
        doubted = np.eye(mean.shape[1])[variance.any(axis=0)]
        sides = np.vstack([np.zeros(mean.shape[1]), doubted, -doubted])
        scaled = mean + sides[:, None] * np.sqrt(variance)
        outputs = schema.decode(scaled.reshape(-1, mean.shape[1])).reshape(scaled.shape)
        # A run teaches little where its noise is greater than the doubt.
        known = np.sqrt(self._surrogate.noise / (self._surrogate.noise + variance))
        found = np.log((1 - known).max(axis=1) + _LEAST_DOUBT)
        if judge.goal.aims:
            cost, doubt = _mean_and_doubt(judge.aims(values, outputs).sum(axis=-1))
            lead = (self._to_beat - cost) / doubt
            found += _log_improvement(lead)
            # A gain that is beyond doubt counts in full, however little its run would teach.
            with np.errstate(divide="ignore", invalid="ignore"):
                found = np.log(doubt) + np.logaddexp(found, np.log((lead - _SURE).clip(0)))
        else:
            found += np.log(variance.sum(axis=1) + _LEAST_DOUBT**2) / 2
        if judge.goal.requirements:
            slacks, doubts = _mean_and_doubt(judge.slacks(values, outputs))
            found += log_ndtr(slacks / doubts).sum(axis=1)
            gaps, doubts = _mean_and_doubt(judge.gaps(values, outputs))
            found += log_ndtr((_BAND - np.abs(gaps)) / doubts).sum(axis=1)
        return found

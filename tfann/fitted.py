"""A fitted model as plain values: all that model.npz holds."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tfann.errors import TfannError
from tfann.intervals import Calibration
from tfann.network import Network
from tfann.schema.encoding import Schema
from tfann.support import Support

HISTORY_COLUMNS = ("step", "loss", "accuracy", "held_out_loss", "seconds")
_BLOCK_FEATURES = 2_000_000


@dataclass(frozen=True)
class Fitted:
    schema: Schema
    network: Network
    support: Support
    calibrations: tuple[Calibration, ...]  # one for each target, or none
    history: np.ndarray  # (checks, HISTORY_COLUMNS)
    outcome: dict[str, Any]  # scores, and how training went
    resume: dict[str, np.ndarray] = field(default_factory=dict)  # lets sgd go on from here

    def predict(self, values: np.ndarray, level: float | None = None) -> np.ndarray:
        """(N, O) in the user's units; with an interval's `level`, (3, N, O): it, low, high."""
        block = _BLOCK_FEATURES // len(self.schema.features) + 1
        if len(values) > block:
            starts = range(0, len(values), block)
            return np.concatenate([self.predict(values[i : i + block], level) for i in starts], -2)
        with np.errstate(all="ignore"):
            x = self.schema.encode(values)
            outputs = self.network(x)
            outputs[self.schema.unusable(values)] = np.nan
            if level is None:
                return self.schema.decode(outputs)
            half = self._half_widths(level, x, outputs)
            return np.array([self.schema.decode(outputs + side * half) for side in (0, -1, 1)])

    def _half_widths(self, level: float, x: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        if not 0 < level < 1:
            raise TfannError(f"The interval is {level:g}; expected a share such as 0.9.")
        if self.schema.classes:
            raise TfannError("A classifier gives probabilities, not intervals. Leave it out.")
        if not self.calibrations:
            raise TfannError(
                "Intervals need rows that the network did not train on, and this model held none "
                "out. Train again with `folds: 5` or with `validate_data_path`."
            )
        distance = self.support.distances(x).min(axis=1)
        pairs = zip(self.calibrations, outputs.T, strict=True)
        return np.array([c.half_width(level, x, output, distance) for c, output in pairs]).T

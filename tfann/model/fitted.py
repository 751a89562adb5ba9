"""A fitted model as plain values: all that model.npz holds."""

from dataclasses import dataclass, field

import numpy as np

from tfann.errors import TfannError
from tfann.model.intervals import Calibration
from tfann.model.network import Network
from tfann.model.outcome import Outcome
from tfann.model.region import Region
from tfann.schema.encoding import Schema

HISTORY_COLUMNS = ("step", "loss", "accuracy", "held_out_loss", "seconds")
_BLOCK_FEATURES = 2_000_000  # bounds the memory of one call


def _blocks(schema: Schema, values: np.ndarray) -> list[np.ndarray]:
    size = _BLOCK_FEATURES // len(schema.features) + 1
    return [values[start : start + size] for start in range(0, max(len(values), 1), size)]


def _outputs(schema: Schema, network: Network, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The features, and the network's outputs: NaN for a row that gets no prediction."""
    x, unusable = schema.encode(values), schema.unusable(values)
    x[unusable] = 0
    outputs = network(x)
    outputs[unusable] = np.nan
    return x, outputs


def predictions(schema: Schema, network: Network, values: np.ndarray) -> np.ndarray:
    """(N, O) in the user's units."""
    with np.errstate(all="ignore"):
        outputs = (_outputs(schema, network, block)[1] for block in _blocks(schema, values))
        return np.concatenate([schema.decode(found) for found in outputs])


@dataclass(frozen=True)
class Fitted:
    schema: Schema
    network: Network
    region: Region
    calibrations: tuple[Calibration, ...]  # one for each target, or none
    history: np.ndarray  # (checks, HISTORY_COLUMNS)
    outcome: Outcome
    resume: dict[str, np.ndarray] = field(default_factory=dict)  # lets sgd go on from here

    def predict(self, values: np.ndarray, level: float | None = None) -> np.ndarray:
        """(N, O) in the user's units; with an interval's `level`, (3, N, O): it, low, high."""
        if level is None:
            return predictions(self.schema, self.network, values)
        found = []
        with np.errstate(all="ignore"):
            for block in _blocks(self.schema, values):
                x, outputs = _outputs(self.schema, self.network, block)
                half = self._half_widths(level, x, outputs)
                found.append([self.schema.decode(outputs + side * half) for side in (0, -1, 1)])
        return np.concatenate(found, axis=1)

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
        distance = self.region.distances(x).min(axis=1)
        pairs = zip(self.calibrations, outputs.T, strict=True)
        return np.array([c.half_width(level, x, output, distance) for c, output in pairs]).T

"""A fitted model as plain values: all that model.npz holds."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tfann.errors import TfannError
from tfann.model.intervals import Calibration, Unknowns, check_level, rows_needed
from tfann.model.law import student_t
from tfann.model.network import Network
from tfann.model.outcome import Outcome
from tfann.model.pairings import Pairing
from tfann.model.region import Region
from tfann.model.ties import Tie
from tfann.schema.encoding import UNSEEN, Kind, Schema

Forward = Callable[[np.ndarray], np.ndarray]  # from features to outputs
Computation = Callable[[np.ndarray, np.ndarray], np.ndarray]  # likewise, given their values too
HISTORY_COLUMNS = ("step", "loss", "accuracy", "held_out_loss", "seconds")
# Distances from the data's region, whose edge is 1.
UNLIKE, MEANINGLESS = 3, 20
# Past an input's range: the share of it within which an interval is always given, the least
# rows' spacings that this is, and the multiple of the prediction's move that may be wrong.
PAST_EDGE, EDGE_SPACINGS, EDGE_DOUBT = 0.1, 3, 2
_BLOCK_FEATURES = 2_000_000  # bounds the memory of one call


def _blocks(schema: Schema, values: np.ndarray) -> list[np.ndarray]:
    size = _BLOCK_FEATURES // len(schema.features) + 1
    return [values[start : start + size] for start in range(0, max(len(values), 1), size)]


def _outputs(
    schema: Schema, network: Computation, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The features, and the network's outputs: NaN for a row that gets no prediction."""
    x, unusable = schema.encode(values), schema.unusable(values)
    x[unusable] = 0
    outputs = network(x, values)
    outputs[unusable] = np.nan
    return x, outputs


def predictions(schema: Schema, network: Computation, values: np.ndarray) -> np.ndarray:
    """(N, O) in the user's units."""
    with np.errstate(all="ignore"):
        outputs = (_outputs(schema, network, block)[1] for block in _blocks(schema, values))
        return np.concatenate([schema.decode(found) for found in outputs])


@dataclass(frozen=True)
class Fitted:
    schema: Schema
    network: Network
    region: Region
    quantiles: np.ndarray  # (inputs, Q), as `typical.fit_quantiles` gives them
    ties: tuple[Tie, ...]
    pairings: tuple[Pairing, ...]
    calibrations: tuple[Calibration, ...]  # one for each target, or none
    unknowns: tuple[Unknowns, ...]  # likewise
    history: np.ndarray  # (checks, HISTORY_COLUMNS)
    outcome: Outcome
    resume: dict[str, np.ndarray] = field(default_factory=dict)  # lets sgd go on from here

    def predict(self, values: np.ndarray, level: float | None = None) -> np.ndarray:
        """(N, O) in the user's units; with an interval's `level`, (3, N, O): it, low, high."""
        blocks = _blocks(self.schema, values)
        return np.concatenate([self._predicted(block, level)[1] for block in blocks], axis=-2)

    def has_intervals(self, level: float) -> bool:
        if self.network.law and not self.network.members:
            return self.network.law.freedom > 0
        counts = [len(own.ratios) for own in self.calibrations]
        return bool(counts) and min(counts) >= rows_needed(level)

    def predict_and_check(
        self, values: np.ndarray, level: float | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Also the rows that are far from the data although each number is within its range."""
        numbers = values[:, self.schema.smooth_inputs]
        low, high = self.schema.ranges[:, self.schema.smooth_inputs]
        predicted, are_far = [], []
        for block in _blocks(self.schema, values):
            x, sides = self._predicted(block, level)
            predicted.append(sides)
            with np.errstate(all="ignore"):
                are_far.append(self.region.tolerant.excludes(x, UNLIKE))
        is_inside = ((numbers >= low) & (numbers <= high)).all(axis=1)
        is_inside &= ~self.schema.unusable(values)
        return np.concatenate(predicted, axis=-2), is_inside & np.concatenate(are_far)

    def _predicted(self, block: np.ndarray, level: float | None) -> tuple[np.ndarray, np.ndarray]:
        """The features too."""
        with np.errstate(all="ignore"):
            x, outputs = _outputs(self.schema, self.network, block)
            if level is None:
                return x, self.schema.decode(outputs)
            half = self._half_widths(level, block, x, outputs)
            return x, np.array([self.schema.decode(outputs + side) for side in (0, -half, half)])

    def _distance(self, values: np.ndarray, x: np.ndarray) -> np.ndarray:
        """From the data, but for what has a measured cost: a later time, and a filled-in number."""
        index = max((own.sign for own in self.unknowns), default=-1)
        if index >= 0 and not (time := self.schema.inputs[index]).levels:
            values = values.copy()
            values[:, index] = values[:, index].clip(time.low, time.high)
            x = self.schema.encode(values)
        distance = self.region.distances(x).min(axis=1)
        is_filled = np.isnan(values[:, self.schema.smooth_inputs]).any(axis=1)
        return np.where(is_filled, distance.clip(max=UNLIKE), distance)

    @cached_property
    def edges(self) -> np.ndarray:
        """(4, inputs): each number's range, and how far an interval always reaches past it."""
        sign, edges = max((own.sign for own in self.unknowns), default=-1), []
        reach = max(PAST_EDGE, EDGE_SPACINGS / self.outcome.rows)
        for index, column in enumerate(self.schema.inputs):
            is_plain = column.kind is Kind.NUMBER and index != sign  # a time has its own measure
            is_plain = is_plain and not self.network.is_a_law
            ends = column.spread(np.array([-reach, 1 + reach]))
            edges.append([column.low, column.high, *ends] if is_plain else [-np.inf, np.inf] * 2)
        return np.array(edges).T

    def _past_edges(self, values: np.ndarray, outputs: np.ndarray, half: np.ndarray) -> np.ndarray:
        """No held-out row shows how a network goes on past its data, so all its move is in doubt.

        So is the move that it may fail to make, for which the same step inwards stands.
        """
        low, high, lowest, highest = self.edges
        rows = np.flatnonzero(((values < low) | (values > high)).any(axis=1))
        if not len(rows):
            return half
        outside, edge = values[rows], values[rows].clip(low, high)
        at_edge, inwards = (
            self.network(self.schema.encode(points), points)
            for points in (edge, (2 * edge - outside).clip(low, high))
        )
        doubt = EDGE_DOUBT * np.maximum(abs(outputs[rows] - at_edge), abs(inwards - at_edge))
        is_far = ((outside < lowest) | (outside > highest)).any(axis=1, keepdims=True)
        matters = doubt > half[rows].clip(max=1)  # 1 is the target's deviation
        half[rows] = np.where(is_far & matters, np.nan, np.hypot(half[rows], doubt))
        return half

    def _half_widths(
        self, level: float, values: np.ndarray, x: np.ndarray, outputs: np.ndarray
    ) -> np.ndarray:
        check_level(level)
        if self.schema.classes:
            raise TfannError("A classifier gives probabilities, not intervals. Leave it out.")
        law, is_corrected = self.network.law, bool(self.network.members)
        if law and not law.freedom:
            raise TfannError("Intervals need more rows than the formula has parameters. Add some.")
        if not self.calibrations and not law:
            raise TfannError(
                "Intervals need rows that the network did not train on, and this model held none "
                "out. Train again with `folds: 5` or with `validate_data_path`."
            )
        distance = np.zeros(len(x)) if self.network.is_a_law else self._distance(values, x)
        # One level alone shows nothing of how far another may lie.
        is_sole = [len(column.levels) == 1 for column in self.schema.inputs]
        distance[(values[:, is_sole] == UNSEEN).any(axis=1)] = np.inf
        halves = []
        for index, target in enumerate(self.schema.targets):
            if law and not is_corrected:
                half = law.half_width(level, values)
            else:
                half = self.calibrations[index].half_width(level, x, outputs[:, index], distance)
            if law and is_corrected:
                half = np.hypot(half, student_t(law.freedom, level) * law.doubt(values))
            ends = np.log([target.low, target.high]) if target.log else (target.low, target.high)
            away = distance
            if self.unknowns:
                own = self.unknowns[index]
                reach = own.reach(self.schema, values)
                half, away = own.widened(half, level, values, reach), np.maximum(distance, reach)
            # So far away, its width is a guess; and one as wide as the target's range says nothing.
            is_vast = half * target.scale > np.ptp(ends)
            is_void = (distance > MEANINGLESS) | ((away > UNLIKE) & is_vast)
            halves.append(np.where(is_void, np.nan, half))
        return self._past_edges(values, outputs, np.array(halves).T)

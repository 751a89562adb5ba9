"""A model's columns, and the encoding between their values and a network's numbers.

Three stages, with N rows: cells become `values` (N, inputs), floats in the user's units with
categories as codes and dates as seconds; those become `features` (N, F); a network's `outputs`
(N, O) are decoded to the targets' units, or to class probabilities.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import StrEnum
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np

from tfann.tables.dates import DAY, date_text

UNSEEN = -1.0  # the code of a category that training never saw
NO_ANSWER = np.inf  # in place of a value, it leaves its row without a prediction


_CACHED_FEATURES = 100_000  # a block of this many stays in the processor's cache
_LARGEST_EXPONENT = 700  # exp of more overflows
RANGE_DIGITS = 4  # that mean something, of a column's range


class Kind(StrEnum):
    NUMBER = "number"
    CATEGORY = "category"
    DATE = "date"
    TIME = "time"


class FeatureKind(StrEnum):
    VALUE = "value"
    LOG = "log"
    WAVE = "wave"
    LEVEL = "level"  # 1 at one code
    CODE = "code"  # of a category with too many levels for one feature each
    MISSING = "missing"  # 1 where the value is


class LabelType(StrEnum):
    """How Python gets a classifier's labels."""

    TEXT = "text"
    WHOLE = "whole"
    TRUTH = "truth"


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    low: float = 0.0
    high: float = 0.0
    levels: tuple[str, ...] = ()
    log: bool = False
    has_missing: bool = False
    deviation: float = 0.0
    is_whole: bool = False
    markers: tuple[float, ...] = ()  # numbers that meant "no reading" in training
    spare_markers: tuple[float, ...] = ()  # those that training never met; they get no prediction
    convention: str | None = None  # its decimal mark or date order in training
    zone: str | None = None  # of its times in training; None if they named none
    is_duration: bool = False  # a number of seconds, which may be written h:mm:ss
    is_percent: bool = False  # its cells were written so, as 55.2% for 0.552
    direction: int = 0  # inputs only: 1 or -1 if predictions can only rise or fall with it
    center: float = 0.0  # targets only: inputs are scaled feature by feature
    scale: float = 1.0
    floor: float = -np.inf  # targets only: the limits of predictions
    ceiling: float = np.inf
    offset: float = 0.0  # added before the logarithm, so that 0 has one; never in a saved model

    @property
    def is_daily(self) -> bool:
        """Whether it holds dates with no time of day."""
        return self.kind is Kind.DATE and not self.low % DAY + self.high % DAY

    def show(self, value: float) -> str:
        if not np.isfinite(value) or (self.levels and value == UNSEEN):
            return "-"
        if self.kind is Kind.CATEGORY:
            return self.levels[int(value)]
        if self.kind is not Kind.NUMBER:
            return date_text(value, self.kind is Kind.TIME, self.zone)
        span = (self.high - self.low) or abs(value) or 1.0
        digits = 6 + np.log10(max(abs(value) / span, 1))  # more where it is far from 0
        return f"{value:.{int(min(digits, 15))}g}"

    def rounded(self, value: float, digits: int = RANGE_DIGITS) -> float:
        """To so many digits of the range or, in logarithm, of the value itself."""
        size = abs(value) + self.offset if self.log else self.high - self.low
        if self.levels or not size or not np.isfinite(value):
            return value
        places = digits - 1 - int(np.floor(np.log10(size)))
        return round(float(value), places if self.log else max(places, 0)) + 0.0

    def spread(self, shares: np.ndarray) -> np.ndarray:
        """Values across the training range, for shares from 0 to 1."""
        if self.kind is Kind.CATEGORY:
            return np.minimum(np.floor(shares * len(self.levels)), len(self.levels) - 1)
        if self.log:
            low, high = self.low + self.offset, self.high + self.offset
            return low * (high / low) ** shares - self.offset
        return self.low + shares * (self.high - self.low)


@dataclass(frozen=True)
class Feature:
    """(f(value) - center) / scale, with `fill` in place of f for a missing value."""

    input: int
    kind: FeatureKind  # which f
    parameter: float = 0.0  # a wave's period, or a level's code
    phase: float = 0.0
    fill: float = 0.0
    center: float = 0.0
    scale: float = 1.0

    @property
    def is_smooth(self) -> bool:
        return self.kind in (FeatureKind.VALUE, FeatureKind.LOG)


@dataclass(frozen=True)
class FeatureGroup:
    """The fields of all features of one kind, as arrays."""

    kind: FeatureKind
    places: np.ndarray
    input: np.ndarray
    parameter: np.ndarray
    phase: np.ndarray
    fill: np.ndarray
    center: np.ndarray
    scale: np.ndarray


def unscaled(o: Any, feature: Feature | FeatureGroup, values: Any, is_absent: Any) -> Any:
    """f of the values, in any arithmetic `o`: NumPy, tensors or source text."""
    match feature.kind:
        case FeatureKind.LOG:
            return o.log(values)
        case FeatureKind.WAVE:
            within = o.mod(values, o.constant(feature.parameter))
            angle = within * o.constant(2 * np.pi / feature.parameter)
            return o.sin(angle + o.constant(feature.phase))
        case FeatureKind.LEVEL:
            return o.flag(o.equal(values, o.constant(feature.parameter)))
        case FeatureKind.MISSING:
            return o.flag(is_absent)
    return values


def encoded(o: Any, feature: Feature | FeatureGroup, values: Any, is_absent: Any) -> Any:
    """The feature as a network sees it. `is_absent` is None where no value can be."""
    found = unscaled(o, feature, values, is_absent)
    if is_absent is not None and feature.kind is not FeatureKind.MISSING:
        found = o.where(is_absent, o.constant(feature.fill), found)
    return (found - o.constant(feature.center)) / o.constant(feature.scale)


ARRAYS = SimpleNamespace(
    log=lambda values: np.log(np.where(values > 0, values, 1.0)),
    mod=np.mod,
    sin=np.sin,
    equal=np.equal,
    where=np.where,
    flag=lambda condition: condition.astype(float),
    constant=lambda value: value,
)


def absent(kind: FeatureKind, values: np.ndarray) -> np.ndarray:
    """Where a feature of this kind has nothing to go on."""
    if kind is FeatureKind.LOG:
        return ~(values > 0)
    if kind in (FeatureKind.LEVEL, FeatureKind.CODE):
        return ~(values > UNSEEN)
    return np.isnan(values)


@dataclass(frozen=True)
class Schema:
    inputs: tuple[Column, ...]
    features: tuple[Feature, ...]
    targets: tuple[Column, ...]
    columns: tuple[str, ...]  # every column of the training table, in order
    missing: tuple[str, ...] = ()
    detection_limit: str | None = None
    label_type: LabelType = LabelType.TEXT

    @property
    def classes(self) -> tuple[str, ...]:
        return self.targets[0].levels

    @property
    def output_count(self) -> int:
        return len(self.classes or self.targets)

    @cached_property
    def smooth_features(self) -> list[int]:
        return [i for i, feature in enumerate(self.features) if feature.is_smooth]

    @cached_property
    def smooth_inputs(self) -> list[int]:
        return [self.features[index].input for index in self.smooth_features]

    @cached_property
    def ranges(self) -> np.ndarray:
        """(2, inputs): their lowest and highest values in training."""
        return np.array([[column.low, column.high] for column in self.inputs]).T

    @cached_property
    def directions(self) -> np.ndarray:
        """(F,): 1 or -1 for a feature with which predictions can only rise or fall."""
        return np.array(
            [self.inputs[f.input].direction if f.is_smooth else 0 for f in self.features]
        )

    @property
    def is_positional(self) -> bool:
        """Whether it was trained on a table without names, whose columns are 0, 1, 2..."""
        places = [int(name) if name.isascii() and name.isdigit() else -1 for name in self.columns]
        return (
            0 <= places[0] <= 1 and places == sorted(set(places)) and places[-1] < 2 * len(places)
        )

    def output_names(self) -> list[str]:
        if self.classes:
            return [f"probability_{label}" for label in self.classes]
        return [target.name for target in self.targets]

    @cached_property
    def feature_groups(self) -> list[FeatureGroup]:
        groups = []
        for kind in FeatureKind:
            if places := [i for i, feature in enumerate(self.features) if feature.kind == kind]:
                names = (field.name for field in fields(FeatureGroup)[2:])
                arrays = (np.array([getattr(self.features[i], n) for i in places]) for n in names)
                groups.append(FeatureGroup(kind, np.array(places), *arrays))
        return groups

    def encode(self, values: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        features: np.ndarray = np.empty((len(values), len(self.features)), dtype)
        block = _CACHED_FEATURES // len(self.features) + 1
        for rows in (slice(start, start + block) for start in range(0, len(values), block)):
            for group in self.feature_groups:
                own = values[rows, group.input]
                if group.kind is FeatureKind.LOG:
                    own = own + self._offsets[group.input]
                features[rows, group.places] = encoded(ARRAYS, group, own, absent(group.kind, own))
        return features

    def smooth_values(self, x: np.ndarray, features: Sequence[int] | None = None) -> np.ndarray:
        """The values behind the columns x of smooth `features`, or of all smooth ones."""
        own = [self.features[i] for i in (self.smooth_features if features is None else features)]
        values = x * [feature.scale for feature in own] + [feature.center for feature in own]
        is_log = np.array([feature.kind is FeatureKind.LOG for feature in own], bool)
        values[:, is_log] = np.exp(values[:, is_log])
        return values

    @cached_property
    def _logged(self) -> list[int]:
        return [index for index, column in enumerate(self.inputs) if column.log]

    @cached_property
    def _offsets(self) -> np.ndarray:
        return np.array([column.offset for column in self.inputs])

    def unusable(self, values: np.ndarray) -> np.ndarray:
        """Rows that get no prediction: they are marked so, or have no logarithm."""
        has_no_log = values[:, self._logged] <= -self._offsets[self._logged]
        return (values == NO_ANSWER).any(axis=1) | has_no_log.any(axis=1)

    def encode_targets(self, truth: np.ndarray) -> np.ndarray:
        if self.classes:
            return np.where(np.isnan(truth), np.nan, truth == np.arange(len(self.classes)))
        scaled = np.empty_like(truth)
        with np.errstate(all="ignore"):
            for index, target in enumerate(self.targets):
                values = np.log(truth[:, index] + target.offset) if target.log else truth[:, index]
                scaled[:, index] = (values - target.center) / target.scale
        return np.where(np.isfinite(scaled), scaled, np.nan)

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        outputs = outputs.astype(np.float64)
        if self.classes:
            odds = np.exp(outputs - outputs.max(axis=1, keepdims=True))
            return odds / odds.sum(axis=1, keepdims=True)
        for index, target in enumerate(self.targets):
            values = outputs[:, index] * target.scale + target.center
            if target.log:
                values = np.exp(np.minimum(values, _LARGEST_EXPONENT)) - target.offset
            outputs[:, index] = np.minimum(np.maximum(values, target.floor), target.ceiling)
        return outputs

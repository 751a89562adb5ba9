"""A model's columns, and the encoding between their values and a network's numbers.

Three stages, with N rows: cells become `values` (N, inputs), floats in the user's units with
categories as codes and dates as seconds; those become `features` (N, F); a network's `outputs`
(N, O) are decoded to the targets' units, or to class probabilities.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from tfann.tables.dates import date_text

UNSEEN = -1.0  # the code of a category that training never saw


@dataclass(frozen=True)
class Column:
    name: str
    kind: str  # "number", "category", "date" or "time"
    low: float = 0.0
    high: float = 0.0
    levels: tuple[str, ...] = ()
    log: bool = False
    has_missing: bool = False
    deviation: float = 0.0
    is_whole: bool = False
    markers: tuple[float, ...] = ()  # numbers that meant "no reading" in training
    spare_markers: tuple[float, ...] = ()  # those that would have, had they occurred
    convention: str | None = None  # its decimal mark or date order in training
    center: float = 0.0  # targets only: inputs are scaled feature by feature
    scale: float = 1.0

    def show(self, value: float) -> str:
        if np.isnan(value) or (self.levels and value == UNSEEN):
            return "-"
        if self.kind == "category":
            return self.levels[int(value)]
        if self.kind != "number":
            return date_text(value, self.kind)
        span = (self.high - self.low) or abs(value) or 1.0
        return f"{value:.{int(np.clip(6 + np.log10(max(abs(value) / span, 1)), 6, 15))}g}"

    def spread(self, shares: np.ndarray) -> np.ndarray:
        """Values across the training range, for shares from 0 to 1."""
        if self.kind == "category":
            return np.minimum(np.floor(shares * len(self.levels)), len(self.levels) - 1)
        if self.log:
            return self.low * (self.high / self.low) ** shares
        return self.low + shares * (self.high - self.low)


@dataclass(frozen=True)
class Feature:
    """(f(value) - center) / scale, with `fill` in place of f for a missing value."""

    input: int
    kind: str  # f is "value", "log", "wave", "level" (1 at one code) or "missing" (1 if it is)
    parameter: float = 0.0  # a wave's period, or a level's code
    phase: float = 0.0
    fill: float = 0.0
    center: float = 0.0
    scale: float = 1.0


FEATURE_KINDS = ("value", "log", "wave", "level", "missing")


def unscaled(kind: str, values: np.ndarray, parameter: Any, phase: Any) -> np.ndarray:
    """f of the values: NaN where they are missing."""
    if kind == "log":
        return np.log(np.where(values > 0, values, np.nan))
    if kind == "wave":
        return np.sin(values % parameter * (2 * np.pi / parameter) + phase)
    if kind == "level":
        return np.where(values >= 0, values == parameter, np.nan)
    return np.isnan(values).astype(float) if kind == "missing" else values


@dataclass(frozen=True)
class FeatureGroup:
    """The fields of all features of one kind, as arrays."""

    kind: str
    places: np.ndarray
    input: np.ndarray
    parameter: np.ndarray
    phase: np.ndarray
    fill: np.ndarray
    center: np.ndarray
    scale: np.ndarray


@dataclass(frozen=True)
class Schema:
    inputs: tuple[Column, ...]
    features: tuple[Feature, ...]
    targets: tuple[Column, ...]
    columns: tuple[str, ...]  # every column of the training table, in order
    missing: tuple[str, ...] = ()
    label_type: str = "text"  # how Python gets class labels: "text", "whole" or "truth"

    @property
    def classes(self) -> tuple[str, ...]:
        return self.targets[0].levels

    @property
    def output_count(self) -> int:
        return len(self.classes or self.targets)

    @cached_property
    def smooth_features(self) -> list[int]:
        return [i for i, feature in enumerate(self.features) if feature.kind in ("value", "log")]

    @cached_property
    def level_names(self) -> set[str]:
        return {level.casefold() for c in (*self.inputs, *self.targets) for level in c.levels}

    def output_names(self) -> list[str]:
        if self.classes:
            return [f"probability_{label}" for label in self.classes]
        return [target.name for target in self.targets]

    @cached_property
    def feature_groups(self) -> list[FeatureGroup]:
        groups = []
        for kind in FEATURE_KINDS:
            if places := [i for i, feature in enumerate(self.features) if feature.kind == kind]:
                names = (field.name for field in fields(FeatureGroup)[2:])
                arrays = (np.array([getattr(self.features[i], n) for i in places]) for n in names)
                groups.append(FeatureGroup(kind, np.array(places), *arrays))
        return groups

    def encode(self, values: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        features: np.ndarray = np.empty((len(values), len(self.features)), dtype)
        block = 100_000 // len(self.features) + 1  # stays in the processor's cache
        for rows in (slice(start, start + block) for start in range(0, len(values), block)):
            for g in self.feature_groups:
                found = unscaled(g.kind, values[rows, g.input], g.parameter, g.phase)
                found = np.where(np.isnan(found), g.fill, found)
                features[rows, g.places] = (found - g.center) / g.scale
        return features

    @cached_property
    def _logged(self) -> list[int]:
        return [index for index, column in enumerate(self.inputs) if column.log]

    def unusable(self, values: np.ndarray) -> np.ndarray:
        """Rows that get no prediction, since they have no logarithm."""
        return np.asarray((values[:, self._logged] <= 0).any(axis=1))

    def encode_targets(self, truth: np.ndarray) -> np.ndarray:
        if self.classes:
            return np.where(np.isnan(truth), np.nan, truth == np.arange(len(self.classes)))
        scaled = np.empty_like(truth)
        with np.errstate(all="ignore"):
            for index, target in enumerate(self.targets):
                values = np.log(truth[:, index]) if target.log else truth[:, index]
                scaled[:, index] = (values - target.center) / target.scale
        return np.where(np.isfinite(scaled), scaled, np.nan)

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        outputs = outputs.astype(np.float64)
        if self.classes:
            odds = np.exp(outputs - outputs.max(axis=1, keepdims=True))
            return odds / odds.sum(axis=1, keepdims=True)
        for index, target in enumerate(self.targets):
            values = outputs[:, index] * target.scale + target.center
            outputs[:, index] = np.exp(np.minimum(values, 700)) if target.log else values
        return outputs

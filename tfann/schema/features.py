"""Choosing each column's features and scaling."""

from dataclasses import replace

import numpy as np

from tfann.config.keys import Config
from tfann.errors import TfannError
from tfann.model.activations import OUTPUT_RANGES
from tfann.notes import note, one_of_each_kind
from tfann.schema.constraints import directions, with_limits
from tfann.schema.encoding import (
    ARRAYS,
    UNSEEN,
    Column,
    Feature,
    FeatureKind,
    Kind,
    LabelType,
    Schema,
    absent,
    unscaled,
)
from tfann.schema.profile import Profile
from tfann.schema.roles import Role
from tfann.schema.survey import Survey
from tfann.tables.dates import DAY
from tfann.tables.numbers import is_text
from tfann.tables.table import SourceKind
from tfann.text import shown

DECADES = 3  # over so many, a column is better seen in logarithm
_MOST_LEVELS, _LEAST_LEVELS = 500, 50
_MOST_LEVEL_CELLS = 5e7  # rows x levels of one column, which bounds the features' memory
_CODE_SCALE = 2.0**30  # exact, and so large that only a curve can make anything of a code
_PERIODS = {DAY: 2 * DAY, 7 * DAY: 28 * DAY, 365.25 * DAY: 548 * DAY}  # -> the span that shows it


def spans_decades(values: np.ndarray, decades: int = DECADES) -> bool:
    values = values[~np.isnan(values)]
    if not len(values) or values.min() <= 0:
        return False
    low, high = np.percentile(values, [5, 95])
    return bool(high >= 10**decades * low)


def _scaling(values: np.ndarray, scaling: str) -> tuple[float, float]:
    if scaling == "none" or not len(values):
        return 0.0, 1.0
    # Test the range: rounding leaves a constant column a tiny deviation that is not zero.
    if np.ptp(values) == 0:
        return float(values[0]), max(abs(float(values[0])), 1.0)
    if scaling == "minmax":
        return float(values.min()), float(np.ptp(values))
    return float(values.mean()), float((values / np.ptp(values)).std() * np.ptp(values))


def scaled_target(column: Column, values: np.ndarray, scaling: str) -> Column:
    values = values[~np.isnan(values)]
    center, scale = _scaling(np.log(values + column.offset) if column.log else values, scaling)
    return replace(column, center=center, scale=scale)


def _waves(index: int, column: Column, values: np.ndarray) -> list[Feature]:
    periods = [DAY] if column.kind is Kind.TIME else []
    if column.kind is Kind.DATE:
        periods = [p for p, span in _PERIODS.items() if column.high - column.low >= span]
    periods = [period for period in periods if len(np.unique(values % period)) > 2]
    return [
        Feature(index, FeatureKind.WAVE, p, phase) for p in periods for phase in (0.0, np.pi / 2)
    ]


def _levels(index: int, profile: Profile, may_code: bool) -> list[Feature]:
    counts = np.bincount(profile.present.astype(int))
    most = int(np.clip(_MOST_LEVEL_CELLS // len(profile.values), _LEAST_LEVELS, _MOST_LEVELS))
    codes = np.sort(np.argsort(-counts, kind="stable")[:most])
    features = [Feature(index, FeatureKind.LEVEL, float(code)) for code in codes]
    if len(counts) <= most:
        return features
    others = "each get an effect that adds to the other inputs'" if may_code else "share one"
    note(
        f"{shown(profile.column.name)} has {len(counts):,} levels: the commonest {most} have a "
        f"feature each, and the others {others}."
    )
    code = Feature(index, FeatureKind.CODE, fill=UNSEEN, scale=_CODE_SCALE)
    return [*features, code] if may_code else features


def _scaled(feature: Feature, values: np.ndarray, scaling: str) -> Feature:
    if feature.kind is FeatureKind.CODE:
        return feature
    is_absent = absent(feature.kind, values)
    found = unscaled(ARRAYS, feature, values, is_absent)
    if feature.kind is not FeatureKind.MISSING:
        found = found[~is_absent]
    fill = float(found.mean()) if len(found) else 0.0
    if feature.is_smooth:
        center, scale = _scaling(found, scaling)
    else:
        center, scale = fill if scaling == "standard" else 0.0, 1.0
    return replace(feature, fill=fill, center=center, scale=scale)


def _features(index: int, profile: Profile, config: Config, may_code: bool) -> list[Feature]:
    column, scaling = profile.column, config.scaling_in_effect
    if column.kind is Kind.CATEGORY:
        features = _levels(index, profile, may_code)
    else:
        features = [Feature(index, FeatureKind.LOG if column.log else FeatureKind.VALUE)]
        features += [] if column.direction else _waves(index, column, profile.present)
    if column.has_missing:
        features.append(Feature(index, FeatureKind.MISSING))
    if scaling == "none" and column.kind in (Kind.DATE, Kind.TIME):
        scaling = "standard"  # seconds since 1970 are tfann's unit, not the user's
    values = profile.values + column.offset
    return [_scaled(feature, values, scaling) for feature in features]


def _refuse_cell(found: Survey, profile: Profile, wrong: np.ndarray, remedy: str) -> None:
    if wrong.any():
        row = found.kept[wrong.argmax()]
        cell = shown(found.table.cell(row, profile.index))
        raise TfannError(f"{found.table.place(row, profile.index)}: found {cell}, {remedy}")


def _with_log(found: Survey, profile: Profile, may_choose: bool) -> Profile:
    is_number = profile.column.kind is Kind.NUMBER
    if profile.index in found.named["log"]:
        remedy = "but `log` needs numbers above 0. Correct it, or take the column out of `log`."
        has_no_log = profile.values <= -profile.column.offset
        _refuse_cell(found, profile, has_no_log | (not is_number), remedy)
    elif not (may_choose and is_number and spans_decades(profile.values)):
        return profile
    return replace(profile, column=replace(profile.column, log=True))


def _target(found: Survey, profile: Profile, config: Config) -> Column:
    profile = _with_log(found, profile, may_choose=False)
    if config.classifies:
        return profile.column
    low, high = OUTPUT_RANGES[config.output_activation]
    values = (
        np.log(profile.values + profile.column.offset) if profile.column.log else profile.values
    )
    remedy = (
        f"outside the range {low:g} to {high:g} of output_activation {config.output_activation}. "
        "Rescale the target, or remove output_activation."
    )
    _refuse_cell(found, profile, (values < low) | (values > high), remedy)
    scaling = config.scaling_in_effect if config.output_activation == "linear" else "none"
    column = scaled_target(profile.column, profile.values, scaling)
    return with_limits(column, found, profile, config)


def _label_type(found: Survey, target: Profile) -> LabelType:
    levels = target.column.levels
    if levels == ("False", "True"):
        return LabelType.TRUTH
    was_text = found.table.source.kind is SourceKind.TYPED and is_text(
        found.table.columns[target.index]
    )
    digits = (level.removeprefix("-") for level in levels)
    are_whole = all(d.isascii() and d.isdigit() and (d[0] != "0" or d == "0") for d in digits)
    return LabelType.WHOLE if levels and are_whole and not was_text else LabelType.TEXT


def fit_schema(found: Survey, config: Config, may_log: bool) -> Schema:
    """With `may_log`, inputs that span decades are taken in logarithm unasked."""
    inputs = [_with_log(found, profile, may_log) for profile in found.with_role(Role.INPUT)]
    signs = directions(found, config)
    inputs = [replace(p, column=replace(p.column, direction=signs.get(p.index, 0))) for p in inputs]
    targets = found.with_role(Role.TARGET)
    may_code = config.chooses_networks and not config.classifies
    with one_of_each_kind([profile.column.name for profile in targets]):
        columns = tuple(_target(found, profile, config) for profile in targets)
    return Schema(
        inputs=tuple(profile.column for profile in inputs),
        features=tuple(f for i, p in enumerate(inputs) for f in _features(i, p, config, may_code)),
        targets=columns,
        columns=tuple(found.table.names),
        missing=config.missing,
        detection_limit=config.detection_limit,
        label_type=_label_type(found, targets[0]),
    )

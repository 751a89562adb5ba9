"""Going on from a saved network: its shape, weights, scaling and levels, on new rows."""

import shlex
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tfann.config.checks import lm_obstacle
from tfann.config.keys import Config
from tfann.config.reading import read_config
from tfann.errors import TfannError
from tfann.model.activations import OUTPUT_RANGES
from tfann.model.fitted import Fitted
from tfann.model.network import Network
from tfann.schema.constraints import with_limits
from tfann.schema.dataset import Dataset, make_dataset
from tfann.schema.encoding import UNSEEN, Column, Schema
from tfann.schema.findings import Findings
from tfann.schema.matching import labelled_values
from tfann.schema.profile import Profile
from tfann.schema.roles import Reason, Role
from tfann.schema.survey import Survey, worth
from tfann.schema.totals import Totals
from tfann.store.folder import CONFIG, read_model
from tfann.tables.table import is_predicted
from tfann.text import listed, shown
from tfann.training.named import NamedSettings
from tfann.training.novelties import grown_column, grown_network

_LM_WEIGHTS = 1500
_FITTING = (
    "optimizer",
    "learning_rate",
    "regularization",
    "batch_size",
    "weight_decay",
    "beta_1",
    "beta_2",
)
_INHERITED = ("loss", "missing", "detection_limit", "no_reading", "scaling", "log", "target_range")


@dataclass(frozen=True)
class Earlier:
    fitted: Fitted
    inputs_are_named: bool  # by the user, who then knows that other columns are left out


def _earlier_model(config: Config) -> tuple[Fitted, Config]:
    assert config.start_from is not None
    try:
        fitted, saved = read_model(config.start_from)
    except TfannError as error:
        raise config.error(
            "start_from",
            f"cannot be used: {str(error).partition('. ')[0]}. Give a saved model's folder.",
        ) from None
    if fitted.network.law:
        raise config.error("start_from", "is a formula. Fit it afresh to the old and the new rows.")
    (first, *others), shares = fitted.network.members, fitted.network.shares
    if others or first.curves or (shares != 1).any():
        command = [
            "tfann",
            "train",
            "OLD.csv",
            "NEW.csv",
            "--config",
            str(saved.model_save_path / CONFIG),
        ]
        raise config.error(
            "start_from",
            "is a blend, and only a single network can go on. Train it afresh on the old and the "
            f"new rows: {shlex.join([*command, '--model', 'NEW_MODEL'])}",
        )
    return fitted, saved


def _fixed_keys(fitted: Fitted) -> dict[str, Any]:
    schema, (*hidden, last) = fitted.schema, fitted.network.members[0].layers
    return {
        "task": "classification" if schema.classes else "regression",
        "target": tuple(target.name for target in schema.targets),
        "features": tuple(column.name for column in schema.inputs),
        "increasing": tuple(column.name for column in schema.inputs if column.direction > 0),
        "decreasing": tuple(column.name for column in schema.inputs if column.direction < 0),
        "hidden_floors_num": len(hidden),
        "every_hidden_floor_num": tuple(len(layer.bias) for layer in hidden),
        "activation": tuple(layer.activation for layer in hidden) or Config.activation,
        "output_activation": last.activation,
    }


def _as_set(value: Any) -> set[str]:
    return {str(item).casefold() for item in (value if isinstance(value, tuple) else [value])}


def going_on(config: Config) -> tuple[Config, Earlier]:
    """With the keys that the saved model settles, and the safest way to fit a few rows."""
    fitted, saved = _earlier_model(config)
    fixed, earlier = _fixed_keys(fitted), Earlier(fitted, bool(config.features))
    for name, value in fixed.items():
        own = getattr(config, name)
        is_same = (
            own == value if name == "every_hidden_floor_num" else _as_set(own) == _as_set(value)
        )
        if name in config.places and not is_same:
            has = listed(map(str, value)) or "none" if isinstance(value, tuple) else value
            raise config.error(
                name, f"differs from the model of start_from, which has {has}. Remove it."
            )
    left_open = (name for name in _INHERITED if name in saved.places and name not in config.places)
    settings = fixed | {name: getattr(saved, name) for name in left_open}
    categorical = [column.name for column in fitted.schema.inputs if column.levels]
    config = read_config(config, **settings, categorical=categorical)
    suits_lm = fitted.network.size <= _LM_WEIGHTS and not lm_obstacle(config)
    if any(name in config.places for name in _FITTING):
        return config, earlier
    fitting = {"regularization": "bayesian"} if suits_lm else {"optimizer": "adam"}
    return read_config(config, **fitting), earlier


def with_weights(named: NamedSettings, network: Network) -> NamedSettings:
    layers = network.members[0].layers
    weights = tuple({"kernel": a.kernel.tolist(), "bias": a.bias.tolist()} for a in layers)
    return replace(named, network=replace(named.network, initial_weights=weights, is_trained=True))


def _widened(column: Column, values: np.ndarray) -> Column:
    column = replace(column, has_missing=column.has_missing or bool(np.isnan(values).any()))
    values = values[np.isfinite(values)]
    if column.levels or not len(values):
        return column
    low, high = min(column.low, float(values.min())), max(column.high, float(values.max()))
    return replace(column, low=low, high=high, is_whole=column.is_whole and not (values % 1).any())


def _targets(schema: Schema, truth: np.ndarray, found: Survey, config: Config) -> list[Column]:
    """A limit that was only guessed holds as long as the new rows respect it."""
    targets = []
    for old, own, profile in zip(
        schema.targets, truth.T, found.with_role(Role.TARGET), strict=True
    ):
        target = _widened(old, own)
        if config.target_range != "auto":
            target = with_limits(target, found, profile, config)
        elif target.low < old.floor or target.high > old.ceiling:
            target = replace(target, floor=-np.inf, ceiling=np.inf)
        targets.append(target)
    return targets


def _refuse_cells(found: Survey, profile: Profile, is_unfit: np.ndarray, why: str) -> None:
    """`is_unfit` is of the rows that are kept."""
    if is_unfit.any():
        row, table = found.kept[is_unfit.argmax()], found.table
        raise TfannError(
            f"{table.place(row, profile.index)}: the model of start_from cannot learn "
            f"{shown(table.cell(row, profile.index))}, {why}. Remove the row, or train afresh."
        )


def _refuse_unfit_cells(schema: Schema, cells: np.ndarray, found: Survey, config: Config) -> None:
    """`cells` are the inputs and then the targets."""
    profiles = [*found.with_role(Role.INPUT), *found.with_role(Role.TARGET)]
    low, high = OUTPUT_RANGES[config.output_activation]
    for column, values, profile in zip(
        (*schema.inputs, *schema.targets), cells.T, profiles, strict=True
    ):
        _refuse_cells(found, profile, (values <= 0) & column.log, "and it takes the logarithm")
        if column.levels:
            _refuse_cells(found, profile, values == UNSEEN, "a class that it lacks")
        elif column in schema.targets:
            values = np.log(values) if column.log else values
            _refuse_cells(
                found, profile, (values < low) | (values > high), "past its output's range"
            )


def _refuse_new_inputs(earlier: Fitted, found: Survey, config: Config) -> None:
    """A column that the old rows lacked, or held constant, and that a fresh model would use."""
    silent = (Reason.CONSTANT, Reason.EMPTY)
    seen = {found.table.find(n) for n, c in earlier.outcome.columns.items() if c.why not in silent}
    for profile, reason in zip(found.profiles, found.reasons, strict=True):
        is_new = reason is Reason.NOT_IN_FEATURES and profile.index not in {
            *seen,
            *found.named["time"],
        }
        name = profile.column.name
        if (
            is_new
            and not is_predicted(name)
            and worth(found.table, profile, False) is Reason.USEFUL
        ):
            raise config.error(
                "start_from",
                f"has no input {shown(name)}, which varies in {found.table.source.name}. List it "
                "under `ignore`, or train afresh to use it.",
            )


def new_rows(earlier: Earlier, found: Survey, config: Config) -> tuple[Schema, Dataset, Network]:
    """As the saved model reads them. Its ranges, levels and first layer grow to hold them."""
    old, findings = earlier.fitted.schema, Findings(is_training=True)
    if not earlier.inputs_are_named:
        _refuse_new_inputs(earlier.fitted, found, config)
    grown = partial(grown_column, missing=(*config.missing, *old.missing))
    schema = replace(old, inputs=tuple(map(grown, old.inputs, found.with_role(Role.INPUT))))
    if not old.classes:
        schema = replace(
            schema, targets=tuple(map(grown, old.targets, found.with_role(Role.TARGET)))
        )
    options = replace(config, keep_totals=True)
    table, values, truth = labelled_values(found.table, schema, options, findings, Totals())
    _refuse_unfit_cells(schema, np.hstack([values, truth])[found.kept], found, config)
    findings.report()
    rows = found.kept[~np.isnan(truth[found.kept]).all(axis=1)]
    values, truth = values[rows], truth[rows]
    inputs = tuple(map(_widened, schema.inputs, values.T))
    schema = replace(schema, inputs=inputs, targets=tuple(_targets(schema, truth, found, config)))
    schema, network = grown_network(old, schema, earlier.fitted.network, values)
    return schema, make_dataset(table, rows, values, truth, found, schema, config), network

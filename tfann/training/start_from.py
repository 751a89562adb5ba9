"""Going on from a saved network: its shape, weights, scaling and levels, on new rows."""

import shlex
from dataclasses import replace
from typing import Any

import numpy as np

from tfann.config.checks import lm_obstacle
from tfann.config.keys import Config
from tfann.config.reading import read_config
from tfann.errors import TfannError
from tfann.model.fitted import Fitted
from tfann.schema.constraints import with_limits
from tfann.schema.dataset import Dataset, make_dataset
from tfann.schema.encoding import UNSEEN, Column, Schema
from tfann.schema.findings import Findings
from tfann.schema.matching import labelled_values
from tfann.schema.roles import Role
from tfann.schema.survey import Survey
from tfann.schema.totals import Totals
from tfann.store.folder import CONFIG, read_model
from tfann.text import listed, shown
from tfann.training.strategies.named import NamedSettings

_LM_WEIGHTS = 1500
_FITTING = ("optimizer", "learning_rate", "regularization", "batch_size", "weight_decay")
_INHERITED = ("loss", "missing", "detection_limit", "no_reading", "scaling", "log", "target_range")


def earlier_model(config: Config) -> tuple[Fitted, Config]:
    assert config.start_from is not None
    try:
        fitted, saved = read_model(config.start_from)
    except TfannError as error:
        raise config.error(
            "start_from",
            f"cannot be used: {str(error).partition('. ')[0]}. Give a saved model's folder.",
        ) from None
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


def going_on(config: Config) -> Config:
    """With the keys that the saved model settles, and the safest way to fit a few rows."""
    fitted, saved = earlier_model(config)
    fixed = _fixed_keys(fitted)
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
        return config
    return read_config(
        config, **{"regularization": "bayesian"} if suits_lm else {"optimizer": "adam"}
    )


def with_weights(named: NamedSettings, earlier: Fitted) -> NamedSettings:
    layers = earlier.network.members[0].layers
    weights = tuple({"kernel": a.kernel.tolist(), "bias": a.bias.tolist()} for a in layers)
    return replace(named, network=replace(named.network, initial_weights=weights, is_trained=True))


def _widened(column: Column, values: np.ndarray) -> Column:
    values = values[np.isfinite(values)]
    if column.levels or not len(values):
        return column
    low, high = min(column.low, float(values.min())), max(column.high, float(values.max()))
    return replace(column, low=low, high=high)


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


def _refuse_unfit_targets(schema: Schema, truth: np.ndarray, found: Survey) -> None:
    for target, own, profile in zip(
        schema.targets, truth.T, found.with_role(Role.TARGET), strict=True
    ):
        is_unfit = own == UNSEEN if target.levels else (own <= 0) & target.log
        if is_unfit.any():
            row, table = int(is_unfit.argmax()), found.table
            why = "a class that it lacks" if target.levels else "and it takes the logarithm"
            raise TfannError(
                f"{table.place(row, profile.index)}: the model of start_from cannot learn "
                f"{shown(table.cell(row, profile.index))}, {why}. Remove the row, or train afresh."
            )


def new_rows(schema: Schema, found: Survey, config: Config) -> tuple[Schema, Dataset]:
    """As the saved model reads them. Its ranges grow to hold them."""
    findings, options = Findings(is_training=True), replace(config, keep_totals=True)
    table, values, truth = labelled_values(found.table, schema, options, findings, Totals())
    findings.report()
    _refuse_unfit_targets(schema, truth, found)
    is_usable = ~schema.unusable(values) & ~np.isnan(truth).all(axis=1)
    rows = found.kept[is_usable[found.kept]]
    values, truth = values[rows], truth[rows]
    inputs = tuple(map(_widened, schema.inputs, values.T))
    schema = replace(schema, inputs=inputs, targets=tuple(_targets(schema, truth, found, config)))
    return schema, make_dataset(table, rows, values, truth, found, schema, config)

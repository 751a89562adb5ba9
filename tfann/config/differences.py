"""The keys in which configs differ, as they take effect."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from tfann.config.keys import KEYS, Config, Fitting, Formula, Network, Objective
from tfann.config.writing import plain

_ONLY_WHERE = ("device", "worker_timeout")
_NETWORK_KEYS = [
    *(
        key.name
        for part in (Formula, Network, Objective, Fitting)
        for key in fields(part)
        if key.name not in _ONLY_WHERE
    ),
    *("task", "scaling", "log", "increasing", "decreasing"),
]


def _in_effect(config: Config, name: str) -> Any:
    """Alike however it was written: `activation: relu` is `[relu, relu]` for two layers."""
    value = getattr(config, name)
    if name == "optimizer":
        return config.solver
    is_named = not config.chooses_networks and not config.formula
    if name == "every_hidden_floor_num" and is_named:
        return list(config.widths)
    if name == "hidden_floors_num" and is_named:
        return len(config.widths)
    if name in ("activation", "dropout") and len(set(value)) == 1:
        return value[0]
    return None if value == () else plain(value, Path())


def differing_keys(configs: Sequence[Config], names: Iterable[str] = KEYS) -> dict[str, list[Any]]:
    """Each such key's value in each config."""
    values = {name: [_in_effect(config, name) for config in configs] for name in names}
    values.pop("model_save_path", None)
    return {name: own for name, own in values.items() if any(v != own[0] for v in own)}


def network_changes(saved: Config, now: Config) -> dict[str, list[Any]]:
    """A file that describes a whole training is compared whole, and anything else by its keys."""
    given = [name for name in _NETWORK_KEYS if name in now.places]
    is_whole = now.path and not now.start_from and (now.names_layers or now.train_data_path)
    names = _NETWORK_KEYS if is_whole else given
    return differing_keys([saved, now], names)

"""Writing an export, and running it against `predict` before it is put in place."""

import importlib
import shlex
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from tfann.config.keys import Config
from tfann.errors import TfannError, did_you_mean, note
from tfann.exports.formats import FORMATS
from tfann.exports.interface import Interface, NotRun
from tfann.fitted import Fitted
from tfann.guard import Guard
from tfann.schema.encoding import Schema

TOLERANCE = 1e-4  # of the target's standard deviation, or of a probability
_ROWS = 48


def check_rows(schema: Schema, fills_all: bool) -> tuple[np.ndarray, np.ndarray]:
    """Made-up rows across the ranges, with each level and gap; and which must give no answer."""
    rng, inputs = np.random.default_rng(0), schema.inputs
    gaps = [(i, np.nan) for i, c in enumerate(inputs) if c.has_missing or (fills_all and i < 20)]
    gaps += [(i, marker) for i, c in enumerate(inputs) for marker in c.markers if fills_all]
    faults = [(i, len(c.levels)) for i, c in enumerate(inputs) if fills_all and (c.levels or c.log)]
    plain = max(_ROWS, *(len(column.levels) for column in inputs))
    odd = gaps * (len(inputs) > 1) + faults  # a workbook leaves a wholly empty row blank
    shares = np.linspace(0, 1, plain), rng.random(len(odd))
    values = np.column_stack(
        [c.spread(np.concatenate([rng.permutation(s) for s in shares])) for c in inputs]
    )
    for row, (index, value) in enumerate(odd, plain):
        values[row, index] = value
    return values, np.arange(len(values)) >= len(values) - len(faults)


def _largest_difference(module: ModuleType, interface: Interface, draft: Path) -> tuple[float, int]:
    schema = interface.fitted.schema
    values, is_faulty = check_rows(schema, getattr(module, "FILLS_ALL", True))
    given = values - interface.input_offsets
    for index, column in enumerate(schema.inputs):
        values[np.isin(values[:, index], column.markers), index] = np.nan
    if interface.is_float32:  # judge the arithmetic, not the rounding of the inputs themselves
        values += given.astype(np.float32) - given
    expected = interface.fitted.predict(values)
    expected[is_faulty] = np.nan
    found = module.run(interface, draft, given).reshape(expected.shape) + interface.output_offsets
    spread = [1.0 if t.levels else t.deviation or abs(t.high) or 1.0 for t in schema.targets]
    # Made-up rows can land far beyond the data, where rounding grows with the value.
    allowed = TOLERANCE * np.maximum(
        spread, 0.1 * np.abs(expected - [t.low for t in schema.targets])
    )
    differences = np.where(np.isnan(expected) & np.isnan(found), 0, np.abs(found - expected))
    if (~(differences <= np.nan_to_num(allowed))).any():
        advice = " float32 may be too coarse for it: try onnx or c." * interface.is_float32
        raise TfannError(
            f"The export differs from predict by up to {np.max(differences):.3g} on its check "
            f"rows, more than {TOLERANCE:g} of the target's spread, so it was not written.{advice}"
        )
    return float(differences.max()), len(values)


def _check_size(module: ModuleType, name: str, fitted: Fitted, config: Config) -> None:
    most = getattr(module, "MOST_WEIGHTS", None)
    if most is None or (
        fitted.network.size <= most and not any(m.curves for m in fitted.network.members)
    ):
        return
    schema = fitted.schema
    units = int(
        np.clip(
            (most - schema.output_count) // (len(schema.features) + schema.output_count + 1), 1, 8
        )
    )
    fitting = (
        "optimizer=adam"
        if schema.classes or config.loss != "squared"
        else "regularization=bayesian"
    )
    command = [
        *("tfann", "train", "--config", str(config.model_save_path / "config.yaml")),
        *("--set", "hidden_floors_num=1", "--set", f"every_hidden_floor_num={units}"),
        *(
            "--set",
            "activation=tanh",
            "--set",
            "optimizer=",
            "--set",
            fitting,
            "--model",
            "compact",
        ),
    ]
    raise TfannError(
        f"The model has {fitted.network.size:,} weights, and the {name} export takes at most "
        f"{most:,}, with no input curves. Train a compact network and export that: "
        f"{shlex.join(command)}"
    )


def export(fitted: Fitted, config: Config, name: str, path: Path, guard: Guard) -> dict[str, Any]:
    if name not in FORMATS:
        raise TfannError(
            f"There is no format {name!r}.{did_you_mean(name, FORMATS)} "
            f"Choose from {', '.join(FORMATS)}."
        )
    module = importlib.import_module(f"tfann.exports.{FORMATS[name]}")
    _check_size(module, name, fitted, config)
    mark = getattr(module, "MARK", None)  # a format that is a folder leaves this file in it
    is_ours = mark and path.is_dir() and _holds_only_an_export(path, mark)
    if path.exists() and (path.is_dir() or mark) and not is_ours:
        raise TfannError(f"{path} exists and is not an earlier {name} export. Choose another.")
    interface = Interface(fitted, getattr(module, "IS_FLOAT32", False))
    difference, rows = None, 0
    with guard.replacing(path, sheets=getattr(module, "SHEETS", ())) as draft:
        module.write(interface, draft)
        try:
            difference, rows = _largest_difference(module, interface, draft)
        except NotRun as reason:
            note(f"The self-check was not run, because {reason}.")
    describe = getattr(module, "description", None)
    lines = (
        describe(interface) if describe else interface.description(hasattr(module, "HAS_STRINGS"))
    )
    return {
        "format": name,
        "output": str(path),
        "largest_difference": difference,
        "check_rows": rows,
        "inputs": dict(
            zip((c.name for c in fitted.schema.inputs), interface.input_names, strict=True)
        ),
        "outputs": dict(zip(fitted.schema.output_names(), interface.output_names, strict=True)),
        "description": lines,
    }


def _holds_only_an_export(folder: Path, mark: Path) -> bool:
    files = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    own = (f == mark or f.suffix == ".pb" or f.name.startswith("variables.") for f in files)
    return not files or (mark in files and all(own))

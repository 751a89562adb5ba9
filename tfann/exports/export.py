"""Writing an export, which is put in place only once it has been checked."""

import importlib
import shlex
from dataclasses import dataclass
from pathlib import Path

from tfann.config.keys import Config
from tfann.errors import TfannError
from tfann.exports.formats import FORMATS
from tfann.exports.interface import Format, Interface
from tfann.exports.programs import NotRun
from tfann.exports.self_check import Check, check
from tfann.model.fitted import Fitted
from tfann.notes import note
from tfann.schema.formula import Apply
from tfann.store.folder import CONFIG
from tfann.store.guard import Guard
from tfann.text import did_you_mean, listed

_NAMING = (
    *("hidden_floors_num", "every_hidden_floor_num", "activation", "output_activation"),
    *("initial_weights", "start_from", "optimizer", "learning_rate", "regularization"),
)


@dataclass(frozen=True)
class Export:
    interface: Interface
    description: list[str]
    check: Check | None  # None if it could not be run


def _check_size(name: str, most: int, fitted: Fitted, config: Config) -> None:
    if fitted.network.size <= most and not any(member.curves for member in fitted.network.members):
        return
    # An empty value leaves a key out, so that `auto` chooses the network.
    settings = (
        [] if config.chooses_networks else [f"{key}=" for key in _NAMING if key in config.places]
    )
    command = ["tfann", "train", "--config", str(config.model_save_path / CONFIG)]
    for setting in (*settings, f"max_weights={most}"):
        command += ["--set", setting]
    way = shlex.join([*command, "--model", "compact"])
    if "model_save_path" not in config.places:  # so it has no config on disk
        way = f"name no layers, and set max_weights={most}."
    raise TfannError(
        f"The model has {fitted.network.size:,} weights, and the {name} export takes at most "
        f"{most:,}, with no input curves. Train a compact network and export that: {way}"
    )


def _holds_only_an_export(folder: Path, mark: Path) -> bool:
    files = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    own = (f == mark or f.suffix == ".pb" or f.name.startswith("variables.") for f in files)
    return not files or (mark in files and all(own))


def _may_replace(path: Path, form: Format) -> bool:
    if form.mark is None:
        return not path.is_dir()
    return not path.exists() or (path.is_dir() and _holds_only_an_export(path, form.mark))


def export(
    fitted: Fitted, config: Config, name: str, path: Path, guard: Guard, float32: bool
) -> Export:
    if name not in FORMATS:
        raise TfannError(
            f"There is no format {name!r}.{did_you_mean(name, FORMATS)} "
            f"Choose from {', '.join(FORMATS)}."
        )
    form: Format = importlib.import_module(f"tfann.exports.{FORMATS[name]}").FORMAT
    if float32 and not (form.is_float32 or form.offers_float32):
        raise TfannError(f"The {name} export has no float32 form; c has. Leave --float32 out.")
    if form.most_weights and not fitted.network.law:  # whose correction has no smaller form
        _check_size(name, form.most_weights, fitted, config)
    steps = fitted.network.law.terms.steps if fitted.network.law else ()
    if lacking := [function for function in form.lacks if Apply(function, 1) in steps]:
        raise TfannError(
            f"The {name} export has no function {listed(lacking)}. Export to c or onnx."
        )
    if not _may_replace(path, form):
        raise TfannError(f"{path} exists and is not an earlier {name} export. Choose another.")
    interface, checked = Interface(fitted, config, form.is_float32 or float32), None
    with guard.replacing(path, sheets=form.sheets) as draft:
        form.write(interface, draft)
        try:
            checked = check(form, interface, draft)
        except NotRun as reason:
            note(f"The self-check was not run, because {reason}.")
    lines = form.describe(interface) if form.describe else interface.description(form.has_strings)
    return Export(interface, lines, checked)

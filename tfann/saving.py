"""What goes into a model's folder, and reading it back."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tfann.archive import read_archive, write_archive
from tfann.config.keys import Config
from tfann.config.writing import as_yaml, settings_in_effect
from tfann.errors import TfannError
from tfann.fitted import HISTORY_COLUMNS, Fitted
from tfann.folder import CHECKPOINT, CROSS_VALIDATION, MODEL, own_companions, replace_model
from tfann.tables.write import own_block, write_text


def _csv_writer(columns: dict[str, Any]) -> Callable[[Path], None]:
    def write(path: Path) -> None:
        with path.open("wb") as file:
            write_text([own_block(columns)], file)

    return write


def write_model(
    folder: Path, fitted: Fitted, config: Config, held_out: dict[str, Any] | Path | None
) -> None:
    """`held_out` is the columns of cross_validation.csv, or the folder that has the file."""
    from tfann.exports import keras_file
    from tfann.exports.interface import Interface

    settings = settings_in_effect(config, folder) | {"model_save_path": "."}
    history = dict(zip(HISTORY_COLUMNS, fitted.history.T, strict=True))
    history["step"] = history["step"].astype(int)
    del history["seconds"]  # so that the same run writes the same file
    writers: dict[str, Callable[[Path], object]] = {
        MODEL: lambda path: write_archive(path, fitted, settings),
        "config.yaml": lambda path: path.write_text(as_yaml(settings), "utf-8"),
        "model.keras": lambda path: keras_file.write(Interface(fitted, is_float32=True), path),
        "history.csv": _csv_writer(history),
    }
    if isinstance(held_out, dict):
        writers[CROSS_VALIDATION] = _csv_writer(held_out)
    elif held_out and CROSS_VALIDATION in own_companions(held_out):
        writers[CROSS_VALIDATION] = lambda path: shutil.copyfile(held_out / CROSS_VALIDATION, path)
    replace_model(folder, writers)


def read_model(folder: Path) -> tuple[Fitted, Config]:
    from tfann.config.reading import with_entries

    path = folder if folder.name == MODEL else folder / MODEL
    if not path.is_file():
        way = "train --resume" if (folder / CHECKPOINT).exists() else "train DATA"
        raise TfannError(
            f"There is no model in {folder}. Train one first with `tfann {way}`, "
            "or give its folder with --model."
        )
    fitted, settings = read_archive(path)
    entries = ((name, value, "") for name, value in settings.items())
    return fitted, with_entries(Config(), entries, path.parent.resolve())

"""What goes into a model's folder, and reading it back."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from tfann.archive import read_archive, write_archive
from tfann.config.keys import Config
from tfann.config.writing import as_yaml, settings_in_effect
from tfann.errors import TfannError
from tfann.fitted import HISTORY_COLUMNS, Fitted
from tfann.folder import CHECKPOINT, CROSS_VALIDATION, MODEL, Writer, replace_model
from tfann.guard import Guard, is_ours, tables_of
from tfann.keras_io.process import gpus_allowed
from tfann.tables.write import own_block, write_file


def _table_writer(table: dict[str, Any] | bytes) -> Writer:
    if isinstance(table, bytes):
        return lambda path: path.write_bytes(table)
    return lambda path: write_file([own_block(table)], path)


def write_model(
    folder: Path, fitted: Fitted, config: Config, held_out: dict[str, Any] | bytes | None
) -> None:
    """`held_out` is the columns of cross_validation.csv, or its content."""

    def write_keras(path: Path) -> None:
        with gpus_allowed(config.device != "cpu"):
            from tfann.exports import keras_file
        from tfann.exports.interface import Interface

        keras_file.write(Interface(fitted, is_float32=True), path)

    settings = settings_in_effect(config, folder) | {"model_save_path": "."}
    history = dict(zip(HISTORY_COLUMNS, fitted.history.T, strict=True))
    history["step"] = history["step"].astype(int)
    del history["seconds"]  # so that the same run writes the same file
    companions: dict[str, Writer] = {
        "config.yaml": lambda path: path.write_text(as_yaml(settings), "utf-8"),
        "history.csv": _table_writer(history),
        "model.keras": write_keras,
    }
    if held_out:
        companions[CROSS_VALIDATION] = _table_writer(held_out)
    guard = Guard(reading=tables_of(config))
    replace_model(folder, lambda path: write_archive(path, fitted, settings), companions, guard)


def read_held_out(folder: Path) -> bytes | None:
    """Read with the model, since the folder may hold another by the time that this is saved."""
    with suppress(OSError):
        if is_ours(folder / CROSS_VALIDATION):
            return (folder / CROSS_VALIDATION).read_bytes()
    return None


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

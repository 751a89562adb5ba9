"""The files that are saved beside model.npz for people and other programs to read."""

from pathlib import Path
from typing import Any

from tfann.backend.process import gpus_allowed
from tfann.config.keys import Config
from tfann.config.writing import as_yaml
from tfann.model.fitted import HISTORY_COLUMNS, Fitted
from tfann.store.folder import CONFIG, CROSS_VALIDATION, HISTORY, KERAS, Writer, saved_settings
from tfann.tables.write import own_block, write_file

HeldOut = dict[str, Any] | bytes | None  # cross_validation.csv's columns, or its content


def _table_writer(table: dict[str, Any] | bytes) -> Writer:
    if isinstance(table, bytes):
        return lambda path: path.write_bytes(table)
    return lambda path: write_file([own_block(table)], path)


def companions(
    folder: Path, fitted: Fitted, config: Config, held_out: HeldOut
) -> dict[str, Writer]:
    def write_keras(path: Path) -> None:
        with gpus_allowed(config.device != "cpu"):
            from tfann.exports import keras_file
        from tfann.exports.interface import Interface

        keras_file.write(Interface(fitted, is_float32=True), path)

    history = dict(zip(HISTORY_COLUMNS, fitted.history.T, strict=True))
    history["step"] = history["step"].astype(int)
    del history["seconds"]  # so that the same run writes the same file
    writers: dict[str, Writer] = {
        CONFIG: lambda path: path.write_text(as_yaml(saved_settings(config, folder)), "utf-8"),
        HISTORY: _table_writer(history),
        KERAS: write_keras,
    }
    if held_out:
        writers[CROSS_VALIDATION] = _table_writer(held_out)
    return writers

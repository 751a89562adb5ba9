"""The files that are saved beside model.npz for people and other programs to read."""

from functools import partial
from pathlib import Path
from typing import Any

from tfann.backend.process import gpus_allowed
from tfann.config.keys import Config
from tfann.config.writing import as_yaml
from tfann.model.fitted import HISTORY_COLUMNS, Fitted
from tfann.model.records import Records
from tfann.store.folder import (
    CONFIG,
    CROSS_VALIDATION,
    HISTORY,
    KERAS,
    ROWS,
    Writer,
    saved_settings,
    write_rows,
)
from tfann.tables.write import own_block, write_file


def _table_writer(table: dict[str, Any] | bytes) -> Writer:
    if isinstance(table, bytes):
        return lambda path: path.write_bytes(table)
    return lambda path: write_file([own_block(table)], path)


def companions(folder: Path, fitted: Fitted, config: Config, records: Records) -> dict[str, Writer]:
    def write_keras(path: Path) -> None:
        with gpus_allowed(config.device != "cpu"):
            from tfann.exports import keras_file
        from tfann.exports.interface import Interface

        keras_file.write(Interface(fitted, config, is_float32=True), path)

    history = dict(zip(HISTORY_COLUMNS, fitted.history.T, strict=True))
    history["step"] = history["step"].astype(int)
    del history["seconds"]  # so that the same run writes the same file
    writers: dict[str, Writer] = {
        CONFIG: lambda path: path.write_text(as_yaml(saved_settings(config, folder)), "utf-8"),
        HISTORY: _table_writer(history),
    }
    if fitted.outcome.used_keras:  # a run in NumPy must not wait for TensorFlow's import
        writers[KERAS] = write_keras
    if records.held_out:
        writers[CROSS_VALIDATION] = _table_writer(records.held_out)
    if records.trained:
        writers[ROWS] = partial(write_rows, trained=records.trained)
    return writers

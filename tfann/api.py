"""The Python API. The command line is a thin layer on it."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tfann.cluster import find_cluster
from tfann.config.keys import Config
from tfann.config.reading import ConfigSource, read_config
from tfann.errors import TfannError, collected_notes
from tfann.files import writing
from tfann.fitted import Fitted
from tfann.folder import CHECKPOINT, claimed, model_files
from tfann.guard import Guard, tables_of
from tfann.keras_io.process import gpus_allowed
from tfann.prediction import (
    input_blocks,
    labelled_blocks,
    labels,
    output_blocks,
    prediction_columns,
    validation,
)
from tfann.saving import read_held_out, read_model, write_model
from tfann.schema.matching import Findings
from tfann.tables.read import is_path
from tfann.tables.write import check_table_name, print_table, write_file

if TYPE_CHECKING:
    from tfann.training.session import Watcher

StrPath = str | PathLike[str]
_DEFAULTS = Config()


class Model:
    """A fitted model. `data` is a path, a DataFrame, a dict of columns or values, or an array.

    Methods that read a file take a `config`, or keys such as `sheet="run 2"`, on how to read it.
    """

    def __init__(
        self, fitted: Fitted, config: Config, held_out: dict[str, Any] | bytes | None = None
    ) -> None:
        self.fitted, self.config, self.held_out = fitted, config, held_out

    def __repr__(self) -> str:
        return f"<tfann.Model of {', '.join(self.targets)}: {self.structure}>"

    @property
    def inputs(self) -> list[str]:
        return [column.name for column in self.fitted.schema.inputs]

    @property
    def targets(self) -> list[str]:
        return [column.name for column in self.fitted.schema.targets]

    @property
    def classes(self) -> list[str]:
        return list(self.fitted.schema.classes)

    @property
    def structure(self) -> str:
        return self.fitted.network.structure(len(self.fitted.schema.features))

    @property
    def outcome(self) -> dict[str, Any]:
        """Scores, the reason for stopping, notes and more, as `train --json` prints them."""
        return self.fitted.outcome

    def _outputs(self, data: Any, level: float | None, options: Config) -> np.ndarray:
        with collected_notes():
            blocks = input_blocks(data, self.fitted.schema, options, Findings())
            return np.concatenate([self.fitted.predict(v, level) for _, v in blocks], axis=-2)

    def predict(
        self, data: Any, interval: float | None = None, config: ConfigSource = None, **keys: Any
    ) -> Any:
        """An array: (rows,) for one target or for labels, (rows, targets) for several.

        With `interval`, a DataFrame with each prediction and its low and high ends.
        """
        schema = self.fitted.schema
        predicted = self._outputs(data, interval, read_config(config or _DEFAULTS, **keys))
        if interval is not None:
            import pandas as pd

            index = data.index if isinstance(data, pd.DataFrame) else None
            return pd.DataFrame(prediction_columns(schema, predicted), index)
        if not schema.classes:
            return predicted[:, 0] if len(schema.targets) == 1 else predicted
        found = labels(schema, predicted)
        if schema.label_type == "text" or np.isnan(predicted).any():
            return found
        return found == "True" if schema.label_type == "truth" else found.astype(int)

    def predict_proba(self, data: Any, config: ConfigSource = None, **keys: Any) -> np.ndarray:
        """(rows, classes), in the order of `classes`."""
        if not self.classes:
            raise TfannError("Probabilities need a model trained with `task: classification`.")
        return self._outputs(data, None, read_config(config, **keys))

    def predict_file(
        self,
        data: Any,
        output: StrPath | None,
        interval: float | None = None,
        notes: bool = False,
        config: ConfigSource = None,
        **keys: Any,
    ) -> int:
        """Write the input's columns and the predictions (None: to standard output); count rows."""
        options, rows = read_config(config, **keys), 0

        def blocks() -> Any:
            nonlocal rows
            for block in output_blocks(self.fitted, data, options, interval, notes):
                rows += len(block.table)
                yield block

        with collected_notes():
            if output is None:
                with writing("standard output"):
                    print_table(blocks())
                return rows
            path = Path(output)
            check_table_name(path)
            with self._guard(path, options, data).replacing(path) as draft:
                write_file(blocks(), draft)
        return rows

    def _guard(self, output: Path, options: Config, data: Any = None) -> Guard:
        return Guard(
            reading=(Path(data),) if is_path(data) else (),
            keeping=(
                *model_files(self.config.model_save_path),
                *model_files(output.resolve().parent),
                *(config.path for config in (options, self.config) if config.path),
                *tables_of(options, self.config),
            ),
        )

    def validate(self, data: Any, config: ConfigSource = None, **keys: Any) -> dict[str, Any]:
        """{"rows": n, "targets": {name: scores}, "notes": [...]}"""
        options = read_config(config, **keys)
        precision = (options if "precision" in options.places else self.config).precision
        with collected_notes() as notes:
            scores = validation(self.fitted, data, options, precision)
        return scores | {"precision": precision, "notes": notes}

    def save(self, folder: StrPath) -> None:
        with collected_notes(), claimed(Path(folder)):
            write_model(Path(folder), self.fitted, self.config, self.held_out)

    def to_keras(self) -> Any:
        """A keras.Model in the user's units, as the `keras` export has it."""
        from tfann.exports.interface import Interface
        from tfann.exports.keras_file import build

        return build(Interface(self.fitted, is_float32=True))

    def export(self, format: str, output: StrPath, config: ConfigSource = None) -> dict[str, Any]:
        """Write the model in another format, and say how its self-check went."""
        from tfann.exports.checked import export

        guard = self._guard(Path(output), read_config(config))
        with gpus_allowed(self.config.device != "cpu"):
            return export(self.fitted, self.config, format, Path(output), guard)

    def report(
        self,
        output: StrPath,
        data: Any = None,
        figures: StrPath | None = None,
        config: ConfigSource = None,
        **keys: Any,
    ) -> None:
        """Write one HTML page. Without `data`, it plots the validation or training file."""
        from tfann.analysis.evidence import default_table
        from tfann.analysis.report import write_report

        options = read_config(config, **keys)
        if data is None:
            data, options = default_table(self.config, options)
        guard, folder = self._guard(Path(output), options, data), Path(figures) if figures else None
        write_report(self.fitted, self.config, data, options, Path(output), folder, guard)

    def solve(
        self,
        want: Mapping[str, Any] | None = None,
        maximize: str | Sequence[str] = (),
        minimize: str | Sequence[str] = (),
        fix: Mapping[str, Any] | None = None,
        bounds: Mapping[str, Any] | None = None,
        answers: int = 3,
        interval: float = 0.9,
    ) -> dict[str, Any]:
        """{"reachable": bool, "answers": [{"inputs": ..., "outputs": ..., "intervals": ...}]}"""
        from tfann.analysis.solve import solve
        from tfann.analysis.wish import read_wish

        wish = read_wish(
            self.fitted.schema, want or {}, maximize, minimize, fix or {}, bounds or {}
        )
        with collected_notes() as notes:
            return solve(self.fitted, wish, answers, interval) | {"notes": notes}


def _training_data(data: Any, config: Config) -> tuple[Any, Config]:
    if data is None and config.train_data_path is None:
        raise TfannError(
            "There is no table to train on. Give one, as in `tfann train data.csv`, or set "
            "train_data_path in the config."
        )
    if data is None:
        return config.train_data_path, config
    return data, read_config(config, train_data_path=data if is_path(data) else None)


def train(
    data: Any = None,
    config: ConfigSource = None,
    *,
    resume: bool = False,
    watcher: "Watcher | None" = None,
    **settings: Any,
) -> Model:
    """Fit a model. `settings` are config keys, and override `config` (a YAML file or a dict).

    It is saved, and checkpointed on the way, if `model_save_path` is given.
    """
    data, config = _training_data(data, read_config(config, **settings))
    from tfann.training.job import fit_model
    from tfann.training.prepare import prepared

    folder, cluster = config.model_save_path, find_cluster()
    saves = "model_save_path" in config.places and (cluster is None or cluster.is_chief)
    with collected_notes() as notes, ExitStack() as stack:
        if saves:
            stack.enter_context(claimed(folder))
        problem, columns = stack.enter_context(prepared(data, config))
        if config.validate_data_path:  # a fault in it must show before training, not after
            for _ in labelled_blocks(config.validate_data_path, problem.schema, config):
                pass
        checkpoints = folder if saves else None
        fitted, held_out = fit_model(problem, checkpoints, folder if resume else None, watcher)
        fitted = replace(fitted, outcome=fitted.outcome | {"columns": columns, "notes": notes})
        config = read_config(config, target=[target.name for target in fitted.schema.targets])
        if saves:
            write_model(folder, fitted, config, held_out)
            (folder / CHECKPOINT).unlink(missing_ok=True)
    return Model(fitted, config, held_out)


def load(folder: StrPath) -> Model:
    fitted, config = read_model(Path(folder))
    return Model(fitted, config, read_held_out(config.model_save_path))


def tune(
    data: Any = None,
    config: ConfigSource = None,
    *,
    output: StrPath = "tuned.yaml",
    trials: int | None = None,
    storage: str | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Search the keys that are not set, write the best as a config, and rank the trials."""
    from tfann.training.tuning import search

    data, config = _training_data(data, read_config(config, **settings))
    if trials is None:
        trials = sys.maxsize if config.time_limit else 30
    with collected_notes() as notes:
        return search(data, config, Path(output), trials, storage) | {"notes": notes}

"""The labelled rows that a report plots: scored in full, and sampled for the figures."""

from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tfann.config.keys import Config
from tfann.errors import TfannError
from tfann.model.assessment import Assessment
from tfann.model.clock import clock_of
from tfann.model.fitted import Fitted
from tfann.model.outcome import Part
from tfann.model.rows import Rows, TrainedRows, keep_lowest, labelled_blocks
from tfann.model.validation import Validator, note_misleading_rows, warn_of_changes
from tfann.notes import muted, note
from tfann.schema.dataset import digest
from tfann.schema.encoding import Column, Schema
from tfann.schema.findings import Findings
from tfann.schema.matching import input_values, named_blocks
from tfann.tables.paths import file_names, paths_of

PLOTTED, WORST = 2000, 10
_LAST = 10  # added to the rank of a row that was trained on, which puts it behind all new ones
_HASHED_VALUES = 2e6  # a larger table is told from the training table by its path alone


@dataclass(frozen=True)
class Evidence:
    name: str
    assessment: Assessment
    is_training_table: bool  # all of its rows were trained on
    was_scored: bool  # by training, as its validation table
    has_several_files: bool
    coverage: dict[str, float]
    clock: Column | None  # of the rows' times
    sample: Rows  # new rows, if it has any
    worst: list[Rows]  # likewise, for each target

    @property
    def in_hand(self) -> tuple[str, Assessment] | None:
        """Unless it says nothing that training's own scores do not."""
        return None if self.is_training_table or self.was_scored else (self.name, self.assessment)


def _misses(predicted: np.ndarray, truth: np.ndarray, classifies: bool) -> np.ndarray:
    if classifies:
        is_wrong = truth != np.arange(predicted.shape[1])
        return np.where(is_wrong, predicted, 0).sum(axis=1, keepdims=True)
    return np.abs(predicted - truth)


def _same_files(data: Any, paths: tuple[Path, ...]) -> bool:
    return bool(paths) and [own.resolve() for own in paths_of(data)] == [
        own.resolve() for own in paths
    ]


def default_table(trained: Config, options: Config) -> tuple[tuple[Path, ...] | None, Config]:
    """The validation or training table if it is still there, and how to read it."""
    for key in ("validate_data_path", "train_data_path"):
        for config in (options, trained):
            paths = getattr(config, key)
            if paths and all(path.exists() for path in paths):
                return paths, options if options.path else trained
    return None, options


def gather(
    fitted: Fitted, config: Config, trained: TrainedRows | None, data: Any, options: Config
) -> Evidence | None:
    """`config` is the model's own. Without `trained`, only the training table itself is known."""
    if data is None:
        note("The report has no labelled table to plot, because none was given or found.")
        return None
    schema, clock = fitted.schema, clock_of(fitted.schema, config, options)
    validator = Validator(schema, config.precision)
    worst: list[Rows | None] = [None for _ in schema.targets]
    files: set[str] = set()
    whole: list[Rows] = []  # while it is small enough to be the training table
    count, spreads = 0, np.array([[target.deviation or 1.0] for target in schema.targets])
    for rows in labelled_blocks(data, schema, options, config.weight, trained, clock):
        predicted, count = fitted.predict(rows.values), count + rows.values.size
        validator.add(rows, predicted)
        files.update(rows.files[:1])
        last = np.where(rows.is_known, _LAST, 0)
        ranks = last - np.arctan(_misses(predicted, rows.truth, bool(schema.classes)).T / spreads)
        worst = [keep_lowest(w, rows, own, WORST) for w, own in zip(worst, ranks, strict=True)]
        whole = [*whole, rows] if count <= _HASHED_VALUES else []
    validation = validator.validation(fitted, clock.column)
    found, earlier = validation.assessment, fitted.outcome.evaluation.parts.get(Part.VALIDATION)
    is_training_table = not found.new_rows
    if trained is None:
        arrays = (np.concatenate([getattr(r, part) for r in whole]) for part in ("values", "truth"))
        is_same = bool(whole) and digest(*arrays) == fitted.outcome.data_sha256
        is_training_table = is_same or _same_files(data, config.train_data_path)
    sample = validation.sample.take(np.arange(len(validation.sample.lines))[:PLOTTED])
    kept = [own for own in (sample, *worst) if own]
    if not is_training_table:
        note_misleading_rows(found, "rows")
        warn_of_changes(found)
        kept = [own.take(~own.is_known) for own in kept]
    was_scored = earlier is not None and earlier.is_of_the_same_rows(found)
    return Evidence(
        file_names(data),
        found,
        is_training_table,
        was_scored,
        len(files) > 1,
        validation.coverage,
        clock.column,
        kept[0],
        kept[1:],
    )


def unlabelled_values(schema: Schema, data: Any, options: Config) -> np.ndarray | None:
    """Those of its first rows, if the table lacks a target."""
    with muted(), closing(named_blocks(data, schema, options, keeps_empty_rows=False)) as blocks:
        table = next(blocks)
    if all(table.find(target.name, schema.columns) is not None for target in schema.targets):
        return None
    values = input_values(table, schema, options, Findings())
    values = values[~schema.unusable(values)]
    return values[np.random.default_rng(0).permutation(len(values))[:PLOTTED]]


def training_rows(fitted: Fitted, config: Config) -> Rows | None:
    """If they are few, and their table can still be read."""
    paths = config.train_data_path
    if fitted.outcome.rows > PLOTTED or not paths or not all(path.exists() for path in paths):
        return None
    found = None
    with muted(), suppress(TfannError):
        for rows in labelled_blocks(paths, fitted.schema, config, config.weight, None):
            found = keep_lowest(found, rows, rows.lines, PLOTTED)
    return found

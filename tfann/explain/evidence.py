"""The labelled rows that a report plots: scored in full, and sampled for the figures."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tfann.config.keys import Config
from tfann.model.fitted import Fitted
from tfann.model.outcome import Part
from tfann.model.prediction import Rows, keep_lowest, labelled_blocks
from tfann.model.scores import Tally, TargetScores
from tfann.notes import note
from tfann.schema.dataset import digest
from tfann.tables.paths import paths_of

PLOTTED, WORST = 2000, 10
_HASHED_VALUES = 2e6  # a larger table is told from the training table by its path alone


@dataclass(frozen=True)
class Evidence:
    name: str
    part: Part | None  # None for a table that training did not know
    count: int
    scores: TargetScores
    sample: Rows
    worst: list[Rows]  # for each target

    @property
    def is_new(self) -> bool:
        return self.part is None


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


def gather(fitted: Fitted, trained: Config, data: Any, options: Config) -> Evidence | None:
    if data is None:
        note("The report has no plots of rows, because no labelled table was given or found.")
        return None
    schema, rng = fitted.schema, np.random.default_rng(0)
    tally, sample = Tally(schema, trained.precision), None
    worst: list[Rows | None] = [None] * len(schema.targets)
    whole: list[Rows] = []  # while it is small enough to be the training table
    for rows in labelled_blocks(data, schema, options):
        rows = rows.take(~np.isnan(rows.truth).all(axis=1))
        predicted = fitted.predict(rows.values)
        tally.add(predicted, rows.truth)
        sample = keep_lowest(sample, rows, rng.random(len(rows.lines)), PLOTTED)
        misses = _misses(predicted, rows.truth, bool(schema.classes))
        worst = [
            keep_lowest(w, rows, -miss, WORST) for w, miss in zip(worst, misses.T, strict=True)
        ]
        whole = [*whole, rows] if tally.rows * rows.values.shape[1] <= _HASHED_VALUES else []
    part = Part.VALIDATION if _same_files(data, trained.validate_data_path) else None
    found = whole and digest(
        *(np.concatenate([getattr(r, a) for r in whole]) for a in ("values", "truth"))
    )
    if found == fitted.outcome.data_sha256 or _same_files(data, trained.train_data_path):
        part = Part.TRAIN
    assert sample is not None
    name = ", ".join(path.name for path in paths_of(data)) or "the given data"
    return Evidence(name, part, tally.rows, tally.scores(), sample, [w for w in worst if w])

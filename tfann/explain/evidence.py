"""The labelled rows that a report plots: scored in full, and sampled for the figures."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tfann.config.keys import Config
from tfann.model.assessment import Assessment, Assessor, far_outside
from tfann.model.fitted import Fitted
from tfann.model.outcome import Part
from tfann.model.rows import Rows, TrainedRows, keep_lowest, labelled_blocks
from tfann.model.validation import note_misleading_rows
from tfann.notes import note
from tfann.schema.dataset import digest
from tfann.tables.paths import paths_of

PLOTTED, WORST = 2000, 10
_LAST = 10  # added to the rank of a row that was trained on, which puts it behind all new ones
_HASHED_VALUES = 2e6  # a larger table is told from the training table by its path alone


@dataclass(frozen=True)
class Evidence:
    name: str
    assessment: Assessment
    is_training_table: bool  # all of its rows were trained on
    was_scored: bool  # by training, as its validation table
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


def _was_scored(fitted: Fitted, found: Assessment) -> bool:
    earlier = fitted.outcome.evaluation.parts.get(Part.VALIDATION)
    return earlier is not None and all(
        math.isclose(scores.error or 0, earlier.scores[target].error or 0, rel_tol=1e-9)
        and math.isclose(scores.skill, earlier.scores[target].skill, rel_tol=1e-9)
        for target, scores in found.scores.items()
    )


def gather(
    fitted: Fitted, config: Config, trained: TrainedRows | None, data: Any, options: Config
) -> Evidence | None:
    """`config` is the model's own. Without `trained`, only the training table itself is known."""
    if data is None:
        note("The report has no labelled table to plot, because none was given or found.")
        return None
    schema, rng = fitted.schema, np.random.default_rng(0)
    assessor, sample = Assessor(schema, config.precision), None
    worst: list[Rows | None] = [None for _ in schema.targets]
    whole: list[Rows] = []  # while it is small enough to be the training table
    count, spreads = 0, np.array([[target.deviation or 1.0] for target in schema.targets])
    for rows in labelled_blocks(data, schema, options, config.weight, trained):
        predicted, count = fitted.predict(rows.values), count + rows.values.size
        assessor.add(predicted, rows, far_outside(schema, rows.values, rows.truth))
        last = np.where(rows.is_known, _LAST, 0)
        sample = keep_lowest(sample, rows, rng.random(len(rows.lines)) + last, PLOTTED)
        ranks = last - np.arctan(_misses(predicted, rows.truth, bool(schema.classes)).T / spreads)
        worst = [keep_lowest(w, rows, own, WORST) for w, own in zip(worst, ranks, strict=True)]
        whole = [*whole, rows] if count <= _HASHED_VALUES else []
    found = assessor.assessment()
    is_training_table = not found.new_rows
    if trained is None:
        arrays = (np.concatenate([getattr(r, part) for r in whole]) for part in ("values", "truth"))
        is_same = bool(whole) and digest(*arrays) == fitted.outcome.data_sha256
        is_training_table = is_same or _same_files(data, config.train_data_path)
    assert sample is not None
    kept = [own for own in (sample, *worst) if own]
    if not is_training_table:
        note_misleading_rows(found, "rows")
        kept = [own.take(~own.is_known) for own in kept]
    name = ", ".join(path.name for path in paths_of(data)) or "the given data"
    return Evidence(name, found, is_training_table, _was_scored(fitted, found), kept[0], kept[1:])

"""Labelled rows as a model reads them, a block at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tfann.config.keys import Files
from tfann.errors import TfannError
from tfann.model.clock import Clock
from tfann.notes import note
from tfann.schema.dataset import read_weights
from tfann.schema.encoding import Schema
from tfann.schema.findings import Findings
from tfann.schema.folds import row_hashes
from tfann.schema.matching import labelled_values, named_blocks
from tfann.schema.totals import Totals
from tfann.tables.paths import name_of
from tfann.text import shown


@dataclass(frozen=True)
class Rows:
    values: np.ndarray
    truth: np.ndarray
    lines: np.ndarray
    weights: np.ndarray
    is_known: np.ndarray  # the model was trained on it
    ranks: np.ndarray  # by which some are kept
    times: np.ndarray  # NaN where there is none
    files: np.ndarray  # the name of each one's source

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(*(array[rows] for array in vars(self).values()))


def keep_lowest(kept: Rows | None, more: Rows, ranks: np.ndarray, count: int) -> Rows:
    """The rows of lowest rank so far. With random ranks, that is an even sample."""
    rows = replace(more, ranks=ranks).take(np.argsort(ranks)[:count])
    if kept:
        pairs = zip(vars(kept).values(), vars(rows).values(), strict=True)
        rows = Rows(*map(np.concatenate, pairs))
    return rows.take(np.argsort(rows.ranks)[:count])


@dataclass(frozen=True)
class TrainedRows:
    """Hashes by which a row that was trained on is known again. They are no part of the model."""

    hashes: np.ndarray  # sorted
    share: float = 1.0  # of the training rows, where they are a sample's

    def among(self, values: np.ndarray, truth: np.ndarray) -> np.ndarray:
        own = row_hashes(values, truth)
        found = self.hashes[np.searchsorted(self.hashes, own) % len(self.hashes)] == own
        if self.share < 1 and found.sum() > self.share * len(found) / 2:
            found[:] = True  # a sample can only show that most of them were
        return found


def labelled_blocks(
    data: Any,
    schema: Schema,
    options: Files,
    weight: str | None,
    trained: TrainedRows | None,
    clock: Clock | None = None,
) -> Iterator[Rows]:
    """The rows that can be predicted, without totals. `weight` is the column of weights."""
    findings, totals, has_labels = Findings(), Totals(), False
    for block in named_blocks(data, schema, options, keeps_empty_rows=False):
        table, values, truth = labelled_values(block, schema, options, findings, totals)
        is_labelled, weights = ~np.isnan(truth).all(axis=1), np.ones(len(table))
        if weight and (index := table.find(weight, schema.columns)) is not None:
            weights[is_labelled] = read_weights(table, index, np.flatnonzero(is_labelled), options)
        elif weight:
            note(f"{name_of(data)} has no column {shown(weight)}, so its rows weigh the same.")
        has_labels |= is_labelled.any()
        is_known = trained.among(values, truth) if trained else np.zeros(len(table), bool)
        times = clock.times(table, values, options) if clock else np.full(len(table), np.nan)
        files = np.full(len(table), table.source.name, object)
        rows = Rows(values, truth, table.lines, weights, is_known, table.lines, times, files)
        is_usable = is_labelled & (weights > 0) & ~schema.unusable(values)
        yield rows if is_usable.all() else rows.take(is_usable)
    findings.report()
    if not has_labels:
        raise TfannError(
            f"{name_of(data)} has no value of {shown(schema.targets[0].name)} to score against. "
            "Fill it in, or use `predict`."
        )

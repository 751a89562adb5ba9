"""A table too large for memory, encoded once and dealt at random into files on disk."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tfann.config.keys import Config
from tfann.files import writing
from tfann.schema.dataset import digest, make_dataset
from tfann.schema.encoding import Column, Schema
from tfann.schema.findings import Findings
from tfann.schema.folds import Folds, streamed_labels
from tfann.schema.matching import labelled_values
from tfann.schema.survey import Survey
from tfann.schema.totals import Totals
from tfann.tables.table import Table

_FILE_VALUES = 8_000_000


@dataclass(frozen=True)
class RowsOnDisk:
    """Each file holds float32 rows: features, outputs, the outputs' weights, the fold's label."""

    paths: list[Path]
    width: int
    counts: np.ndarray  # (files, labels): rows with each label, from -1 up
    folds: Folds | None
    digest: str

    @property
    def row_count(self) -> int:
        return int(self.counts.sum())

    def _trains(self, fold: int, labels: np.ndarray) -> np.ndarray:
        if self.folds is None or fold < 0:
            return np.ones(len(labels), bool)
        return self.folds.trains(fold, labels)

    def sizes(self, fold: int) -> np.ndarray:
        return self.counts[:, self._trains(fold, np.arange(self.counts.shape[1]) - 1)].sum(axis=1)

    def shuffled(self, file: int, fold: int, rng: np.random.Generator) -> np.ndarray:
        rows = np.fromfile(self.paths[file], np.float32).reshape(-1, self.width)
        order = rng.permutation(np.flatnonzero(self._trains(fold, rows[:, -1])))
        return rows.take(order, axis=0)[:, :-1]


def _widened(columns: tuple[Column, ...], values: np.ndarray) -> tuple[Column, ...]:
    lows, highs = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    return tuple(
        c if c.levels else replace(c, low=min(c.low, float(low)), high=max(c.high, float(high)))
        for c, low, high in zip(columns, lows, highs, strict=True)
    )


def put_on_disk(
    blocks: Iterable[Table],
    found: Survey,
    schema: Schema,
    folds: Folds | None,
    config: Config,
    folder: Path,
) -> tuple[RowsOnDisk, Schema]:
    """Also gives the schema with the ranges of all rows, where it had a sample's."""
    width = len(schema.features) + 2 * schema.output_count + 1
    values_per_file = min(_FILE_VALUES, config.cells_in_memory)
    paths = [folder / str(n) for n in range(math.ceil(found.row_count * width / values_per_file))]
    counts = np.zeros((len(paths), (folds.count if folds else 0) + 1), int)
    rng, findings, fingerprint = np.random.default_rng(config.seed), Findings(is_training=True), ""
    for path in paths:
        path.touch()
    totals = Totals()
    for block in blocks:
        table, values, truth = labelled_values(block, schema, config, findings, totals)
        usable = ~np.isnan(schema.encode_targets(truth)).all(axis=1) & ~schema.unusable(values)
        if schema.classes:
            usable &= (truth >= 0).all(axis=1)
        rows = np.flatnonzero(usable)
        if len(rows) < len(table):
            values, truth = values[rows], truth[rows]
        data = make_dataset(table, rows, values, truth, found, schema, config)
        schema = replace(
            schema, inputs=_widened(schema.inputs, values), targets=_widened(schema.targets, truth)
        )
        labels = streamed_labels(data, folds, config.seed) if folds else np.full(len(data), -1)
        weights = data.weight[:, None] * ~np.isnan(data.y)
        parts = [data.x, np.nan_to_num(data.y), weights, labels[:, None]]
        packed = np.concatenate(parts, axis=1, dtype=np.float32, casting="unsafe")
        fingerprint = digest(packed.ravel(), start=fingerprint)
        with writing(folder):
            for file, share in enumerate(np.array_split(rng.permutation(len(data)), len(paths))):
                counts[file] += np.bincount(labels[share] + 1, minlength=counts.shape[1])
                with paths[file].open("ab") as stream:
                    stream.write(packed.take(share, axis=0).data)
    findings.report()
    return RowsOnDisk(paths, width, counts, folds, fingerprint), schema

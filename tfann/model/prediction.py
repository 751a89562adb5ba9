"""Running a fitted model over new data, a block at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from tfann.config.keys import Files
from tfann.errors import TfannError
from tfann.model.fitted import Fitted
from tfann.model.scores import Tally
from tfann.notes import note
from tfann.schema.encoding import Kind, Schema
from tfann.schema.findings import Findings
from tfann.schema.matching import expected_by, input_values, labelled_values, with_names
from tfann.schema.totals import Totals
from tfann.tables.paths import name_of
from tfann.tables.read import read_blocks
from tfann.tables.table import Table
from tfann.tables.write import Block, rounded
from tfann.text import shown


def _named_blocks(
    data: Any, schema: Schema, options: Files, keeps_empty_rows: bool
) -> Iterator[Table]:
    previous = None
    for block in read_blocks(data, options, expected_by(schema, keeps_empty_rows)):
        previous = with_names(block, schema, previous)
        yield previous


def input_blocks(
    data: Any, schema: Schema, options: Files, findings: Findings
) -> Iterator[tuple[Table, np.ndarray]]:
    for table in _named_blocks(data, schema, options, keeps_empty_rows=True):
        findings.start_block(len(table))
        yield table, input_values(table, schema, options, findings)
    findings.report()


@dataclass(frozen=True)
class Rows:
    values: np.ndarray
    truth: np.ndarray
    lines: np.ndarray
    ranks: np.ndarray

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(*(array[rows] for array in vars(self).values()))


def keep_lowest(kept: Rows | None, more: Rows, ranks: np.ndarray, count: int) -> Rows:
    """The rows of lowest rank so far. With random ranks, that is an even sample."""
    rows = replace(more, ranks=ranks).take(np.argsort(ranks)[:count])
    if kept:
        pairs = zip(vars(kept).values(), vars(rows).values(), strict=True)
        rows = Rows(*map(np.concatenate, pairs))
    return rows.take(np.argsort(rows.ranks)[:count])


def labelled_blocks(data: Any, schema: Schema, options: Files) -> Iterator[Rows]:
    """The rows that can be predicted, without totals."""
    findings, totals, has_labels = Findings(), Totals(), False
    for block in _named_blocks(data, schema, options, keeps_empty_rows=False):
        table, values, truth = labelled_values(block, schema, options, findings, totals)
        has_labels |= not np.isnan(truth).all()
        rows, unusable = Rows(values, truth, table.lines, table.lines), schema.unusable(values)
        yield rows.take(~unusable) if unusable.any() else rows
    findings.report()
    if not has_labels:
        raise TfannError(
            f"{name_of(data)} has no value of "
            f"{shown(schema.targets[0].name)} to score against. Fill it in, or use `predict`."
        )


def validation(fitted: Fitted, data: Any, options: Files, precision: float) -> Tally:
    tally = Tally(fitted.schema, precision)
    for rows in labelled_blocks(data, fitted.schema, options):
        tally.add(fitted.predict(rows.values), rows.truth)
    return tally


def labels(schema: Schema, probabilities: np.ndarray) -> np.ndarray:
    """The likeliest class of each row, as text; None where there is no prediction."""
    choices = np.array([*schema.classes, None], object)
    return choices[np.where(np.isnan(probabilities[:, 0]), -1, probabilities.argmax(axis=1))]


def prediction_columns(schema: Schema, predicted: np.ndarray) -> dict[str, np.ndarray]:
    """Named as `predict` writes them, from what `Fitted.predict` gives."""
    if schema.classes:
        named = dict(zip(schema.output_names(), predicted.T, strict=True))
        return {"predict": labels(schema, predicted)} | named
    sides = predicted if predicted.ndim == 3 else [predicted]
    columns = {}
    for index, target in enumerate(schema.targets):
        name = f"predict_{target.name}" if len(schema.targets) > 1 else "predict"
        for suffix, side in zip(("", "_low", "_high"), sides, strict=False):
            columns[name + suffix] = side[:, index]
    return columns


def _free_name(name: str, taken: set[str]) -> str:
    candidates = (f"{name}_{n}" if n > 1 else name for n in range(1, len(taken) + 2))
    free = next(candidate for candidate in candidates if candidate.casefold() not in taken)
    if free != name:
        note(f"The table has a column {shown(name)} already, so the new one is {shown(free)}.")
    return free


def _quantities(table: Table, schema: Schema) -> frozenset[int]:
    names = (
        c.name
        for c in (*schema.inputs, *schema.targets)
        if c.kind is Kind.NUMBER and not c.is_duration
    )
    found = (table.find(name, schema.columns) for name in names)
    return frozenset(index for index in found if index is not None)


def output_blocks(
    fitted: Fitted, data: Any, options: Files, level: float | None, with_notes: bool
) -> Iterator[Block]:
    findings = Findings(per_row=with_notes)
    for table, values in input_blocks(data, fitted.schema, options, findings):
        columns = prediction_columns(fitted.schema, fitted.predict(values, level))
        added = {
            name: pa.array(found, pa.string()) if found.dtype == object else rounded(found)
            for name, found in columns.items()
        }
        if with_notes:
            added["notes"] = pa.array(["; ".join(texts) for texts in findings.row_notes])
        taken = {name.casefold() for name in table.names}
        added = {_free_name(name, taken): column for name, column in added.items()}
        yield Block(table, added, _quantities(table, fitted.schema))

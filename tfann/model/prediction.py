"""Running a fitted model over new data, a block at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from tfann.config.keys import Files
from tfann.model.fitted import Fitted
from tfann.notes import note
from tfann.schema.encoding import Kind, Schema
from tfann.schema.findings import Findings
from tfann.schema.matching import input_values, named_blocks
from tfann.tables.table import Table
from tfann.tables.write import Block, rounded
from tfann.text import shown

TIME_COLUMN, HARDER_PREFIX = "time_value", "harder_"  # in cross_validation.csv
_UNLIKE = "a combination unlike any in training, though each input is in range (a guess)"


def predict_block(
    table: Table, fitted: Fitted, options: Files, findings: Findings, level: float | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Its values, and their predictions."""
    findings.start_block(len(table))
    values = input_values(table, fitted.schema, options, findings)
    predicted, is_unlike = fitted.predict_and_check(values, level)
    findings.add_rows(table, is_unlike, _UNLIKE)
    return values, predicted


def predicted_blocks(
    data: Any, fitted: Fitted, options: Files, findings: Findings, level: float | None
) -> Iterator[tuple[Table, np.ndarray]]:
    for table in named_blocks(data, fitted.schema, options, keeps_empty_rows=True):
        yield table, predict_block(table, fitted, options, findings, level)[1]
    findings.report()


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


def measured_name(target: str) -> str:
    """That of a target's column in cross_validation.csv."""
    return f"{target}_measured" if target in ("line", "fold", "predict", TIME_COLUMN) else target


def free_name(name: str, taken: set[str]) -> str:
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


def _mark_clipped(schema: Schema, predicted: np.ndarray, findings: Findings) -> None:
    for target, own in zip(schema.targets, predicted.T, strict=False):
        for row in np.flatnonzero((own == target.floor) | (own == target.ceiling)):
            findings.row_notes[row].append(
                f"{target.name} is clipped at its limit of {own[row]:.15g}"
            )


def output_blocks(
    fitted: Fitted, data: Any, options: Files, level: float | None, with_notes: bool
) -> Iterator[Block]:
    findings = Findings(per_row=with_notes)
    for table, predicted in predicted_blocks(data, fitted, options, findings, level):
        columns = prediction_columns(fitted.schema, predicted)
        added = {
            name: pa.array(found, pa.string()) if found.dtype == object else rounded(found)
            for name, found in columns.items()
        }
        if with_notes:
            _mark_clipped(fitted.schema, predicted if level is None else predicted[0], findings)
            added["notes"] = pa.array(["; ".join(texts) for texts in findings.row_notes])
        taken = {name.casefold() for name in table.names}
        added = {free_name(name, taken): column for name, column in added.items()}
        yield Block(table, added, _quantities(table, fitted.schema))

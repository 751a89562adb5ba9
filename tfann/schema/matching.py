"""A new table read by a model's schema, and what was irregular in it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tfann.config.keys import Files
from tfann.errors import TfannError
from tfann.notes import note
from tfann.schema.cells import are_markers, read_cells
from tfann.schema.encoding import UNSEEN, Column, Kind, Schema
from tfann.tables.table import SourceKind, Table, tidy
from tfann.text import counted, listed, shown

_MOST_VALUES = 1000  # per finding, so that memory does not grow with the rows


@dataclass
class Finding:
    column: str
    place: str
    rows: int = 0
    cells: Counter[str] = field(default_factory=Counter)


class Findings:
    """Irregular cells over all blocks, summed up by column and value."""

    def __init__(self, per_row: bool = False, ranges: bool = True) -> None:
        self.found: dict[tuple[int, str], Finding] = {}
        self.per_row = per_row
        self.ranges = ranges  # whether a value outside the training range counts
        self.row_notes: list[list[str]] = []  # of the latest block

    def start_block(self, rows: int) -> None:
        self.row_notes = [[] for _ in range(rows if self.per_row else 0)]

    def add(self, table: Table, index: int, flagged: np.ndarray, what: str) -> None:
        if not flagged.any():
            return
        rows, name = np.flatnonzero(flagged), table.names[index]
        finding = self.found.setdefault((index, what), Finding(name, table.place(rows[0], index)))
        finding.rows += len(rows)
        named = rows if self.per_row else rows[:_MOST_VALUES]
        cells = [str(c if c is not None else "") for c in table.columns[index].take(named).tolist()]
        if len(finding.cells) < _MOST_VALUES:
            finding.cells.update(map(tidy, cells[:_MOST_VALUES]))
        for row, cell in zip(rows if self.per_row else (), cells, strict=False):
            self.row_notes[row].append(f"{name} = {shown(cell)} is {what}")

    def report(self) -> None:
        for (_, what), finding in self.found.items():
            cells = listed((shown(cell) for cell, _ in finding.cells.most_common()), 4)
            first = finding.place.rpartition(", column ")[0]
            note(
                f"{shown(finding.column)} is {what} in {counted(finding.rows, 'row')}: {cells} "
                f"(first at {first})."
            )


def with_names(table: Table, schema: Schema, previous: Table | None) -> Table:
    """A table without a header takes the training table's names, if its width leaves no doubt."""
    if table.source.has_header:
        return table
    if previous is not None:
        return replace(table, header=previous.header)
    inputs, targets = ([c.name for c in part] for part in (schema.inputs, schema.targets))
    first_row = [tidy(str(table.cell(0, index))) for index in range(len(table.columns))]
    # Names that are all numbers, such as wavelengths, look like data to the reader.
    if (
        table.source.kind is not SourceKind.TYPED
        and set(inputs) <= set(first_row)
        and schema.columns[0] != "0"
    ):
        return replace(table.take(np.arange(1, len(table))), header=first_row)
    unlabelled = [name for name in schema.columns if name not in targets]
    orders = {tuple(names) for names in (schema.columns, unlabelled, inputs)}
    fitting = [names for names in orders if len(names) == len(table.columns)]
    if len(fitting) != 1:
        raise TfannError(
            f"{table.source.name} has no column names and {counted(len(table.columns), 'column')}, "
            f"and the model was trained on {listed(map(shown, schema.columns), 12)}. "
            "Give the columns names."
        )
    is_obvious = table.source.kind is SourceKind.TYPED and list(fitting[0]) == inputs
    if not is_obvious and list(fitting[0]) != table.names:
        note(f"The columns have no names, and are taken as {listed(map(shown, fitting[0]))}.")
    return replace(table, header=list(fitting[0]))


def read_values(
    table: Table,
    schema: Schema,
    columns: Sequence[Column],
    options: Files,
    findings: Findings,
) -> np.ndarray:
    """The values (N, columns) of the schema's inputs or of its targets."""
    are_inputs = columns is schema.inputs
    if schema.missing:
        options = replace(options, missing=(*options.missing, *schema.missing))
    values = np.empty((len(table), len(columns)), order="F")
    for position, column in enumerate(columns):
        role = "an input of the model" if are_inputs else "the model's target"
        index = table.require(column.name, role, schema.columns)
        cells = read_cells(table, index, column, options)
        if cells.problem:
            raise TfannError(cells.problem)
        found = values[:, position]
        found[:] = cells.values
        is_inside = (found >= column.low) & (found <= column.high)
        if is_inside.all() and not column.markers:
            continue
        found[np.isinf(found) | are_markers(found, column.markers + column.spare_markers)] = np.nan
        effect = "filled in" if are_inputs else "not used"
        findings.add(table, index, np.isnan(found), f"missing and {effect}")
        if column.kind is Kind.CATEGORY:
            effect = "taken as an average level" if are_inputs else "counted as an error"
            findings.add(table, index, found == UNSEEN, f"a level not seen in training ({effect})")
        elif are_inputs:
            no_log = (found <= 0) & column.log
            findings.add(table, index, no_log, "not above 0 and has no logarithm (no prediction)")
            span = f"{column.show(column.low)} to {column.show(column.high)}"
            outside = ~is_inside & ~np.isnan(found) & ~no_log & findings.ranges
            findings.add(table, index, outside, f"outside the training range ({span})")
    return values

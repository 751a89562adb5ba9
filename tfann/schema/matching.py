"""A new table read by a model's schema."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tfann.config.keys import Files
from tfann.errors import TfannError
from tfann.notes import note
from tfann.schema.cells import Cells, are_markers, read_cells
from tfann.schema.encoding import NO_ANSWER, UNSEEN, Column, Kind, Schema
from tfann.schema.findings import Findings
from tfann.schema.no_readings import LARGEST
from tfann.schema.totals import Numbers, Totals
from tfann.tables.read import has_values, read_blocks
from tfann.tables.shape import statistic_named
from tfann.tables.table import Expected, SourceKind, Table
from tfann.text import counted, listed, shown

_MOST_LABELS = 1000


def _possible_names(table: Table, schema: Schema) -> set[tuple[str, ...]]:
    """Each way to lay the training table's columns over these. An empty one may be a margin."""
    inputs, targets = ([c.name for c in part] for part in (schema.inputs, schema.targets))
    wholes = [list(schema.columns)]
    if schema.is_positional:  # with the empty columns that training left out
        wholes.append([str(place) for place in range(int(schema.columns[-1]) + 1)])
    orders = [
        *wholes,
        *([name for name in whole if name not in targets] for whole in wholes),
        inputs,
    ]
    width = len(table.columns)
    full = [index for index in range(width) if has_values(table, index)] or [0]
    found = set()
    for names in orders:
        for left in range(max(full[-1] + 1 - len(names), 0), full[0] + 1):
            # A sheet does not show empty columns at its end.
            if left + len(names) <= width or table.source.kind is SourceKind.WORKBOOK:
                laid = (["" for _ in range(left)] + names + ["" for _ in range(width)])[:width]
                if set(inputs) <= set(laid):
                    found.add(tuple(laid))
    if not found:  # empty columns between the others, which had no name in training
        places = {index: place for place, index in enumerate(full)}
        fitting = (names for names in orders if len(names) == len(full))
        found = {
            tuple(names[places[i]] if i in places else "" for i in range(width))
            for names in fitting
        }
    return found


def _with_names(table: Table, schema: Schema, previous: Table | None) -> Table:
    """A table without a header takes the training table's names, if its width leaves no doubt."""
    if table.source.has_header:
        return table
    if previous is not None:
        return replace(table, header=previous.header)
    inputs, choices = [column.name for column in schema.inputs], _possible_names(table, schema)
    if len({tuple(map(names.index, inputs)) for names in choices}) != 1:
        empty = " They fit in more than one way." if choices else ""
        raise TfannError(
            f"{table.source.name} has no column names and {counted(len(table.columns), 'column')}, "
            f"and the model was trained on {listed(map(shown, schema.columns), 12)}.{empty} "
            "Give the columns names."
        )
    names = list(max(choices, key=lambda own: (sum(map(bool, own)), own)))
    is_obvious = table.source.kind is SourceKind.TYPED and names == inputs
    if not is_obvious and names != table.names:
        taken = listed(shown(name) for name in names if name)
        note(f"The columns have no names, and are taken as {taken}.")
    return replace(table, header=names)


def named_blocks(
    data: Any, schema: Schema, options: Files, keeps_empty_rows: bool
) -> Generator[Table, None, None]:
    names = () if schema.is_positional else tuple(column.name for column in schema.inputs)
    expected, previous = Expected(True, names, keeps_empty_rows), None
    for block in read_blocks(data, options, expected):
        previous = _with_names(block, schema, previous)
        yield previous


@dataclass(frozen=True)
class _Read:
    """One of a model's columns in a table."""

    column: Column
    index: int
    cells: Cells


def _read(table: Table, schema: Schema, columns: Sequence[Column], options: Files) -> list[_Read]:
    if schema.missing or schema.detection_limit:
        limit = options.detection_limit or schema.detection_limit
        options = replace(
            options, missing=(*options.missing, *schema.missing), detection_limit=limit
        )
    role = "an input of the model" if columns is schema.inputs else "the model's target"
    indices = [table.require(column.name, role, schema.columns) for column in columns]
    return [
        _Read(column, index, read_cells(table, index, column, options, is_trained=True))
        for column, index in zip(columns, indices, strict=True)
    ]


def _summary_labels(table: Table, read: _Read) -> np.ndarray:
    """The rows with a word such as Total among the column's numbers. Any other is an error."""
    rows = read.cells.unreadable
    words = table.columns[read.index].take(rows[:_MOST_LABELS]).to_pylist() if len(rows) else []
    is_label = [len(str(word)) > 1 and statistic_named(str(word)) is not None for word in words]
    if read.cells.problem and not (
        is_label and all(is_label) and len(words) == len(rows) < len(table)
    ):
        raise TfannError(read.cells.problem)
    return np.isin(np.arange(len(table)), rows)


def _input_values(
    table: Table, read: _Read, findings: Findings, is_skipped: np.ndarray
) -> np.ndarray:
    column, values = read.column, read.cells.values
    is_inside = (values >= column.low) & (values <= column.high)
    if is_inside.all():
        return values

    def report(flagged: np.ndarray, what: str) -> None:
        findings.add(table, read.index, flagged & ~is_skipped, what)

    is_unmet = are_markers(values, column.spare_markers)
    values[(np.abs(values) > LARGEST) | is_unmet | are_markers(values, column.markers)] = np.nan
    if findings.is_training:  # the sample from which the columns were judged did not meet it
        is_unmet[:] = False
    report(is_unmet, "a no-reading marker that training never met (no prediction)")
    report(np.isnan(values) & ~is_unmet, "missing and filled in")
    if column.kind is Kind.CATEGORY:
        report(values == UNSEEN, "a level not seen in training (taken as an average level)")
    else:
        no_log = values <= -column.offset if column.log else np.zeros(len(values), bool)
        report(no_log, "not above 0 and has no logarithm (no prediction)")
        if not findings.is_training:
            span = f"{column.show(column.low)} to {column.show(column.high)}"
            report(~is_inside & ~np.isnan(values) & ~no_log, f"outside the training range ({span})")
    values[is_unmet] = NO_ANSWER
    return values


def _target_values(table: Table, read: _Read, findings: Findings) -> np.ndarray:
    column, values = read.column, read.cells.values
    is_marker = are_markers(values, column.markers + column.spare_markers)
    values[(np.abs(values) > LARGEST) | is_marker] = np.nan
    findings.add(table, read.index, np.isnan(values), "missing and not used")
    if column.levels:
        what = "a level not seen in training (counted as an error)"
        findings.add(table, read.index, values == UNSEEN, what)
    return values


def input_values(table: Table, schema: Schema, options: Files, findings: Findings) -> np.ndarray:
    """(N, inputs), for every row."""
    inputs, is_skipped = _read(table, schema, schema.inputs, options), table.empty_rows()
    findings.add_rows(table, is_skipped, "all empty (no prediction)")
    for read in (read for read in inputs if read.cells.problem):
        is_label = _summary_labels(table, read)
        findings.add(table, read.index, is_label, "the label of a summary (no prediction)")
        is_skipped |= is_label
    values = np.array([_input_values(table, read, findings, is_skipped) for read in inputs]).T
    values[is_skipped] = NO_ANSWER
    return values


def labelled_values(
    table: Table, schema: Schema, options: Files, findings: Findings, totals: Totals
) -> tuple[Table, np.ndarray, np.ndarray]:
    """The table without its totals, its inputs (N, inputs) and its targets (N, targets)."""
    inputs, targets = (
        _read(table, schema, own, options) for own in (schema.inputs, schema.targets)
    )
    numeric = [read for read in (*inputs, *targets[::-1]) if read.column.kind is not Kind.CATEGORY]
    if numeric and not options.keep_totals:
        numbers = Numbers(
            [r.index for r in numeric], [r.cells.values for r in numeric], len(numeric) - 1
        )
        if len(rows := totals.rows(table, numbers)):
            table = table.take(np.delete(np.arange(len(table)), rows))
            inputs, targets = (
                _read(table, schema, own, options) for own in (schema.inputs, schema.targets)
            )
    for read in (*inputs, *targets):
        if read.cells.problem:
            raise TfannError(read.cells.problem)
    is_skipped = np.zeros(len(table), bool)
    values = np.array([_input_values(table, read, findings, is_skipped) for read in inputs]).T
    return table, values, np.array([_target_values(table, read, findings) for read in targets]).T

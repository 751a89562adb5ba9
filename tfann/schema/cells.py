"""One column's cells as values. Training, validation and prediction all read through here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tfann.config.keys import Files
from tfann.schema.encoding import Column, Kind
from tfann.schema.levels import level_codes
from tfann.tables.dates import is_temporal, parse_dates
from tfann.tables.numbers import NO_ROWS, Parsed, has_points, is_text, parse_numbers
from tfann.tables.table import SourceKind, Table
from tfann.text import counted, shown

_EXPECTED = {
    Kind.NUMBER: "a number",
    Kind.DATE: "a date such as 2024-01-31, not a serial number",
    Kind.TIME: "a time of day such as 18:30",
}


@dataclass(frozen=True)
class Cells:
    values: np.ndarray
    unreadable: np.ndarray
    convention: str | None
    problem: str | None  # why these values must not be used


def _parse(table: Table, index: int, column: Column, options: Files) -> Parsed:
    cells, source = table.columns[index], table.source
    if column.kind is Kind.CATEGORY:
        return Parsed(level_codes(cells, column.levels, options.missing), NO_ROWS)
    if column.kind is not Kind.NUMBER:
        return parse_dates(
            cells, column.kind is Kind.TIME, options.date_order, column.convention, options.missing
        )
    if is_temporal(cells):
        return Parsed(np.full(len(cells), np.nan), np.arange(len(cells)))
    hint = source.decimal
    # Training's decimal comma explains a 1,250 here, but must not make 1.250 a thousand.
    if hint is None and column.convention == "," and is_text(cells) and not has_points(cells):
        hint = ","
    if hint is None and (source.separator == "," or source.kind is not SourceKind.TEXT):
        hint = "."
    return parse_numbers(cells, options.decimal, hint, options.missing)


def are_markers(values: np.ndarray, markers: Sequence[float]) -> np.ndarray:
    """Also as float32 holds them: -999.9 is not exactly that in a Parquet file."""
    with np.errstate(over="ignore"):
        return np.isin(values, [*markers, *np.array(markers, np.float32).tolist()])


def _problem(table: Table, index: int, kind: Kind, parsed: Parsed) -> str | None:
    if len(parsed.unreadable):
        row, others = parsed.unreadable[0], len(parsed.unreadable) - 1
        more = f" (and {counted(others, 'more cell')} like it)" if others else ""
        return (
            f"{table.place(row, index)}: found {shown(table.cell(row, index))}, expected "
            f"{_EXPECTED[kind]}{more}. Correct the cell, list its text under `missing`, or train "
            "with the column under `categorical` or `ignore`."
        )
    if parsed.ambiguous is None:
        return None
    cell = f"{table.place(parsed.ambiguous, index)}: {shown(table.cell(parsed.ambiguous, index))}"
    if kind is Kind.NUMBER:
        return (
            f"{cell} may have a decimal comma or a thousands separator. "
            'Set `decimal: ","` or `decimal: "."`.'
        )
    return (
        f"{cell} may have the day, the month or the year first. "
        "Set `date_order` to day_first, month_first or year_first."
    )


def read_cells(table: Table, index: int, column: Column, options: Files) -> Cells:
    """Infinities and no-reading markers are still in the values."""
    parsed = _parse(table, index, column, options)
    if column.kind is Kind.NUMBER:
        for marker in options.missing:
            try:
                parsed.values[are_markers(parsed.values, [float(marker.replace(",", "."))])] = (
                    np.nan
                )
            except ValueError:
                continue
    problem = _problem(table, index, column.kind, parsed)
    return Cells(parsed.values, parsed.unreadable, parsed.convention, problem)

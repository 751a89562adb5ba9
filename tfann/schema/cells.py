"""One column's cells as values. Training, validation and prediction all read through here."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from tfann.config.keys import Files
from tfann.schema.encoding import Column, Kind
from tfann.schema.levels import TRUTHS, level_codes
from tfann.tables.dates import duration_seconds, is_temporal, lacks_only_a_year, parse_dates
from tfann.tables.numbers import (
    NO_ROWS,
    Notation,
    Parsed,
    distinct,
    has_points,
    is_beyond_limit,
    is_text,
    parse_numbers,
)
from tfann.tables.sample import ambiguous_number, notation_of
from tfann.tables.table import Table
from tfann.tables.zones import SEVERAL, Clock, offsets_in
from tfann.text import counted, shown

_EXPECTED = {
    Kind.NUMBER: "a number",
    Kind.DATE: "a date such as 2024-01-31, not a serial number",
    Kind.TIME: "a time of day such as 18:30",
}
_LEAST_GROUPED = 1000  # what 1.000 is, if its point groups digits


@dataclass(frozen=True)
class Cells:
    values: np.ndarray
    unreadable: np.ndarray  # rows
    convention: str | None
    zone: str | None
    problem: str | None  # why these values must not be used


def marker_forms(markers: Sequence[float]) -> tuple[float, ...]:
    """Each also as float32 holds it: -999.9 is not exactly that in a Parquet file."""
    with np.errstate(over="ignore"):
        narrow = np.array(markers, np.float32)
    return tuple(dict.fromkeys([*markers, *narrow[np.isfinite(narrow)].tolist()]))


def are_markers(values: np.ndarray, markers: Sequence[float]) -> np.ndarray:
    return np.isin(values, marker_forms(markers))


def numbers_among(missing: Sequence[str]) -> tuple[float, ...]:
    """The entries of the key `missing` that are numbers."""
    numbers = []
    for text in missing:
        with suppress(ValueError):
            numbers.append(float(text.replace(",", ".")))
    return tuple(filter(np.isfinite, numbers))


def _notation(
    table: Table, index: int, column: Column, options: Files, is_trained: bool
) -> Notation:
    """The file's own, or where that leaves doubt, training's."""
    notation, cells = notation_of(table.source, options), table.columns[index]
    if table.source.decimal is not None or not is_trained or not is_text(cells):
        return notation
    # Training's decimal comma explains a 1,250 here, but must not make 1.250 a thousand...
    if column.convention == "," and not has_points(cells):
        return replace(notation, hint=",")
    if not notation.may_group_with_points:
        return notation
    # ...unless the file is of that kind, and training's numbers were that large.
    if max(abs(column.low), abs(column.high)) < _LEAST_GROUPED:
        return replace(notation, may_group_with_points=False)
    return replace(notation, hint=",") if column.convention == "," else notation


def _other_readings(parsed: Parsed, cells: pa.Array, column: Column) -> Parsed:
    """Cells that are no numbers, but that this column's numbers may be written as."""
    is_flag = column.is_whole and column.low >= 0 and column.high == 1
    if not len(parsed.unreadable) or not (column.is_duration or is_flag):
        return parsed
    texts, positions = distinct(cells.take(parsed.unreadable))
    found = [
        duration_seconds(t) if column.is_duration else TRUTHS.get(t.strip().lower()) for t in texts
    ]
    parsed.values[parsed.unreadable] = np.array(found, float)[positions]
    return replace(parsed, unreadable=parsed.unreadable[np.isnan(parsed.values[parsed.unreadable])])


def _numbers(table: Table, index: int, column: Column, options: Files, is_trained: bool) -> Parsed:
    cells = table.columns[index]
    if is_temporal(cells):
        return Parsed(np.full(len(cells), np.nan), np.arange(len(cells)))
    parsed = parse_numbers(cells, _notation(table, index, column, options, is_trained))
    if markers := numbers_among(options.missing):
        parsed.values[are_markers(parsed.values, markers)] = np.nan
    return _other_readings(parsed, cells, column)


def _in_zone(
    clock: Clock, column: Column, stated: str | None, is_trained: bool
) -> tuple[np.ndarray, str | None, np.ndarray]:
    """The values, the column's zone, and the rows that it leaves in doubt.

    Values are in UTC, or as the wall clock shows them in a column that has no zone.
    """
    offsets = np.full(len(clock.wall), np.nan) if clock.offsets is None else clock.offsets
    names_none = np.isnan(offsets) & ~np.isnan(clock.wall)
    values = clock.wall - np.nan_to_num(offsets)
    if is_trained and column.zone is None:
        has_zone = ~np.isnan(offsets)
        if stated:
            values[has_zone] += offsets_in(stated, values[has_zone], are_utc=True)
        return values, None, NO_ROWS if stated else np.flatnonzero(has_zone & (offsets != 0))
    zone = stated or (column.zone if is_trained else clock.zone)
    if zone == SEVERAL:
        return values, zone, np.flatnonzero(names_none)
    if zone:
        values[names_none] -= offsets_in(zone, values[names_none], are_utc=False)
    return values, zone, NO_ROWS


def _unreadable(table: Table, index: int, kind: Kind, rows: np.ndarray) -> str:
    cell = table.cell(rows[0], index)
    found = f"{table.place(rows[0], index)}: found {shown(cell)}"
    more = f" (and {counted(len(rows) - 1, 'more cell')} like it)" if len(rows) > 1 else ""
    if kind is Kind.NUMBER and is_beyond_limit(str(cell)):
        return (
            f"{found}{more}, which is beyond a detection limit and has no one value. Set "
            "`detection_limit` to half (<0.5 is 0.25, >100 is 100, ND is 0), limit (<0.5 is 0.5) "
            "or missing."
        )
    expected = "a date with its year" if lacks_only_a_year(str(cell)) else _EXPECTED[kind]
    return (
        f"{found}, expected {expected}{more}. Correct the cell, list its text under `missing`, or "
        "train with the column under `categorical` or `ignore`."
    )


def _problem(table: Table, index: int, kind: Kind, parsed: Parsed) -> str | None:
    if len(parsed.unreadable):
        return _unreadable(table, index, kind, parsed.unreadable)
    if parsed.ambiguous is None:
        return None
    if kind is Kind.NUMBER:
        return ambiguous_number(table, parsed.ambiguous, index)
    place, cell = table.place(parsed.ambiguous, index), table.cell(parsed.ambiguous, index)
    if cell.strip()[:1].isalpha() and len(cell.split()) < 3:
        return (
            f"{place}: {shown(cell)} may end in a day or a year. Write the year in full, or set "
            "`date_order: month_first` if it is the year."
        )
    return (
        f"{place}: {shown(cell)} may have the day, the month or the year first. "
        "Set `date_order` to day_first, month_first or year_first."
    )


def _zone_problem(table: Table, index: int, row: int, zone: str | None) -> str:
    doubt = "names a time zone, but the training times named none. Set `time_zone` to theirs"
    if zone:
        doubt = "names no time zone, and the column has had several. Set `time_zone` to its own"
    cell = shown(str(table.cell(row, index)))
    return f"{table.place(row, index)}: {cell} {doubt}, such as Europe/Berlin or +01:00."


def read_cells(table: Table, index: int, column: Column, options: Files, is_trained: bool) -> Cells:
    """Infinities and no-reading markers are still in the values.

    A `column` that `is_trained` has conventions, which settle what the table leaves open.
    """
    cells, zone, in_doubt = table.columns[index], None, NO_ROWS
    if column.kind is Kind.CATEGORY:
        parsed = Parsed(level_codes(cells, column.levels, options.missing), NO_ROWS)
    elif column.kind is Kind.NUMBER:
        parsed = _numbers(table, index, column, options, is_trained)
    else:
        orders = options.date_order, column.convention
        parsed, clock = parse_dates(cells, column.kind is Kind.TIME, *orders, options.missing)
        values, zone, in_doubt = _in_zone(clock, column, options.time_zone, is_trained)
        parsed = replace(parsed, values=values)
    problem = table.traits_of(index).problem or _problem(table, index, column.kind, parsed)
    if not problem and len(in_doubt):
        problem = _zone_problem(table, index, in_doubt[0], zone)
    return Cells(parsed.values, parsed.unreadable, parsed.convention, zone, problem)

"""The table on a sheet of an .xlsx, .xls or .ods file."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CellError

from tfann.config.keys import Files
from tfann.notes import note
from tfann.tables.dates import duration_text
from tfann.tables.layout import FOOTER_ROWS, SAMPLE_ROWS, find_layout, footer_line
from tfann.tables.numbers import decimal_marks
from tfann.tables.shape import Row, is_blank
from tfann.tables.sheet_xml import ErrorValue
from tfann.tables.sheets import Sheet, read_sheet
from tfann.tables.table import Expected, Source, SourceKind, Table, Traits, column_letters
from tfann.tables.transposed import is_transposed, quantity_rows
from tfann.text import counted, shown

_DAY_ZEROS = datetime(1899, 12, 31), datetime(1904, 1, 1)
_MOST_SPILT = timedelta(days=59)  # then comes the 29 February that 1900 never had
_ERRORS = CellError, ErrorValue
_MARK_CELLS = 5000


def _text(value: Any) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, str):
        return value
    if isinstance(value, timedelta):
        return duration_text(value)
    if isinstance(value, _ERRORS):
        return ""
    return str(value).upper() if isinstance(value, bool) else str(value)


def _day_zero(cells: list[Any]) -> datetime | None:
    """Under the format h:mm, durations past 24 hours arrive as a workbook's very first dates."""
    days = [datetime(c.year, c.month, c.day) for c in cells if isinstance(c, date)]
    for zero in _DAY_ZEROS if days else ():
        if zero <= min(days) and max(days) <= zero + _MOST_SPILT:
            return zero
    return None


def _as_duration(value: Any, zero: datetime) -> Any:
    if isinstance(value, time):
        return datetime.combine(zero, value) - zero
    if isinstance(value, date):
        return datetime.fromisoformat(value.isoformat()) - zero
    return value


def _problem(
    sheet: Sheet, place: str, cells: list[tuple[int, int]], values: list[Any]
) -> str | None:
    """Why the column at these cells of the sheet cannot be used, if it cannot."""
    for (row, column), value in zip(cells, values, strict=True):
        if (row, column) in sheet.facts.uncalculated:
            return (
                f"{place}, cell {column_letters(column)}{row + 1}: the formula {shown(value)} was "
                "never calculated, so it has no value. Open the workbook in Excel or LibreOffice, "
                "recalculate it and save it."
            )
    if all(isinstance(value, _ERRORS) or value == "" for value in values):
        (row, column), error = next(
            pair for pair in zip(cells, values, strict=True) if pair[1] != ""
        )
        return (
            f"{place}, cell {column_letters(column)}{row + 1}: the column holds only errors "
            f"such as {error.value}. Correct its formula, or list it under `ignore`."
        )
    return None


def _used_columns(rows: list[Row], header: list[str], keeps_gaps: bool) -> list[int]:
    used = [
        i for i, name in enumerate(header) if name.strip() or any(c[i].strip() for _, c in rows)
    ]
    return list(range(used[-1] + 1)) if keeps_gaps and used else used


def _last_rows(rows: list[Row]) -> list[Row]:
    """Enough to hold a footer, however long the gaps in it are."""
    content = (index for index in reversed(range(len(rows))) if not is_blank(rows[index][1]))
    return rows[min(islice(content, FOOTER_ROWS), default=0) :]


def read_workbook(path: Path, options: Files, expected: Expected) -> Iterator[Table]:
    sheet = read_sheet(path, options.sheet)
    name, values = f"{path}, sheet {shown(sheet.name)}", sheet.values
    rows = [
        (row + 1, list(map(_text, cells))) for row, cells in zip(sheet.rows, values, strict=False)
    ]
    places = sheet.columns
    turns = is_transposed(rows[:SAMPLE_ROWS], name, options, expected)
    if turns:
        kept = quantity_rows(rows)
        values = list(map(list, zip(*(values[i] for i in kept), strict=True)))
        rows = [
            (at + 1, list(map(_text, cells))) for at, cells in zip(places, values, strict=False)
        ]
        places = [sheet.rows[i] for i in kept]
    while rows and is_blank(rows[-1][1]):
        rows.pop()
    top = next((i for i, row in enumerate(rows) if not is_blank(row[1])), 0)
    layout = find_layout(rows[: top + SAMPLE_ROWS + (options.header or 0)], name, options, expected)
    end = footer_line(_last_rows(rows), layout, name) or np.inf
    body = [i for i, (line, _) in enumerate(rows) if layout.first_line <= line < end]
    rows, values = [rows[i] for i in body], [values[i] for i in body]
    named = layout.header if layout.has_header else ["" for _ in layout.header]
    used = _used_columns(rows, named, keeps_gaps=expected.is_for_model and not layout.has_header)
    typed = [[cells[i] for cells in values] for i in used]
    typed_texts = (cell for cell in chain(*typed) if isinstance(cell, str))
    decimal = options.decimal or (
        "," if decimal_marks(islice(typed_texts, _MARK_CELLS)) == {","} else "."
    )

    columns, traits = [], []
    for index, own in zip(used, typed, strict=True):
        kinds, texts = set(map(type, own)), [cells[index] for _, cells in rows]
        problem, has_dates = None, bool(kinds & {date, datetime})
        zero = _day_zero(own) if has_dates else None
        is_duration = zero is not None or (timedelta in kinds and not has_dates)
        if kinds.intersection(_ERRORS) or (sheet.facts.uncalculated and not is_blank(texts)):
            at = [
                (places[index], line - 1) if turns else (line - 1, places[index])
                for line, _ in rows
            ]
            problem = _problem(sheet, name, at, own)
            own[:] = [cell.value if isinstance(cell, _ERRORS) else cell for cell in own]
        if is_duration:
            own[:] = [_as_duration(cell, zero or _DAY_ZEROS[0]) for cell in own]
            texts = list(map(_text, own))
        if (
            decimal == ","
        ):  # numeric cells have no mark of their own, and follow those typed as text
            texts = [
                t.replace(".", ",") if isinstance(c, float) else t
                for t, c in zip(texts, own, strict=True)
            ]
        hidden = sheet.facts.hidden_rows if turns else sheet.facts.hidden_columns
        columns.append(pa.array(texts, pa.string()))
        traits.append(Traits(problem, places[index] in hidden, is_duration))
    hidden_lines = [line for line, _ in rows if line - 1 in sheet.facts.hidden_rows and not turns]
    if hidden_lines:
        note(
            f"{name}: {counted(len(hidden_lines), 'row')} from row {hidden_lines[0]} on, hidden or "
            "filtered out, are read too. Delete any that should not be."
        )
    source = Source(
        name,
        SourceKind.WORKBOOK,
        layout.has_header,
        decimal=decimal,
        sheet_columns=tuple(places[i] for i in used),
        is_transposed=turns,
    )
    header = [layout.header[i] for i in used] if layout.has_header else layout.header[: len(used)]
    yield Table(
        header, columns, np.array([line for line, _ in rows], int), source, typed, traits=traits
    )

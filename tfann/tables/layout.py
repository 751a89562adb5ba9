"""Where the table is among a file's first rows: titles, the header, a units row, the data."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import median_high, mode

import numpy as np

from tfann import limits
from tfann.errors import TfannError
from tfann.notes import note
from tfann.tables.dates import date_readings, time_readings
from tfann.tables.numbers import missing_test, readings
from tfann.tables.table import Table
from tfann.text import shown

Row = tuple[int, list[str]]  # line number, cells
SAMPLE_ROWS = 200
_TOTAL = re.compile(
    r"(grand )?(totals?|sum|summe|gesamt|average|avg|mean|合计|总计|平均值?)[.:]?", re.I
)
_STATISTIC = re.compile(
    r"(s\.?d|se|st(d|andard)?\.? ?(dev\w*)?|min\w*|max\w*|median|count|n)[.:]?", re.I
)


@dataclass(frozen=True)
class Layout:
    header: list[str]
    first_line: int  # of the data
    has_header: bool = True


@lru_cache(maxsize=4096)
def is_value(cell: str) -> bool:
    return bool(readings(cell) or date_readings(cell) or time_readings(cell))


def is_blank(cells: Sequence[str]) -> bool:
    return not "".join(cells).strip()


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _is_series(cells: list[str]) -> bool:
    """Numbers that only rise or only fall, as the wavelengths that name a spectrum's columns."""
    steps = np.diff([max(values.values()) for values in map(readings, cells) if values])
    return bool((steps > 0).all() or (steps < 0).all())


class _Sample:
    """Rows judged by the columns that hold numbers or dates further down."""

    def __init__(self, rows: list[Row], missing: Sequence[str]) -> None:
        self._absent = missing_test(missing)
        body = [cells for _, cells in rows[len(rows) // 2 :][-20:]]
        self.width = mode(map(len, body))
        self.usual_fill = median_high(map(_filled, body))
        self.value_columns = []
        for column in range(self.width):
            cells = [r[column] for r in body if column < len(r) and not self._absent(r[column])]
            if cells and 2 * sum(map(is_value, cells)) >= len(cells):
                self.value_columns.append(column)

    def count(self, cells: list[str]) -> tuple[int, int]:
        """How many values and how many words a row has where values belong."""
        found = [cells[i] for i in self.value_columns if i < len(cells)]
        found = [cell for cell in found if not self._absent(cell)]
        values = sum(map(is_value, found))
        return values, len(found) - values

    def is_full(self, cells: list[str]) -> bool:
        return _filled(cells) >= min(self.usual_fill, max(2, 0.6 * self.usual_fill))

    def is_data(self, cells: list[str]) -> bool:
        values, words = self.count(cells)
        return values > 0 and words == 0

    def header_merit(self, row: Row) -> tuple[bool, bool, int]:
        cells = row[1]
        fits = _filled(cells[self.width :]) == 0 or len(cells) <= self.width + 2
        bracketed = sum(cell.strip().startswith(("(", "[")) for cell in cells)
        names = len({cell.strip() for cell in cells[: self.width]} - {""}) - bracketed
        return fits, self.count(cells)[1] > self.count(cells)[0], names


def _find_header(rows: list[Row], sample: _Sample, source: str) -> Row | None:
    full = [row for row in rows if sample.is_full(row[1])]
    if not sample.value_columns:
        return full[0]
    data = next((row for row in full if sample.is_data(row[1])), None)
    above = [row for row in full if data is None or row[0] < data[0]]
    if data and not above:
        # A few names right above the data are a header that does not fit, and not a title.
        for row in rows:
            if row[0] == data[0] - 1 and _filled(row[1]) > 1 and not any(map(is_value, row[1])):
                return row
        names = [cell.strip() for cell in data[1] if cell.strip()]
        is_numbering = len(names) > 1 and names == [str(i) for i in range(len(names))]
        return data if is_numbering and len(rows) > 1 else None  # as pandas names columns
    lines = {line for line, _ in rows}
    after_gap = max((line for line, _ in above if line - 1 not in lines), default=0)
    # Of equally good rows, take the first of the block that touches the data.
    header = max(above, key=lambda row: (sample.header_merit(row), row[0] >= after_gap, -row[0]))
    values, words = sample.count(header[1])
    if values > words and not _is_series(header[1]):
        raise TfannError(
            f"{source}, line {header[0]}: {shown(header[1])} mixes numbers and text, so it may be "
            f"the header or data. Set `header: {header[0]}` or `header: false`."
        )
    return header


def find_layout(rows: list[Row], source: str, stated: int | None, missing: Sequence[str]) -> Layout:
    rows = [row for row in rows if not is_blank(row[1]) and row[0] >= (stated or 0)]
    if stated and (not rows or rows[0][0] != stated):
        raise TfannError(f"{source}: `header` is {stated}, but that line is empty. Correct it.")
    if not rows:
        raise TfannError(f"{source} is empty. Export the table again.")
    check_width(max(len(cells) for _, cells in rows), source)
    sample = _Sample(rows, missing)
    header = rows[0] if stated else None if stated is False else _find_header(rows, sample, source)
    if header is None:
        starts = (line for line, cells in rows if sample.is_full(cells) or sample.is_data(cells))
        layout = Layout([str(i) for i in range(sample.width)], next(starts), has_header=False)
        note(f"{source} has no header, so its columns are named 0 to {sample.width - 1}.")
        header_line = layout.first_line
    else:
        header_line, first_line = header[0], header[0] + 1
        below = [row for row in rows[:-1] if row[0] > header_line]
        for line, cells in below[:3]:
            values, words = sample.count(cells)
            only_dashes = not "".join(cells).strip("-–— ")
            if values > words // 3 or not (words or only_dashes):
                break
            note(f"{source}, line {line}: {shown(cells)} is taken as units, not data.")
            first_line = line + 1
        layout = Layout(header[1] + [""] * (sample.width - len(header[1])), first_line)
    if rows[0][0] < header_line:
        note(f"{source}: the table starts at line {header_line}; what is above it is skipped.")
    return layout


def check_width(width: int, source: str) -> None:
    if width > limits.COLUMNS:
        raise TfannError(
            f"{source} has {width:,} columns; the limit is {limits.COLUMNS:,}. "
            "Check that each row is one observation and each column one quantity."
        )


def without_totals(table: Table, keep: Collection[str]) -> Table:
    """Drop closing rows such as Total, or Mean and SD, unless the label is one to `keep`."""
    labels = []
    for row in range(len(table) - 1, max(len(table) - 9, 1), -1):
        cells = ((i, table.cell(row, i).strip()) for i in range(len(table.columns)))
        column, label = next(((i, cell) for i, cell in cells if cell), (0, ""))
        if not (_TOTAL.fullmatch(label) or _STATISTIC.fullmatch(label)) or label.casefold() in keep:
            break
        if table.columns[column].to_pylist().count(table.cell(row, column)) > 1:
            break
        labels.append((table.place(row, column), label))
    if not any(_TOTAL.fullmatch(label) for _, label in labels):
        return table
    for place, label in labels:
        note(f"{place}: the row {shown(label)} is a summary and is left out.")
    return table.take(np.arange(len(table) - len(labels)))

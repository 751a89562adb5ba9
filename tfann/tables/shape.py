"""What a table's rows of data look like, by which the lines around them are told apart."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import filterfalse
from statistics import median_high, mode

import numpy as np

from tfann.tables.dates import date_readings, duration_seconds, time_readings
from tfann.tables.numbers import is_beyond_limit, missing_test, readings

Row = tuple[int, list[str]]  # line number, cells
_BODY_ROWS, _GLANCED_CELLS = 20, 30
_LONGEST_VALUE = 60  # characters
_STARTS_LIKE_A_VALUE = re.compile(r"\s*[-+<>(]?[$€£]?[.,]?\d")
_FULL_SHARE = 0.6  # of the usual number of filled cells

# Labels of rows that sum up others, by the statistic that they name. The syntax is also RE2's.
STATISTICS = {
    "sum": r"(grand |sub-? ?)?totals?|sums?|(zwischen|gesamt)?summe|gesamt|somme|suma|totale?s?"
    r"|合计|总计|小计|итого|σ|∑",
    "mean": r"average|avg|mean|mittelwert|moyenne|平均值?",
    "deviation": r"s\.?d|st(d|andard)?\.? ?(dev\w*)?",
    "error": r"sem?|st(d|andard)?\.? ?err\w*",
    "least": r"min|minimum",
    "greatest": r"max|maximum",
    "median": r"median",
    "count": r"count|n",
}
# A total or a mean may say what it is of: "Total 2024", "Line A total".
_LABELS = {
    name: re.compile(
        rf"(.* )?({words})([ .:].*)?" if name in ("sum", "mean") else rf"({words})[.:]?"
    )
    for name, words in STATISTICS.items()
}
ANY_LABEL = "|".join(f"(?:{pattern.pattern})" for pattern in _LABELS.values())


def statistic_named(cell: str) -> str | None:
    text = cell.strip().lower()
    return next((name for name, pattern in _LABELS.items() if pattern.fullmatch(text)), None)


@lru_cache(maxsize=4096)
def _is_value(cell: str) -> bool:
    if readings(cell) or date_readings(cell) or time_readings(cell):
        return True
    return duration_seconds(cell) is not None or is_beyond_limit(cell)


def is_value(cell: str) -> bool:
    cell = cell.strip()
    is_plain = cell.removeprefix("-").replace(".", "", 1).isdecimal()  # as nearly all are
    return len(cell) <= _LONGEST_VALUE and (is_plain or _is_value(cell))


def is_blank(cells: Sequence[str]) -> bool:
    return not "".join(cells).strip()


def filled(cells: Sequence[str]) -> list[str]:
    return [cell.strip() for cell in cells if cell.strip()]


@dataclass(frozen=True)
class Shape:
    width: int
    usual_fill: int
    value_columns: tuple[int, ...]  # those that hold numbers or dates
    texts: frozenset[tuple[int, str]]  # some cells of the other columns
    missing: tuple[str, ...]

    def _entries(self, cells: list[str]) -> Iterator[str]:
        """A row's cells where values belong, but for those that are missing."""
        found = (cells[i] for i in self.value_columns if i < len(cells))
        return filterfalse(missing_test(self.missing), found)

    def count(self, cells: list[str]) -> tuple[int, int]:
        """How many values and how many words a row has where values belong."""
        found = list(self._entries(cells))
        values = sum(map(is_value, found))
        return values, len(found) - values

    def has_a_value(self, cells: list[str]) -> bool:
        return any(map(is_value, self._entries(cells)))

    def is_full(self, cells: list[str]) -> bool:
        return len(filled(cells)) >= min(self.usual_fill, max(2, _FULL_SHARE * self.usual_fill))

    def is_data(self, cells: list[str]) -> bool:
        values, words = self.count(cells)
        return values > 0 and words == 0

    def shares_a_text(self, cells: list[str]) -> bool:
        return any((index, cell.strip()) in self.texts for index, cell in enumerate(cells))

    def label(self, cells: list[str]) -> str | None:
        """The first filled cell, if it is a word where a value belongs."""
        index, cell = next(((i, c.strip()) for i, c in enumerate(cells) if c.strip()), (-1, ""))
        is_word = not is_value(cell) and not missing_test(self.missing)(cell)
        return cell if index in self.value_columns and is_word else None


def _rich_rows(rows: list[Row]) -> list[list[str]]:
    """Those with about as many values as most. The later half of them is surely data."""
    counts = np.array(
        [
            sum(bool(_STARTS_LIKE_A_VALUE.match(c)) for c in cells[:_GLANCED_CELLS])
            for _, cells in rows
        ]
    )
    usual = np.median(np.repeat(counts, counts)) if counts.any() else 0
    return [cells for (_, cells), count in zip(rows, counts, strict=True) if count >= usual / 2]


def shape_of(rows: list[Row], missing: tuple[str, ...]) -> Shape:
    """`rows` are some that are not blank, from the start of the file."""
    rich, is_missing = _rich_rows(rows), missing_test(missing)
    later = rich[len(rich) // 2 :]
    body = later[:: len(later) // _BODY_ROWS + 1]
    width, value_columns, texts = mode(map(len, rich)), [], set()
    for column in range(width):
        cells = [
            row[column].strip() for row in body if column < len(row) and not is_missing(row[column])
        ]
        values = sum(map(is_value, cells))
        if cells and 2 * values >= len(cells):
            value_columns.append(column)
        else:
            texts |= {(column, cell) for cell in cells}
    usual_fill = median_high(len(filled(cells)) for cells in body)
    return Shape(width, usual_fill, tuple(value_columns), frozenset(texts), missing)

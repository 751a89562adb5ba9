"""Rows that sum up other rows. They are no observations, and one can spoil a whole model."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from tfann.errors import TfannError
from tfann.notes import note
from tfann.schema.no_readings import LARGEST
from tfann.tables.numbers import is_text
from tfann.tables.shape import ANY_LABEL, statistic_named
from tfann.tables.table import Table
from tfann.text import counted, shown

_LABEL_COLUMNS = 3  # a label stands in one of the first few
_TOLERANCE = 5e-3  # a sheet sums more digits than it shows
# Times the largest other row. The top standard of a calibration sums the others by design.
_STANDS_OUT, _PAST_A_STANDARD = 1.2, 3
_CHANCE = 0.01  # that a table has a row which sums others so well by accident
_REPEAT = 0.02  # how closely the next row repeats a standard
_EDGE_ROWS = 10
_LEAST_TERMS, _MANY_TERMS = 3, 5
_FIRST_WINDOW = 256
_STATISTICS: dict[str, list[Callable[[np.ndarray], float]]] = {
    "sum": [np.sum, np.mean, len],  # a Total row averages what cannot be added
    "mean": [np.mean],
    "deviation": [lambda x: np.std(x, ddof=1), np.std],
    "error": [lambda x: np.std(x, ddof=1) / np.sqrt(len(x))],
    "least": [np.min],
    "greatest": [np.max],
    "median": [np.median],
    "count": [len],
}


@dataclass(frozen=True)
class Numbers:
    """A table's numeric columns. The `key` one is the target, which a row needs to matter."""

    indices: list[int]  # in the table
    columns: list[np.ndarray]
    key: int

    def __len__(self) -> int:
        return len(self.columns[0])

    def of(self, index: int) -> np.ndarray:
        return self.columns[self.indices.index(index)]

    def rows(self, chosen: slice | np.ndarray) -> np.ndarray:
        return np.column_stack([column[chosen] for column in self.columns])

    def take(self, chosen: slice | np.ndarray) -> "Numbers":
        return replace(self, columns=[column[chosen] for column in self.columns])


@dataclass(frozen=True)
class _Terms:
    """Some rows, summed up by column."""

    total: np.ndarray
    count: np.ndarray  # of those that are not zero
    largest: np.ndarray

    def __add__(self, other: "_Terms") -> "_Terms":
        largest = np.maximum(self.largest, other.largest)
        return _Terms(self.total + other.total, self.count + other.count, largest)

    def _agree_with(self, row: np.ndarray) -> np.ndarray:
        return np.abs(self.total - row) <= _TOLERANCE * np.maximum(np.abs(row), self.largest)

    def add_up_to(self, row: np.ndarray, least: int) -> bool:
        """In every column that the row fills, and with at `least` so many terms in one."""
        is_filled = np.isfinite(row) & ((row != 0) | (self.count > 0))
        is_sum = self._agree_with(row) & (self.count >= 2)
        return bool(is_sum[is_filled].all() and self.count.max() >= least)

    def chance(self, row: np.ndarray, least: int = _MANY_TERMS) -> float:
        """That an observation would agree with their sums in as many columns, and as closely."""
        agree = self._agree_with(row) & (self.count >= least) & (row != 0)
        misses = np.maximum(np.abs(self.total - row)[agree], list(map(_rounding, row[agree])))
        return float(np.prod(misses / np.abs(row[agree])))


def _rounding(value: float) -> float:
    return 0.51 * 10.0 ** -len(np.format_float_positional(value, trim="-").partition(".")[2])


def _summable(values: np.ndarray) -> np.ndarray:
    return np.where(np.abs(values) < LARGEST, values, 0)


def _terms(rows: np.ndarray) -> _Terms:
    rows = _summable(rows)
    return _Terms(rows.sum(axis=0), (rows != 0).sum(axis=0), np.abs(rows).max(axis=0, initial=0))


def _labels(table: Table, numbers: Numbers) -> dict[int, tuple[int, str]]:
    """For each row that is labelled like a summary, the label's column and its text."""
    found: dict[int, tuple[int, str]] = {}
    for index, column in reversed(list(enumerate(table.columns[:_LABEL_COLUMNS]))):
        is_all_numbers = index in numbers.indices and not np.isnan(numbers.of(index)).any()
        if is_text(column) and not is_all_numbers:
            matches = pc.match_substring_regex(column, rf"^\s*({ANY_LABEL})\s*$", ignore_case=True)
            rows = np.flatnonzero(matches.fill_null(False).to_numpy(zero_copy_only=False))
            texts = column.take(rows).to_pylist()
            found |= {
                row: (index, text.strip()) for row, text in zip(rows.tolist(), texts, strict=True)
            }
    return dict(sorted(found.items()))


def _is_statistic(row: np.ndarray, rows: np.ndarray, name: str) -> bool:
    """Whether each of its numbers is that statistic of the `rows`, to the digits that it shows."""
    for value, column in zip(row.tolist(), rows.T, strict=True):
        column = column[np.abs(column) < LARGEST]
        if not np.isfinite(value):
            continue
        if len(column) < 2:
            return False
        expected = np.array([statistic(column) for statistic in _STATISTICS[name]], float)
        spread = np.maximum(np.abs(expected - np.mean(column)), np.std(column))
        leeway = min(_rounding(value), 0.2 * np.std(column)) + _TOLERANCE * spread
        if not (np.abs(expected - value) <= leeway).any():
            return False
    return bool(np.isfinite(row).any())


def _is_verified(row: int, label: str, is_labelled: np.ndarray, numbers: Numbers) -> bool:
    """Against the run of rows above or below it, or against all."""
    data, marks = np.flatnonzero(~is_labelled), np.flatnonzero(is_labelled)
    above, below = data[data < row], data[data > row]
    start = marks[marks < above[-1]].max(initial=-1) if len(above) else 0
    end = marks[marks > below[0]].min(initial=len(is_labelled)) if len(below) else 0
    own, name = numbers.rows(slice(row, row + 1))[0], statistic_named(label) or "sum"
    runs = (above[above > start], below[below < end], above, data)
    return any(_is_statistic(own, numbers.rows(run), name) for run in runs)


def _labelled(labels: dict[int, tuple[int, str]], numbers: Numbers) -> set[int]:
    """The labelled rows that are summaries. The others' labels are names or levels."""
    size = len(numbers)
    is_labelled = np.isin(np.arange(size), list(labels))
    found: set[int] = set()
    for text, count in Counter(text for _, text in labels.values()).most_common():
        rows = [row for row, (_, own) in labels.items() if own == text]
        passes = [_is_verified(row, text, is_labelled, numbers) for row in rows[:_EDGE_ROWS]]
        if np.mean(passes) > 0.5:
            found.update(rows)
        elif count > 2:
            is_labelled[rows] = False
    for row, (_, text) in list(labels.items())[-_EDGE_ROWS:]:
        own, name = numbers.rows(slice(row, row + 1))[0], statistic_named(text) or "sum"
        if (
            row not in found
            and row - 1 in labels
            and _is_statistic(own, numbers.rows(slice(row)), name)
        ):
            found.add(row)
            is_labelled[:row] = False  # they are among its terms, as a person named Max is
    for row, (index, text) in labels.items():
        # A word among numbers cannot be an observation, so at the table's edge it needs no proof.
        is_at_edge = min(row, size - 1 - row) < _EDGE_ROWS and len(text) > 2
        if index in numbers.indices and is_at_edge:
            found.add(row)
    for row in [*labels, *reversed(labels)]:  # as SD below Mean
        if is_labelled[row] and {row - 1, row + 1} & found:
            found.add(row)
    return found


def _doubt(table: Table, row: int, index: int) -> TfannError:
    return TfannError(
        f"{table.place(row, index)}: {shown(table.cell(row, index))} looks like a total, but the "
        "row does not sum the others in every column. Remove the row, or set `keep_totals: true` "
        "if it is an observation."
    )


class Totals:
    """Finds them block by block, in the order of a file."""

    def __init__(self) -> None:
        self._source = ""
        self._recent: _Terms  # the rows since the last total
        self._all: _Terms
        self._unsummed: Numbers  # the end of the last block, which only a next one needs

    def _start_block(self, source: str, numbers: Numbers) -> None:
        if source == self._source:
            self._add(self._unsummed.rows(slice(None)))
        else:
            self._source, self._recent = source, _terms(numbers.rows(slice(0)))
            self._all = self._recent

    def _add(self, rows: np.ndarray) -> None:
        terms = _terms(rows)
        self._recent, self._all = self._recent + terms, self._all + terms

    def _next_candidate(self, key: np.ndarray, start: int, column: int) -> int | None:
        """The first row from `start` whose target is the sum of the recent rows', or of all."""
        sums = np.array([self._recent.total[column], self._all.total[column]])[:, None]
        window = _FIRST_WINDOW
        while len(values := key[start : start + window]):
            before = sums + (np.cumsum(values) - values)
            is_near = (np.abs(before - values) <= _TOLERANCE * np.abs(values)).any(axis=0)
            if (found := is_near & (values != 0)).any():
                return start + int(found.argmax())
            sums, start, window = sums + values.sum(), start + window, 2 * window
        return None

    def _running_sums(self, numbers: Numbers) -> tuple[list[int], list[int]]:
        """The rows that sum those above them, and those that do so in only some columns."""
        key, start = _summable(numbers.columns[numbers.key]), 0
        sums, partial = list[int](), list[int]()
        chance = float(len(numbers))  # any row might have been the first
        while (row := self._next_candidate(key, start, numbers.key)) is not None:
            self._add(numbers.rows(slice(start, row)))
            cells, start = numbers.rows(slice(row, row + 1)), row + 1
            runs, least = (self._recent, self._all), 2 if sums else _LEAST_TERMS
            following = numbers.rows(slice(start, start + 1))
            is_repeated = len(following) and np.allclose(following, cells, _REPEAT, 0)
            is_a_standard = is_repeated and _are_proportional(numbers)
            if not is_a_standard and any(run.add_up_to(cells[0], least) for run in runs):
                sums.append(row)
                chance *= min(run.chance(cells[0], 2) for run in runs)
                self._recent = _terms(cells[:0])
                continue
            if len(numbers) * min(run.chance(cells[0]) for run in runs) < _CHANCE:
                partial.append(row)
            self._add(cells)
        self._unsummed = numbers.take(slice(start, None))
        return sums if chance < _CHANCE or len(numbers) - 1 in sums else [], partial

    def _unlabelled(self, numbers: Numbers) -> tuple[list[int], list[int]]:
        """The totals, and the rows that may be some."""
        sums, partial = self._running_sums(numbers)
        sums = _if_outside(numbers, {*sums, *_closing(numbers)}, is_lone=len(sums) <= 1)
        if not sums:
            upwards, turned = Totals(), numbers.take(slice(None, None, -1))
            upwards._start_block("upwards", turned)
            above = {len(numbers) - 1 - row for row in upwards._running_sums(turned)[0]}
            sums = _if_outside(numbers, above, is_lone=len(above) == 1)
        last = len(numbers) - 1  # where totals usually stand, so it is tried in every column
        if last > 0 and _stand_out(numbers, [last], _STANDS_OUT):
            rows = numbers.rows(slice(None))
            partial += [last] if _terms(rows[:-1]).chance(rows[-1]) < _CHANCE else []
        return sums, partial

    def rows(self, table: Table, numbers: Numbers) -> np.ndarray:
        """The totals among this block's rows. A row that may be one is an error."""
        self._start_block(table.source.name, numbers)
        labels = _labels(table, numbers)
        labelled = _labelled(labels, numbers) if labels else set()
        others = np.delete(np.arange(len(table)), list(labelled))
        rest = numbers.take(others) if labelled else numbers
        sums, doubtful = self._unlabelled(rest)
        called_sums = [row for row, (_, text) in labels.items() if statistic_named(text) == "sum"]
        doubtful += np.flatnonzero(np.isin(others, called_sums))[:_EDGE_ROWS].tolist()
        for row in (row for row in doubtful if row not in sums):
            if _stand_out(rest, [row], 2, besides=sums + doubtful):
                raise _doubt(table, others[row], numbers.indices[numbers.key])
        rows = np.array(sorted({*labelled, *others[sums].tolist()}), int)
        if len(rows):
            more = f", with {counted(len(rows) - 1, 'more row')}" if len(rows) > 1 else ""
            note(
                f"{table.row_place(rows[0], 0)}: the row is a summary of others and is left "
                f"out{more} (`keep_totals: true` keeps it)."
            )
        return rows


def _closing(numbers: Numbers) -> range:
    """The last rows, if each is a statistic of all the others and one of them is their sum."""
    key = _summable(numbers.columns[numbers.key])
    for start in range(max(len(key) - _EDGE_ROWS, _MANY_TERMS), len(key) - 1):
        is_sum = np.isclose(key[start:], key[:start].sum(), _TOLERANCE, 0)
        if is_sum.sum() != 1:
            continue
        above, tail = numbers.rows(slice(start)), numbers.rows(slice(start, None))
        is_no_chance = len(tail) * _terms(above).chance(tail[is_sum.argmax()]) < _CHANCE
        if is_no_chance and all(any(_is_statistic(r, above, n) for n in _STATISTICS) for r in tail):
            return range(start, len(key))
    return range(0)


def _are_proportional(numbers: Numbers) -> bool:
    rows = _summable(numbers.rows(slice(_FIRST_WINDOW)))
    sizes = np.linalg.svd(rows / np.abs(rows).max(axis=0).clip(1e-300), compute_uv=False)
    return bool(sizes[1:].sum() < 0.05 * sizes[0])


def _stand_out(
    numbers: Numbers, rows: list[int], factor: float, besides: Sequence[int] = ()
) -> bool:
    """Whether in some column one of them is larger than `factor` times every other row."""
    sizes = (np.abs(_summable(column)) for column in numbers.columns)
    return any(
        size[rows].max() > factor * np.delete(size, [*rows, *besides]).max(initial=0)
        for size in sizes
    )


def _if_outside(numbers: Numbers, sums: set[int], is_lone: bool) -> list[int]:
    """Small whole numbers add up by chance, and standards by design: a total also stands out."""
    if not sums:
        return []
    factor = _PAST_A_STANDARD if is_lone and _are_proportional(numbers) else _STANDS_OUT
    return sorted(sums) if _stand_out(numbers, list(sums), factor) else []

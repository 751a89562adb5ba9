"""Rows that sum up other rows. They are no observations, and one can spoil a whole model."""

from collections import Counter
from collections.abc import Callable, Iterable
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
_EXACT = 1e-4
_STANDS_OUT = 1.2  # times its largest term
_PAST_DOUBLING = 2.2  # likewise; in a series that doubles, each row sums those before it
_EDGE_ROWS, _PROBED_ROWS = 10, 10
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

    def add_up_to(self, row: np.ndarray, tolerance: float = _TOLERANCE) -> np.ndarray:
        """For each column."""
        return np.abs(self.total - row) <= tolerance * np.maximum(np.abs(row), self.largest)


def _terms(rows: np.ndarray) -> _Terms:
    rows = np.where(np.isfinite(rows), rows, 0)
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
        column = column[np.isfinite(column)]
        if not np.isfinite(value):
            continue
        if len(column) < 2:
            return False
        digits = len(np.format_float_positional(value, trim="-").partition(".")[2])
        rounding = min(0.51 * 10.0**-digits, 0.2 * np.std(column))
        found = np.array([statistic(column) for statistic in _STATISTICS[name]], float)
        if not (
            np.abs(found - value)
            <= rounding + _TOLERANCE * np.maximum(np.abs(found - np.mean(column)), np.std(column))
        ).any():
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
        passes = [_is_verified(row, text, is_labelled, numbers) for row in rows[:_PROBED_ROWS]]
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

    def _sums(self, terms: _Terms, row: np.ndarray, least: int) -> bool:
        is_filled = np.isfinite(row) & ((row != 0) | (terms.count > 0))
        is_sum = terms.add_up_to(row) & (terms.count >= 2)
        stands_out = np.abs(row) > _STANDS_OUT * terms.largest
        return bool(is_sum[is_filled].all() and stands_out.any() and terms.count.max() >= least)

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

    def _unlabelled(self, numbers: Numbers) -> tuple[list[int], list[int]]:
        """The rows that sum those above them, and those of which only the target does."""
        key = np.where(
            np.abs(numbers.columns[numbers.key]) < LARGEST, numbers.columns[numbers.key], 0
        )
        found, doubtful, start = list[int](), list[int](), 0
        while (row := self._next_candidate(key, start, numbers.key)) is not None:
            self._add(numbers.rows(slice(start, row)))
            own, start = numbers.rows(slice(row, row + 1)), row + 1
            least = 2 if found else _LEAST_TERMS
            # In a series that doubles, as dilutions do, each row sums those before it.
            doubles = row >= 2 and np.allclose(
                key[row - 1 : row + 1], 2 * key[row - 2 : row], rtol=0.05
            )
            if not doubles and any(
                self._sums(terms, own[0], least) for terms in (self._recent, self._all)
            ):
                found.append(row)
                self._recent = _terms(own[:0])
                continue
            is_exact = self._recent.add_up_to(own[0], _EXACT) | self._all.add_up_to(own[0], _EXACT)
            if (
                not doubles
                and is_exact[numbers.key]
                and self._all.count[numbers.key] >= _MANY_TERMS
            ):
                doubtful.append(row)
            self._add(own)
        self._unsummed = numbers.take(slice(start, None))
        return found, doubtful

    def _above_their_terms(self, numbers: Numbers) -> list[int]:
        upwards, turned = Totals(), numbers.take(slice(None, None, -1))
        upwards._start_block("upwards", turned)
        return [len(numbers) - 1 - row for row in upwards._unlabelled(turned)[0]]

    def _closing(self, numbers: Numbers) -> tuple[list[int], list[int]]:
        """Statistics in the last rows, a sum among them; and a last row that sums some columns."""
        last, first = len(numbers) - 1, max(len(numbers) - _EDGE_ROWS, _MANY_TERMS)
        starts = range(last, first - 1, -1)
        tail = dict(zip(starts, numbers.rows(np.array(starts, int)), strict=True))
        usual = np.array(
            [np.fmax.reduce(np.abs(own[:first]), initial=0) for own in numbers.columns]
        )
        large = [row for row in starts if (np.abs(tail[row]) > 2 * usual).any()]
        if not large:
            return [], []
        top = max(large, key=lambda row: np.count_nonzero(np.abs(tail[row]) > 2 * usual))
        if not _lies_outside(numbers, top, range(len(numbers.columns)), _PAST_DOUBLING):
            return [], []
        for start in starts:
            above = numbers.rows(slice(start))
            if top >= start and self._sums(_terms(above), tail[top], _MANY_TERMS):
                rows = range(start, last + 1)
                if all(any(_is_statistic(tail[r], above, n) for n in _STATISTICS) for r in rows):
                    return list(rows), []
        terms = _terms(numbers.rows(slice(last)))
        is_sum = terms.add_up_to(tail[last], _EXACT) & (terms.count >= _MANY_TERMS)
        return [], [last] if (is_sum & (np.abs(tail[last]) > 2 * terms.largest)).any() else []

    def rows(self, table: Table, numbers: Numbers) -> np.ndarray:
        """The totals among this block's rows. A row that may be one is an error."""
        self._start_block(table.source.name, numbers)
        labels = _labels(table, numbers)
        labelled = _labelled(labels, numbers) if labels else set()
        others = np.delete(np.arange(len(table)), list(labelled))
        rest = numbers.take(others) if labelled else numbers
        found, doubtful = self._unlabelled(rest)
        found = found or self._above_their_terms(rest)
        # Small whole numbers may add up by chance, and a calibration's standards by design.
        if len(found) == 1 and not _lies_outside(
            rest, found[0], range(len(rest.columns)), 3 if _are_proportional(rest) else 1
        ):
            found = []
        closing, partial = self._closing(rest) if len(found) < 2 else ([], [])
        found = sorted({*found, *closing})
        if partial and partial[0] not in found:
            raise _doubt(table, others[partial[0]], numbers.indices[numbers.key])
        doubtful += [
            int(np.searchsorted(others, row))
            for row, (_, text) in labels.items()
            if row not in labelled and statistic_named(text) == "sum"
        ][:_PROBED_ROWS]
        for row in doubtful:
            if row not in found and _lies_outside(rest, row, [numbers.key], 2, found + doubtful):
                raise _doubt(table, others[row], numbers.indices[numbers.key])
        rows = np.array(sorted({*labelled, *others[found].tolist()}), int)
        if len(rows):
            more = f", with {counted(len(rows) - 1, 'more row')}" if len(rows) > 1 else ""
            note(
                f"{table.row_place(rows[0], 0)}: the row is a summary of others and is left "
                f"out{more} (`keep_totals: true` keeps it)."
            )
        return rows


def _are_proportional(numbers: Numbers) -> bool:
    rows = np.nan_to_num(numbers.rows(slice(_FIRST_WINDOW)), posinf=0, neginf=0)
    sizes = np.linalg.svd(rows / np.abs(rows).max(axis=0).clip(1e-300), compute_uv=False)
    return bool(sizes[1:].sum() < 0.05 * sizes[0])


def _lies_outside(
    numbers: Numbers, row: int, columns: Iterable[int], factor: float, besides: Iterable[int] = ()
) -> bool:
    """Whether in one of the columns it is larger than `factor` times every other row."""
    for column in (np.abs(numbers.columns[index]) for index in columns):
        if column[row] > factor * np.fmax.reduce(np.delete(column, [row, *besides]), initial=0):
            return True
    return False

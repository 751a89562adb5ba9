"""What one column of a training table holds: its kind, range and suspect cells."""

import re
from dataclasses import dataclass, field, replace

import numpy as np

from tfann.config.keys import Files
from tfann.schema.cells import Cells, are_markers, read_cells
from tfann.schema.encoding import Column, Kind
from tfann.schema.levels import find_levels
from tfann.tables.dates import are_serial_dates, date_readings, is_temporal, time_readings
from tfann.tables.numbers import CURRENCIES, is_text, missing_test, plain_numbers, readings
from tfann.tables.table import Table
from tfann.text import counted, listed, shown

_READERS = {Kind.NUMBER: readings, Kind.DATE: date_readings, Kind.TIME: time_readings}
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]* ?(?P<unit>[^\d\s.,_-][^\d\s]{0,7}[23]?)")
_DATE_WORD = re.compile(r"date|datum|day|time|when|日期", re.I)
_LARGEST = 1e150  # squares of larger numbers overflow


@dataclass
class Profile:
    index: int
    column: Column
    values: np.ndarray
    problem: str | None = None  # an error if the column is used
    remarks: list[str] = field(default_factory=list)  # notes if it is used
    missing: int = 0  # cells, in the whole table

    @property
    def present(self) -> np.ndarray:
        return self.values[~np.isnan(self.values)]


def _sample(table: Table, index: int, options: Files) -> list[str]:
    """Up to a thousand cells that are not missing, from all along the column."""
    cells = table.columns[index]
    is_missing = missing_test(options.missing)
    for chosen in (cells.take(np.arange(0, len(cells), len(cells) // 1000 + 1)), cells.unique()):
        texts = (cell.strip() for cell in chosen[:1000].drop_null().to_pylist())
        if found := [t for t in texts if not is_missing(t)]:
            return found
    return []


def _kind(sample: list[str]) -> Kind:
    probe = sample[:: len(sample) // 100 + 1]
    for kind, read in _READERS.items():
        readable = [cell for cell in probe if read(cell)]
        others = len(set(probe)) - len(set(readable))
        # Many different numbers beside one "<0.01" are still numbers, however common that is.
        if 2 * len(readable) > len(probe) or len(set(readable)) >= 8 * max(others, 1):
            return kind
    return Kind.CATEGORY if sample else Kind.NUMBER


def _unit_problem(table: Table, index: int, sample: list[str], kind: Kind) -> str | None:
    place = f"{table.source.name}, column {shown(table.names[index])}"
    signs = set("".join(sample)) & set(CURRENCIES)
    if kind is Kind.NUMBER and len(signs) > 1:
        return f"{place}: mixes the currencies {listed(sorted(signs))}. Convert them to one."
    bare = [cell for cell in sample if "%" not in cell]
    if kind is Kind.NUMBER and len(bare) < len(sample):
        large = [c for c in bare if any(1 < abs(v) < 999 for v in readings(c).values())]
        if large:
            return (
                f"{place}: {shown(large[0])} has no % sign, but other cells do. Write them alike."
            )
    if kind is Kind.TIME and len({len(re.findall(r"[:.]\d\d\b", cell)[:2]) for cell in sample}) > 1:
        return f"{place}: some times have seconds and some do not. Write all as h:mm:ss."
    measures = list(filter(None, map(_WITH_UNIT.fullmatch, set(sample))))
    is_measured = len(measures) > max(10, 0.8 * len(set(sample)))
    if kind is Kind.CATEGORY and is_measured and len({m["unit"] for m in measures}) <= 3:
        return (
            f"{place}: cells such as {shown(sample[0])} are numbers with a unit. Move the unit "
            "to the header, or list the column under `categorical` or `ignore`."
        )
    return None


def _markers(present: np.ndarray, candidates: tuple[float, ...]) -> list[float]:
    """The candidates that stand far from the other values, or would be the only negative ones."""
    rest = present[~are_markers(present, candidates)]
    if not len(rest):
        return []
    low, high = rest.min(), rest.max()
    reach = 3 * ((high - low) or abs(high))
    return [m for m in candidates if m < low - reach or m > high + reach or m < 0 <= low]


def _screen(profile: Profile, table: Table, options: Files) -> None:
    """Blank out infinities and no-reading markers, and remark on them and on outliers."""
    values, index = profile.values, profile.index

    def remark(rows: np.ndarray, text: str) -> None:
        if rows.any():
            row, count = int(rows.argmax()), int(rows.sum())
            extent = f" ({count:,} cells)" if count > 1 else ""
            cell = shown(table.cell(row, index))
            profile.remarks.append(f"{table.place(row, index)}: {cell} {text}{extent}.")

    remark(infinite := np.abs(values) > _LARGEST, "is not finite and counts as missing")
    values[infinite] = np.nan
    markers = _markers(profile.present, options.no_reading)
    is_marker = are_markers(values, markers)
    found = [m for m in markers if is_marker.any() and are_markers(values, [m]).any()]
    remark(is_marker, "is taken as no reading (`no_reading: []` keeps it)")
    values[is_marker] = np.nan
    spare = tuple(marker for marker in markers if marker not in found)
    profile.column = replace(profile.column, markers=tuple(found), spare_markers=spare)
    if len(present := profile.present) >= 10:
        edge = max(1, len(present) // 100)
        low, high = np.partition(present, [edge, -edge - 1])[[edge, -edge - 1]]
        far = (values < low - 3 * (high - low)) | (values > high + 3 * (high - low))
        remark(far & (high > low), "is far from the rest of its column, and is kept")


def _missing_remark(table: Table, index: int, cells: Cells) -> list[str]:
    absent = np.isnan(cells.values)
    absent[cells.unreadable] = False
    rows = np.flatnonzero(absent)
    if not len(rows):
        return []
    more = f", as in {counted(len(rows) - 1, 'more row')}" if len(rows) > 1 else ""
    return [f"{table.place(rows[0], index)}: the value is missing{more}."]


def profile_column(table: Table, index: int, options: Files, as_category: bool) -> Profile:
    cells = table.columns[index]
    is_open = is_text(cells) and not as_category and plain_numbers(cells) is None
    sample = _sample(table, index, options) if is_open else []
    kind = Kind.CATEGORY if as_category else Kind.DATE if is_temporal(cells) else _kind(sample)
    levels, merged = find_levels(cells, options.missing) if kind is Kind.CATEGORY else ((), [])
    column = Column(table.names[index], kind, levels=levels)
    read = read_cells(table, index, column, options)
    problem = read.problem or _unit_problem(table, index, sample, kind)
    column = replace(column, convention=read.convention)
    profile = Profile(index, column, read.values, problem, _missing_remark(table, index, read))
    if merged:
        profile.remarks.append(f"In {shown(column.name)}, these are one level: {listed(merged)}.")
    if kind is Kind.NUMBER:
        _screen(profile, table, options)
        if _DATE_WORD.search(column.name) and are_serial_dates(profile.present):
            profile.remarks.append(
                f"{shown(column.name)} looks like a spreadsheet's serial dates, and is used as "
                "plain numbers. Format it as dates to let the model see seasons and weekdays."
            )
    profile.missing = len(table) - len(profile.present) - len(read.unreadable)
    return profile


def with_range(profile: Profile, rows: np.ndarray) -> Profile:
    """The profile of the rows that training keeps."""
    profile = replace(profile, values=profile.values[rows])
    column, present = profile.column, profile.present
    if column.kind is Kind.CATEGORY:
        used, codes = np.unique(present, return_inverse=True)
        profile.values[~np.isnan(profile.values)] = present = codes
        column = replace(column, levels=tuple(column.levels[int(code)] for code in used))
    if len(present):
        is_whole = bool((present == np.rint(present)).all())
        low, high = float(present.min()), float(present.max())
        column = replace(
            column, low=low, high=high, deviation=float(present.std()), is_whole=is_whole
        )
    profile.column = replace(column, has_missing=len(present) < len(profile.values))
    return profile

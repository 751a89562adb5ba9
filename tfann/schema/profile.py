"""What one column of a training table holds: its kind, range and suspect cells."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tfann.config.keys import Files
from tfann.schema.cells import are_markers, read_cells
from tfann.schema.encoding import Column, Kind
from tfann.schema.kinds import judge
from tfann.schema.levels import alike_but_for_case, find_levels
from tfann.schema.no_readings import LARGEST, far_from_the_rest, no_readings
from tfann.tables.dates import are_serial_dates
from tfann.tables.numbers import NO_ROWS
from tfann.tables.table import Table
from tfann.text import counted, listed, shown

_DATE_WORD = re.compile(r"date|datum|day|time|when|日期", re.I)
_MOST_WITNESSES = 30  # other columns that are asked about a doubtful number
_FAR_DEVIATIONS = 4


@dataclass(frozen=True)
class Profile:
    index: int
    column: Column
    values: np.ndarray
    problem: str | None = None  # an error if the column is used
    remarks: tuple[str, ...] = ()  # notes if it is used
    missing: int = 0  # cells, in the whole table

    @property
    def present(self) -> np.ndarray:
        return self.values[~np.isnan(self.values)]


def _with_gaps(profile: Profile, table: Table, unreadable: np.ndarray) -> Profile:
    absent = np.isnan(profile.values)
    absent[unreadable] = False
    rows = np.flatnonzero(absent)
    if not len(rows):
        return profile
    more = f", as in {counted(len(rows) - 1, 'more row')}" if len(rows) > 1 else ""
    remark = f"{table.place(rows[0], profile.index)}: the value is missing{more}."
    return replace(profile, remarks=(remark, *profile.remarks), missing=len(rows))


def category_profile(table: Table, index: int, options: Files) -> Profile:
    name, traits = table.names[index], table.traits_of(index)
    if traits.is_unread:
        return Profile(index, Column(name, Kind.CATEGORY, levels=("…",)), np.zeros(len(table)))
    levels, codes, merged = find_levels(table.columns[index], options.missing)
    said = {"are one level": merged, "are different levels": alike_but_for_case(levels)}
    remarks = tuple(
        f"In {shown(name)}, these {words}: {listed(texts)}."
        for words, texts in said.items()
        if texts
    )
    profile = Profile(
        index, Column(name, Kind.CATEGORY, levels=levels), codes, traits.problem, remarks
    )
    return _with_gaps(profile, table, NO_ROWS)


def profile_column(table: Table, index: int, options: Files, is_target: bool) -> Profile:
    """No-reading markers are still in its values."""
    if table.traits_of(index).is_unread:
        return category_profile(table, index, options)
    column, doubt = judge(table, index, options, is_target)
    doubt = doubt and f"{table.source.name}, column {shown(column.name)}: {doubt}"
    if column.kind is Kind.CATEGORY:
        profile = category_profile(table, index, options)
        return replace(profile, problem=profile.problem or doubt)
    read = read_cells(table, index, column, options, is_trained=False)
    column = replace(column, convention=read.convention, zone=read.zone)
    return _with_gaps(
        Profile(index, column, read.values, read.problem or doubt), table, read.unreadable
    )


def standardised(profiles: Sequence[Profile], rows: int) -> np.ndarray:
    """Their values (N, K) in robust units, with the middle in place of gaps."""
    columns = [np.empty((rows, 0))]
    for profile in profiles:
        present = profile.present[np.abs(profile.present) < LARGEST]
        low, middle, high = np.quantile(present, [0.1, 0.5, 0.9]) if len(present) else (0, 0, 0)
        if scale := (high - low) or np.ptp(present if len(present) else 0):
            scaled = np.nan_to_num((profile.values - middle) / scale)
            columns.append(scaled.clip(-_FAR_DEVIATIONS, _FAR_DEVIATIONS)[:, None])
    return np.hstack(columns)


def screened(
    profile: Profile, profiles: list[Profile], table: Table, options: Files, is_target: bool
) -> Profile:
    """With numbers that are no measurements blanked out, and remarks on them and on outliers."""
    if profile.column.kind is not Kind.NUMBER:
        return profile
    values, index, remarks = profile.values.copy(), profile.index, list(profile.remarks)

    def remark(rows: np.ndarray, text: str) -> None:
        if rows.any():
            row, count = int(rows.argmax()), int(rows.sum())
            extent = f" ({count:,} cells)" if count > 1 else ""
            remarks.append(
                f"{table.place(row, index)}: {shown(table.cell(row, index))} {text}{extent}."
            )

    def others(rows: np.ndarray) -> np.ndarray:
        numeric = (p for p in profiles if p.column.kind is not Kind.CATEGORY and p.index != index)
        # A column that has the same number in the same rows would only confirm itself.
        apart = [p for p in numeric if not (p.values[rows] == values[rows]).any()]
        return standardised(apart[-_MOST_WITNESSES:], len(table))

    infinite = np.abs(values) > LARGEST
    remark(infinite, "is not finite and counts as missing")
    values[infinite] = np.nan
    found = no_readings(values, options.no_reading, is_target, others)
    blanked = are_markers(values, found.markers + found.absurd)
    remark(blanked, "is taken as no reading (`no_reading: []` keeps it)")
    values[blanked] = np.nan
    is_doubtful = are_markers(values, found.doubtful)
    remark(is_doubtful, "is read as it stands (list it under `missing` if it means no reading)")
    is_odd = far_from_the_rest(values) & ~is_doubtful
    remark(is_odd, "is far from the rest of its column, and is read as it stands")
    if _DATE_WORD.search(profile.column.name) and are_serial_dates(values[~np.isnan(values)]):
        remarks.append(
            f"{shown(profile.column.name)} looks like a spreadsheet's serial dates, and is used as "
            "plain numbers. Format it as dates to let the model see seasons and weekdays."
        )
    column = replace(profile.column, markers=found.remembered, spare_markers=found.spare)
    missing = profile.missing + int(infinite.sum() + blanked.sum())
    return replace(profile, column=column, values=values, remarks=tuple(remarks), missing=missing)


def with_range(profile: Profile, rows: np.ndarray) -> Profile:
    """The profile of the rows that training keeps."""
    values, column = profile.values[rows], profile.column
    is_present = ~np.isnan(values)
    present = values[is_present]
    if column.kind is Kind.CATEGORY:
        used, present = np.unique(present, return_inverse=True)
        values[is_present] = present
        column = replace(column, levels=tuple(column.levels[int(code)] for code in used))
    if len(present):
        is_whole = bool((present == np.rint(present)).all())
        low, high = float(present.min()), float(present.max())
        column = replace(
            column, low=low, high=high, deviation=float(present.std()), is_whole=is_whole
        )
    return replace(profile, values=values, column=replace(column, has_missing=not is_present.all()))

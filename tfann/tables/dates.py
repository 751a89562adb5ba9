"""Dates and times of day, as seconds since 1970 (UTC) or since midnight."""

import re
from collections.abc import Iterable
from datetime import date

import numpy as np
import pyarrow as pa

from tfann.tables.numbers import NO_ROWS, Parsed, distinct, is_text, missing_test

DAY = 86400.0
_MONTH_NAMES = "january february march april may june july august september october november"
_MONTHS = {
    spelling: number
    for number, name in enumerate([*_MONTH_NAMES.split(), "december"], 1)
    for spelling in (name, name[:3], name[:4])
}
_CLOCK = (
    r"(?P<hour>\d{1,2})(?::|\.(?=\d\d\.))(?P<minute>[0-5]\d)(?:[:.](?P<second>[0-5]\d(?:[.,]\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<zone_h>\d\d):?(?P<zone_m>\d\d)?)?"
)
_TIME = re.compile(_CLOCK, re.ASCII)
_DATES = [
    re.compile(rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{day}(?:(?:t|,? +){_CLOCK})?", re.A)
    for day in (
        r"(?P<year>\d{4})[-/.年](?P<month>\d\d?|[a-z]{3,9})[-/.月](?P<day>\d\d?)日?",
        r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<next>\d\d?)(?P=mark)(?P<year>\d{4}|\d\d)",
        r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[- /]?(?P<month>[a-z]{3,9})[.,]?[- /]?"
        r"(?P<year>\d{4}|\d\d)",
        r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{4})",
        r"(?P<year>(?:19|20)\d\d)[-/年](?P<month>\d\d)月?",
        r"(?P<month>[a-z]{3,9})[- ](?P<year>\d{4})",
    )
]
ORDERS = ("day_first", "month_first", "year_first")


def _clock_seconds(parts: dict[str, str | None]) -> float:
    hour, minute, zone_h, zone_m = (
        int(parts[p] or 0) for p in ("hour", "minute", "zone_h", "zone_m")
    )
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"] == "pm" else 0)
    zone = (zone_h * 3600 + zone_m * 60) * (-1 if parts["sign"] == "-" else 1)
    return hour * 3600 + minute * 60 + float((parts["second"] or "0").replace(",", ".")) - zone


def time_readings(cell: str) -> dict[str, float]:
    match = _TIME.fullmatch(cell.strip().lower())
    if not match or (int(match["hour"]) > 24 and not match["second"]):  # that may be mm:ss
        return {}
    return dict.fromkeys(ORDERS, _clock_seconds(match.groupdict()))


def date_readings(cell: str) -> dict[str, float]:
    """The cell's value under each order of day and month that can read it."""
    text = cell.strip().lower()
    match = next(filter(None, (pattern.fullmatch(text) for pattern in _DATES)), None)
    if not match:
        return {}
    parts = match.groupdict()
    year = parts["year"]
    if "first" in parts:
        first, middle = parts["first"], parts["next"]
        choices = {"day_first": (year, middle, first)}
        if parts["mark"] != ".":  # nobody who writes dates with points puts the month first
            choices["month_first"] = (year, first, middle)
        if len(year) == len(first) == 2:
            choices["year_first"] = (first, middle, year)
    else:
        choices = dict.fromkeys(ORDERS, (year, parts["month"], parts.get("day", "1")))
    values = {}
    for order, (year, month, day) in choices.items():
        century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
        try:
            found = date(century + int(year), _MONTHS.get(month) or int(month), int(day))
        except ValueError:
            continue
        values[order] = (found - date(1970, 1, 1)).days * DAY + _clock_seconds(parts)
    return values


def _possible_orders(found: list[dict[str, float]]) -> list[str]:
    """Those that read the most cells; year first only if it also gives the shortest span."""
    seen = {order: [cell[order] for cell in found if order in cell] for order in ORDERS}
    orders = [order for order in ORDERS if len(seen[order]) == max(map(len, seen.values()))]
    spans = {order: np.ptp(seen[order] or [0]) for order in orders}
    if "year_first" in orders[1:] and spans["year_first"] >= min(spans[o] for o in orders[:-1]):
        orders.pop()
    return orders


def are_serial_dates(numbers: np.ndarray) -> bool:
    """In the range of a spreadsheet's day numbers from 1970 to 2060."""
    return len(numbers) > 0 and bool(((numbers >= 25569) & (numbers < 58441)).all())


def is_temporal(column: pa.Array) -> bool:
    return pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)


def _seconds(stamps: pa.Array) -> np.ndarray:
    moments = stamps.to_numpy(zero_copy_only=False).astype("datetime64[us]")
    return (moments - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def parse_dates(
    column: pa.Array,
    is_time_of_day: bool,
    stated: str | None,
    hint: str | None,
    missing: Iterable[str] = (),
) -> Parsed:
    """`stated` is the user's date order; `hint` settles what the column itself leaves open."""
    if is_temporal(column):
        return Parsed(_seconds(column), NO_ROWS)
    if not is_time_of_day and is_text(column) and not missing:
        for iso_type in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
            try:
                return Parsed(_seconds(column.cast(iso_type)), NO_ROWS)
            except pa.ArrowInvalid:
                continue
    texts, positions = distinct(column)
    blank = np.array(list(map(missing_test(missing), texts)), bool)
    read = time_readings if is_time_of_day else date_readings
    found = [{} if skip else read(cell) for cell, skip in zip(texts, blank, strict=True)]
    orders = _possible_orders(found)
    known = hint if all(hint in cell for cell in found if cell) else None
    order = stated or known or (orders[0] if len(orders) == 1 else None)
    open_cells = np.array([len({cell.get(o) for o in orders}) > 1 for cell in found], bool)
    values = np.array([cell.get(order or orders[0], np.nan) for cell in found])[positions]
    unreadable = np.flatnonzero(np.isnan(values) & ~blank[positions])
    ambiguous = np.flatnonzero(open_cells[positions]) if order is None else NO_ROWS
    return Parsed(values, unreadable, int(ambiguous[0]) if len(ambiguous) else None, order)


def date_text(seconds: float, is_time_of_day: bool) -> str:
    text = str(np.datetime64(round(seconds), "s")).replace("T", " ")
    return text[-8:] if is_time_of_day else text.removesuffix(" 00:00:00")

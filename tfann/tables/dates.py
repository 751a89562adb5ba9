"""Dates and times of day, as seconds since 1970 (UTC) or since midnight."""

import re
from datetime import date, timedelta
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfann.tables.numbers import NO_ROWS, Parsed, distinct, is_text, missing_test
from tfann.tables.zones import Clock, local_text, one_zone

DAY = 86400.0
_MONTH_NAMES = "january february march april may june july august september october november"
MONTHS = {
    spelling: number
    for number, name in enumerate([*_MONTH_NAMES.split(), "december"], 1)
    for spelling in (name, name[:3], name[:4])
}
_CLOCK = (
    r"(?P<hour>\d{1,2})(?::(?!\d\d\.)|\.(?=\d\d\.))(?P<minute>[0-5]\d)"
    r"(?:[:.](?P<second>[0-5]\d(?:[.,]\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?P<utc>z|utc|gmt)?(?:(?P<sign>[-+])(?P<zone_h>\d\d):?(?P<zone_m>\d\d)?)?"
)
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_TIME = re.compile(_CLOCK, re.ASCII)
DATE_FORMS = [
    re.compile(rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{day}(?:(?:t|,? +){_CLOCK})?", re.A)
    for day in (
        r"(?P<year>\d{4})[-/.年](?P<month>\d\d?|[a-z]{3,9})[-/.月](?P<day>\d\d?)日?",
        r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<next>\d\d?)(?P=mark)(?P<year>\d{4}|\d\d)",
        r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[- /]?(?P<month>[a-z]{3,9})[.,]?[- /]?"
        r"(?P<year>\d{4}|\d\d)",
        r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{4})",
        rf"{_YEAR}(?:[-/年]|-?m)(?P<month>\d\d?)月?",
        rf"{_YEAR}[-/ ]?(?P<month>[a-z]{{3,9}})",
        rf"(?P<month>\d\d?)[-/.]{_YEAR}",
        r"(?P<month>[a-z]{3,9})\.?[-/ ]?'?(?P<year>\d{4}|\d\d)",
        rf"{_YEAR}[-/ ]?q(?P<quarter>[1-4])",
        rf"q(?P<quarter>[1-4])[-/ ]?{_YEAR}",
        rf"{_YEAR}-?w(?P<week>[0-5]\d)",
    )
]
_SHORT_MONTH = re.compile(r"([a-z]{3,9})\.?[-/ ]?(\d\d)")
_YEARLESS = re.compile(r"\d\d?\.?[-/ ]([a-z]{3,9})|([a-z]{3,9})\.?[-/ ]\d")
_DOTTED_MONTH = re.compile(rf"(0?[1-9]|1[0-2])\.{_YEAR}")
_DURATION = re.compile(
    r"(?:(?P<days>-?\d+) ?d(?:ays?)?,? \+?|(?P<minus>-))?"
    r"(?P<hours>\d+):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:[.,]\d+)?))?",
    re.ASCII,
)
LAP_TIME = re.compile(r"(\d+):([0-5]\d[.,]\d+)", re.ASCII)
_EPOCH = date(1970, 1, 1)
LAST_SHORT_YEAR = 68  # two-digit years are 1969 to 2068, as in POSIX
ORDERS = ("day_first", "month_first", "year_first")


def _clock_seconds(parts: dict[str, str]) -> float:
    """As the clock on the wall shows it."""
    hour, minute = int(parts["hour"] or 0), int(parts["minute"] or 0)
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"] == "pm" else 0)
    return hour * 3600 + minute * 60 + float((parts["second"] or "0").replace(",", "."))


def _offset(parts: dict[str, str] | None) -> float:
    """Seconds east of UTC; NaN if the cell names no zone."""
    if not parts or not (parts["utc"] or parts["sign"]):
        return np.nan
    seconds = int(parts["zone_h"] or 0) * 3600 + int(parts["zone_m"] or 0) * 60
    return -seconds if parts["sign"] == "-" else seconds


def _time_parts(cell: str) -> dict[str, str] | None:
    match = _TIME.fullmatch(cell.strip().lower())
    return match.groupdict() if match and int(match["hour"]) <= 24 else None


def _date_parts(cell: str) -> dict[str, str] | None:
    text = cell.strip().lower()
    for match in filter(None, (pattern.fullmatch(text) for pattern in DATE_FORMS)):
        month = match.groupdict().get("month", "1")
        if month.isdigit() or month in MONTHS:
            return match.groupdict()
    return None


def _time_readings(parts: dict[str, str] | None) -> dict[str, float]:
    return dict.fromkeys(ORDERS, _clock_seconds(parts)) if parts else {}


def _orders(parts: dict[str, str]) -> dict[str, tuple[str, str, str]]:
    """The year, month and day under each order that people use for this form."""
    year = parts["year"]
    if "first" not in parts:
        month = (
            str(3 * int(parts["quarter"]) - 2) if "quarter" in parts else parts.get("month", "1")
        )
        return dict.fromkeys(ORDERS, (year, month, parts.get("day", "1")))
    first, middle = parts["first"], parts["next"]
    choices = {"day_first": (year, middle, first)}
    if parts["mark"] != ".":  # nobody who writes dates with points puts the month first
        choices["month_first"] = (year, first, middle)
    if len(year) == len(first) == 2:
        choices["year_first"] = (first, middle, year)
    return choices


def _date_readings(parts: dict[str, str] | None) -> dict[str, float]:
    if not parts:
        return {}
    values = {}
    for order, (digits, month, day) in _orders(parts).items():
        year = int(digits)
        if len(digits) == 2:
            year += 2000 if year <= LAST_SHORT_YEAR else 1900
        try:
            if "week" in parts:
                found = date.fromisocalendar(year, int(parts["week"]), 1)
            else:
                found = date(year, MONTHS.get(month) or int(month), int(day))
        except ValueError:
            continue
        values[order] = (found - _EPOCH).days * DAY + _clock_seconds(parts)
    return values


def time_readings(cell: str) -> dict[str, float]:
    return _time_readings(_time_parts(cell))


def date_readings(cell: str) -> dict[str, float]:
    """The wall clock's seconds since 1970 under each order of day and month that can read it."""
    return _date_readings(_date_parts(cell))


def lacks_only_a_year(cell: str) -> bool:
    match = _YEARLESS.fullmatch(cell.strip().lower())
    return match is not None and (match[1] or match[2]) in MONTHS


def are_dotted_months(cells: list[str]) -> bool:
    """01.2015 is also a number, but nobody writes one so, or has only such ones."""
    if not all(map(_DOTTED_MONTH.fullmatch, cells)):
        return False
    return any(cell[0] == "0" for cell in cells) or len({cell[:-5] for cell in cells}) > 3


def duration_seconds(cell: str) -> float | None:
    """Of h:mm, h:mm:ss, m:ss.s or "2 days h:mm:ss"."""
    if lap := LAP_TIME.fullmatch(cell.strip()):
        return 60 * int(lap[1]) + float(lap[2].replace(",", "."))
    match = _DURATION.fullmatch(cell.strip().lower())
    if not match:
        return None
    seconds = int(match["hours"]) * 3600 + int(match["minutes"]) * 60
    total = seconds + float((match["seconds"] or "0").replace(",", "."))
    return int(match["days"] or 0) * DAY + (-total if match["minus"] else total)


def duration_text(duration: timedelta) -> str:
    minutes, seconds = divmod(abs(duration).total_seconds(), 60)
    text = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}".rstrip("0").rstrip(".")
    return f"-{text}" if duration < timedelta() else text


def _may_be_days(texts: list[str]) -> bool:
    """Whether Jan-15, among these, may be a day and not a month of 2015."""
    matches = filter(None, (_SHORT_MONTH.fullmatch(text.strip().lower()) for text in texts))
    pairs = [(MONTHS[match[1]], int(match[2])) for match in matches if match[1] in MONTHS]
    months, numbers = {month for month, _ in pairs}, {number for _, number in pairs}
    if not pairs or not 1 <= min(numbers) <= max(numbers) <= 31:
        return False
    steps = [abs(12 * (b[1] - a[1]) + b[0] - a[0]) for a, b in pairwise(pairs)]
    goes_by_months = 2 * sum(step <= 3 for step in steps) > len(steps)
    return len(numbers) > len(months) and not goes_by_months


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


def _iso_clock(column: pa.Array) -> Clock | None:
    """By Arrow's fast reader, if all cells are in ISO's form, and all or none name a zone."""
    try:
        return Clock(_seconds(column.cast(pa.timestamp("us"))))
    except pa.ArrowInvalid:
        pass
    try:
        moments = _seconds(column.cast(pa.timestamp("us", "UTC")))
    except pa.ArrowInvalid:
        return None
    endings, positions = distinct(
        pc.replace_substring_regex(column, r"^.*[\d.](Z|[-+])", r"0:00\1")
    )
    offsets = np.array([_offset(_time_parts(ending)) for ending in endings])[positions]
    return Clock(moments + offsets, offsets, one_zone(offsets))


def _typed_clock(column: pa.Array) -> Clock:
    zone = getattr(column.type, "tz", None)
    if zone is None:
        return Clock(_seconds(column))
    wall = _seconds(pc.local_timestamp(column))
    return Clock(wall, np.rint(wall - _seconds(column)), zone)


def parse_dates(
    column: pa.Array,
    is_time_of_day: bool,
    stated: str | None,
    hint: str | None,
    missing: tuple[str, ...] = (),
) -> tuple[Parsed, Clock]:
    """The values are the wall clock's, and the Clock has their zones.

    `stated` is the user's date order; `hint` settles what the column itself leaves open.
    """
    clock = _typed_clock(column) if is_temporal(column) else None
    if not is_time_of_day and is_text(column) and not missing:
        clock = _iso_clock(column)
    if clock:
        return Parsed(clock.wall, NO_ROWS), clock
    texts, positions = distinct(column)
    blank = np.array(list(map(missing_test(missing), texts)), bool)
    split, read = (_time_parts, _time_readings) if is_time_of_day else (_date_parts, _date_readings)
    parts = [None if skip else split(cell) for cell, skip in zip(texts, blank, strict=True)]
    found = list(map(read, parts))
    orders = _possible_orders(found)
    known = hint if all(hint in cell for cell in found if cell) else None
    order = stated or known or (orders[0] if len(orders) == 1 else None)
    is_open = np.array([len({cell.get(o) for o in orders}) > 1 for cell in found], bool)
    if order is None and any(_SHORT_MONTH.fullmatch(text.strip().lower()) for text in texts[:9]):
        is_open, order = ~blank, None if _may_be_days(texts) else "month_first"
    values = np.array([cell.get(order or orders[0], np.nan) for cell in found])[positions]
    unreadable = np.flatnonzero(np.isnan(values) & ~blank[positions])
    ambiguous = np.flatnonzero(is_open[positions]) if order is None else NO_ROWS
    offsets = np.array(list(map(_offset, parts)))[positions]
    parsed = Parsed(values, unreadable, int(ambiguous[0]) if len(ambiguous) else None, order)
    return parsed, Clock(values, offsets, one_zone(offsets))


def date_text(seconds: float, is_time_of_day: bool, zone: str | None) -> str:
    seconds, suffix = local_text(seconds, zone)
    text = str(np.datetime64(round(seconds), "s")).replace("T", " ") + suffix
    return text.partition(" ")[2] if is_time_of_day else text.removesuffix(" 00:00:00")

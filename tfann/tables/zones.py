"""Time zones. A column has one, which also holds for its times that name none."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np

from tfann.config.rules import zone as zone_of

SEVERAL = "several"  # offsets that change, as with summer time, and no name that says when
_EPOCH = datetime(1970, 1, 1)
_SHIFT_STEP = 900  # seconds; clocks change only at multiples of this
_LATEST = 2e11  # about what Python's dates hold


@dataclass(frozen=True)
class Clock:
    wall: np.ndarray  # seconds, as the cells show them
    offsets: np.ndarray | None = None  # seconds east of UTC; NaN where a cell names no zone
    zone: str | None = None  # of the cells that name one


def _offset_text(seconds: float) -> str:
    hours, minutes = divmod(round(abs(seconds) / 60), 60)
    return f"{'-' if seconds < 0 else '+'}{hours:02}:{minutes:02}"


def one_zone(offsets: np.ndarray) -> str | None:
    found = np.unique(offsets[~np.isnan(offsets)])
    if len(found) != 1:
        return SEVERAL if len(found) else None
    return _offset_text(found[0]) if found[0] else "UTC"


def fixed_offset(zone: str | None) -> float | None:
    """None if it changes with the date."""
    offset = None if zone == SEVERAL else zone_of(zone or "UTC").utcoffset(None)
    return None if offset is None else offset.total_seconds()


def offsets_in(zone: str, seconds: np.ndarray, are_utc: bool) -> np.ndarray:
    """The zone's offset at each moment, which is given in UTC or by the zone's wall clock."""
    if (fixed := fixed_offset(zone)) is not None:
        return np.full(len(seconds), fixed)
    steps = np.nan_to_num(seconds).clip(-_LATEST / 4, _LATEST) // _SHIFT_STEP
    steps, positions = np.unique(steps, return_inverse=True)
    rules, offsets = zone_of(zone), []
    for step in steps.tolist():
        moment = (_EPOCH + timedelta(seconds=step * _SHIFT_STEP)).replace(
            tzinfo=UTC if are_utc else rules
        )
        offsets.append((moment.astimezone(rules).utcoffset() or timedelta()).total_seconds())
    return np.array(offsets)[positions]


def local_text(seconds: float, zone: str | None) -> tuple[float, str]:
    """A value as the zone's wall clock shows it, and what to write after it."""
    if zone in (None, "UTC"):
        return seconds, ""
    offset = 0 if zone == SEVERAL else offsets_in(str(zone), np.array([seconds]), are_utc=True)[0]
    return seconds + offset, _offset_text(offset)

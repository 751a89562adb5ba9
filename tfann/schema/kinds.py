"""Whether a column holds numbers, dates, times or categories, judged by its cells."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from tfann.config.keys import Files
from tfann.schema.encoding import Column, Kind
from tfann.tables import dates
from tfann.tables.numbers import (
    CURRENCIES,
    is_beyond_limit,
    is_text,
    missing_test,
    plain_numbers,
    readings,
)
from tfann.tables.table import Table
from tfann.text import listed, shown

_SAMPLED_CELLS, _PROBED_CELLS = 1000, 100
_LONGEST_CELL = 100  # characters; no value is longer
_LEAST_DIFFERENT = 5  # numbers, for them to be measurements and not a few codes
_NUMBERS_PER_WORD = 3
_LEAST_MEASURES, _MOST_UNITS = 10, 3
_SLIP_SHARE = 0.1
_RATIO = re.compile(r"(\d+) ?: ?(\d+)", re.ASCII)
_WITH_UNIT = re.compile(
    r"[-+]?\d[\d.,]* ?(?P<unit>[^\d\s.,_-][^\d\s]{0,7}[23]?)|(?P<lead>[^\d\s]{1,4}) ?-?\d+[.,]\d+"
)


def _sample(cells: pa.Array, options: Files) -> list[str]:
    """Up to a thousand cells that are not missing, from all along the column."""
    is_missing = missing_test(options.missing)
    spread = cells.take(np.arange(0, len(cells), len(cells) // _SAMPLED_CELLS + 1))
    texts = [cell[:_LONGEST_CELL].strip() for cell in spread.drop_null().to_pylist()]
    if found := [text for text in texts if not is_missing(text)]:
        return found
    texts = [
        cell[:_LONGEST_CELL].strip()
        for cell in cells.unique()[:_SAMPLED_CELLS].drop_null().to_pylist()
    ]
    return [text for text in texts if not is_missing(text)]


def _is_date(cell: str) -> bool:
    return bool(dates.date_readings(cell)) or dates.lacks_only_a_year(cell)


def _is_clock(cell: str) -> bool:
    return bool(dates.time_readings(cell)) or dates.duration_seconds(cell) is not None


def _are_ratios(cells: list[str]) -> bool:
    """As 60:40 and 1:100, some of which could be durations."""
    pairs = [_RATIO.fullmatch(cell) for cell in set(cells)]
    sums = {int(pair[1]) + int(pair[2]) for pair in pairs if pair}
    if len(pairs) < 2 or None in pairs:
        return False
    return len(sums) == 1 or sum(not _is_clock(cell) for cell in cells) > _SLIP_SHARE * len(cells)


def _holds_numbers(sample: list[str], probe: list[str]) -> bool:
    """Measurements stay numbers however common the words between them are."""
    if 2 * sum(bool(readings(cell)) for cell in probe) > len(probe):
        return True
    different = list(dict.fromkeys(sample))[:_PROBED_CELLS]
    numbers = [cell for cell in different if readings(cell)]
    limits = sum(map(is_beyond_limit, different))
    words = len(different) - len(numbers) - limits
    if limits and not words:
        return len(numbers) > 0
    has_decimals = sum("." in cell or "," in cell for cell in numbers) >= _LEAST_DIFFERENT
    least = max(_LEAST_DIFFERENT, words if has_decimals else _NUMBERS_PER_WORD * words)
    return len(numbers) >= least


def _kind(sample: list[str]) -> Kind:
    probe = sample[:: len(sample) // _PROBED_CELLS + 1]
    if not sample or _holds_numbers(sample, probe):
        return Kind.NUMBER
    if _are_ratios(sample):
        return Kind.CATEGORY
    for kind, reads in ((Kind.DATE, _is_date), (Kind.TIME, _is_clock)):
        readable = list(filter(reads, probe))
        words = len(set(probe)) - len(set(readable))
        if 2 * len(readable) > len(probe) or len(set(readable)) >= 8 * max(words, 1):
            return kind
    return Kind.CATEGORY


def _has_seconds(cell: str) -> bool:
    return len(re.findall(r"[:.]\d\d\b", cell)) > 1 or bool(dates.LAP_TIME.fullmatch(cell))


def _notation_problem(sample: list[str], kind: Kind) -> str | None:
    signs = set("".join(sample)) & set(CURRENCIES)
    if kind is Kind.NUMBER and len(signs) > 1:
        return f"mixes the currencies {listed(sorted(signs))}. Convert them to one."
    bare = [cell for cell in sample if "%" not in cell.partition("±")[0]]
    if kind is Kind.NUMBER and len(bare) < len(sample):
        large = [cell for cell in bare if any(1 < abs(v) < 999 for v in readings(cell).values())]
        if large:
            return f"{shown(large[0])} has no % sign, but other cells do. Write them alike."
    if kind is Kind.TIME and len(set(map(_has_seconds, sample))) > 1:
        return "some times have seconds and some do not. Write all as h:mm:ss."
    if kind is not Kind.CATEGORY:
        return None
    measures = list(filter(None, map(_WITH_UNIT.fullmatch, dict.fromkeys(sample))))
    is_measured = len(measures) > max(_LEAST_MEASURES, len(set(sample)) / 2)
    if is_measured and len({m["unit"] or m["lead"] for m in measures}) <= _MOST_UNITS:
        return (
            f"cells such as {shown(measures[0][0])} are numbers with a unit or a sign. Move it "
            "to the header, or list the column under `categorical` or `ignore`."
        )
    return None


def _are_durations(cells: pa.Array) -> bool:
    """Whether one of these clock readings is none that a day has."""
    texts = (
        text for text in cells.unique().drop_null().to_pylist() if not dates.time_readings(text)
    )
    return any(dates.duration_seconds(text) is not None for text in texts)


def judge(table: Table, index: int, options: Files, is_target: bool) -> tuple[Column, str | None]:
    """A column of the right kind, and what is wrong with how its cells are written."""
    cells, number = table.columns[index], Column(table.names[index], Kind.NUMBER)
    if dates.is_temporal(cells):
        return replace(number, kind=Kind.DATE), None
    if table.traits_of(index).is_duration:
        return replace(number, is_duration=True), None
    if not is_text(cells) and not pa.types.is_dictionary(cells.type):
        return number, None
    first = [cell for cell in cells[:_PROBED_CELLS].to_pylist() if cell]
    if dates.are_dotted_months(first):
        return replace(number, kind=Kind.DATE), None
    if is_text(cells) and plain_numbers(cells) is not None:
        return number, None
    sample = _sample(cells, options)
    kind = _kind(sample)
    problem = _notation_problem(sample, kind)
    if kind is Kind.TIME and (is_target or _are_durations(cells)):
        return replace(number, is_duration=True), problem
    is_percent = kind is Kind.NUMBER and 2 * sum("%" in s.partition("±")[0] for s in sample) > len(
        sample
    )
    return replace(number, kind=kind, is_percent=is_percent), problem

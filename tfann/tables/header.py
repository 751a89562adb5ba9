"""Which of the lines above a table's data names its columns."""

import re
from collections import Counter

import numpy as np

from tfann.errors import TfannError
from tfann.tables.dates import date_readings, time_readings
from tfann.tables.numbers import readings
from tfann.tables.shape import Row, Shape, filled, is_value
from tfann.text import shown

_UNIT = re.compile(
    r"[(\[].*[)\]]|(?![a-z]\w*[_(\[]|(?-i:[A-Z])\w+/)\S*[°%‰µμΩ/²³^]\S*|deg.{0,6}|[-–—_=]+"
    r"|[kmcnugd]?(m|g|s|l|n|pa|v|a|w|j|hz|k|wh|mol|bar|nm|gf)[23]?|c|f|h|d|t|[$€£]|a\.?u\.?"
    r"|psi|ppm|ppb|rpm|atm|db|cp|ft|in|lbf|pct|rad|eur|usd|ts|rn|percent|celsius|kelvin|feet|inch"
    r"|(hr|min|sec|lb|gal|ohm|unit|second|minute|hour|day|year|volt|amp|watt|newton|met(er|re)"
    r"|gram|count|mile|ton|tonne|lit(er|re))s?|(float|int)\d*|double|numeric",
    re.IGNORECASE,
)
_SETTING = re.compile(r".*[:=].*")
# They may name a column of text, but none of numbers.
_SETTING_NAME = re.compile(r"operator|user|author|instrument|title|project|file ?name", re.I)
_YEAR = re.compile(r"(19|20)\d\d")
_LEAST_SERIES = 3


def unit_share(cells: list[str]) -> float:
    """A single letter counts half: it may as well be a quantity's symbol."""
    texts = filled(cells)
    units = [text for text in texts if _UNIT.fullmatch(text)]
    halves = sum(len(text) == 1 and text.isalpha() for text in units)
    return (len(units) - halves / 2) / max(len(texts), 1)


def _is_series(cells: list[str]) -> bool:
    """Numbers that only rise or only fall, as the wavelengths that name a spectrum's columns."""
    steps = np.diff([max(values.values()) for values in map(readings, cells) if values])
    return bool((steps > 0).all() or (steps < 0).all())


def _are_years(cells: list[str]) -> bool:
    return all(map(_YEAR.fullmatch, cells))


def _are_dates(cells: list[str]) -> bool:
    return all(date_readings(cell) or time_readings(cell) for cell in cells)


def _are_even_steps(cells: list[str]) -> bool:
    steps = np.diff([max(values.values()) for values in map(readings, cells) if values])
    return len(steps) >= _LEAST_SERIES - 1 and steps[0] != 0 and np.allclose(steps, steps[0])


def is_axis(cells: list[str], below: list[list[str]], shape: Shape) -> bool:
    """Whether a line of values names its columns, as in region,2010,2011: no row below is so."""

    def values(row: list[str]) -> list[str]:
        return [row[index].strip() for index in shape.value_columns if index < len(row)]

    if len(set(values(cells))) < max(len(shape.value_columns), 2) or shape.shares_a_text(cells):
        return False
    marks = [_are_years, _are_dates]
    if len(shape.value_columns) < shape.width:  # numbers alone start 1, 2, 3 too easily
        marks.append(_are_even_steps)
    rows = [values(row) for row in below if shape.is_data(row)]
    return any(mark(values(cells)) and rows and not any(map(mark, rows)) for mark in marks)


def _merit(cells: list[str], shape: Shape, is_first: bool) -> float:
    """About how many of the table's columns the line would name. Units never come first."""
    texts = set(filled(cells[: shape.width]))
    values = sum(map(is_value, texts))
    if values >= _LEAST_SERIES and _is_series(cells):
        values = 0
    beyond = max(len(filled(cells[shape.width :])) - 1, 0)  # a last column may have no cells
    names = len(texts) - values - beyond
    return names / 2 if unit_share(cells) > 0.6 and not is_first else names


def _of_two_alike(upper: Row, lower: Row, shape: Shape, source: str) -> Row:
    """Of neighbouring lines of equal merit, the one with the names."""
    names_a_setting = 0 in shape.value_columns and _SETTING_NAME.fullmatch(upper[1][0].strip())
    if names_a_setting and unit_share(lower[1]) <= 0.5:
        return lower
    if unit_share(lower[1]) > unit_share(upper[1]) or lower[1] == upper[1]:
        return upper
    if unit_share(upper[1]) > unit_share(lower[1]) or any(map(_SETTING.fullmatch, upper[1])):
        return lower
    if unit_share(lower[1]) > 0 or len(set(filled(lower[1]))) < len(filled(lower[1])):
        return upper
    if all(1 < len(low) < len(up) for up, low in zip(upper[1], lower[1], strict=False) if low):
        return upper  # units are short
    raise TfannError(
        f"{source}: both line {upper[0]}, {shown(upper[1])}, and line {lower[0]}, "
        f"{shown(lower[1])}, could name the columns. Set `header: {upper[0]}` or "
        f"`header: {lower[0]}`."
    )


def best_header(blocks: list[list[Row]], shape: Shape, source: str) -> Row:
    """`blocks` are the candidates, in runs that blank lines separate."""
    merits = [[_merit(row[1], shape, row is block[0]) for row in block] for block in blocks]
    best = max(map(max, merits))
    # Of equally good blocks, the one nearest to the data.
    block, own = next(
        pair for pair in zip(blocks[::-1], merits[::-1], strict=True) if best in pair[1]
    )
    header, *rivals = (row for row, merit in zip(block, own, strict=True) if merit == best)
    for rival in rivals:
        is_data = shape.shares_a_text(rival[1]) or any(map(is_value, rival[1]))
        header = header if is_data else _of_two_alike(header, rival, shape, source)
    values, words = shape.count(header[1])
    if values > words and not _is_series(header[1]):
        raise TfannError(
            f"{source}, line {header[0]}: {shown(header[1])} mixes numbers and text, so it may be "
            f"the header or data. Set `header: {header[0]}` or `header: false`."
        )
    return header


def _padded(cells: list[str], width: int) -> list[str]:
    return [cell.strip() for cell in cells[:width]] + [""] * (width - len(cells))


def _joined(upper: list[str], lower: list[str], wanting: list[bool]) -> list[str]:
    """A group's name, which a CSV file holds only in the group's first cell, goes in front."""
    groups = list(upper)
    for index in range(1, len(groups)):
        groups[index] = groups[index] or groups[index - 1]
    return [
        " ".join(dict.fromkeys(filled([group if low else up, low]))) if wants else ""
        for group, up, low, wants in zip(groups, upper, lower, wanting, strict=True)
    ]


def completed(names: list[str], above: list[str] | None, below: list[str] | None) -> list[str]:
    """A header of two lines: where names repeat or are absent, the line beside it helps."""
    own = _padded(names, len(names))
    counts = Counter(own)
    wanting = [counts[name] > 1 if name else index > 0 for index, name in enumerate(own)]
    if not any(wanting):
        return names
    for upper, lower in ((above, own), (own, below)):
        if (
            upper is None
            or lower is None
            or len(set(filled(upper))) < 2
            or any(map(is_value, upper))
        ):
            continue
        joined = _joined(_padded(upper, len(own)), _padded(lower, len(own)), wanting)
        found = [new or name for new, name in zip(joined, names, strict=True)]
        if any(joined) and len(set(filled(found))) == len(filled(found)):
            return found
    return names

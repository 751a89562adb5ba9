"""Tables in which each quantity is a row, named in its first cell."""

import re
from itertools import zip_longest

import numpy as np

from tfann.config.keys import Files
from tfann.errors import TfannError
from tfann.tables.dates import date_readings
from tfann.tables.layout import has_names
from tfann.tables.numbers import readings
from tfann.tables.shape import Row, filled, is_value
from tfann.tables.table import Expected
from tfann.text import listed, shown

_LEAST_RUNS, _LEAST_OBSERVATIONS, _GLANCED_CELLS = 5, 8, 30
_ROW_SHARE = 0.5  # of the variance, which differences between rows must explain


def quantity_rows(rows: list[Row]) -> list[int]:
    """Those that are neither blank nor a title."""
    return [i for i, (_, cells) in enumerate(rows) if len(filled(cells[:_GLANCED_CELLS])) > 1]


def _table_rows(rows: list[Row]) -> list[list[str]]:
    """Without the margin that a sheet may have on the left."""
    table = [rows[index][1] for index in quantity_rows(rows)]
    starts = (next(i for i, cell in enumerate(cells) if cell.strip()) for cells in table)
    margin = min(starts, default=0)
    return [cells[margin:] for cells in table]


def _are_numbered(names: list[str]) -> bool:
    """As runs and samples are: S1, S2, S3."""
    return len({re.sub(r"[\d\W_]+", "", name).casefold() for name in names}) == 1


def _sizes(cells: list[str]) -> list[float]:
    found = map(readings, cells[1:_GLANCED_CELLS])
    return [float(np.arcsinh(min(cell.values()))) for cell in found if cell]


def _looks_transposed(rows: list[list[str]]) -> bool:
    runs = len(filled(rows[-1])) - 1
    if runs < max(_LEAST_RUNS, len(rows)):
        return False
    body, top = rows, filled(rows[0][1:])
    tops = [cell.get(".") for cell in map(readings, top[:_GLANCED_CELLS])]
    counts_up = None not in tops and len(set(np.diff(np.array(tops, float)).round(9))) == 1
    if counts_up or len(_sizes(rows[0])) < len(tops) / 2:  # the first row names the columns
        if not _are_numbered(top[1:]) and not all(date_readings(f"{t} 2000") for t in top[1:-1]):
            return False
        body = rows[1:]
    names = [cells[0].strip() for cells in body]
    if len(set(names)) < max(len(names), 2) or _are_numbered(names) or any(map(is_value, names)):
        return False
    sizes = [own for own in map(_sizes, body) if len(own) >= _LEAST_RUNS]
    if len(sizes) < max(2, len(body) / 2):
        return False
    within = np.mean([np.var(own) for own in sizes])
    # Without a header, or with hardly any rows, names in front of each row are hint enough.
    is_slight = body is rows or len(body) < _LEAST_OBSERVATIONS
    return is_slight or bool(within < (1 - _ROW_SHARE) * np.var(np.concatenate(sizes)))


def is_transposed(rows: list[Row], source: str, options: Files, expected: Expected) -> bool:
    """`rows` are the file's first. Doubt is an error."""
    table = _table_rows(rows)
    if options.transpose is not None or options.header is not None or not table:
        return bool(options.transpose)
    if expected.is_for_model:
        is_upright = any(has_names(cells, expected.names) for cells in table[:_GLANCED_CELLS])
        return not is_upright and has_names([cells[0] for cells in table], expected.names)
    if _looks_transposed(table):
        names = listed((shown(cells[0]) for cells in table), 4)
        raise TfannError(
            f"{source} looks transposed: each row is a quantity ({names}), and each column an "
            "observation. Set `transpose: true` to read it so, or `transpose: false` if it is not."
        )
    return False


def turned(rows: list[Row]) -> list[Row]:
    """Each column as a row, whose "line" is its place from the left."""
    columns = zip_longest(*(rows[index][1] for index in quantity_rows(rows)), fillvalue="")
    return [(place, list(cells)) for place, cells in enumerate(columns, 1)]

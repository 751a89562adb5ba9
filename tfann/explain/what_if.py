"""A table of rows to predict, from a few given values and sweeps."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from tfann.errors import TfannError
from tfann.model.fitted import Fitted
from tfann.model.ties import HELD, Ties
from tfann.model.typical import with_typical
from tfann.notes import note
from tfann.schema.encoding import RANGE_DIGITS, Column, Kind
from tfann.schema.given import by_input, read_range, read_setting, read_values, whole
from tfann.tables.dates import DAY
from tfann.text import listed, shown

STEPS = 11
_MOST_CELLS = 5_000_000


def _even_steps(column: Column, low: float, high: float, steps: int) -> np.ndarray:
    values = (np.geomspace if column.log else np.linspace)(low, high, steps)
    inner, swept = values[1:-1], replace(column, low=low, high=high)
    if column.kind is Kind.DATE and high - low >= steps * DAY:
        inner[:] = low + np.rint((inner - low) / DAY) * DAY
    elif column.kind is not Kind.NUMBER or (column.is_whole and high - low >= steps - 1):
        inner[:] = np.rint(inner)
    else:
        inner[:] = [swept.rounded(value, max(RANGE_DIGITS, len(str(steps)) + 2)) for value in inner]
    return np.unique(values)


def _swept(column: Column, given: Any) -> np.ndarray | tuple[float, float]:
    """The values, or the ends of a range."""
    if column.levels:
        return np.arange(len(column.levels)) if given is None else read_values(column, given)
    is_range = isinstance(given, str) and ":" in given and "," not in given
    if given is None or is_range or (isinstance(given, tuple) and len(given) == 2):
        low, high = read_range(column, given or ":")
        if math.isinf(high - low):
            raise TfannError(f"The range of {shown(column.name)} is too wide to step. Narrow it.")
        return (low, high) if low < high else np.array([low])
    return read_values(column, given)


def note_what_was_filled(fitted: Fitted, values: np.ndarray, given: set[int]) -> None:
    columns, ties = fitted.schema.inputs, Ties(fitted.ties, fitted.schema.inputs)
    is_blank = np.isnan(values[0])
    others = [index for index in range(len(columns)) if index not in given]
    if typical := [index for index in others if index not in ties.inputs]:
        texts = (
            f"{columns[i].name} = {'blank' if is_blank[i] else columns[i].show(values[0, i])}"
            for i in typical
        )
        note(f"Not given, and so typical: {listed(texts, 12)}.")
    for tie, gaps in zip(fitted.ties, np.abs(ties.gaps(values)).T, strict=True):
        names = listed(columns[index].name for index in tie.inputs if index not in given)
        if names:
            note(f"Not given, and so as typical as {tie.text(columns)} allows: {names}.")
        if names and not (gaps <= HELD).all():
            note(f"In some rows, {tie.text(columns)} cannot hold within the training ranges.")


def what_if_values(
    fitted: Fitted, at: Mapping[str, Any], sweep: Mapping[str, Any], steps: int = STEPS
) -> np.ndarray:
    """(N, inputs): each combination of the swept values."""
    columns = fitted.schema.inputs
    if not 2 <= whole(steps, "number of steps") <= _MOST_CELLS:
        raise TfannError(f"The number of steps is {steps:,}; ask for 2 to {_MOST_CELLS:,}.")
    asked = {i: _swept(columns[i], own) for i, own in by_input(sweep, columns).items()}
    for index, own in by_input(at, columns).items():
        if index in asked:
            raise TfannError(f"{shown(columns[index].name)} is both set and swept. Keep one.")
        asked[index] = np.array([read_setting(columns[index], own)])
    count = math.prod(steps if isinstance(own, tuple) else len(own) for own in asked.values())
    if count * len(columns) > _MOST_CELLS:
        raise TfannError(f"The sweeps make {count:,} rows. Take fewer steps, or fewer inputs.")
    axes = {
        index: _even_steps(columns[index], *own, steps) if isinstance(own, tuple) else own
        for index, own in asked.items()
    }
    count = math.prod(map(len, axes.values()))  # whole seconds may be fewer than the steps
    given, repeats = {}, count
    for index, own in axes.items():
        repeats //= len(own)
        given[index] = np.resize(np.repeat(own, repeats), count)
    values = with_typical(fitted, given)
    note_what_was_filled(fitted, values, set(given))
    return values

"""Names and values as typed in an option or a keyword, read by a model's columns."""

from collections.abc import Iterable, Mapping, Sequence, Sized
from typing import Any

import numpy as np
import pyarrow as pa

from tfann.config.keys import Files
from tfann.errors import TfannError
from tfann.schema.cells import read_cells
from tfann.schema.encoding import Column, Kind, Schema
from tfann.tables.table import Source, SourceKind, Table, tidy
from tfann.text import did_you_mean, listed, shown


def find(name: str, names: Sequence[str]) -> int | None:
    """Letter case counts only where it tells two names apart."""
    if name in names:
        return names.index(name)
    loose = [i for i, known in enumerate(names) if known.casefold() == tidy(name).casefold()]
    return loose[0] if len(loose) == 1 else None


def whole(given: Any, role: str) -> int:
    if not isinstance(given, int | np.integer):
        raise TfannError(f"The {role} is {shown(given)}; expected a whole number.")
    return int(given)


def texts_of(given: Any, key: str) -> list[str]:
    """One text stands for a list of one, and None for none."""
    is_many = np.iterable(given) and not isinstance(given, str)
    texts = list(given) if is_many else [] if given is None else [given]
    if not all(isinstance(text, str) for text in texts):
        raise TfannError(f"`{key}` is {shown(given)}; expected a text, or a list of them.")
    return texts


def position(name: Any, names: Sequence[str], role: str) -> int:
    index = find(name := str(name), names)
    if index is None:
        raise TfannError(
            f"There is no {role} {shown(name)}.{did_you_mean(name, names)} "
            f"The {role}s are {listed(map(shown, names), 12)}."
        )
    return index


def by_input(given: Mapping[Any, Any], columns: Sequence[Column]) -> dict[int, Any]:
    names, found = [column.name for column in columns], {}
    if not hasattr(given, "items"):
        raise TfannError(f"Found {shown(given)}; expected a dict, such as {{{names[0]!r}: ...}}.")
    for name, own in given.items():
        if (index := position(name, names, "input")) in found:
            raise TfannError(f"{shown(names[index])} is given twice. Keep one.")
        found[index] = own
    return found


def pairs(texts: Iterable[str], names: Sequence[str], needs_value: bool = True) -> dict[str, Any]:
    """From NAME=VALUE, where either side may have an = of its own."""
    found: dict[str, Any] = {}
    for text in texts:
        signs = [place for place, character in enumerate(text) if character == "="]
        if not signs and needs_value:
            raise TfannError(f"Found {shown(text)}; expected name=value, such as x1=2.5.")
        known = [place for place in signs if find(text[:place].strip("` "), names) is not None]
        end = (known or signs or [len(text)])[-1]
        if (name := text[:end].strip("` ")) in found:
            raise TfannError(f"{shown(name)} is given twice. Keep one.")
        found[name] = text[end + 1 :] if signs else None
    return found


def read_value(column: Column, given: Any) -> float:
    table = Table(
        [column.name], [pa.array([str(given)])], np.ones(1, int), Source("", SourceKind.TYPED)
    )
    cells = read_cells(table, 0, column, Files(), is_trained=True)
    value = cells.values[0]
    if cells.problem or not np.isfinite(value) or (value < 0 and column.levels):
        expected = f"one of {listed(map(shown, column.levels), 12)}" if column.levels else None
        raise TfannError(
            f"{shown(column.name)} cannot be {shown(given)}; expected "
            f"{expected or f'a value such as {column.show(column.high)}'}."
        )
    if column.log and value <= -column.offset:
        raise TfannError(f"{shown(column.name)} is taken in logarithm; give a value above 0.")
    return float(value)


def read_setting(column: Column, given: Any) -> float:
    """It may be blank, if some training rows were."""
    return np.nan if column.has_missing and given in (None, "") else read_value(column, given)


def read_values(column: Column, given: Any) -> np.ndarray:
    """From a list, or a text with commas between them."""
    if isinstance(given, str):
        given = [given] if tidy(given) in column.levels else given.split(",")
    found = [read_value(column, own) for own in (given if np.iterable(given) else [given])]
    if not found:
        raise TfannError(f"No value is given for {shown(column.name)}. Give one at least.")
    return np.array(found)


def read_range(column: Column, given: Any) -> tuple[float, float]:
    """From a pair, or LOW:HIGH. An end that is left out is that of the training range."""
    if isinstance(given, str):  # the middle colon, since a time of day has some of its own
        parts = given.split(":")
        half = len(parts) // 2
        given = [] if len(parts) % 2 else [":".join(parts[:half]), ":".join(parts[half:])]
    if not np.iterable(given) or len(given := list(given)) != 2:
        raise TfannError(f"The range of {shown(column.name)} must be low:high, such as 0:5.")
    low, high = (None if end in (None, "") else read_value(column, end) for end in given)
    if low is None:
        low = column.low if high is None else min(column.low, high)
    if high is None:
        high = max(column.high, low)
    if low > high:
        raise TfannError(f"The range of {shown(column.name)} runs backwards. Give low:high.")
    return low, high


def is_range(given: Any) -> bool:
    """Whether it is a pair or LOW:HIGH. A set, or A,B,C, holds the only values allowed."""
    if isinstance(given, str):
        return ":" in given or "," not in given
    return not isinstance(given, set | frozenset) and not (
        isinstance(given, Sized) and len(given) > 2
    )


def as_cells(column: Column, values: np.ndarray) -> list[Any]:
    """Values as a table would hold them. None is missing."""
    if column.kind is Kind.NUMBER:
        return [value if np.isfinite(value) else None for value in values.tolist()]
    is_known = np.isfinite(values) & ((values >= 0) | (not column.levels))
    return [column.show(v) if known else None for v, known in zip(values, is_known, strict=True)]


def as_table(schema: Schema, values: np.ndarray) -> dict[str, list[Any]]:
    """Values (N, inputs) as a table's columns."""
    columns = zip(schema.inputs, values.T, strict=True)
    return {column.name: as_cells(column, own) for column, own in columns}

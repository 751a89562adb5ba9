"""What `solve` is asked for, checked against the model's columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from tfann.config.keys import Files
from tfann.errors import TfannError
from tfann.schema.cells import read_cells
from tfann.schema.encoding import Column, Kind, Schema
from tfann.tables.table import Source, SourceKind, Table, tidy
from tfann.text import did_you_mean, listed, shown


@dataclass(frozen=True)
class Goal:
    wanted: dict[int, float]  # output -> value
    directions: dict[int, float]  # output -> 1 to minimise, -1 to maximise
    lows: np.ndarray  # (inputs,)
    highs: np.ndarray
    allowed: dict[int, np.ndarray]  # category input -> the codes that the user allows
    widened: np.ndarray  # (inputs,): the user lets it leave the training range


def _position(name: str, names: Sequence[str], role: str) -> int:
    loose = [i for i, known in enumerate(names) if known.casefold() == tidy(name).casefold()]
    if name in names or len(loose) == 1:
        return names.index(name) if name in names else loose[0]
    raise TfannError(
        f"The model has no {role} {shown(name)}.{did_you_mean(name, names)} "
        f"Its {role}s are {listed(map(shown, names), 12)}."
    )


def _value(column: Column, given: Any) -> float:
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
    if column.log and value <= 0:
        raise TfannError(f"{shown(column.name)} is taken in logarithm; give a value above 0.")
    return float(value)


def _range(column: Column, given: Any) -> tuple[float, float]:
    if isinstance(given, str):  # the middle colon, since a time of day has some of its own
        parts = given.split(":")
        half = len(parts) // 2
        given = [] if len(parts) % 2 else [":".join(parts[:half]), ":".join(parts[half:])]
    if not isinstance(given, Sequence) or len(given) != 2:
        raise TfannError(f"The bounds of {shown(column.name)} must be low:high, such as 0:5.")
    ends = zip(given, (column.low, column.high), strict=True)
    low, high = (usual if end in (None, "") else _value(column, end) for end, usual in ends)
    if low > high:
        raise TfannError(f"The bounds of {shown(column.name)} run backwards. Give low:high.")
    return low, high


def read_goal(
    schema: Schema,
    want: Mapping[str, Any],
    maximize: str | Sequence[str],
    minimize: str | Sequence[str],
    fix: Mapping[str, Any],
    bounds: Mapping[str, Any],
) -> Goal:
    outputs, inputs = schema.output_names(), [column.name for column in schema.inputs]
    wanted, directions, asked = {}, {}, 0
    for name, value in want.items():
        output = _position(name, outputs, "output")
        wanted[output] = _value(Column(name, Kind.NUMBER, high=1.0), value)
    for names, direction in ((maximize, -1.0), (minimize, 1.0)):
        for name in [names] if isinstance(names, str) else names:
            directions[_position(name, outputs, "output")], asked = direction, asked + 1
    if not wanted and not directions:
        raise TfannError(f"Say what to aim for, as in --want {outputs[0]}=1 or --maximize.")
    if len({*wanted, *directions}) < len(want) + asked:
        raise TfannError("An output is given two aims. Keep one of --want, --maximize, --minimize.")

    lows, highs = (np.array([getattr(c, end) for c in schema.inputs]) for end in ("low", "high"))
    trained, allowed = (lows.copy(), highs.copy()), {}
    for name, given in bounds.items():
        column = schema.inputs[index := _position(name, inputs, "input")]
        if column.levels:
            levels = given.split(",") if isinstance(given, str) else given
            allowed[index] = np.array([_value(column, level) for level in levels], int)
        else:
            lows[index], highs[index] = _range(column, given)
    for name, given in fix.items():
        column = schema.inputs[index := _position(name, inputs, "input")]
        lows[index] = highs[index] = _value(column, given)
        if column.levels:
            allowed[index] = lows[[index]].astype(int)
    return Goal(
        wanted, directions, lows, highs, allowed, (lows < trained[0]) | (highs > trained[1])
    )

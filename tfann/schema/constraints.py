"""What is known beforehand: the direction in which an input acts, and a target's limits."""

from dataclasses import replace

import numpy as np

from tfann.config.keys import Config
from tfann.errors import TfannError
from tfann.notes import note
from tfann.schema.encoding import Column, Kind, Schema
from tfann.schema.profile import Profile
from tfann.schema.roles import Role
from tfann.schema.survey import Survey
from tfann.text import counted, listed, shown

_DIRECTIONS = {"increasing": 1, "decreasing": -1}
# An extreme is a limit if it has so many rows, and so many times those of the values next to it.
_LEAST_REPEATS, _FAR_MORE, _NEXT_VALUES = 5, 4, 10
_NEAR_ZERO = 0.05  # of the largest value
_MOST_OUTSIDE = 0.5  # of the rows; noise may carry readings past a limit, but not most of them


def directions(found: Survey, config: Config) -> dict[int, int]:
    """By the column's index."""
    chosen = {}
    for key, direction in _DIRECTIONS.items():
        for index in found.named[key]:
            column = found.profiles[index].column
            if found.reasons[index].role is not Role.INPUT:
                raise config.error(
                    key, f"names {shown(column.name)}, which is not an input. Remove it there."
                )
            if column.kind is Kind.CATEGORY:
                raise config.error(
                    key,
                    f"names {shown(column.name)}, a category, whose levels have no order. "
                    "Write them as numbers.",
                )
            chosen[index] = direction
    return chosen


def _is_piled_up(counts: np.ndarray) -> bool:
    """`counts` are those of the distinct values, from the extreme inwards."""
    others = counts[1:-1][:_NEXT_VALUES]
    return len(others) == _NEXT_VALUES and counts[0] >= max(
        _LEAST_REPEATS, _FAR_MORE * others.max()
    )


def _found_ends(column: Column, present: np.ndarray) -> tuple[float | None, float | None]:
    values, counts = np.unique(present, return_counts=True)
    low = float(values[0]) if _is_piled_up(counts) else None
    high = float(values[-1]) if _is_piled_up(counts[::-1]) else None
    # Values that crowd towards 0 show that they cannot pass it. Those that only come near do not.
    is_near, is_crowded = values[0] < _NEAR_ZERO * values[-1], np.median(present) < values[-1] / 4
    if low is None and values[0] >= 0 and is_near and is_crowded and not column.log:
        low = 0.0
    return low, high


def _given_ends(found: Survey, profile: Profile, config: Config) -> tuple[float | None, ...] | None:
    given = config.target_range
    if not isinstance(given, dict):
        return None if isinstance(given, str) else given
    indices = {found.table.require(name, "named by `target_range`"): name for name in given}
    if others := [shown(name) for i, name in indices.items() if i not in found.named["target"]]:
        raise config.error(
            "target_range", f"names {listed(others)}, which is no target. Remove it."
        )
    return given.get(indices.get(profile.index))


def _check_inside(found: Survey, profile: Profile, column: Column) -> None:
    is_outside = (profile.values < column.floor) | (profile.values > column.ceiling)
    if not is_outside.any():
        return
    row, count = found.kept[is_outside.argmax()], int(is_outside.sum())
    cell = shown(found.table.cell(row, profile.index))
    text = f"{found.table.place(row, profile.index)}: {cell} is outside target_range"
    text += f" ({counted(count, 'cell')})"
    if count > _MOST_OUTSIDE * len(profile.present):
        raise TfannError(f"{text}. Correct the range, or the target's units.")
    note(f"{text}. Predictions stay inside it.")


def range_text(target: Column) -> str:
    """Such as "at least 0"; empty if it has no limits."""
    ends = {"at least": target.floor, "at most": target.ceiling}
    return " and ".join(f"{words} {end:.15g}" for words, end in ends.items() if np.isfinite(end))


def constraint_texts(schema: Schema) -> list[str]:
    """What holds for every prediction."""
    texts = [f"{t.name} is {range_text(t)}" for t in schema.targets if range_text(t)]
    for key, direction in _DIRECTIONS.items():
        if names := [column.name for column in schema.inputs if column.direction == direction]:
            texts.append(f"{key} in {listed(names, 12)}")
    return texts


def with_limits(column: Column, found: Survey, profile: Profile, config: Config) -> Column:
    given = _given_ends(found, profile, config)
    may_find = given is None and config.target_range != "None" and config.chooses_networks
    low, high = _found_ends(column, profile.present) if may_find else given or (None, None)
    column = replace(
        column, floor=-np.inf if low is None else low, ceiling=np.inf if high is None else high
    )
    _check_inside(found, profile, column)
    if may_find and (text := range_text(column)):
        note(
            f"{shown(column.name)} is taken to be {text}, as its values suggest, and predictions "
            "are clipped there. `target_range` sets other limits, or None."
        )
    return column

"""Inputs and targets that were given apart, as in `train(X, y)`, as one table."""

from typing import Any

import numpy as np

from tfann.errors import TfannError
from tfann.tables.paths import paths_of
from tfann.tables.table import NOTHING_EXPECTED
from tfann.tables.typed import named_columns
from tfann.text import shown


def _is_flat(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return bool(data) and not (np.iterable(data[0]) and not isinstance(data[0], str))
    return len(getattr(data, "shape", ())) == 1 and not getattr(
        getattr(data, "dtype", None), "names", None
    )


def _columns(data: Any, role: str) -> list[tuple[Any, Any]]:
    if paths_of(data) or not hasattr(data, "__len__"):
        raise TfannError(
            f"{role} is {shown(data)}; in train(X, y) both must be arrays or frames. To train on "
            "a file, name its column as in train(path, target=...)."
        )
    if _is_flat(data):
        return [(getattr(data, "name", None) or 0, data)]
    return named_columns(data, NOTHING_EXPECTED)


def joined(X: Any, y: Any) -> tuple[dict[str, Any], list[str]]:
    """The columns, and the names of the targets among them."""
    inputs, targets = _columns(X, "X"), _columns(y, "y")
    if inputs and targets and len(inputs[0][1]) != len(targets[0][1]):
        raise TfannError(
            f"X has {len(inputs[0][1]):,} rows and y has {len(targets[0][1]):,}. Give both a row "
            "for each observation."
        )
    names = [str(name) for name, _ in inputs]
    stem = "y"
    while any(name.casefold() == stem or name.casefold()[:-1] == stem for name in names):
        stem += "_"
    for number, (name, _) in enumerate(targets, 1):
        unnamed = f"{stem}{number}" if len(targets) > 1 else stem
        names.append(name if isinstance(name, str) else unnamed)
    if twice := [name for place, name in enumerate(names) if name in names[:place]]:
        raise TfannError(
            f"X and y have two columns named {shown(twice[0])}. Drop the target from X, or "
            "rename one."
        )
    columns = dict(zip(names, (cells for _, cells in inputs + targets), strict=True))
    return columns, names[len(inputs) :]

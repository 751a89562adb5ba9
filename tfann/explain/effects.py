"""Which inputs matter, and how the prediction responds to each."""

import numpy as np

from tfann.model.fitted import Fitted

_POINTS, _LEVELS = 30, 12  # of one response curve
_MOST_SINGLE, _RUNS = 100, 40  # past so many inputs, runs of them are shuffled together
_IMPORTANCE_WORK, _ENCODING_WORK = 5e9, 50  # multiplications in all, and an input's equivalent
_LEAST_ROWS, _MOST_ROWS = 50, 1000
_RESPONSE_ROWS, _WIDE_RESPONSE_ROWS = 150, 30


def input_groups(count: int) -> list[np.ndarray]:
    """Each input alone or, of very many such as a spectrum's, runs of neighbours."""
    return np.array_split(np.arange(count), count if count <= _MOST_SINGLE else _RUNS)


def importance(fitted: Fitted, values: np.ndarray) -> np.ndarray:
    """(groups, O): how far predictions move (root mean square) when one group is shuffled."""
    groups = input_groups(values.shape[1])
    row_work = (fitted.network.size + _ENCODING_WORK * values.shape[1]) * len(groups)
    most = int(np.clip(_IMPORTANCE_WORK / row_work, _LEAST_ROWS, _MOST_ROWS))
    values = values[np.random.default_rng(0).permutation(len(values))[:most]]
    usual, moves = fitted.predict(values), []
    for group in groups:
        shuffled = values.copy()
        shuffled[:, group] = np.roll(values[:, group], 1, axis=0)
        moves.append(np.sqrt(np.nanmean((fitted.predict(shuffled) - usual) ** 2, axis=0)))
    return np.array(moves)


def response(fitted: Fitted, values: np.ndarray, index: int) -> tuple[np.ndarray, np.ndarray]:
    """Settings of one input, and at each (settings, O) the mean prediction over the rows."""
    column = fitted.schema.inputs[index]
    if column.levels:
        codes = values[:, index][values[:, index] >= 0].astype(int)
        settings = np.sort(np.argsort(-np.bincount(codes, minlength=1), kind="stable")[:_LEVELS])
    else:
        settings = column.spread(np.linspace(0, 1, _POINTS))
    count = _RESPONSE_ROWS if values.shape[1] <= _MOST_SINGLE else _WIDE_RESPONSE_ROWS
    rows = values[np.random.default_rng(0).permutation(len(values))[:count]]
    grid = np.tile(rows, (len(settings), 1))
    grid[:, index] = np.repeat(settings, len(rows))
    return settings, np.nanmean(fitted.predict(grid).reshape(len(settings), len(rows), -1), axis=1)

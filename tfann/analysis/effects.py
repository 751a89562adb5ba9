"""Which inputs matter, and how the prediction responds to each."""

import numpy as np

from tfann.fitted import Fitted

_POINTS = 30


def input_groups(count: int) -> list[np.ndarray]:
    """Each input alone or, of very many such as a spectrum's, runs of neighbours."""
    return np.array_split(np.arange(count), count if count <= 100 else 40)


def importance(fitted: Fitted, values: np.ndarray) -> np.ndarray:
    """(groups, O): how far predictions move (root mean square) when one group is shuffled."""
    groups = input_groups(values.shape[1])
    most = int(
        np.clip(5e9 / ((fitted.network.size + 50 * values.shape[1]) * len(groups)), 50, 1000)
    )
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
        settings = np.sort(np.argsort(-np.bincount(codes, minlength=1), kind="stable")[:12])
    else:
        settings = column.spread(np.linspace(0, 1, _POINTS))
    rows = values[
        np.random.default_rng(0).permutation(len(values))[: 150 if values.shape[1] <= 100 else 30]
    ]
    grid = np.tile(rows, (len(settings), 1))
    grid[:, index] = np.repeat(settings, len(rows))
    return settings, np.nanmean(fitted.predict(grid).reshape(len(settings), len(rows), -1), axis=1)

"""Which inputs matter, and how the prediction responds to each."""

import numpy as np

from tfann.fitted import Fitted

_POINTS = 30


def importance(fitted: Fitted, values: np.ndarray) -> np.ndarray:
    """(inputs, O): how far predictions move (root mean square) when one input is shuffled."""
    rng = np.random.default_rng(0)
    most = int(np.clip(3e10 / (fitted.network.size * values.shape[1]), 30, 1000))
    values = values[rng.permutation(len(values))[:most]]
    usual, moves = fitted.predict(values), []
    for index in range(values.shape[1]):
        shuffled = values.copy()
        shuffled[:, index] = np.roll(values[:, index], 1)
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
    rows = values[np.random.default_rng(0).permutation(len(values))[:150]]
    grid = np.tile(rows, (len(settings), 1))
    grid[:, index] = np.repeat(settings, len(rows))
    return settings, np.nanmean(fitted.predict(grid).reshape(len(settings), len(rows), -1), axis=1)

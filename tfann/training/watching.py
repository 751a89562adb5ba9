"""The held-out loss of a named network while it trains, and what that says of where it stopped."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from tfann.model.fitted import HISTORY_COLUMNS
from tfann.model.outcome import Stop
from tfann.model.rows import Rows, keep_lowest
from tfann.schema.dataset import Dataset
from tfann.training.loop import WATCHED_ROWS, Result
from tfann.training.problem import Problem

_HELD = HISTORY_COLUMNS.index("held_out_loss")
_CLEARLY_LOWER = 0.1  # a share of the error


def with_validation(problem: Problem, blocks: Iterable[Rows]) -> Problem:
    """With an even sample of those rows: of the ones that it will not train on, if any."""
    rng, rows, schema = np.random.default_rng(0), None, problem.schema
    for block in blocks:
        rows = keep_lowest(rows, block, block.is_known + rng.random(len(block.lines)), WATCHED_ROWS)
    if rows is None or not len(rows.lines):
        return problem
    rows = rows.take(rows.is_known == rows.is_known[0])
    x, y = schema.encode(rows.values), schema.encode_targets(rows.truth)
    data = Dataset(rows.values, rows.truth, x, y, rows.weights, None, rows.lines)
    return replace(problem, validation=Problem(schema, data, problem.objective))


def with_held_out_losses(history: np.ndarray, witness: Result | None) -> np.ndarray:
    """A run that watched no rows takes the losses of one that did, at the same steps."""
    if witness is None or np.isfinite(history[:, _HELD]).any():
        return history
    steps, theirs, history = history[:, 0], witness.history, history.copy()
    latest = theirs[np.searchsorted(theirs[:, 0], steps, side="right") - 1]
    has_settled = (steps > theirs[-1, 0]) & (witness.stop == Stop.CONVERGED)
    history[:, _HELD] = np.where((latest[:, 0] == steps) | has_settled, latest[:, _HELD], np.nan)
    return history


def stopping_advice(history: np.ndarray, steps: int, problem: Problem, has_patience: bool) -> str:
    """A sentence for the verdict on the network that took so many steps, or none."""
    rows = "validation" if problem.validation else "held-out"
    if has_patience:
        return f"The {rows} rows chose where to stop, so their score is a little hopeful."
    trained = history[(history[:, 0] > 0) & (history[:, 0] <= steps)]
    losses = trained[:, _HELD]
    if not len(losses) or not losses[-1] > 0:
        return ""
    best = np.nanargmin(losses)
    power = 0.5 if problem.objective.loss in ("squared", "huber") else 1
    lower = 1 - (losses[best] / losses[-1]) ** power
    if lower < _CLEARLY_LOWER:
        return ""
    return (
        f"The error on the {rows} rows was {lower:.0%} lower at step {trained[best, 0]:,.0f} than "
        "at the end; set `patience` to keep the best weights."
    )

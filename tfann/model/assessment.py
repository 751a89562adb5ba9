"""Scores of a set of rows, with those set apart that would mislead: known rows, and wild ones."""

from dataclasses import dataclass, field, replace

import numpy as np

from tfann.model.rows import Rows
from tfann.model.scores import Scores, Tally, TargetScores
from tfann.schema.encoding import Schema
from tfann.schema.no_readings import is_far

_WILD_SHARE = 0.01  # more such rows are a part of the data
_WILD_GAIN = 0.1  # of skill: if the score gains less without them, they do not matter
_MOST_LINES = 100


@dataclass(frozen=True)
class Assessment:
    rows: int
    scores: TargetScores  # of all rows
    trained_on: int = 0  # how many of them the model has seen
    new: TargetScores | None = None  # of the others, if there are both kinds
    wild_lines: tuple[int, ...] = ()  # a few rows with a cell far from all others, which matter
    tame: TargetScores | None = None  # of the new rows without those
    changes: dict[str, str] = field(default_factory=dict)  # target -> how its errors have changed

    @property
    def new_rows(self) -> int:
        return self.rows - self.trained_on

    def is_of_the_same_rows(self, other: "Assessment") -> bool:
        pairs = zip(self.scores.values(), other.scores.values(), strict=True)
        return self.rows == other.rows and all(
            np.allclose([a.error or 0, a.skill], [b.error or 0, b.skill], 1e-9, 0) for a, b in pairs
        )

    def fair(self, target: str) -> Scores:
        """The scores that say most about a usual new row."""
        return (self.tame or self.new or self.scores)[target]


def far_outside(schema: Schema, values: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The rows with a cell that is far outside its training range."""
    found = np.zeros(len(values), bool)
    for columns, cells in ((schema.inputs, values), (schema.targets, truth)):
        low, high = np.array([[column.low, column.high] for column in columns]).T
        found |= is_far(cells, low, high)[:, [not column.levels for column in columns]].any(axis=1)
    return found


class Assessor:
    """Builds an Assessment block by block."""

    def __init__(self, schema: Schema, precision: float) -> None:
        self._all, self._new, self._tame = (Tally(schema, precision) for _ in range(3))
        self._rows = self._trained_on = self._wild = 0
        self._wild_lines: list[int] = []

    def add(self, predicted: np.ndarray, rows: Rows, is_wild: np.ndarray) -> None:
        is_scored = ~np.isnan(rows.truth).all(axis=1) & ~np.isnan(predicted[:, 0])
        is_new, is_wild = is_scored & ~rows.is_known, is_scored & ~rows.is_known & is_wild
        for tally, chosen in ((self._all, 1), (self._new, is_new), (self._tame, is_new & ~is_wild)):
            tally.add(
                predicted, np.where(np.reshape(chosen, (-1, 1)), rows.truth, np.nan), rows.weights
            )
        self._rows += int(is_scored.sum())
        self._trained_on += int((is_scored & ~is_new).sum())
        self._wild += int(is_wild.sum())
        self._wild_lines += rows.lines[is_wild][:_MOST_LINES].tolist()

    def assessment(self, are_proven: bool = False) -> Assessment:
        """`are_proven` sets the wild rows apart however many they are, and whatever they change."""
        scores, new, tame = self._all.scores(), self._new.scores(), self._tame.scores()
        found = Assessment(self._rows, scores, self._trained_on)
        if 0 < self._trained_on < self._rows:
            found = replace(found, new=new)
        lines = tuple(dict.fromkeys(self._wild_lines))[:_MOST_LINES]  # repeated folds repeat them
        are_few = len(lines) == 1 or self._wild <= _WILD_SHARE * found.new_rows
        matter = are_few and any(tame[t].skill > new[t].skill + _WILD_GAIN for t in tame)
        if lines and (are_proven or matter):
            found = replace(found, wild_lines=lines, tame=tame)
        return found

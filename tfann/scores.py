"""Error measures in the user's units, summed block by block."""

from typing import Any

import numpy as np

from tfann.schema.encoding import Schema

Scores = dict[str, dict[str, Any]]  # target -> measure -> value


class _Errors:
    def __init__(self, precision: float) -> None:
        self.precision = precision
        self.origin: float | None = None  # keeps the sums of squares exact for large values
        self.sums = np.zeros(6)

    def add(self, predicted: np.ndarray, truth: np.ndarray) -> None:
        known = ~np.isnan(truth) & ~np.isnan(predicted)
        if not known.any():
            return
        if self.origin is None:
            self.origin = truth[known][0]
        errors, offsets = np.abs(predicted - truth)[known], truth[known] - self.origin
        with np.errstate(over="ignore"):
            terms = (known, errors**2, errors, errors < self.precision, offsets, offsets**2)
            self.sums += [term.sum() for term in terms]

    def scores(self) -> dict[str, Any]:
        count, squares, absolute, close, offsets, offset_squares = self.sums.tolist()
        if not count:
            return dict.fromkeys(("rmse", "mae", "r2", "accuracy"))
        spread = offset_squares - offsets * (offsets / count)
        return {
            "rmse": (squares / count) ** 0.5,
            "mae": absolute / count,
            "r2": 1 - squares / spread if spread > 0 else None,
            "accuracy": close / count,
        }


class _Confusion:
    def __init__(self, classes: tuple[str, ...]) -> None:
        self.classes = classes
        self.counts = np.zeros((len(classes) + 1, len(classes)), int)  # last row: unseen labels
        self.surprise = 0.0

    def add(self, probabilities: np.ndarray, truth: np.ndarray) -> None:
        known = ~np.isnan(truth) & ~np.isnan(probabilities[:, 0])
        labels, probabilities = truth[known].astype(int), probabilities[known]
        np.add.at(self.counts, (labels, probabilities.argmax(axis=1)), 1)
        chances = probabilities[np.arange(len(labels)), labels] * (labels >= 0)
        self.surprise -= float(np.log(np.maximum(chances, 1e-15)).sum())

    def scores(self) -> dict[str, Any]:
        count = int(self.counts.sum())
        return {
            "accuracy": int(np.trace(self.counts)) / count if count else None,
            "log_loss": self.surprise / count if count else None,
            "confusion": self.counts[:-1].tolist(),
            "classes": list(self.classes),
        }


class Tally:
    def __init__(self, schema: Schema, precision: float) -> None:
        self.schema = schema
        self.rows = 0
        self.parts = [
            _Confusion(target.levels) if target.levels else _Errors(precision)
            for target in schema.targets
        ]

    def add(self, predicted: np.ndarray, truth: np.ndarray) -> None:
        self.rows += int((~np.isnan(truth).all(axis=1) & ~np.isnan(predicted).all(axis=1)).sum())
        for index, part in enumerate(self.parts):
            part.add(predicted if self.schema.classes else predicted[:, index], truth[:, index])

    def scores(self) -> Scores:
        pairs = zip(self.schema.targets, self.parts, strict=True)
        return {target.name: part.scores() for target, part in pairs}


def score(schema: Schema, predicted: np.ndarray, truth: np.ndarray, precision: float) -> Scores:
    tally = Tally(schema, precision)
    tally.add(predicted, truth)
    return tally.scores()

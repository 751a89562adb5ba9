"""Error measures in the user's units, summed block by block."""

from dataclasses import dataclass

import numpy as np

from tfann.schema.encoding import Schema

_LEAST_PROBABILITY = 1e-15  # keeps one impossible label from making the log loss infinite
_LEAST_USEFUL_R2 = 0.01


@dataclass(frozen=True)
class RegressionScores:
    """Each is None where the rows do not define it."""

    rmse: float | None = None
    mae: float | None = None
    r2: float | None = None
    accuracy: float | None = None

    def measures(self) -> dict[str, float | None]:
        return {"rmse": self.rmse, "mae": self.mae, "r2": self.r2, "accuracy": self.accuracy}

    @property
    def skill(self) -> float:
        """1 for no error, and 0 for that of the best constant."""
        return self.r2 or 0.0

    @property
    def is_useless(self) -> bool:
        return self.r2 is not None and self.r2 < _LEAST_USEFUL_R2


@dataclass(frozen=True)
class ClassScores:
    accuracy: float | None
    log_loss: float | None
    confusion: list[list[int]]  # (true, predicted)
    classes: tuple[str, ...]

    def measures(self) -> dict[str, float | None]:
        return {"accuracy": self.accuracy, "log_loss": self.log_loss}

    @property
    def commonest_share(self) -> float:
        counts = [sum(row) for row in self.confusion]
        return max(counts) / max(sum(counts), 1)

    @property
    def skill(self) -> float:
        chance = self.commonest_share
        return ((self.accuracy or 0.0) - chance) / (1 - chance) if chance < 1 else 0.0

    @property
    def is_useless(self) -> bool:
        return (self.accuracy or 0.0) <= self.commonest_share


Scores = RegressionScores | ClassScores
TargetScores = dict[str, Scores]


class _ErrorSums:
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

    def scores(self) -> Scores:
        count, squares, absolute, close, offsets, offset_squares = self.sums.tolist()
        if not count:
            return RegressionScores()
        spread = offset_squares - offsets * (offsets / count)
        return RegressionScores(
            rmse=(squares / count) ** 0.5,
            mae=absolute / count,
            r2=1 - squares / spread if spread > 0 else None,
            accuracy=close / count,
        )


class _LabelCounts:
    def __init__(self, classes: tuple[str, ...]) -> None:
        self.classes = classes
        self.counts = np.zeros((len(classes) + 1, len(classes)), int)  # last row: unseen labels
        self.surprise = 0.0

    def add(self, probabilities: np.ndarray, truth: np.ndarray) -> None:
        known = ~np.isnan(truth) & ~np.isnan(probabilities[:, 0])
        labels, probabilities = truth[known].astype(int), probabilities[known]
        np.add.at(self.counts, (labels, probabilities.argmax(axis=1)), 1)
        chances = np.where(labels >= 0, probabilities[np.arange(len(labels)), labels], 0)
        self.surprise -= float(np.log(np.maximum(chances, _LEAST_PROBABILITY)).sum())

    def scores(self) -> Scores:
        count = int(self.counts.sum())
        return ClassScores(
            accuracy=int(np.trace(self.counts)) / count if count else None,
            log_loss=self.surprise / count if count else None,
            confusion=self.counts[:-1].tolist(),
            classes=self.classes,
        )


class Tally:
    def __init__(self, schema: Schema, precision: float) -> None:
        self.schema = schema
        self.rows = 0
        self.parts = [
            _LabelCounts(target.levels) if target.levels else _ErrorSums(precision)
            for target in schema.targets
        ]

    def add(self, predicted: np.ndarray, truth: np.ndarray) -> None:
        self.rows += int((~np.isnan(truth).all(axis=1) & ~np.isnan(predicted).all(axis=1)).sum())
        for index, part in enumerate(self.parts):
            part.add(predicted if self.schema.classes else predicted[:, index], truth[:, index])

    def scores(self) -> TargetScores:
        pairs = zip(self.schema.targets, self.parts, strict=True)
        return {target.name: part.scores() for target, part in pairs}


def score(
    schema: Schema, predicted: np.ndarray, truth: np.ndarray, precision: float
) -> TargetScores:
    tally = Tally(schema, precision)
    tally.add(predicted, truth)
    return tally.scores()

"""Error measures in the user's units, summed block by block."""

from dataclasses import dataclass

import numpy as np

from tfann.schema.encoding import Schema

_LEAST_PROBABILITY = 1e-15  # keeps one impossible label from making the log loss infinite
LEAST_USEFUL_SKILL = 0.01


@dataclass(frozen=True)
class RegressionScores:
    """Each is None where the rows do not define it."""

    rmse: float | None = None
    mae: float | None = None
    r2: float | None = None
    accuracy: float | None = None
    bias: float | None = None  # the mean of predicted minus measured
    largest_error: float | None = None

    def measures(self) -> dict[str, float | None]:
        return {"rmse": self.rmse, "mae": self.mae, "r2": self.r2, "accuracy": self.accuracy}

    @property
    def error(self) -> float | None:
        return self.rmse

    @property
    def skill(self) -> float:
        """1 for no error, and 0 for that of the best constant."""
        return self.r2 or 0.0

    @property
    def is_useless(self) -> bool:
        return self.r2 is not None and self.r2 < LEAST_USEFUL_SKILL


@dataclass(frozen=True)
class ClassScores:
    accuracy: float | None
    log_loss: float | None
    confusion: list[list[int]]  # (true, predicted)
    classes: tuple[str, ...]
    commonest_share: float  # the accuracy of always guessing one class

    def measures(self) -> dict[str, float | None]:
        return {"accuracy": self.accuracy, "log_loss": self.log_loss}

    @property
    def error(self) -> float | None:
        return None if self.accuracy is None else 1 - self.accuracy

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
        self.sums, self.largest = np.zeros(7), 0.0

    def add(self, predicted: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> None:
        known = ~np.isnan(truth) & ~np.isnan(predicted)
        if not known.any():
            return
        if self.origin is None:
            self.origin = truth[known][0]
        errors, offsets = (predicted - truth)[known], truth[known] - self.origin
        sizes, weights = np.abs(errors), weights[known]
        self.largest = max(self.largest, float(sizes.max()))
        with np.errstate(over="ignore", invalid="ignore"):
            terms = (1, errors**2, sizes, sizes < self.precision, errors, offsets, offsets**2)
            self.sums += [(weights * term).sum() for term in terms]

    def scores(self) -> Scores:
        count, squares, absolute, close, signed, offsets, offset_squares = self.sums.tolist()
        if not count:
            return RegressionScores()
        spread = offset_squares - offsets * (offsets / count)
        return RegressionScores(
            rmse=(squares / count) ** 0.5,
            mae=absolute / count,
            r2=1 - squares / spread if spread > 0 else None,
            accuracy=close / count,
            bias=signed / count,
            largest_error=self.largest,
        )


class _LabelCounts:
    """The last row and entry are those of labels that training never saw."""

    def __init__(self, classes: tuple[str, ...]) -> None:
        self.classes = classes
        self.counts = np.zeros((len(classes) + 1, len(classes)), int)
        self.weights = np.zeros(len(classes) + 1)
        self.right = self.surprise = 0.0

    def add(self, probabilities: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> None:
        known = np.flatnonzero(~np.isnan(truth) & ~np.isnan(probabilities[:, 0]))
        labels, guesses = truth[known].astype(int), probabilities.argmax(axis=1)[known]
        np.add.at(self.counts, (labels, guesses), 1)
        np.add.at(self.weights, labels, weights[known])
        chances = np.where(labels >= 0, probabilities[known, labels], 0)
        self.right += float(weights[known] @ (labels == guesses))
        self.surprise -= float(weights[known] @ np.log(np.maximum(chances, _LEAST_PROBABILITY)))

    def scores(self) -> Scores:
        total = float(self.weights.sum())
        return ClassScores(
            accuracy=self.right / total if total else None,
            log_loss=self.surprise / total if total else None,
            confusion=self.counts[:-1].tolist(),
            classes=self.classes,
            commonest_share=float(self.weights[:-1].max()) / total if total else 0.0,
        )


class Tally:
    def __init__(self, schema: Schema, precision: float) -> None:
        self.schema = schema
        self.parts = [
            _LabelCounts(target.levels) if target.levels else _ErrorSums(precision)
            for target in schema.targets
        ]

    def add(self, predicted: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> None:
        for index, part in enumerate(self.parts):
            own = predicted if self.schema.classes else predicted[:, index]
            part.add(own, truth[:, index], weights)

    def scores(self) -> TargetScores:
        pairs = zip(self.schema.targets, self.parts, strict=True)
        return {target.name: part.scores() for target, part in pairs}


def score(
    schema: Schema, predicted: np.ndarray, truth: np.ndarray, weights: np.ndarray, precision: float
) -> TargetScores:
    tally = Tally(schema, precision)
    tally.add(predicted, truth, weights)
    return tally.scores()

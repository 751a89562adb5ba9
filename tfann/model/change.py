"""Whether the errors on new rows are still those that training led one to expect."""

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from tfann.model.assessment import Assessment
from tfann.model.outcome import FEW_ROWS, Case, Evaluation, Part
from tfann.model.rows import Rows
from tfann.model.scores import ClassScores, RegressionScores
from tfann.schema.encoding import Column, Schema
from tfann.schema.folds import Split
from tfann.text import counted, number

# The chance of a false alarm from one test, over all targets. The best of many cuts needs a lower.
_BY_CHANCE, _AT_A_CUT = 0.01, 0.0003
_CLEARLY, _PLAINLY = 1.25, 3  # times the usual error: beyond chance, and whatever the chance
_LEAST_OFFSET = 0.2  # of the usual error
_OWN_OFFSET = 0.4  # the weight of the offset that a model has from the rows that it learned on
_FORESEEN = 1.5  # times the error for related rows, which is only a guide
# Of the errors' variance, what rows may share: alike ones, and those of a few specimens.
_SHARED_IF_ALIKE, _SHARED_BY_SPECIMENS = 0.25, 0.5
_CLIPPED, _LEAST_STRETCH = 3, 3  # usual errors, so that one wild row is no change; and rows


@dataclass(frozen=True)
class _Errors:
    """One target's, in the order of time or else of the file."""

    errors: np.ndarray  # predicted minus measured; for a classifier, 1 where it is wrong
    predicted: np.ndarray
    truth: np.ndarray

    def __getitem__(self, rows: slice | np.ndarray) -> "_Errors":
        return _Errors(self.errors[rows], self.predicted[rows], self.truth[rows])


def _persistence(errors: np.ndarray) -> float:
    """How many neighbouring rows say as much as one, where errors come in runs."""
    centred = errors - errors.mean()
    likeness = centred[1:] @ centred[:-1] / (centred @ centred or 1)
    return (1 + likeness) / (1 - likeness) if likeness > 2 / np.sqrt(len(errors)) else 1.0


@dataclass(frozen=True)
class _Expectation:
    target: Column
    scores: RegressionScores | ClassScores
    rows: int  # on which they rest
    is_held_out: bool
    shared: float = 0.0
    allowed: float = 0.0  # an offset or an error that training foresaw

    def _offset(self, found: _Errors, limit: float) -> str:
        errors, usual, count = found.errors, self.scores.error or 0, len(found.errors)
        spread = max(self.target.deviation**2 - usual**2, np.finfo(float).tiny)
        alike = max(1 - 2 * min(found.predicted.var() / spread, 1), 0) ** 2
        if self.target.log:  # where errors grow with the value
            errors = np.log(found.predicted / found.truth.clip(np.finfo(float).tiny))
            alike = 0
            usual = errors.std() if count >= FEW_ROWS else usual / (self.target.deviation or 1)
        shared, persistence = max(self.shared, _SHARED_IF_ALIKE * alike), _persistence(errors)
        scale, mean = max(errors.std(), usual), errors.mean()
        doubt = scale**2 * max(shared, min(persistence / count, 1))
        own = usual**2 * persistence / self.rows
        least = limit * np.sqrt(max(doubt + _OWN_OFFSET * own, own))
        if (
            abs(mean) <= max(least, _LEAST_OFFSET * usual)
            or abs(found.errors.mean()) <= self.allowed
        ):
            return ""
        size = f"{abs(np.expm1(mean)):.0%}" if self.target.log else number(abs(mean), 3)
        return f"predictions are {size} too {'high' if mean > 0 else 'low'} on average"

    def _scatter(self, found: _Errors, limit: float, scores: RegressionScores) -> str:
        rmse, mae, count = scores.rmse or 0, scores.mae or 0, len(found.errors)
        now, sizes = float(np.sqrt(np.mean(found.errors**2))), np.abs(found.errors)
        if not self.is_held_out:  # new rows may be much harder than the fitted ones, but not so
            is_lost = now > self.target.deviation / 2 and now > _PLAINLY * rmse
            return f"the error is {number(now, 3)}" if is_lost else ""
        doubt = max(self.shared, min(_persistence(sizes) / count, 1)) + 1 / self.rows
        spread = np.sqrt(max(rmse**2 - mae**2, (mae / 2) ** 2) * doubt)
        is_larger = sizes.mean() > _CLEARLY * mae + limit * spread and now > _CLEARLY * rmse
        if (is_larger or now > max(_PLAINLY, limit) * rmse) and now > self.allowed:
            return f"the error is {number(now, 3)}"
        return ""

    def _mistakes(self, found: _Errors, limit: float, scores: ClassScores) -> str:
        """Against what is usual for these classes, since some are harder than others."""
        counts, count = np.array(scores.confusion), len(found.errors)
        rates = np.append(
            (counts.sum(axis=1) - counts.diagonal() + 0.5) / (counts.sum(axis=1) + 1), 0
        )
        usual, now = (
            max(rates[found.truth.astype(int)].mean(), 1 / (count + 2)),
            found.errors.mean(),
        )
        doubt = max(self.shared, 1 / count) + len(counts) / self.rows
        is_larger = now > _CLEARLY * usual + limit * np.sqrt(usual * (1 - usual) * doubt)
        return (
            f"{now:.0%} of labels are wrong"
            if is_larger and self.is_held_out and now > self.allowed
            else ""
        )

    def broken_by(self, found: _Errors, limit: float) -> str:
        """How, if it is. `limit` is in standard errors."""
        if isinstance(self.scores, ClassScores):
            return self._mistakes(found, limit, self.scores)
        offset, scatter = self._offset(found, limit), self._scatter(found, limit, self.scores)
        if offset and scatter:  # unless the offset is all that there is to it
            rest = replace(found, errors=found.errors - found.errors.mean())
            return f"{offset}, and {scatter}" if self._scatter(rest, limit, self.scores) else offset
        return offset or scatter


def _expectation(evaluation: Evaluation, found: Assessment, target: Column) -> _Expectation:
    part, harder, folds = evaluation.usual(found), evaluation.harder, evaluation.folds
    scores = evaluation.parts[part or Part.TRAIN].fair(target.name)
    usual = _Expectation(target, scores, evaluation.rows_of(part or Part.TRAIN), part is not None)
    if harder and target.name in harder.scores:
        usual = replace(usual, allowed=_FORESEEN * (harder.scores[target.name].error or 0))
    has_specimens = (harder and harder.case is Case.SPECIMEN) or (
        folds and folds.split is Split.BY_GROUP
    )
    return replace(usual, shared=_SHARED_BY_SPECIMENS) if has_specimens else usual


def _likeliest_cut(values: np.ndarray, times: np.ndarray) -> int | None:
    """The first row of the later of the two stretches whose means differ most surely."""
    cuts = np.flatnonzero(np.diff(times) > 0) + 1
    cuts = cuts[(cuts >= _LEAST_STRETCH) & (cuts <= len(values) - _LEAST_STRETCH)]
    sums = np.cumsum(values - values.mean())[cuts - 1]
    return int(cuts[(sums**2 / (cuts * (len(values) - cuts))).argmax()]) if len(cuts) else None


def _change(
    usual: _Expectation, found: _Errors, times: np.ndarray, clock: Column | None, targets: int
) -> str:
    limit, at_a_cut = (
        NormalDist().inv_cdf(1 - own / targets / 2) for own in (_BY_CHANCE, _AT_A_CUT)
    )
    overall = usual.broken_by(found, limit)
    if clock is None or np.isnan(times).all():
        return overall
    found, times = found[~np.isnan(times)], times[~np.isnan(times)]
    reach = _CLIPPED * max(usual.scores.error or 0, np.quantile(np.abs(found.errors), 0.68))
    tame = found.errors.clip(-reach, reach) if not usual.target.levels else found.errors
    for cut in filter(None, (_likeliest_cut(own, times) for own in (tame, np.abs(tame)))):
        earlier, later = (
            usual.broken_by(own, limit if overall else at_a_cut)
            for own in (found[:cut], found[cut:])
        )
        is_steady = (
            np.median(np.abs(tame[cut:])) > np.median(np.abs(tame[:cut])) or usual.target.levels
        )
        if later and not earlier and is_steady:
            rows = counted(len(times) - cut, "row")
            return f"since {clock.name} {clock.show(times[cut])} ({rows}), {later}"
    return (
        overall and f"from {clock.name} {clock.show(times[0])}, the first of these rows, {overall}"
    )


def with_changes(
    found: Assessment,
    schema: Schema,
    evaluation: Evaluation,
    sample: Rows,
    predicted: np.ndarray,
    clock: Column | None,
) -> Assessment:
    """`sample` is of the rows that were `found` and not trained on, with what is `predicted`."""
    order, changes = np.lexsort([sample.lines, sample.files.astype(str), sample.times]), {}
    order = order[~np.isin(sample.lines[order], found.wild_lines)]
    for index, target in enumerate(schema.targets):
        truth, own = sample.truth[order, index], predicted[order, index]
        errors = (predicted[order].argmax(axis=1) != truth) * 1.0 if schema.classes else own - truth
        is_known = np.isfinite(own + truth)
        usual = _expectation(evaluation, found, target)
        if is_known.any() and usual.scores.error is not None:
            with np.errstate(all="ignore"):
                rows, times = _Errors(errors, own, truth)[is_known], sample.times[order][is_known]
                changes[target.name] = _change(usual, rows, times, clock, len(schema.targets))
    return replace(found, changes={name: text for name, text in changes.items() if text})

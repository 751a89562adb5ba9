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
_SHARED_IF_ALIKE = 0.25  # of the errors' variance, where the rows are all but repeats
_RELATED_ROWS = 5  # that may say no more than one, where training found or was told of specimens
_DIFFERENT = 3  # standard errors between two stretches, for a change to have a date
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
    related: int = 1  # rows
    foreseen_error: float = 0.0
    foreseen_offset: float = 0.0

    def _offset(self, found: _Errors, limit: float) -> str:
        errors, usual, count = found.errors, self.scores.error or 0, len(found.errors)
        spread = max(self.target.deviation**2 - usual**2, np.finfo(float).tiny)
        shared = _SHARED_IF_ALIKE * max(1 - 2 * found.predicted.var() / spread, 0) ** 2
        if self.target.log:  # where errors grow with the value
            errors = np.log(found.predicted / found.truth.clip(np.finfo(float).tiny))
            usual = errors.std() if count >= FEW_ROWS else usual / (self.target.deviation or 1)
            shared = 0
        persistence, mean = max(_persistence(errors), self.related), errors.mean()
        doubt = max(errors.std(), usual) ** 2 * np.clip(persistence / count, shared, 1)
        own = usual**2 * persistence / self.rows
        least = max(limit * np.sqrt(max(doubt + _OWN_OFFSET * own, own)), _LEAST_OFFSET * usual)
        if abs(mean) <= least or abs(found.errors.mean()) <= self.foreseen_offset:
            return ""
        size = f"{abs(np.expm1(mean)):.0%}" if self.target.log else number(abs(mean), 3)
        return f"predictions are {size} too {'high' if mean > 0 else 'low'} on average"

    def _scatter(self, found: _Errors, limit: float, scores: RegressionScores) -> str:
        rmse, mae, sizes = scores.rmse or 0, scores.mae or 0, np.abs(found.errors)
        now = float(np.sqrt(np.mean(sizes**2)))
        if self.is_held_out:
            doubt = min(max(_persistence(sizes), self.related) / len(sizes), 1) + 1 / self.rows
            chance = limit * np.sqrt(max(rmse**2 - mae**2, (mae / 2) ** 2) * doubt)
            is_clear = sizes.mean() > _CLEARLY * mae + chance and now > _CLEARLY * rmse
            is_larger = is_clear or now > max(_PLAINLY, limit) * rmse
        else:  # new rows may be much harder than the fitted ones, but not so
            is_larger = now > max(self.target.deviation / 2, _PLAINLY * rmse)
        return f"the error is {number(now, 3)}" if is_larger and now > self.foreseen_error else ""

    def _mistakes(self, found: _Errors, limit: float, scores: ClassScores) -> str:
        """Against what is usual for these classes, since some are harder than others."""
        counts, now = np.array(scores.confusion), found.errors.mean()
        rates = 1 - (counts.diagonal() + 0.5) / (counts.sum(axis=1) + 1)
        expected = np.append(rates, 0)[found.truth.astype(int)]  # the last is of unseen labels
        usual = max(expected.mean(), 1 / (len(expected) + 2))
        doubt = min(self.related / len(expected), 1) + len(counts) / self.rows
        least = max(
            _CLEARLY * usual + limit * np.sqrt(usual * (1 - usual) * doubt), self.foreseen_error
        )
        return f"{now:.0%} of labels are wrong" if self.is_held_out and now > least else ""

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
    if folds and folds.split is Split.BY_GROUP:
        return replace(usual, related=_RELATED_ROWS)
    if harder is None or target.name not in harder.scores:
        return usual
    foreseen = _FORESEEN * (harder.scores[target.name].error or 0)
    if harder.case is Case.LATER:  # a drift is an offset
        return replace(usual, foreseen_error=foreseen, foreseen_offset=foreseen)
    return replace(usual, foreseen_error=foreseen, related=_RELATED_ROWS)


def _likeliest_cut(values: np.ndarray, times: np.ndarray) -> int | None:
    """The first row of the later of the two stretches whose means differ most surely, if any do."""
    cuts = np.flatnonzero(np.diff(times) > 0) + 1
    cuts = cuts[(cuts >= _LEAST_STRETCH) & (cuts <= len(values) - _LEAST_STRETCH)]
    sums = np.cumsum(values - values.mean())[cuts - 1]
    sureness = np.abs(sums) / np.sqrt(cuts * (1 - cuts / len(values)))
    if not sureness.max(initial=0) > _DIFFERENT * values.std():
        return None
    return int(cuts[sureness.argmax()])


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
    tame = found.errors if usual.target.levels else found.errors.clip(-reach, reach)
    limit = limit if overall else at_a_cut
    for cut in filter(None, (_likeliest_cut(own, times) for own in (tame, np.abs(tame)))):
        if (later := usual.broken_by(found[cut:], limit)) and not usual.broken_by(
            found[:cut], limit
        ):
            rows = counted(len(times) - cut, "row")
            return f"since {clock.name} {clock.show(times[cut])} ({rows}), {later}"
    span = f"{clock.name} {clock.show(times[0])} to {clock.show(times[-1])}"
    return overall and f"over these rows, from {span}, {overall}"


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

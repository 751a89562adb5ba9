"""How predictions scatter when inputs do, and how many parts would meet a specification."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from tfann.errors import TfannError
from tfann.explain.what_if import note_what_was_filled
from tfann.model.fitted import Fitted
from tfann.model.outcome import Part
from tfann.model.typical import with_typical
from tfann.notes import Severity, note
from tfann.schema.encoding import Column, Kind
from tfann.schema.formula import parse_comparisons
from tfann.schema.given import by_input, is_range, read_range, read_setting, read_value, read_values
from tfann.text import listed, percent, shown

DRAWS = 2**14
PERCENTILES = (0.135, 1, 5, 25, 50, 75, 95, 99, 99.865)  # the ends are a normal's three deviations
_PLUS_MINUS = re.compile(r"±|\+ ?/? ?[-−]")
_NOTICEABLE = 0.05  # of the draws, outside the data

Distribution = Callable[[np.ndarray], np.ndarray]  # from shares between 0 and 1


def _distribution(column: Column, given: Any, centre: float, is_set: bool) -> Distribution:
    """`centre` is the input's value without it, which `is_set` or else typical."""
    parts = _PLUS_MINUS.split(given) if isinstance(given, str) and not column.levels else []
    if is_set and (len(parts) != 2 or parts[0].strip()):
        raise TfannError(
            f"{shown(column.name)} is both set and varied. Keep one, or vary it as ±1."
        )
    if len(parts) == 2:
        mean = read_value(column, parts[0]) if parts[0].strip() else centre
        if np.isnan(mean):
            raise TfannError(f"{shown(column.name)} is usually blank. Give its mean, as in 70+-1.")
        size = read_value(replace(column, kind=Kind.NUMBER, log=False), parts[1])
        if size < 0:
            raise TfannError(f"The deviation of {shown(column.name)} is negative. Give its size.")
        if "%" in parts[1] and "%" not in parts[0]:
            size *= abs(mean)
        return lambda shares: mean + size * ndtri(shares)
    if column.levels or not is_range(given):
        values = read_values(column, given)
        return lambda shares: values[(shares * len(values)).astype(int)]
    if isinstance(given, str) and ":" not in given:
        raise TfannError(
            f"{shown(given)} does not say how {shown(column.name)} varies. Give a mean and a "
            "deviation as 70+-1, or a range as 2:3."
        )
    low, high = read_range(column, given)
    return lambda shares: low + shares * (high - low)


def _variance_shares(predicted: np.ndarray) -> np.ndarray:
    """(varied, O), from two sets of draws and then the first with each input from the second.

    Each input gets what it does alone, and half of what it does with others.
    """
    first, second, *mixed = predicted - np.nanmean(predicted[:2], axis=(0, 1))
    moves = np.array(mixed) - first
    parts = (np.nanmean(second * moves, axis=1) + np.nanmean(moves**2, axis=1) / 2).clip(0)
    return parts / np.where(parts.any(axis=0), parts.sum(axis=0), 1)


def _share_outside(fitted: Fitted, values: np.ndarray, is_unlike: np.ndarray) -> float:
    schema = fitted.schema
    is_out = (values < schema.ranges[0]) | (values > schema.ranges[1])
    texts = [
        f"{own.name} passes {own.show(own.low)} to {own.show(own.high)} in {percent(share)}"
        for own, share in zip(schema.inputs, is_out.mean(axis=0), strict=True)
        if share
    ]
    if is_unlike.any():
        texts.append(f"{percent(is_unlike.mean())} combine inputs as no row did")
    if share := float((is_out.any(axis=1) | is_unlike).mean()):
        note(
            f"{percent(share)} of the draws leave the training data, where the model guesses: "
            f"{listed(texts)}.",
            Severity.WARNING if share > _NOTICEABLE else Severity.REMARK,
        )
    return share


def _model_errors(fitted: Fitted, centre: np.ndarray, level: float) -> list[dict[str, Any]]:
    """For each output: the held-out RMSE, and the interval of one prediction at the centre."""
    evaluation, schema = fitted.outcome.evaluation, fitted.schema
    part = (
        Part.CROSS_VALIDATION
        if Part.CROSS_VALIDATION in evaluation.parts
        else evaluation.headline()
    )
    if schema.classes or part is Part.TRAIN:
        return [{"model_error": None, "interval": None} for _ in schema.output_names()]
    errors = {t.name: evaluation.parts[part].fair(t.name).error for t in schema.targets}
    if (harder := evaluation.harder) and harder.case.is_binding:
        errors |= {name: scores.error for name, scores in harder.scores.items()}
    ends = fitted.predict(centre, level)[1:, 0].T.tolist() if fitted.has_intervals(level) else None
    return [
        {"model_error": error, "interval": ends and ends[place]}
        for place, error in enumerate(errors.values())
    ]


def _drawn(
    fitted: Fitted, given: dict[int, np.ndarray], varied: dict[int, Distribution]
) -> Iterator[np.ndarray]:
    """The sets of rows that `_variance_shares` needs."""
    sampler = qmc.Sobol(2 * len(varied), seed=0)
    first, second = np.hsplit(sampler.random(DRAWS) + 2.0 ** -(sampler.bits + 1), 2)  # never 0
    for is_second in (False, True, *np.eye(len(varied), dtype=bool)):
        pairs = zip(varied.items(), np.where(is_second, second, first).T, strict=True)
        yield with_typical(fitted, given | {index: draw(shares) for (index, draw), shares in pairs})


def _summary(predicted: np.ndarray) -> dict[str, Any]:
    percentiles = {f"{p:g}": float(np.percentile(predicted, p)) for p in PERCENTILES}
    return {
        "mean": float(predicted.mean()),
        "deviation": float(predicted.std()),
        "percentiles": percentiles,
    }


def spread(
    fitted: Fitted,
    at: Mapping[str, Any],
    vary: Mapping[str, Any],
    require: Sequence[str],
    level: float,
) -> dict[str, Any]:
    inputs, outputs = fitted.schema.inputs, fitted.schema.output_names()
    columns = [*inputs, *(Column(name, Kind.NUMBER) for name in outputs)]
    requirements = {text.strip(): parse_comparisons(text, columns) for text in require}
    given = {i: np.array([read_setting(inputs[i], own)]) for i, own in by_input(at, inputs).items()}
    usual, asked = with_typical(fitted, given)[0], by_input(vary, inputs).items()
    if not (varied := {i: _distribution(inputs[i], own, usual[i], i in given) for i, own in asked}):
        raise TfannError(f"Say which inputs vary, as in --vary {inputs[0].name}=70+-1.")
    values = next(sets := _drawn(fitted, given, varied))
    note_what_was_filled(fitted, values, {*given, *varied})
    predicted, is_unlike = fitted.predict_and_check(values, None)
    if lacking := np.isnan(predicted).any(axis=1).mean():
        raise TfannError(
            f"{percent(lacking)} of the draws have no prediction, as where a logged input is not "
            "above 0. Narrow the tolerances, or give a range."
        )
    shares = _variance_shares(np.array([predicted, *map(fitted.predict, sets)])).T.tolist()
    centre = with_typical(fitted, given | {i: draw(np.array([0.5])) for i, draw in varied.items()})
    names, errors = [inputs[index].name for index in varied], _model_errors(fitted, centre, level)
    holds = {
        text: np.all([c.holds(values, predicted) for c in own], axis=0)
        for text, own in requirements.items()
    }
    return {
        "draws": DRAWS,
        "targets": {
            name: _summary(predicted[:, k])
            | {"variance_shares": dict(zip(names, shares[k], strict=True))}
            | errors[k]
            for k, name in enumerate(outputs)
        },
        "share_met": float(np.all(list(holds.values()), axis=0).mean()) if holds else None,
        "requirements": {text: float(own.mean()) for text, own in holds.items()},
        "share_outside": _share_outside(fitted, values, is_unlike),
        "level": level,
    }

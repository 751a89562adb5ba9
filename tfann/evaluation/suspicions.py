"""Targets whose scores mean nothing: one that an input gives away, and one that wraps round."""

import re
from difflib import SequenceMatcher

import numpy as np

from tfann.notes import Severity, note
from tfann.schema.encoding import Column
from tfann.schema.ranks import ranks
from tfann.text import listed, shown
from tfann.training.problem import Problem

_LEAST_ROWS, _MOST_ROWS = 12, 3000
# The share of the target that an input leaves unexplained: none to speak of, or little under a
# name like the target's.
RESTATES, _RESTATES_IF_NAMED = 2e-4, 0.01
_ANGLE = (
    r"angle|deg(?!.?[cfk]\b)|direction|dir\b|dir_|orient|heading|bearing|azimuth|phase|°(?![cf])"
)
# Each period, and words that speak for it. A whole turn needs none if the values go all round.
_PERIODS = {360.0: _ANGLE, 2 * np.pi: _ANGLE, 180.0: _ANGLE, 24.0: "hour|time|phase"}
_TURNS = (360.0, 2 * np.pi)
_EXACT, _CHANCE = 1e-12, 4  # a share that only arithmetic leaves; standard errors
_MOST_AXES = 10
_WRAPPED_SHARE = 0.35  # of the neighbours' squared differences that is left on a circle


def leftover_of(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Of y, in its deviations, beside a straight line or any rising or falling curve in x."""
    pairs = [(x, y), (ranks(x), ranks(y))] if len(np.unique(y)) >= 2 * _LEAST_ROWS else [(x, y)]
    standard = ([(own - own.mean()) / own.std() for own in pair] for pair in pairs)
    return min((b - np.mean(a * b) * a for a, b in standard), key=np.var)


def _restates(
    column: Column, x: np.ndarray, target: Column, y: np.ndarray, features: np.ndarray
) -> bool:
    known = ~np.isnan(x) & ~np.isnan(y)
    x, y = x[known], y[known]
    if len(x) < _LEAST_ROWS or not np.ptp(x) or not np.ptp(y):
        return False
    if target.levels:  # another name or code for each label
        return len(np.unique(x)) == len(np.unique(y)) == len(np.unique(x + 1j * y))
    if column.levels or len(np.unique(y)) < 5 or abs(np.corrcoef(x[:200], y[:200])[0, 1]) < 0.5:
        return False
    names = SequenceMatcher(None, column.name.casefold(), target.name.casefold())
    is_namesake = names.find_longest_match().size >= max(4, len(target.name) / 2)
    leftover = leftover_of(x, y)
    if not leftover.var() < (_RESTATES_IF_NAMED if is_namesake else RESTATES):
        return False
    # What another input explains is no rounding: temperature, say, corrects a sensor's signal.
    others = features[known] - features[known].mean(axis=0)
    links = np.abs(leftover @ others) / np.linalg.norm(others, axis=0) / np.linalg.norm(leftover)
    return leftover.var() < _EXACT or not (links > min(_CHANCE / np.sqrt(len(y)), 0.7)).any()


def _likely_period(target: Column, y: np.ndarray) -> float | None:
    """One that the values span. A step from a low level to a high one has none between."""
    goes_round = np.diff(np.sort(y)).max() < np.ptp(y) / 4
    for period, words in _PERIODS.items():
        fits = any(s - 0.01 <= y.min() and y.max() <= s + period + 0.01 for s in (0, -period / 2))
        is_likely = re.search(words, target.name, re.I) or (period in _TURNS and goes_round)
        if fits and is_likely and np.ptp(y) >= 0.85 * period:
            return period
    return None


def _period(target: Column, y: np.ndarray, x: np.ndarray) -> float | None:
    """That round which the target wraps: neighbours then differ by little or by all of it."""
    x, y = x[~np.isnan(y)], y[~np.isnan(y)]
    if len(y) < 2 * _LEAST_ROWS or np.isin(y, [y.min(), y.max()]).mean() > 0.2:
        return None
    if not (period := _likely_period(target, y)):
        return None
    from scipy.spatial import KDTree

    turns, x = np.exp(2j * np.pi * y / period), x - x.mean(axis=0)
    bearing = np.abs((turns - turns.mean()) @ x) / np.linalg.norm(x, axis=0).clip(1e-9)
    x = (x / x.std(axis=0).clip(1e-9) * np.sqrt(bearing))[:, np.argsort(-bearing)[:_MOST_AXES]]
    steps = y[KDTree(x).query(x, 4)[1][:, 1:]] - y[:, None]
    wrapped = np.mean(((steps + period / 2) % period - period / 2) ** 2)
    return period if wrapped < min((period / 5) ** 2, _WRAPPED_SHARE * np.mean(steps**2)) else None


def caveats(problem: Problem) -> dict[str, str]:
    """For each such target, a clause that says what is wrong. Each gets a warning too."""
    schema, rows, found = problem.schema, problem.sample(_MOST_ROWS), {}
    values, features = problem.data.values[rows], problem.data.x[rows]
    for target, y in zip(schema.targets, problem.data.truth[rows].T, strict=True):
        name = shown(target.name)
        with np.errstate(all="ignore"):
            pairs = zip(schema.inputs, values.T, strict=True)
            twins = [shown(c.name) for c, x in pairs if _restates(c, x, target, y, features)]
        # A calibration's one signal, or a spectrum's many, are meant to give the target.
        if twins and len(twins) < min(len(schema.inputs), 4):
            found[target.name] = (
                f"the input {listed(twins)} gives it away (unless it is known when predicting)"
            )
            note(
                f"the input {listed(twins)} restates the target {name}, so the scores say "
                "nothing of the other inputs. Unless you will know it when predicting, leave it "
                "out with `ignore`.",
                Severity.WARNING,
            )
        elif not target.levels and (period := _period(target, y, features)):
            found[target.name] = f"it wraps round at {period:.4g}"
            note(
                f"the target {name} wraps round at {period:.4g}, as an angle does, and "
                "predictions near the seam will be far off. Add its sine and cosine as columns, "
                "name both as targets and `ignore` it; the angle is then atan2(sine, cosine).",
                Severity.WARNING,
            )
    return found

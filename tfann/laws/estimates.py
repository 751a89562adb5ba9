"""How well the rows determine a formula's parameters, and whether the formula suits them."""

import numpy as np
from scipy.special import fdtrc

from tfann.laws.squares import Squares
from tfann.model.law import Law, student_t
from tfann.model.outcome import Estimate
from tfann.schema.folds import numbered, row_hashes
from tfann.text import counted, listed, number, shown

_FLAT = 1e-11  # of the largest singular value: along such a direction the fit does not change
_PART = 1e-4  # of that direction, from which a parameter moves with it
_TANGLED, _CHANCE, _LEVEL = 0.99, 0.05, 0.95  # the first is a correlation
_ON_A_BOUND = 1e-3  # standard errors


def unit_axes(slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The parameters' axes (R, K) for errors of deviation 1, and which of them are left open."""
    lengths = np.linalg.norm(slopes, axis=0)
    lengths[lengths == 0] = 1
    _, sizes, directions = np.linalg.svd(slopes / lengths, full_matrices=False)
    is_felt = sizes > _FLAT * sizes[0]
    is_open = 1 - (directions[is_felt] ** 2).sum(axis=0) > _PART**2
    return directions[is_felt] / sizes[is_felt, None] / lengths, is_open


def estimates(law: Law, is_open: np.ndarray) -> dict[str, Estimate]:
    errors, reach = np.linalg.norm(law.axes, axis=0), student_t(law.freedom, _LEVEL)
    numbers = zip(
        law.parameters.tolist(), errors.tolist(), is_open | (not law.freedom), strict=True
    )
    each = (
        Estimate(v, None, None, None) if unknown else Estimate(v, e, v - reach * e, v + reach * e)
        for v, e, unknown in numbers
    )
    return dict(zip(law.terms.parameters, each, strict=True))


def doubts(law: Law, is_open: np.ndarray, bounds: np.ndarray) -> list[str]:
    """Sentences on parameters whose values mean less than they seem to."""
    names, errors = (
        np.array(list(map(shown, law.terms.parameters))),
        np.linalg.norm(law.axes, axis=0),
    )
    sentences = []
    if is_open.any():
        what = "cannot be told apart" if is_open.sum() > 1 else "cannot be found"
        sentences.append(
            f"The rows do not determine {listed(names[is_open], 8)}, which {what}: other values "
            "fit as well. Write a number for one, or take it out."
        )
    is_loose = ~is_open & (errors > np.abs(law.parameters) / 2) & (not law.terms.products)
    correlations = np.abs(law.axes.T @ law.axes) / np.outer(errors, errors).clip(1e-300)
    is_tangled = is_loose & ((correlations > _TANGLED) @ is_loose.astype(int) > 1)
    if is_tangled.any():
        sentences.append(
            f"{listed(names[is_tangled], 8)} can hardly be told apart: a change in one makes up "
            "for a change in another. Measure over a wider range, or simplify the formula."
        )
    is_held = (np.abs(bounds - law.parameters) <= _ON_A_BOUND * errors).any(axis=0)
    if is_held.any():
        sentences.append(
            f"A bound holds {listed(names[is_held], 8)}, so the standard errors are only a guide."
        )
    return sentences


def lack_of_fit(law: Law, squares: Squares, settings: np.ndarray) -> list[str]:
    """An F test of what the formula misses against the scatter of rows with the same `settings`."""
    units, weights = numbered(row_hashes(settings)), squares.roots**2
    errors = squares.errors(law.parameters) / squares.roots
    means = np.bincount(units, weights * errors) / np.bincount(units, weights)
    repeats = len(units) - len(means)
    misfits, within = law.freedom - repeats, weights @ (errors - means[units]) ** 2
    if not repeats or misfits < 1 or not within:
        return []
    ratio = (weights @ means[units] ** 2 / misfits) / (within / repeats)
    chance, unit = fdtrc(misfits, repeats, ratio), " in logarithm" if law.target.log else ""
    test = (
        f"{number(np.sqrt(within / repeats), 3)}{unit} (F = {number(ratio, 3)} on {misfits} and "
        f"{counted(repeats, 'degree')} of freedom, p = {chance:.2g})"
    )
    if chance < _CHANCE:
        return [f"Lack of fit: the formula misses more than the scatter of repeats, {test}."]
    return [f"The formula misses no more than the scatter of repeats, {test}."]

"""A smooth process as a candidate. Least squares puts it into one layer of fixed tanh units."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tfann.auto.kernel import evidence_of
from tfann.auto.smooth_kernel import SmoothKernel
from tfann.model.network import Layer, Member
from tfann.training.candidate import held_outputs_of
from tfann.training.loop import Result
from tfann.training.problem import ALL_ROWS, MADE_UP, Problem
from tfann.training.session import Session

_SETTING_ROWS, _MOST_ROWS = 200, 1000  # that choose the kernel, and that it then rests on
_MADE_UP_ROWS, _MARGIN = 2500, 0.1  # the latter of the distance between two real rows
_UNITS, _STEEPNESS = (60, 400), (0.2, 0.9)  # the latter is the deviation of a unit's input
_CLOSE = 0.1  # of the process's own error
_RIDGES = np.logspace(-2, -15, 27)
_LARGEST_WEIGHTS = 40  # their length, past which float32 exports lose too many digits


def standard_features(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """Their centres and scales. Two levels lie as far apart as a two-level factor's."""
    x, smooth = problem.data.x, problem.schema.smooth_features
    scale = np.full(x.shape[1], np.sqrt(0.5))
    scale[smooth] = np.where(np.ptp(x[:, smooth], axis=0), x[:, smooth].std(axis=0), 1)
    return x.mean(axis=0), scale


def _ridge_fit(units: np.ndarray, y: np.ndarray, close: np.ndarray) -> tuple[Layer, bool]:
    """For each column of y, the smallest weights that come `close`; and whether all do."""
    means, y_means = units.mean(axis=0), y.mean(axis=0)
    units, y = (units - means) / np.sqrt(len(y)), (y - y_means) / np.sqrt(len(y))
    sizes, axes = np.linalg.eigh(units.T @ units)
    along = axes.T @ (units.T @ y)
    weights = along / (sizes.clip(0)[:, None] + _RIDGES[:, None, None])  # (ridges, units, columns)
    misses = (y**2).sum(axis=0) - (weights * (2 * along - sizes[:, None] * weights)).sum(axis=1)
    is_small = np.linalg.norm(weights, axis=1) <= _LARGEST_WEIGHTS
    chosen = np.minimum((misses > close**2).sum(axis=0), is_small.sum(axis=0) - 1).clip(0)
    kernel = axes @ np.take_along_axis(weights, chosen[None, None], 0)[0]
    is_close = np.take_along_axis(misses, chosen[None], 0) <= close**2
    return Layer(kernel, y_means - means @ kernel, "linear"), bool(is_close.all())


@dataclass(frozen=True)
class SmoothFamily:
    name: str
    problem: Problem
    outputs: list[int]  # that share the kernel, and were measured in the same rows
    has_exponential: bool
    place: str = "CPU"

    def _made_up(self) -> np.ndarray:
        """Features all over the space between the rows, and a little beyond."""
        x, rng = self.problem.data.x, self.problem.random(MADE_UP)
        made_up, other = x[rng.integers(len(x), size=(2, _MADE_UP_ROWS))].astype(np.float64)
        smooth = self.problem.schema.smooth_features
        shares = (1 + 2 * _MARGIN) * rng.beta(0.5, 0.5, (len(made_up), len(smooth))) - _MARGIN
        made_up[:, smooth] += shares * (other - made_up)[:, smooth]
        return made_up

    def _answers(
        self, kernel: SmoothKernel, fold: int, z: np.ndarray
    ) -> tuple[SmoothKernel, np.ndarray, np.ndarray]:
        """The fold's kernel, its outputs (rows, T) at z, and their errors by leaving one out."""
        problem, (center, scale) = self.problem, standard_features(self.problem)
        some, (rows, mean) = (
            evidence_of(problem, fold, self.outputs, most) for most in (_SETTING_ROWS, _MOST_ROWS)
        )
        kernel, known = kernel.fitted(some[0].rescaled(center, scale)), (rows.x - center) / scale
        inverse = kernel.inverse(kernel.terms(known, known), rows.weights)[0]
        alpha = inverse @ rows.y
        errors = np.sqrt(np.mean((alpha / inverse.diagonal()[:, None]) ** 2, axis=0))
        return kernel, kernel.covariance(kernel.terms(z, known)) @ alpha + mean, errors

    def fit(self, folds: Sequence[int], session: Session, rival: float = math.inf) -> Result:
        (center, scale), rng = standard_features(self.problem), self.problem.random(MADE_UP, 1)
        z, fits = (self._made_up() - center) / scale, []
        kernel = SmoothKernel.expected(self.has_exponential, len(center))
        for fold in folds:
            fits.append(self._answers(kernel, fold, z))
            kernel = fits[0][0]
            session.advance(len(fits) / len(folds))
        kernels, answers, errors = zip(*fits, strict=True)
        relevances = np.mean([each.settings[0] for each in kernels], axis=0)
        rate = np.median([each.settings[1] for each in kernels]) * self.has_exponential
        for count in _UNITS:
            directions = rng.normal(size=(len(center), count)) * relevances[:, None]
            steepness = rng.uniform(*_STEEPNESS, count) * max(
                np.sqrt(rate * relevances @ relevances), 1
            )
            directions *= steepness / (z @ directions).std(axis=0)
            bias = rng.normal(0, 0.3, count) - (z[:count] * directions.T).sum(axis=1)
            last, is_close = _ridge_fit(
                np.tanh(z @ directions + bias), np.hstack(answers), _CLOSE * np.hstack(errors)
            )
            if is_close:
                break
        state = {"fold": np.array(folds), "first": directions / scale[:, None]}
        state["first bias"] = bias - center @ state["first"]
        state["last"] = np.array(np.hsplit(np.vstack([last.kernel, last.bias]), len(folds)))
        return Result(state)

    def refit(self, result: Result, session: Session) -> Result:
        return self.fit([ALL_ROWS], session)

    def held_outputs(self, result: Result) -> np.ndarray:
        return held_outputs_of(self.problem, result, self.members(result), self.outputs)

    def members(self, result: Result) -> list[list[Member]]:
        first = Layer(result.state["first"], result.state["first bias"], "tanh")
        lasts = result.state["last"] @ np.eye(self.problem.schema.output_count)[self.outputs]
        return [[Member((first, Layer(last[:-1], last[-1], "linear")))] for last in lasts]

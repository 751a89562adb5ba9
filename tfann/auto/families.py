"""The contenders of `auto` that run in NumPy. Only the table's size shapes them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tfann.auto.kernel_family import KernelFamily
from tfann.auto.level_effects import (
    coded_features,
    other_features,
    with_level_effects,
)
from tfann.auto.projected import Projected
from tfann.auto.screening import MOST_CHOSEN, selection, useful_features
from tfann.auto.standards import count_standards
from tfann.model.network import Member, Stack, linear
from tfann.model.outcome import Stop
from tfann.training.candidate import Candidate, Stepwise
from tfann.training.plan import Plan, Stalled
from tfann.training.problem import ALL_ROWS, WEIGHTS, Objective, Problem
from tfann.training.solvers.lm import Lm
from tfann.training.solvers.lm_network import LmNetwork

_LM_ROWS, LM_INPUTS, _LM_TARGETS = 3000, 30, 6  # its time grows with each, and a step's squared
_PROJECTION_ROWS, _GLANCED_ROWS = 1000, 200
_FEW_AXES, _TOGETHER = 5, 0.9  # inputs move together if so few axes hold this share of them
_LM_INTERVAL = 10
_LM_PLAN = Plan(
    0, (Stalled(2, Stop.EARLY, least_gain=0.01),), by_held_rows=True, glances=True, time_share=0.3
)
_LEADING_SHARE = 0.6  # of the blend
_KERNEL_FEATURES = 400
_STANDARDS_PER_UNIT, _STANDARD_STEPS = 3, 100


@dataclass(frozen=True)
class LmRecipe:
    widths: tuple[int, ...]
    activation: str
    steps: int


_QUICK = (LmRecipe((16,), "softplus", 60), LmRecipe((12, 12), "tanh", 100))
_PROBE = LmRecipe((12, 8), "tanh", 40)
_PROBE_WORK, _LEAST_PROBE_ROWS = 5e5, 400  # rows x outputs x (inputs + 12)^2: under a second
_PROJECTED, _PROJECTED_ROWS, _PROJECTED_TIME_SHARE = LmRecipe((16,), "softplus", 60), 1500, 0.1
_FOLLOW_UP = LmRecipe((12, 12), "silu", 150)


def _principal_axes(problem: Problem, features: list[int]) -> Member:
    """Passes those features on or, where they are too many, their leading principal components."""
    x = problem.data.x[problem.sample(_PROJECTION_ROWS)].astype(np.float64)
    center, axes = x.mean(axis=0), np.eye(min(len(features), LM_INPUTS))
    if len(features) > LM_INPUTS:
        _, sizes, axes = np.linalg.svd((x - center)[:, features], full_matrices=False)
        axes = axes[:LM_INPUTS].T * np.sqrt(len(x)) / max(sizes[:3].mean(), 1e-9)
    kernel = np.zeros((len(center), axes.shape[1]))
    kernel[features] = axes
    return linear(kernel, -center @ kernel)


def _projection(problem: Problem) -> Member | None:
    count = problem.data.x.shape[1]
    return _principal_axes(problem, list(range(count))) if count > LM_INPUTS else None


def _input_count(problem: Problem, projection: Member | None) -> int:
    return len(projection.layers[0].bias) if projection else problem.data.x.shape[1]


def _for(name: str, problem: Problem, output: int) -> str:
    names = problem.schema.output_names()
    return f"{name}, for {names[output]}" if len(names) > 1 else name


def _lm_family(
    problem: Problem, output: int, recipe: LmRecipe, projection: Member | None, rows: int = _LM_ROWS
) -> Stepwise:
    inputs = _input_count(problem, projection)
    activations = (recipe.activation,) * len(recipe.widths) + ("linear",)
    stack = Stack((inputs, *recipe.widths, 1), activations)

    def start(fold: int) -> np.ndarray:
        """Nearly a constant, with the skip at 0, so that the evidence adds only what pays."""
        weights = problem.random(WEIGHTS, fold, stack.size, recipe.steps).normal(size=stack.size)
        layers = stack.layers(weights)
        for layer in layers:
            layer.kernel[:] /= np.sqrt(len(layer.kernel))
            layer.bias[:] *= 0.5
        layers[-1].kernel[:] *= 0.1
        layers[-1].bias[:] = 0
        return np.append(weights, np.zeros(inputs))

    name = f"{'-'.join(map(str, recipe.widths))} {recipe.activation}, Bayesian Levenberg-Marquardt"
    if problem.schema.output_count > 1:
        y = np.where(np.arange(problem.schema.output_count) == output, problem.data.y, np.nan)
        problem = replace(problem, data=replace(problem.data, y=y))
    network = LmNetwork(stack, start, (output,), has_skip=True, projection=projection)
    solver = Lm(problem, network, is_bayesian=True, interval=_LM_INTERVAL, most_rows=rows)
    # It never gives up, because its loss may fall late and all at once.
    plan = replace(_LM_PLAN, steps=recipe.steps)
    return Stepwise(_for(name, problem, output), solver, plan, outputs=(output,))


def _smooth_recipes(standards: int) -> tuple[LmRecipe, ...]:
    units = max((standards - 2) // _STANDARDS_PER_UNIT, 1)
    return tuple(LmRecipe((n,), "softplus", _STANDARD_STEPS) for n in sorted({1, units}))


def probes(problem: Problem) -> list[Candidate]:
    """Cheap networks, one for each of a few outputs, that learn rows by heart as any would."""
    count = problem.schema.output_count
    if count > _LM_TARGETS:
        return []
    problem = replace(problem, objective=Objective("squared", is_mean=True))
    projection = _projection(problem)
    inputs = _input_count(problem, projection)
    rows = int(np.clip(_PROBE_WORK / (count * (inputs + 12) ** 2), _LEAST_PROBE_ROWS, _LM_ROWS))
    recipe = _smooth_recipes(standards)[-1] if (standards := count_standards(problem)) else _PROBE
    families = (_lm_family(problem, output, recipe, projection, rows) for output in range(count))
    return [replace(family, plan=Plan(recipe.steps, glances=True)) for family in families]


def suits_lm(problem: Problem) -> bool:
    return problem.objective.loss == "squared" and problem.schema.output_count <= _LM_TARGETS


def _lm_families(problem: Problem, recipes: tuple[LmRecipe, ...]) -> Iterator[Stepwise]:
    projection = _projection(problem)
    for output in range(problem.schema.output_count):
        for recipe in recipes:
            yield _lm_family(problem, output, recipe, projection)


def quick_families(problem: Problem, standards: int | None, label: str) -> Iterator[Candidate]:
    """Small networks for one target each. They win on smooth laws and little noise.

    For a few `standards` or settings, they have too few units to make a step of each.
    """
    if suits_lm(problem) or standards:
        families = _lm_families(problem, _smooth_recipes(standards) if standards else _QUICK)
        yield from (replace(family, label=label) for family in families)


def _projected(
    problem: Problem, output: int, words: str, projection: Callable[[int], Member]
) -> Projected:
    def family(fold: int) -> Stepwise:
        # A fixed number of steps: each fold runs alone, and must not stop by its own held rows.
        plan = Plan(_PROJECTED.steps, glances=True, time_share=_PROJECTED_TIME_SHARE)
        network = _lm_family(problem, output, _PROJECTED, projection(fold), _PROJECTED_ROWS)
        return replace(network, plan=plan)

    name = _for(f"{_PROJECTED.widths[0]} {_PROJECTED.activation} on {words}", problem, output)
    return Projected(name, problem, output, family)


def level_families(problem: Problem) -> Iterator[Candidate]:
    """No other family can tell all the levels apart."""
    if coded_features(problem):
        others = _principal_axes(problem, other_features(problem))
        for output in range(problem.schema.output_count):
            effects = partial(with_level_effects, problem, output, others)
            yield _projected(problem, output, "the levels' effects", effects)


def screened_families(problem: Problem) -> Iterator[Candidate]:
    """Principal components would drown a few useful inputs in the noise of the others."""
    if not suits_lm(problem) or problem.data.x.shape[1] <= LM_INPUTS:
        return
    x = problem.data.x[problem.sample(_GLANCED_ROWS)]
    variances = np.linalg.svd(x - x.mean(axis=0), compute_uv=False) ** 2
    if variances[:_FEW_AXES].sum() > _TOGETHER * variances.sum():  # as a spectrum's do
        return
    for output in range(problem.schema.output_count):
        if 0 < len(useful_features(problem, ALL_ROWS, output)) < MOST_CHOSEN:
            yield _projected(problem, output, "a few inputs", partial(selection, problem, output))


def follow_up_families(problem: Problem, quick_shares: np.ndarray) -> Iterator[Candidate]:
    """Worth their time only for the targets on which the quick families lead."""
    for output in np.flatnonzero(quick_shares > _LEADING_SHARE):
        yield _lm_family(problem, int(output), _FOLLOW_UP, _projection(problem))


def kernel_families(problem: Problem) -> Iterator[KernelFamily]:
    """They win where near rows say more than any trend does."""
    if suits_lm(problem) and not problem.is_large and problem.data.x.shape[1] <= _KERNEL_FEATURES:
        for output in range(problem.schema.output_count):
            yield KernelFamily(_for("Gaussian process", problem, output), problem, output)

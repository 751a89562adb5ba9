"""The contenders of `auto` that run in NumPy, each with the condition under which it is tried."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from tfann.auto.contest import Contest
from tfann.auto.kernel_family import KernelFamily
from tfann.auto.level_effects import (
    coded_features,
    other_features,
    with_level_effects,
)
from tfann.auto.projected import Projected
from tfann.auto.screening import MOST_CHOSEN, selection, useful_features
from tfann.auto.smooth_family import SmoothFamily, standard_features
from tfann.model.network import Member, Stack, linear
from tfann.model.outcome import Stop
from tfann.schema.dataset import digest
from tfann.schema.folds import FEW_SETTINGS
from tfann.text import listed
from tfann.training.candidate import Candidate, Stepwise
from tfann.training.plan import Plan, Stalled
from tfann.training.problem import ALL_ROWS, WEIGHTS, Objective, Problem
from tfann.training.repeats import count_settings, near_repeats
from tfann.training.session import Session
from tfann.training.solvers.lm import Lm
from tfann.training.solvers.lm_network import LmNetwork

_LM_ROWS, LM_INPUTS, _LM_TARGETS = 3000, 30, 6  # its time grows with each, and a step's squared
_PROJECTION_ROWS, _GLANCED_ROWS = 1000, 200
_FEW_AXES, _TOGETHER = 5, 0.9  # inputs move together if so few axes hold this share of them
_LM_INTERVAL = 10
_LM_PLAN = Plan(
    0, (Stalled(2, Stop.EARLY, least_gain=0.01),), by_held_rows=True, glances=True, time_share=0.3
)
_LEADING_SHARE = 0.5  # of the blend
_KERNEL_FEATURES = 400
_SETTINGS_PER_UNIT, _TANH_SETTINGS = 3, 40
_SMOOTH_ROWS, _SMOOTH_FEATURES = 300, 20
ROUGH_SETTINGS = 50
_LONG_TAIL = 4  # deviations


@dataclass(frozen=True)
class LmRecipe:
    widths: tuple[int, ...]
    activation: str
    steps: int


_SOFTPLUS, _TANH = LmRecipe((16,), "softplus", 60), LmRecipe((12, 12), "tanh", 100)
_PROBE = LmRecipe((12, 8), "tanh", 40)
_PROBE_WORK, _LEAST_PROBE_ROWS = 5e5, 400  # rows x outputs x (inputs + 12)^2: under a second
_PROJECTED_ROWS, _PROJECTED_TIME_SHARE = 1500, 0.1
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


def _for(name: str, problem: Problem, *outputs: int) -> str:
    names = problem.schema.output_names()
    return f"{name}, for {listed(names[o] for o in outputs)}" if len(names) > len(outputs) else name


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


def _recipes(problem: Problem) -> list[LmRecipe]:
    """With too few units to wander between a few settings."""
    settings = count_settings(problem)
    units = int(np.clip((settings - 2) // _SETTINGS_PER_UNIT, 1, _SOFTPLUS.widths[0]))
    widths = sorted({units, 1} if settings < FEW_SETTINGS else {units}, reverse=True)
    recipes = [replace(_SOFTPLUS, widths=(width,)) for width in widths]
    return [*recipes, _TANH] if settings >= _TANH_SETTINGS else recipes


def probes(problem: Problem) -> Iterator[list[Candidate]]:
    """Cheap models that learn rows by heart as any would. Each is a sum of one for each output."""
    outputs = range(problem.schema.output_count)
    if len(outputs) > _LM_TARGETS:
        return
    objective, repeats = Objective("squared", is_mean=True), near_repeats(problem)
    problem = replace(problem, objective=objective, repeats=repeats)
    projection = _projection(problem)
    work = len(outputs) * (_input_count(problem, projection) + 12) ** 2
    rows = int(np.clip(_PROBE_WORK / work, _LEAST_PROBE_ROWS, _LM_ROWS))
    recipe = _PROBE if count_settings(problem) >= FEW_SETTINGS else _recipes(problem)[0]
    networks = (_lm_family(problem, output, recipe, projection, rows) for output in outputs)
    yield [replace(network, plan=Plan(recipe.steps, glances=True)) for network in networks]
    if repeats is not None and _suits_smooth(problem):
        yield [SmoothFamily("probe", problem, [output], False) for output in outputs]


def suits_lm(problem: Problem) -> bool:
    return problem.objective.loss == "squared" and problem.schema.output_count <= _LM_TARGETS


def small_networks(contest: Contest, session: Session) -> Iterator[Candidate]:
    """For one target each. They win on smooth laws and little noise."""
    problem = contest.problem
    if suits_lm(problem):
        projection, outputs = _projection(problem), range(problem.schema.output_count)
        for output, recipe in product(outputs, _recipes(problem)):
            # The targets tell a run from its namesake with other logarithms or outliers.
            yield replace(_lm_family(problem, output, recipe, projection), tag=digest(problem.y))


def _suits_smooth(problem: Problem) -> bool:
    """A polynomial would run away in a long tail."""
    if problem.is_large or problem.data.x.shape[1] > _SMOOTH_FEATURES:
        return False
    (center, scale), numbers = standard_features(problem), problem.schema.smooth_features
    reach = np.abs(problem.data.x - center)[:, numbers] / scale[numbers]
    return problem.objective.loss == "squared" and bool(numbers) and reach.max() < _LONG_TAIL


def _is_measured_in_every_fold(contest: Contest, output: int) -> bool:
    weights = contest.problem.cell_weights[:, output]
    return all(weights[contest.problem.train_rows(fold)].any() for fold in contest.folds)


def smooth_processes(contest: Contest, session: Session) -> Iterator[Candidate]:
    """They win on few rows. Many targets share a kernel, as far as they share their rows."""
    problem, groups = contest.problem, dict[object, list[int]]()
    has_few_rows = count_settings(problem) <= _SMOOTH_ROWS
    if not _suits_smooth(problem) or (suits_lm(problem) and not has_few_rows):
        return
    for output, is_measured in enumerate(problem.cell_weights.T > 0):
        group = output if suits_lm(problem) else is_measured.tobytes()
        if _is_measured_in_every_fold(contest, output):
            groups.setdefault(group, []).append(output)
    for outputs in groups.values():
        yield SmoothFamily(
            _for("smooth Gaussian process", problem, *outputs), problem, outputs, True
        )
        if has_few_rows:
            yield SmoothFamily(_for("polynomial", problem, *outputs), problem, outputs, False)


def _projected(
    problem: Problem, output: int, words: str, projection: Callable[[int], Member]
) -> Projected:
    def family(fold: int) -> Stepwise:
        # A fixed number of steps: each fold runs alone, and must not stop by its own held rows.
        plan = Plan(_SOFTPLUS.steps, glances=True, time_share=_PROJECTED_TIME_SHARE)
        network = _lm_family(problem, output, _SOFTPLUS, projection(fold), _PROJECTED_ROWS)
        return replace(network, plan=plan)

    name = _for(f"{_SOFTPLUS.widths[0]} {_SOFTPLUS.activation} on {words}", problem, output)
    return Projected(name, problem, output, family)


def level_effects(contest: Contest, session: Session) -> Iterator[Candidate]:
    """No other family can tell all the levels apart."""
    problem = contest.problem
    if coded_features(problem):
        others = _principal_axes(problem, other_features(problem))
        for output in range(problem.schema.output_count):
            effects = partial(with_level_effects, problem, output, others)
            yield _projected(problem, output, "the levels' effects", effects)


def screened_networks(contest: Contest, session: Session) -> Iterator[Candidate]:
    """Principal components would drown a few useful inputs in the noise of the others."""
    problem = contest.problem
    if not suits_lm(problem) or problem.data.x.shape[1] <= LM_INPUTS:
        return
    x = problem.data.x[problem.sample(_GLANCED_ROWS)]
    variances = np.linalg.svd(x - x.mean(axis=0), compute_uv=False) ** 2
    if variances[:_FEW_AXES].sum() > _TOGETHER * variances.sum():  # as a spectrum's do
        return
    for output in range(problem.schema.output_count):
        if 0 < len(useful_features(problem, ALL_ROWS, output)) < MOST_CHOSEN:
            yield _projected(problem, output, "a few inputs", partial(selection, problem, output))


def rough_processes(contest: Contest, session: Session) -> Iterator[Candidate]:
    """They win where near rows say more than any trend does. Of many targets, two are tried."""
    problem, count = contest.problem, contest.problem.schema.output_count
    is_large = problem.is_large or problem.data.x.shape[1] > _KERNEL_FEATURES
    # A small design's few levels would each get a step, which held-out runs cannot show.
    if is_large or count_settings(problem) < ROUGH_SETTINGS:
        return
    some = (count // 4, 3 * count // 4) if _suits_smooth(problem) else ()
    for output in range(count) if suits_lm(problem) else some:
        if _is_measured_in_every_fold(contest, output):
            yield KernelFamily(_for("Gaussian process", problem, output), problem, output)


def follow_ups(contest: Contest, session: Session) -> Iterator[Candidate]:
    """Worth their time only for the targets on which the small networks lead."""
    if count_settings(contest.problem) >= _TANH_SETTINGS:
        for output in np.flatnonzero(contest.small_shares() > _LEADING_SHARE).tolist():
            yield _lm_family(contest.problem, output, _FOLLOW_UP, _projection(contest.problem))

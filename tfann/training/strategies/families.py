"""The kinds of network that `auto` tries. Only the table's size shapes them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tfann.model.network import Layer, Stack
from tfann.schema.folds import DEFAULT_FOLDS
from tfann.training.loop import Plan
from tfann.training.problem import ALL_ROWS, WEIGHTS, Objective, Problem
from tfann.training.session import Session
from tfann.training.solvers import adam
from tfann.training.solvers.lm import Lm
from tfann.training.solvers.lm_network import LmNetwork
from tfann.training.strategies.candidate import Candidate, Stepwise
from tfann.training.strategies.screening import MOST_CHOSEN, Screened, useful_features

_LM_ROWS, _LM_INPUTS, _LM_TARGETS = 3000, 30, 6  # its time grows with each, and a step's squared
_PROJECTION_ROWS, _GLANCED_ROWS = 1000, 200
_FEW_AXES, _TOGETHER = 5, 0.9  # inputs move together if so few axes hold this share of them
_LM_INTERVAL = 10
_LM_PLAN = Plan(0, patience=2, least_gain=0.01, by_held_rows=True, time_share=0.3)
_LEADING_SHARE = 0.6  # of the blend
_MOST_BINNED = 100  # numeric inputs; with more, the curves outnumber the network's weights
_MANY_ROWS = 2500  # below this, more and wider networks cost more than they gain
_ROWS_PER_BIN, _LEAST_BINS, _MOST_BINS = 12, 16, 96
_CLIPPING_KNOTS = 24  # where there are no bins, knots only draw the soft clipping
_AVERAGING = 0.99
_NOISY_RISE = 2.0  # Adam's checks glance at a few rows, so less is no sign of divergence
_LEAST_PATIENCE, _LEAST_RISE = 4, 0.03
_TIME_SHARE, _LAST_TIME_SHARE = 0.6, 0.8  # of what is left; the rest is for refitting


@dataclass(frozen=True)
class LmRecipe:
    widths: tuple[int, ...]
    activation: str
    steps: int


@dataclass(frozen=True)
class AdamRecipe:
    width: int
    rate: float
    decay: float
    mixes: int  # learned values for each binned input; 0 for no bins
    length: float  # relative to the usual number of steps


_QUICK = (LmRecipe((16,), "softplus", 60), LmRecipe((12, 12), "tanh", 100))
_PROBE = LmRecipe((12, 8), "tanh", 40)
_PROBE_WORK, _LEAST_PROBE_ROWS = 5e5, 400  # rows x outputs x (inputs + 12)^2: under a second
_SCREENED, _SCREENED_ROWS, _SCREENED_TIME_SHARE = LmRecipe((16,), "softplus", 60), 1500, 0.1
_FOLLOW_UP = LmRecipe((12, 12), "silu", 150)
_BINNED = AdamRecipe(64, rate=0.012, decay=0.02, mixes=8, length=1.2)
_PLAIN = AdamRecipe(64, rate=0.012, decay=0.15, mixes=0, length=0.7)
_WIDE = AdamRecipe(128, rate=0.006, decay=0.03, mixes=5, length=0.8)


def _projection(problem: Problem) -> Layer | None:
    """Onto the leading principal components, where there are too many inputs."""
    if problem.data.x.shape[1] <= _LM_INPUTS:
        return None
    x = problem.data.x[problem.sample(_PROJECTION_ROWS)].astype(np.float64)
    center = x.mean(axis=0)
    _, sizes, axes = np.linalg.svd(x - center, full_matrices=False)
    kernel = axes[:_LM_INPUTS].T * np.sqrt(len(x)) / max(sizes[:3].mean(), 1e-9)
    return Layer(kernel, -center @ kernel, "linear")


def _lm_family(
    problem: Problem, output: int, recipe: LmRecipe, projection: Layer | None, rows: int = _LM_ROWS
) -> Stepwise:
    inputs = len(projection.bias) if projection else problem.data.x.shape[1]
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
        name += f", for {problem.schema.output_names()[output]}"
        y = np.where(np.arange(problem.schema.output_count) == output, problem.data.y, np.nan)
        problem = replace(problem, data=replace(problem.data, y=y))
    network = LmNetwork(stack, start, (output,), has_skip=True, projection=projection)
    solver = Lm(problem, network, is_bayesian=True, interval=_LM_INTERVAL, most_rows=rows)
    # It never gives up, because its loss may fall late and all at once.
    return Stepwise(name, solver, replace(_LM_PLAN, steps=recipe.steps), outputs=(output,))


def probes(problem: Problem) -> list[Candidate]:
    """Cheap networks, one for each of a few outputs, that learn rows by heart as any would."""
    count = problem.schema.output_count
    if count > _LM_TARGETS:
        return []
    problem = replace(problem, objective=Objective("squared", is_mean=True))
    projection = _projection(problem)
    inputs = len(projection.bias) if projection else problem.data.x.shape[1]
    rows = int(np.clip(_PROBE_WORK / (count * (inputs + 12) ** 2), _LEAST_PROBE_ROWS, _LM_ROWS))
    families = (_lm_family(problem, output, _PROBE, projection, rows) for output in range(count))
    return [replace(family, plan=Plan(_PROBE.steps, glances=True)) for family in families]


def _suits_lm(problem: Problem) -> bool:
    return problem.objective.loss == "squared" and problem.schema.output_count <= _LM_TARGETS


def quick_families(problem: Problem, label: str) -> Iterator[Candidate]:
    """Small networks for one target each. They win on smooth laws and little noise."""
    if _suits_lm(problem):
        projection = _projection(problem)
        for output in range(problem.schema.output_count):
            for recipe in _QUICK:
                yield replace(_lm_family(problem, output, recipe, projection), label=label)


def screened_families(problem: Problem) -> Iterator[Candidate]:
    """Principal components would drown a few useful inputs in the noise of the others."""
    if not _suits_lm(problem) or problem.data.x.shape[1] <= _LM_INPUTS:
        return
    x = problem.data.x[problem.sample(_GLANCED_ROWS)]
    variances = np.linalg.svd(x - x.mean(axis=0), compute_uv=False) ** 2
    if variances[:_FEW_AXES].sum() > _TOGETHER * variances.sum():  # as a spectrum's do
        return

    def family(output: int, selection: Layer) -> Stepwise:
        # A fixed number of steps: each fold runs alone, and must not stop by its own held rows.
        plan = Plan(_SCREENED.steps, glances=True, time_share=_SCREENED_TIME_SHARE)
        return replace(_lm_family(problem, output, _SCREENED, selection, _SCREENED_ROWS), plan=plan)

    for output, target in enumerate(problem.schema.output_names()):
        if 0 < len(useful_features(problem, ALL_ROWS, output)) < MOST_CHOSEN:
            name = f"{_SCREENED.widths[0]} {_SCREENED.activation} on a few inputs, for {target}"
            yield Screened(name, problem, output, partial(family, output))


def follow_up_families(problem: Problem, quick_shares: np.ndarray) -> Iterator[Candidate]:
    """Worth their time only for the targets on which the quick families lead."""
    for output in np.flatnonzero(quick_shares > _LEADING_SHARE):
        yield _lm_family(problem, int(output), _FOLLOW_UP, _projection(problem))


def _adam_family(problem: Problem, session: Session, recipe: AdamRecipe, share: float) -> Stepwise:
    from tfann.training.solvers.binned_graph import BinnedGraph
    from tfann.training.solvers.descent import Descent
    from tfann.training.solvers.execution import Workload, plan_execution

    rows, widths = problem.row_count, (recipe.width,) * 3
    mixes = recipe.mixes if len(problem.schema.smooth_features) <= _MOST_BINNED else 0
    bins = int(np.clip(rows // _ROWS_PER_BIN, _LEAST_BINS, _MOST_BINS))
    graph = BinnedGraph(problem, widths, bins if mixes else _CLIPPING_KNOTS, mixes)
    batch = min(adam.usual_batch(rows), max(rows * 3 // 4, 1))  # less than a fold's rows
    steps = int(recipe.length * adam.usual_steps(rows, max(batch, adam.LEAST_BATCH)))
    interval = math.ceil(steps / adam.CHECKS)
    load = Workload(batch, DEFAULT_FOLDS * steps, interval, is_sole_network=False)
    rule = adam.Adam(recipe.rate, steps, recipe.decay, _AVERAGING)
    execution = plan_execution(problem, graph, load, session)
    solver = Descent(problem, graph, rule, execution, worst_rise=_NOISY_RISE)
    # The same share of the steps, however often a long run checks.
    patience = max(_LEAST_PATIENCE, steps // solver.interval * _LEAST_PATIENCE // adam.CHECKS)
    plan = Plan(
        steps, patience=patience, least_rise=_LEAST_RISE, by_held_rows=True, time_share=share
    )
    inputs = " on binned inputs" if graph.mixes else ""
    return Stepwise(
        f"{'-'.join(map(str, widths))} silu{inputs}, Adam", solver, plan, may_give_up=True
    )


def _adam_recipes(problem: Problem) -> Iterator[AdamRecipe]:
    suits_bins = 0 < len(problem.schema.smooth_features) <= _MOST_BINNED
    has_many_rows = problem.row_count >= _MANY_ROWS
    if suits_bins:
        yield _BINNED
    if has_many_rows or not suits_bins or not _suits_lm(problem):
        yield _PLAIN
    if has_many_rows:
        yield _WIDE


def thorough_families(problem: Problem, session: Session) -> Iterator[Candidate]:
    """Deeper networks for all targets. Bins catch sharp changes, and their absence smooth ones."""
    recipes = list(_adam_recipes(problem))
    for recipe in recipes:
        share = _LAST_TIME_SHARE if recipe is recipes[-1] else _TIME_SHARE
        yield _adam_family(problem, session, recipe, share)

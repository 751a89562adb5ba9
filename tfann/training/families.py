"""The kinds of network that `auto` tries. Only the table's size shapes them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tfann.network import Layer, Stack
from tfann.training.lm import Lm, LmNetwork
from tfann.training.loop import Plan, Solver
from tfann.training.named import adam_batch, adam_steps
from tfann.training.problem import WEIGHTS, Problem
from tfann.training.session import Session

_LM_ROWS, _LM_INPUTS, _LM_TARGETS = 3000, 30, 6
_MOST_BINNED = 100
_MANY_ROWS = 2500


@dataclass(frozen=True)
class Family:
    name: str
    solver: Solver
    plan: Plan
    outputs: tuple[int, ...]


@dataclass(frozen=True)
class AdamRecipe:
    width: int
    rate: float
    decay: float
    mixes: int  # learned values for each binned input; 0 for no bins
    length: float  # relative to the usual number of steps


_BINNED = AdamRecipe(64, rate=0.012, decay=0.02, mixes=8, length=1.2)
_PLAIN = AdamRecipe(64, rate=0.012, decay=0.15, mixes=0, length=0.7)
_WIDE = AdamRecipe(128, rate=0.006, decay=0.03, mixes=5, length=0.8)


def _projection(problem: Problem) -> Layer | None:
    """Onto the leading principal components, where there are too many inputs."""
    x = problem.data.x[problem.at_most(np.arange(len(problem.data)), 1000, 0)].astype(np.float64)
    if x.shape[1] <= _LM_INPUTS:
        return None
    center = x.mean(axis=0)
    _, sizes, axes = np.linalg.svd(x - center, full_matrices=False)
    kernel = axes[:_LM_INPUTS].T * np.sqrt(len(x)) / max(sizes[:3].mean(), 1e-9)
    return Layer(kernel, -center @ kernel, "linear")


def _lm_family(
    problem: Problem, output: int, widths: tuple[int, ...], activation: str, steps: int
) -> Family:
    projection = _projection(problem)
    inputs = len(projection.bias) if projection else problem.data.x.shape[1]
    stack = Stack((inputs, *widths, 1), (activation,) * len(widths) + ("linear",))

    def start(fold: int) -> np.ndarray:
        weights = problem.random(WEIGHTS, fold, stack.size, steps).normal(size=stack.size)
        layers = stack.layers(weights)
        for layer in layers:
            layer.kernel[:] /= np.sqrt(len(layer.kernel))
            layer.bias[:] *= 0.5
        layers[-1].kernel[:] *= 0.1
        layers[-1].bias[:] = 0
        return np.append(weights, np.zeros(inputs))

    name = f"{'-'.join(map(str, widths))} {activation}, Bayesian Levenberg-Marquardt"
    if problem.schema.output_count > 1:
        name += f", for {problem.schema.targets[output].name}"
        y = np.where(np.arange(problem.schema.output_count) == output, problem.data.y, np.nan)
        problem = replace(problem, data=replace(problem.data, y=y))
    network = LmNetwork(stack, start, (output,), has_skip=True, projection=projection)
    solver = Lm(problem, network, is_bayesian=True, interval=10, most_rows=_LM_ROWS)
    plan = Plan(steps, patience=2, least_gain=0.01, by_held_rows=True, time_share=0.3)
    return Family(name, solver, plan, (output,))


def _suits_lm(problem: Problem) -> bool:
    return problem.objective.loss == "squared" and problem.schema.output_count <= _LM_TARGETS


def quick_families(problem: Problem) -> Iterator[Family]:
    """Small networks for one target each. They win on smooth laws and little noise."""
    for output in range(problem.schema.output_count if _suits_lm(problem) else 0):
        yield _lm_family(problem, output, (16,), "softplus", 60)
        yield _lm_family(problem, output, (12, 12), "tanh", 100)


def _adam_family(problem: Problem, session: Session, recipe: AdamRecipe, share: float) -> Family:
    from tfann.training.adam import Adam
    from tfann.training.binned import BinnedBody
    from tfann.training.descent import Descent

    rows, widths = problem.row_count, (recipe.width,) * 3
    mixes = recipe.mixes if len(problem.schema.smooth_features) <= _MOST_BINNED else 0
    body = BinnedBody(problem, widths, int(np.clip(rows // 12, 16, 96)) if mixes else 24, mixes)
    batch = min(adam_batch(rows), max(rows * 3 // 4, 1))
    steps = int(recipe.length * adam_steps(rows, max(batch, 128)))
    rule = Adam(recipe.rate, steps, recipe.decay, averaging=0.99)
    solver = Descent(problem, session, body, rule, batch, 0.0, 5 * steps, -(-steps // 32))
    solver.worst_rise = 2.0  # its checks glance at a few rows, and so are noisy
    name = f"{'-'.join(map(str, widths))} silu{' on binned inputs' * bool(body.mixes)}, Adam"
    # As many steps as four checks of a run with 32, however often a long run checks.
    patience = max(4, steps // solver.interval // 8)
    plan = Plan(steps, patience=patience, least_rise=0.03, by_held_rows=True, time_share=share)
    return Family(name, solver, plan, tuple(range(problem.schema.output_count)))


def thorough_families(problem: Problem, session: Session) -> Iterator[Family]:
    """Deeper networks for all targets. Bins catch sharp changes, and their absence smooth ones."""
    has_many_rows = problem.row_count >= _MANY_ROWS
    recipes = [_BINNED] if 0 < len(problem.schema.smooth_features) <= _MOST_BINNED else []
    recipes += [_PLAIN] * (has_many_rows or not recipes or not _suits_lm(problem))
    recipes += [_WIDE] * has_many_rows
    for recipe in recipes:
        if not session.is_late:
            yield _adam_family(problem, session, recipe, 0.8 if recipe == recipes[-1] else 0.6)


def follow_up_families(problem: Problem, quick_shares: np.ndarray) -> Iterator[Family]:
    """Worth their time only for the targets on which the quick families lead."""
    for output in np.flatnonzero(quick_shares > 0.6):
        yield _lm_family(problem, int(output), (12, 12), "silu", 150)

"""The kinds of network that `auto` tries."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tfann.network import Layer, Stack
from tfann.training.lm import Lm, LmNetwork
from tfann.training.loop import Plan, Solver
from tfann.training.named import adam_batch, adam_steps
from tfann.training.problem import WEIGHTS, Problem
from tfann.training.session import Session

_LM_ROWS, _LM_INPUTS = 4000, 30
_MOST_BINNED = 100
_MOST_SEPARATE_TARGETS = 4


@dataclass(frozen=True)
class Family:
    name: str
    solver: Solver
    plan: Plan
    outputs: tuple[int, ...]


def _projection(problem: Problem) -> Layer | None:
    """Onto the leading principal components, where there are too many inputs."""
    x = problem.data.x[problem.at_most(np.arange(len(problem.data)), 1000, 0)].astype(np.float64)
    if x.shape[1] <= _LM_INPUTS:
        return None
    center = x.mean(axis=0)
    _, sizes, axes = np.linalg.svd(x - center, full_matrices=False)
    kernel = axes[:_LM_INPUTS].T * np.sqrt(len(x)) / max(sizes[:3].mean(), 1e-9)
    return Layer(kernel, -center @ kernel, "linear")


def lm_family(
    problem: Problem,
    widths: tuple[int, ...],
    outputs: tuple[int, ...],
    activation: str = "tanh",
    steps: int = 80,
    gain: float = 1.0,
    bias: float = 0.5,
) -> Family:
    projection = _projection(problem)
    inputs = len(projection.bias) if projection else problem.data.x.shape[1]
    stack = Stack((inputs, *widths, len(outputs)), (activation,) * len(widths) + ("linear",))

    def start(fold: int) -> np.ndarray:
        weights = problem.random(WEIGHTS, fold, stack.size).normal(size=stack.size)
        layers = stack.layers(weights)
        for layer in layers:
            layer.kernel[:] *= gain / np.sqrt(len(layer.kernel))
            layer.bias[:] *= bias
        layers[-1].kernel[:] *= 0.1
        layers[-1].bias[:] = 0
        return np.append(weights, np.zeros(inputs * len(outputs)))

    name = f"{'-'.join(map(str, widths))} {activation}, Bayesian Levenberg-Marquardt"
    if len(outputs) < problem.schema.output_count:
        name += f", for {problem.schema.targets[outputs[0]].name}"
        own = np.isin(np.arange(problem.schema.output_count), outputs)
        problem = replace(
            problem, data=replace(problem.data, y=np.where(own, problem.data.y, np.nan))
        )
    network = LmNetwork(stack, start, outputs, has_skip=True, projection=projection)
    solver = Lm(problem, network, True, interval=10, most_rows=_LM_ROWS // len(outputs))
    return Family(name, solver, Plan(steps, patience=2, by_held_rows=True), outputs)


def adam_family(
    problem: Problem,
    session: Session,
    widths=(128, 128, 128),
    bins=48,
    mixes=5,
    rate=0.006,
    decay=0.02,
    dropout=0.05,
    steps=None,
    batch=None,
    averaging=0.99,
) -> Family:
    from tfann.training.adam import Adam
    from tfann.training.bodies import BinnedBody
    from tfann.training.descent import Descent

    if len(problem.schema.smooth_features) > _MOST_BINNED:
        bins, mixes = 16, 0
    batch = batch or min(adam_batch(problem.row_count), max(problem.row_count * 3 // 4, 1))
    steps = steps or adam_steps(problem.row_count, max(batch, 128))
    body, rule = BinnedBody(problem, widths, bins, mixes), Adam(rate, steps, decay, averaging)
    solver = Descent(problem, session, body, rule, batch, dropout, 5 * steps, -(-steps // 32))
    solver.worst_rise = 2.0
    name = f"{'-'.join(map(str, widths))} silu{' on binned inputs' * bool(body.mixes)}, Adam"
    outputs = tuple(range(problem.schema.output_count))
    return Family(name, solver, Plan(steps, patience=4, by_held_rows=True), outputs)


def quick_families(problem: Problem) -> Iterator[Family]:
    config, count = problem.config, problem.schema.output_count
    if config.classifies or config.loss != "squared" or count > _MOST_SEPARATE_TARGETS:
        return
    for output in range(count):
        for widths in ((16,), (12, 12)):
            yield lm_family(problem, widths, (output,))


def thorough_families(problem: Problem, session: Session) -> Iterator[tuple[Family, float]]:
    """Each with the share of the remaining time that it may take."""
    yield adam_family(problem, session), 1.0

"""A small network for what a formula leaves. It levels off outside the data."""

import math
from dataclasses import replace

import numpy as np

from tfann.auto import families
from tfann.auto.contest import Contest, open_contest
from tfann.auto.teachers import Teachers
from tfann.model.network import Layer, Member, Network
from tfann.training.candidate import Selection
from tfann.training.problem import Problem
from tfann.training.session import Session

_CLEARLY, _EVIDENCE = 0.95, 4  # a ratio of errors, and a gain in log likelihood
_AVERAGED_ROWS = 100


def _levelled(member: Member, x: np.ndarray) -> Member:
    """Behind a layer that clips each feature to its range in x, as the difference of two ramps."""
    (first, *later), low, high = member.layers, x.min(axis=0), x.max(axis=0)
    ramps = Layer(np.tile(np.eye(len(low)), 2), -np.append(low, high).astype(float), "relu")
    kernel, bias = np.vstack([first.kernel, -first.kernel]), first.bias + low @ first.kernel
    return Member((ramps, Layer(kernel, bias, first.activation), *later))


def _leftover(problem: Problem, misses: np.ndarray, gains: np.ndarray) -> tuple[Problem, float]:
    """The problem of learning misses / gains with the same loss, and the unit of its target."""
    weights = problem.data.weight * gains**2
    y = np.divide(misses, gains, out=np.zeros_like(misses), where=gains != 0)
    unit = float(np.sqrt(np.average(y**2, weights=weights))) or 1.0
    target = replace(problem.schema.targets[0], log=False, center=0.0, scale=1.0)
    data = replace(problem.data, truth=y[:, None] / unit, y=y[:, None] / unit)
    data = replace(data, weight=weights / weights.mean())
    return replace(problem, schema=replace(problem.schema, targets=(target,)), data=data), unit


def _contest(problem: Problem, folds: list[int], session: Session) -> Contest:
    """`auto`'s families that are smooth, and need no Keras."""
    contest = open_contest(problem, folds, 1, session)
    for family in (families.small_networks, families.smooth_processes):
        contest.enter(family(contest, session), session)
    return contest


def correction(alone: Selection, session: Session) -> Selection | None:
    """The best, added or as a share of the formula's value, if it clearly lowers the error."""
    problem, law, held = alone.problem, alone.network.law, alone.held
    assert law and held
    target, choices = law.target, []
    fitted = np.nan_to_num(alone.network(problem.data.x, problem.data.values))
    held = replace(held, outputs=np.where(np.isnan(held.outputs), fitted[held.rows], held.outputs))
    for is_relative in (False,) if target.log else (False, True):
        gains = fitted * target.scale + target.center if is_relative else np.ones_like(fitted)
        leftover, unit = _leftover(problem, (problem.y - fitted)[:, 0], gains[:, 0])
        contest = _contest(leftover, np.unique(held.folds).tolist(), session)
        outputs = held.outputs + contest.honest_outputs().outputs * unit * gains[held.rows]
        choices.append((replace(held, outputs=outputs), contest, unit, is_relative))
    best, contest, unit, is_relative = min(choices, key=lambda c: c[0].mean_squares(problem)[0])
    ratio = min(_CLEARLY, math.exp(-_EVIDENCE / len(fitted)))
    if not best.mean_squares(problem)[0] < ratio**2 * held.mean_squares(problem)[0]:
        return None
    blend = Teachers(contest, session.stages(*session.stage)).network(contest.shares())
    members = tuple(_levelled(member, problem.data.x) for member in blend.members)
    network = Network(members, blend.shares * unit, replace(law, is_relative=is_relative))
    return replace(alone, network=network, held=best)


def without_other_inputs(corrected: Selection) -> np.ndarray:
    """(N,): each row's target, had the inputs that the formula lacks been at their average."""
    problem, network = corrected.problem, corrected.network
    assert network.law
    values, read = problem.data.values, [feature.input for feature in network.law.terms.features]
    is_read = np.isin(range(values.shape[1]), read)
    mixed = (np.where(is_read, values, row) for row in values[problem.sample(_AVERAGED_ROWS)])
    average = np.mean([network(problem.schema.encode(rows), rows) for rows in mixed], axis=0)
    return problem.schema.decode(problem.y - network(problem.data.x, values) + average)[:, 0]

"""Inputs that meet a goal, by a fitted model."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tfann.design.answers import Answers
from tfann.design.conflict import conflict
from tfann.design.goal import Goal
from tfann.design.problem import QUICK, Problem
from tfann.design.search import Found
from tfann.design.tradeoff import pareto_front
from tfann.errors import TfannError
from tfann.model.fitted import Fitted
from tfann.notes import note
from tfann.schema.given import whole
from tfann.store.guard import Guard
from tfann.tables.write import names_a_picture, own_block, write_file
from tfann.text import counted, listed, shown

MOST_ANSWERS = 200
_APART = 0.08  # of a range: answers that are closer in every input count as one
_NEARLY_AS_GOOD = 0.5  # deviations of the cost
_TRIES = 3  # for each further answer


@dataclass(frozen=True)
class Solution:
    answers: Answers  # the best first; the closest if there is a conflict
    conflict: list[str]  # the parts of the goal that cannot hold together

    def write(self, path: Path, guard: Guard) -> None:
        with guard.replacing(path) as draft:
            if names_a_picture(path):
                from tfann.design.front_figure import front_figure

                front_figure(self.answers).write(draft)
            else:
                write_file([own_block(self.answers.beside(self.answers.inputs()))], draft)


def check_output(path: Path, is_tradeoff: bool) -> None:
    if names_a_picture(path) and not is_tradeoff:
        raise TfannError(
            f"A figure such as {path} is for --tradeoff. Write answers to a .csv file."
        )


def _check(fitted: Fitted, goal: Goal, count: int, is_tradeoff: bool) -> None:
    if not goal.aims and not goal.requirements:
        name = fitted.schema.output_names()[0]
        raise TfannError(f"Say what to aim for, as in --want {name}=1, --maximize or --require.")
    least = 2 if is_tradeoff else 1
    if not least <= whole(count, "number of answers") <= MOST_ANSWERS:
        raise TfannError(f"The number of answers is {count}; ask for {least} to {MOST_ANSWERS}.")
    if is_tradeoff and len(goal.aims) < 2:
        raise TfannError("A trade-off needs two aims or more. Add a --maximize or a --minimize.")


def _attempt(fitted: Fitted, goal: Goal, is_quick: bool = False) -> tuple[Problem, Found]:
    """Whole numbers are a preference: a temperature may only happen to have been set to them."""
    problem = Problem(fitted, goal)
    found = problem.best(QUICK) if is_quick else problem.best()
    if found.is_met or not problem.space.is_whole.any():
        return problem, found
    loose = Problem(fitted, goal, most_whole=-1)
    other = loose.best(QUICK) if is_quick else loose.best()
    return (loose, other) if other.is_met else (problem, found)


def _differing(problem: Problem, found: Found, count: int) -> np.ndarray:
    """The best, and others that are nearly as good. With no aim, more can be looked for."""
    space, measures, chosen = problem.space, found.measures, [found.values[0]]

    def is_new(values: np.ndarray) -> bool:
        moves = space.shares(np.array(chosen)) - space.shares(values[None])
        return bool(np.abs(moves).max(axis=1).min() > _APART)

    is_good = measures.are_met & (measures.cost < measures.cost[0] + _NEARLY_AS_GOOD)
    is_exact = np.abs(measures.gaps).sum(axis=1) <= np.abs(measures.gaps[0]).sum() + 1e-5
    for values in found.values[is_good & is_exact]:
        if len(chosen) < count and is_new(values):
            chosen.append(values)
    search, tries, others = problem.search(), count * _TRIES, found.values
    if not problem.goal.aims:
        draws = problem.draws.swapaxes(0, 1).reshape(-1, len(space.columns))
        others = space.repaired(space.values(draws[: _TRIES * tries]))
    for start in others:
        if len(chosen) == count or not tries:
            break
        if is_new(start):
            tries, own = tries - 1, search.ranked(search.polished(start)[None])
            is_close = measures.cost[0] <= own.measures.cost[0] < measures.cost[0] + _NEARLY_AS_GOOD
            if own.is_met and is_close and is_new(own.values[0]):
                chosen.append(own.values[0])
    return np.vstack(
        [chosen[0], *search.ranked(np.array(chosen[1:])).values] if chosen[1:] else chosen
    )


def _refuse_if_void(problem: Problem, found: Found) -> None:
    """Not even a closest answer may break a tie, or be where a formula has no value."""
    best = found.values[:1]
    outputs = problem.fitted.predict(best)
    for formula in problem.goal.formulas:
        if np.isnan(formula(best, outputs)[0]):
            raise TfannError(
                f"{shown(formula.text)} has no value anywhere in the search, as a division by 0 "
                "or the logarithm of 0 has none. Correct it, or the fixed values."
            )
    problem.space.refuse_broken_ties(best, problem.goal)


def _note_reach(problem: Problem, answers: Answers) -> None:
    schema, space = answers.schema, problem.space
    is_outside = ((answers.values < schema.ranges[0]) | (answers.values > schema.ranges[1])).any(
        axis=0
    )
    if names := [column.name for column, own in zip(schema.inputs, is_outside, strict=True) if own]:
        note(f"The answers leave the training range of {listed(names)}: the model extrapolates.")
    elif problem.goal.extrapolates and (problem.nearness.distances(answers.values) > 1).any():
        note("The answers combine inputs as no training row did: the model extrapolates.")
    if 1 < problem.radius < np.inf:
        note("The fixed values and bounds are far from any training row, and so are the answers.")
    for limit in problem.goal.limits:
        column, ends = (
            schema.inputs[limit.input],
            (space.lows[limit.input], space.highs[limit.input]),
        )
        if (
            not column.levels
            and not space.is_beyond[limit.input]
            and (limit.values[0] < column.low or limit.values[1] > column.high)
        ):
            note(
                f"{shown(column.name)} was searched from {' to '.join(map(column.show, ends))}, "
                "as far as the data goes. --extrapolate goes further."
            )
    for target, own in zip(schema.targets, answers.outputs.T, strict=False):
        if np.isin(own, [target.floor, target.ceiling]).any():
            note(f"{shown(target.name)} is clipped at its limit, which other inputs may reach too.")


def _answers(fitted: Fitted, goal: Goal, values: np.ndarray, level: float | None) -> Answers:
    try:
        return Answers(fitted.schema, goal, values, fitted.predict(values, level), level)
    except TfannError as error:
        if level is None or not 0 < level < 1:
            raise
        if not fitted.schema.classes:
            note(f"The answers have no intervals. {error}")
    return Answers(fitted.schema, goal, values, fitted.predict(values), None)


def solve(
    fitted: Fitted, goal: Goal, count: int, is_tradeoff: bool, level: float | None
) -> Solution:
    _check(fitted, goal, count, is_tradeoff)
    problem, found = _attempt(fitted, goal)
    if not found.is_met and goal.aims:  # the aims may have drawn the search away
        _, plain = _attempt(fitted, replace(goal, aims=()))
        found = problem.search(seeds=plain.values).run()
    _refuse_if_void(problem, found)
    values, clashing = found.values[:1], []
    if not found.is_met:
        parts = conflict(goal, lambda own: _attempt(fitted, own, is_quick=True)[1].is_met)
        clashing = [part.text for part in parts or goal.requirements]
    elif not is_tradeoff:
        values = _differing(problem, found, count)
    elif len(values := pareto_front(problem, found, count)) < count:
        note(
            f"The front has only {counted(len(values), 'distinct point')}: the aims hardly "
            "conflict, or the inputs have few settings."
        )
    answers = _answers(fitted, goal, values, level)
    _note_reach(problem, answers)
    return Solution(answers, clashing)

"""Inputs that meet a goal, by a fitted model."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tfann.design.alternatives import alternatives
from tfann.design.answers import Answers
from tfann.design.conflict import conflict
from tfann.design.goal import Goal
from tfann.design.problem import QUICK, THOROUGH, Problem
from tfann.design.search import Effort, Found
from tfann.design.tradeoff import pareto_front
from tfann.errors import TfannError
from tfann.model.fitted import Fitted
from tfann.model.pairings import Pairings
from tfann.notes import note
from tfann.schema.given import whole
from tfann.store.guard import Guard
from tfann.tables.write import names_a_picture, write_file
from tfann.text import counted, listed, shown

MOST_ANSWERS = 200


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
                write_file([self.answers.block(self.answers.inputs())], draft)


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


def _attempt(fitted: Fitted, goal: Goal, effort: Effort = THOROUGH) -> tuple[Problem, Found]:
    """Whole numbers are a preference: a temperature may only happen to have been set to them."""
    problem = Problem(fitted, goal)
    found = problem.best(effort)
    if found.is_met or not problem.space.is_whole.any():
        return problem, found
    loose = Problem(fitted, goal, most_whole=-1)
    other = loose.best(effort)
    return (loose, other) if other.is_met else (problem, found)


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
    is_outside = (answers.values < schema.ranges[0]) | (answers.values > schema.ranges[1])
    if names := [schema.inputs[index].name for index in np.flatnonzero(is_outside.any(axis=0))]:
        note(f"The answers leave the training range of {listed(names)}: the model extrapolates.")
    elif problem.goal.extrapolates and (problem.nearness.distances(answers.values) > 1).any():
        note("The answers combine inputs as no training row did: the model extrapolates.")
    if 1 < problem.radius < np.inf:
        note("The fixed values and bounds are far from any training row, and so are the answers.")
    for limit in problem.goal.limits:
        index, column = limit.input, schema.inputs[limit.input]
        asks_more = limit.values.min() < column.low or limit.values.max() > column.high
        if asks_more and not (column.levels or space.is_beyond[index]):
            ends = f"{column.show(space.lows[index])} to {column.show(space.highs[index])}"
            note(
                f"{shown(column.name)} was searched from {ends}, as far as the data goes. "
                "--extrapolate goes further."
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
        plain, closest = _attempt(fitted, replace(goal, aims=()))
        if problem.space.is_whole.any() and not plain.space.is_whole.any():
            problem = Problem(fitted, goal, most_whole=-1)
        search = problem.search(seeds=closest.values)
        again = search.run().values if closest.is_met else found.values
        found = search.ranked(np.vstack([closest.values[:1], again]))
    _refuse_if_void(problem, found)
    values, clashing = found.values[:1], []
    if not found.is_met:
        parts = conflict(goal, lambda own: _attempt(fitted, own, QUICK)[1].is_met)
        clashing = [part.text for part in parts or goal.requirements]
    elif not is_tradeoff:
        values = alternatives(problem, found, count)
    elif len(values := pareto_front(problem, found, count)) < count:
        note(
            f"The front has only {counted(len(values), 'distinct point')}: the aims hardly "
            "conflict, or the inputs have few settings."
        )
    answers = _answers(fitted, goal, values, level)
    _note_reach(problem, answers)
    Pairings(fitted.pairings).note_broken(fitted.schema.inputs, values, "answer")
    return Solution(answers, clashing)

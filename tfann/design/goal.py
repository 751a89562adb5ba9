"""What `solve` or `suggest` is asked for, checked against the columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tfann.errors import TfannError
from tfann.schema.encoding import Column, Kind, Schema
from tfann.schema.formula import Comparison, Formula, constant, parse, parse_comparisons
from tfann.schema.given import (
    by_input,
    is_range,
    position,
    read_range,
    read_value,
    read_values,
    texts_of,
)
from tfann.text import shown

_MOST_CAUTIOUS = 8  # outputs in one requirement, since each doubles the ends to try


@dataclass(frozen=True)
class Wish:
    """A goal as the user gives it."""

    want: Mapping[str, Any] = field(default_factory=dict)
    maximize: Sequence[str] = ()
    minimize: Sequence[str] = ()
    require: Sequence[str] = ()
    fix: Mapping[str, Any] = field(default_factory=dict)
    bounds: Mapping[str, Any] = field(default_factory=dict)
    confidence: float | None = None

    @staticmethod
    def of(confidence: Any, **given: Any) -> "Wish":
        """One text stands for a list of one, and None for nothing."""
        for key, own in given.items():
            if key in ("want", "fix", "bounds"):
                given[key] = {} if own is None else own
                if not hasattr(given[key], "items"):
                    raise TfannError(
                        f"`{key}` is {shown(own)}; expected a dict of names and values."
                    )
            else:
                given[key] = texts_of(own, key)
        if confidence is not None and not (isinstance(confidence, float) and 0 < confidence < 1):
            raise TfannError(
                f"The confidence is {shown(confidence)}; expected a share such as 0.9."
            )
        return Wish(**given, confidence=confidence)


@dataclass(frozen=True)
class Aim:
    formula: Formula
    sign: float  # 1 to minimise, -1 to maximise


@dataclass(frozen=True)
class Requirement:
    text: str
    comparisons: tuple[Comparison, ...]

    @property
    def formulas(self) -> list[Formula]:
        return [side for own in self.comparisons for side in (own.left, own.right)]

    @property
    def columns(self) -> set[int]:
        return {index for formula in self.formulas for index in formula.columns}


@dataclass(frozen=True)
class Limit:
    """A bound, or a fixed value."""

    text: str
    input: int
    values: np.ndarray  # rising: low and high, or all that are allowed
    is_range: bool

    def allows(self, value: float) -> bool:
        return self.values[0] <= value <= self.values[1] if self.is_range else value in self.values


@dataclass(frozen=True)
class Goal:
    aims: tuple[Aim, ...]
    requirements: tuple[Requirement, ...]
    limits: tuple[Limit, ...]
    confidence: float | None
    extrapolates: bool
    doubts_limits: bool  # the targets' limits were guessed, so no requirement may rest on them

    @property
    def columns(self) -> set[int]:
        aimed = {index for aim in self.aims for index in aim.formula.columns}
        return aimed.union(*(own.columns for own in self.requirements))

    def on_inputs(self, count: int) -> "Goal":
        """With only the requirements that name none but the `count` inputs."""
        certain = (own for own in self.requirements if max(own.columns, default=0) < count)
        return replace(self, requirements=tuple(certain))

    @property
    def formulas(self) -> list[Formula]:
        """Those that are worth showing beside the inputs and outputs."""
        found = [aim.formula for aim in self.aims]
        found += [formula for own in self.requirements for formula in own.formulas]
        return list({f.text: f for f in found if f.columns and f.sole is None}.values())


def read_limits(columns: Sequence[Column], wish: Wish) -> tuple[Limit, ...]:
    found = {}
    for index, given in by_input(wish.bounds, columns).items():
        column = columns[index]
        spans = not column.levels and is_range(given)
        values = (
            np.array(read_range(column, given)) if spans else np.unique(read_values(column, given))
        )
        text = (" to " if spans else " or ").join(map(column.show, values))
        found[index] = Limit(f"{column.name} = {text}", index, values, spans)
    for index, given in by_input(wish.fix, columns).items():
        column, value = columns[index], read_value(columns[index], given)
        if index in found and not found[index].allows(value):
            raise TfannError(f"{shown(column.name)} is fixed outside its bounds. Keep one of them.")
        found[index] = Limit(
            f"{column.name} = {column.show(value)}", index, np.array([value]), False
        )
    return tuple(found.values())


def _wanted(schema: Schema, want: Mapping[str, Any]) -> list[Requirement]:
    outputs, found = schema.output_names(), []
    for name, given in want.items():
        output = position(name, outputs, "output")
        left = Formula(outputs[output], (len(schema.inputs) + output,))
        right = constant(read_value(Column(name, Kind.NUMBER, high=1.0), given))
        found.append(Requirement(f"{left.text} == {right.text}", (Comparison(left, "==", right),)))
    return found


def _check_confidence(goal: Goal, inputs: int) -> None:
    counts = [
        sum(index >= inputs for index in own.columns)
        for own in goal.requirements
        if own.comparisons[0].sign != "=="
    ]
    if not 0 < max(counts, default=0) <= _MOST_CAUTIOUS:
        raise TfannError(
            'A confidence is for requirements such as "strength >= 45", each with one to '
            f"{_MOST_CAUTIOUS} outputs. Give one with --require, or leave the confidence out."
        )


def read_goal(schema: Schema, wish: Wish, extrapolates: bool, doubts_limits: bool = False) -> Goal:
    columns = [*schema.inputs, *(Column(name, Kind.NUMBER) for name in schema.output_names())]
    aims = [Aim(parse(text, columns), -1.0) for text in wish.maximize]
    aims += [Aim(parse(text, columns), 1.0) for text in wish.minimize]
    wanted = _wanted(schema, wish.want)
    aimed = [aim.formula for aim in aims] + [own.formulas[0] for own in wanted]
    for place, formula in enumerate(aimed):
        if not formula.columns:
            raise TfannError(f"The aim {shown(formula.text)} names no column. Name one.")
        if formula.sole is not None and formula.sole in [own.sole for own in aimed[:place]]:
            raise TfannError(
                f"{shown(formula.text)} is given two aims. Keep one of --want, --maximize and "
                "--minimize."
            )
    required = [Requirement(t.strip(), tuple(parse_comparisons(t, columns))) for t in wish.require]
    limits = read_limits(schema.inputs, wish)
    goal = Goal(
        tuple(aims), (*wanted, *required), limits, wish.confidence, extrapolates, doubts_limits
    )
    if goal.confidence is not None:
        _check_confidence(goal, len(schema.inputs))
    return goal

"""The next experiments. Each is chosen as if those before it were under way."""

from dataclasses import replace
from functools import partial

import numpy as np

from tfann.auto.kernel import squared_distances
from tfann.design.answers import Answers
from tfann.design.conflict import conflict, conflict_text
from tfann.design.goal import Goal
from tfann.design.judge import Judge
from tfann.design.measures import Measure, Measures
from tfann.design.promise import Promise
from tfann.design.search import Effort, Found, Search
from tfann.design.space import Space
from tfann.design.surrogate import MOST_ROWS, Surrogate
from tfann.design.trials import Trials
from tfann.design.vetting import vetted
from tfann.errors import TfannError
from tfann.model.pairings import Pairings, find_pairings
from tfann.model.tie_search import find_ties
from tfann.model.ties import Tie
from tfann.notes import note
from tfann.schema.encoding import Schema
from tfann.schema.folds import row_hashes
from tfann.text import counted, listed, shown

_EFFORT = Effort(size=16, stages=((4, 10), (2, 10)), polishes=1, steps=15)
_ISLANDS, _DRAWS = 4, 128
_NEARBY = 0.2  # of a range: how far the draws around the best runs scatter
# The least distances, in ranges: from a run that was made, one that is to come, one that failed.
_FROM_MADE, _FROM_PLANNED, _FROM_FAILED = 0.005, 0.03, 0.1
_LEAST_SUCCESS = 0.7  # of the chance that the runs which worked had
_DIGITS, _ROUNDINGS = (3, 4, 6), 24  # of a range: the fewest with which a run meets the goal
_LEAST_COUNT, _FEW_STEPS = 3, 10
_TAMED = 10  # promise that is so far below the best counts in logarithm


def _explored(schema: Schema, goal: Goal) -> Schema:
    """Bounds with a fraction, or narrow ones for a constant, ask for more than whole numbers."""
    inputs = list(schema.inputs)
    for limit in goal.limits:
        column = inputs[limit.input]
        is_untried = column.low == column.high and np.ptp(limit.values) < _LEAST_COUNT
        if is_untried or (limit.values % 1).any():
            inputs[limit.input] = replace(column, is_whole=False)
    return replace(schema, inputs=tuple(inputs))


def _ties(schema: Schema, made: np.ndarray, goal: Goal) -> list[Tie]:
    """Two settings that were only stepped together come apart if each is given bounds."""
    limited = {limit.input for limit in goal.limits}
    ties = find_ties(schema.inputs, made)
    return [t for t in ties if t.is_sum or len(t.inputs) > 2 or not limited.issuperset(t.inputs)]


def _count(run: np.ndarray, runs: np.ndarray) -> int:
    return int((runs == run).all(axis=1).sum())


class _Planner:
    def __init__(self, trials: Trials, goal: Goal, most_whole: float) -> None:
        problem, self._rng = trials.problem, np.random.default_rng(trials.problem.seed)
        self.goal, self.schema, self.made = goal, problem.schema, problem.data.values
        count = len(self.schema.inputs)
        # With no aim, it goes where it knows least of any result.
        self._used = (
            [index - count for index in goal.columns if index >= count] if goal.aims else None
        )
        self.of_inputs = goal.on_inputs(count)  # which need no experiment
        self.ties = _ties(self.schema, self.made, goal)
        self.pairings = find_pairings(self.schema.inputs, self.made)
        self._space_of = partial(
            Space, _explored(self.schema, goal), self.ties, self.pairings, most_whole=most_whole
        )
        self.space = space = self._space_of(goal)
        reach = space.values(space.anywhere(_DRAWS, self._rng))
        fit = partial(Surrogate, reach=np.vstack([reach, space.lows, space.highs]))
        self.surrogate, hits = vetted(trials, goal, fit)
        self._hits = [
            own
            for own in np.unique(self.made[hits], axis=0)
            if _count(own, np.vstack([self.made, trials.under_way])) == 1
        ]
        self.schema, self._success = self.surrogate.schema, None
        if len(trials.failed):
            worked = self.made[~np.isin(row_hashes(self.made), row_hashes(trials.failed))]
            self._success = self.surrogate.success(
                (worked if len(worked) else self.made)[-MOST_ROWS:], trials.failed
            )
        self.made, self.planned, self._failed = (
            runs[np.isfinite(runs).all(axis=1)][-MOST_ROWS:]
            for runs in (self.made, trials.under_way, trials.failed)
        )
        self.surrogate.expect(np.vstack([trials.under_way, self._failed]))
        usual = np.vstack([self.made, space.repaired(reach)])
        self._usual = usual, self.outputs(usual)

    def outputs(self, values: np.ndarray) -> np.ndarray:
        return self.schema.decode(self.surrogate.moments(values, self._used)[0])

    def judge(self, goal: Goal) -> Judge:
        return Judge(goal, self.schema, *self._usual)

    def _room(self, values: np.ndarray) -> np.ndarray:
        found, shares = [], self.space.shares(values)
        for others, least in (
            (self.made, _FROM_MADE),
            (self.planned, _FROM_PLANNED),
            (self._failed, _FROM_FAILED),
        ):
            squares = squared_distances(shares, self.space.shares(others), float)
            found.append(np.sqrt(squares.min(axis=1, initial=1.0)) / least - 1)
        if self._success:
            found.append(self._success(values) - _LEAST_SUCCESS)
        return np.column_stack([*found, self.space.room(values)])

    def measure(self, judge: Judge, promise: Promise | None) -> Measure:
        """Without a promise, it only says whether the requirements hold as expected."""

        def measured(values: np.ndarray) -> Measures:
            moments, level = self.surrogate.moments(values, self._used), self.goal.confidence
            outputs = self.schema.decode(moments[0])
            ends = self.surrogate.ends(moments, level) if level else None
            cost = -promise(values, moments) if promise else np.zeros(len(values))
            return Measures(
                np.arcsinh(cost / _TAMED),
                judge.slacks(values, outputs, ends),
                judge.gaps(values, outputs),
                self._room(values) if promise else self.space.room(values),
                self.space.ties.gaps(values),
            )

        return measured

    def _draws(self, leaders: np.ndarray) -> np.ndarray:
        """Half of the islands start around the `leaders`, and the others anywhere."""
        space, rng = self.space, self._rng
        draws = space.anywhere(_ISLANDS * _DRAWS, rng).reshape(_ISLANDS, _DRAWS, -1)
        for island, leader in zip(draws[::2], space.shares(leaders), strict=False):
            scatter = _NEARBY * rng.random((_DRAWS, 1)) * rng.normal(size=island.shape)
            island[:] = np.where(space.is_category, island, leader + scatter)
        return draws

    def feasible(self, goal: Goal) -> Found:
        space = self._space_of(goal)
        draws = space.anywhere(_ISLANDS * _DRAWS, self._rng).reshape(_ISLANDS, _DRAWS, -1)
        return Search(space, self.measure(self.judge(goal), None), _EFFORT, draws).run(False)

    def _standing(self, judge: Judge) -> tuple[np.ndarray, float]:
        """The runs that are made or planned, the best first; and the cost to beat."""
        runs = np.vstack([self.made, self.planned])
        costs = np.nan_to_num(judge.aims(runs, self.outputs(runs)).sum(axis=1), nan=np.inf)
        counts = (
            self.space.contains(runs)
            & (self.measure(judge, None)(runs).shortfall == 0)
            & np.isfinite(costs)
        )
        usual = judge.aims(*self._usual).sum(axis=1)
        worst = np.max(usual, where=np.isfinite(usual), initial=-np.inf)
        return runs[np.lexsort([costs, ~counts])], float(costs[counts].min(initial=worst))

    def repeats(self) -> list[np.ndarray]:
        """Of runs that were too good to believe, as far as the goal still allows them."""
        measure = self.measure(self.judge(self.of_inputs), None)
        runs = [run[None] for run in self._hits if self.space.contains(run[None])[0]]
        return [self._planned(run) for run in runs if measure(run).shortfall[0] == 0]

    def _planned(self, run: np.ndarray) -> np.ndarray:
        self.planned = np.vstack([self.planned, run])
        self.surrogate.expect(run)
        return run

    def next_run(self, binding: Goal) -> np.ndarray | None:
        """`binding` has the requirements that must hold as expected, and not only by chance."""
        leaders, to_beat = self._standing(self.judge(self.goal))
        doubtful = [own for own in self.goal.requirements if own not in self.of_inputs.requirements]
        chances = self.judge(replace(self.goal, requirements=tuple(doubtful)))
        measure = self.measure(self.judge(binding), Promise(self.surrogate, chances, to_beat))
        search = Search(self.space, measure, _EFFORT, self._draws(leaders))
        found = search.run()
        if not found.is_met:
            return None
        rounded = (search.ranked(self._rounded(found.values[:1], digits)) for digits in _DIGITS)
        return self._planned(next((own for own in rounded if own.is_met), found).values[:1])

    def _rounded(self, run: np.ndarray, digits: int) -> np.ndarray:
        """Several ways, since the nearest may just miss a requirement."""
        space = self.space
        nudges = self._rng.normal(size=(_ROUNDINGS, run.shape[1])) * 3 * 10.0**-digits
        nudges[0] = 0
        is_free = space.is_movable(run)[0]
        is_inside = is_free & (run > space.lows) & (run < space.highs)
        values = space.repaired(space.values(space.shares(run) + nudges * is_inside))
        values = np.where(is_free, values, run)
        return space.ties.rounded(values, (space.lows, space.highs), is_free, digits)


def _check(trials: Trials, goal: Goal) -> None:
    schema = trials.problem.schema
    if goal.aims and max(goal.columns) < len(schema.inputs):
        raise TfannError(
            "The goal names only settings, so no experiment is needed. The results are taken to be "
            f"{listed(map(shown, schema.output_names()))}; --target names each one."
        )
    for target in (target for target in schema.targets if target.low == target.high):
        note(f"{shown(target.name)} has had only one value, so what is expected of it is a guess.")
    if len(trials.problem.data) > MOST_ROWS:
        note(f"The suggestions rest on a sample of {MOST_ROWS:,} rows.")


def _planner(trials: Trials, goal: Goal) -> _Planner:
    """One that keeps whole numbers whole, if the goal allows."""
    for most_whole in (np.inf, -1):
        planner = _Planner(trials, goal, most_whole)
        if (found := planner.feasible(planner.of_inputs)).is_met:
            return planner
    planner.space.refuse_broken_ties(found.values[:1], goal)
    parts = conflict(planner.of_inputs, lambda own: planner.feasible(own).is_met)
    raise TfannError(
        f"{conflict_text([part.text for part in parts or goal.requirements])} within the ranges. "
        "Change one, or widen a range with --bounds."
    )


def _note_habits(planner: _Planner) -> None:
    """What the new runs take over from the table."""
    schema, space = planner.schema, planner.space
    if logs := [shown(column.name) for column in (*schema.inputs, *schema.targets) if column.log]:
        note(f"In logarithm: {listed(logs)}.")
    for tie in planner.ties:
        note(f"As in the runs so far, {tie.text(schema.inputs)}.")
    if texts := [pairing.text(schema.inputs) for pairing in space.kept.pairings]:
        note(
            f"So far, {listed(texts, 3)}. "
            "New runs keep to that, unless --fix or --bounds rule it out."
        )
    is_coarse = space.is_whole & (space.highs - space.lows <= _FEW_STEPS)
    if names := [
        shown(schema.inputs[own.input].name) for own in planner.goal.limits if is_coarse[own.input]
    ]:
        note(
            f"Kept to whole numbers, as so far: {listed(names)}. "
            "A bound with a fraction, as in 1:4.99, allows any."
        )


def suggest(trials: Trials, goal: Goal, count: int, level: float) -> Answers:
    _check(trials, goal)
    planner = _planner(trials, goal)
    schema, of_inputs = planner.schema, planner.of_inputs
    _note_habits(planner)
    runs, binding = planner.repeats()[:count], goal
    if runs:
        note(f"The batch starts with {counted(len(runs), 'repeat')}, to see if that is a real hit.")
    while len(runs) < count:
        if (run := planner.next_run(binding)) is not None:
            runs.append(run)
        elif binding.requirements != of_inputs.requirements:
            binding = of_inputs
            which = "further run" if runs else "run"
            note(f"No {which} is expected to meet the requirements. These have the best chance.")
        elif runs:
            note(
                f"Only {counted(len(runs), 'new run')} could be found. Widen a range with --bounds."
            )
            break
        else:
            raise TfannError("No run is left that has not been made. Widen a range with --bounds.")
    values = np.vstack(runs)
    for index in (tie.input for tie in planner.ties if any(tie.denominator[:-1]) or tie.is_log):
        values[:, index] = list(map(schema.inputs[index].rounded, values[:, index]))
    Pairings(planner.pairings).note_broken(schema.inputs, values, "run")
    moments = planner.surrogate.moments(values)
    predicted = np.array([schema.decode(moments[0]), *planner.surrogate.ends(moments, level)])
    is_logged = [target.log for target in schema.targets]
    predicted[..., is_logged] = predicted[..., is_logged].clip(0)  # an offset may lead below
    return Answers(schema, goal, values, predicted, level)

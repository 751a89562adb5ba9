"""`auto` with no layers named: several families on the same folds, blended by held-out error."""

from dataclasses import dataclass, replace

import numpy as np

from tfann.errors import announce, note, shown
from tfann.fitted import HISTORY_COLUMNS
from tfann.network import Member, Network
from tfann.schema.fit import scaled_target, spans_decades
from tfann.training.blend import blend_shares, blended
from tfann.training.families import Family, follow_up_families, quick_families, thorough_families
from tfann.training.fit import Fit
from tfann.training.linear import cross_fit_linear, fit_linear
from tfann.training.lm import Lm
from tfann.training.loop import Plan, Result, Stop, held_outputs, run
from tfann.training.problem import ALL_ROWS, Problem
from tfann.training.session import Session


@dataclass(frozen=True)
class Entry:
    """A family after cross-validation. The linear one has no solver."""

    name: str
    outputs: np.ndarray  # (N, O) held out
    family: Family | None = None
    result: Result | None = None


class Contest:
    def __init__(self, problem: Problem, session: Session, label: str = "") -> None:
        assert problem.folds is not None
        self.problem, self.session, self.label = problem, session, label
        self.labels, self.is_forward = problem.folds.labels, problem.folds.cuts is not None
        self.folds = list(range(problem.folds.count))
        if problem.is_large and not problem.config.folds:
            self.folds = self.folds[-1:]  # so many rows leave little for more copies to add
        self.rows = np.flatnonzero(np.isin(self.labels, self.folds))
        self.entries = [
            Entry("linear", cross_fit_linear(problem, self.folds, session.linear_seconds))
        ]

    def enter(self, family: Family) -> None:
        name, solver = family.name + self.label, family.solver
        if self.session.is_late:
            return
        plan = family.plan
        if not isinstance(solver, Lm):  # whose loss may fall late and all at once
            plan = replace(plan, rival=self.loss())
        result = run(name, solver, self.folds, plan, self.session)
        outputs = np.full(self.problem.data.y.shape, np.nan)
        outputs[:, family.outputs] = held_outputs(solver, result.state)[:, family.outputs]
        self.entries.append(Entry(family.name, outputs, family, result))

    def _outputs(self) -> np.ndarray:
        return np.array([entry.outputs for entry in self.entries])

    def shares(self) -> np.ndarray:
        return blend_shares(self.problem, self._outputs(), self.rows)

    def blend(self) -> np.ndarray:
        return blended(self._outputs()[:, self.rows], self.shares())

    def loss(self) -> float:
        weight = self.problem.data.weight[self.rows].sum()
        return self.problem.loss_sum(self.blend(), self.rows) / max(weight, 1e-300)

    def honest_outputs(self) -> np.ndarray:
        """Each fold is blended with shares that the other folds chose."""
        outputs, found = self._outputs(), np.full(self.problem.data.y.shape, np.nan)
        for fold in self.folds:
            held, others = self.labels == fold, self.rows[self.labels[self.rows] != fold]
            shares = blend_shares(self.problem, outputs, others if len(others) else self.rows)
            found[held] = blended(outputs[:, held], shares)
        return found

    def final_members(self, entry: Entry) -> list[list[Member]]:
        """Each copy goes on for a while on all rows; with `time`, it starts again on them."""
        if entry.family is None or entry.result is None:
            return [[fit_linear(self.problem, ALL_ROWS, self.session.linear_seconds)]]
        solver, state, steps = entry.family.solver, entry.result.state, entry.result.steps
        copies = [ALL_ROWS - copy for copy in range(len(self.folds))]
        if self.is_forward:
            plan = Plan(steps, time_share=0.6)
        elif isinstance(solver, Lm):
            plan = Plan(steps + solver.interval * (steps > 0), origin=(state, steps))
        else:  # the last third of its schedule, once more
            plan = Plan(steps, origin=(state, 2 * steps // 3 // solver.interval * solver.interval))
        if not self.session.is_late:
            refit = run(f"{entry.name}, all rows", solver, copies, plan, self.session)
            # A fresh start that time cut short is worse than the folds' own networks.
            state = state if self.is_forward and refit.stop == Stop.TIME_LIMIT else refit.state
        return [solver.members(state, copy) for copy in range(len(copies))]


def _quick_contest(problem: Problem, session: Session, label: str = "") -> Contest:
    contest = Contest(problem, session, label)
    for family in quick_families(problem):
        contest.enter(family)
        if session.is_late:
            break
    return contest


def _with_logs(problem: Problem, chosen: np.ndarray) -> Problem:
    targets = tuple(
        scaled_target(replace(target, log=True), truth, "standard") if take else target
        for target, truth, take in zip(
            problem.schema.targets, problem.data.truth.T, chosen, strict=True
        )
    )
    schema = replace(problem.schema, targets=targets)
    return replace(problem, schema=schema, data=problem.data.with_targets(schema))


def _errors(contest: Contest) -> np.ndarray:
    problem, rows = contest.problem, contest.rows
    errors = problem.schema.decode(contest.blend()) - problem.data.truth[rows]
    return np.nansum(errors**2 * problem.data.weight[rows, None], axis=0)


def _best_quick_contest(problem: Problem, session: Session) -> Contest:
    """With each wide-ranging target in logarithm, unless that raises its error."""
    plain = _quick_contest(problem, session)
    pairs = zip(problem.schema.targets, problem.data.truth.T, strict=True)
    wide = np.array([not t.log and not t.levels and spans_decades(truth) for t, truth in pairs])
    if not wide.any() or problem.spill or session.is_late:
        return plain
    logged = _quick_contest(_with_logs(problem, wide), session, " (log)")
    with np.errstate(over="ignore"):
        better = wide & (_errors(logged) <= _errors(plain))
    if not better.any() or (better == wide).all():
        return logged if better.any() else plain
    return _quick_contest(_with_logs(problem, better), session, " (some logs)")


def fit_auto(problem: Problem, session: Session) -> Fit:
    announce("Optimizer: auto, which tries several networks and blends them.")
    session.devices.add("CPU")
    contest = _best_quick_contest(problem, session)
    problem = contest.problem
    quick = slice(1, len(contest.entries))
    for family in thorough_families(problem, session):
        contest.enter(family)
    for family in follow_up_families(problem, contest.shares()[quick].sum(axis=0)):
        contest.enter(family)
    if logs := [shown(c.name) for c in (*problem.schema.inputs, *problem.schema.targets) if c.log]:
        announce(f"In logarithm: {', '.join(logs)}.")

    members, rows, chosen = [], [], []
    shares = contest.shares()
    for entry, share in zip(contest.entries, shares, strict=True):
        steps = entry.result.steps if entry.result else 0
        chosen.append({"family": entry.name, "shares": share.tolist(), "steps": steps})
        copies = contest.final_members(entry) if share.any() else []
        members += [member for copy in copies for member in copy]
        rows += [share / len(copies) for copy in copies for _ in copy]
    pairs = zip(contest.entries, shares.sum(axis=1), strict=True)
    results = [(share, entry.result) for entry, share in pairs if entry.result]
    leader = max(results, key=lambda pair: pair[0])[1] if results else None
    is_late = session.is_late or any(result.stop == Stop.TIME_LIMIT for _, result in results)
    if is_late:
        note("time_limit ended the search early; this is the best model found by then.")
    facts = {
        "solver": "auto",
        "stop": str(Stop.TIME_LIMIT if is_late else Stop.EARLY),
        "steps": leader.steps if leader else 0,
        "families": chosen,
    }
    history = leader.history if leader else np.empty((0, len(HISTORY_COLUMNS)))
    network = Network(tuple(members), np.array(rows))
    return Fit(
        problem, network, history, contest.honest_outputs(), facts, contest.entries[0].outputs
    )

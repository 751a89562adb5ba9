"""`auto` with no layers named: several families on the same folds, blended by held-out error."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from tfann.model.network import Network
from tfann.model.outcome import Course, FamilyShare, Stop
from tfann.notes import announce, note
from tfann.schema.features import scaled_target, spans_decades
from tfann.text import shown
from tfann.training.loop import Result
from tfann.training.problem import Problem
from tfann.training.session import Session
from tfann.training.strategies.blend import blend_shares, blended
from tfann.training.strategies.candidate import Candidate, HeldOut, Linear, Selection, held_out
from tfann.training.strategies.families import (
    follow_up_families,
    quick_families,
    screened_families,
    thorough_families,
)

# About how far the job is at the start and the end of each stage.
_QUICK, _SCREENED, _THOROUGH, _FOLLOW_UP, _REFITS = pairwise([0, 0.2, 0.25, 0.75, 0.8, 1])


@dataclass(frozen=True)
class Entry:
    """A candidate after cross-validation."""

    candidate: Candidate
    result: Result
    outputs: np.ndarray  # (M, O), held out


class Contest:
    """Its first entry is always the linear one."""

    def __init__(self, problem: Problem, folds: list[int], session: Session) -> None:
        self.problem, self.folds, self.session = problem, folds, session
        self.entries = [self._entry(Linear(problem), np.inf, session)]
        self.held = held_out(problem, folds, self.entries[0].outputs)
        self.rows = self.held.rows

    def _entry(self, candidate: Candidate, rival: float, session: Session) -> Entry:
        result = candidate.fit(self.folds, session, rival)
        return Entry(candidate, result, candidate.held_outputs(result))

    def enter(self, candidates: Iterator[Candidate], stage: tuple[float, float]) -> None:
        """As many as there is time for. `stage` is their part of the job's progress."""
        sessions = self.session.stages(*stage)
        while not self.session.is_late and (candidate := next(candidates, None)):
            self.entries.append(self._entry(candidate, self.loss(), next(sessions)))

    def _outputs(self) -> np.ndarray:
        return np.array([entry.outputs for entry in self.entries])

    def shares(self) -> np.ndarray:
        return blend_shares(self.problem, self._outputs(), self.rows)

    def blend(self) -> np.ndarray:
        return blended(self._outputs(), self.shares())

    def loss(self) -> float:
        weight = self.problem.data.weight[self.rows].sum()
        return self.problem.loss_sum(self.blend(), self.rows) / max(weight, 1e-300)

    def errors(self) -> np.ndarray:
        """Each target's squared errors in the user's units."""
        data = self.problem.data
        errors = self.problem.schema.decode(self.blend()) - data.truth[self.rows]
        return np.nansum(errors**2 * data.weight[self.rows, None], axis=0)

    def honest_outputs(self) -> HeldOut:
        """Each fold is blended with shares that the other rows chose."""
        outputs = self._outputs()
        found = np.empty_like(outputs[0])
        for fold in self.folds:
            own = self.held.folds == fold
            others = ~np.isin(self.rows, self.rows[own]) if len(self.folds) > 1 else own
            shares = blend_shares(self.problem, outputs[:, others], self.rows[others])
            found[own] = blended(outputs[:, own], shares)
        return replace(self.held, outputs=found)


def _quick_contest(problem: Problem, folds: list[int], session: Session, label: str) -> Contest:
    contest = Contest(problem, folds, session)
    contest.enter(quick_families(problem, label), _QUICK)
    return contest


def _with_logs(problem: Problem, chosen: np.ndarray) -> Problem:
    targets = list(problem.schema.targets)
    for index in np.flatnonzero(chosen):
        logged = replace(targets[index], log=True)
        targets[index] = scaled_target(logged, problem.data.truth[:, index], "standard")
    schema = replace(problem.schema, targets=tuple(targets))
    return replace(problem, schema=schema, data=problem.data.with_targets(schema))


def _best_quick_contest(problem: Problem, folds: list[int], session: Session) -> Contest:
    """With each wide-ranging target in logarithm, unless that raises its error."""
    plain = _quick_contest(problem, folds, session, "")
    pairs = zip(problem.schema.targets, problem.data.truth.T, strict=True)
    wide = np.array([not t.log and not t.levels and spans_decades(truth) for t, truth in pairs])
    if not wide.any() or problem.on_disk or session.is_late:
        return plain
    logged = _quick_contest(_with_logs(problem, wide), folds, session, " (log)")
    with np.errstate(over="ignore"):
        better = wide & (logged.errors() <= plain.errors())
    if not better.any():
        return plain
    if (better == wide).all():
        return logged
    return _quick_contest(_with_logs(problem, better), folds, session, " (some logs)")


def _final_network(contest: Contest, shares: np.ndarray) -> Network:
    """The entries that have a share, refitted. An entry's copies divide its share."""
    members, member_shares, sessions = [], [], contest.session.stages(*_REFITS)
    for entry, share in zip(contest.entries, shares, strict=True):
        if share.any():
            copies = entry.candidate.members(entry.candidate.refit(entry.result, next(sessions)))
            own = [member for copy in copies for member in copy]
            members += own
            member_shares += [share / len(copies)] * len(own)
    return Network(tuple(members), np.array(member_shares))


def _leader(contest: Contest, shares: np.ndarray) -> Result:
    """The network with the greatest share, if any was fitted."""
    totals = shares.sum(axis=1)[1:]
    return contest.entries[1 + int(totals.argmax()) if len(totals) else 0].result


def fit_auto(problem: Problem, folds: list[int], session: Session) -> Selection:
    announce("Optimizer: auto, which tries several networks and blends them.")
    contest = _best_quick_contest(problem, folds, session)
    problem, quick = contest.problem, slice(1, len(contest.entries))
    contest.enter(screened_families(problem), _SCREENED)
    contest.enter(thorough_families(problem, session), _THOROUGH)
    contest.enter(follow_up_families(problem, contest.shares()[quick].sum(axis=0)), _FOLLOW_UP)
    if logs := [shown(c.name) for c in (*problem.schema.inputs, *problem.schema.targets) if c.log]:
        announce(f"In logarithm: {', '.join(logs)}.")

    shares, entries = contest.shares(), contest.entries
    network, leader = _final_network(contest, shares), _leader(contest, shares)
    is_late = session.is_late or any(entry.result.stop == Stop.TIME_LIMIT for entry in entries)
    if is_late:
        note("time_limit ended the search early; this is the best model found by then.")
    families = tuple(
        FamilyShare(entry.candidate.name, tuple(share.tolist()), entry.result.steps)
        for entry, share in zip(entries, shares, strict=True)
    )
    stop = Stop.TIME_LIMIT if is_late else Stop.EARLY
    return Selection(
        problem=problem,
        network=network,
        course=Course("auto", stop, leader.steps, families=families),
        history=leader.history,
        places=frozenset(entry.candidate.place for entry in entries),
        held=contest.honest_outputs(),
        linear_outputs=entries[0].outputs,
    )

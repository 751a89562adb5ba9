"""`auto` with no layers named: several families on the same folds, blended by held-out error."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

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
from tfann.training.strategies.candidate import Candidate, Linear, Selection
from tfann.training.strategies.families import follow_up_families, quick_families, thorough_families


@dataclass(frozen=True)
class Entry:
    """A candidate after cross-validation."""

    candidate: Candidate
    result: Result
    outputs: np.ndarray  # (N, O) held out


class Contest:
    """Its first entry is always the linear one."""

    def __init__(self, problem: Problem, folds: list[int], session: Session) -> None:
        assert problem.folds is not None
        self.problem, self.folds, self.session = problem, folds, session
        self.labels = problem.folds.labels
        self.rows = np.flatnonzero(np.isin(self.labels, folds))
        self.entries = [self._entry(Linear(problem), np.inf)]

    def _entry(self, candidate: Candidate, rival: float) -> Entry:
        result = candidate.fit(self.folds, self.session, rival)
        return Entry(candidate, result, candidate.held_outputs(result))

    def enter(self, candidates: Iterator[Candidate]) -> None:
        """As many as there is time for."""
        while not self.session.is_late and (candidate := next(candidates, None)):
            self.entries.append(self._entry(candidate, self.loss()))

    def _outputs(self) -> np.ndarray:
        return np.array([entry.outputs for entry in self.entries])

    def shares(self) -> np.ndarray:
        return blend_shares(self.problem, self._outputs(), self.rows)

    def blend(self) -> np.ndarray:
        return blended(self._outputs()[:, self.rows], self.shares())

    def loss(self) -> float:
        weight = self.problem.data.weight[self.rows].sum()
        return self.problem.loss_sum(self.blend(), self.rows) / max(weight, 1e-300)

    def errors(self) -> np.ndarray:
        """Each target's squared errors in the user's units."""
        data = self.problem.data
        errors = self.problem.schema.decode(self.blend()) - data.truth[self.rows]
        return np.nansum(errors**2 * data.weight[self.rows, None], axis=0)

    def honest_outputs(self) -> np.ndarray:
        """Each fold is blended with shares that the other folds chose."""
        outputs, found = self._outputs(), np.full(self.problem.data.y.shape, np.nan)
        for fold in self.folds:
            held, others = self.labels == fold, self.rows[self.labels[self.rows] != fold]
            shares = blend_shares(self.problem, outputs, others if len(others) else self.rows)
            found[held] = blended(outputs[:, held], shares)
        return found


def _quick_contest(problem: Problem, folds: list[int], session: Session, label: str) -> Contest:
    contest = Contest(problem, folds, session)
    contest.enter(quick_families(problem, label))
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
    members, member_shares = [], []
    for entry, share in zip(contest.entries, shares, strict=True):
        if share.any():
            copies = entry.candidate.members(entry.candidate.refit(entry.result, contest.session))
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
    contest.enter(thorough_families(problem, session))
    contest.enter(follow_up_families(problem, contest.shares()[quick].sum(axis=0)))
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
        held_outputs=contest.honest_outputs(),
        linear_outputs=entries[0].outputs,
    )

"""`auto` with no layers named: several families on the same folds, blended by held-out error."""

from dataclasses import dataclass, replace
from itertools import chain, pairwise

import numpy as np

from tfann.auto.adam_families import adam_families
from tfann.auto.contest import Contest, open_contest
from tfann.auto.families import (
    follow_up_families,
    kernel_families,
    level_families,
    quick_families,
    screened_families,
    suits_lm,
)
from tfann.auto.level_effects import coded_features
from tfann.auto.outliers import without, without_outliers
from tfann.auto.sole_student import sole_student
from tfann.auto.standards import count_settings, count_standards, stray_readings
from tfann.auto.teachers import Teachers
from tfann.auto.teaching import taught_network
from tfann.model.network import Network, single
from tfann.model.outcome import Course, FamilyShare, Rival, Stop
from tfann.notes import announce, note
from tfann.schema.features import scaled_target, spans_decades
from tfann.text import counted, listed, shown
from tfann.training.candidate import HeldOut, Selection
from tfann.training.loop import Result
from tfann.training.problem import Problem
from tfann.training.session import Session

# About how far the job is at the start and the end of each stage.
_QUICK, _PROJECTED, _KERNELS, _DEEP, _FOLLOW_UP, _REFITS, _TEACHING = pairwise(
    [0, 0.1, 0.15, 0.3, 0.6, 0.65, 0.75, 1]
)
_NAMED_LINES = 40
_SMOOTH_LOSS = 1.05  # of the deep networks', up to which the small ones show a smooth law


@dataclass(frozen=True)
class Opening:
    """All that `auto` can do without Keras."""

    contest: Contest
    quick: slice  # of its entries
    standards: int | None
    is_sparse: bool  # nothing would keep a deep network from wandering between the rows


def _with_logs(problem: Problem, chosen: np.ndarray) -> Problem:
    targets = list(problem.schema.targets)
    for index in np.flatnonzero(chosen):
        logged = replace(targets[index], log=True)
        targets[index] = scaled_target(logged, problem.data.truth[:, index], "standard")
    schema = replace(problem.schema, targets=tuple(targets))
    y = np.where(np.isnan(problem.data.y), np.nan, schema.encode_targets(problem.data.truth))
    return replace(problem, schema=schema, data=replace(problem.data, y=y))


def open_auto(
    problem: Problem, folds: list[int], keeps_outliers: bool, session: Session
) -> Opening:
    standards = count_standards(problem)
    few = standards or (count_settings(problem) if suits_lm(problem) else None)
    if standards and not keeps_outliers and (strays := stray_readings(problem)).any():
        problem = without(problem, strays)

    def quick(problem: Problem, label: str) -> Contest:
        contest = open_contest(problem, folds, session)
        contest.enter(quick_families(problem, few, label), session, _QUICK)
        return contest

    contest = quick(problem, "")
    pairs = zip(problem.schema.targets, problem.data.truth.T, strict=True)
    wide = np.array([not t.log and not t.levels and spans_decades(truth) for t, truth in pairs])
    may_rerun = not problem.on_disk and not session.is_late
    if wide.any() and may_rerun:
        # Each wide-ranging target goes into logarithm, unless that raises its error.
        logged = quick(_with_logs(problem, wide), " (log)")
        with np.errstate(over="ignore"):
            better = wide & (logged.errors() <= contest.errors())
        if better.any():
            is_all = (better == wide).all()
            contest = logged if is_all else quick(_with_logs(problem, better), " (some logs)")
    if may_rerun and len(contest.entries) > 1 and not keeps_outliers and problem.outliers is None:
        contest = without_outliers(contest, lambda kept, n: quick(kept, f" (without outliers {n})"))
    problem, count = contest.problem, len(contest.entries)
    if not standards:
        contest.enter(
            chain(level_families(problem), screened_families(problem)), session, _PROJECTED
        )
        contest.enter(kernel_families(problem), session, _KERNELS)
    return Opening(contest, slice(1, count), standards, is_sparse=bool(few))


def _tell(opening: Opening) -> None:
    problem = opening.contest.problem
    schema = problem.schema
    if logs := [shown(c.name) for c in (*schema.inputs, *schema.targets) if c.log]:
        announce(f"In logarithm: {', '.join(logs)}.")
    if opening.standards:
        note(
            f"{shown(schema.targets[0].name)} has {opening.standards} values whose readings lie "
            "apart, as a calibration's standards do, so only smooth curves are fitted."
        )
    if problem.outliers is None:
        return
    for target, outliers in zip(schema.targets, problem.outliers.T, strict=True):
        if outliers.any():
            lines = listed(map(str, problem.data.lines[outliers]), _NAMED_LINES)
            note(
                f"Neighbouring rows contradict {shown(target.name)} in "
                f"{counted(int(outliers.sum()), 'row')} (line {lines}). The fit leaves them out "
                "as outliers, and scores are given with and without them. Check them; "
                "`keep_outliers: true` fits them."
            )


def _enter_networks(opening: Opening, effort: int, session: Session) -> None:
    contest, problem = opening.contest, opening.contest.problem

    def favours_smooth() -> bool:
        """Whether the small networks do about as well as the binned ones."""
        deep = [contest.entries[0], *(entry for entry in contest.entries if entry.is_deep)]
        small = contest.entries[: opening.quick.stop]
        losses = [replace(contest, entries=entries).loss() for entries in (small, deep)]
        return losses[0] <= _SMOOTH_LOSS * losses[1]

    has_process = not all(entry.can_be_saved for entry in contest.entries)
    is_sparing = effort == 1 and (has_process or bool(coded_features(problem)))
    contest.enter(adam_families(problem, session, is_sparing, favours_smooth), session, _DEEP)
    quick_shares = contest.shares()[opening.quick].sum(axis=0)
    contest.enter(follow_up_families(problem, quick_shares), session, _FOLLOW_UP)


def _leader(contest: Contest, shares: np.ndarray) -> Result:
    """The network with the greatest share, if any was fitted."""
    pairs = zip(contest.entries, shares.sum(axis=1), strict=True)
    return max(pairs, key=lambda pair: (len(pair[0].result.history) > 0, pair[1]))[0].result


def _selection(contest: Contest, network: Network, session: Session) -> Selection:
    shares, entries = contest.shares(), contest.entries
    is_late = session.is_late or any(entry.result.stop == Stop.TIME_LIMIT for entry in entries)
    if is_late:
        note("time_limit ended the search early; this is the best model found by then.")
    families = tuple(
        FamilyShare(
            entry.candidate.name, tuple(share.tolist()), entry.result.steps, not entry.can_be_saved
        )
        for entry, share in zip(entries, shares, strict=True)
    )
    stop, leader = Stop.TIME_LIMIT if is_late else Stop.EARLY, _leader(contest, shares)
    return Selection(
        problem=contest.problem,
        network=network,
        course=Course("auto", stop, leader.steps, families=families),
        history=leader.history,
        places=frozenset(entry.candidate.place for entry in entries),
        held=contest.honest_outputs(),
        linear_outputs=entries[0].outputs,
    )


def _of_student(blend: Selection, held: HeldOut) -> Selection:
    """The student was scored on the first round of folds, whose rows come first."""
    assert blend.held and blend.problem.folds and blend.linear_outputs is not None
    count, folds = len(held.rows), replace(blend.problem.folds, later_rounds=())
    return replace(
        blend,
        problem=replace(blend.problem, folds=folds),
        held=held,
        linear_outputs=blend.linear_outputs[:count],
        beside={Rival.BLEND: blend.held.outputs[:count]},
    )


def finish_auto(
    opening: Opening, effort: int, max_weights: int | None, session: Session
) -> Selection:
    _tell(opening)
    contest, teaching = opening.contest, replace(session, stage=_TEACHING)
    if not opening.is_sparse:
        _enter_networks(opening, effort, session)
    teachers = Teachers(contest, session.stages(*_REFITS))
    if max_weights or contest.problem.schema.directions.any():
        member, held = sole_student(
            contest, teachers, max_weights, bool(opening.standards), teaching
        )
        return _of_student(_selection(contest, single(member), session), held)
    if network := taught_network(contest, teachers, effort, teaching):
        return _selection(contest, network, session)
    contest = contest.without_processes()
    return _selection(contest, teachers.network(contest.shares()), session)

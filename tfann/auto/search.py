"""`auto` with no layers named: families on the same folds, their blend, and its distillation."""

from dataclasses import replace
from functools import partial

import numpy as np

from tfann.auto import families
from tfann.auto.adam_families import deep_networks, effort
from tfann.auto.contest import Contest, open_contest
from tfann.auto.distil import distil
from tfann.auto.outliers import note_outliers, without_outliers
from tfann.auto.teachers import Teachers
from tfann.model.network import Network
from tfann.model.outcome import Course, FamilyShare, Rival, Stop
from tfann.notes import announce, note, one_of_each_kind
from tfann.schema.features import spans_decades
from tfann.text import shown
from tfann.training.candidate import HeldOut, Selection
from tfann.training.problem import Problem
from tfann.training.repeats import near_repeats
from tfann.training.session import Session

# They follow the baselines and the small networks. Each has about its part of the job's progress.
FAMILIES = (
    (families.smooth_processes, (0.1, 0.15)),
    (families.level_effects, (0.15, 0.18)),
    (families.screened_networks, (0.18, 0.2)),
    (families.rough_processes, (0.2, 0.3)),
    (deep_networks, (0.3, 0.6)),
    (families.follow_ups, (0.6, 0.65)),
)
_OPENING, _REFITS, _DISTILLING = (0, 0.1), (0.65, 0.75), (0.75, 1)
_ALLOWANCE = 1.04  # of the error: a student is smaller, and its teachers have seen all rows
_LESSON_TIME = 0.4  # about what distilling takes, as a share of all before it


def _opened(problem: Problem, folds: list[int], times: int, session: Session) -> Contest:
    contest = open_contest(problem, folds, times, session)
    contest.enter(families.small_networks(contest, session), replace(session, stage=_OPENING))
    return contest


def opening(
    problem: Problem, folds: list[int], times: int, keeps_outliers: bool, session: Session
) -> Contest:
    """The quickest families, which also settle the targets' logarithms and their outliers."""
    reopened = partial(_opened, folds=folds, times=times, session=session)
    contest = reopened(problem := replace(problem, repeats=near_repeats(problem)))
    if problem.on_disk or session.is_late:
        return contest
    pairs = zip(problem.schema.targets, problem.data.truth.T, strict=True)
    wide = np.array([not t.log and not t.levels and spans_decades(truth) for t, truth in pairs])
    if wide.any():  # each such target goes into logarithm, unless that raises its error
        logged = reopened(problem.with_logs(wide))
        better = wide & np.less_equal(*(c.errors(c.blend().outputs) for c in (logged, contest)))
        if better.any():
            contest = logged if (better == wide).all() else reopened(problem.with_logs(better))
    if families.suits_lm(problem) and not keeps_outliers:
        return without_outliers(contest, reopened)
    return contest


def _selection(contest: Contest, network: Network, held: HeldOut, session: Session) -> Selection:
    shares, entries = contest.shares(), contest.entries
    is_late = session.is_late or any(entry.result.stop == Stop.TIME_LIMIT for entry in entries)
    if is_late:
        note("time_limit ended the search early; this is the best model found by then.")
    parts = tuple(
        FamilyShare(entry.candidate.name, tuple(share), entry.result.steps, not entry.can_be_saved)
        for entry, share in zip(entries, shares.tolist(), strict=True)
    )
    # The history is that of the network with the greatest share, if any was fitted.
    pairs = zip(entries, shares.sum(axis=1), strict=True)
    leader = max(pairs, key=lambda pair: (len(pair[0].result.history) > 0, pair[1]))[0].result
    return Selection(
        problem=contest.problem,
        network=network,
        course=Course(
            "auto", Stop.TIME_LIMIT if is_late else Stop.EARLY, leader.steps, families=parts
        ),
        history=leader.history,
        places=frozenset(entry.candidate.place for entry in entries),
        held=held,
        baseline_outputs=contest.baselines,
    )


def _saved(contest: Contest, max_weights: int | None, session: Session) -> Selection:
    teachers = Teachers(contest, session.stages(*_REFITS))
    teaching = replace(session, stage=_DISTILLING)
    if max_weights or contest.problem.schema.directions.any():
        # Even when time is up, since no other model keeps the promise.
        network, held = distil(contest, teachers, True, max_weights, teaching.with_time_left())
        blend = {Rival.BLEND: contest.honest_outputs().outputs}
        return replace(_selection(contest, network, held, session), beside=blend)
    savable = contest.savable()
    plain = savable.honest_outputs()
    has_process = contest.shares()[[not entry.can_be_saved for entry in contest.entries]].any()
    has_time = session.deadline() > (1 + _LESSON_TIME) * session.seconds
    if has_process and has_time and any(entry.is_deep for entry in contest.entries):
        network, held = distil(contest, teachers, False, None, teaching)
        rivals = np.min([contest.errors(o) for o in (plain.outputs, *contest.baselines)], axis=0)
        if (contest.errors(held.outputs) <= _ALLOWANCE * rivals).all():
            return _selection(contest, network, held, session)
    return _selection(savable, teachers.network(savable.shares()), plain, session)


def fit_auto(
    problem: Problem,
    has_all_folds: bool,
    keeps_outliers: bool,
    max_weights: int | None,
    session: Session,
) -> Selection:
    assert problem.folds is not None
    folds, times = problem.folds.every, effort(problem, session)
    if problem.is_large and not has_all_folds:
        folds = folds[-times:]  # so many rows leave little for more copies to add
    contest = opening(problem, folds, times, keeps_outliers, session)
    schema = contest.problem.schema
    if logs := [shown(column.name) for column in (*schema.inputs, *schema.targets) if column.log]:
        announce(f"In logarithm: {', '.join(logs)}.")
    with one_of_each_kind([target.name for target in schema.targets]):
        note_outliers(contest.problem)
    for family, stage in FAMILIES:
        contest.enter(family(contest, session), replace(session, stage=stage))
    return _saved(contest, max_weights, session)

"""How much harder later times, new specimens or other stretches are than shuffled rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from tfann.model.outcome import Case, Harder
from tfann.model.scores import Scores, TargetScores
from tfann.schema.encoding import UNSEEN
from tfann.schema.folds import Folds
from tfann.training.problem import SUBSET, Problem
from tfann.training.relations import Relation, stated_time
from tfann.training.session import Session
from tfann.training.strategies.candidate import HeldOut, held_out
from tfann.training.strategies.families import probes

_CLEARLY, _NOTICEABLY = 1.25, 1.1  # ratios of errors: to bind the verdict, and to be mentioned
_CHANCE = 2  # what chance adds to a ratio, times the root of the rows
_LEAST_CHANCE = 0.01  # of a class, where a probe's output is below that
_LEAST_MISTAKES = 0.05  # more, for a classifier


@dataclass(frozen=True)
class HarderCase:
    summary: Harder
    relation: Relation
    held: HeldOut  # predictions of such rows


def _probed(problem: Problem, folds: Folds, session: Session, name: int | None = None) -> HeldOut:
    """`name` is an input of which the held-out rows have levels that are new."""
    problem, schema = replace(problem, folds=folds), problem.schema
    fits = [probe.members(probe.fit(folds.every, session.aside())) for probe in probes(problem)]
    found = []
    for copy, rows in enumerate(map(problem.held_rows, folds.every)):
        x = problem.data.x[rows]
        if name is not None:
            values = problem.data.values[rows]
            values[:, name] = UNSEEN
            x = schema.encode(values)
        found.append(sum(member(x) for fit in fits for member in fit[copy]))
    outputs = np.concatenate(found, dtype=np.float64)
    if schema.classes and len(fits) > 1:  # they fitted each class's share, not its logit
        outputs = np.log(outputs.clip(_LEAST_CHANCE))
    return held_out(problem, folds.every, outputs)


def _is_clearly_worse(scores: Scores, than: Scores, rows: int, least: float) -> bool:
    ratio = least + _CHANCE / np.sqrt(rows)
    own, other = scores.measures(), than.measures()
    if "mae" in own:  # by both, so that no single row decides
        return all((own[m] or 0) > ratio * (other[m] or 0) for m in ("rmse", "mae"))
    return (scores.error or 0) > ratio * (than.error or 0) + _LEAST_MISTAKES


def _measured(
    problem: Problem, relation: Relation, usual: TargetScores | None, session: Session
) -> HarderCase | None:
    name = relation.sign if relation.case is Case.SPECIMEN else None
    held = _probed(problem, relation.folds, session, name)
    scores, rows = problem.scores(held.outputs, held.rows), len(held.rows)
    least = max(_CLEARLY, relation.least_ratio)
    worse = [t for t in scores if not usual or _is_clearly_worse(scores[t], usual[t], rows, least)]
    if not worse:
        return None
    # The same probes on folds of the same sizes, so that only the rows' relation differs.
    labels = problem.random(SUBSET).permutation(relation.folds.labels)
    control = _probed(problem, replace(relation.folds, labels=labels), session)
    easy = problem.scores(control.outputs, control.rows)
    least = _CLEARLY if relation.case.is_binding else _NOTICEABLY
    harder = {t: scores[t] for t in worse if _is_clearly_worse(scores[t], easy[t], rows, least)}
    if not harder:
        return None
    return HarderCase(Harder(relation.case, harder, relation.remedy), relation, held)


def drift(problem: Problem, held: HeldOut, session: Session) -> HarderCase | None:
    """Where the folds go forward in time already: whether later rows are harder than others."""
    found = _measured(problem, stated_time(problem), None, session)
    return replace(found, held=held) if found else None


def harder_case(
    problem: Problem, relations: Iterable[Relation], usual: TargetScores, session: Session
) -> HarderCase | None:
    """The hardest in which the error is clearly above the `usual` one."""
    found: list[HarderCase] = []
    for relation in relations:
        if relation.case.is_binding or not found:
            found += filter(None, [_measured(problem, relation, usual, session)])
    return min(
        found, key=lambda own: min(s.skill for s in own.summary.scores.values()), default=None
    )

"""How much harder later times, new specimens or other stretches are than shuffled rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from tfann.model.outcome import Harder
from tfann.model.scores import Scores, TargetScores
from tfann.training.problem import SUBSET, Problem
from tfann.training.relations import Relation
from tfann.training.session import Session
from tfann.training.strategies.candidate import HeldOut, held_out
from tfann.training.strategies.families import probes

_CLEARLY, _CHANCE = 1.25, 2  # a ratio of errors; what chance adds to it, times the root of the rows
_LEAST_CHANCE = 0.01  # of a class, where a probe's output is below that
_LEAST_MISTAKES = 0.05  # more, for a classifier


@dataclass(frozen=True)
class HarderCase:
    summary: Harder
    relation: Relation
    held: HeldOut  # the probes' predictions


def _probed(problem: Problem, session: Session) -> HeldOut:
    assert problem.folds is not None
    folds, found = problem.folds.every, []
    for probe in probes(problem):
        found.append(probe.held_outputs(probe.fit(folds, session.aside())))
    outputs = np.nansum(found, axis=0)
    if problem.schema.classes and len(found) > 1:  # they fitted each class's share, not its logit
        outputs = np.log(outputs.clip(_LEAST_CHANCE))
    return held_out(problem, folds, outputs)


def _is_clearly_worse(scores: Scores, than: Scores, rows: int) -> bool:
    ratio = _CLEARLY + _CHANCE / np.sqrt(rows)
    own, other = scores.measures(), than.measures()
    if "mae" in own:  # by both, so that no single row decides
        return all((own[m] or 0) > ratio * (other[m] or 0) for m in ("rmse", "mae"))
    return (scores.error or 0) > ratio * (than.error or 0) + _LEAST_MISTAKES


def _measured(
    problem: Problem, relation: Relation, usual: TargetScores, session: Session
) -> HarderCase | None:
    held = _probed(replace(problem, folds=relation.folds), session)
    scores, rows = problem.scores(held.outputs, held.rows), len(held.rows)
    worse = [target for target in scores if _is_clearly_worse(scores[target], usual[target], rows)]
    if not worse:
        return None
    # The same probes on folds of the same sizes, so that only the rows' relation differs.
    shuffled = replace(
        relation.folds, labels=problem.random(SUBSET).permutation(relation.folds.labels)
    )
    control = _probed(replace(problem, folds=shuffled), session)
    easy = problem.scores(control.outputs, control.rows)
    harder = {t: scores[t] for t in worse if _is_clearly_worse(scores[t], easy[t], rows)}
    return (
        HarderCase(Harder(relation.case, harder, relation.remedy), relation, held)
        if harder
        else None
    )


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

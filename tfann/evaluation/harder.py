"""How much harder later times, new specimens or other stretches are than shuffled rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from tfann.auto.blend import blend_shares, blended
from tfann.auto.families import probes
from tfann.evaluation.relations import Relation, stated_time
from tfann.model.network import summed
from tfann.model.outcome import Harder
from tfann.model.scores import Scores, TargetScores
from tfann.schema.encoding import UNSEEN
from tfann.schema.folds import Folds
from tfann.training.candidate import Candidate, HeldOut, Linear, held_out
from tfann.training.problem import SUBSET, Problem
from tfann.training.session import Session

_NOTICEABLY = 1.1  # a ratio of errors
_LEAST_CHANCE = 0.01  # of a class, where a probe's output is below that
_LEAST_MISTAKES = 0.05  # more, for a classifier


@dataclass(frozen=True)
class HarderCase:
    relation: Relation
    scores: TargetScores  # of the targets for which it is harder
    held: HeldOut  # predictions of such rows

    @property
    def summary(self) -> Harder:
        return Harder(self.relation.case, self.relation.words, self.scores, self.relation.remedy)


def _outputs(
    candidates: list[Candidate], problem: Problem, session: Session, name: int | None
) -> np.ndarray:
    """Their sum, held out. `name` is an input of which the held-out rows have new levels."""
    assert problem.folds is not None
    folds, found = problem.folds.every, []
    fits = [own.members(own.fit(folds, session.aside())) for own in candidates]
    for copy, rows in enumerate(map(problem.held_rows, folds)):
        x = problem.data.x[rows]
        if name is not None:
            values = problem.data.values[rows]
            values[:, name] = UNSEEN
            x = problem.schema.encode(values)
        found.append(summed((member for fit in fits for member in fit[copy]), x))
    return np.concatenate(found, dtype=np.float64)


def _probed(problem: Problem, folds: Folds, session: Session, name: int | None = None) -> HeldOut:
    """The outputs are (families, M, O): a plane's, and perhaps the probes'."""
    problem = replace(problem, folds=folds)
    found = [_outputs([Linear(problem)], problem, session, name)]
    for networks in probes(problem):
        outputs = _outputs(networks, problem, session, name)
        # For a classifier, they fitted each class's share and not its logit.
        found.append(np.log(outputs.clip(_LEAST_CHANCE)) if problem.schema.classes else outputs)
    return held_out(problem, folds.every, np.array(found))


def _is_worse(scores: Scores, than: Scores, ratio: float) -> bool:
    own, other = scores.measures(), than.measures()
    if "mae" in own:  # by both, so that no single row decides
        return all((own[m] or 0) > ratio * (other[m] or 0) for m in ("rmse", "mae"))
    return (scores.error or 0) > ratio * (than.error or 0) + _LEAST_MISTAKES


def _worse(problem: Problem, held: HeldOut, than: HeldOut, ratio: float) -> TargetScores:
    """The scores of the targets whose error is larger by this ratio, and by more than chance."""
    scores, others = (problem.scores(each.outputs, each.rows) for each in (held, than))
    ratio += 1 / np.sqrt(len(held.rows))
    return {name: scores[name] for name in scores if _is_worse(scores[name], others[name], ratio)}


def _as_for_the_model(problem: Problem, hard: HeldOut, easy: HeldOut, usual: HeldOut) -> HeldOut:
    """The probes' errors, resized to the model's usual ones plus what the relation added."""
    if problem.schema.classes:
        return hard
    own, plain, models = (held.mean_squares(problem) for held in (hard, easy, usual))
    factors = np.sqrt((models + (own - plain).clip(0)) / own.clip(1e-300))
    truth = problem.y[hard.rows]
    return replace(hard, outputs=truth + factors * (hard.outputs - truth))


def _compared(
    problem: Problem, relation: Relation, session: Session
) -> tuple[HeldOut, HeldOut, list[str]]:
    """The probes on its folds and on shuffled ones, and the targets for which its are harder."""
    is_level = relation.sign is not None and problem.schema.inputs[relation.sign].levels
    hard = _probed(problem, relation.folds, session, relation.sign if is_level else None)
    # The same models on folds of the same sizes, so that only the rows' relation differs. As
    # under `auto`, these shuffled folds decide how far the network is trusted.
    labels = problem.random(SUBSET).permutation(relation.folds.labels)
    easy = _probed(problem, replace(relation.folds, labels=labels), session)
    shares = blend_shares(problem, easy.outputs, easy.rows)
    hard, easy = (replace(held, outputs=blended(held.outputs, shares)) for held in (hard, easy))
    return hard, easy, list(_worse(problem, hard, easy, relation.least_ratio))


def _measured(
    problem: Problem, relation: Relation, usual: HeldOut, session: Session
) -> HarderCase | None:
    hard, easy, targets = _compared(problem, relation, session)
    expected = _as_for_the_model(problem, hard, easy, usual)
    worse = _worse(problem, expected, usual, _NOTICEABLY)
    scores = {target: worse[target] for target in targets if target in worse}
    return HarderCase(relation, scores, expected) if scores else None


def drift(problem: Problem, held: HeldOut, session: Session) -> HarderCase | None:
    """Where the folds go forward in time already: whether later rows are harder than others."""
    relation, scores = stated_time(problem), problem.scores(held.outputs, held.rows)
    targets = _compared(problem, relation, session)[2]
    return HarderCase(relation, {name: scores[name] for name in targets}, held) if targets else None


def harder_cases(
    problem: Problem, relations: Iterable[Relation], usual: HeldOut, session: Session
) -> list[HarderCase]:
    """Those in which the error is clearly above that of the `usual` predictions, hardest first."""
    cases: list[HarderCase] = []
    for relation in relations:
        if relation.case.is_binding or not cases:
            cases += filter(None, [_measured(problem, relation, usual, session)])
    return sorted(cases, key=lambda case: min(scores.skill for scores in case.scores.values()))

"""How well a model predicts a target, for `train`, `validate`, the report and the page alike."""

from dataclasses import dataclass, replace

from tfann.explain.score_tables import PARTS, r2_text
from tfann.limits import FEW_TARGETS
from tfann.model.assessment import Assessment
from tfann.model.fitted import Fitted
from tfann.model.outcome import FEW_ROWS, Evaluation, Harder, Part
from tfann.model.scores import ClassScores, Scores
from tfann.schema.encoding import Column
from tfann.schema.folds import Split
from tfann.text import counted, listed, number, percent

InHand = tuple[str, Assessment]  # the name and the assessment of rows that training did not score
# The least skill for each grade, its words and its style.
_GRADES = (
    (0.95, "very well", "good"),
    (0.8, "well", "good"),
    (0.5, "only roughly", "fair"),
    (0.05, "poorly", "bad"),
    (-float("inf"), "no better than a guess", "bad"),
)
_EXPECT_MORE = "Expect that larger error in use."
_HARDER = 1.1  # times the error
_ALIKE = 0.05  # errors within this share of each other


@dataclass(frozen=True)
class Verdict:
    text: str
    style: str  # good, fair or bad
    gist: str  # in a few words, with {} for the target
    rests_on_harder: bool = False


def _grade(skill: float, scores: Scores, precision: float | None) -> tuple[str, str]:
    if precision:  # missing a tolerance is poor, but is no guessing
        skill = min(skill, max(scores.accuracy or 0, _GRADES[-2][0]))
    return next((words, style) for least, words, style in _GRADES if not skill < least)


def _sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."


class _Case:
    """The held-out rows that one target is judged on."""

    def __init__(
        self,
        evaluation: Evaluation,
        target: Column,
        precision: float | None,
        in_hand: InHand | None,
        asked: float | None,
    ) -> None:
        self._evaluation, self._target = evaluation, target
        self._trained_precision = precision
        self._precision = (asked or precision) if in_hand else precision
        self._name = target.name
        self._part = None if in_hand else evaluation.headline()
        self._source, self._found = in_hand or (
            "the validation table",
            evaluation.parts[evaluation.headline()],
        )
        self._scores, self._usual = self._found.fair(target.name), evaluation.usual(self._found)
        self._is_folded = self._part is Part.CROSS_VALIDATION

    def _figures(self, scores: Scores, precision: float | None, with_r2: bool) -> str:
        if isinstance(scores, ClassScores):
            trained = self._evaluation.parts[Part.TRAIN].scores[self._name]
            assert isinstance(trained, ClassScores)
            guessed = (scores if with_r2 else trained).commonest_share
            return f"{scores.accuracy or 0:.1%} of labels right where guessing gets {guessed:.1%}"
        text = f"RMSE {number(scores.rmse, 3)}"
        if precision:
            largest = scores.largest_error
            text += "" if largest is None else f", the largest error {number(largest, 3)}"
            return f"{percent(scores.accuracy or 0)} of rows within ±{precision:g}, {text}"
        return f"{text}, R² {r2_text(scores.r2)}" if with_r2 else text

    def _where(self) -> str:
        found, folds = self._found, self._evaluation.folds
        if self._is_folded and folds:
            cases = {Split.BY_GROUP: f", for a new {folds.key}", Split.FORWARD: ", for later times"}
            rows = counted(self._evaluation.rows_of(Part.CROSS_VALIDATION), "row")
            where = f"in cross-validation on {rows}{cases.get(folds.split, '')}"
        else:
            where = f"on the {counted(found.new_rows, 'row')} of {self._source}"
            where += " that it was not trained on" if found.trained_on else ""
        if found.wild_lines:
            scores = (found.new or found.scores)[self._name]
            of_all = self._figures(scores, self._precision, self._is_folded)
            where += (
                f", without {counted(len(found.wild_lines), 'outlier')} ({of_all} with all rows)"
            )
        return where

    def _yardsticks(self) -> str:
        """What the error of rows from outside the training table is judged against."""
        texts, classifies = [], bool(self._target.levels)
        if self._usual:
            usual = self._evaluation.parts[self._usual].fair(self._name)
            figure = f"{usual.accuracy or 0:.1%}" if classifies else number(usual.error, 3)
            texts.append(
                f"{figure if classifies else f'an RMSE of {figure}'} in {PARTS[self._usual]}"
            )
        if not (self._is_folded or classifies or self._precision):
            texts.append(f"a spread of {number(self._target.deviation, 3)} in training")
        return f", against {' and '.join(texts)}" if texts else ""

    def _comparison(self) -> str:
        """With the better of the baselines."""
        evaluation, part, scores = self._evaluation, self._part, self._scores
        if part is None or self._found.new or self._found.tame:  # they were scored on other rows
            return ""
        rivals = {
            "a linear model": evaluation.baseline,
            "a quadratic surface": evaluation.quadratic,
        }
        errors = {name: own[part][self._name].error for name, own in rivals.items() if own}
        name, error = min(errors.items(), key=lambda pair: pair[1] or 0)
        if error is None:
            return ""
        if isinstance(scores, ClassScores):
            return f"; {name} gets {1 - error:.1%}"
        ratio = error / scores.rmse if scores.rmse else 1.0
        if ratio > 1 + _ALIKE:
            return f"; the error of {name} is {number(ratio, 3)} times as large"
        return f"; {name} does {'about as well' if ratio > 1 - _ALIKE else 'better'}"

    def _harder(self) -> Harder | None:
        """Rows that the user may never ask about matter only if the model is of no use there."""
        harder = self._evaluation.harder
        if harder is None or self._name not in harder.scores:
            return None
        usual = self._evaluation.parts[Part.CROSS_VALIDATION].fair(self._name)
        is_lost = harder.scores[self._name].is_useless and not usual.is_useless
        return harder if harder.case.is_binding or is_lost else None

    def _beside(self, harder: Harder, opening: str, own: str, skill: float) -> Verdict:
        """`own` are the figures of the usual rows."""
        scores, remedy = harder.scores[self._name], _sentence(harder.remedy)
        words, style = _grade(skill, self._scores, self._precision)
        hard_words, hard_style = _grade(scores.skill, scores, self._trained_precision)
        hard = self._figures(scores, self._trained_precision, with_r2=True)
        own += ", between known rows" if self._is_folded else ""
        is_harder = (scores.error or 0) > _HARDER * (self._scores.error or 0)
        if harder.case.is_binding and is_harder and self._part:
            gist = f"The model predicts {{}} {hard_words} {harder.words}"
            text = f"{gist.replace('{}', self._name, 1)} ({hard}), against {own}."
            return Verdict(
                f"{text} {_EXPECT_MORE} {remedy}", hard_style, gist, rests_on_harder=True
            )
        text, gist = f"{opening} {self._name} {words} ({own})", f"{opening} {{}} {words}"
        if not (is_harder and scores.skill < skill and hard_words != words):
            return Verdict(f"{text}, and {harder.words} gets {hard}. {remedy}", style, gist)
        style = "fair" if style == "good" and hard_style != "good" else style
        text += f", but {hard_words} {harder.words} ({hard})."
        return Verdict(f"{text} {remedy}", style, gist, rests_on_harder=True)

    def _unknown(self, why: str) -> Verdict:
        gist = "How well the model predicts {} on new rows is not known"
        advice = (
            "Check it against new measurements; train with `folds: 5` to find out without them."
        )
        return Verdict(f"{gist.replace('{}', self._name)}, because {why}. {advice}", "fair", gist)

    def verdict(self) -> Verdict:
        name, found = self._name, self._found
        is_scored = self._part is not Part.TRAIN
        own = self._figures(self._scores, self._precision, self._is_folded)
        own += f" {self._where()}{self._yardsticks()}"
        if because := self._evaluation.caveats.get(name):
            figures = f" ({own})" if is_scored else ""
            text = f"Do not trust the score of {name}{figures}, because {because}."
            return Verdict(text, "bad", "Do not trust the score of {}")
        if not is_scored:
            return self._unknown("none were held out")
        skill = self._evaluation.skill(found, self._target)
        words, style = _grade(skill, self._scores, self._precision)
        advice = ", so do not rely on it" if words == _GRADES[-1][1] else ""
        if change := found.changes.get(name):
            grade = f"It predicts {name} {words}{advice}" if style == "bad" else "In all"
            gist = f"The model {'no longer holds' if self._usual else 'does not hold'} for {{}}"
            return Verdict(f"{gist.replace('{}', name)}: {change}. {grade}: {own}.", "bad", gist)
        are_few = not self._is_folded and found.new_rows < FEW_ROWS
        if are_few and not self._usual and style != "bad":
            return self._unknown(f"too few were held out ({own})")
        holds = self._part is None and style != "bad"
        opening = "The model still holds, and predicts" if holds else "The model predicts"
        if harder := self._harder():
            return self._beside(harder, opening, own, skill)
        text = f"{opening} {name} {words}{advice}: {own}{self._comparison()}."
        text += " So few rows can show only a large change." if are_few and holds else ""
        return Verdict(text, style, f"{opening} {{}} {words}")


def verdicts(
    fitted: Fitted,
    precision: float | None,
    in_hand: InHand | None = None,
    asked: float | None = None,
) -> dict[str, Verdict]:
    """For each target. `precision` is training's tolerance, and `asked` any other for `in_hand`."""
    evaluation, found = fitted.outcome.evaluation, {}
    for target in fitted.schema.targets:
        is_new = in_hand and in_hand[1].new_rows and in_hand[1].fair(target.name).error is not None
        own = _Case(evaluation, target, precision, in_hand if is_new else None, asked).verdict()
        sentences = [own.text, evaluation.advice]
        if count := evaluation.bounds.get(target.name):
            sentences.append(
                f"In {counted(count, 'row')}, {target.name} is only a bound, which was fitted and "
                "scored as if it had been measured."
            )
        found[target.name] = replace(own, text=" ".join(filter(None, sentences)))
    return found


def in_brief(found: dict[str, Verdict]) -> list[Verdict]:
    """Many targets share a sentence where their verdicts agree. The worst come last."""
    if len(found) <= FEW_TARGETS:
        return list(found.values())
    groups: dict[tuple[str, str], list[str]] = {}
    for name, own in sorted(
        found.items(), key=lambda pair: ("good", "fair", "bad").index(pair[1].style)
    ):
        groups.setdefault((own.gist, own.style), []).append(name)
    return [
        found[names[0]]
        if len(names) == 1
        else replace(found[names[0]], text=gist.replace("{}", listed(names, 30), 1) + ".")
        for (gist, _), names in groups.items()
    ]

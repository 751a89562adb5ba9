"""One sentence on how well a model predicts a target, for the terminal and the report alike."""

from dataclasses import dataclass

from tfann.explain.score_tables import PARTS, r2_text
from tfann.model.assessment import Assessment
from tfann.model.outcome import Evaluation, Harder, Part
from tfann.model.scores import ClassScores, Scores
from tfann.schema.folds import Split
from tfann.text import counted, number

# The least skill for each grade, its words and its style.
_GRADES = (
    (0.95, "very well", "good"),
    (0.8, "well", "good"),
    (0.5, "only roughly", "fair"),
    (0.05, "poorly", "bad"),
    (-float("inf"), "no better than a guess", "bad"),
)
_HARDER = 1.1  # times the error
_ALIKE = 0.05  # errors within this share of each other


@dataclass(frozen=True)
class Verdict:
    text: str
    style: str  # good, fair or bad


@dataclass(frozen=True)
class _Grounds:
    scores: Scores
    where: str
    comparison: str = ""


def _grade(scores: Scores) -> tuple[str, str]:
    return next((words, style) for least, words, style in _GRADES if not scores.skill < least)


def _figures(scores: Scores) -> str:
    if isinstance(scores, ClassScores):
        right, commonest = scores.accuracy or 0, scores.commonest_share
        return f"{right:.1%} of labels right where guessing gets {commonest:.1%}"
    return f"RMSE {number(scores.rmse, 3)}, R² {r2_text(scores.r2)}"


def _comparison(evaluation: Evaluation, part: Part, target: str) -> str:
    """With the better of the baselines."""
    found = evaluation.parts[part]
    rivals = {"a linear model": evaluation.baseline, "a quadratic surface": evaluation.quadratic}
    errors = {name: own[part][target].error for name, own in rivals.items() if own}
    name, error = min(errors.items(), key=lambda pair: pair[1] or 0)
    scores = found.scores[target]
    if found.new or found.tame or error is None:  # the baselines were scored on other rows
        return ""
    if isinstance(scores, ClassScores):
        return f"; {name} gets {1 - error:.1%}"
    ratio = error / scores.rmse if scores.rmse else 1.0
    if ratio > 1 + _ALIKE:
        return f"; the error of {name} is {number(ratio, 3)} times as large"
    return f"; {name} does {'about as well' if ratio > 1 - _ALIKE else 'better'}"


def _where(found: Assessment, target: str, where: str, rows: str) -> str:
    if found.trained_on:
        where = f"on the {counted(found.new_rows, 'row')} of {rows} that it was not trained on"
    if found.wild_lines:
        of_all = _figures((found.new or found.scores)[target])
        where += f", without {counted(len(found.wild_lines), 'outlier')} ({of_all} with all rows)"
    return where


def _grounds(
    evaluation: Evaluation, target: str, in_hand: tuple[str, Assessment] | None
) -> _Grounds | None:
    if in_hand and in_hand[1].new_rows and in_hand[1].fair(target).error is not None:
        name, found = in_hand
        return _Grounds(found.fair(target), _where(found, target, f"on {name}", name))
    part = evaluation.headline()
    if part is Part.TRAIN:
        return None
    found = evaluation.parts[part]
    where = f"in {PARTS[part]}"
    if part is Part.CROSS_VALIDATION and (folds := evaluation.folds):
        cases = {Split.BY_GROUP: f", for a new {folds.key}", Split.FORWARD: ", for later times"}
        where += cases.get(folds.split, "")
    where = _where(found, target, where, "the validation table")
    return _Grounds(found.fair(target), where, _comparison(evaluation, part, target))


def _matters(harder: Harder, target: str, usual: Scores) -> bool:
    """Rows that the user may never ask about do only if the model is of no use there."""
    if target not in harder.scores:
        return False
    return harder.case.is_binding or (harder.scores[target].is_useless and not usual.is_useless)


def _on_the_scores(
    evaluation: Evaluation, target: str, in_hand: tuple[str, Assessment] | None
) -> Verdict:
    grounds, harder = _grounds(evaluation, target, in_hand), evaluation.harder
    if target in evaluation.caveats:
        figures = f" ({_figures(grounds.scores)} {grounds.where})" if grounds else ""
        because = evaluation.caveats[target]
        return Verdict(f"Do not trust the score of {target}{figures}, because {because}.", "bad")
    if grounds is None:
        return Verdict(
            f"How well the model predicts {target} on new rows is not known, because none were "
            "held out; train with `folds: 5` to find out.",
            "fair",
        )
    words, style = _grade(grounds.scores)
    own = f"{_figures(grounds.scores)} {grounds.where}"
    if harder is None or not _matters(harder, target, grounds.scores):
        advice = ", so do not rely on it" if words == _GRADES[-1][1] else ""
        return Verdict(
            f"The model predicts {target} {words}{advice}: {own}{grounds.comparison}.", style
        )
    scores = harder.scores[target]
    hard_words, hard_style = _grade(scores)
    if not in_hand and evaluation.headline() is Part.CROSS_VALIDATION:
        own = f"{_figures(grounds.scores)} between known rows"
    is_harder = (scores.error or 0) > _HARDER * (grounds.scores.error or 0)
    if harder.case.is_binding and is_harder and not in_hand:
        hard = f"{hard_words} {harder.words} ({_figures(scores)})"
        text = f"The model predicts {target} {hard}, against {own}; {harder.remedy}."
        return Verdict(text, hard_style)
    is_lower = is_harder and scores.skill < grounds.scores.skill and hard_words != words
    hard = f"{f'but {hard_words}' if is_lower else 'and'} {harder.words}"
    hard += f" ({_figures(scores)})" if is_lower else f" gets {_figures(scores)}"
    style = "fair" if style == "good" and is_lower and hard_style != "good" else style
    return Verdict(f"The model predicts {target} {words} ({own}), {hard}; {harder.remedy}.", style)


def verdict(
    evaluation: Evaluation, target: str, in_hand: tuple[str, Assessment] | None = None
) -> Verdict:
    """`in_hand` is the name and the assessment of rows that training did not score."""
    found = _on_the_scores(evaluation, target, in_hand)
    sentences = [found.text, evaluation.advice]
    if count := evaluation.bounds.get(target):
        sentences.append(
            f"In {counted(count, 'row')}, {target} is only a bound, which was fitted and scored "
            "as if it had been measured."
        )
    return Verdict(" ".join(filter(None, sentences)), found.style)

"""The report's prose: the verdict, and the methods paragraph."""

from dataclasses import dataclass

from tfann.config.keys import Config
from tfann.explain.evidence import Evidence
from tfann.explain.score_tables import PARTS, family_lines, folds_text
from tfann.model.fitted import Fitted
from tfann.model.outcome import Course, Outcome, Part
from tfann.model.scores import ClassScores, Scores
from tfann.schema.encoding import Schema
from tfann.text import number

# The least skill for each grade, its words and its style.
_GRADES = (
    (0.95, "very well", "good"),
    (0.8, "well", "good"),
    (0.5, "only roughly", "fair"),
    (0.05, "poorly", "bad"),
    (-float("inf"), "no better than a guess: do not rely on it", "bad"),
)
_ALIKE = 0.05  # errors within this share of each other
_SCALINGS = {
    "standard": "Numeric columns were standardised.",
    "minmax": "Numeric columns were scaled to 0-1.",
    "none": "Columns were not scaled.",
}


@dataclass(frozen=True)
class Verdict:
    text: str
    style: str  # good, fair or bad


def _detail(scores: Scores) -> str:
    if isinstance(scores, ClassScores):
        right, commonest = scores.accuracy or 0, scores.commonest_share
        return f"{right:.1%} of labels are right; the commonest is {commonest:.1%}."
    return f"the typical error (RMSE) is {number(scores.rmse, 3)}, and R² is {scores.skill:.4f}."


def _against_linear(scores: Scores, linear: Scores) -> str:
    if isinstance(scores, ClassScores) or isinstance(linear, ClassScores):
        return f" A linear model gets {linear.accuracy or 0:.1%}."
    if not scores.rmse or not linear.rmse:
        return ""
    ratio = linear.rmse / scores.rmse
    if ratio > 1 + _ALIKE:
        return f" A linear model's error is {number(ratio, 3)} times as large."
    return f" A linear model does {'about as well' if ratio > 1 - _ALIKE else 'better'}."


def _graded(target: str, scores: Scores, where: str, comparison: str = "") -> Verdict:
    words, style = next((w, s) for least, w, s in _GRADES if not scores.skill < least)
    text = f"The model predicts {target} {words}. {where}, {_detail(scores)}{comparison}"
    return Verdict(text, style)


def verdict(outcome: Outcome, target: str, evidence: Evidence | None) -> Verdict:
    if evidence and evidence.is_new and evidence.scores[target].accuracy is not None:
        return _graded(target, evidence.scores[target], f"On {evidence.name}")
    part = outcome.headline()
    scores = outcome.evaluation.scores[part][target]
    if part is Part.TRAIN:
        text = (
            f"How well the model predicts {target} on new rows is not known, because none were "
            f"held out. In training, {_detail(scores)} Train with folds: 5 to find out."
        )
        return Verdict(text, "fair")
    comparison = _against_linear(scores, outcome.evaluation.baseline[part][target])
    return _graded(target, scores, f"In {PARTS[part]}", comparison)


def _encoding(schema: Schema, scaling: str) -> list[str]:
    text = [_SCALINGS[scaling]]
    if logs := [column.name for column in (*schema.inputs, *schema.targets) if column.log]:
        text.append(f"Logarithms were taken of {', '.join(logs)}.")
    if any(column.levels for column in schema.inputs):
        text.append("Categories were one-hot encoded.")
    if any(column.has_missing for column in schema.inputs):
        text.append("Missing inputs were filled with the mean and flagged by an indicator.")
    return text


def _fitting(course: Course, config: Config) -> str:
    loss = "cross-entropy" if config.classifies else f"{config.loss} loss"
    if course.families:
        families = "; ".join(family_lines(course))
        return f"Stopping points and shares were chosen by held-out {loss}: {families}."
    from tfann.training.solvers.registry import OPTIMIZERS

    penalty = {"None": "no", "bayesian": "Bayesian (evidence)"}.get(
        config.regularization, f"{config.regularization} (rate {config.regularization_rate:g})"
    )
    rate = f" at a rate of {course.learning_rate:.3g}" if course.learning_rate else ""
    return (
        f"The {loss} with {penalty} regularisation was minimised by "
        f"{OPTIMIZERS[course.solver].title}{rate} for {course.steps:,} steps."
    )


def methods(fitted: Fitted, config: Config) -> str:
    outcome, course, schema = fitted.outcome, fitted.outcome.course, fitted.schema
    structure = fitted.network.structure(len(schema.features))
    targets = ", ".join(target.name for target in schema.targets)
    model = (
        "a weighted blend of feed-forward networks" if course.families else "a feed-forward network"
    )
    text = [
        f"{targets} was modelled from {len(schema.inputs)} inputs by {model} ({structure}; "
        f"{fitted.network.size:,} weights), fitted to {outcome.rows:,} rows.",
        *_encoding(schema, config.scaling_in_effect),
        _fitting(course, config),
    ]
    if course.effective_parameters is not None:
        text.append(f"The effective number of parameters was {course.effective_parameters:.1f}.")
    if folds := outcome.evaluation.folds:
        text.append(f"Error was estimated by cross-validation ({folds_text(folds)}).")
    versions = ", ".join(f"{name} {version}" for name, version in outcome.versions.items())
    text.append(f"The seed was {config.seed}. Software: {versions}.")
    return " ".join([*text, f"SHA-256 of the training values: {outcome.data_sha256}."])

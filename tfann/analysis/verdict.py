"""The report's prose: the verdict, and the methods paragraph."""

from typing import Any

from tfann import wording
from tfann.analysis.evidence import Evidence
from tfann.config.keys import Config
from tfann.fitted import Fitted
from tfann.wording import number

_GRADES = ((0.95, "very well"), (0.8, "well"), (0.5, "only roughly"), (0.05, "poorly"))


def verdict(fitted: Fitted, target: str, evidence: Evidence | None) -> tuple[str, str]:
    """A style (good, fair or bad) and the text."""
    outcome = fitted.outcome
    part = next((p for p in ("validation", "cross_validation") if p in outcome), "train")
    if part == "validation" and not fitted.calibrations and not fitted.schema.classes:
        part = "train"  # the validation rows were the training rows
    scores, linear = outcome[part][target], outcome["baseline"][part][target]
    where = f"In {wording.PARTS[part]}"
    if evidence and evidence.part == "other" and evidence.scores[target]["accuracy"] is not None:
        scores, linear, part, where = evidence.scores[target], None, "other", f"On {evidence.name}"
    if "confusion" in scores:
        counts = [sum(row) for row in scores["confusion"]]
        chance = max(counts) / max(sum(counts), 1)
        skill = (scores["accuracy"] - chance) / (1 - chance) if chance < 1 else 0.0
        detail = f"{scores['accuracy']:.1%} of labels are right; the commonest is {chance:.1%}."
    else:
        skill = scores["r2"] or 0.0
        detail = f"the typical error (RMSE) is {number(scores['rmse'], 3)}, and R² is {skill:.4f}."
    if part == "train":
        return "fair", (
            f"How well the model predicts {target} on new rows is not known, because none were "
            f"held out. {where}, {detail} Train with folds: 5 to find out."
        )
    grade = next((words for least, words in _GRADES if skill >= least), None)
    text = f"The model predicts {target} {grade or 'no better than a guess: do not rely on it'}."
    style = "good" if skill >= 0.8 else "fair" if skill >= 0.5 else "bad"
    return style, f"{text} {where}, {detail}{_against_linear(scores, linear) if linear else ''}"


def _against_linear(scores: dict[str, Any], linear: dict[str, Any]) -> str:
    if "confusion" in scores:
        return f" A linear model gets {linear['accuracy']:.1%}."
    if not scores["rmse"] or not linear["rmse"]:
        return ""
    ratio = linear["rmse"] / scores["rmse"]
    if ratio > 1.05:
        return f" A linear model's error is {number(ratio, 3)} times as large."
    return f" A linear model does {'about as well' if ratio > 0.95 else 'better'}."


def methods(fitted: Fitted, config: Config) -> str:
    outcome, schema = fitted.outcome, fitted.schema
    structure = fitted.network.structure(len(schema.features))
    targets = ", ".join(target.name for target in schema.targets)
    model = (
        "a weighted blend of feed-forward networks"
        if outcome["solver"] == "auto"
        else "a feed-forward network"
    )
    text = [
        f"{targets} was modelled from {len(schema.inputs)} inputs by {model} ({structure}; "
        f"{fitted.network.size:,} weights), fitted to {outcome['rows']:,} rows."
    ]
    scaling = "standard" if config.chooses_networks else config.scaling
    text.append(
        {
            "standard": "Numeric columns were standardised.",
            "minmax": "Numeric columns were scaled to 0-1.",
            "none": "Columns were not scaled.",
        }[scaling]
    )
    if logs := [column.name for column in (*schema.inputs, *schema.targets) if column.log]:
        text.append(f"Logarithms were taken of {', '.join(logs)}.")
    if any(column.levels for column in schema.inputs):
        text.append("Categories were one-hot encoded.")
    if any(column.has_missing for column in schema.inputs):
        text.append("Missing inputs were filled with the mean and flagged by an indicator.")
    loss = "cross-entropy" if schema.classes else f"{config.loss} loss"
    if config.chooses_networks:
        families = "; ".join(wording.family_lines(outcome))
        text.append(f"Stopping points and shares were chosen by held-out {loss}: {families}.")
    else:
        penalty = {"None": "no", "bayesian": "Bayesian (evidence)"}.get(
            config.regularization, f"{config.regularization} (rate {config.regularization_rate:g})"
        )
        rate = f" at a rate of {outcome['learning_rate']:.3g}" if outcome["learning_rate"] else ""
        text.append(
            f"The {loss} with {penalty} regularisation was minimised by "
            f"{wording.SOLVERS[outcome['solver']]}{rate} for {outcome['steps']:,} steps."
        )
    if "effective_parameters" in outcome:
        text.append(
            f"The effective number of parameters was {outcome['effective_parameters']:.1f}."
        )
    if "folds" in outcome:
        text.append(f"Error was estimated by cross-validation ({wording.folds_text(outcome)}).")
    versions = ", ".join(f"{name} {version}" for name, version in outcome["versions"].items())
    text.append(f"The seed was {config.seed}. Software: {versions}.")
    return " ".join([*text, f"SHA-256 of the training values: {outcome['data_sha256']}."])

"""The report's paragraph on how the model was made."""

from tfann.config.keys import Config
from tfann.explain.score_tables import family_lines, folds_text
from tfann.model.fitted import Fitted
from tfann.model.law import Law
from tfann.model.outcome import Course, Rival
from tfann.schema.constraints import constraint_texts
from tfann.schema.encoding import Schema

_SCALINGS = {
    "standard": "Numeric columns were standardised.",
    "minmax": "Numeric columns were scaled to 0-1.",
    "none": "Columns were not scaled.",
}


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
        text = f"Stopping points and shares were chosen by held-out {loss}: {families}."
        is_taught = any(family.is_distilled and any(family.shares) for family in course.families)
        return (
            f"{text} The rough process's part was distilled into a network." if is_taught else text
        )
    from tfann.training.solvers.registry import OPTIMIZERS

    penalty = {"None": "no", "bayesian": "Bayesian (evidence)"}.get(
        config.regularization, f"{config.regularization} (rate {config.regularization_rate:g})"
    )
    rate = f" at a rate of {course.learning_rate:.3g}" if course.learning_rate else ""
    return (
        f"The {loss} with {penalty} regularisation was minimised by "
        f"{OPTIMIZERS[course.solver].title}{rate} for {course.steps:,} steps."
    )


def _of_formula(fitted: Fitted, law: Law) -> list[str]:
    errors = "relative errors" if law.target.log else "errors"
    text = [
        f"{law.target.name} was modelled as {law.text}, by least squares on the {errors} of "
        f"{fitted.outcome.rows:,} rows. Standard errors come from the slopes at the solution, and "
        f"intervals from Student's t with {law.freedom:,} degrees of freedom."
    ]
    if fitted.network.members:
        how = "as a share of its value" if law.is_relative else "added to it"
        text.append(
            f"A small network was fitted to what the formula left, {how}. The parameters were "
            "fitted without the part of it that is due to other inputs."
        )
    return text


def _of_networks(fitted: Fitted, config: Config) -> list[str]:
    outcome, course, schema = fitted.outcome, fitted.outcome.course, fitted.schema
    structure = fitted.network.structure(len(schema.features))
    targets = ", ".join(target.name for target in schema.targets)
    model = "a feed-forward network"
    if Rival.BLEND in outcome.evaluation.beside:
        model += " distilled from a blend"
    elif course.families:
        model = "a weighted blend of feed-forward networks"
    return [
        f"{targets} was modelled from {len(schema.inputs)} inputs by {model} ({structure}; "
        f"{fitted.network.size:,} weights), fitted to {outcome.rows:,} rows.",
        *_encoding(schema, config.scaling_in_effect),
        _fitting(course, config),
    ]


def methods(fitted: Fitted, config: Config) -> str:
    outcome, course, schema = fitted.outcome, fitted.outcome.course, fitted.schema
    law = fitted.network.law
    text = _of_formula(fitted, law) if law else _of_networks(fitted, config)
    if constraints := constraint_texts(schema):
        text.append(f"By construction: {'; '.join(constraints)}.")
    if config.start_from:
        text.append("Training started from an earlier model, and kept its scaling.")
    if course.effective_parameters is not None:
        text.append(f"The effective number of parameters was {course.effective_parameters:.1f}.")
    if folds := outcome.evaluation.folds:
        text.append(f"Error was estimated by cross-validation ({folds_text(folds)}).")
    if harder := outcome.evaluation.harder:
        text.append(f"The error {harder.words} is that of a small Bayesian network on such folds.")
    if config.weight:
        text.append(f"Rows and scores were weighted by {config.weight}.")
    versions = ", ".join(f"{name} {version}" for name, version in outcome.versions.items())
    text.append(f"The seed was {config.seed}. Software: {versions}.")
    return " ".join([*text, f"SHA-256 of the training values: {outcome.data_sha256}."])

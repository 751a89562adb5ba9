"""Each command's result as lines of text."""

from typing import TYPE_CHECKING, Any

import numpy as np

from tfann.api import Model
from tfann.cli.terminal import grid_lines
from tfann.explain import score_tables as tables
from tfann.explain.verdict import Verdict, in_brief, verdicts
from tfann.limits import FEW_TARGETS
from tfann.model.network import Network
from tfann.model.outcome import Rival
from tfann.model.scores import ClassScores
from tfann.schema.constraints import constraint_texts
from tfann.schema.encoding import Kind
from tfann.schema.roles import ColumnSummary
from tfann.store.header import read_assessment
from tfann.text import counted, listed, number, percent

if TYPE_CHECKING:
    from tfann.explain.explanation import Explanation

_LISTED_TRIALS, _BAR_WIDTH = 15, 30
_PERCENTILES = ("1", "5", "50", "95", "99")


def _course_lines(model: Model) -> list[str]:
    outcome, course = model.fitted.outcome, model.fitted.outcome.course
    size = counted(model.fitted.network.size, "weight")
    fitted = f"Fitted:  {counted(outcome.rows, 'row')} in {outcome.seconds:.1f} s"
    fitted += f" on the {outcome.device}"
    if law := model.fitted.network.law:
        corrected = f", corrected by a network ({size})" if model.fitted.network.members else ""
        return [f"Formula: {law.text}{corrected}", fitted]
    if Rival.BLEND in outcome.evaluation.beside:
        return [f"Network: {model.structure}, {size}, distilled from a blend", fitted]
    if course.families:
        return [f"Network: a blend with {size}", fitted]
    rate = f" at rate {course.learning_rate:.3g}" if course.learning_rate else ""
    if course.diverged_rate:
        rate += f", after {course.diverged_rate:.3g} diverged"
    if course.effective_parameters is not None:
        size += f", {course.effective_parameters:.1f} effective parameters"
    return [
        f"Network: {model.structure}, {size}",
        f"{fitted}, {counted(course.steps, 'step')} of {course.solver}{rate}",
    ]


def model_lines(model: Model) -> list[str]:
    evaluation, schema = model.fitted.outcome.evaluation, model.fitted.schema
    precision = model.config.shown_precision
    inputs = (c.name if c.kind is Kind.NUMBER else f"{c.name} ({c.kind})" for c in schema.inputs)
    lines = [
        f"Inputs:  {listed(inputs, 12)}",
        f"Target:  {listed(model.targets, 12)}",
        *([f"Always:  {listed(texts, 12)}"] if (texts := constraint_texts(schema)) else []),
        *(f"Tied:    {tie.text(schema.inputs)}" for tie in model.fitted.ties),
        *_course_lines(model),
    ]
    if (course := model.fitted.outcome.course).parameters:
        lines += ["", *grid_lines(tables.parameter_grid(course)), "", *course.findings]
    else:
        lines.append(f"Stopped: {tables.STOPS[course.stop]}")
    lines += [""] if lines[-1] else []
    for grid in tables.training_grids(evaluation, precision):
        lines += [*grid_lines(grid), ""]
    if precision:
        lines.append(tables.accuracy_text(precision))
    if evaluation.folds:
        folds = tables.folds_text(evaluation.folds)
        has_spread = evaluation.folds.count > 1 and len(model.targets) <= FEW_TARGETS
        spread = "; +/- is the deviation over folds" if has_spread else ""
        lines.append(f"Cross-validation: {folds}{spread}.")
    return lines


def verdict_lines(model: Model, found: dict[str, Verdict] | None = None) -> list[str]:
    found = found or verdicts(model.fitted, model.config.shown_precision)
    return ["", *(verdict.text for verdict in in_brief(found))]


def share_lines(model: Model) -> list[str]:
    shares = [f"  {line}" for line in tables.family_lines(model.fitted.outcome.course)]
    return ["", "Shares of the blend:", *shares] if shares else []


def weight_lines(network: Network) -> list[str]:
    lines = [
        "",
        "Weights act on scaled values. A kernel's rows are inputs, and its columns are units.",
    ]
    for m, member in enumerate(network.members, 1):
        owner = f"member {m}, " if len(network.members) > 1 else ""
        for n, layer in enumerate(member.layers, 1):
            grid = [
                ["", *(f"{w:.9g}" for w in row)] for row in np.vstack([layer.kernel, layer.bias])
            ]
            grid[0][0], grid[-1][0] = "kernel", "bias"
            lines += ["", f"{owner}layer {n} ({layer.activation})", *grid_lines(grid)]
    return lines


def table_lines(rows: int, columns: dict[str, ColumnSummary]) -> list[str]:
    lines = [f"{counted(rows, 'row')}, {counted(len(columns), 'column')}", ""]
    lines += grid_lines(tables.column_grid(columns))
    if suspects := [text for column in columns.values() for text in column.suspect]:
        lines += ["", *suspects]
    return lines


def validation_lines(result: dict[str, Any], precision: float | None) -> list[str]:
    found, targets = read_assessment(result, result["targets"]), result["targets"].items()
    coverage = {name: scores["coverage"] for name, scores in targets if "coverage" in scores}
    lines = grid_lines(tables.validation_grid(found, coverage, precision, list(found.scores)))
    first = next(iter(found.scores.values()))
    if isinstance(first, ClassScores):
        return [*lines, "", *grid_lines(tables.confusion_grid(first))]
    lines += ["", tables.BIAS_TEXT]
    return [*lines, tables.accuracy_text(precision)] if precision else lines


def requirement_lines(result: dict[str, Any]) -> list[str]:
    lines = []
    for check in result["requirements"]:
        values = listed(f"{name} = {number(value, 6)}" for name, value in check["values"].items())
        lines.append(f"{'Met' if check['met'] else 'NOT MET'}: {check['requirement']} ({values})")
    return ["", *lines] if lines else []


def spread_lines(result: dict[str, Any]) -> list[str]:
    def cells(found: dict[str, Any]) -> dict[str, str]:
        mean, deviation = found["mean"], found["deviation"]
        digits = (
            int(np.clip(3 + np.log10(abs(mean) / deviation), 4, 12)) if mean and deviation else 6
        )
        ends = " to ".join(number(end, digits) for end in found["interval"] or ())
        return {
            "mean": number(mean, digits),
            "deviation": number(deviation, 3),
            **{f"percentile {p}": number(found["percentiles"][p], digits) for p in _PERCENTILES},
            **{f"variance from {n}": f"{own:.1%}" for n, own in found["variance_shares"].items()},
            "the model's own RMSE": number(found["model_error"], 3),
            f"its {100 * result['level']:g}% interval at the centre": ends or "-",
        }

    columns = {name: cells(found) for name, found in result["targets"].items()}
    grid = [[f"{result['draws']:,} draws", *columns]]
    grid += [
        [title, *(own[title] for own in columns.values())] for title in next(iter(columns.values()))
    ]
    lines = [*grid_lines(grid), ""]
    lines += [
        f"{percent(share)} of the draws meet {text}."
        for text, share in result["requirements"].items()
    ]
    if len(result["requirements"]) > 1:
        lines.append(f"{percent(result['share_met'])} meet all of these.")
    return [*lines, "The figures are for what the model predicts. Its own error comes on top."]


def _bar(size: float, low: float, high: float) -> str:
    """Left or right of a line, which stands where 0 is between `low` and `high`."""
    unit = (high - low) / _BAR_WIDTH or 1.0
    left, bar = round(-low / unit), "#" * round(abs(size) / unit)
    return f"{bar:>{left}}|" if size < 0 else f"{'':{left}}|{bar}"


def explanation_lines(found: "Explanation") -> list[str]:
    lines, is_one = [], len(found.values) == 1
    for bars in found.bars():
        texts, ends = bars.texts(), (bars.sizes.min(initial=0), bars.sizes.max(initial=0))
        first, *steps, last = (text.rjust(max(map(len, texts))) for text in texts)
        grid = [
            [
                name,
                value,
                step if is_one else step.replace("+", " ", 1),
                _bar(size, *ends),
            ]
            for (name, value), step, size in zip(bars.inputs, steps, bars.sizes, strict=True)
        ]
        if is_one:
            lines.append(f"{bars.output}, from the model's mean prediction to this one:")
            grid = [["baseline", "", first, ""], *grid, ["prediction", "", last, ""]]
        else:
            lines.append(
                f"{bars.output}: mean sizes of the contributions to {len(found.values):,} rows"
            )
        lines += [*(f"  {line}" for line in grid_lines(grid)), ""]
    if not is_one:
        return [*lines, "--row N shows one row, and --output FILE.csv writes all."]
    return lines[:-1]


def export_lines(result: dict[str, Any]) -> list[str]:
    check = "not run"
    if result["largest_difference"] is not None:
        check = f"the largest difference from predict is {result['largest_difference']:.2g}"
        check += f", on {result['check_rows']} made-up rows"
    return [*result["description"], "", f"Self-check: {check}.", f"Wrote {result['output']}"]


def tune_lines(result: dict[str, Any]) -> list[str]:
    grid = [["rank", result["measure"], "+/-", "weights", "settings", ""]]
    for rank, trial in enumerate(result["trials"], 1):
        is_marked = trial["trial"] == result["smallest_near_best"]
        settings = " ".join(
            f"{value}" if isinstance(value, str | list) else f"{key}={value:g}"
            for key, value in trial["settings"].items()
            if key != "hidden_floors_num"
        )
        if rank <= _LISTED_TRIALS or is_marked:
            errors = number(trial["error"]), number(trial["standard_error"], 2)
            grid.append(
                [str(rank), *errors, f"{trial['weights']:,}", settings, "*" if is_marked else ""]
            )
    return [
        *grid_lines(grid),
        "",
        "* the smallest network within one standard error (+/-) of the best.",
        "The best of many trials scores a little too well; check it on new rows.",
    ]

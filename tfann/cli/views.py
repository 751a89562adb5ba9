"""Each command's result as lines of text."""

from typing import Any

import numpy as np

from tfann import wording
from tfann.api import Model
from tfann.cli.terminal import grid_lines
from tfann.errors import counted, listed
from tfann.wording import number


def _confusion(scores: dict[str, Any]) -> list[str]:
    return ["", *grid_lines(wording.confusion_grid(scores))] if "confusion" in scores else []


def model_lines(model: Model) -> list[str]:
    outcome, schema = model.outcome, model.fitted.schema
    inputs = (c.name + ("" if c.kind == "number" else f" ({c.kind})") for c in schema.inputs)
    lines = [f"Inputs:  {listed(inputs, 12)}", f"Target:  {listed(model.targets, 12)}"]
    size = counted(model.fitted.network.size, "weight")
    fitted = f"Fitted:  {counted(outcome['rows'], 'row')} in {outcome['seconds']:.1f} s"
    fitted += f" on the {outcome['device']}"
    if "families" in outcome:
        lines += [
            f"Network: a blend with {size}",
            *(f"  {line}" for line in wording.family_lines(outcome)),
            fitted,
        ]
    else:
        rate = f" at rate {outcome['learning_rate']:.3g}" if outcome["learning_rate"] else ""
        if "effective_parameters" in outcome:
            size += f", {outcome['effective_parameters']:.1f} effective parameters"
        lines += [
            f"Network: {model.structure}, {size}",
            f"{fitted}, {counted(outcome['steps'], 'step')} of {outcome['solver']}{rate}",
        ]
    lines.append(f"Stopped: {wording.STOPS[outcome['stop']]}")
    for target in model.targets:
        lines += ["", *grid_lines(wording.outcome_grid(outcome, target))]
    lines.append("")
    if not schema.classes:
        lines.append(wording.accuracy_text(model.config.precision))
    if "folds" in outcome:
        lines.append(
            f"Cross-validation: {wording.folds_text(outcome)}; +/- is the deviation over folds."
        )
    elif "validation" not in outcome:
        lines.append("Training scores flatter a network; `folds: 5` adds scores on held-out rows.")
    return lines


def weight_lines(members: list[dict[str, Any]]) -> list[str]:
    lines = [
        "",
        "Weights act on scaled values. A kernel's rows are inputs, and its columns are units.",
    ]
    for m, member in enumerate(members, 1):
        for n, layer in enumerate(member["layers"], 1):
            title = f"member {m}, " * (len(members) > 1) + f"layer {n} ({layer['activation']})"
            rows = np.vstack([layer["kernel"], layer["bias"]])
            labels = ["kernel", *[""] * (len(rows) - 2), "bias"]
            grid = [
                [label, *(f"{w:.9g}" for w in row)] for label, row in zip(labels, rows, strict=True)
            ]
            lines += ["", title, *grid_lines(grid)]
    return lines


def table_lines(result: dict[str, Any]) -> list[str]:
    columns = result["columns"]
    lines = [f"{counted(result['rows'], 'row')}, {counted(len(columns), 'column')}", ""]
    suspects = [text for column in columns.values() for text in column["suspect"]]
    return lines + grid_lines(wording.column_grid(columns)) + [""] * bool(suspects) + suspects


def validation_lines(result: dict[str, Any]) -> list[str]:
    scores = next(iter(result["targets"].values()))
    lines = grid_lines(wording.score_grid(result["targets"], counted(result["rows"], "row")))
    accuracy = wording.accuracy_text(result["precision"])
    return lines + (_confusion(scores) or ["", accuracy])


def export_lines(result: dict[str, Any]) -> list[str]:
    check = "not run"
    if result["largest_difference"] is not None:
        check = f"the largest difference from predict is {result['largest_difference']:.2g}"
        check += f", on {result['check_rows']} made-up rows"
    return [*result["description"], "", f"Self-check: {check}.", f"Wrote {result['output']}"]


def solve_lines(result: dict[str, Any]) -> list[str]:
    answers, first = result["answers"], result["answers"][0]
    titles = (
        [f"answer {n + 1}" for n in range(len(answers))] if result["reachable"] else ["closest"]
    )
    grid = [["", *titles]]
    for part in ("inputs", "outputs"):
        for name in first[part]:
            values = (answer[part][name] for answer in answers)
            grid.append(
                [
                    name + " (predicted)" * (part == "outputs"),
                    *(v if isinstance(v, str) else number(v, 6) for v in values),
                ]
            )
            if part == "outputs" and result["interval"]:
                ends = (
                    " to ".join(number(end, 5) for end in a["intervals"][name]) for a in answers
                )
                grid.append([f"  {100 * result['interval']:g}% interval", *ends])
    if result["reachable"]:
        return grid_lines(grid)
    closest = listed(f"{name} = {number(value, 6)}" for name, value in first["outputs"].items())
    heading = f"The wish is not reachable near the training data. The closest is {closest}."
    return [heading, "--bounds lets an input go further.", "", *grid_lines(grid)]


def tune_lines(result: dict[str, Any]) -> list[str]:
    grid = [["rank", result["measure"], "+/-", "weights", "settings", ""]]
    for rank, trial in enumerate(result["trials"], 1):
        is_marked = trial["trial"] == result["smallest_near_best"]
        settings = " ".join(
            f"{value}" if isinstance(value, str | list) else f"{key}={value:g}"
            for key, value in trial["settings"].items()
            if key != "hidden_floors_num"
        )
        if rank <= 15 or is_marked:
            errors = number(trial["error"]), number(trial["standard_error"], 2)
            grid.append([str(rank), *errors, f"{trial['weights']:,}", settings, "*" * is_marked])
    return [
        *grid_lines(grid),
        "",
        "* the smallest network within one standard error (+/-) of the best.",
        "The best of many trials scores a little too well; check it on new rows.",
    ]

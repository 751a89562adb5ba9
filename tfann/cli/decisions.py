"""What `solve` and `suggest` found, as lines of text."""

from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfann.cli.terminal import grid_lines
from tfann.design.conflict import conflict_text
from tfann.schema.encoding import Column, Kind, Schema
from tfann.text import listed, number

_MOST_SIDE_BY_SIDE = 6
Entry = dict[str, Any]


def _cell(value: float | str | None, column: Column | None) -> str:
    if isinstance(value, str):
        return value
    if value is None or not np.isfinite(value):
        return "-"
    return f"{column.rounded(value):.12g}" if column else number(value)


def _grid(
    entries: list[Entry], titles: list[str], level: float | None, columns: Sequence[Column]
) -> list[list[str]]:
    """A column for each entry. An input that is not among `columns` is shown in full."""
    known, first, grid = {column.name: column for column in columns}, entries[0], [["", *titles]]
    for name in first["inputs"]:
        values = [entry["inputs"][name] for entry in entries]
        cells = (_cell(own, known.get(name, Column(name, Kind.NUMBER))) for own in values)
        grid.append([name, *cells])
    for name in first["outputs"]:
        own = known.get(name)
        grid.append([f"{name} (predicted)", *(_cell(e["outputs"][name], own) for e in entries)])
        if level:
            ends = (" to ".join(_cell(end, own) for end in e["intervals"][name]) for e in entries)
            grid.append([f"  {100 * level:g}% interval", *ends])
    for text in first.get("formulas", ()):
        grid.append([text, *(_cell(e["formulas"][text], None) for e in entries)])
    return grid


def _laid_out(grid: list[list[str]], is_long: bool) -> list[str]:
    if is_long or len(grid[0]) > _MOST_SIDE_BY_SIDE + 1:
        grid = [[cell.strip() for cell in row] for row in zip(*grid, strict=True)]
    return grid_lines(grid)


def solve_lines(result: Entry, schema: Schema, args: Namespace) -> list[str]:
    answers, extrapolates = result["answers"], args.extrapolate
    chances = [Column(name, Kind.NUMBER, high=1.0) for name in schema.output_names()]
    columns = [*schema.inputs, *(chances if schema.classes else schema.targets)]
    if result["reachable"]:
        titles = [f"answer {n + 1}" for n in range(len(answers))]
        return _laid_out(_grid(answers, titles, result["interval"], columns), bool(args.tradeoff))
    pairs = zip(answers[0]["outputs"].items(), columns[len(schema.inputs) :], strict=True)
    closest = listed(f"{name} = {_cell(value, column)}" for (name, value), column in pairs)
    where = "within the ranges" if extrapolates else "near the training data"
    where += f" with {100 * args.confidence:g}% confidence" if args.confidence else ""
    further = "--bounds widens a range." if extrapolates else "--extrapolate looks further."
    return [
        f"The goal is not reachable {where}. {conflict_text(result['conflict'])}.",
        f"The closest is {closest}. {further}",
        "",
        *grid_lines(_grid(answers, ["closest"], result["interval"], columns)),
    ]


def suggest_lines(result: Entry) -> list[str]:
    titles = [f"run {n + 1}" for n in range(len(result["runs"]))]
    return _laid_out(_grid(result["runs"], titles, result["interval"], ()), False)

"""One self-contained HTML page about a model."""

from functools import cache, partial
from itertools import groupby, product
from pathlib import Path
from typing import Any

import numpy as np

from tfann.config.keys import Config
from tfann.errors import TfannError
from tfann.explain import effects, figures
from tfann.explain.evidence import gather
from tfann.explain.methods import methods
from tfann.explain.pages import render
from tfann.explain.score_tables import Grid, accuracy_text, column_grid
from tfann.explain.sections import Plot, Sources, section
from tfann.files import check_writable
from tfann.model.fitted import Fitted
from tfann.model.prediction import time_input
from tfann.model.records import Records
from tfann.notes import Severity, collected_notes
from tfann.schema.roles import ColumnSummary
from tfann.store.guard import Guard
from tfann.tables.write import own_block, write_file

_LISTED_COLUMNS, _LONGEST_RUN = 60, 8
_MOST_NOTES = 40
_LEAST_ROWS, _MADE_UP_ROWS = 10, 500  # for importance and response curves


def _column_grid(columns: dict[str, ColumnSummary]) -> Grid:
    """In a wide table, a long run of columns that were read alike takes one row."""
    header, *rows = column_grid(columns)
    grid = [header]
    for _, alike in groupby(rows, key=lambda row: row[1:3] + row[4:]):
        run = list(alike)
        if len(rows) > _LISTED_COLUMNS and len(run) > _LONGEST_RUN:
            run[3:-1] = [[f"… {len(run) - 4} more like these", *("" for _ in header[1:])]]
        grid += run
    return grid


def _network(fitted: Fitted) -> Plot:
    caption = "At most 8 units of a layer are drawn."
    if len(fitted.network.members) > 1:
        caption = f"The member with the greatest share. {caption}"
    names = [column.name for column in fitted.schema.inputs]
    return Plot(
        "network", figures.drawing(fitted.network, names, fitted.schema.output_names()), caption
    )


def _legend(fitted: Fitted, config: Config) -> str:
    text = "+/- is the standard deviation over folds. The linear baseline is "
    if fitted.schema.classes:
        return text + "logistic regression on the same inputs."
    text += "ridge regression on the same inputs"
    text += (
        ", and the quadratic one adds their squares and products."
        if fitted.outcome.evaluation.quadratic
        else "."
    )
    return f"{text} {accuracy_text(config.precision)}" if config.shown_precision else text


def _write_figures(plots: list[Plot], folder: Path, guard: Guard) -> None:
    for plot, suffix in product(plots, (".svg", ".csv")):  # all or none
        guard.check(folder / (plot.name + suffix), is_named=False)
    for plot in plots:
        with guard.replacing(folder / f"{plot.name}.svg", is_named=False) as draft:
            draft.write_text(plot.figure.svg, "utf-8")
        with guard.replacing(folder / f"{plot.name}.csv", is_named=False) as draft:
            write_file([own_block(plot.figure.numbers)], draft)


def write_report(
    fitted: Fitted,
    trained: Config,
    records: Records,
    data: Any,
    options: Config,
    path: Path,
    figure_folder: Path | None,
    guard: Guard,
) -> None:
    """`trained` is the model's own config, and `options` says how to read `data`."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise TfannError(f"A report's name must end in .html; rename {path}.")
    guard.check(path)
    if figure_folder:
        check_writable(figure_folder)
    with collected_notes() as reading_notes:
        evidence = gather(fitted, trained, records.trained, data, options)
    notes = list(fitted.outcome.notes)
    if evidence is None or evidence.in_hand:  # else training has noted the same
        notes += reading_notes
    warnings_first = sorted(notes, key=lambda note: note.severity is not Severity.WARNING)

    rows_are_made_up = evidence is None or len(evidence.sample.lines) < _LEAST_ROWS
    if evidence and not rows_are_made_up:
        values = evidence.sample.values
    else:
        rng = np.random.default_rng(0)
        values = np.column_stack(
            [c.spread(rng.random(_MADE_UP_ROWS)) for c in fitted.schema.inputs]
        )
    moves, network = effects.importance(fitted, values), _network(fitted)
    targets = range(len(fitted.schema.targets))
    held_out = [] if fitted.schema.classes else records.held_out_numbers()
    time = time_input(fitted.schema, trained.time)
    response = cache(partial(effects.response, fitted, values))  # it has all targets' curves
    sources = Sources(evidence, held_out, time, response, moves, trained.shown_precision)
    sections = [section(fitted, index, sources) for index in targets]
    page = render(
        "report.html",
        sections=sections,
        rows_are_made_up=rows_are_made_up,
        network=network,
        columns=_column_grid(fitted.outcome.columns),
        notes=[str(note) for note in warnings_first][:_MOST_NOTES],
        methods=methods(fitted, trained),
        legend=_legend(fitted, trained),
    )
    if figure_folder:
        plots = [plot for own in sections for plot in (*own.plots, *own.responses)]
        _write_figures([*plots, network], figure_folder, guard)
    with guard.replacing(path) as draft:
        draft.write_text(page, "utf-8")

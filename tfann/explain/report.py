"""One self-contained HTML page about a model."""

from itertools import groupby, product
from pathlib import Path
from typing import Any

import numpy as np

from tfann.config.keys import Config
from tfann.errors import TfannError
from tfann.explain import plots
from tfann.explain.evidence import gather, training_rows
from tfann.explain.methods import methods
from tfann.explain.pages import formula_parts, render
from tfann.explain.plots import Plot
from tfann.explain.score_tables import BIAS_TEXT, Grid, accuracy_text, column_grid
from tfann.explain.sections import section
from tfann.explain.study import Study
from tfann.explain.verdict import in_brief
from tfann.files import check_writable
from tfann.model.fitted import Fitted
from tfann.model.records import Records
from tfann.notes import Severity, collected_notes, one_of_each_kind
from tfann.schema.roles import ColumnSummary
from tfann.store.guard import Guard
from tfann.tables.write import own_block, write_file

_LISTED_COLUMNS, _LONGEST_RUN = 60, 8
_MOST_NOTES, _FEW_SETTINGS = 40, 8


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


def _may_be_designed(fitted: Fitted) -> bool:
    """All inputs had few settings, but perhaps for a run's number."""
    few = sum(len(np.unique(own)) <= _FEW_SETTINGS for own in fitted.quantiles)
    return few >= max(2, len(fitted.quantiles) - 1) and not fitted.schema.classes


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
    text += f" {BIAS_TEXT}"
    return f"{text} {accuracy_text(config.precision)}" if config.shown_precision else text


def _write_figures(drawn: list[Plot], folder: Path, guard: Guard) -> None:
    for plot, suffix in product(drawn, (".svg", ".csv")):  # all or none
        guard.check(folder / (plot.name + suffix), keeps_edits=True)
    for plot in drawn:
        with guard.replacing(folder / f"{plot.name}.svg", keeps_edits=True) as draft:
            draft.write_text(plot.figure.svg, "utf-8")
        with guard.replacing(folder / f"{plot.name}.csv", keeps_edits=True) as draft:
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
    with (
        collected_notes() as reading_notes,
        one_of_each_kind([t.name for t in fitted.schema.targets]),
    ):
        evidence = gather(fitted, trained, records.trained, data, options)
    notes = list(fitted.outcome.notes)
    if evidence is None or evidence.in_hand:  # else training has noted the same
        notes += reading_notes
    warnings_first = sorted(notes, key=lambda note: note.severity is not Severity.WARNING)

    study = Study(fitted, trained, records, evidence)
    targets = range(len(fitted.schema.targets))
    runs = training_rows(fitted, trained)
    sections = [section(study, index, trained.shown_precision, runs) for index in targets]
    network = [] if study.is_blend else plots.network(study, 0)
    network += [] if fitted.outcome.course.families else plots.learning_curve(study, 0)
    page = render(
        "report.html",
        sections=sections,
        verdicts=in_brief(study.verdicts),
        rows_are_made_up=study.are_made_up,
        lacks_the_runs=runs is None and _may_be_designed(fitted),
        is_classifier=bool(fitted.schema.classes),
        network=network,
        **formula_parts(fitted),
        columns=_column_grid(fitted.outcome.columns),
        notes=[str(note) for note in warnings_first][:_MOST_NOTES],
        methods=methods(fitted, trained),
        legend=_legend(fitted, trained),
    )
    if figure_folder:
        drawn = [p for own in sections for p in (*own.plots, *own.responses, *own.interactions)]
        _write_figures(drawn + network, figure_folder, guard)
    with guard.replacing(path) as draft:
        draft.write_text(page, "utf-8")

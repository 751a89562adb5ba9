"""A table of experiments: the runs that were made, failed or are under way, and the next sheet."""

from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np

from tfann.config.keys import Config
from tfann.config.reading import read_config
from tfann.design.answers import Answers
from tfann.design.goal import Wish, read_limits
from tfann.design.roles import with_roles
from tfann.notes import note
from tfann.schema import review
from tfann.schema.cells import read_cells
from tfann.schema.dataset import surveyed_dataset
from tfann.schema.encoding import UNSEEN, Kind, Schema
from tfann.schema.features import fit_schema, spans_decades
from tfann.schema.findings import Findings
from tfann.schema.given import as_cells
from tfann.schema.matching import input_values
from tfann.schema.roles import Role
from tfann.schema.survey import Survey, survey
from tfann.store.guard import Guard
from tfann.tables.dates import duration_text
from tfann.tables.numbers import MISSING, as_text
from tfann.tables.table import is_predicted
from tfann.tables.write import write_file
from tfann.text import counted, shown
from tfann.training.problem import Objective, Problem

_UNWRITTEN = ("", "na", "nan", "<na>", "null")  # as programs save a blank
_BELOW_THE_LEAST = 9  # so that 0 lies one decade below the least other value


@dataclass(frozen=True)
class Trials:
    found: Survey
    problem: Problem  # the runs that have a result
    under_way: np.ndarray  # (N, inputs)
    failed: np.ndarray  # likewise
    keeps_outliers: bool

    def place(self, row: int, target: int) -> str:
        """Of a result, with what stands there."""
        cell = self.found.kept[row], self.found.named["target"][target]
        return f"{self.found.table.place(*cell)}: {shown(self.found.table.cell(*cell))}"

    def write_next(self, runs: Answers, path: Path, guard: Guard) -> None:
        """The table's own columns, with what never changed filled in, and then what to expect."""
        found, columns = self.found, {}
        for profile, reason in zip(found.profiles, found.reasons, strict=True):
            column = profile.column
            is_constant = column.low == column.high and column.kind is not Kind.DATE
            is_kept = is_constant and reason.role is Role.IGNORED and not profile.missing
            if not is_predicted(column.name):
                cells = np.full(len(runs.values), column.low if is_kept else np.nan)
                columns[column.name] = as_cells(column, cells)
        # Without the formulas' values, which a later reading would take for columns of the table.
        plain = replace(runs, goal=replace(runs.goal, aims=(), requirements=()))
        columns |= runs.inputs()
        for column in (profile.column for profile in found.profiles):
            if column.is_duration and column.name in columns:  # as the table's other cells are
                columns[column.name] = [
                    None if cell is None else duration_text(timedelta(seconds=cell))
                    for cell in columns[column.name]
                ]
        with guard.replacing(path, keeps_edits=True) as draft:
            write_file([plain.block(columns, found.table.source)], draft)


def _with_logs(found: Survey, wish: Wish) -> Survey:
    """Columns over decades go into logarithm, also beside a control of 0."""
    inputs, profiles = found.with_role(Role.INPUT), list(found.profiles)
    limits = read_limits([profile.column for profile in inputs], wish)
    lowest = {inputs[limit.input].index: limit.values[0] for limit in limits}
    for profile in (*inputs, *found.with_role(Role.TARGET)):
        column, positive = profile.column, profile.values[profile.values > 0]
        least = min(column.low, lowest.get(profile.index, np.inf))
        is_wide = spans_decades(positive) or profile.index in found.named["log"]
        if column.kind is Kind.NUMBER and is_wide and least >= 0 and len(positive):
            offset = 0.0 if least else positive.min() / _BELOW_THE_LEAST
            profiles[profile.index] = replace(
                profile, column=replace(column, log=True, offset=offset)
            )
    return replace(found, profiles=profiles)


def _outcomes(found: Survey, config: Config) -> tuple[np.ndarray, np.ndarray]:
    """The rows that are under way, and those that failed: something stands where no result does."""
    targets = found.with_role(Role.TARGET)
    has_gaps = np.isnan([profile.values for profile in targets]).any(axis=0)
    rows = np.union1d(found.dropped, found.kept[has_gaps])
    for index in found.named["weight"] if len(rows) else ():
        weights = read_cells(
            found.table.take(rows), index, found.profiles[index].column, config, True
        )
        rows = rows[weights.values != 0]
    cells = (as_text(found.table.columns[own.index].take(rows)).to_pylist() for own in targets)
    texts = np.array([[cell.strip().lower() for cell in column] for column in cells], object)
    words = list({word.strip().lower() for word in config.missing} - MISSING)
    is_open, is_marked = np.isin(rows, found.dropped), ~np.isin(texts, _UNWRITTEN).all(axis=0)
    has_failed = (is_open & is_marked) | np.isin(texts, words).any(axis=0)
    return rows[is_open & ~has_failed], rows[has_failed]


def _settings(found: Survey, rows: np.ndarray, schema: Schema, config: Config) -> np.ndarray:
    if not len(rows):
        return np.empty((0, len(schema.inputs)))
    values = input_values(found.table.take(rows), schema, config, Findings())
    return values[~schema.unusable(values) & ~np.isnan(values).all(axis=1)]


def read_trials(data: Any, config: Config, wish: Wish) -> Trials:
    if "target_range" not in config.places:  # a guessed limit would hide any improvement
        config = read_config(config, target_range="None")
    config = with_roles(data, config, wish)
    found = survey(data, config)
    review.check(found, config, is_training=False)
    found = _with_logs(found, wish)
    schema = fit_schema(found, config, may_log=False)
    under_way, failed = (
        _settings(found, rows, schema, config) for rows in _outcomes(found, config)
    )
    if len(under_way):
        note(
            f"Taken as under way: {counted(len(under_way), 'row')} with no result yet. If a run "
            "failed, write - as its result."
        )
    if len(failed):
        note(
            f"Taken as failed: {counted(len(failed), 'run')} with a mark in place of a result. New "
            "runs keep away from there. If one is only under way, leave its result blank."
        )
    # A level that only ever failed is not offered again, and says nothing against its numbers.
    is_category = [bool(column.levels) for column in schema.inputs]
    failed = failed[~(failed[:, is_category] == UNSEEN).any(axis=1)]
    problem = Problem(
        schema, surveyed_dataset(found, schema, config), Objective("squared"), config.seed
    )
    return Trials(found, problem, under_way, failed, config.keep_outliers)

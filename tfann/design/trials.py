"""A table of experiments: the runs that were made, those under way, and a sheet for the next."""

from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np

from tfann.config.keys import Config
from tfann.config.reading import read_config
from tfann.design.answers import Answers
from tfann.design.goal import Wish
from tfann.design.roles import with_roles
from tfann.notes import note
from tfann.schema import review
from tfann.schema.dataset import surveyed_dataset
from tfann.schema.encoding import Kind
from tfann.schema.features import fit_schema
from tfann.schema.findings import Findings
from tfann.schema.given import as_cells
from tfann.schema.matching import input_values
from tfann.schema.roles import Role
from tfann.schema.survey import Survey, survey
from tfann.store.guard import Guard
from tfann.tables.dates import duration_text
from tfann.tables.table import is_predicted
from tfann.tables.write import write_file
from tfann.text import counted
from tfann.training.problem import Objective, Problem


@dataclass(frozen=True)
class Trials:
    found: Survey
    problem: Problem  # the runs that have a result
    under_way: np.ndarray  # (N, inputs)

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


def read_trials(data: Any, config: Config, wish: Wish) -> Trials:
    if config.classifies:
        raise config.error("task", "is classification, and suggest needs a measured number.")
    if "target_range" not in config.places:  # a guessed limit would hide any improvement
        config = read_config(config, target_range="None")
    config = with_roles(data, config, wish)
    found = survey(data, config)
    review.check(found, config, is_training=False)
    schema = fit_schema(found, config, may_log=True)
    waiting = found.dropped
    under_way = np.empty((0, len(schema.inputs)))
    if len(waiting):
        under_way = input_values(found.table.take(waiting), schema, config, Findings())
        under_way = under_way[~schema.unusable(under_way) & ~np.isnan(under_way).all(axis=1)]
    if len(under_way):
        note(f"Taken as under way: {counted(len(under_way), 'row')} with no result yet.")
    dataset = surveyed_dataset(found, schema, config)
    return Trials(found, Problem(schema, dataset, Objective("squared"), config.seed), under_way)

"""A table of experiments: the runs that were made, those under way, and a sheet for the next."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from tfann.config.keys import Config, Files
from tfann.config.reading import read_config
from tfann.design.answers import Answers
from tfann.design.goal import Wish
from tfann.design.roles import with_roles
from tfann.errors import TfannError
from tfann.notes import muted, note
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
from tfann.tables.numbers import as_text
from tfann.tables.read import read_blocks
from tfann.tables.table import is_predicted
from tfann.tables.write import write_file
from tfann.text import counted, shown
from tfann.training.problem import Objective, Problem


def _filled_in(path: Path, results: list[str]) -> str | None:
    """A result that the table at `path` has values of."""
    with suppress(TfannError), muted():
        for table in read_blocks(path, Files()) if path.is_file() else ():
            for name in results:
                index = table.find(name)
                if (
                    index is not None
                    and "".join(as_text(table.columns[index]).fill_null("").to_pylist()).strip()
                ):
                    return name
    return None


@dataclass(frozen=True)
class Trials:
    found: Survey
    problem: Problem  # the runs that have a result
    under_way: np.ndarray  # (N, inputs)

    def write_next(self, runs: Answers, path: Path, guard: Guard) -> None:
        """The table's own columns, with what never changed filled in, and then what to expect."""
        if name := _filled_in(path, runs.schema.output_names()):
            raise TfannError(
                f"{path} holds results for {shown(name)}, which the output would overwrite. "
                "Choose another name for the output."
            )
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
        with guard.replacing(path) as draft:
            write_file([plain.block(columns | runs.inputs(), found.table.source)], draft)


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

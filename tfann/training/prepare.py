"""From data and a config to a problem that is ready to fit. Nothing here needs TensorFlow."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from tfann.config.checks import check_training
from tfann.config.keys import Config
from tfann.errors import note
from tfann.schema import roles
from tfann.schema.dataset import surveyed_dataset
from tfann.schema.fit import fit_schema
from tfann.schema.folds import make_folds
from tfann.tables.read import read_blocks, read_sample
from tfann.training.initial import named_stack
from tfann.training.named import picks_steps
from tfann.training.problem import Problem
from tfann.training.spill import spill_table


@contextmanager
def prepared(data: Any, config: Config) -> Iterator[tuple[Problem, dict[str, Any]]]:
    """The problem, and how each column was read. A spill on disk lasts as long as the block."""
    check_training(config)
    table, row_count = read_sample(data, config)
    streams = row_count > len(table)
    found = roles.survey(table, config)
    roles.check(found, config)
    schema = fit_schema(found, config, sees_all_rows=not streams)
    if not config.chooses_networks:
        named_stack(schema, config)
    dataset = surveyed_dataset(found, schema, config)
    folds = None
    if config.folds or picks_steps(config):
        folds = make_folds(dataset, config, config.folds, streams)
    elif config.time:
        note("time is not used, because no rows are held out. Set `folds` to cross-validate.")
    problem, columns = Problem(schema, dataset, config, folds), roles.describe(found, config)
    found = replace(found, table=table.take(found.kept[:0]))
    del table
    if not streams:
        del found
        yield problem, columns
        return
    note(
        f"The table's {row_count:,} rows are streamed from disk. Columns are judged, and training "
        f"and cross-validation scored, on an even sample of {len(dataset):,}."
    )
    with tempfile.TemporaryDirectory(prefix="tfann-") as folder:
        blocks = read_blocks(data, config)
        spill, schema = spill_table(blocks, row_count, found, schema, folds, config, Path(folder))
        del found
        yield replace(problem, schema=schema, spill=spill), columns

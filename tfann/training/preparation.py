"""From data and a config to a problem that is ready to fit. Nothing here needs TensorFlow."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tfann.auto.students import check_room
from tfann.config.checks import check_training
from tfann.config.keys import Config
from tfann.model.network import Network
from tfann.notes import note
from tfann.schema import review
from tfann.schema.dataset import surveyed_dataset
from tfann.schema.features import fit_schema
from tfann.schema.folds import Folds, make_folds
from tfann.schema.roles import ColumnSummary, Role
from tfann.schema.survey import survey
from tfann.tables.read import read_blocks
from tfann.training.named import NamedSettings
from tfann.training.problem import Problem
from tfann.training.rows_on_disk import put_on_disk
from tfann.training.settings import named_settings, note_unused_keys, objective_of
from tfann.training.solvers.initial import named_stack
from tfann.training.start_from import Earlier, new_rows, with_weights


@dataclass(frozen=True)
class Prepared:
    problem: Problem
    named: NamedSettings | None  # None where `auto` chooses the networks
    columns: dict[str, ColumnSummary]
    earlier: Network | None  # that of start_from
    bounds: dict[str, int]  # for each target, its cells beyond a detection limit


def _prepare(data: Any, config: Config, earlier: Earlier | None, resources: ExitStack) -> Prepared:
    check_training(config)
    note_unused_keys(config)
    named = named_settings(config)
    found = survey(data, config)
    streams = found.is_sample
    if streams and config.formula:
        raise config.error("formula", "needs all rows in memory. Raise `cells_in_memory`.")
    network = None
    if named and earlier:
        schema, dataset, network = new_rows(earlier, found, config)
        named = with_weights(named, network)
    else:
        review.check(found, config)
        schema = fit_schema(found, config, may_log=config.chooses_networks and not streams)
        dataset = surveyed_dataset(found, schema, config)
    if named:
        named_stack(schema, named.network)  # a wrong shape shows before TensorFlow is imported
    elif config.max_weights:
        check_room(schema, config.max_weights)
    folds = None
    if named is None or named.cross_validates or named.has_trial or named.holds_out:
        folds = make_folds(dataset, schema, config, config.folds, streams)
    elif config.time:
        note("time is not used, because no rows are held out. Set `folds` to cross-validate.")
    problem = Problem(schema, dataset, objective_of(config), config.seed, config.precision, folds)
    columns = review.describe(found, config)
    limited = found.with_role(Role.TARGET) if config.detection_limit else []
    bounds = {target.column.name: found.count_bounds(target) for target in limited}
    if not streams:
        return Prepared(problem, named, columns, network, bounds)
    note(
        f"The table's {found.row_count:,} rows are streamed from disk. Columns are judged, and "
        f"training and cross-validation scored, on an even sample of {len(dataset):,}."
    )
    found = replace(found, table=found.table.take(found.kept[:0]))  # frees the sample's cells
    folder = Path(resources.enter_context(tempfile.TemporaryDirectory(prefix="tfann-")))
    blocks = read_blocks(data, config)
    on_disk, schema = put_on_disk(blocks, found, schema, folds, config, folder)
    return Prepared(
        replace(problem, schema=schema, on_disk=on_disk), named, columns, network, bounds
    )


@contextmanager
def prepared(data: Any, config: Config, earlier: Earlier | None = None) -> Iterator[Prepared]:
    """Rows that are put on disk last as long as the block."""
    with config.placing_errors(), ExitStack() as resources:
        yield _prepare(data, config, earlier, resources)


def trial_folds(problem: Problem, named: NamedSettings, config: Config) -> Folds | None:
    """A split that does not depend on `folds`, so that that key changes no weight."""
    if not (named.has_trial or named.holds_out):
        return None
    if not config.folds or problem.on_disk:
        return problem.folds
    own = make_folds(problem.data, problem.schema, config, None, streams=False)
    return problem.folds if own.count == config.folds else own

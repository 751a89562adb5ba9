"""One training job, from a prepared problem to a fitted model."""

import platform
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import tfann
from tfann.auto.search import fit_auto
from tfann.backend.cluster import find_cluster
from tfann.backend.process import gpu_pays, gpus_allowed, one_blas_thread, refuse_forked_backend
from tfann.config.keys import Config
from tfann.errors import SettingError, TfannError
from tfann.evaluation.scoring import evaluate, held_out_columns
from tfann.evaluation.uncertainty import fit_intervals
from tfann.laws.fitting import FormulaSettings, fit_formula
from tfann.model.clock import Clock
from tfann.model.fitted import Fitted
from tfann.model.outcome import Outcome, Rival
from tfann.model.pairings import find_pairings
from tfann.model.records import Records
from tfann.model.region import fit_region
from tfann.model.rows import TrainedRows, labelled_blocks
from tfann.model.tie_search import find_ties
from tfann.model.typical import fit_quantiles
from tfann.notes import announce, one_of_each_kind
from tfann.schema.dataset import digest
from tfann.schema.encoding import Schema
from tfann.schema.folds import row_hashes
from tfann.schema.roles import ColumnSummary, Reason
from tfann.store.checkpoint import Journal
from tfann.training.candidate import Selection
from tfann.training.named import NamedSettings, fit_named
from tfann.training.novelties import without_lost_levels
from tfann.training.preparation import Prepared, trial_folds
from tfann.training.problem import Problem
from tfann.training.session import KerasStart, Session, Watcher
from tfann.training.solvers.initial import named_stack
from tfann.training.solvers.registry import OPTIMIZERS
from tfann.training.watching import with_validation

if TYPE_CHECKING:
    from tfann.backend.replicas import Replicas


def data_digest(problem: Problem) -> str:
    data = problem.data
    on_disk = problem.on_disk.digest if problem.on_disk else ""
    return digest(data.values, data.truth, data.weight, data.keys, start=on_disk)


def _trained_rows(problem: Problem, untrained: np.ndarray | None = None) -> TrainedRows:
    hashes = row_hashes(problem.data.values, problem.data.truth)
    hashes = hashes if untrained is None else np.delete(hashes, untrained)
    return TrainedRows(np.unique(hashes), len(problem.data) / problem.row_count)


def _versions() -> dict[str, str]:
    found = {"tfann": tfann.__version__, "Python": platform.python_version()}
    for package in ("tensorflow", "keras", "numpy"):
        try:
            found[package] = version(package)
        except PackageNotFoundError:
            continue
    return found


def _start_keras(
    problem: Problem, named: NamedSettings | None, config: Config
) -> "Replicas | None":
    """If the job needs it. Gives the cluster, if there is one."""
    optimizer = OPTIMIZERS.get(config.solver)
    batch_rows = optimizer.batch_rows if optimizer else None
    may_use_gpus = config.device != "cpu"
    if find_cluster():
        if named is None or batch_rows is None:
            raise SettingError(
                "optimizer", f"is {config.solver}, but TF_CONFIG needs sgd or adam. Change either."
            )
        if config.device == "auto":  # a cluster takes every GPU that it sees
            batch = min(batch_rows(problem.row_count, named.steps), problem.row_count)
            work = batch * named_stack(problem.schema, named.network).size
            may_use_gpus = gpu_pays(work, config.total_step or sys.maxsize, with_xla=False)
    if optimizer and batch_rows is None:
        return None
    refuse_forked_backend()
    with gpus_allowed(may_use_gpus):
        from tfann.backend.devices import choose_device
        from tfann.backend.replicas import join_cluster

    choose_device(config.device, 0, 0, True)  # a GPU that is asked for and absent is an error now
    return join_cluster(config.worker_timeout)


def _check_workers_agree(cluster: "Replicas", journal: Journal) -> None:
    own = np.frombuffer(bytes.fromhex(journal.digest()), np.uint8).astype(float)
    if (cluster.agree(own) != own).any():
        raise TfannError(
            "This worker's data, settings or checkpoint differ from the chief's. Give every "
            "worker the same table and config and, to resume, the same model folder."
        )


@contextmanager
def session_for(
    problem: Problem,
    named: NamedSettings | None,
    config: Config,
    journal: Journal,
    watcher: Watcher | None = None,
) -> Iterator[Session]:
    """A named network's imports come first. `auto` starts Keras only if it comes to need it."""
    start = partial(_start_keras, problem, named, config)
    is_needed = named is not None or find_cluster() or config.device == "gpu"
    cluster = start() if is_needed else None
    keras = KerasStart(start, is_started=named is not None and config.solver != "lm")
    # Levenberg-Marquardt runs a thread for each fold; BLAS threads would only get in their way.
    has_folds = named is None or named.cross_validates or problem.schema.directions.any()
    with (
        one_blas_thread() if has_folds else nullcontext(),
        cluster.failures() if cluster else nullcontext(),
    ):
        if cluster:
            _check_workers_agree(cluster, journal)
        try:
            yield Session(
                journal, config.time_limit, watcher, cluster, config.device, start_keras=keras
            )
        except KeyboardInterrupt:
            journal.save()
            raise


def _select(job: Prepared, config: Config, session: Session) -> Selection:
    problem = job.problem
    if job.named:
        found = fit_named(problem, job.named, trial_folds(problem, job.named, config), session)
        if job.earlier and found.held:
            beside = {Rival.START: job.earlier(problem.data.x[found.held.rows])}
            return without_lost_levels(replace(found, beside=beside), job.earlier)
        return found
    if config.formula:
        settings = FormulaSettings(
            config.formula, config.parameters or {}, config.correction == "auto"
        )
        return fit_formula(replace(problem, validation=None), settings, session)
    problem = replace(problem, validation=None)  # its runs are watched by their folds
    announce("Optimizer: auto, which tries several networks and blends them.")
    return fit_auto(problem, bool(config.folds), config.keep_outliers, config.max_weights, session)


def _columns_in_use(job: Prepared, schema: Schema) -> dict[str, ColumnSummary]:
    """A correction that is not kept leaves its inputs unused."""
    unused = {c.name for c in job.problem.schema.inputs} - {c.name for c in schema.inputs}
    why = Reason.NOT_IN_FORMULA
    return job.columns | {n: replace(job.columns[n], role=why.role, why=why.value) for n in unused}


def fit_model(
    job: Prepared,
    config: Config,
    checkpoints: Path | None,
    resume_from: Path | None,
    watcher: Watcher | None,
    progress: Callable[[float], None] | None,
) -> tuple[Fitted, Records]:
    """The model, with no notes yet, and what is known of its rows."""
    if path := config.validate_data_path:  # first, so that a fault in it shows before training
        known = _trained_rows(job.problem)
        rows = labelled_blocks(path, job.problem.schema, config, config.weight, known)
        job = replace(job, problem=with_validation(job.problem, rows))
    identity = data_digest(job.problem)
    if job.problem.validation and config.patience is not None:
        identity += data_digest(job.problem.validation)
    journal = Journal(config, identity, checkpoints)
    if resume_from:
        journal.restore(resume_from)
    with session_for(job.problem, job.named, config, journal, watcher) as session:
        selection = _select(job, config, replace(session, progress=progress))
        seconds, schema = session.seconds, selection.problem.schema
        data, trained = (
            selection.problem.data,
            _trained_rows(selection.problem, selection.untrained),
        )
        clock = Clock(schema, config.time)
        blocks = (
            labelled_blocks(path, schema, config, config.weight, trained, clock) if path else None
        )
        with one_of_each_kind([target.name for target in schema.targets]):
            found = evaluate(selection, blocks, clock, session)
        region, ties = fit_region(schema, data.x), find_ties(schema.inputs, data.values)
        intervals: tuple[tuple[Any, ...], tuple[Any, ...]] = (), ()
        if found.held and not schema.classes:
            intervals = fit_intervals(
                selection.problem, selection.network, region, found.held, found.harder
            )
    outcome = Outcome(
        course=selection.course,
        evaluation=replace(found.evaluation, bounds=job.bounds),
        optimizer=config.solver,
        device=" and ".join(sorted(selection.places)),
        used_keras=session.start_keras.is_started,
        rows=job.problem.row_count,
        seconds=seconds,
        data_sha256=digest(data.values, data.truth),
        versions=_versions(),
        columns=_columns_in_use(job, schema),
    )
    resume = journal.arrays() if config.solver == "sgd" else {}
    fitted = Fitted(
        schema,
        selection.network,
        region,
        fit_quantiles(schema, data.values),
        ties,
        find_pairings(schema.inputs, data.values),
        *intervals,
        selection.history,
        outcome,
        resume,
    )
    return fitted, Records(held_out_columns(selection, config.time, found.harder), trained)

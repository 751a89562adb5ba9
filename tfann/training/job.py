"""One training job, from a prepared problem to a fitted model."""

import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import tfann
from tfann.cluster import find_cluster
from tfann.errors import TfannError
from tfann.fitted import Fitted
from tfann.keras_io.process import gpu_pays, gpus_allowed, refuse_forked_tensorflow
from tfann.schema.dataset import digest
from tfann.training.appraise import appraise, held_out_columns
from tfann.training.auto import fit_auto
from tfann.training.named import fit_named, step_work
from tfann.training.problem import Problem
from tfann.training.session import Journal, Session, Watcher


def data_digest(problem: Problem) -> str:
    data = problem.data
    on_disk = problem.spill.digest if problem.spill else ""
    return digest(data.values, data.truth, data.weight, data.keys, start=on_disk)


def _versions() -> dict[str, str]:
    found = {"tfann": tfann.__version__, "Python": platform.python_version()}
    for package in ("tensorflow", "keras", "numpy"):
        try:
            found[package] = version(package)
        except PackageNotFoundError:
            continue
    return found


def _may_use_gpus(problem: Problem) -> bool:
    config = problem.config
    if config.device == "auto" and find_cluster():  # which takes every GPU that it sees
        return gpu_pays(step_work(problem), config.total_step or sys.maxsize, with_xla=False)
    return config.device != "cpu"


@contextmanager
def session_for(problem: Problem, journal: Journal, watcher: Watcher | None) -> Iterator[Session]:
    """Imports come first, so that neither `time_limit` nor the reported time includes them."""
    config, team = problem.config, None
    if find_cluster() and config.solver not in ("sgd", "adam"):
        raise config.error(
            "optimizer", f"is {config.solver}, but TF_CONFIG needs sgd or adam. Change either."
        )
    if config.solver != "lm":
        refuse_forked_tensorflow()
        with gpus_allowed(_may_use_gpus(problem)):
            from tfann.keras_io.devices import choose_device
            from tfann.keras_io.team import join_cluster

        choose_device(config, 0, 0, True)  # a GPU that is asked for and absent is an error now
        team = join_cluster(config)
    # Levenberg-Marquardt runs a thread for each fold; BLAS threads would only get in their way.
    is_threaded = config.chooses_networks or config.folds
    with (
        threadpool_limits(1 if is_threaded else None, "blas"),
        team.failures() if team else nullcontext(),
    ):
        own = np.frombuffer(bytes.fromhex(journal.digest()), np.uint8).astype(float)
        if team and (team.agree(own) != own).any():
            raise TfannError(
                "This worker's data, settings or checkpoint differ from the chief's. Give every "
                "worker the same table and config and, to resume, the same model folder."
            )
        try:
            yield Session(journal, config.time_limit, watcher, team)
        except KeyboardInterrupt:
            journal.save()
            raise


def fit_model(
    problem: Problem, checkpoints: Path | None, resume_from: Path | None, watcher: Watcher | None
) -> tuple[Fitted, dict[str, Any] | None]:
    """The model, and its held-out predictions if there are any."""
    config = problem.config
    journal = Journal(config, data_digest(problem), checkpoints)
    if resume_from:
        journal.restore(resume_from)
    with session_for(problem, journal, watcher) as session:
        fit = (fit_auto if config.chooses_networks else fit_named)(problem, session)
        outcome = fit.facts | {
            "optimizer": config.solver,
            "device": " and ".join(sorted(session.devices)),
            "rows": problem.row_count,
            "seconds": session.seconds,
            "data_sha256": digest(problem.data.values, problem.data.truth),
            "versions": _versions(),
        }
        fitted = appraise(fit, outcome, session)
    resume = journal.arrays() if config.solver == "sgd" else {}
    return replace(fitted, resume=resume), held_out_columns(fit)

"""Searching a named network's settings by cross-validation, with Optuna."""

import gc
import logging
import math
import os
import time
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tfann import limits
from tfann.config.checks import lm_obstacle
from tfann.config.keys import Config
from tfann.config.reading import read_config
from tfann.config.writing import as_yaml, settings_in_effect
from tfann.errors import TfannError, announce, import_extra, logger, note
from tfann.files import check_writable, write_failure, writing
from tfann.guard import Guard, tables_of
from tfann.network import Stack
from tfann.schema.folds import DEFAULT_FOLDS
from tfann.training.appraise import held_scores
from tfann.training.initial import named_stack
from tfann.training.job import data_digest, session_for
from tfann.training.named import fit_named
from tfann.training.prepare import prepared
from tfann.training.problem import Problem
from tfann.training.session import Journal

optuna = import_extra("optuna", "tune")
_HEADING = "# Written by tfann tune.\n"
_LM_WORK = 5e8  # rows x weights^2 up to which Levenberg-Marquardt is among the choices
_RECORD = b'{"op_code"'  # how each line of a trials file starts
_STATES = optuna.trial.TrialState


def _widest_for_lm(problem: Problem, depth: int) -> int:
    features, outputs = len(problem.schema.features), problem.schema.output_count
    for width in range(24, 1, -1):
        if Stack((features, *[width] * depth, outputs), ()).size <= limits.LM_WEIGHTS:
            return width
    return 1


def _suggest(trial: Any, config: Config, problem: Problem) -> dict[str, Any]:
    """Values for the keys that the user left open."""
    given, chosen = config.places, dict[str, Any]()
    solver = config.solver
    if solver == "auto":
        may_lm = not (lm_obstacle(config) or config.batch_size or problem.spill)
        solver = chosen["optimizer"] = trial.suggest_categorical(
            "optimizer", ["adam", "lm"][: 1 + may_lm]
        )
    if config.every_hidden_floor_num is None and not config.initial_weights:
        depth = len(config.activation) if len(config.activation) > 1 else config.hidden_floors_num
        depth = trial.suggest_int("depth", 1, 3) if depth is None else depth
        widest = _widest_for_lm(problem, depth) if solver == "lm" else 128
        widths = [
            trial.suggest_int(f"{solver}_width_{n + 1}", min(2, widest), widest, log=True)
            for n in range(depth)
        ]
        chosen |= {"hidden_floors_num": depth, "every_hidden_floor_num": widths}
    if "activation" not in given:
        chosen["activation"] = trial.suggest_categorical(
            "activation", ["tanh", "silu", "relu", "sigmoid"]
        )
    kind = config.regularization
    if "regularization" not in given:
        kinds = ["L2", "L1", "bayesian" if solver == "lm" else "None"]
        kind = chosen["regularization"] = trial.suggest_categorical(
            f"{solver}_regularization", kinds
        )
    if kind in ("L1", "L2") and "regularization_rate" not in given:
        scale = 1 / problem.row_count if config.reduction == "mean" else 1
        chosen["regularization_rate"] = scale * trial.suggest_float("penalty", 1e-4, 3, log=True)
    if solver != "lm" and "learning_rate" not in given:
        summed = 1 if config.reduction == "mean" else config.batch_size or problem.row_count
        scale = 1 if solver == "adam" else 5 / summed
        chosen["learning_rate"] = scale * trial.suggest_float("rate", 1e-3, 5e-2, log=True)
    chosen = {k: float(f"{v:.3g}") if isinstance(v, float) else v for k, v in chosen.items()}
    size = named_stack(problem.schema, read_config(config, **chosen)).size
    is_slow = problem.row_count * size**2 > _LM_WORK and size > 100
    if chosen.get("optimizer") == "lm" and (is_slow or size > limits.LM_WEIGHTS):
        raise optuna.TrialPruned
    return chosen


def _errors(problem: Problem, outputs: np.ndarray) -> tuple[float, float]:
    """The error to rank by, and its standard error. Several targets count by their spread."""
    assert problem.folds is not None
    scores, spreads = held_scores(problem, outputs)
    targets, measure = problem.schema.targets, "log_loss" if problem.schema.classes else "rmse"
    units = [(t.deviation or 1.0) * len(targets) if len(targets) > 1 else 1.0 for t in targets]
    error, spread = (
        sum(found[t.name].get(measure, 0) / unit for t, unit in zip(targets, units, strict=True))
        for found in (scores, spreads)
    )
    return error, spread / math.sqrt(problem.folds.count)


def _run_trial(trial: Any, config: Config, problem: Problem, seconds: float | None) -> float | None:
    """None if time ran out."""
    chosen = _suggest(trial, config, problem)
    own = replace(
        problem,
        config=replace(
            read_config(config, **chosen), folds=problem.config.folds, time_limit=seconds
        ),
    )
    level = logger.level
    logger.setLevel(logging.ERROR)  # a trial's own remarks would bury the ranking
    try:
        with session_for(own, Journal(own.config, "", None), None) as session:
            # TensorFlow never frees what XLA compiled, and each trial has another shape.
            fit = fit_named(own, replace(session, may_use_xla=False), final=False)
    finally:
        logger.setLevel(level)
        gc.collect()  # compiled graphs hold cycles
    if fit.facts["stop"] == "time_limit" or fit.held_outputs is None:
        return None
    error, standard_error = _errors(own, fit.held_outputs)
    trial.set_user_attr(
        "found", {"settings": chosen, "weights": fit.network.size, "standard_error": standard_error}
    )
    settings = ", ".join(as_yaml(chosen).splitlines())
    announce(f"Trial {trial.number + 1}: {error:.4g} with {settings}")
    return error


def _trials_file(path: Path, guard: Guard) -> Any:
    guard.refuse_input(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    journal = optuna.storages.journal
    lock = journal.JournalFileOpenLock(str(path))  # the default needs symbolic links
    lock.acquire()
    try:
        content = path.read_bytes() if path.exists() else b""
        lines = content.split(b"\n")  # the last is empty, or was torn by a kill or a full disk
        if not _RECORD.startswith(lines[0][: len(_RECORD)]) or content.startswith(b"\n"):
            raise TfannError(f"{path} is not a record of trials. Choose another --storage.")
        if lines[-1]:
            os.truncate(path, len(content) - len(lines[-1]))
    finally:
        lock.release()
    try:
        return journal.JournalStorage(journal.JournalFileBackend(str(path), lock))
    except (ValueError, LookupError, AssertionError) as error:
        raise TfannError(
            f"The record of trials {path} is damaged ({error}). Delete it to search afresh."
        ) from None


def _study(storage: Any, identity: str) -> Any:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    name = f"tfann-{identity[:16]}"
    for attempt in range(4):  # processes that start together race to make the database's tables
        try:
            return optuna.create_study(storage=storage, study_name=name, load_if_exists=True)
        except Exception as error:
            if write_failure(error):
                raise
            reason = str(error).partition("\n")[0]
            time.sleep(0.3 * attempt)
    raise TfannError(f"Cannot open the storage ({reason}). Give a URL such as sqlite:///search.db.")


def _optimise(study: Any, config: Config, problem: Problem, trials: int) -> None:
    with session_for(replace(problem, config=config), Journal(config, "", None), None):  # imports
        deadline = time.monotonic() + (config.time_limit or math.inf)
    while len(study.get_trials(False, [_STATES.COMPLETE])) < trials and time.monotonic() < deadline:
        trial = study.ask()
        # Seeded by the trial, so that no two processes or restarts draw the same values.
        study.sampler = optuna.samplers.TPESampler(
            seed=(config.seed + trial.number) % 2**32, n_startup_trials=8
        )
        try:
            error = _run_trial(
                trial, config, problem, config.time_limit and deadline - time.monotonic()
            )
        except optuna.TrialPruned:
            study.tell(trial, state=_STATES.PRUNED)
            continue
        study.tell(trial, error, _STATES.FAIL if error is None else None)


def search(
    data: Any, config: Config, output: Path, trials: int, storage: str | None
) -> dict[str, Any]:
    guard = Guard(reading=(*tables_of(config), *filter(None, [config.path])))
    guard.check(output)
    if output.exists() and not (
        output.is_file() and output.read_bytes().startswith(_HEADING.encode())
    ):
        raise TfannError(f"{output} exists and was not written by tune. Choose another --output.")
    if trials < 1:
        raise TfannError(f"The number of trials is {trials}; ask for 1 or more.")
    check_writable(output.parent)
    shape = {} if config.names_layers else {"hidden_floors_num": max(len(config.activation), 1)}
    base = read_config(config, folds=config.folds or DEFAULT_FOLDS, **shape)
    with prepared(data, base) as (problem, _), warnings.catch_warnings(action="ignore"):
        identity = Journal(replace(config, time_limit=None), data_digest(problem), None).digest()
        place = storage or str(output.with_suffix(".trials"))
        with writing("the storage" if "://" in place else place):  # a URL may hold a password
            study = _study(place if "://" in place else _trials_file(Path(place), guard), identity)
            if done := len(study.get_trials(False, [_STATES.COMPLETE])):
                note(f"The search goes on from {done} finished trials.")
            _optimise(study, config, problem, trials)
    finished = sorted(study.get_trials(False, [_STATES.COMPLETE]), key=lambda trial: trial.value)
    if not finished:
        raise config.error("time_limit", "ended the search before any trial finished. Raise it.")
    ranked = [{"trial": t.number + 1, "error": t.value, **t.user_attrs["found"]} for t in finished]
    near = (t for t in ranked if t["error"] <= ranked[0]["error"] + ranked[0]["standard_error"])
    targets = [target.name for target in problem.schema.targets]
    best = read_config(
        config, **ranked[0]["settings"], target=targets, time_limit=None, folds=base.folds
    )
    with guard.replacing(output) as draft:
        draft.write_text(_HEADING + as_yaml(settings_in_effect(best, output.parent)), "utf-8")
    return {
        "measure": "log loss"
        if config.classifies
        else "RMSE" + " / deviation" * (len(targets) > 1),
        "trials": ranked,
        "smallest_near_best": min(near, key=lambda trial: trial["weights"])["trial"],
        "output": str(output),
    }

"""Searching a named network's settings by cross-validation, with Optuna."""

import gc
import math
import time
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tfann.config.keys import Config
from tfann.config.reading import read_config
from tfann.config.writing import as_yaml, settings_in_effect
from tfann.errors import TfannError
from tfann.evaluation.scoring import fold_spreads
from tfann.files import check_writable, writing
from tfann.model.outcome import Stop
from tfann.notes import announce, muted, note
from tfann.schema.folds import DEFAULT_FOLDS
from tfann.store.checkpoint import Journal
from tfann.store.guard import Guard, tables_of
from tfann.training.candidate import HeldOut, Selection
from tfann.training.job import data_digest, session_for
from tfann.training.named import cross_validate_named
from tfann.training.preparation import Prepared, prepared, trial_folds
from tfann.training.problem import Problem
from tfann.training.search_space import suggest
from tfann.training.settings import named_settings, objective_of
from tfann.training.trial_record import open_study, optuna

_HEADING = "# Written by tfann tune.\n"
_RANDOM_TRIALS = 8  # before the sampler models the results
_STATES = optuna.trial.TrialState


@dataclass(frozen=True)
class Trial:
    number: int  # from 1
    error: float
    standard_error: float
    weights: int
    settings: dict[str, Any]


@dataclass(frozen=True)
class Ranking:
    measure: str
    trials: list[Trial]  # the best first

    @property
    def smallest_near_best(self) -> Trial:
        best = self.trials[0]
        near = (trial for trial in self.trials if trial.error <= best.error + best.standard_error)
        return min(near, key=lambda trial: trial.weights)


def _errors(problem: Problem, held: HeldOut) -> tuple[float, float]:
    """The error to rank by, and its standard error. Several targets count by their spread."""
    assert problem.folds is not None
    scores, spreads = problem.scores(held.outputs, held.rows), fold_spreads(problem, held)
    targets, measure = problem.schema.targets, "log_loss" if problem.schema.classes else "rmse"
    error = spread = 0.0
    for target in targets:
        unit = (target.deviation or 1.0) * len(targets) if len(targets) > 1 else 1.0
        error += (scores[target.name].measures()[measure] or 0) / unit
        spread += spreads[target.name].get(measure, 0) / unit
    return error, spread / math.sqrt(problem.folds.count)


def _cross_validate(problem: Problem, config: Config) -> Selection:
    problem, named = replace(problem, objective=objective_of(config)), named_settings(config)
    assert named is not None
    try:
        # A trial's own remarks would bury the ranking.
        with muted(), session_for(problem, named, config, Journal(config, "", None)) as session:
            # TensorFlow never frees what XLA compiled, and each trial has another shape.
            session = replace(session, may_use_xla=False)
            return cross_validate_named(
                problem, named, trial_folds(problem, named, config), session
            )
    finally:
        gc.collect()  # compiled graphs hold cycles


def _run_trial(study: Any, config: Config, problem: Problem, seconds: float | None) -> None:
    trial = study.ask()
    # Seeded by the trial, so that no two processes or restarts draw the same values.
    seed = (config.seed + trial.number) % 2**32
    study.sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS)
    chosen = suggest(trial, config, problem)
    if chosen is None:
        study.tell(trial, state=_STATES.PRUNED)
        return
    selection = _cross_validate(problem, replace(read_config(config, **chosen), time_limit=seconds))
    if selection.course.stop == Stop.TIME_LIMIT or selection.held is None:
        study.tell(trial, state=_STATES.FAIL)
        return
    error, standard_error = _errors(selection.problem, selection.held)
    found = {
        "settings": chosen,
        "weights": selection.network.size,
        "standard_error": standard_error,
    }
    trial.set_user_attr("found", found)
    announce(
        f"Trial {trial.number + 1}: {error:.4g} with {', '.join(as_yaml(chosen).splitlines())}"
    )
    study.tell(trial, error)


def _finished(study: Any) -> list[Any]:
    return study.get_trials(False, [_STATES.COMPLETE])


def _optimise(study: Any, config: Config, job: Prepared, trials: int) -> list[Trial]:
    if done := len(_finished(study)):
        note(f"The search goes on from {done} finished trials.")
    with session_for(job.problem, job.named, config, Journal(config, "", None)):  # for its imports
        deadline = time.monotonic() + (config.time_limit or math.inf)
    while len(_finished(study)) < trials and time.monotonic() < deadline:
        _run_trial(study, config, job.problem, config.time_limit and deadline - time.monotonic())
    ranked = []
    for trial in sorted(_finished(study), key=lambda trial: trial.value):
        found = trial.user_attrs["found"]
        details = found["standard_error"], found["weights"], found["settings"]
        ranked.append(Trial(trial.number + 1, trial.value, *details))
    return ranked


def _measure(problem: Problem) -> str:
    if problem.schema.classes:
        return "log loss"
    return "RMSE / deviation" if len(problem.schema.targets) > 1 else "RMSE"


def _check_output(output: Path, guard: Guard) -> None:
    guard.check(output)
    is_earlier = output.is_file() and output.read_bytes().startswith(_HEADING.encode())
    if output.exists() and not is_earlier:
        raise TfannError(f"{output} exists and was not written by tune. Choose another --output.")
    check_writable(output.parent)


def search(data: Any, config: Config, output: Path, trials: int, storage: str | None) -> Ranking:
    """Go on until there are `trials` in all, and write the best as a config to `output`."""
    guard = Guard(reading=(*tables_of(config), *filter(None, [config.path])))
    _check_output(output, guard)
    if trials < 1:
        raise TfannError(f"The number of trials is {trials}; ask for 1 or more.")
    for key in (key for key in ("start_from", "formula") if getattr(config, key)):
        raise config.error(key, "fixes the model, so there is nothing to tune. Use `train`.")
    folded = read_config(config, folds=config.folds or DEFAULT_FOLDS)
    shape = (
        {}
        if config.names_layers
        else {
            "hidden_floors_num": max(len(config.activation), len(config.dropout), 1),
            "max_weights": None,
        }
    )
    with (
        prepared(data, read_config(folded, **shape)) as job,
        warnings.catch_warnings(action="ignore"),
    ):
        identity = Journal(
            replace(config, time_limit=None), data_digest(job.problem), None
        ).digest()
        place = storage or str(output.with_suffix(".trials"))
        with writing("the storage" if "://" in place else place):  # a URL may hold a password
            ranked = _optimise(open_study(place, identity, guard), folded, job, trials)
    if not ranked:
        raise config.error("time_limit", "ended the search before any trial finished. Raise it.")
    targets = [target.name for target in job.problem.schema.targets]
    best = read_config(folded, **ranked[0].settings, target=targets, time_limit=None)
    with guard.replacing(output) as draft:
        draft.write_text(_HEADING + as_yaml(settings_in_effect(best, output.parent)), "utf-8")
    return Ranking(_measure(job.problem), ranked)

"""The calls that start from a table or a folder."""

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfann import limits
from tfann.api.model import Model, StrPath
from tfann.backend.cluster import find_cluster
from tfann.backend.process import one_blas_thread
from tfann.config.keys import Config
from tfann.config.reading import ConfigSource, is_config, read_config
from tfann.errors import TfannError
from tfann.model.validation import LEVEL
from tfann.notes import collected_notes
from tfann.progress import Progress, in_notebook
from tfann.schema.given import whole
from tfann.store.folder import (
    CHECKPOINT,
    claimed,
    read_model,
    read_records,
)
from tfann.store.guard import Guard, tables_of
from tfann.tables.paths import paths_of
from tfann.tables.read import NoRowsError
from tfann.tables.write import names_a_picture
from tfann.tables.xy import joined

if TYPE_CHECKING:
    from tfann.training.session import Watcher

Shares = Callable[[float], None]
_USUAL_TRIALS, _USUAL_RUNS = 30, 4


def _training_data(data: Any, config: Config) -> tuple[Any, Config]:
    if data is None and not config.train_data_path:
        raise TfannError(
            "There is no table to train on. Give one, as in `tfann train data.csv`, or set "
            "train_data_path in the config."
        )
    if data is None:
        return config.train_data_path, config
    return data, read_config(config, train_data_path=paths_of(data) or None)


def _watchers(config: Config, bar: Progress) -> tuple["Watcher | None", Shares | None]:
    if config.chooses_networks:
        return None, bar.show_share
    with_accuracy = config.classifies or config.shown_precision is not None
    return partial(bar.show_step, reduction=config.reduction, with_accuracy=with_accuracy), None


def _told_what_it_asks(watcher: Callable[..., object]) -> "Watcher":
    """It gets the held-out loss only if it has a parameter of that name."""
    asks = False
    with suppress(ValueError):  # of a built-in function
        asks = "held_out_loss" in inspect.signature(watcher).parameters

    def tell(*measures: Any) -> None:
        watcher(*measures[:-1], **{"held_out_loss": measures[-1]} if asks else {})

    return tell


def train(
    data: Any = None,
    y: Any = None,
    config: ConfigSource = None,
    *,
    resume: bool = False,
    watcher: Callable[..., object] | None = None,
    progress: Shares | bool | None = None,
    **settings: Any,
) -> Model:
    """Fit a model to `data`, or to the config's `train_data_path`, and give it.

    `train(X, y)` takes the targets apart from the inputs. `settings` are config keys, and override
    `config` (a YAML file or a dict), which may stand in the place of `y`. The model is saved, and
    checkpointed on the way, if `model_save_path` is given; `resume` goes on from there.

    A notebook shows a bar; `progress` True shows one anywhere, and False none. Instead,
    `watcher(run, step, steps, loss, accuracy)` is called at each check, and so, under `auto`, is
    `progress(share)` with how much of the whole job is done. A watcher with a parameter
    `held_out_loss` gets that too, or NaN where no rows are held out.
    """
    if config is None and is_config(y):
        y, config = None, y
    if y is not None:
        if "target" in settings:
            raise TfannError("Both y and `target` say what to predict. Leave one out.")
        data, settings["target"] = joined(data, y)
    data, config = _training_data(data, read_config(config, **settings))
    has_bar = progress is True or (progress is None and watcher is None and in_notebook())
    with closing(Progress()) as bar, ExitStack() as stack:
        if has_bar:
            bar.show_start()
        from tfann.training.job import fit_model
        from tfann.training.preparation import prepared
        from tfann.training.start_from import going_on

        config, earlier = going_on(config) if config.start_from else (config, None)
        folder, cluster = config.model_save_path, find_cluster()
        saves = "model_save_path" in config.places and (cluster is None or cluster.is_chief)
        notes = stack.enter_context(collected_notes())
        if saves:
            stack.enter_context(claimed(folder))
        job = stack.enter_context(prepared(data, config, earlier))
        shares = progress if callable(progress) else None
        watch = _told_what_it_asks(watcher) if watcher is not None else None
        if has_bar:
            own, shares = _watchers(config, bar)
            watch = watch or own
        checkpoints, resume_from = folder if saves else None, folder if resume else None
        fitted, records = fit_model(job, config, checkpoints, resume_from, watch, shares)
        config = read_config(config, target=[target.name for target in fitted.schema.targets])

        def with_notes_so_far() -> Model:
            outcome = replace(fitted.outcome, notes=tuple(notes))
            return Model(replace(fitted, outcome=outcome), config, records)

        if saves:
            with_notes_so_far()._save(folder)
            (folder / CHECKPOINT).unlink(missing_ok=True)
    return with_notes_so_far()


def load(folder: StrPath) -> Model:
    """The model that was saved in `folder`. It does not import TensorFlow."""
    fitted, config = read_model(Path(folder))
    return Model(fitted, config, read_records(config.model_save_path))


def tune(
    data: Any = None,
    config: ConfigSource = None,
    *,
    output: StrPath = "tuned.yaml",
    trials: int | None = None,
    storage: str | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Search the keys of a named network that are not set, and write the best to `output`.

    It stops at `trials` in all, or at `time_limit`. `storage` is a file or a database's URL, which
    several processes may share. Gives the "trials", best first, and the number of the one that is
    "smallest_near_best".
    """
    from tfann.training.tuning import search

    data, config = _training_data(data, read_config(config, **settings))
    if trials is None:
        trials = sys.maxsize if config.time_limit else _USUAL_TRIALS
    with collected_notes() as notes:
        ranking = search(data, config, Path(output), trials, storage)
    entries = [
        {
            "trial": trial.number,
            "error": trial.error,
            "settings": trial.settings,
            "weights": trial.weights,
            "standard_error": trial.standard_error,
        }
        for trial in ranking.trials
    ]
    return {
        "measure": ranking.measure,
        "trials": entries,
        "smallest_near_best": ranking.smallest_near_best.number,
        "output": str(Path(output)),
        "notes": list(map(str, notes)),
    }


def suggest(
    data: Any = None,
    config: ConfigSource = None,
    *,
    runs: int | None = None,
    design: str | None = None,
    maximize: str | Sequence[str] = (),
    minimize: str | Sequence[str] = (),
    require: str | Sequence[str] = (),
    want: Mapping[str, Any] | None = None,
    fix: Mapping[str, Any] | None = None,
    bounds: Mapping[str, Any] | None = None,
    confidence: float | None = None,
    interval: float | None = None,
    output: StrPath | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Propose the next `runs` (4) from the runs so far, for a goal as `Model.solve` takes it.

    `bounds` are the ranges to explore. A row with a blank result counts as under way. With no rows,
    the runs are spread over the `bounds`, or make up a `design`: "factorial" or "composite".
    `output` is a table to fill in.

    Gives {"runs": [...], "interval": level, "notes": [...]}, where each run has
    "inputs", the expected "outputs", their "intervals", and any "formulas".
    """
    from tfann.design.first import first_runs
    from tfann.design.goal import Wish, read_goal
    from tfann.design.suggest import suggest as next_runs
    from tfann.design.trials import read_trials

    config = read_config(config, **settings)
    if data is not None or config.train_data_path:
        data, config = _training_data(data, config)
    if config.classifies:
        raise config.error("task", "is classification, and suggest needs a measured number.")
    if runs is not None and not 1 <= whole(runs, "number of runs") <= limits.RUNS:
        raise TfannError(f"The number of runs is {runs}; ask for 1 to {limits.RUNS}.")
    guard = Guard(paths_of(data), (*tables_of(config), *filter(None, [config.path])))
    if path := Path(output) if output else None:
        if names_a_picture(path):
            raise TfannError(f"Cannot write the runs to {path}. Name a .csv or .xlsx file.")
        guard.check(path, keeps_edits=True)
    aims = {"maximize": maximize, "minimize": minimize, "want": want}
    wish = Wish.of(confidence, **aims, require=require, fix=fix, bounds=bounds)
    level = (confidence or LEVEL) if interval is None else interval
    # NumPy and SciPy each have a pool of threads, and on small matrices they hinder each other.
    with collected_notes() as notes, config.placing_errors(), one_blas_thread():
        try:
            trials, header = None if data is None else read_trials(data, config, wish), None
        except NoRowsError as error:
            trials, header = None, error.header
        if trials is None:
            entries = first_runs(header, config, wish, runs, design, path, guard)
            return {"runs": entries, "interval": None, "notes": list(map(str, notes))}
        if design:
            raise TfannError("--design is for a first design. Leave it out, or the table of runs.")
        goal = read_goal(trials.problem.schema, wish, extrapolates=True)
        found = next_runs(trials, goal, runs or _USUAL_RUNS, level)
        if path:
            trials.write_next(found, path, guard)
    return {"runs": found.entries(), "interval": level, "notes": list(map(str, notes))}

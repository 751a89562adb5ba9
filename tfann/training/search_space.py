"""The settings that `tune` tries."""

from typing import Any

from tfann import limits
from tfann.config.checks import lm_obstacle
from tfann.config.keys import Config
from tfann.config.reading import read_config
from tfann.model.activations import DIPPING
from tfann.model.network import Stack
from tfann.training.problem import Problem
from tfann.training.settings import network_settings
from tfann.training.solvers.initial import named_stack
from tfann.training.solvers.registry import OPTIMIZERS

_MOST_LAYERS, _NARROWEST, _WIDEST, _WIDEST_FOR_LM = 3, 2, 128, 24
_ACTIVATIONS = ["tanh", "silu", "relu", "sigmoid"]
_PENALTIES = (1e-4, 3)  # beside a loss that is summed over rows
_ADAM_RATES = (1e-3, 5e-2)
_SGD_RATE_FACTOR = 5  # on a mean loss, over Adam's
_LM_WORK = 5e8  # rows x weights^2 up to which Levenberg-Marquardt is among the choices
_FEW_WEIGHTS = 100  # which it fits quickly on any table in memory


def _widest(solver: str, config: Config, problem: Problem, depth: int) -> int:
    most = min(
        config.max_weights or limits.WEIGHTS,
        limits.LM_WEIGHTS if solver == "lm" else limits.WEIGHTS,
    )
    features, outputs = len(problem.schema.features), problem.schema.output_count
    for width in range(_WIDEST_FOR_LM if solver == "lm" else _WIDEST, 1, -1):
        if Stack((features, *[width] * depth, outputs), ()).size <= most:
            return width
    return 1


def _activations(config: Config) -> list[str]:
    is_monotonic = config.increasing or config.decreasing
    return [name for name in _ACTIVATIONS if not (is_monotonic and name in DIPPING)]


def _layers(trial: Any, solver: str, config: Config, problem: Problem) -> dict[str, Any]:
    listed = max(len(config.activation), len(config.dropout))
    depth = listed if listed > 1 else config.hidden_floors_num
    if depth is None:
        depth = trial.suggest_int("depth", 1, _MOST_LAYERS)
    widest = _widest(solver, config, problem, depth)
    widths = [
        trial.suggest_int(f"{solver}_width_{n + 1}", min(_NARROWEST, widest), widest, log=True)
        for n in range(depth)
    ]
    return {"hidden_floors_num": depth, "every_hidden_floor_num": widths}


def _penalty(trial: Any, solver: str, config: Config, rows: int) -> dict[str, Any]:
    chosen: dict[str, Any] = {}
    if "regularization" not in config.places:
        kinds = ["L2", "L1", "bayesian" if solver == "lm" else "None"]
        chosen["regularization"] = trial.suggest_categorical(f"{solver}_regularization", kinds)
    has_rate = chosen.get("regularization", config.regularization) in ("L1", "L2")
    if has_rate and "regularization_rate" not in config.places:
        scale = 1 / rows if config.reduction == "mean" else 1
        chosen["regularization_rate"] = scale * trial.suggest_float(
            "penalty", *_PENALTIES, log=True
        )
    return chosen


def _rate(trial: Any, solver: str, config: Config, rows: int) -> float:
    summed = 1 if config.reduction == "mean" else config.batch_size or rows
    scale = 1 if solver == "adam" else _SGD_RATE_FACTOR / summed
    return scale * trial.suggest_float("rate", *_ADAM_RATES, log=True)


def _is_too_large_for_lm(config: Config, problem: Problem) -> bool:
    size = named_stack(problem.schema, network_settings(config)).size
    is_slow = problem.row_count * size**2 > _LM_WORK and size > _FEW_WEIGHTS
    return is_slow or size > limits.LM_WEIGHTS


def suggest(trial: Any, config: Config, problem: Problem) -> dict[str, Any] | None:
    """Values for the keys that the user left open; None if they are not worth a trial."""
    chosen, solver = dict[str, Any](), config.solver
    if solver == "auto":
        bars_lm = lm_obstacle(config) or config.batch_size or problem.on_disk
        solvers = ["adam"] if bars_lm else ["adam", "lm"]
        solver = chosen["optimizer"] = trial.suggest_categorical("optimizer", solvers)
    if config.every_hidden_floor_num is None and not config.initial_weights:
        chosen |= _layers(trial, solver, config, problem)
    if "activation" not in config.places:
        chosen["activation"] = trial.suggest_categorical("activation", _activations(config))
    chosen |= _penalty(trial, solver, config, problem.row_count)
    if "learning_rate" in OPTIMIZERS[solver].keys and "learning_rate" not in config.places:
        chosen["learning_rate"] = _rate(trial, solver, config, problem.row_count)
    chosen = {k: float(f"{v:.3g}") if isinstance(v, float) else v for k, v in chosen.items()}
    is_our_lm = chosen.get("optimizer") == "lm"
    if is_our_lm and _is_too_large_for_lm(read_config(config, **chosen), problem):
        return None
    return chosen

"""Keys that are each valid but do not go together."""

from dataclasses import fields

from tfann import limits
from tfann.config.keys import KEYS, Config, Fitting, Network, Objective
from tfann.config.rules import SURFACES
from tfann.model.activations import DIPPING
from tfann.text import counted, shown


def lm_obstacle(config: Config) -> str | None:
    """The key, if any, that Levenberg-Marquardt cannot honour."""
    blocked = {
        "loss": config.loss != "squared",
        "task": config.classifies,
        "dropout": any(config.dropout),
        "device": config.device == "gpu",
    }
    return next((name for name, is_blocked in blocked.items() if is_blocked), None)


def _check_constraints(config: Config) -> None:
    given = [name for name in ("increasing", "decreasing") if getattr(config, name)]
    dipping = [name for name in config.activation if name in DIPPING]
    if given and dipping and not config.chooses_networks:
        raise config.error(
            "activation",
            f"{dipping[0]} falls in places, so `{given[0]}` could not hold. Use tanh, elu or relu.",
        )
    given += ["target_range"] if not isinstance(config.target_range, str) else []
    if given and config.classifies:
        raise config.error(
            given[0], "needs a numeric target, and task is classification. Remove it."
        )


def _check_formula(config: Config) -> None:
    given = [name for name, key in KEYS.items() if getattr(config, name) != key.default]
    if not config.formula:
        for name in {"parameters", "correction"} & {*given}:
            raise config.error(name, "needs a `formula`. Give one, or remove it.")
        return
    sections = (key.name for section in (Network, Objective, Fitting) for key in fields(section))
    refused = {*sections, "task", "scaling", "increasing", "decreasing", "start_from"}
    refused -= {"folds", "seed", "keep_outliers", "device" if config.device == "cpu" else ""}
    refused |= set() if config.target_range == "None" else {"target_range"}
    refused |= {"parameters"} if config.formula in SURFACES else set()
    for name in (name for name in given if name in refused):
        raise config.error(name, f"does not apply to formula {shown(config.formula)}. Remove it.")
    if len(config.target) > 1:
        raise config.error("target", "names several columns; a formula gives one.")


def check_training(config: Config) -> None:
    _check_formula(config)
    depth = len(config.widths)
    if depth > limits.LAYERS:
        raise config.error(
            "every_hidden_floor_num", f"names {depth} layers; the limit is {limits.LAYERS}."
        )
    if config.hidden_floors_num not in (None, depth):
        raise config.error(
            "hidden_floors_num",
            f"is {config.hidden_floors_num}, but the widths {list(config.widths)} make "
            f"{counted(depth, 'layer')}. Give every_hidden_floor_num one width for each layer.",
        )
    for key in ("activation", "dropout"):
        if (count := len(getattr(config, key))) not in (1, depth):
            raise config.error(
                key,
                f"has {count} entries for {counted(depth, 'hidden layer')}. "
                "Give one for all layers, or one for each.",
            )
    if config.regularization == "bayesian" and config.solver != "lm":
        raise config.error(
            "regularization", f"bayesian needs optimizer lm, not {config.solver}. Change one."
        )
    if config.solver == "lm" and (name := lm_obstacle(config)):
        value = max(config.dropout) if name == "dropout" else getattr(config, name)
        raise config.error(
            name,
            f"{value} cannot be honoured by Levenberg-Marquardt, which fits "
            "squared errors on the CPU. Remove it, or use `optimizer: adam`.",
        )
    if config.output_activation != "linear" and (config.chooses_networks or config.classifies):
        raise config.error(
            "output_activation",
            "needs a regression with named layers. Set every_hidden_floor_num, or remove it.",
        )
    if config.classifies and len(config.target) > 1:
        raise config.error("target", "names several columns; a classifier takes one.")
    if config.start_from and config.initial_weights:
        raise config.error("start_from", "and initial_weights both give the weights. Keep one.")
    _check_constraints(config)
    if config.group and config.time:
        raise config.error("time", "and group cannot both shape the folds. Keep one of them.")

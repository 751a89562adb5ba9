"""From a Config to the small settings that the numerics take."""

from tfann.config.checks import lm_obstacle
from tfann.config.keys import KEYS, Config
from tfann.notes import note
from tfann.training.named import NamedSettings
from tfann.training.problem import Objective
from tfann.training.solvers.optimizer import STEP_KEYS
from tfann.training.solvers.registry import OPTIMIZERS
from tfann.training.solvers.settings import NetworkSettings, StepSettings

_NAMED_ONLY = (
    *("activation", "initializer", "train_biases", "dropout", "reduction", "regularization"),
    *("learning_rate", "batch_size", "total_step", "target_loss", "min_update", "scaling"),
    *("schedule", "weight_decay", "beta_1", "beta_2", "epochs", "patience"),
)


def objective_of(config: Config) -> Objective:
    loss = "cross_entropy" if config.classifies else config.loss
    if config.chooses_networks or config.formula:
        return Objective(loss, is_mean=True)
    return Objective(
        loss,
        is_mean=config.reduction == "mean",
        l1=config.regularization_rate if config.regularization == "L1" else 0.0,
        l2=config.regularization_rate if config.regularization == "L2" else 0.0,
    )


def network_settings(config: Config) -> NetworkSettings:
    return NetworkSettings(
        widths=config.widths,
        activations=config.activations,
        initializer=config.initializer,
        initial_weights=config.initial_weights,
        train_biases=config.train_biases,
        dropouts=config.dropouts,
        max_weights=config.max_weights,
    )


def named_settings(config: Config) -> NamedSettings | None:
    """None where `auto` chooses the networks, or there is a formula."""
    if config.chooses_networks or config.formula:
        return None
    steps = StepSettings(
        learning_rate=config.learning_rate,
        momentum=config.momentum,
        schedule=config.schedule,
        betas=(config.beta_1, config.beta_2),
        weight_decay=config.weight_decay,
        batch_size=config.batch_size,
        total_step=config.total_step,
        epochs=config.epochs,
        patience=config.patience,
        target_loss=config.target_loss,
        min_update=config.min_update,
        is_bayesian=config.regularization == "bayesian",
    )
    return NamedSettings(
        optimizer=config.solver,
        network=network_settings(config),
        steps=steps,
        cross_validates=config.folds is not None or config.start_from is not None,
        allows_lm=lm_obstacle(config) is None,
        has_validation=bool(config.validate_data_path),
    )


def note_unused_keys(config: Config) -> None:
    if config.formula:  # which refuses them
        return
    if config.chooses_networks:
        reasons = dict.fromkeys(
            ("momentum", *_NAMED_ONLY), "optimizer is auto with no layers named"
        )
    else:
        used = OPTIMIZERS["adam" if config.solver == "auto" else config.solver].keys
        reasons = {key: f"optimizer is {config.solver}" for key in STEP_KEYS if key not in used}
    if config.regularization not in ("L1", "L2") or config.chooses_networks:
        reasons["regularization_rate"] = "there is no L1 or L2 regularization"
    if config.initial_weights:
        reasons["initializer"] = "initial_weights is given"
    if config.initial_weights and config.folds:
        note("If initial_weights were trained on these rows, the cross-validation flatters them.")
    if config.classifies:
        reasons |= dict.fromkeys(("loss", "precision"), "task is classification")
    for name, reason in reasons.items():
        if getattr(config, name) != KEYS[name].default:
            note(f"{name} is not used, because {reason}.")

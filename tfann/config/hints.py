"""What to say of a key that tfann does not have."""

from difflib import get_close_matches

from tfann.config.keys import KEYS
from tfann.config.rules import spelling

_SLIP = 0.8  # the likeness of a mistyped key; batch_norm is no slip for batch_size
# What other programs call tfann's keys.
_NAMES_ELSEWHERE = {
    "every_hidden_floor_num": "layers hidden_layer_sizes hidden_layers hidden_sizes hidden units "
    "hidden_units neurons widths",
    "hidden_floors_num": "num_layers n_layers depth",
    "total_step": "steps iterations max_steps",
    "epochs": "max_iter num_epochs n_epochs nb_epoch max_epochs",
    "learning_rate": "lr learning_rate_init",
    "schedule": "lr_schedule lr_scheduler learning_rate_schedule scheduler",
    "optimizer": "solver",
    "initializer": "kernel_initializer init",
    "dropout": "dropout_rate",
    "regularization_rate": "alpha",
    "seed": "random_state random_seed",
    "folds": "cv",
    "features": "inputs",
    "target": "label",
    "weight": "sample_weight",
    "increasing": "monotonic_cst",
    "start_from": "warm_start",
    "validate_data_path": "validation_data",
    "scaling": "normalization normalize",
    "patience": "n_iter_no_change",
}
_ADVICE = {
    "early_stopping restore_best_weights monitor min_delta save_best_only": "`patience: N` stops "
    "after N checks with no gain in the held-out loss, and keeps the best weights.",
    "validation_split validation_fraction": "`validate_data_path` names rows to validate on, and "
    "`folds` cross-validates. `patience` alone holds a fifth of the rows out.",
    "metrics": "RMSE, MAE and R2 are always given, and `precision` adds an accuracy. Remove it.",
    "shuffle": "Mini-batches are always shuffled, as `seed` decides. Remove it.",
    "mixed_precision dtype dtype_policy": "tfann trains in float32 or float64, and has no mixed "
    "precision. Remove it.",
    "batch_norm batch_normalization layer_norm layer_normalization": "There are no normalization "
    "layers; `scaling` standardizes the inputs. Remove it.",
    "log_dir tensorboard callbacks": "The curves go to history.csv in the model's folder. In "
    "Python, a `watcher` gets them at each check, and can send them to TensorBoard.",
    "l1 l2 kernel_regularizer regularizer": "Set `regularization` to L1 or L2, and "
    "`regularization_rate`. The L2 penalty is rate*sum(w^2)/2.",
    "betas": "Set `beta_1` and `beta_2`.",
    "steps_per_epoch": "`batch_size` sets an epoch's steps, and `total_step` counts all.",
    "class_weight": "`weight` names a column of row weights.",
    "initial_epoch checkpoint": "Runs are checkpointed, and `train --resume` goes on.",
    "input_shape input_dim": "The table's columns set it. Remove it.",
    "verbose epsilon nesterov amsgrad clipnorm clipvalue use_bias bias_initializer jit_compile "
    "activity_regularizer bias_regularizer": "tfann has no such setting. Remove it.",
}
_HINTS = {
    spelling(name): hint
    for names, hint in [
        *((f"{key} {_NAMES_ELSEWHERE.get(key, '')}", f"Did you mean {key!r}?") for key in KEYS),
        *_ADVICE.items(),
    ]
    for name in names.split()
}


def hint(name: str) -> str:
    """It ends with a space, or is empty."""
    close = get_close_matches(spelling(name), _HINTS, n=1, cutoff=_SLIP)
    return f"{_HINTS[close[0]]} " if close else ""

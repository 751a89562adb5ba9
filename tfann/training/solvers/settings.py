"""What a config says about a named network, resolved. The keys' meanings are in config/keys.py."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class NetworkSettings:
    widths: tuple[int, ...]
    activations: tuple[str, ...]  # one for each layer, the output layer included
    initializer: str = "glorot"
    initial_weights: tuple[dict[str, list[Any]], ...] = ()
    train_biases: bool = True
    dropouts: tuple[float, ...] = ()  # one for each hidden layer, or none
    is_trained: bool = False  # its initial weights are a saved model's, and worth staying near
    max_weights: int | None = None


@dataclass(frozen=True)
class StepSettings:
    learning_rate: float | None = None
    momentum: float = 0.0
    schedule: str | None = None
    betas: tuple[float, float] = (0.9, 0.95)  # a short second one suits short runs
    weight_decay: float = 0.0
    batch_size: int | None = None
    total_step: int | None = None
    epochs: int | None = None
    patience: int | None = None
    target_loss: float | None = None
    min_update: float | None = None
    is_bayesian: bool = False

    @property
    def has_a_length(self) -> bool:
        return self.total_step is not None or self.epochs is not None

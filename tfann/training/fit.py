"""What fitting hands back, whichever way it went."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tfann.network import Network
from tfann.training.problem import Problem


@dataclass(frozen=True)
class Fit:
    problem: Problem  # with the schema that was settled on
    network: Network
    history: np.ndarray
    held_outputs: np.ndarray | None  # (N, O) from cross-validation
    facts: dict[str, Any] = field(default_factory=dict)  # for the outcome
    linear_outputs: np.ndarray | None = None  # the baseline's on the same folds, if they are known

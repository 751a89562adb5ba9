"""A named network's L1 or L2 penalty, converted so that it weighs the same under Keras' losses.

tfann's loss is of scaled targets, and sums over them and perhaps over rows. Keras' is a mean over
both, and the file's outputs are in the user's units.
"""

from dataclasses import dataclass

import numpy as np

from tfann.config.keys import Config
from tfann.model.fitted import Fitted


@dataclass(frozen=True)
class KerasPenalty:
    kind: str  # the regularizer's class
    rate: float
    explanation: list[str]


def _units(fitted: Fitted, config: Config) -> tuple[float, str, list[str]]:
    """How much larger a cell's loss is in the file, under which loss, and what makes that rough."""
    targets = fitted.schema.targets
    if config.classifies:
        return 1.0, "cross-entropy", []
    scales = np.array([t.scale * np.exp(t.center) if t.log else t.scale for t in targets])
    losses = {"squared": '"mse"', "absolute": '"mae"', "huber": f"Huber(delta={scales.mean():.6g})"}
    doubts = []
    if np.ptp(scales):
        doubts.append("The targets' scales differ, so this holds for their average.")
    if any(target.log for target in targets):
        doubts.append("A target was fitted in logarithm, so this holds at its typical value.")
    return (
        float(np.mean(scales ** (1 if config.loss == "absolute" else 2))),
        losses[config.loss],
        doubts,
    )


def keras_penalty(fitted: Fitted, config: Config) -> KerasPenalty | None:
    kind = config.regularization
    if config.chooses_networks or kind not in ("L1", "L2"):
        return None
    units, loss, doubts = _units(fitted, config)
    divisors = {
        "as Keras' L2 has no half": 2 if kind == "L2" else 1,
        "rows, as Keras' loss is a mean": fitted.outcome.rows if config.reduction == "sum" else 1,
        "targets": len(fitted.schema.targets),
    }
    rate = config.regularization_rate * units / np.prod(list(divisors.values()))
    explanation = [
        f"Each kernel has the regularizer {kind}({rate:.6g}). Beside the loss {loss} on this",
        "model's outputs, it weighs as it did in training. Its rate is",
        f"  regularization_rate {config.regularization_rate:g}",
        f"  x {units:.6g} for the outputs' units",
        *(f"  / {size:,} {why}" for why, size in divisors.items() if size > 1),
        *doubts,
    ]
    return KerasPenalty(kind, float(rate), explanation)

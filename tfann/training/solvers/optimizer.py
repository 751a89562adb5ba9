"""What a value of the key `optimizer` declares about itself. Declaring one imports no Keras."""

from collections.abc import Callable
from dataclasses import dataclass

from tfann.model.outcome import Stop
from tfann.training.loop import Solver
from tfann.training.plan import Plan, Stalled
from tfann.training.problem import Problem
from tfann.training.session import Session
from tfann.training.solvers.settings import NetworkSettings, StepSettings


@dataclass(frozen=True)
class Setup:
    solver: Solver
    plan: Plan  # for when total_step is left out
    learning_rate: float | None = None


@dataclass(frozen=True)
class Optimizer:
    title: str  # in the report's methods
    set_up: Callable[[Problem, NetworkSettings, StepSettings, Session], Setup]
    keys: tuple[str, ...] = ()  # those of STEP_KEYS that it reads
    # The rows in one step. Solvers that have this run on Keras, and can share a step.
    batch_rows: Callable[[int, StepSettings], int] | None = None
    picks_steps: bool = False  # on held-out rows, when total_step is left out
    trial_end: Stalled = Stalled(8, Stop.EARLY, least_rise=0.1)


STEP_KEYS = (
    "learning_rate",
    "momentum",
    "batch_size",
    "schedule",
    "weight_decay",
    "beta_1",
    "beta_2",
)

"""What a run is to do: how long it may go on, where it is measured, and the rules that stop it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from tfann.model.fitted import HISTORY_COLUMNS
from tfann.model.outcome import Stop
from tfann.store.archive import Arrays

_LEAST_PROGRESS = 0.2  # of its steps, before a run can be given up as outclassed
_POINTS = 30  # of a learning curve, at least
_MOST_EPOCH_POINTS = 1000
_BITS_OF_A_POINT = 4  # so that there are eight points each time that the steps double


@dataclass
class Progress:
    """All that a run remembers, besides its weights."""

    step: int = 0
    period: int = 0  # steps between the checks at which it is judged
    setbacks: int = 0
    best_step: int = 0
    best_loss: float = math.inf
    gained_step: int = 0
    gained_loss: float = math.inf
    stop: str | None = None
    history: np.ndarray = field(default_factory=lambda: np.empty((0, len(HISTORY_COLUMNS))))


@dataclass(frozen=True)
class Check:
    """A run as its stop rules see it."""

    progress: Progress
    state: Arrays
    share: float  # of its steps, that it has made
    objective: float
    judged_loss: float | None  # None where the run is only measured for its curve


StopRule = Callable[[Check], Stop | None]


@dataclass(frozen=True)
class TargetLoss:
    loss: float

    def __call__(self, check: Check) -> Stop | None:
        return Stop.TARGET_LOSS if check.objective <= self.loss else None


@dataclass(frozen=True)
class MinUpdate:
    size: float

    def __call__(self, check: Check) -> Stop | None:
        is_still = check.progress.step and check.state["update"].max() < self.size
        return Stop.MIN_UPDATE if is_still else None


@dataclass(frozen=True)
class Patience:
    """The key of that name, which is Keras' EarlyStopping."""

    checks: int

    def __call__(self, check: Check) -> Stop | None:
        waited = check.progress.step - check.progress.best_step
        is_over = check.judged_loss is not None and waited >= self.checks * check.progress.period
        return Stop.EARLY if is_over else None


@dataclass(frozen=True)
class Stalled:
    """So many checks have passed without a gain."""

    checks: int
    reason: Stop
    least_gain: float = 0.0  # the share by which the loss must fall to count as one
    # A loss that only wavers may still fall as the rate decays; one that has risen so far will not.
    least_rise: float = -1.0

    def __call__(self, check: Check) -> Stop | None:
        progress, loss = check.progress, check.judged_loss
        if loss is None:
            return None
        if loss < progress.gained_loss * (1 - self.least_gain):
            progress.gained_step, progress.gained_loss = progress.step, loss
        has_waited = progress.step - progress.gained_step >= self.checks * progress.period
        has_risen = loss >= progress.best_loss * (1 + self.least_rise)
        return self.reason if has_waited and has_risen else None


@dataclass(frozen=True)
class Outclassed:
    rival: float  # another run's held-out loss

    def __call__(self, check: Check) -> Stop | None:
        if check.share < _LEAST_PROGRESS:
            return None
        is_behind = check.progress.best_loss > self.rival * (1 + 1 / check.share)
        return Stop.OUTCLASSED if is_behind else None


@dataclass(frozen=True)
class Points:
    """The steps at which a run is measured. Where they fall changes no weight."""

    gaps: tuple[int, ...] = ()  # at their multiples; with none, at the solver's interval
    starts_dense: bool = False  # for a run that may end at any length
    period: int | None = None  # between those that are judged, if not the solver's interval

    def after(self, step: int, interval: int) -> int:
        gaps = list(self.gaps or [interval])
        if (
            self.starts_dense
            and (gap := 2 ** max(step.bit_length() - _BITS_OF_A_POINT, 0)) < interval
        ):
            gaps.append(gap)
        return min((step // gap + 1) * gap for gap in gaps)


def even_points(steps: int, interval: int, epoch: int | None, has_patience: bool) -> Points:
    """For a run of at most so many steps. `epoch` is in steps, if the run is counted in epochs."""
    most = max(min(steps // _POINTS, interval), 1)
    gap = next(gap for gap in range(most, 0, -1) if interval % gap == 0)
    if epoch is None:
        return Points((gap,), period=gap if has_patience else None)
    stretch = (
        epoch if has_patience else epoch * max(math.ceil(steps / epoch / _MOST_EPOCH_POINTS), 1)
    )
    gaps = (stretch,) if stretch <= most else (stretch, gap)
    return Points(gaps, period=epoch if has_patience else None)


@dataclass(frozen=True)
class Plan:
    steps: int
    rules: tuple[StopRule, ...] = ()
    points: Points = Points()
    by_held_rows: bool = False  # judge by held-out rows, and end on the best check
    glances: bool = False  # measure the objective on a few rows only
    time_share: float = 1.0
    tolerated: float = 0.0  # an objective that is no sign of divergence, however low the start's
    origin: tuple[Arrays, int] | None = None  # a state, and the step to go on from

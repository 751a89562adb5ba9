"""What all runs of one training job share: the clock, progress, checkpoints and machines."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from tfann.store.checkpoint import Journal

if TYPE_CHECKING:
    from tfann.backend.replicas import Replicas

# run, step, steps, loss, accuracy, held-out loss
Watcher = Callable[[str, int, int, float, float, float], None]
_LINEAR_SHARE, _ASIDE_SHARE = 0.15, 0.15  # of the time limit


@dataclass
class KerasStart:
    """Starts Keras at the first call. That time counts neither for `time_limit` nor as training."""

    start: Callable[[], object] = lambda: None
    is_started: bool = False
    seconds: float = 0.0

    def __call__(self) -> None:
        if not self.is_started:
            began = time.monotonic()
            self.start()
            self.is_started, self.seconds = True, time.monotonic() - began


@dataclass(frozen=True)
class Session:
    journal: Journal
    time_limit: float | None = None
    watcher: Watcher | None = None
    cluster: "Replicas | None" = None
    device: str = "auto"  # as the key says
    may_use_xla: bool = True
    progress: Callable[[float], None] | None = None  # is told the share of the job that is done
    stage: tuple[float, float] = (0.0, 1.0)  # that share at the start and the end of a run
    start_keras: KerasStart = field(default_factory=KerasStart)
    started: float = field(default_factory=time.monotonic)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started - self.start_keras.seconds

    @property
    def is_late(self) -> bool:
        return self.time_limit is not None and self.seconds >= self.time_limit

    @property
    def linear_seconds(self) -> float:
        """For one round of linear fits. They are needed even when time is up."""
        return math.inf if self.time_limit is None else _LINEAR_SHARE * self.time_limit

    def aside(self) -> "Session":
        """For a quick run that is neither shown nor checkpointed, and has time of its own."""
        limit = self.time_limit and _ASIDE_SHARE * self.time_limit
        return Session(Journal.blank(), limit)

    def with_time_left(self) -> "Session":
        """For a run without which there is no model: it gets half of the limit, however late."""
        limit = self.time_limit and max(self.time_limit, self.seconds + self.time_limit / 2)
        return replace(self, time_limit=limit)

    def stages(self, start: float, end: float) -> Iterator["Session"]:
        """For runs of an unknown number, each of which takes half of what is left of this part."""
        while True:
            yield replace(self, stage=(start, (start + end) / 2))
            start = (start + end) / 2

    def report(self, run: str, step: int, steps: int, *measures: float) -> None:
        if self.watcher:
            self.watcher(run, step, steps, *measures)
        self.advance(step / max(steps, 1))

    def advance(self, share: float) -> None:
        """Of this stage."""
        if self.progress:
            start, end = self.stage
            self.progress(start + (end - start) * share)

    def deadline(self, share: float = 1.0) -> float:
        """When `share` of the remaining time will have passed, in seconds since the start."""
        if self.time_limit is None:
            return math.inf
        return self.seconds + share * (self.time_limit - self.seconds)

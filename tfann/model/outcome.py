"""How training went, and how well the model did."""

from dataclasses import dataclass
from enum import StrEnum

from tfann.model.scores import TargetScores
from tfann.notes import Note
from tfann.schema.roles import ColumnSummary

Spreads = dict[str, dict[str, float]]  # target -> measure -> standard deviation over folds


class Stop(StrEnum):
    TOTAL_STEP = "total_step"
    TARGET_LOSS = "target_loss"
    MIN_UPDATE = "min_update"
    TIME_LIMIT = "time_limit"
    CONVERGED = "converged"
    EARLY = "early_stopping"
    MOST_STEPS = "step_limit"  # tfann's own, when total_step is left out
    OUTCLASSED = "outclassed"  # only a family under auto stops so


class Part(StrEnum):
    """The rows that a score is of."""

    TRAIN = "train"
    CROSS_VALIDATION = "cross_validation"
    VALIDATION = "validation"


@dataclass(frozen=True)
class FamilyShare:
    name: str
    shares: tuple[float, ...]  # of each output
    steps: int


@dataclass(frozen=True)
class Course:
    """What was fitted, and for how long."""

    solver: str
    stop: Stop
    steps: int
    learning_rate: float | None = None
    effective_parameters: float | None = None
    families: tuple[FamilyShare, ...] = ()  # none for a named network


@dataclass(frozen=True)
class FoldSummary:
    count: int
    method: str
    spreads: Spreads


@dataclass(frozen=True)
class Evaluation:
    scores: dict[Part, TargetScores]
    baseline: dict[Part, TargetScores]  # the linear model's, on the same rows
    folds: FoldSummary | None = None
    has_held_out_rows: bool = False


@dataclass(frozen=True)
class Outcome:
    course: Course
    evaluation: Evaluation
    optimizer: str  # as asked for; `course` has the solver that it came to
    device: str
    rows: int
    seconds: float
    data_sha256: str
    versions: dict[str, str]
    columns: dict[str, ColumnSummary]
    notes: tuple[Note, ...] = ()

    def headline(self) -> Part:
        """The rows whose scores say most about new ones."""
        if not self.evaluation.has_held_out_rows:
            return Part.TRAIN
        if Part.VALIDATION in self.evaluation.scores:
            return Part.VALIDATION
        return Part.CROSS_VALIDATION

"""How training went, and how well the model did."""

from dataclasses import dataclass, field
from enum import StrEnum

from tfann.model.assessment import Assessment
from tfann.model.scores import ClassScores, TargetScores
from tfann.notes import Note
from tfann.schema.encoding import Column
from tfann.schema.folds import Split
from tfann.schema.roles import ColumnSummary

Spreads = dict[str, dict[str, float]]  # target -> measure -> standard deviation over folds
FEW_ROWS = 10  # fewer cannot grade a model by themselves
_HOPELESS = 1e6  # deviations; the square of a wild error would overflow


class Stop(StrEnum):
    TOTAL_STEP = "total_step"
    EPOCHS = "epochs"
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


class Rival(StrEnum):
    """Another model that was scored on the same held-out rows."""

    BLEND = "blend"  # that taught this one
    START = "start_from"
    FORMULA = "formula"  # without its correction


@dataclass(frozen=True)
class FamilyShare:
    name: str
    shares: tuple[float, ...]  # of each output
    steps: int
    is_distilled: bool = False  # a network learned its part


@dataclass(frozen=True)
class Estimate:
    """A formula's parameter, with its 95% interval. None where the rows do not determine it."""

    value: float
    standard_error: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Course:
    """What was fitted, and for how long."""

    solver: str
    stop: Stop
    steps: int
    learning_rate: float | None = None  # that trained
    diverged_rate: float | None = None  # the first, if it had to be lowered
    effective_parameters: float | None = None
    families: tuple[FamilyShare, ...] = ()  # none for a named network
    parameters: dict[str, Estimate] = field(default_factory=dict)  # of a formula
    findings: tuple[str, ...] = ()  # sentences on how well it suits the rows


@dataclass(frozen=True)
class FoldSummary:
    count: int
    split: Split
    key: str  # the column of the groups or the times
    spreads: Spreads
    rounds: int = 1  # of splitting

    @property
    def method(self) -> str:
        return {
            Split.SHUFFLED: "shuffled",
            Split.BY_INPUTS: "shuffled, identical inputs together",
            Split.BY_GROUP: f"by {self.key}",
            Split.FORWARD: f"forward in {self.key}",
        }[self.split]


class Case(StrEnum):
    """Rows that are harder to predict than those of shuffled folds."""

    LATER = "later_times"
    SPECIMEN = "new_specimen"
    STRETCH = "other_stretches"

    @property
    def is_binding(self) -> bool:
        """A sweep or a map is often used only between its own rows."""
        return self is not Case.STRETCH


@dataclass(frozen=True)
class Harder:
    case: Case
    words: str  # such as "for later times"
    scores: TargetScores  # of the targets for which it is harder
    remedy: str  # names the key


@dataclass(frozen=True)
class Evaluation:
    parts: dict[Part, Assessment]
    baseline: dict[Part, TargetScores]  # the linear model's, on the same rows
    quadratic: dict[Part, TargetScores]  # the response surface's, where there is one
    folds: FoldSummary | None = None
    harder: Harder | None = None
    caveats: dict[str, str] = field(default_factory=dict)  # target -> why no score of it holds
    beside: dict[Rival, TargetScores] = field(default_factory=dict)
    advice: str = ""  # on where training stopped
    bounds: dict[str, int] = field(default_factory=dict)  # target -> its cells such as >100

    def usual(self, found: Assessment) -> Part | None:
        """The other held-out rows, by which the errors of those `found` are judged."""
        if Part.CROSS_VALIDATION in self.parts:
            return None if found is self.parts[Part.CROSS_VALIDATION] else Part.CROSS_VALIDATION
        earlier = self.parts.get(Part.VALIDATION, found)
        is_other = not earlier.is_of_the_same_rows(found)
        return Part.VALIDATION if is_other and earlier.new_rows >= FEW_ROWS else None

    def rows_of(self, part: Part) -> int:
        """Different ones, of which several rounds of folds hold out each several times."""
        rounds = self.folds.rounds if self.folds and part is Part.CROSS_VALIDATION else 1
        return max(self.parts[part].new_rows // rounds, 1)

    def skill(self, found: Assessment, target: Column) -> float:
        """1 for no error, and 0 for that of a guess across the training table.

        Rows may be few or alike, so their own spread counts for nothing; and unless they show a
        change, they only add to what the usual rows showed.
        """
        scores, part = found.fair(target.name), self.usual(found)
        if found is self.parts.get(Part.CROSS_VALIDATION) or scores.error is None:
            return scores.skill
        trained = self.parts[Part.TRAIN].scores[target.name]
        if isinstance(trained, ClassScores):
            own = 1 - scores.error / (1 - trained.commonest_share)
        else:
            own = 1 - min(scores.error / (target.deviation or 1.0), _HOPELESS) ** 2
        if part is None or target.name in found.changes:
            return own
        rows, usual = self.rows_of(part), self.skill(self.parts[part], target)
        return (found.new_rows * own + rows * usual) / (found.new_rows + rows)

    def headline(self) -> Part:
        """The rows whose scores say most about new ones."""
        validation = self.parts.get(Part.VALIDATION)
        if Part.CROSS_VALIDATION not in self.parts:
            return Part.VALIDATION if validation and validation.new_rows else Part.TRAIN
        has_enough = validation is not None and validation.new_rows >= min(
            validation.rows, FEW_ROWS
        )
        return Part.VALIDATION if has_enough else Part.CROSS_VALIDATION


@dataclass(frozen=True)
class Outcome:
    course: Course
    evaluation: Evaluation
    optimizer: str  # as asked for; `course` has the solver that it came to
    device: str
    used_keras: bool
    rows: int
    seconds: float
    data_sha256: str
    versions: dict[str, str]
    columns: dict[str, ColumnSummary]
    notes: tuple[Note, ...] = ()

    def headline(self) -> Part:
        return self.evaluation.headline()

"""What a column of a training table can be used for, and why."""

from dataclasses import dataclass
from enum import StrEnum


class Role(StrEnum):
    INPUT = "input"
    TARGET = "target"
    WEIGHT = "weight"
    GROUP = "group"
    IGNORED = "ignored"


class Reason(StrEnum):
    """Why a column has its role, as `inspect` words it."""

    USEFUL = ""
    LAST = "the last column"
    NAMED_TARGET = "named by target"
    NAMED_WEIGHT = "named by weight"
    NAMED_GROUP = "named by group"
    IN_FEATURES = "listed in features"
    NOT_IN_FEATURES = "not in features"
    IN_FORMULA = "named in the formula"
    NOT_IN_FORMULA = "not in the formula"
    IN_IGNORE = "listed in ignore"
    EMPTY = "empty"
    CONSTANT = "constant"
    COUNTER = "a row counter"
    TELLING_COUNTER = "a counter that the target follows"
    BOOKKEEPING = "a design's bookkeeping"
    HIDDEN = "hidden in the sheet"
    MARGIN = "notes beside the table"
    FREE_TEXT = "an identifier or free text"

    @property
    def role(self) -> Role:
        return _ROLES.get(self, Role.IGNORED)


_ROLES = {
    Reason.USEFUL: Role.INPUT,
    Reason.IN_FEATURES: Role.INPUT,
    Reason.IN_FORMULA: Role.INPUT,
    Reason.TELLING_COUNTER: Role.INPUT,
    Reason.LAST: Role.TARGET,
    Reason.NAMED_TARGET: Role.TARGET,
    Reason.NAMED_WEIGHT: Role.WEIGHT,
    Reason.NAMED_GROUP: Role.GROUP,
}


@dataclass(frozen=True)
class ColumnSummary:
    """How a column was read, for people."""

    role: Role
    kind: str
    missing: int
    why: str
    suspect: tuple[str, ...]
    range: str = ""
    levels: int | None = None
    low: float | None = None
    high: float | None = None
    mean: float | None = None

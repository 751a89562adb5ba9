"""Which columns of a training table are inputs, which are targets, and which are left out."""

import re
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from tfann import limits
from tfann.config.keys import Config
from tfann.errors import TfannError
from tfann.notes import note
from tfann.schema.encoding import Kind
from tfann.schema.profile import Profile, profile_column, with_range
from tfann.tables.table import Table
from tfann.text import counted, listed, shown

_COUNTER_WORD = re.compile(
    r"(^|[^a-z])(id|idx|index|no|nr|row|rownames?|unnamed: \d+)\.?$|^(id|row)[^a-z]|^[#№]$"
    r"|(sample|serial|run|record|test|case)[ _]?(number|num|#)$|编号|序号"
)
_NEVER_A_QUANTITY = re.compile(
    r"[^a-z]id$|^(id|idx|index|row|unnamed: \d+)$|sample|serial|编号|序号"
)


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
    IN_IGNORE = "listed in ignore"
    EMPTY = "empty"
    CONSTANT = "constant"
    COUNTER = "a row counter"
    FREE_TEXT = "an identifier or free text"

    @property
    def role(self) -> Role:
        return _ROLES.get(self, Role.IGNORED)


_ROLES = {
    Reason.USEFUL: Role.INPUT,
    Reason.IN_FEATURES: Role.INPUT,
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


@dataclass(frozen=True)
class Survey:
    table: Table
    profiles: list[Profile]
    reasons: list[Reason]
    kept: np.ndarray  # the rows that have a target and a weight
    named: dict[str, list[int]]  # config key -> columns

    def with_role(self, role: Role) -> list[Profile]:
        order = self.named["features" if role is Role.INPUT else role] or range(len(self.profiles))
        return [self.profiles[i] for i in order if self.reasons[i].role is role]


def _named_columns(table: Table, config: Config) -> dict[str, list[int]]:
    named = {}
    for key in ("target", "features", "ignore", "categorical", "log", "group", "time", "weight"):
        names = getattr(config, key)
        names = [names] if isinstance(names, str) else names or []
        place = f" at {config.places[key]}" if config.places.get(key) else ""
        found = (table.require(name, f"named by `{key}`{place}") for name in names)
        named[key] = list(dict.fromkeys(found))
    clashes = [("target", key) for key in ("features", "ignore", "weight", "group")]
    for first, second in [*clashes, ("features", "ignore"), ("log", "categorical")]:
        if both := set(named[first]) & set(named[second]):
            name = shown(table.names[min(both)])
            raise config.error(second, f"names {name}, and so does {first}. Keep it in one.")
    return named


def _is_counter(profile: Profile) -> bool:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", profile.column.name).lower()
    values = profile.present
    if not (_COUNTER_WORD.search(name) and profile.column.is_whole and len(values) > 2):
        return False
    steps = np.diff(values)
    fills_its_range = len(np.unique(values)) == len(values) and np.ptp(values) < 4 * len(values)
    # A sorted "Reynolds No" or "cetane index" rises too, but not mostly by one.
    only_rises = (steps > 0).all() and _NEVER_A_QUANTITY.search(name)
    return bool(fills_its_range or only_rises or (steps == 1).mean() > 0.8)


def _worth(profile: Profile, config: Config, is_declared: bool) -> Reason:
    column, present = profile.column, profile.present
    if profile.problem:
        return Reason.USEFUL
    if not len(present):
        return Reason.EMPTY
    if column.kind is Kind.NUMBER and config.scaling_in_effect == "none":
        return Reason.USEFUL
    # Something that is either one value or blank is a flag.
    if column.low == column.high and len(present) > 0.9 * len(profile.values):
        return Reason.CONSTANT
    if column.kind is Kind.NUMBER and _is_counter(profile):
        return Reason.COUNTER
    levels = len(column.levels)
    is_unique = levels == len(present) > 4 or levels > max(20, len(present) / 2)
    return Reason.FREE_TEXT if is_unique and not is_declared else Reason.USEFUL


def _reason(profile: Profile, named: dict[str, list[int]], config: Config) -> Reason:
    by_key = {
        "features": Reason.IN_FEATURES,
        "target": Reason.NAMED_TARGET if config.target else Reason.LAST,
        "weight": Reason.NAMED_WEIGHT,
        "group": Reason.NAMED_GROUP,
        "ignore": Reason.IN_IGNORE,
    }
    for key, reason in by_key.items():
        if profile.index in named[key]:
            return reason
    if named["features"]:
        return Reason.NOT_IN_FEATURES
    return _worth(profile, config, profile.index in named["categorical"])


def survey(table: Table, config: Config) -> Survey:
    """Decides, and raises only for a wrong name: `inspect` shows what `check` would refuse."""
    for name in table.names:
        table.find(name)
    named = _named_columns(table, config)
    profiles = [
        profile_column(table, index, config, index in named["categorical"])
        for index in range(len(table.names))
    ]
    if not named["target"]:
        taken = {i for key in ("features", "ignore", "weight", "group", "time") for i in named[key]}
        free = [p.index for p in profiles if p.index not in taken and (len(p.present) or p.problem)]
        if not free:
            raise TfannError(f"{table.source.name} has no column left to predict. Set `target`.")
        named["target"] = free[-1:]
    if config.classifies:
        profiles[named["target"][0]] = profile_column(table, named["target"][0], config, True)
    kept = ~np.all([np.isnan(profiles[i].values) for i in named["target"]], axis=0)
    for index in named["weight"]:
        _check_weights(profiles[index], table, kept)
        kept &= profiles[index].values != 0
    rows = np.flatnonzero(kept) if kept.any() else np.arange(len(table))
    profiles = [with_range(profile, rows) for profile in profiles]
    reasons = [_reason(profile, named, config) for profile in profiles]
    return Survey(table, profiles, reasons, rows, named)


def _check_weights(profile: Profile, table: Table, rows: np.ndarray) -> None:
    wrong = rows & ~((profile.values >= 0) & (profile.column.kind is Kind.NUMBER))
    if wrong.any():
        profile.problem = weight_problem(table, int(wrong.argmax()), profile.index)


def weight_problem(table: Table, row: int, index: int) -> str:
    return (
        f"{table.place(row, index)}: found {shown(table.cell(row, index))}, expected a weight "
        "of 0 or more. Correct the cell."
    )


def target_problem(profile: Profile, found: Survey, config: Config) -> str | None:
    column = profile.column
    place = f"{found.table.source.name}: the target {shown(column.name)}"
    if not len(profile.present):
        return f"{place} has no values. Fill it in, or name another with --target."
    if config.classifies and not 2 <= len(column.levels) <= limits.CLASSES:
        return (
            f"{place} has {len(column.levels):,} different labels; a classifier takes 2 to "
            f"{limits.CLASSES:,}. Name another with --target, or remove `task`."
        )
    if column.kind is not Kind.NUMBER and not config.classifies:
        return (
            f"{place} holds {'text' if column.levels else 'dates'}, such as "
            f"{shown(column.show(profile.present[0]))}. Set `task: classification` to predict "
            "labels, or name a numeric column with --target."
        )
    return None


def _problem(profile: Profile, found: Survey, config: Config) -> str | None:
    if not profile.problem and found.reasons[profile.index].role is Role.TARGET:
        return target_problem(profile, found, config)
    return profile.problem


def check(found: Survey, config: Config) -> None:
    """Refuse a table that cannot be trained on, and note all that was decided for the user."""
    used, left_out = [], dict[Reason, list[str]]()
    for profile, reason in zip(found.profiles, found.reasons, strict=True):
        if reason.role is not Role.IGNORED or profile.index in found.named["time"]:
            used.append(profile)
            problem = _problem(profile, found, config)
            if problem and reason.role is not Role.GROUP:
                raise TfannError(problem)
        if reason.role is Role.IGNORED and reason not in (Reason.IN_IGNORE, Reason.NOT_IN_FEATURES):
            left_out.setdefault(reason, []).append(shown(profile.column.name))
    for profile in used:
        for remark in profile.remarks:
            note(remark)
    if dropped := len(found.table) - len(found.kept):
        note(f"Left out {counted(dropped, 'row')} with no target or a weight of 0.")
    for reason, names in left_out.items():
        note(f"Left out as {reason}: {listed(names)}. `features` names columns to use regardless.")
    if not found.with_role(Role.INPUT):
        raise TfannError(
            f"{found.table.source.name} has no usable input beside the target. Name the inputs "
            "under `features`, or set `separator` if the columns were not split."
        )


def _summary(profile: Profile, found: Survey, config: Config) -> ColumnSummary:
    column, reason = profile.column, found.reasons[profile.index]
    summary = ColumnSummary(
        role=reason.role,
        kind="text" if reason is Reason.FREE_TEXT else column.kind.value,
        missing=profile.missing,
        why=reason.value,
        suspect=(*filter(None, [_problem(profile, found, config)]), *profile.remarks),
    )
    if column.kind is Kind.CATEGORY:
        levels = len(column.levels)
        return replace(summary, range=counted(levels, "level"), levels=levels)
    if not len(profile.present):
        return summary
    summary = replace(summary, range=f"{column.show(column.low)} to {column.show(column.high)}")
    if column.kind is not Kind.NUMBER:
        return summary
    return replace(summary, low=column.low, high=column.high, mean=float(profile.present.mean()))


def describe(found: Survey, config: Config) -> dict[str, ColumnSummary]:
    return {profile.column.name: _summary(profile, found, config) for profile in found.profiles}

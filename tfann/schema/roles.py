"""Which columns of a training table are inputs, which are targets, and which are left out."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfann import limits
from tfann.config.keys import Config
from tfann.errors import TfannError, counted, listed, note, shown
from tfann.schema.profile import Profile, profile_column, with_range
from tfann.tables.table import Table

_COUNTER_WORD = re.compile(
    r"(^|[^a-z])(id|idx|index|no|nr|row|rownames?|unnamed: \d+)\.?$|^(id|row)[^a-z]|^[#№]$"
    r"|(sample|serial|run|record|test|case)[ _]?(number|num|#)$|编号|序号"
)
_NEVER_A_QUANTITY = re.compile(
    r"[^a-z]id$|^(id|idx|index|row|unnamed: \d+)$|sample|serial|编号|序号"
)


@dataclass(frozen=True)
class Survey:
    table: Table
    profiles: list[Profile]
    kept: np.ndarray  # the rows that have a target and a weight
    named: dict[str, list[int]]  # config key -> columns

    def with_role(self, role: str) -> list[Profile]:
        order = self.named["features" if role == "input" else role] or range(len(self.profiles))
        return [self.profiles[i] for i in order if self.profiles[i].role == role]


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
        for index in set(named[first]) & set(named[second]):
            name = shown(table.names[index])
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


def _reason_to_leave_out(profile: Profile, config: Config, is_declared: bool) -> str:
    column, present = profile.column, profile.present
    is_as_given = config.scaling == "none" and not config.chooses_networks
    if profile.problem or (column.kind == "number" and is_as_given):
        return ""
    # Something that is either one value or blank is a flag.
    if column.low == column.high and len(present) > 0.9 * len(profile.values):
        return "constant"
    if column.kind == "number" and _is_counter(profile):
        return "a row counter"
    levels = len(column.levels)
    is_unique = levels == len(present) > 4 or levels > max(20, len(present) / 2)
    return "an identifier or free text" if is_unique and not is_declared else ""


def _assign_role(profile: Profile, named: dict[str, list[int]], config: Config) -> None:
    index = profile.index
    if index in named["features"]:
        profile.why = "listed in features"
        return
    for role in ("target", "weight", "group"):
        if index in named[role]:
            profile.role = role
            profile.why = f"named by {role}" if getattr(config, role) else "the last column"
            return
    if index in named["ignore"] or named["features"]:
        profile.why = "listed in ignore" if index in named["ignore"] else "not in features"
    elif not len(profile.present) and not profile.problem:
        profile.why = "empty"
    else:
        profile.why = _reason_to_leave_out(profile, config, index in named["categorical"])
    profile.role = "ignored" if profile.why else "input"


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
    for profile in profiles:
        _assign_role(profile, named, config)
    return Survey(table, profiles, rows, named)


def _check_weights(profile: Profile, table: Table, rows: np.ndarray) -> None:
    wrong = rows & ~((profile.values >= 0) & (profile.column.kind == "number"))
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
    if column.kind != "number" and not config.classifies:
        return (
            f"{place} holds {'text' if column.levels else 'dates'}, such as "
            f"{shown(column.show(profile.present[0]))}. Set `task: classification` to predict "
            "labels, or name a numeric column with --target."
        )
    return None


def check(found: Survey, config: Config) -> None:
    """Refuse a table that cannot be trained on, and note all that was decided for the user."""
    used = [p for p in found.profiles if p.role != "ignored" or p.index in found.named["time"]]
    for profile in used:
        is_target = profile.role == "target"
        problem = profile.problem or (is_target and target_problem(profile, found, config))
        if problem and profile.role != "group":
            raise TfannError(problem)
    for profile in used:
        for remark in profile.remarks:
            note(remark)
    if dropped := len(found.table) - len(found.kept):
        note(f"Left out {counted(dropped, 'row')} with no target or a weight of 0.")
    reasons: dict[str, list[str]] = {}
    for profile in found.profiles:
        if profile.role == "ignored" and profile.why not in ("listed in ignore", "not in features"):
            reasons.setdefault(profile.why, []).append(shown(profile.column.name))
    for why, names in reasons.items():
        note(f"Left out as {why}: {listed(names)}. `features` names columns to use regardless.")
    if not found.with_role("input"):
        raise TfannError(
            f"{found.table.source.name} has no usable input beside the target. Name the inputs "
            "under `features`, or set `separator` if the columns were not split."
        )


def describe(found: Survey, config: Config) -> dict[str, dict[str, Any]]:
    columns = {}
    for profile in found.profiles:
        column = profile.column
        is_text = profile.why == "an identifier or free text"
        problem = profile.problem
        if profile.role == "target":
            problem = problem or target_problem(profile, found, config)
        entry: dict[str, Any] = {
            "role": profile.role,
            "kind": "text" if is_text else column.kind,
            "missing": profile.missing,
            "why": profile.why,
            "suspect": [*filter(None, [problem]), *profile.remarks],
            "range": "",
        }
        if column.kind == "category":
            entry |= {"levels": len(column.levels), "range": counted(len(column.levels), "level")}
        elif len(profile.present):
            entry["range"] = f"{column.show(column.low)} to {column.show(column.high)}"
            if column.kind == "number":
                entry |= {"min": column.low, "max": column.high, "mean": profile.present.mean()}
        columns[column.name] = entry
    return columns

"""Which columns of a training table are inputs, which are targets, and which are left out."""

import re
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from tfann.config.keys import Config
from tfann.config.rules import SURFACES
from tfann.errors import TfannError
from tfann.schema import counters
from tfann.schema.bookkeeping import bookkeeping
from tfann.schema.counters import names_specimens
from tfann.schema.encoding import Kind
from tfann.schema.formula import names_in, refuse_bare_names
from tfann.schema.profile import Profile, category_profile, profile_column, screened, with_range
from tfann.schema.roles import Reason, Role
from tfann.schema.totals import Numbers, Totals
from tfann.tables.numbers import distinct, is_beyond_limit, is_text
from tfann.tables.sample import read_sample
from tfann.tables.table import Table
from tfann.text import listed, shown

Named = dict[str, list[int]]  # config key -> columns
_KEYS = (
    "target",
    "features",
    "ignore",
    "categorical",
    "log",
    "group",
    "time",
    "weight",
    "increasing",
    "decreasing",
)
_FLAG_SHARE = 0.9  # a column with one value in fewer rows than this, and blanks, is a flag
_MARGIN_SHARE = 0.2  # of the rows: an unnamed column with fewer cells is no part of the table
_FEW_LEVELS = 20


@dataclass(frozen=True)
class Survey:
    table: Table
    row_count: int  # of the whole table, of which `table` may be a sample
    profiles: list[Profile]
    reasons: list[Reason]
    kept: np.ndarray  # the rows that have a target and a weight
    named: Named

    @property
    def is_sample(self) -> bool:
        return self.row_count > len(self.table)

    @property
    def dropped(self) -> np.ndarray:
        """The rows that are not `kept`."""
        return np.delete(np.arange(len(self.table)), self.kept)

    def count_bounds(self, profile: Profile) -> int:
        """Its cells such as >100 that `detection_limit` has turned into values."""
        cells = self.table.columns[profile.index]
        if profile.column.levels or not is_text(cells):
            return 0
        texts, positions = distinct(cells.take(self.kept[~np.isnan(profile.values)]))
        return int(np.array(list(map(is_beyond_limit, texts)), bool)[positions].sum())

    def with_role(self, role: Role) -> list[Profile]:
        order = self.named["features" if role is Role.INPUT else role] or range(len(self.profiles))
        return [self.profiles[i] for i in order if self.reasons[i].role is role]


def _names(config: Config, key: str) -> tuple[str, ...]:
    names = getattr(config, key)
    return (names,) if isinstance(names, str) else names or ()


def _named_columns(table: Table, config: Config) -> Named:
    named = {}
    for key in _KEYS:
        place = f" at {config.places[key]}" if config.places.get(key) else ""
        found = (table.require(name, f"named by `{key}`{place}") for name in _names(config, key))
        named[key] = list(dict.fromkeys(found))
    clashes = [("target", key) for key in ("features", "ignore", "weight")]
    for first, second in [
        *clashes,
        ("features", "ignore"),
        ("log", "categorical"),
        ("increasing", "decreasing"),
    ]:
        if both := set(named[first]) & set(named[second]):
            name = shown(table.names[min(both)])
            raise config.error(second, f"names {name}, and so does {first}. Keep it in one.")
    return named


def _formula_columns(table: Table, named: Named, config: Config) -> list[int]:
    """Those that it names, exactly."""
    if config.formula is None or config.formula in SURFACES:
        return []
    names = names_in(config.formula)
    if re.match(r"\s*(`[^`]*`|[\w.]+)\s*[=~](?!=)", config.formula):
        raise config.error(
            "formula", "is an equation. Give its right side alone; the left is `target`."
        )
    refuse_bare_names(config.formula, table.names)
    columns = [index for index, name in enumerate(table.names) if name in names]
    for index in columns:
        name = shown(table.names[index])
        if index in named["target"]:
            remedy = "Take it out, or name another column with --target."
            raise config.error("formula", f"names {name}, which is the target. {remedy}")
        for key in (key for key in ("ignore", "weight", "group") if index in named[key]):
            raise config.error("formula", f"names {name}, and so does {key}. Keep it in one.")
        if named["features"] and index not in named["features"]:
            raise config.error("formula", f"names {name}, which `features` lacks. Add it there.")
    if not columns:
        known = listed(map(shown, table.names), 12)
        raise config.error("formula", f"names no column. Letter case counts; they are {known}.")
    return columns


def _profiles(table: Table, named: Named, config: Config) -> list[Profile]:
    return [
        category_profile(table, index, config)
        if index in named["categorical"]
        else profile_column(table, index, config, index in named["target"])
        for index in range(len(table.columns))
    ]


def _set_aside(table: Table, profile: Profile) -> Reason | None:
    """Why the table's owner does not see the column as a part of it."""
    if table.traits_of(profile.index).is_hidden:
        return Reason.HIDDEN
    is_sparse = 0 < len(table) - profile.missing < _MARGIN_SHARE * len(table)
    return Reason.MARGIN if is_sparse and not table.header[profile.index].strip() else None


def _default_target(table: Table, profiles: list[Profile], named: Named) -> int:
    taken = {i for key in ("features", "ignore", "weight", "group", "time") for i in named[key]}
    last = profiles[-1]
    if [last.index] == named["group"] and last.column.kind is Kind.NUMBER:
        if len(profiles) == 2:  # a calibration: a signal, and the standard that gave it
            return last.index
        if (
            not names_specimens(last.column.name)
            and not (np.diff(np.unique(last.present)) == 1).all()
        ):
            raise TfannError(
                f"{table.source.name}: `group` names the last column, {shown(last.column.name)}, "
                "which may be the target too. Name the target with --target."
            )
    for profile in reversed(profiles):
        has_cells = len(profile.present) or profile.problem
        if has_cells and profile.index not in taken and not _set_aside(table, profile):
            return profile.index
    raise TfannError(f"{table.source.name} has no column left to predict. Set `target`.")


def _total_rows(table: Table, profiles: list[Profile], named: Named) -> np.ndarray:
    """Each file is searched by itself."""
    numeric = [p for p in profiles if p.column.kind is not Kind.CATEGORY]
    if not numeric:
        return np.empty(0, int)
    indices = [profile.index for profile in numeric]
    target = (named["target"] or [_default_target(table, profiles, named)])[0]
    key = indices.index(target) if target in indices else len(indices) - 1
    numbers, rows = Numbers(indices, [profile.values for profile in numeric], key), []
    for start, end in pairwise([*(first for first, _ in table.parts or [(0, None)]), len(table)]):
        part = table if end - start == len(table) else table.take(np.arange(start, end))
        rows.append(start + Totals().rows(part, numbers.take(slice(start, end))))
    return np.concatenate(rows)


def worth(table: Table, profile: Profile, is_declared: bool, is_raw: bool = False) -> Reason:
    """`is_declared` as a category. Raw numbers, which are not scaled, are all used as given."""
    column, present = profile.column, profile.present
    if table.traits_of(profile.index).is_unread:
        return Reason.FREE_TEXT
    if not is_declared and (reason := _set_aside(table, profile)):
        return reason
    if profile.problem:
        return Reason.USEFUL
    if not len(present):
        return Reason.EMPTY
    if column.kind is Kind.NUMBER and is_raw:
        return Reason.USEFUL
    if column.low == column.high and len(present) > _FLAG_SHARE * len(profile.values):
        return Reason.CONSTANT
    if counters.is_counter(profile):
        return Reason.COUNTER
    return Reason.FREE_TEXT if is_free_text(profile) and not is_declared else Reason.USEFUL


def is_free_text(profile: Profile) -> bool:
    levels, cells = len(profile.column.levels), len(profile.present)
    return levels == cells > 4 or levels > max(_FEW_LEVELS, cells / 2)


def _reason(table: Table, profile: Profile, named: Named, config: Config) -> Reason:
    if config.is_all_law and profile.index in set(named["features"]) - set(named["formula"]):
        return Reason.NOT_IN_FORMULA
    by_key = {
        "formula": Reason.IN_FORMULA,
        "features": Reason.IN_FEATURES,
        "target": Reason.NAMED_TARGET if config.target else Reason.LAST,
        "weight": Reason.NAMED_WEIGHT,
        "group": Reason.NAMED_GROUP,
        "ignore": Reason.IN_IGNORE,
    }
    for key, reason in by_key.items():
        if profile.index in named[key]:
            return reason
    if named["features"] or config.is_all_law:
        return Reason.NOT_IN_FORMULA if config.is_all_law else Reason.NOT_IN_FEATURES
    if profile.index in named["increasing"] + named["decreasing"] and len(profile.present):
        return Reason.USEFUL
    is_declared = profile.index in named["categorical"]
    return worth(table, profile, is_declared, is_raw=config.scaling_in_effect == "none")


def _with_telling_counters(
    profiles: list[Profile], reasons: list[Reason], named: Named
) -> list[Reason]:
    """Of counters that say the same, the last is kept: a file starts with its row numbers."""
    reasons = list(reasons)
    targets = [profiles[index] for index in named["target"] if len(profiles[index].present)]
    for index in reversed([i for i, reason in enumerate(reasons) if reason is Reason.COUNTER]):
        inputs = [
            p for p, reason in zip(profiles, reasons, strict=True) if reason.role is Role.INPUT
        ]
        if any(counters.predicts(profiles[index], target, inputs) for target in targets):
            reasons[index] = Reason.TELLING_COUNTER
    return reasons


def weight_problem(table: Table, row: int, index: int) -> str:
    return (
        f"{table.place(row, index)}: found {shown(table.cell(row, index))}, expected a weight "
        "of 0 or more. Correct the cell."
    )


def _as_weights(profile: Profile, table: Table, rows: np.ndarray) -> Profile:
    wrong = rows & ~(profile.values >= 0) if profile.column.kind is Kind.NUMBER else rows
    if not wrong.any():
        return profile
    return replace(profile, problem=weight_problem(table, int(wrong.argmax()), profile.index))


def survey(data: Any, config: Config) -> Survey:
    """Reads and decides. Most refusals are left to `review.check`, so `inspect` can show them."""
    needed = [name for key in _KEYS if key != "ignore" for name in _names(config, key)]
    table, row_count = read_sample(data, config, needed)
    for name in table.names:
        table.find(name)  # refuses a name that stands twice
    named = _named_columns(table, config)
    profiles = _profiles(table, named, config)
    totals = np.empty(0, int) if config.keep_totals else _total_rows(table, profiles, named)
    if len(totals):
        table, row_count = (
            table.take(np.delete(np.arange(len(table)), totals)),
            row_count - len(totals),
        )
        profiles = _profiles(table, named, config)
    named["target"] = named["target"] or [_default_target(table, profiles, named)]
    named["formula"] = _formula_columns(table, named, config)
    if config.classifies:
        profiles[named["target"][0]] = category_profile(table, named["target"][0], config)
    profiles = [screened(p, profiles, table, config, p.index in named["target"]) for p in profiles]
    kept = ~np.all([np.isnan(profiles[i].values) for i in named["target"]], axis=0)
    for index in named["weight"]:
        profiles[index] = _as_weights(profiles[index], table, kept)
        kept &= profiles[index].values != 0
    has_labels = profiles[named["target"][0]].column.levels and not config.classifies
    # A target that will be refused must not make the other columns look empty.
    rows = np.flatnonzero(kept) if kept.sum() > 1 and not has_labels else np.arange(len(table))
    profiles = [with_range(profile, rows) for profile in profiles]
    reasons = [_reason(table, profile, named, config) for profile in profiles]
    guessed = [p for p in profiles if reasons[p.index] in (Reason.USEFUL, Reason.COUNTER)]
    declared = named["increasing"] + named["decreasing"] + named["categorical"] + named["log"]
    for index in set(bookkeeping(guessed)) - set(declared):
        reasons[index] = Reason.BOOKKEEPING
    return Survey(
        table, row_count, profiles, _with_telling_counters(profiles, reasons, named), rows, named
    )

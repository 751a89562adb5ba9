"""A survey as the user hears of it: refusals, notes, and the summary of each column."""

import shlex
from dataclasses import replace

from tfann import limits
from tfann.config.keys import Config
from tfann.errors import TfannError
from tfann.notes import note, one_of_each_kind
from tfann.schema.counters import is_counter
from tfann.schema.encoding import Column, Kind
from tfann.schema.profile import Profile
from tfann.schema.roles import ColumnSummary, Reason, Role
from tfann.schema.survey import Survey, is_free_text
from tfann.text import counted, listed, shown

_LIKELY_TARGETS = 4
_AS_ASKED = (Reason.IN_IGNORE, Reason.NOT_IN_FEATURES, Reason.NOT_IN_FORMULA)


def _unfit_as_target(profile: Profile, config: Config) -> str | None:
    column = profile.column
    if not len(profile.present):
        return "has no values"
    if len(profile.present) == 1 < len(profile.values):
        return "has only one value"
    if config.classifies:
        is_unlikely = not config.target and is_free_text(profile)
        if is_unlikely or not 2 <= len(column.levels) <= limits.CLASSES:
            labels = counted(len(column.levels), "different label")
            return f"has {labels}; a classifier takes 2 to {limits.CLASSES:,}, each in several rows"
        return None
    if column.kind is not Kind.NUMBER:
        example = shown(column.show(profile.present[0]))
        if column.kind is Kind.TIME:
            return f"holds times, such as {example}, which are durations only if --target names it"
        return f"holds {'text' if column.levels else 'dates'}, such as {example}"
    return "only counts the rows" if not config.target and is_counter(profile) else None


def _likely_targets(found: Survey, config: Config) -> str:
    """Options that name the last columns that could be one."""
    likely = [
        f"--target {shlex.quote(profile.column.name)}"
        for profile in reversed(found.with_role(Role.INPUT))
        if not profile.problem
        and (profile.column.kind is Kind.NUMBER or (config.classifies and profile.column.levels))
    ]
    return f" Likely ones: {listed(likely, _LIKELY_TARGETS)}." if likely else ""


def _target_problem(profile: Profile, found: Survey, config: Config) -> str | None:
    name, likely = shown(profile.column.name), _likely_targets(found, config)
    if profile.problem:
        hint = (
            f" If {name}, the last column, is not what to predict, name that with --target.{likely}"
        )
        return profile.problem if config.target else profile.problem + hint
    unfit = _unfit_as_target(profile, config)
    if unfit is None:
        return None
    repeats = 1 < len(profile.column.levels) <= len(profile.present) / 2
    has_labels = repeats and not is_free_text(profile) and not config.classifies
    labels = f" To predict the labels of {name}, set `task: classification`." if has_labels else ""
    source = found.table.source.name
    if config.target:
        return f"{source}: the target {name} {unfit}.{labels} --target names another.{likely}"
    why = f"The last column, {name}, {unfit}."
    return f"{source}: name what to predict with --target.{likely} {why}{labels}"


def _problem(profile: Profile, found: Survey, config: Config) -> str | None:
    is_target = found.reasons[profile.index].role is Role.TARGET
    return _target_problem(profile, found, config) if is_target else profile.problem


def check(found: Survey, config: Config, is_training: bool = True) -> None:
    """Refuse a table that cannot be trained on, and note all that was decided for the user.

    Unless it `is_training`, a row with no target is a run that is under way.
    """
    for target in found.with_role(Role.TARGET):  # first, since it decides which rows are kept
        if problem := _problem(target, found, config):
            raise TfannError(problem)
    used, left_out = [], dict[Reason, list[str]]()
    for profile, reason in zip(found.profiles, found.reasons, strict=True):
        if reason.role is not Role.IGNORED or profile.index in found.named["time"]:
            used.append(profile)
            if profile.problem and reason.role is not Role.GROUP:
                raise TfannError(profile.problem)
        if reason.role is Role.IGNORED and reason not in _AS_ASKED:
            left_out.setdefault(reason, []).append(shown(profile.column.name))
    with one_of_each_kind([profile.column.name for profile in found.with_role(Role.TARGET)]):
        for profile in used:
            is_awaited = (
                not is_training and profile.missing and profile.index in found.named["target"]
            )
            for remark in profile.remarks[1 if is_awaited else 0 :]:  # the first is of the gaps
                note(remark)
    if is_training and (dropped := len(found.table) - len(found.kept)):
        note(f"Left out {counted(dropped, 'row')} with no target or a weight of 0.")
    for reason, names in left_out.items():
        note(f"Left out as {reason}: {listed(names)}. `features` names columns to use regardless.")
    for profile in found.with_role(Role.INPUT):
        if found.reasons[profile.index] is Reason.TELLING_COUNTER:
            name = shown(profile.column.name)
            note(f"The counter {name} is an input, since the target follows it (see `ignore`).")
    if not found.with_role(Role.INPUT):
        raise TfannError(
            f"{found.table.source.name} has no usable input beside the target. Name the inputs "
            "under `features`, or set `separator` if the columns were not split."
        )


def _kind(column: Column, reason: Reason) -> str:
    if reason is Reason.FREE_TEXT:
        return "text"
    return "seconds" if column.is_duration else column.kind.value


def _summary(profile: Profile, found: Survey, config: Config) -> ColumnSummary:
    column, reason = profile.column, found.reasons[profile.index]
    summary = ColumnSummary(
        role=reason.role,
        kind=_kind(column, reason),
        missing=profile.missing,
        why=reason.value,
        suspect=(*filter(None, [_problem(profile, found, config)]), *profile.remarks),
    )
    if found.table.traits_of(profile.index).is_unread:
        return summary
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

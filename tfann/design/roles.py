"""Which columns of a table of experiments are set, and which are measured."""

import re
import shlex
from collections.abc import Iterable
from typing import Any

import numpy as np

from tfann.config.keys import Config
from tfann.config.reading import read_config
from tfann.design.goal import Wish
from tfann.errors import TfannError
from tfann.evaluation.suspicions import RESTATES, leftover_of
from tfann.model.tie_search import find_ties
from tfann.notes import muted, note
from tfann.schema.cells import read_cells
from tfann.schema.encoding import Kind
from tfann.schema.formula import names_in
from tfann.schema.given import find
from tfann.schema.profile import Profile
from tfann.schema.roles import Reason, Role
from tfann.schema.survey import Survey, survey
from tfann.tables.table import is_predicted
from tfann.text import listed, shown

_RUN_NUMBER = re.compile(r"(run|trial|exp(eriment)?|batch|sample|test)[ _.]?(no\.?|#)?", re.I)
_LEAST_COUNTED, _LEAST_ROWS = 4, 5
# Shares of a column's variance: that the result leaves, and that the other settings predict.
_LIKE_THE_RESULT, _FOLLOWS = 0.05, 0.7
_RIDGE = 0.1


def _places(texts: Iterable[Any], names: list[str]) -> set[int]:
    return {index for text in texts if (index := find(str(text).strip("` "), names)) is not None}


def _mentioned(wish: Wish, names: list[str]) -> set[int]:
    formulas = [*wish.maximize, *wish.minimize, *wish.require, *map(str, wish.want)]
    return _places((name for text in formulas for name in [text, *names_in(text)]), names)


def refuse_unnamed_results(wish: Wish, names: list[str], last: int) -> None:
    """With no `target`, any other column of a goal may be a setting or a second result."""
    if others := sorted(_mentioned(wish, names) - {last}):
        raise TfannError(
            f"The goal names {listed(shown(names[index]) for index in others)}, and only the last "
            f"column, {shown(names[last])}, is known to be measured. Name each measured result "
            f"with --target, as in --target {shlex.quote(names[last])}."
        )


def _is_stamp(profile: Profile, reason: Reason) -> bool:
    """When a run was made, and its number, are nothing that one can set."""
    column, own = profile.column, profile.present
    if column.kind is Kind.NUMBER and column.is_whole and len(np.unique(own)) == len(own):
        counts = len(own) >= _LEAST_COUNTED and own[0] in (0, 1) and (np.diff(own) == 1).all()
        if counts or _RUN_NUMBER.fullmatch(column.name):
            return True
    is_block = column.name.casefold() in ("block", "blocks")
    return column.kind is Kind.DATE or reason is Reason.TELLING_COUNTER or is_block


def _differs_where_no_result_is(found: Survey, index: int, config: Config) -> bool:
    """Then it may be why those runs failed."""
    if not len(found.dropped):
        return False
    column = found.profiles[index].column
    values = read_cells(found.table.take(found.dropped), index, column, config, True).values
    return bool((values[~np.isnan(values)] != column.low).any())


def _predicted_share(earlier: list[Profile], own: Profile) -> float:
    """R² with one row left out at a time, of a plane or a plane with squares."""
    values = np.column_stack([profile.values for profile in (*earlier, own)])
    values = values[np.isfinite(values).all(axis=1)]
    ties = find_ties([profile.column for profile in (*earlier, own)], values)
    if len(values) < 3 or not np.ptp(values[:, -1]) or any(len(earlier) in t.inputs for t in ties):
        return 0.0
    standard = (values - values.mean(axis=0)) / np.where(
        np.ptp(values, axis=0), values.std(axis=0), 1
    )
    x, y, shares = standard[:, :-1], standard[:, -1], []
    for terms in (x, np.hstack([x, x**2 - 1])):
        weights = np.linalg.solve(terms.T @ terms + _RIDGE * np.eye(terms.shape[1]), terms.T)
        pulls = np.minimum((terms * weights.T).sum(axis=1) + 1 / len(y), 1 - 1e-9)
        shares.append(1 - np.mean(((y - terms @ (weights @ y)) / (1 - pulls)) ** 2))
    return float(max(shares))


def _leftover_share(setting: Profile, result: Profile) -> float:
    """Of the result's variance, beside a line or a steady curve in that setting alone."""
    known = ~np.isnan(setting.values) & ~np.isnan(result.values)
    x, y = setting.values[known], result.values[known]
    do_vary = min(len(np.unique(x)), len(np.unique(y))) >= _LEAST_ROWS
    return float(leftover_of(x, y).var()) if do_vary else 1.0


def _restatements(
    found: Survey, inputs: set[int], results: list[int], limited: set[int]
) -> set[int]:
    """Measurements of a result in other terms. Unlike a setting, they follow the other columns."""
    settings, leftovers = [found.profiles[index] for index in sorted(inputs)], dict[int, float]()
    numbers = [p for p in settings if p.column.kind is Kind.NUMBER and not p.problem]
    for result in (found.profiles[index] for index in results):
        for own in numbers:
            if (share := _leftover_share(own, result)) < leftovers.get(own.index, _LIKE_THE_RESULT):
                leftovers[own.index] = share
        values = np.column_stack([profile.values for profile in (*numbers, result)])
        for tie in find_ties([profile.column for profile in (*numbers, result)], values):
            if tie.input == len(numbers):  # as a yield is computed from a mass
                leftovers.setdefault(numbers[max(tie.others)].index, _LIKE_THE_RESULT)
    suspects = set(leftovers) - limited
    others = [profile for profile in settings if profile.index not in suspects]
    if not others:
        return set()
    restating = {i for i in suspects if _predicted_share(others, found.profiles[i]) >= _FOLLOWS}
    for index in (index for index in suspects - restating if leftovers[index] < RESTATES):
        raise TfannError(
            f"{found.table.source.name}: {shown(found.table.names[index])} alone gives the result "
            "almost exactly. If it is measured, leave it out with --ignore; if it is a setting, "
            "give it --bounds."
        )
    return restating


def with_roles(data: Any, config: Config, wish: Wish) -> Config:
    """The config, with `target` and `features` named."""
    with muted():
        found = survey(data, config)
        if added := [n for n in found.table.names if is_predicted(n) and n not in config.target]:
            found = survey(data, config := read_config(config, ignore=[*config.ignore, *added]))
    names, profiles, reasons = found.table.names, found.profiles, found.reasons
    limited, results = _places([*wish.fix, *wish.bounds], names), found.named["target"]
    if not any(len(profiles[index].present) or profiles[index].problem for index in results):
        raise TfannError(
            f"{found.table.source.name} has no result yet. Fill in {shown(names[results[0]])} or, "
            "for another first design, leave the table out."
        )
    if not config.target:
        refuse_unnamed_results(wish, names, results[0])
    usable = {index for index, reason in enumerate(reasons) if reason.role is Role.INPUT}
    usable |= {
        index
        for index, reason in enumerate(reasons)
        if reason is Reason.CONSTANT and _differs_where_no_result_is(found, index, config)
    }
    books = {
        index for index, reason in enumerate(reasons) if reason is Reason.BOOKKEEPING
    } - limited
    stamps, restating = set[int](), set[int]()
    if not config.features:
        stamps = {index for index in usable if _is_stamp(profiles[index], reasons[index])}
        stamps -= stamps if stamps == usable else limited | _mentioned(wish, names)
        restating = _restatements(found, usable - stamps, results, limited)
    inputs = (usable - stamps - restating) | (limited - set(results))
    if not inputs:
        raise TfannError(
            f"{found.table.source.name} has no input that varies. Give one a range with --bounds."
        )
    target, features = ([names[i] for i in sorted(own)] for own in (results, inputs))
    if not config.target:
        note(
            f"The measured result is taken to be {shown(target[0])}, and the settings "
            f"{listed(map(shown, features), 12)}. --target names each result."
        )
    for why, left_out in (
        ("bookkeeping", stamps | books),
        ("another measure of the result", restating),
    ):
        if texts := listed(shown(names[index]) for index in sorted(left_out)):
            note(f"Left out as {why}: {texts}. --bounds makes one a setting.")
    return read_config(config, ignore=None, target=config.target or target, features=features)

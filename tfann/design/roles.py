"""Which columns of a table of experiments are set, and which are measured."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from tfann.config.keys import Config, Files
from tfann.config.reading import read_config
from tfann.design.goal import Wish
from tfann.errors import TfannError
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

_RUN_NUMBER = re.compile(
    r"(run|trial|exp(eriment)?|batch|sample|test|std)[ _.]?(order|no\.?|#)?", re.I
)
_LEAST_COUNTED = 4
_CHOSEN, _FOLLOWS = 0.3, 0.8  # shares of a column's variance that the earlier columns predict
_RIDGE = 0.1


def _places(texts: Iterable[Any], names: list[str]) -> set[int]:
    return {index for text in texts if (index := find(str(text).strip("` "), names)) is not None}


def _mentioned(wish: Wish, names: list[str]) -> set[int]:
    formulas = [*wish.maximize, *wish.minimize, *wish.require, *map(str, wish.want)]
    return _places((name for text in formulas for name in [text, *names_in(text)]), names)


def _is_stamp(profile: Profile, reason: Reason) -> bool:
    """When a run was made, and its number, are nothing that one can set."""
    column, own = profile.column, profile.present
    if column.kind is Kind.NUMBER and column.is_whole and len(np.unique(own)) == len(own):
        counts = len(own) >= _LEAST_COUNTED and own[0] in (0, 1) and (np.diff(own) == 1).all()
        if counts or _RUN_NUMBER.fullmatch(column.name):
            return True
    return column.kind is Kind.DATE or reason is Reason.TELLING_COUNTER


def _blank_rows(found: Survey, rows: np.ndarray, index: int) -> np.ndarray:
    cells = read_cells(found.table.take(rows), index, found.profiles[index].column, Files(), True)
    return np.isnan(cells.values)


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


def _follows_the_settings(found: Survey, earlier: list[int], index: int) -> bool:
    """For a column next to the results that the goal names, which may be either."""
    own = found.profiles[index]
    if own.column.kind is not Kind.NUMBER or own.problem:
        return False
    share = _predicted_share([found.profiles[place] for place in earlier], own)
    if _CHOSEN < share < _FOLLOWS:
        raise TfannError(
            f"{found.table.source.name}: {shown(own.column.name)} may be a setting or a measured "
            "result. Name each result with --target."
        )
    return share >= _FOLLOWS


def _results(found: Survey, wish: Wish, limited: set[int]) -> list[int]:
    """Results stand at the end of a table. The goal and the gaps show where they begin."""
    names, [last] = found.table.names, found.named["target"]
    raised = _places([*wish.maximize, *wish.want], names) - limited
    aimed, mentioned = raised | _places(wish.minimize, names) - limited, _mentioned(wish, names)
    usable = [own.index for own in found.with_role(Role.INPUT) if own.index < last]
    if aimed and last not in mentioned:
        if min(aimed) <= min(usable, default=0):  # results first, and then the settings
            return sorted(aimed)
        results = [index for index in [*usable, last] if index >= min(aimed)]
    else:
        results = [last]
    waiting = found.dropped
    if len(waiting) and usable:
        waiting = waiting[~_blank_rows(found, waiting, usable[0])]
    *earlier, index = [index for index in usable if index < results[0]] or [last]
    while earlier and index not in limited:
        is_blank = len(waiting) > 0 and _blank_rows(found, waiting, index).all()
        may_follow = index in mentioned and not len(waiting)
        if not (
            index in raised
            or is_blank
            or (may_follow and _follows_the_settings(found, earlier, index))
        ):
            break
        results.insert(0, index)
        index = earlier.pop()
    return results


def with_roles(data: Any, config: Config, wish: Wish) -> Config:
    """The config, with `target` and `features` named."""
    with muted():
        found = survey(data, config)
        if added := [n for n in found.table.names if is_predicted(n) and n not in config.target]:
            found = survey(data, config := read_config(config, ignore=[*config.ignore, *added]))
    names, profiles, reasons = found.table.names, found.profiles, found.reasons
    limited = _places([*wish.fix, *wish.bounds], names)
    results = found.named["target"] if config.target else _results(found, wish, limited)
    numbers = [i for i in results if profiles[i].column.kind is Kind.NUMBER or profiles[i].problem]
    usable = {i for i, why in enumerate(reasons) if why is Reason.LAST or why.role is Role.INPUT}
    usable -= set(results)
    stamps = {index for index in usable if _is_stamp(profiles[index], reasons[index])}
    stamps -= stamps if config.features or stamps == usable else limited | _mentioned(wish, names)
    inputs = (usable - stamps) | (limited - set(results))
    if not inputs:
        raise TfannError(
            f"{found.table.source.name} has no input that varies. Give one a range with --bounds."
        )
    target, features = ([names[i] for i in sorted(own)] for own in (numbers or results, inputs))
    if not config.target:
        note(
            f"The measured results are taken to be {listed(map(shown, target))}, and the settings "
            f"{listed(map(shown, features), 12)}. --target names each result."
        )
    if stamps:
        left_out = listed(shown(names[index]) for index in sorted(stamps))
        note(f"Left out as a run's number or date: {left_out}. --bounds makes one a setting.")
    return read_config(config, ignore=None, target=config.target or target, features=features)

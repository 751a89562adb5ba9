"""A table of experiments: which columns are set, which are measured, and what is under way."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfann.config.keys import Config, Files
from tfann.config.reading import read_config
from tfann.design.answers import Answers
from tfann.design.formula import names_in
from tfann.design.goal import Wish
from tfann.errors import TfannError
from tfann.notes import muted, note
from tfann.schema import review
from tfann.schema.cells import read_cells
from tfann.schema.dataset import surveyed_dataset
from tfann.schema.encoding import Kind
from tfann.schema.features import fit_schema
from tfann.schema.findings import Findings
from tfann.schema.given import as_cells, find
from tfann.schema.matching import input_values
from tfann.schema.profile import Profile
from tfann.schema.roles import Reason, Role
from tfann.schema.survey import Survey, survey
from tfann.tables.write import Block
from tfann.text import counted, listed, shown
from tfann.training.problem import Objective, Problem

_EXPECTED = re.compile(r"predict(_.+)?")  # the columns that an earlier suggestion added
_RUN_NUMBER = re.compile(
    r"(run|trial|exp(eriment)?|batch|sample|test|std)[ _.]?(order|no\.?|#)?", re.I
)
_LEAST_COUNTED = 4


@dataclass(frozen=True)
class Trials:
    found: Survey
    problem: Problem  # the runs that have a result
    under_way: np.ndarray  # (N, inputs)

    def to_fill_in(self, runs: Answers) -> Block:
        """The table's own columns, so that the rows can be pasted below it, and what to expect."""
        found, columns, count = self.found, {}, len(runs.values)
        for profile, reason in zip(found.profiles, found.reasons, strict=True):
            column = profile.column
            is_constant = column.low == column.high and column.kind is not Kind.DATE
            is_kept = is_constant and reason.role is Role.IGNORED and not profile.missing
            if not _EXPECTED.fullmatch(column.name):
                columns[column.name] = as_cells(
                    column, np.full(count, column.low if is_kept else np.nan)
                )
        return runs.block(columns | runs.inputs(), found.table.source)


def _places(texts: Any, names: list[str]) -> set[int]:
    return {index for text in texts if (index := find(str(text).strip("` "), names)) is not None}


def _mentioned(wish: Wish, names: list[str]) -> set[int]:
    formulas = [*wish.maximize, *wish.minimize, *wish.require, *wish.want]
    return _places((name for text in formulas for name in [text, *names_in(text)]), names)


def _is_stamp(profile: Profile, reason: Reason) -> bool:
    """When a run was made, and its number, are nothing that one can set."""
    column, steps = profile.column, np.diff(np.sort(profile.present))
    if column.kind is Kind.NUMBER and column.is_whole and len(steps) and steps.all():
        counts = len(steps) >= _LEAST_COUNTED and (np.diff(profile.present) == 1).all()
        if counts or _RUN_NUMBER.fullmatch(column.name):
            return True
    return column.kind is Kind.DATE or reason is Reason.TELLING_COUNTER


def _blank_rows(found: Survey, rows: np.ndarray, index: int) -> np.ndarray:
    cells = read_cells(found.table.take(rows), index, found.profiles[index].column, Files(), True)
    return np.isnan(cells.values)


def _results(found: Survey, wish: Wish, limited: set[int]) -> list[int]:
    """Results stand at the end of a table. The goal and the gaps show where they begin."""
    names, [last] = found.table.names, found.named["target"]
    raised = _places([*wish.maximize, *wish.want], names) - limited
    aimed = raised | _places(wish.minimize, names) - limited
    usable = [own.index for own in found.with_role(Role.INPUT) if own.index < last]
    if aimed and last not in _mentioned(wish, names):
        is_first = min(aimed) <= min(usable, default=0)
        later = [] if is_first else [index for index in [*usable, last] if index > min(aimed)]
        return sorted({*aimed, *later})
    waiting, results = np.delete(np.arange(len(found.table)), found.kept), [last]
    if len(waiting) and usable:
        waiting = waiting[~_blank_rows(found, waiting, usable[0])]
    for index in reversed(usable[1:]):
        is_blank = len(waiting) and _blank_rows(found, waiting, index).all()
        if index in limited or not (index in raised or is_blank):
            break
        results.insert(0, index)
    return results


def _with_roles(data: Any, config: Config, wish: Wish) -> Config:
    """The config, with `target` and `features` named."""
    with muted():
        found = survey(data, config)
        if added := [name for name in found.table.names if _EXPECTED.fullmatch(name)]:
            spare = [name for name in added if name not in config.target]
            found = survey(data, config := read_config(config, ignore=[*config.ignore, *spare]))
    names, profiles = found.table.names, found.profiles
    limited = _places([*wish.fix, *wish.bounds], names)
    results = found.named["target"] if config.target else _results(found, wish, limited)
    is_number = [own.column.kind is Kind.NUMBER or own.problem for own in profiles]
    targets = [index for index in results if is_number[index]] or results
    inputs = limited - set(results)
    usable = {
        own.index
        for own, reason in zip(profiles, found.reasons, strict=True)
        if (reason is Reason.LAST or reason.role is Role.INPUT) and own.index not in results
    }
    stamps = {index for index in usable if _is_stamp(profiles[index], found.reasons[index])}
    stamps -= _mentioned(wish, names) if stamps != usable else stamps
    inputs |= usable if config.features else usable - stamps
    if not inputs:
        raise TfannError(
            f"{found.table.source.name} has no input that varies. Give one a range with --bounds."
        )
    target, features = ([names[index] for index in own] for own in (targets, sorted(inputs)))
    return read_config(config, ignore=None, target=target, features=features)


def read_trials(data: Any, config: Config, wish: Wish) -> Trials:
    if config.classifies:
        raise config.error("task", "is classification, and suggest needs a measured number.")
    if "target_range" not in config.places:  # a guessed limit would hide any improvement
        config = read_config(config, target_range="None")
    is_guessed, config = not config.target, _with_roles(data, config, wish)
    found = survey(data, config)
    review.check(found, config, is_training=False)
    schema = fit_schema(found, config, may_log=True)
    if is_guessed:
        note(
            f"The measured results are taken to be {listed(map(shown, config.target))}, and the "
            f"settings {listed(map(shown, config.features), 12)}. --target names each result."
        )
    waiting = np.delete(np.arange(len(found.table)), found.kept)
    under_way = np.empty((0, len(schema.inputs)))
    if len(waiting):
        under_way = input_values(found.table.take(waiting), schema, config, Findings())
        under_way = under_way[~schema.unusable(under_way) & ~np.isnan(under_way).all(axis=1)]
    if len(under_way):
        note(f"Taken as under way: {counted(len(under_way), 'row')} with no result yet.")
    dataset = surveyed_dataset(found, schema, config)
    return Trials(found, Problem(schema, dataset, Objective("squared"), config.seed), under_way)

"""The first runs of a study, from its bounds alone."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tfann import limits
from tfann.config.keys import Config
from tfann.design.classical import classical
from tfann.design.goal import Wish, read_goal
from tfann.design.roles import refuse_unnamed_results
from tfann.design.spread import Allowed
from tfann.errors import TfannError
from tfann.notes import note
from tfann.schema.encoding import Column, Kind, Schema
from tfann.schema.features import DECADES
from tfann.schema.given import as_table, find, is_range, position, read_range, read_values
from tfann.store.guard import Guard
from tfann.tables.numbers import readings
from tfann.tables.table import Table, is_predicted, tidy
from tfann.tables.write import own_block, write_file
from tfann.text import listed, shown

_LEAST_RUNS, _RUNS_PER_SETTING = 8, 4


def _setting(name: str, given: Any, is_fixed: bool) -> Column:
    """The column that such bounds describe."""
    number = Column(name, Kind.NUMBER, low=-np.inf, high=np.inf, convention=".")
    items = [given] if is_fixed or not np.iterable(given) else list(given)
    if isinstance(given, str) and not is_fixed:
        items = [] if given.count(":") == 1 else given.split(",")
    texts = [tidy(str(item)) for item in items if item is not None]
    if not all(map(readings, texts)):
        levels = dict.fromkeys(filter(None, sorted(texts) if isinstance(given, set) else texts))
        return Column(name, Kind.CATEGORY, high=len(levels) - 1, levels=tuple(levels))
    spans = is_range(given) and not is_fixed
    low, *_, high = (
        read_range(number, given) if spans else np.sort(read_values(number, items))[[0, -1]]
    )
    if not np.isfinite(high - low):
        raise TfannError(f"With no runs yet, {shown(name)} needs both ends, as in {name}=20:80.")
    return replace(number, low=low, high=high, log=spans and 0 < 10**DECADES * low <= high)


def _schema(header: Table | None, config: Config, wish: Wish) -> Schema:
    given = {str(name): own for name, own in {**wish.bounds, **wish.fix}.items()}
    if not wish.bounds or (header is None and not config.target):
        raise TfannError(
            "There are no runs yet. Give a table of them or, for a first design, name the result "
            "and the settings, as in `tfann suggest --target yield --bounds heat=20:80`."
        )
    names = [*given, *config.target]
    if header is not None:
        names = [name for name in header.names if not is_predicted(name)]
    targets = [names[position(name, names, "column")] for name in config.target] or names[-1:]
    if not config.target:
        refuse_unnamed_results(wish, names, len(names) - 1)
    if both := [name for name in given if find(name, targets) is not None]:
        raise TfannError(
            f"{shown(both[0])} is a result, so it takes no bounds. --target names each result."
        )
    places = {name: position(name, names, "column") for name in sorted(given)}
    inputs = (
        _setting(names[places[n]], given[n], n in wish.fix)
        for n in sorted(given, key=places.__getitem__)
    )
    return Schema(
        tuple(inputs), (), tuple(Column(name, Kind.NUMBER) for name in targets), tuple(names)
    )


def _classical(allowed: Allowed, design: str, runs: int | None) -> np.ndarray:
    space = allowed.space
    options, ranged = space.options, np.flatnonzero(space.is_free & ~space.is_listed)
    coded = classical(design, len(ranged), [len(own) for own in options.values()], runs)
    shares = np.zeros((len(coded), len(space.columns)))
    shares[:, ranged] = coded[:, : len(ranged)]
    values = np.array([[float(f"{value:.10g}") for value in run] for run in space.values(shares)])
    for place, (index, own) in enumerate(options.items(), len(ranged)):
        values[:, index] = own[coded[:, place].astype(int)]
    if not allowed.measure(values).are_met.all():
        raise TfannError(
            f"Some runs of a {design} design break the requirements. Narrow the bounds, or leave "
            "--design out for runs that are spread within them."
        )
    return values


def first_runs(
    header: Table | None,
    config: Config,
    wish: Wish,
    runs: int | None,
    design: str | None,
    output: Path | None,
    guard: Guard,
) -> list[dict[str, Any]]:
    """Each run's entry. The `output` has the `header`'s columns, if there is one."""
    schema, rng = _schema(header, config, wish), np.random.default_rng(config.seed)
    goal = read_goal(schema, wish, extrapolates=True).on_inputs(len(schema.inputs))
    allowed = Allowed(schema, replace(goal, aims=()), rng)
    if design:
        values = _classical(allowed, design, runs)
    else:
        values = allowed.spread(
            runs or min(max(_LEAST_RUNS, _RUNS_PER_SETTING * len(wish.bounds)), limits.RUNS)
        )
    settings = as_table(schema, values[rng.permutation(len(values))])
    if logs := [shown(column.name) for column in schema.inputs if column.log]:
        note(f"Spread over decades: {listed(logs)}. A range from 0 is spread in equal steps.")
    if blank := [n for n in schema.columns if n not in settings and n not in schema.output_names()]:
        note(f"Left blank, for want of --bounds or --fix: {listed(map(shown, blank))}.")
    if output:
        columns = {
            name: settings.get(name, np.full(len(values), np.nan)) for name in schema.columns
        }
        like = None if header is None else header.source
        if like and like.separator == ";" and not like.decimal:  # as such spreadsheets expect
            like = replace(like, decimal=",")
        with guard.replacing(output, keeps_edits=True) as draft:
            write_file([own_block(columns, like)], draft)
    return [
        {"inputs": dict(zip(settings, run, strict=True)), "outputs": {}}
        for run in zip(*settings.values(), strict=True)
    ]

"""Several models side by side: a row for each, with the keys in which they differ."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tfann import api
from tfann.cli.terminal import grid_lines
from tfann.cli.views import validated_grid
from tfann.config.differences import differing_keys
from tfann.config.keys import Config
from tfann.explain.score_tables import PARTS, Grid, assessment_rows, score_titles
from tfann.notes import about, note
from tfann.text import setting, short

Answer = tuple[dict[str, Any], list[str]]


def _side_by_side(
    folders: Sequence[Path | str], models: list[api.Model], results: list[Any], grids: list[Grid]
) -> Answer:
    """Each model has a result, and a grid of scores under its own titles."""
    keys = differing_keys([model.config for model in models])
    titles = list(dict.fromkeys(title for grid in grids for title in grid[0]))
    table, entries = [["model", *titles, *keys]], []
    for place, (folder, result, (own, *rows)) in enumerate(
        zip(folders, results, grids, strict=True)
    ):
        settings = {key: values[place] for key, values in keys.items()}
        entries.append({"model": str(folder), **result, "differing_keys": settings})
        for row in (dict(zip(own, cells, strict=True)) for cells in rows):
            texts = (short(setting(value), 40) for value in settings.values())
            table.append([str(folder), *(row.get(title, "") for title in titles), *texts])
    return {"models": entries}, grid_lines(table)


def _training_scores(model: api.Model) -> Grid:
    evaluation, precision = model.fitted.outcome.evaluation, model.config.shown_precision
    part = evaluation.headline()
    found, size = evaluation.parts[part], f"{model.fitted.network.size:,}"
    grid = [
        ["weights", "scored on", "target", *score_titles(found.fair(model.targets[0]), precision)]
    ]
    for target in model.targets:
        grid += [
            [size, PARTS[part], *row] for row in assessment_rows(found, target, target, precision)
        ]
    return grid


def inspected(folders: list[Path]) -> Answer:
    models = list(map(api.load, folders))
    for model in models:
        model.note_changes(Config())
    if len({model.fitted.outcome.data_sha256 for model in models}) > 1:
        note(
            "The models were trained on different values. `validate` scores them on the same rows."
        )
    results = [model.outcome | {"structure": model.structure} for model in models]
    return _side_by_side(folders, models, results, list(map(_training_scores, models)))


def validated(folders: list[str], data: Any, config: Config) -> Answer:
    models, results, grids = list(map(api.load, folders)), [], []
    for folder, model in zip(folders, models, strict=True):
        with about(folder):
            results.append(result := model.validate(data, config))
        titles, *rows = validated_grid(
            result, config.shown_precision or model.config.shown_precision
        )
        grids.append(
            [["rows", "target", *titles[1:]], *([f"{result['rows']:,}", *row] for row in rows)]
        )
    return _side_by_side(folders, models, results, grids)

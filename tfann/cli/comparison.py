"""Several models side by side: a row for each, with the keys in which they differ."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tfann import api
from tfann.cli.terminal import grid_lines
from tfann.cli.views import requirement_lines
from tfann.config.differences import differing_keys
from tfann.config.keys import Config
from tfann.explain.score_tables import PARTS, score_cells
from tfann.notes import about, note
from tfann.store.header import read_scores
from tfann.text import setting, short

Answer = tuple[dict[str, Any], list[str]]
Cells = dict[str, str]  # by their titles


def _side_by_side(
    folders: Sequence[Path | str],
    models: list[api.Model],
    results: list[dict[str, Any]],
    scores: list[list[Cells]],
) -> Answer:
    """Each model has a result, and a row of scores for each of its targets."""
    keys = differing_keys([model.config for model in models])
    rows, entries = list[Cells](), []
    for place, folder in enumerate(map(str, folders)):
        settings = {key: values[place] for key, values in keys.items()}
        entries.append({"model": folder, **results[place], "differing_keys": settings})
        texts = {f" {key}": short(setting(value), 40) for key, value in settings.items()}
        rows += [{"model": folder, **cells, **texts} for cells in scores[place]]
    # The keys come last, and their space tells `target` and `weight` from the scores' titles.
    titles = sorted(dict.fromkeys(t for row in rows for t in row), key=lambda t: t[0] == " ")
    grid = [titles, *([row.get(title, "") for title in titles] for row in rows)]
    return {"models": entries}, grid_lines([[cell.strip() for cell in row] for row in grid])


def _training_scores(model: api.Model) -> list[Cells]:
    evaluation, precision = model.fitted.outcome.evaluation, model.config.shown_precision
    part = evaluation.headline()
    facts = {"weights": f"{model.fitted.network.size:,}", "scored in": PARTS[part]}
    return [
        facts | {"target": target} | score_cells(evaluation.parts[part].fair(target), precision)
        for target in model.targets
    ]


def _validation_scores(result: dict[str, Any], precision: float | None) -> list[Cells]:
    rows = []
    for target, scores in read_scores(result["targets"]).items():
        cells = {"rows": f"{result['rows']:,}", "trained on": f"{result['trained_on']:,}"}
        cells |= {"target": target} | score_cells(scores, precision)
        holds = "no" if target in result["changes"] else "yes"
        cells["holds"] = "-" if result["holds"] is None else holds
        if "coverage" in (entry := result["targets"][target]):
            cells["in 90% interval"] = f"{entry['coverage']:.0%}"
        rows.append(cells)
    return rows


def inspected(folders: list[Path]) -> Answer:
    models = list(map(api.load, folders))
    for model in models:
        model.note_changes(Config())
    if len({model.fitted.outcome.data_sha256 for model in models}) > 1:
        note("The models were trained on different values; `validate` scores all on one table.")
    results = [model.outcome | {"structure": model.structure} for model in models]
    return _side_by_side(folders, models, results, list(map(_training_scores, models)))


def validated(folders: list[str], data: Any, config: Config, require: list[str]) -> Answer:
    models, results, scores = list(map(api.load, folders)), [], []
    for folder, model in zip(folders, models, strict=True):
        with about(folder):
            results.append(model.validate(data, config, require=require))
        precision = config.shown_precision or model.config.shown_precision
        scores.append(_validation_scores(results[-1], precision))
    found, lines = _side_by_side(folders, models, results, scores)
    for folder, result in zip(folders, results, strict=True):
        lines += [line and f"{folder}: {line}" for line in requirement_lines(result)]
    return found | {"met": all(result["met"] for result in results)}, lines

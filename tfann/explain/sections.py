"""What the report says of one target."""

import os
from dataclasses import dataclass
from os.path import commonprefix

import numpy as np

from tfann.explain import plots
from tfann.explain.evidence import Evidence
from tfann.explain.factorial import Effects, effects_table
from tfann.explain.plots import Plot
from tfann.explain.score_tables import PARTS, Grid, confusion_grid, evaluation_grid, validation_grid
from tfann.explain.study import Study
from tfann.explain.verdict import Verdict
from tfann.model.fitted import Fitted
from tfann.model.prediction import labels
from tfann.model.rows import Rows
from tfann.model.scores import ClassScores
from tfann.text import number

_WORST_ROW_INPUTS, _LISTED_PAIRS = 5, 10
_HEADER_LETTERS = 70


@dataclass(frozen=True)
class Listing:
    rows: str  # which it is of
    grid: Grid


@dataclass(frozen=True)
class Section:
    target: str
    verdict: Verdict
    scores: Grid
    checks: Listing | None  # as `validate` prints them
    confusion: Listing | None
    plots: list[Plot]
    responses: list[Plot]
    pairs: Grid | None
    interactions: list[Plot]
    effects: Effects | None
    worst: Listing | None


def _confusion(fitted: Fitted, target: str, evidence: Evidence | None) -> Listing | None:
    part = fitted.outcome.headline()
    rows, found = PARTS[part], fitted.outcome.evaluation.parts[part]
    if evidence and evidence.in_hand:
        rows, found = evidence.in_hand
    scores = found.fair(target)
    if not isinstance(scores, ClassScores):
        return None
    header, *grid = confusion_grid(scores)
    if (
        len(header) * max(map(len, header[1:])) > _HEADER_LETTERS
    ):  # so that the columns fit on paper
        header[1:] = map(str, range(1, len(header)))
        grid = [[f"{place}: {name}", *counts] for place, (name, *counts) in enumerate(grid, 1)]
    return Listing(rows, [header, *grid])


def _checks(evidence: Evidence | None, target: str, precision: float | None) -> Listing | None:
    if evidence is None or evidence.is_training_table:
        return None
    grid = validation_grid(evidence.assessment, evidence.coverage, precision, [target])
    return Listing(evidence.name, grid)


def _places(rows: Rows, with_files: bool) -> list[str]:
    """Without the folders that all files share, which are no business of a reader."""
    if not with_files:
        return list(map(str, rows.lines))
    shared = commonprefix([os.path.dirname(name) + os.sep for name in rows.files])
    start = shared.rfind(os.sep) + 1
    return [
        f"{name.removeprefix(shared[:start])}: {line}"
        for name, line in zip(rows.files, rows.lines, strict=True)
    ]


def _worst_rows(fitted: Fitted, evidence: Evidence, index: int, inputs: list[int]) -> Listing:
    schema, target, rows = fitted.schema, fitted.schema.targets[index], evidence.worst[index]
    rows = rows.take(~np.isnan(rows.ranks))
    predicted = fitted.predict(rows.values)
    guesses = labels(schema, predicted) if schema.classes else map(target.show, predicted[:, index])
    names = (schema.inputs[i].name for i in inputs)
    grid = [["line", "measured", "predicted", *names]]
    for line, values, truth, guess in zip(
        _places(rows, evidence.has_several_files), rows.values, rows.truth, guesses, strict=True
    ):
        cells = (schema.inputs[i].show(values[i]) for i in inputs)
        grid.append([line, target.show(truth[index]), str(guess), *cells])
    return Listing(
        f"{evidence.name} (training rows)" if evidence.is_training_table else evidence.name, grid
    )


def _pair_grid(study: Study, index: int) -> Grid | None:
    rows = [
        [
            " × ".join(study.schema.inputs[i].name for i in pair.inputs),
            number(pair.strength, 3),
            f"{pair.share:.0%}",
        ]
        for pair in study.pairs(index)[:_LISTED_PAIRS]
    ]
    return [["pair", "strength", "of the predictions' deviation"], *rows] if rows else None


def section(study: Study, index: int, precision: float | None, trained: Rows | None) -> Section:
    """The `trained` rows come first as a designed experiment."""
    fitted, schema, evidence = study.fitted, study.schema, study.evidence
    evaluation, target = fitted.outcome.evaluation, schema.targets[index].name
    in_hand, effects, worst = None, None, None
    if evidence:
        in_hand = evidence.in_hand
        worst = _worst_rows(fitted, evidence, index, study.leading(index)[:_WORST_ROW_INPUTS])
    for rows in filter(
        None, [] if schema.classes else [trained, evidence.sample if evidence else None]
    ):
        effects = effects or effects_table(schema, rows.values, rows.truth[:, index])
    kinds = plots.parity, plots.residuals, plots.importance
    return Section(
        target=target,
        verdict=study.verdicts[target],
        scores=evaluation_grid(
            evaluation, target, "rows", precision, in_hand if schema.classes else None
        ),
        checks=_checks(evidence, target, precision) if not schema.classes else None,
        confusion=_confusion(fitted, target, evidence),
        plots=[plot for kind in kinds for plot in kind(study, index)],
        responses=plots.responses(study, index),
        pairs=_pair_grid(study, index),
        interactions=plots.interactions(study, index),
        effects=effects,
        worst=worst,
    )

"""Scores and outcomes as tables and phrases, for the terminal and the report alike."""

from tfann.limits import FEW_TARGETS
from tfann.model.assessment import Assessment
from tfann.model.outcome import Course, Evaluation, FoldSummary, Part, Rival, Stop
from tfann.model.scores import ClassScores, Scores
from tfann.schema.roles import ColumnSummary
from tfann.text import counted, number

PARTS = {
    Part.TRAIN: "training",
    Part.CROSS_VALIDATION: "cross-validation",
    Part.VALIDATION: "validation",
}
STOPS = {
    Stop.TOTAL_STEP: "total_step was reached",
    Stop.EPOCHS: "the last of the epochs was reached",
    Stop.TARGET_LOSS: "the loss reached target_loss",
    Stop.MIN_UPDATE: "no weight moved by min_update",
    Stop.TIME_LIMIT: "time_limit was reached",
    Stop.CONVERGED: "the loss stopped improving",
    Stop.EARLY: "more steps did not help on held-out rows",
    Stop.MOST_STEPS: "the default limit on steps was reached",
}
_MEASURES = {
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R2",
    "accuracy": "accuracy",
    "log_loss": "log loss",
}
BIAS_TEXT = "Bias is the mean of predicted minus measured."
Grid = list[list[str]]  # a header, then rows


def _measure(name: str, value: float | None) -> str:
    if value is None or name not in ("r2", "accuracy") or value < -100:
        return number(value)
    return f"{value:.{6 if 0.9999 < value < 1 else 4}f}"  # so that only 1 shows as 1


def r2_text(value: float | None) -> str:
    return _measure("r2", value)


def shown_measures(scores: Scores, precision: float | None) -> dict[str, float | None]:
    measures = scores.measures()
    if precision is None and not isinstance(scores, ClassScores):
        del measures["accuracy"]
    return measures


_RIVALS = {
    Rival.FORMULA: "the formula alone",
    Rival.BLEND: "the blend that taught it",
    Rival.START: "the model it started from",
}


def _titles(scores: Scores, precision: float | None) -> list[str]:
    return [_MEASURES[name] for name in shown_measures(scores, precision)]


def _cells(scores: Scores, precision: float | None) -> list[str]:
    return [_measure(name, value) for name, value in shown_measures(scores, precision).items()]


def score_cells(scores: Scores, precision: float | None) -> dict[str, str]:
    return dict(zip(_titles(scores, precision), _cells(scores, precision), strict=True))


def assessment_rows(found: Assessment, target: str, label: str, precision: float | None) -> Grid:
    """The scores of all rows, and below them those of the rows that say more."""
    rows = [(label, found.scores)]
    if found.new:
        rows.append((f"  the {found.new_rows:,} not trained on", found.new))
    if found.tame:
        rows.append((f"  without {counted(len(found.wild_lines), 'outlier')}", found.tame))
    return [[title, *_cells(scores[target], precision)] for title, scores in rows]


def _padded(grid: Grid) -> Grid:
    return [row + [""] * (len(grid[0]) - len(row)) for row in grid]


def validation_grid(
    found: Assessment, coverage: dict[str, float], precision: float | None, targets: list[str]
) -> Grid:
    first = next(iter(found.scores.values()))
    grid = [[counted(found.rows, "row"), *_titles(first, precision)]]
    if not isinstance(first, ClassScores):
        grid[0] += ["bias", "in 90% interval"] if coverage else ["bias"]
    for target in targets:
        rows = assessment_rows(found, target, target, precision)
        for row, own in zip(rows, filter(None, (found.scores, found.new, found.tame)), strict=True):
            scores = own[target]
            if not isinstance(scores, ClassScores):
                row.append(number(scores.bias, 3))
        if target in coverage:
            rows[1 if found.new else 0].append(f"{coverage[target]:.0%}")
        grid += rows
    return _padded(grid)


def evaluation_grid(
    evaluation: Evaluation,
    target: str,
    first: str,
    precision: float | None,
    in_hand: tuple[str, Assessment] | None = None,
) -> Grid:
    """One target's scores on each kind of rows, beside the baselines', and on rows `in_hand`."""
    trained, harder = evaluation.parts[Part.TRAIN].scores[target], evaluation.harder
    main, is_harder = next(iter(trained.measures())), harder is not None and target in harder.scores
    baselines = {"linear": evaluation.baseline, "quadratic": evaluation.quadratic}
    baselines = {name: scores for name, scores in baselines.items() if scores}
    grid = [
        [
            first,
            *_titles(trained, precision),
            *(f"{name} {_MEASURES[main]}" for name in baselines),
        ]
    ]
    for part in (part for part in Part if part in evaluation.parts):
        rows = assessment_rows(evaluation.parts[part], target, PARTS[part], precision)
        rows[0] += [_cells(scores[part][target], None)[0] for scores in baselines.values()]
        if part is Part.CROSS_VALIDATION and evaluation.folds:
            if main in evaluation.folds.spreads[target]:
                rows[0][1] += f" +/- {number(evaluation.folds.spreads[target][main], 2)}"
            if harder and is_harder:
                rows[0][0] += ", between known rows"
                rows.append([f"  {harder.words}", *_cells(harder.scores[target], precision)])
            for rival, own in evaluation.beside.items():
                rows.append([f"  {_RIVALS[rival]}", *_cells(own[target], precision)])
        grid += rows
    if in_hand:
        grid += assessment_rows(in_hand[1], target, in_hand[0], precision)
    return _padded(grid)


def _overview_grid(evaluation: Evaluation, precision: float | None) -> Grid:
    """A row for each of many targets: its scores on the rows that say most, and others' RMSE."""
    part, harder = evaluation.headline(), evaluation.harder
    beside = {
        PARTS[own]: found.scores for own, found in evaluation.parts.items() if own is not part
    }
    beside |= {harder.words: harder.scores} if harder else {}
    baselines = {"linear": evaluation.baseline, "quadratic": evaluation.quadratic}
    beside |= {name: own[part] for name, own in baselines.items() if own}
    found = evaluation.parts[part]
    first = next(iter(found.scores.values()))
    grid = [[PARTS[part], *_titles(first, precision), *(f"RMSE, {name}" for name in beside)]]
    for target in found.scores:
        others = (number(own[target].error) if target in own else "" for own in beside.values())
        grid.append([target, *_cells(found.fair(target), precision), *others])
    return grid


def training_grids(evaluation: Evaluation, precision: float | None) -> list[Grid]:
    """One for each target, or one for all of many."""
    names = evaluation.parts[Part.TRAIN].scores
    if len(names) > FEW_TARGETS:
        return [_overview_grid(evaluation, precision)]
    return [evaluation_grid(evaluation, name, name, precision) for name in names]


def confusion_grid(scores: ClassScores) -> Grid:
    pairs = zip(scores.classes, scores.confusion, strict=True)
    return [["true \\ predicted", *scores.classes], *([c, *map(str, row)] for c, row in pairs)]


def column_grid(columns: dict[str, ColumnSummary]) -> Grid:
    rows = ([name, c.role, c.kind, c.range, f"{c.missing:,}", c.why] for name, c in columns.items())
    return [["column", "role", "kind", "range", "missing", "why"], *rows]


def accuracy_text(precision: float) -> str:
    return f"Accuracy is the share of rows with an error below {precision:g} (`precision`)."


def folds_text(folds: FoldSummary) -> str:
    text = f"{counted(folds.count, 'fold')}, {folds.method}"
    return f"{text}, split {folds.rounds} times" if folds.rounds > 1 else text


def family_lines(course: Course) -> list[str]:
    lines = []
    for family in sorted(course.families, key=lambda family: -sum(family.shares)):
        low, high = min(family.shares), max(family.shares)
        if high:
            steps = f" ({family.steps:,} steps)" if family.steps else ""
            share = f"{high:.0%}" if high == low else f"up to {high:.0%}"
            lines.append(f"{share} {family.name}{steps}")
    return lines


def parameter_grid(course: Course) -> Grid:
    """Empty for a model without a formula."""
    rows = [
        [name, f"{p.value:.7g}", "-", "not determined"]
        if p.standard_error is None
        else [name, f"{p.value:.7g}", f"{p.standard_error:.4g}", f"{p.low:.6g} to {p.high:.6g}"]
        for name, p in course.parameters.items()
    ]
    return [["parameter", "value", "standard error", "95% interval"], *rows] if rows else []

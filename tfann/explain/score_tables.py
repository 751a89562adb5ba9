"""Scores and outcomes as tables and phrases, for the terminal and the report alike."""

from tfann.model.outcome import Course, Evaluation, FoldSummary, Part, Stop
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
Grid = list[list[str]]  # a header, then rows


def _measure(name: str, value: float | None) -> str:
    if value is None or name not in ("r2", "accuracy") or value < -100:
        return number(value)
    return f"{value:.{6 if 0.9999 < value < 1 else 4}f}"  # so that only 1 shows as 1


def score_cells(scores: Scores) -> list[str]:
    return [_measure(name, value) for name, value in scores.measures().items()]


def score_grid(rows: dict[str, Scores], first: str) -> Grid:
    titles = [_MEASURES[name] for name in next(iter(rows.values())).measures()]
    return [[first, *titles], *([label, *score_cells(scores)] for label, scores in rows.items())]


def evaluation_grid(evaluation: Evaluation, target: str, first: str) -> Grid:
    """One target's scores on each kind of rows, with their spread, beside the linear baseline."""
    names = list(evaluation.scores[Part.TRAIN][target].measures())
    main = names[0]
    grid = [[first, *(_MEASURES[name] for name in names), f"linear {_MEASURES[main]}"]]
    for part in (part for part in Part if part in evaluation.scores):
        cells = score_cells(evaluation.scores[part][target])
        folds = evaluation.folds if part is Part.CROSS_VALIDATION else None
        if folds and main in folds.spreads[target]:
            cells[0] += f" +/- {number(folds.spreads[target][main], 2)}"
        grid.append([PARTS[part], *cells, score_cells(evaluation.baseline[part][target])[0]])
    return grid


def confusion_grid(scores: ClassScores) -> Grid:
    pairs = zip(scores.classes, scores.confusion, strict=True)
    return [["true \\ predicted", *scores.classes], *([c, *map(str, row)] for c, row in pairs)]


def column_grid(columns: dict[str, ColumnSummary]) -> Grid:
    rows = ([name, c.role, c.kind, c.range, f"{c.missing:,}", c.why] for name, c in columns.items())
    return [["column", "role", "kind", "range", "missing", "why"], *rows]


def accuracy_text(precision: float) -> str:
    return f"Accuracy is the share of rows with an error below {precision:g} (`precision`)."


def folds_text(folds: FoldSummary) -> str:
    return f"{counted(folds.count, 'fold')}, {folds.method}"


def family_lines(course: Course) -> list[str]:
    lines = []
    for family in sorted(course.families, key=lambda family: -sum(family.shares)):
        low, high = min(family.shares), max(family.shares)
        if high:
            steps = f" ({family.steps:,} steps)" if family.steps else ""
            share = f"{high:.0%}" if high == low else f"up to {high:.0%}"
            lines.append(f"{share} {family.name}{steps}")
    return lines

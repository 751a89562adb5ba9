"""Scores and outcomes in words, for the terminal and the report alike."""

from typing import Any

from tfann.errors import counted

PARTS = {"train": "training", "cross_validation": "cross-validation", "validation": "validation"}
MEASURES = {
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R2",
    "accuracy": "accuracy",
    "log_loss": "log loss",
}
STOPS = {
    "total_step": "total_step was reached",
    "target_loss": "the loss reached target_loss",
    "min_update": "no weight moved by min_update",
    "time_limit": "time_limit was reached",
    "converged": "the loss stopped improving",
    "early_stopping": "more steps did not help on held-out rows",
    "step_limit": "the default limit on steps was reached",
}
SOLVERS = {
    "sgd": "gradient descent",
    "adam": "Adam",
    "lm": "Levenberg-Marquardt",
    "auto": "tfann's automatic procedure",
}
Grid = list[list[str]]  # a header, then rows


def printable(text: str) -> str:
    """Control characters would act on a terminal, and are not allowed in SVG."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    )


def number(value: float | None, digits: int = 4) -> str:
    if value is None or value != value:
        return "-"
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e15 else f"{value:.{digits}g}"


def _measure(name: str, value: float | None) -> str:
    if value is None or name not in ("r2", "accuracy") or value < -100:
        return number(value)
    return f"{value:.{6 if 0.9999 < value < 1 else 4}f}"


def score_grid(rows: dict[str, dict[str, Any]], first: str) -> Grid:
    names = [name for name in MEASURES if name in next(iter(rows.values()))]
    body = [[label, *(_measure(n, scores[n]) for n in names)] for label, scores in rows.items()]
    return [[first, *(MEASURES[name] for name in names)], *body]


def outcome_grid(outcome: dict[str, Any], target: str) -> Grid:
    """One target's scores on each kind of rows, with their spread, beside the linear baseline."""
    parts = [part for part in PARTS if part in outcome]
    grid = score_grid({PARTS[part]: outcome[part][target] for part in parts}, target)
    main = "rmse" if "rmse" in outcome["train"][target] else "accuracy"
    grid[0].append(f"linear {MEASURES[main]}")
    for part, row in zip(parts, grid[1:], strict=True):
        row.append(_measure(main, outcome["baseline"][part][target][main]))
        if part == "cross_validation" and main in outcome["spread"][target]:
            row[1] += f" +/- {number(outcome['spread'][target][main], 2)}"
    return grid


def confusion_grid(scores: dict[str, Any]) -> Grid:
    pairs = zip(scores["classes"], scores["confusion"], strict=True)
    return [["true \\ predicted", *scores["classes"]], *([c, *map(str, row)] for c, row in pairs)]


def column_grid(columns: dict[str, dict[str, Any]]) -> Grid:
    rows = (
        [name, c["role"], c["kind"], c["range"], f"{c['missing']:,}", c["why"]]
        for name, c in columns.items()
    )
    return [["column", "role", "kind", "range", "missing", "why"], *rows]


def accuracy_text(precision: float) -> str:
    return f"Accuracy is the share of rows with an error below {precision:g} (`precision`)."


def folds_text(outcome: dict[str, Any]) -> str:
    return f"{counted(outcome['folds']['count'], 'fold')}, {outcome['folds']['method']}"


def family_lines(outcome: dict[str, Any]) -> list[str]:
    lines = []
    for family in sorted(outcome.get("families", ()), key=lambda found: -sum(found["shares"])):
        low, high = min(family["shares"]), max(family["shares"])
        if high:
            steps = f" ({family['steps']:,} steps)" if family["steps"] else ""
            share = f"{high:.0%}" if high == low else f"up to {high:.0%}"
            lines.append(f"{share} {family['family']}{steps}")
    return lines

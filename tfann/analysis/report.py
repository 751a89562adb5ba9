"""One self-contained HTML page about a model."""

from html import escape
from itertools import groupby, product
from pathlib import Path
from typing import Any

import numpy as np

from tfann import wording
from tfann.analysis import effects, figures
from tfann.analysis.evidence import Evidence, gather
from tfann.analysis.verdict import methods, verdict
from tfann.config.keys import Config
from tfann.errors import TfannError, collected_notes
from tfann.files import check_writable
from tfann.fitted import Fitted
from tfann.guard import Guard
from tfann.prediction import Rows, labels
from tfann.tables.write import own_block, write_file

_RESPONSES, _LISTED_COLUMNS = 6, 60
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


class Page:
    """All text goes in through here, and is escaped."""

    def __init__(self) -> None:
        self.parts: list[str] = []
        self.figures: dict[str, figures.Figure] = {}

    def text(self, tag: str, text: str, style: str = "") -> None:
        self.parts.append(f'<{tag} class="{style}">{escape(wording.printable(text))}</{tag}>')

    def table(self, grid: wording.Grid) -> None:
        self.parts.append('<div class="scroll"><table>')
        for number, row in enumerate(grid):
            tag = "td" if number else "th"
            cells = "".join(f"<{tag}>{escape(wording.printable(cell))}</{tag}>" for cell in row)
            self.parts.append(f"<tr>{cells}</tr>" if number else f"<thead><tr>{cells}</tr></thead>")
        self.parts.append("</table></div>")

    def gallery(self, items: dict[str, tuple[figures.Figure, str]], style: str = "") -> None:
        self.parts.append(f'<div class="figures {style}">')
        for name, (figure, caption) in items.items():
            self.figures[name] = figure
            self.parts.append(
                f"<figure>{figure.svg}<figcaption>{escape(caption)}</figcaption></figure>"
            )
        self.parts.append("</div>")

    def html(self, title: str) -> str:
        style = Path(__file__).with_suffix(".css").read_text("utf-8")
        return (
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f"<title>{escape(title)}</title><style>{style}</style></head><body>\n"
            + "\n".join(self.parts)
            + "\n</body></html>\n"
        )


def _worst_rows(fitted: Fitted, rows: Rows, index: int, inputs: list[int]) -> wording.Grid:
    schema, target = fitted.schema, fitted.schema.targets[index]
    rows = rows.take(~np.isnan(rows.ranks))
    predicted = fitted.predict(rows.values)
    grid = [
        ["line", "measured", "predicted", *(figures.short(schema.inputs[i].name) for i in inputs)]
    ]
    guesses = labels(schema, predicted) if schema.classes else map(target.show, predicted[:, index])
    for line, values, truth, guess in zip(
        rows.lines, rows.values, rows.truth, guesses, strict=True
    ):
        cells = (schema.inputs[i].show(values[i]) for i in inputs)
        grid.append([str(line), target.show(truth[index]), str(guess), *cells])
    return grid


def _responses(
    page: Page, fitted: Fitted, values: np.ndarray, index: int, inputs: list[int]
) -> None:
    schema, names = fitted.schema, fitted.schema.output_names()
    outputs = list(range(min(len(schema.classes), 8))) or [index]
    found = [effects.response(fitted, values, i) for i in inputs]
    everything = np.concatenate([curves[:, outputs].ravel() for _, curves in found])
    margin = 0.06 * np.ptp(everything) or 1.0
    limits = (everything.min() - margin, everything.max() + margin)
    page.text("h3", "Response curves")
    page.text(
        "p",
        "The mean prediction as one input varies, the others as they are in the rows. "
        "Inputs that move together are pulled apart here, so read those with care.",
        "aside",
    )
    items = {}
    for i, (settings, curves) in zip(inputs, found, strict=True):
        titled = {
            (schema.classes[o] if schema.classes else names[o]): curves[:, o] for o in outputs
        }
        items[f"target{index + 1}-response-input{i + 1}"] = (
            figures.response(schema.inputs[i], settings, titled, limits),
            "",
        )
    page.gallery(items, "small")


def _target_section(
    page: Page,
    fitted: Fitted,
    index: int,
    evidence: Evidence | None,
    values: np.ndarray,
    moves: np.ndarray,
) -> None:
    schema, outcome, target = fitted.schema, fitted.outcome, fitted.schema.targets[index]
    page.text("h2", target.name)
    grid = wording.outcome_grid(outcome, target.name)
    if evidence and evidence.part == "other":
        grid.append(
            [*wording.score_grid({evidence.name: evidence.scores[target.name]}, "")[1], "-"]
        )
    page.table([["rows", *grid[0][1:]], *grid[1:]])
    prefix, items = f"target{index + 1}-", {}
    if schema.classes:
        part = next(p for p in ("validation", "cross_validation", "train") if p in outcome)
        is_other = evidence is not None and evidence.part == "other"
        scores = evidence.scores if evidence and is_other else outcome[part]
        page.text(
            "h3",
            f"Confusion matrix ({evidence.name if evidence and is_other else wording.PARTS[part]})",
        )
        page.table(wording.confusion_grid(scores[target.name]))
    elif evidence:
        truth, predicted = (
            evidence.sample.truth[:, index],
            fitted.predict(evidence.sample.values)[:, index],
        )
        if (known := np.isfinite(truth + predicted)).any():
            pair, rows = (target, truth[known], predicted[known]), _rows_text(evidence)
            items[prefix + "parity"] = (figures.parity(*pair), f"Parity, on {rows}.")
            items[prefix + "residuals"] = (
                figures.residuals(*pair),
                "Residuals of the same rows. A pattern is something that the model missed.",
            )
    own = moves.mean(axis=1) if schema.classes else moves[:, index]
    groups = effects.input_groups(len(schema.inputs))
    names = [" … ".join(schema.inputs[i].name for i in sorted({g[0], g[-1]})) for g in groups]
    unit = "input" if len(groups[0]) == 1 else "run of inputs"
    caption = f"Input importance: how far predictions move when one {unit} is shuffled"
    caption += f" (the first 15 of {len(names)})." if len(names) > 15 else "."
    items[prefix + "importance"] = (
        figures.importance(names, own, "probability" if schema.classes else target.name),
        caption,
    )
    if len(fitted.history) and index == 0:
        whose = " of the leading family" * (outcome["solver"] == "auto")
        items["learning-curve"] = (
            figures.learning_curve(fitted.history),
            f"Learning curve{whose}.",
        )
    page.gallery(items)
    leading = [int(np.median(groups[g])) for g in np.argsort(-own, kind="stable")[:_RESPONSES]]
    _responses(page, fitted, values, index, leading)
    if evidence:
        page.text("h3", f"Worst rows of {evidence.name}")
        page.table(_worst_rows(fitted, evidence.worst[index], index, leading[:5]))


def _rows_text(evidence: Evidence) -> str:
    shown = len(evidence.sample.lines)
    count = f"{shown:,} of the {evidence.count:,}" if shown < evidence.count else f"the {shown:,}"
    kind = {"train": " (training rows, which flatter the model)", "validation": " (validation)"}
    return f"{count} rows of {evidence.name}{kind.get(evidence.part, '')}"


def _column_grid(columns: dict[str, dict[str, Any]]) -> wording.Grid:
    """In a wide table, a long run of columns that were read alike takes one row."""
    header, *rows = wording.column_grid(columns)
    grid = [header]
    for _, alike in groupby(rows, key=lambda row: row[1:3] + row[4:]):
        run = list(alike)
        if len(rows) > _LISTED_COLUMNS and len(run) > 8:
            run[3:-1] = [[f"… {len(run) - 4} more like these", *[""] * 5]]
        grid += run
    return grid


def write_report(
    fitted: Fitted,
    trained: Config,
    data: Any,
    options: Config,
    path: Path,
    figure_folder: Path | None,
    guard: Guard,
) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise TfannError(f"A report's name must end in .html; rename {path}.")
    guard.check(path)
    if figure_folder:
        check_writable(figure_folder)
    schema, outcome, page = fitted.schema, fitted.outcome, Page()
    with collected_notes() as notes:
        evidence = gather(fitted, trained, data, options)
    title = f"Model of {', '.join(target.name for target in schema.targets)}"
    page.text("h1", title)
    for target in schema.targets:
        style, text = verdict(fitted, target.name, evidence)
        page.text("p", text, f"verdict {style}")
    rng = np.random.default_rng(0)
    values = evidence.sample.values if evidence and len(evidence.sample.lines) > 9 else None
    if values is None:
        values = np.column_stack([column.spread(rng.random(500)) for column in schema.inputs])
        page.text(
            "p",
            "Importance and response curves use rows made up across the training ranges.",
            "aside",
        )
    moves = effects.importance(fitted, values)
    for index in range(len(schema.targets)):
        _target_section(page, fitted, index, evidence, values, moves)

    page.text("h2", "Network")
    caption = "The member with the greatest share. " * (len(fitted.network.members) > 1)
    caption += "At most 8 units of a layer are drawn."
    names = [column.name for column in schema.inputs]
    page.gallery(
        {"network": (figures.drawing(fitted.network, names, schema.output_names()), caption)}
    )
    page.text("h2", "How the columns were read")
    page.table(_column_grid(outcome["columns"]))
    is_new = evidence is None or evidence.part == "other"  # else training has noted the same
    for text in [*outcome["notes"], *notes * is_new][:40]:
        page.text("p", text, "aside")
    page.text("h2", "Methods")
    page.text("p", methods(fitted, trained))
    page.text("p", _legend(fitted, trained), "aside")
    if figure_folder:
        _write_figures(page.figures, figure_folder, guard)
    with guard.replacing(path) as draft:
        draft.write_text(page.html(title), "utf-8")


def _write_figures(drawn: dict[str, figures.Figure], folder: Path, guard: Guard) -> None:
    for name, suffix in product(drawn, (".svg", ".csv")):  # all or none
        guard.check(folder / (name + suffix), is_named=False)
    for name, figure in drawn.items():
        with guard.replacing(folder / f"{name}.svg", is_named=False) as draft:
            draft.write_text(figure.svg, "utf-8")
        with guard.replacing(folder / f"{name}.csv", is_named=False) as draft:
            write_file([own_block(figure.numbers)], draft)


def _legend(fitted: Fitted, config: Config) -> str:
    text = "+/- is the standard deviation over folds. The linear baseline is "
    if fitted.schema.classes:
        return text + "logistic regression on the same inputs."
    return text + f"ridge regression on the same inputs. {wording.accuracy_text(config.precision)}"

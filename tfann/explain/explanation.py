"""The contributions for a table's rows, as a frame, a file or plain values."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from tfann.config.keys import Files
from tfann.errors import TfannError
from tfann.explain.contributions import Shapley
from tfann.explain.what_if import what_if_values
from tfann.model.fitted import Fitted
from tfann.model.prediction import free_name, predict_block
from tfann.schema.encoding import Schema
from tfann.schema.findings import Findings
from tfann.schema.given import as_cells, as_table, by_input, read_value, whole
from tfann.schema.matching import named_blocks
from tfann.store.guard import Guard
from tfann.tables.paths import name_of
from tfann.tables.table import SourceKind, Table
from tfann.tables.write import names_a_picture, own_block, write_file
from tfann.text import counted

if TYPE_CHECKING:
    import pandas as pd

_MOST_BARS, _MOST_PLACES = 12, 8


@dataclass(frozen=True)
class Bars:
    """One output's contributions, the largest first and the least of many as one."""

    output: str
    baseline: float
    predicted: float
    inputs: list[tuple[str, str]]  # each one's name and value
    sizes: np.ndarray

    def texts(self) -> list[str]:
        """The baseline, each size and the prediction, to the same decimal place."""
        largest = np.abs(self.sizes).max() or abs(self.predicted) or 1.0
        places = max(3 - int(np.floor(np.log10(largest))), 0)
        form = f"z,.{places}f" if places <= _MOST_PLACES else "z.4g"
        steps = (format(size, f"+{form}") for size in self.sizes)
        return [format(self.baseline, form), *steps, format(self.predicted, form)]


@dataclass(frozen=True)
class Explanation:
    schema: Schema
    numbers: np.ndarray  # (N,): each row's place in its table, from 1
    values: np.ndarray  # (N, inputs)
    predicted: np.ndarray  # (N, O)
    baseline: np.ndarray  # (O,)
    contributions: np.ndarray  # (N, inputs, O)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.schema.inputs]

    def entries(self) -> list[dict[str, Any]]:
        """As `explain --json` prints the rows."""
        names, outputs = self.names, self.schema.output_names()
        return [
            {
                output: {
                    "predict": predicted[place],
                    "baseline": self.baseline[place],
                    "contributions": dict(zip(names, own[:, place].tolist(), strict=True)),
                }
                for place, output in enumerate(outputs)
            }
            for predicted, own in zip(self.predicted, self.contributions, strict=True)
        ]

    def _own_name(self, name: str) -> str:
        return free_name(name, {known.casefold() for known in self.names})

    def _columns(self, output: int) -> dict[str, np.ndarray]:
        return dict(zip(self.names, self.contributions[..., output].T, strict=True)) | {
            self._own_name("baseline"): np.full(len(self.values), self.baseline[output]),
            self._own_name("predict"): self.predicted[:, output],
        }

    def frame(self, index: Any) -> "pd.DataFrame":
        import pandas as pd

        outputs = enumerate(self.schema.output_names())
        frames = {name: pd.DataFrame(self._columns(place), index) for place, name in outputs}
        return pd.concat(frames, axis=1) if len(frames) > 1 else next(iter(frames.values()))

    def bars(self) -> Iterator[Bars]:
        """Of the first row or, of several rows, the mean sizes. A classifier's likeliest class."""
        usable = np.isfinite(self.predicted).all(axis=1)
        if not usable.any():
            raise TfannError("There is no prediction to explain. The notes above say why.")
        is_one, predicted = len(self.values) == 1, self.predicted[usable].mean(axis=0)
        pairs = zip(self.schema.inputs, self.values[0], strict=True)
        inputs = [(column.name, column.show(value) if is_one else "") for column, value in pairs]
        likeliest = [int(predicted.argmax())] if self.schema.classes and is_one else None
        for output in likeliest or range(len(predicted)):
            own = self.contributions[usable, :, output]
            sizes = own[0] if is_one else np.abs(own).mean(axis=0)
            order = np.argsort(-np.abs(sizes), kind="stable")
            top, rest = np.split(order, [_MOST_BARS if len(order) > _MOST_BARS + 1 else len(order)])
            shown, sizes = [inputs[index] for index in top], sizes[top]
            if len(rest):
                others = own[:, rest].sum(axis=1)
                shown.append((counted(len(rest), "other input"), ""))
                sizes = np.append(sizes, others[0] if is_one else np.abs(others).mean())
            name = self.schema.output_names()[output]
            yield Bars(name, self.baseline[output], predicted[output], shown, sizes)

    def _table(self) -> dict[str, Any]:
        """A line for each row and output."""
        names = self.schema.output_names()
        parts = [self._columns(output) for output in range(len(names))]
        table: dict[str, Any] = {self._own_name("row"): np.repeat(self.numbers, len(names))}
        if len(names) > 1:
            table[self._own_name("target")] = names * len(self.numbers)
        return table | {key: np.ravel([own[key] for own in parts], "F") for key in parts[0]}

    def write(self, path: Path, guard: Guard) -> None:
        with guard.replacing(path) as draft:
            if names_a_picture(path):
                from tfann.explain.waterfall import waterfalls

                waterfalls(list(self.bars())).write(draft)
            else:
                write_file([own_block(self._table())], draft)


def _tables(fitted: Fitted, data: Any, options: Files, row: int | None) -> Iterator[Table]:
    passed = 0
    for table in named_blocks(data, fitted.schema, options, keeps_empty_rows=True):
        if row is None:
            yield table
        elif 0 < row - passed <= len(table):
            yield table.take(np.array([row - passed - 1]))
            return
        passed += len(table)
    if row is not None:
        rows = counted(passed, "row")
        raise TfannError(f"{name_of(data)} has no row {row:,}. Its {rows} of data count from 1.")


def _changed(table: Table, schema: Schema, at: Mapping[str, Any]) -> Table:
    for index, given in by_input(at, schema.inputs).items():
        column = schema.inputs[index]
        [cell] = as_cells(column, np.array([read_value(column, given)]))
        if isinstance(cell, float) and table.source.kind is not SourceKind.TYPED:
            cell = f"{cell:.16e}".replace(".", table.source.decimal or ".")  # in no doubt
        old = table.find(column.name, schema.columns)
        table = table.with_first(column.name, pa.repeat(cell, len(table)))
        table = table.select([i for i in range(len(table.columns)) if i - 1 != old])
    return table


def _predicted(
    fitted: Fitted, data: Any, options: Files, row: int | None, at: Mapping[str, Any]
) -> list[np.ndarray]:
    """The rows' values, and their predictions."""
    if data is None and row is not None:
        raise TfannError(
            f"Row {row} of what? Give a table, as in `tfann explain rows.csv --row 1`."
        )
    if data is None:
        data, at = as_table(fitted.schema, what_if_values(fitted, at, {})), {}
    findings, blocks = Findings(), []
    for table in _tables(fitted, data, options, row if row is None else whole(row, "row")):
        blocks.append(predict_block(_changed(table, fitted.schema, at), fitted, options, findings))
    findings.report()
    return [np.vstack(parts) for parts in zip(*blocks, strict=True)]


def explain_rows(
    fitted: Fitted,
    data: Any,
    options: Files,
    row: int | None,
    at: Mapping[str, Any],
    output: Path | None,
) -> Explanation:
    """`output` is only checked, so that a mistake in it shows before the work."""
    values, predicted = _predicted(fitted, data, options, row, at)
    if output and names_a_picture(output) and len(values) > 1:
        raise TfannError(
            f"A waterfall shows one row, and there are {len(values):,}. Choose one with --row N, "
            "or write all to a .csv file."
        )
    shapley = Shapley(fitted)
    numbers, found = np.arange(len(values)) + (row or 1), shapley.contributions(values, predicted)
    return Explanation(fitted.schema, numbers, values, predicted, shapley.baseline, found)

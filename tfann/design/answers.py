"""Points with what is expected of them, as plain values, a table or a figure."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tfann.design.goal import Goal
from tfann.model.prediction import free_name, prediction_columns
from tfann.schema.encoding import Schema
from tfann.schema.given import as_table
from tfann.tables.table import Source
from tfann.tables.write import Block, own_block

_EXPECTED = "%.10g"


@dataclass(frozen=True)
class Answers:
    schema: Schema
    goal: Goal
    values: np.ndarray  # (N, inputs)
    predicted: np.ndarray  # as `Fitted.predict` gives it
    level: float | None  # of its intervals

    @property
    def outputs(self) -> np.ndarray:
        return self.predicted[0] if self.level else self.predicted

    def inputs(self) -> dict[str, list[Any]]:
        return as_table(self.schema, self.values)

    def formulas(self) -> dict[str, np.ndarray]:
        return {own.text: own(self.values, self.outputs) for own in self.goal.formulas}

    def entries(self) -> list[dict[str, Any]]:
        names, inputs, formulas, found = (
            self.schema.output_names(),
            self.inputs(),
            self.formulas(),
            [],
        )
        for row, outputs in enumerate(self.outputs.tolist()):
            entry: dict[str, Any] = {
                "inputs": {name: cells[row] for name, cells in inputs.items()},
                "outputs": dict(zip(names, outputs, strict=True)),
            }
            if self.level:
                ends = self.predicted[1:, row].T.tolist()
                entry["intervals"] = dict(zip(names, ends, strict=True))
            if formulas:
                entry["formulas"] = {text: float(own[row]) for text, own in formulas.items()}
            found.append(entry)
        return found

    def block(self, columns: dict[str, Any], like: Source | None = None) -> Block:
        """A table of `columns`, and then the predictions and the formulas' values."""
        taken = {name.casefold() for name in columns}
        added = prediction_columns(self.schema, self.predicted) | self.formulas()
        for name, own in added.items():
            cells = own if own.dtype == object else np.char.mod(_EXPECTED, own).astype(float)
            columns = columns | {free_name(name, taken): cells}
        return own_block(columns, like)

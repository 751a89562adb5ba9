"""When labelled rows were measured, by a column that need not be an input."""

import numpy as np

from tfann.config.keys import Config, Files
from tfann.errors import TfannError
from tfann.notes import note
from tfann.schema.cells import read_cells
from tfann.schema.encoding import Column, Kind, Schema
from tfann.schema.kinds import judge
from tfann.tables.table import Table
from tfann.text import shown


def time_input(schema: Schema, named: str | None) -> int | None:
    """The input that the key `time` names, or else the first date."""
    places = range(len(schema.inputs))
    chosen = [i for i in places if schema.inputs[i].name.casefold() == (named or "").casefold()]
    return next(iter(chosen or [i for i in places if schema.inputs[i].kind is Kind.DATE]), None)


class Clock:
    """The column that `time` names; or else the first date, among the inputs and then the rest."""

    def __init__(self, schema: Schema, named: str | None, is_needed: bool = False) -> None:
        self._schema, self._named, self._is_needed = schema, named, is_needed
        self.column: Column | None = None  # known once a block is read
        self._input: int | None = None
        self._has_looked = False

    def _look(self, table: Table, options: Files) -> None:
        schema, self._has_looked = self._schema, True
        if self._named and self._is_needed:
            table.require(self._named, "named by `time`")
        index = table.find(self._named) if self._named else None
        self._input = time_input(schema, self._named)
        if self._input is not None and index in (None, table.find(schema.inputs[self._input].name)):
            self.column = schema.inputs[self._input]
            return
        self._input, used = None, {column.name for column in (*schema.inputs, *schema.targets)}
        places = [i for i, name in enumerate(table.names) if name not in used]
        columns = (
            judge(table, i, options, False)[0] for i in (places if index is None else [index])
        )
        kinds = (Kind.DATE,) if index is None else (Kind.DATE, Kind.TIME, Kind.NUMBER)
        self.column = next((column for column in columns if column.kind in kinds), None)
        if self.column is None and self._is_needed:
            raise TfannError(
                f"{shown(self._named)} holds no dates or numbers. Name another `time`."
            )

    def times(self, table: Table, values: np.ndarray, options: Files) -> np.ndarray:
        """(N,): NaN where there is none."""
        if not self._has_looked:
            self._look(table, options)
        if self._input is not None:
            return values[:, self._input]
        if self.column:
            cells = read_cells(
                table, table.names.index(self.column.name), self.column, options, False
            )
            if not cells.problem:
                return cells.values
            note(f"The times are not used. {cells.problem}")
            self.column = None
        return np.full(len(table), np.nan)


def clock_of(schema: Schema, trained: Config, options: Config) -> Clock:
    """A table must have the column that this call names, but need not have training's."""
    is_asked = options.time not in (None, trained.time)
    return Clock(schema, options.time or trained.time, is_asked)

"""What was irregular in a table that a model read."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from tfann.notes import note
from tfann.tables.table import Table, tidy
from tfann.text import counted, listed, shown

_MOST_VALUES = 1000  # per finding, so that memory does not grow with the rows


@dataclass
class Finding:
    column: str
    place: str
    rows: int = 0
    cells: Counter[str] = field(default_factory=Counter)


class Findings:
    """Irregular cells over all blocks, summed up by column and value."""

    def __init__(self, per_row: bool = False, is_training: bool = False) -> None:
        self.found: dict[tuple[int, str], Finding] = {}
        self.per_row = per_row
        self.is_training = is_training  # so no value is new to the model
        self.row_notes: list[list[str]] = []  # of the latest block

    def start_block(self, rows: int) -> None:
        self.row_notes = [[] for _ in range(rows if self.per_row else 0)]

    def add(self, table: Table, index: int, flagged: np.ndarray, what: str) -> None:
        if not flagged.any():
            return
        rows, name = np.flatnonzero(flagged), table.names[index]
        finding = self.found.setdefault(
            (index, what), Finding(name, table.row_place(rows[0], index))
        )
        finding.rows += len(rows)
        named = rows if self.per_row else rows[:_MOST_VALUES]
        cells = [str(c if c is not None else "") for c in table.columns[index].take(named).tolist()]
        if len(finding.cells) < _MOST_VALUES:
            finding.cells.update(map(tidy, cells[:_MOST_VALUES]))
        for row, cell in zip(rows if self.per_row else (), cells, strict=False):
            self.row_notes[row].append(f"{name} = {shown(cell)} is {what}")

    def add_rows(self, table: Table, flagged: np.ndarray, what: str) -> None:
        """What is irregular in no one cell."""
        if not flagged.any():
            return
        rows = np.flatnonzero(flagged)
        self.found.setdefault((-1, what), Finding("", table.row_place(rows[0], 0))).rows += len(
            rows
        )
        if self.per_row:
            for row in rows:
                self.row_notes[row].append(f"the inputs are {what}")

    def report(self) -> None:
        for (_, what), finding in self.found.items():
            if not finding.cells:
                rows = counted(finding.rows, "row")
                note(f"In {rows}, the inputs are {what} (first at {finding.place}).")
                continue
            cells = listed((shown(cell) for cell, _ in finding.cells.most_common()), 4)
            note(
                f"{shown(finding.column)} is {what} in {counted(finding.rows, 'row')}: {cells} "
                f"(first at {finding.place})."
            )

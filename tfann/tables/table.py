"""Rows of cells as they were typed, and where each came from."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from tfann.errors import TfannError
from tfann.text import did_you_mean, listed, shown


def tidy(text: str) -> str:
    """One spelling for texts that look the same."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\ufeff", "").split())


def _loose(name: str) -> str:
    return (
        unicodedata.normalize("NFKC", name).casefold().lstrip("#").replace(" ", "").replace("_", "")
    )


def column_letters(index: int) -> str:
    return (column_letters(index // 26 - 1) if index >= 26 else "") + chr(65 + index % 26)


class SourceKind(Enum):
    TEXT = auto()
    WORKBOOK = auto()
    TYPED = auto()  # Parquet and Python data


@dataclass(frozen=True)
class Source:
    name: str
    kind: SourceKind
    has_header: bool = True
    separator: str = ","
    decimal: str | None = None  # the mark that the file's numbers show, if they show one
    sheet_columns: tuple[int, ...] = ()
    is_bare_utf8: bool = True  # with no byte-order mark


@dataclass(frozen=True)
class Table:
    header: list[str]
    columns: list[pa.Array]  # text, or typed where the source has types
    lines: np.ndarray  # each row's line in its file, or its position from 1
    source: Source
    sheet_values: list[list[Any]] | None = field(default=None, repr=False)  # typed, by column
    parts: tuple[tuple[int, str], ...] = ()  # first row and file name, if files were joined
    originals: list[pa.Array] | None = None  # the columns in their source's own Arrow types

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def names(self) -> list[str]:
        return [tidy(name) or f"Unnamed: {index}" for index, name in enumerate(self.header)]

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            positions.setdefault(name, []).append(index)
        return positions

    def find(self, name: str, others: Sequence[str] = ()) -> int | None:
        """The column of this name, or else of this name in other case and spacing.

        A column that is exactly one of `others` is never taken for it: T is not t.
        """
        name = tidy(name)
        found = self._positions.get(name) or [
            index
            for index, candidate in enumerate(self.names)
            if _loose(candidate) == _loose(name) and candidate not in others
        ]
        if len(found) > 1:
            raise TfannError(
                f"{self.source.name}: columns {found[0] + 1} and {found[1] + 1} are both named "
                f"{shown(name)}. Rename one of them."
            )
        return found[0] if found else None

    def require(self, name: str, role: str, others: Sequence[str] = ()) -> int:
        index = self.find(name, others)
        if index is None:
            raise TfannError(
                f"{self.source.name} has no column {shown(name)} ({role})."
                f"{did_you_mean(name, (n for n in self.names if n not in others))} Its columns "
                f"are {listed(map(shown, self.names), 12)}. Add the column or correct the name."
            )
        return index

    def cell(self, row: int, column: int) -> Any:
        return self.columns[column][int(row)].as_py()

    def place(self, row: int, column: int) -> str:
        file = next((name for first, name in self.parts[::-1] if first <= row), self.source.name)
        if self.source.kind is SourceKind.WORKBOOK:
            where = f"cell {column_letters(self.source.sheet_columns[column])}{self.lines[row]}"
        else:
            where = f"{'line' if self.source.kind is SourceKind.TEXT else 'row'} {self.lines[row]}"
        return f"{file}, {where}, column {shown(self.names[column])}"

    def select(self, indices: Sequence[int]) -> "Table":
        """Some columns, in the order given."""

        def chosen(items: Any) -> Any:
            return items and [items[index] for index in indices]

        return replace(
            self,
            header=chosen(self.header),
            columns=chosen(self.columns),
            source=replace(self.source, sheet_columns=tuple(chosen(self.source.sheet_columns))),
            sheet_values=chosen(self.sheet_values),
            originals=chosen(self.originals),
        )

    def take(self, rows: np.ndarray) -> "Table":
        """Some rows, in their order."""
        values = self.sheet_values and [[cells[i] for i in rows] for cells in self.sheet_values]
        return replace(
            self,
            columns=[column.take(rows) for column in self.columns],
            lines=self.lines[rows],
            sheet_values=values,
            originals=self.originals and [column.take(rows) for column in self.originals],
            parts=tuple((int(np.searchsorted(rows, first)), name) for first, name in self.parts),
        )


def _joined(pieces: list[pa.Array]) -> pa.Array:
    if len({piece.type for piece in pieces}) > 1:
        pieces = [piece.cast(pa.large_string()) for piece in pieces]
    return pa.concat_arrays(pieces)


def concatenate(tables: list[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]
    starts = np.cumsum([0, *map(len, tables)])
    return replace(
        tables[0],
        columns=[_joined([t.columns[i] for t in tables]) for i in range(len(tables[0].header))],
        lines=np.concatenate([table.lines for table in tables]),
        sheet_values=None,
        originals=None,
        parts=tuple(
            (int(start) + first, name)
            for start, table in zip(starts, tables, strict=False)
            for first, name in table.parts or ((0, table.source.name),)
        ),
    )

"""Rows of cells as they were typed, and where each came from."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfann.errors import TfannError
from tfann.tables.numbers import is_text
from tfann.text import did_you_mean, listed, shown

FORMULA_START = r"\s*[-+=@]"
# The apostrophe that keeps such a text from running in a spreadsheet is no part of it.
_GUARDED = re.compile(rf"^'+({FORMULA_START})")


def tidy(text: str) -> str:
    """One spelling for texts that look the same."""
    text = unicodedata.normalize("NFC", _GUARDED.sub(r"\1", text))
    return " ".join(text.replace("\ufeff", "").split())


def _loose(name: str) -> str:
    return (
        unicodedata.normalize("NFKC", name).casefold().lstrip("#").replace(" ", "").replace("_", "")
    )


def column_letters(index: int) -> str:
    return (column_letters(index // 26 - 1) if index >= 26 else "") + chr(65 + index % 26)


def is_predicted(name: str) -> bool:
    """Whether it is named as the columns of predictions that tfann adds to a table."""
    return name == "predict" or name.startswith("predict_")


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
    is_transposed: bool = False  # so a row's "line" is its column in the file


@dataclass(frozen=True)
class Traits:
    """What a column's container says of it, beyond its cells."""

    problem: str | None = None  # an error if the column is used
    is_hidden: bool = False
    is_duration: bool = False
    is_unread: bool = False  # so much free text that it was not kept


@dataclass(frozen=True)
class Expected:
    """What a model looks for in a table. Training expects nothing."""

    is_for_model: bool = False
    names: tuple[str, ...] = ()  # of its inputs; none if it was trained without a header
    keeps_empty_rows: bool = False


NOTHING_EXPECTED = Expected()


@dataclass(frozen=True)
class Table:
    header: list[str]
    columns: list[pa.Array]  # text, or typed where the source has types
    lines: np.ndarray  # each row's line in its file, or its position from 1
    source: Source
    sheet_values: list[list[Any]] | None = field(default=None, repr=False)  # typed, by column
    parts: tuple[tuple[int, Source], ...] = ()  # each one's first row, if files were joined
    originals: list[pa.Array] | None = None  # the columns as their source has them, to write back
    traits: list[Traits] | None = None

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

    def traits_of(self, column: int) -> Traits:
        return self.traits[column] if self.traits else Traits()

    def row_place(self, row: int, column: int) -> str:
        source = next((own for first, own in self.parts[::-1] if first <= row), self.source)
        line = self.lines[row]
        if source.is_transposed:
            return f"{source.name}, cell {line} from the left"
        if source.kind is SourceKind.WORKBOOK:
            return f"{source.name}, cell {column_letters(source.sheet_columns[column])}{line}"
        return f"{source.name}, {'line' if source.kind is SourceKind.TEXT else 'row'} {line}"

    def place(self, row: int, column: int) -> str:
        across = "row" if self.source.is_transposed else "column"
        return f"{self.row_place(row, column)}, {across} {shown(self.names[column])}"

    def empty_rows(self) -> np.ndarray:
        """Those of a text file or a sheet in which nothing is typed."""
        empty = np.full(len(self), self.source.kind is not SourceKind.TYPED)
        for column in self.columns:
            if not empty.any():
                break
            empty &= pc.binary_length(pc.utf8_trim_whitespace(column)).to_numpy() == 0
        return empty

    def unguarded(self) -> "Table":
        columns = list(self.columns)
        for index, column in enumerate(columns):
            if is_text(column) and pc.any(pc.starts_with(column, "'")).as_py():
                columns[index] = pc.replace_substring_regex(column, _GUARDED.pattern, r"\1")
        if all(new is old for new, old in zip(columns, self.columns, strict=True)):
            return self
        return replace(self, columns=columns, originals=self.originals or self.columns)

    def with_first(self, name: str, column: pa.Array) -> "Table":
        """With one more column, in front, where it is never taken for the target."""
        places = self.source.sheet_columns
        return replace(
            self,
            header=[name, *self.header],
            columns=[column, *self.columns],
            source=replace(self.source, sheet_columns=places and (places[0], *places)),
            sheet_values=self.sheet_values and [column.to_pylist(), *self.sheet_values],
            originals=self.originals and [column, *self.originals],
            traits=self.traits and [Traits(), *self.traits],
        )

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
            traits=chosen(self.traits),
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
            parts=tuple((int(np.searchsorted(rows, first)), own) for first, own in self.parts),
        )

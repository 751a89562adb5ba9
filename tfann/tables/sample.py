"""A table in memory, joined from its blocks: all of it or, of a very large one, an even sample."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfann.config.keys import Files
from tfann.errors import TfannError
from tfann.tables.numbers import Notation, distinct, is_text, parse_numbers
from tfann.tables.read import read_blocks
from tfann.tables.shape import is_value
from tfann.tables.table import Source, SourceKind, Table, Traits
from tfann.text import shown

_LONG_CELL = 24  # bytes on average, past which each text of a column is held only once
_MOST_TEXT = 8_000_000  # characters of different texts, past which a column is no category
_SAMPLE_SHARE, _LEAST_SAMPLE = 0.25, 200  # of cells_in_memory, and rows
_THINNING = 0.7
_MOST_LEVELS = 1000


class _Pool:
    """The different texts of a column of long ones. Its cells become their positions here."""

    def __init__(self, is_needed: bool) -> None:
        self.codes: dict[str, int] = {"": 0}
        self.room = np.inf if is_needed else _MOST_TEXT

    @property
    def is_full(self) -> bool:
        return self.room < 0

    def coded(self, column: pa.Array) -> pa.Array:
        """As a struct, which tells the codes from a column of numbers."""
        codes = np.zeros(len(column), np.int32)
        if not self.is_full:
            texts, positions = distinct(column)
            self.room -= sum(len(text) for text in texts if text not in self.codes)
            own = [self.codes.setdefault(text, len(self.codes)) for text in texts]
            codes = np.array(own, np.int32)[positions]
        return pa.StructArray.from_arrays([codes], ["code"])

    def joined(self, pieces: list[pa.Array]) -> pa.Array:
        coded = [piece if pa.types.is_struct(piece.type) else self.coded(piece) for piece in pieces]
        codes = pa.concat_arrays([piece.field(0) for piece in coded])
        return pa.DictionaryArray.from_arrays(codes, pa.array(list(self.codes), pa.large_string()))


def _is_long_text(column: pa.Array) -> bool:
    if not is_text(column) or column.nbytes < (_LONG_CELL + 8) * len(column):
        return False
    return not any(is_value(cell) for cell in column[:20].drop_null().to_pylist())


def _pooled(block: Table, pools: dict[int, _Pool], needed: Collection[str]) -> Table:
    columns = list(block.columns)
    for index, column in enumerate(columns):
        if index not in pools and _is_long_text(column):
            pools[index] = _Pool(any(block.find(name) == index for name in needed))
        if index in pools:
            columns[index] = pools[index].coded(column)
    return replace(block, columns=columns, originals=None, sheet_values=None)


def notation_of(source: Source, options: Files) -> Notation:
    """What a file says of how its numbers are written."""
    hint = source.decimal
    if hint is None and (source.separator == "," or source.kind is not SourceKind.TEXT):
        hint = "."
    return Notation(
        options.decimal, hint, options.missing, options.detection_limit, source.separator == ";"
    )


def ambiguous_number(table: Table, row: int, index: int) -> str:
    cell = table.cell(row, index)
    return (
        f"{table.place(row, index)}: {shown(cell)} may have a decimal "
        f"{'comma' if ',' in cell else 'point'} or a thousands separator. "
        'Set `decimal: ","` or `decimal: "."`.'
    )


def _with_points(table: Table, options: Files) -> Table:
    """Its numbers as a program writes them, so that it can be joined to files of other habits."""
    notation, columns = notation_of(table.source, options), list(table.columns)
    for index, column in enumerate(columns if notation.hint != "." else ()):
        parsed = parse_numbers(column, notation) if is_text(column) else None
        if parsed is None or 2 * len(parsed.unreadable) > len(column):
            continue
        if parsed.ambiguous is not None:
            raise TfannError(ambiguous_number(table, parsed.ambiguous, index))
        is_number = pa.array(~np.isnan(parsed.values))
        columns[index] = pc.if_else(is_number, pa.array(parsed.values).cast(pa.string()), column)
    return replace(table, columns=columns, source=replace(table.source, decimal="."))


def _joined(pieces: list[pa.Array]) -> pa.Array:
    if len({piece.type for piece in pieces}) > 1:
        pieces = [piece.cast(pa.large_string()) for piece in pieces]
    return pa.concat_arrays(pieces) if len(pieces) > 1 else pieces[0]


def _traits(tables: list[Table], index: int, pool: _Pool | None) -> Traits:
    found = [table.traits_of(index) for table in tables]
    return Traits(
        problem=next((own.problem for own in found if own.problem), None),
        is_hidden=all(own.is_hidden for own in found),
        is_duration=any(own.is_duration for own in found),
        is_unread=pool is not None and pool.is_full,
    )


def _concatenated(tables: list[Table], pools: dict[int, _Pool], options: Files) -> Table:
    if len({notation_of(table.source, options) for table in tables}) > 1 and not options.decimal:
        tables = [_with_points(table, options) for table in tables]
    columns, places = [], range(len(tables[0].columns))
    for index in places:
        pieces = [table.columns[index] for table in tables]
        columns.append(pools[index].joined(pieces) if index in pools else _joined(pieces))
    parts: list[tuple[int, Source]] = []
    for start, table in zip(np.cumsum([0, *map(len, tables)]).tolist(), tables, strict=False):
        if not parts or parts[-1][1] != table.source:
            parts.append((start, table.source))
    return replace(
        tables[0],
        columns=columns,
        lines=np.concatenate([table.lines for table in tables]),
        parts=tuple(parts),
        traits=[_traits(tables, index, pools.get(index)) for index in places],
    )


def _thinned(table: Table, share: float, rng: np.random.Generator) -> Table:
    return table.take(np.flatnonzero(rng.random(len(table)) < share))


class _Sightings:
    """The first row with each value of the columns that have few, so that no level is lost."""

    def __init__(self, width: int, most: int) -> None:
        self.most = most
        self.seen: dict[int, set[Any]] = {index: set() for index in range(width)}
        self.rows: list[tuple[int, Table]] = []  # each for a column

    def add(self, block: Table) -> None:
        for index, seen in list(self.seen.items()):
            column = _comparable(block.columns[index])
            values = column[: 4 * self.most].unique()  # spares a column of measurements the rest
            values = column.unique() if len(values) <= self.most else values
            new = [
                i
                for i, value in enumerate(values.to_pylist()[: self.most + 1])
                if str(value) not in seen
            ]
            if len(seen) + len(new) > self.most:
                del self.seen[index]
            elif new:
                seen.update(map(str, values.take(new).to_pylist()))
                firsts = np.unique(
                    pc.index_in(column, values).to_numpy(zero_copy_only=False), return_index=True
                )[1]
                self.rows.append((index, block.take(np.sort(firsts[new]))))

    def lacking_in(self, tables: list[Table]) -> list[Table]:
        kept = {
            index: {
                str(v)
                for table in tables
                for v in _comparable(table.columns[index]).unique().to_pylist()
            }
            for index in self.seen
        }
        found = []
        for index, rows in (pair for pair in self.rows if pair[0] in kept):
            values = _comparable(rows.columns[index]).to_pylist()
            found.append(
                rows.take(np.flatnonzero([str(value) not in kept[index] for value in values]))
            )
        return list(filter(len, found))


def _comparable(column: pa.Array) -> pa.Array:
    return column.field(0) if pa.types.is_struct(column.type) else column


def read_sample(data: Any, options: Files, needed: Collection[str] = ()) -> tuple[Table, int]:
    """The table and its number of rows. Columns that are `needed` keep all of their text."""
    rng, pools = np.random.default_rng(0), dict[int, _Pool]()
    tables: list[Table] = []
    share, rows, sightings = 1.0, 0, None
    for block in read_blocks(data, options):
        rows, width = rows + len(block), len(block.columns)
        tables.append(_pooled(block, pools, needed))
        if share == 1 and rows * width <= options.cells_in_memory:
            continue
        most = max(int(_SAMPLE_SHARE * options.cells_in_memory) // width, _LEAST_SAMPLE)
        unseen = tables[-1:] if sightings else tables
        sightings = sightings or _Sightings(width, min(_MOST_LEVELS, most // 4))
        for table in unseen:
            sightings.add(table)
        if share < 1:
            tables[-1] = _thinned(tables[-1], share, rng)
        while sum(map(len, tables)) > most:
            tables, share = [_thinned(table, _THINNING, rng) for table in tables], _THINNING * share
    if sightings:
        tables += sightings.lacking_in(tables)
    return _concatenated(tables, pools, options), rows

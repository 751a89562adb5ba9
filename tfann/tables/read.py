"""The one way in: any supported data as a stream of tables."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfann.config.keys import Files
from tfann.errors import TfannError
from tfann.notes import note
from tfann.tables.delimited import read_text
from tfann.tables.paths import PARQUET, WORKBOOKS, files_of, name_of, partitions, paths_of
from tfann.tables.table import NOTHING_EXPECTED, Expected, SourceKind, Table, is_predicted
from tfann.tables.typed import read_parquet, read_python
from tfann.text import shown


class NoRowsError(TfannError):
    def __init__(self, message: str, header: Table | None = None) -> None:
        super().__init__(message)
        self.header = header


def _without_repeated_headers(table: Table) -> Table:
    """A logger that starts again, and files joined end to end, repeat the header."""
    repeats = np.full(len(table), table.source.has_header and any(table.header))
    for name, column in zip(table.header, table.columns, strict=True):
        if repeats.any():
            repeats &= pc.equal(column, name).to_numpy(zero_copy_only=False)
    if not repeats.any():
        return table
    note(f"{table.row_place(int(repeats.argmax()), 0)}: the header is repeated, and skipped.")
    return table.take(np.flatnonzero(~repeats))


def _rows_of_data(blocks: Iterable[Table], keeps_empty_rows: bool) -> Iterator[Table]:
    """Empty rows at the end are never data."""
    waiting: list[Table] = []
    for block in map(_without_repeated_headers, blocks):
        content = np.flatnonzero(~block.empty_rows())
        if not keeps_empty_rows:
            yield block if len(content) == len(block) else block.take(content)
            continue
        end = content[-1] + 1 if len(content) else 0
        if end:
            yield from waiting
            yield block if end == len(block) else block.take(np.arange(end))
            waiting = []
        if end < len(block):
            waiting.append(block.take(np.arange(end, len(block))))


def _read_file(path: Path, options: Files, expected: Expected) -> Iterator[Table]:
    if path.suffix.lower() in PARQUET:
        return read_parquet(path)
    if path.suffix.lower() in WORKBOOKS:
        from tfann.tables.workbook import read_workbook

        return _rows_of_data(read_workbook(path, options, expected), expected.keeps_empty_rows)
    return _rows_of_data(read_text(path, options, expected), expected.keeps_empty_rows)


def _read_files(paths: tuple[Path, ...], options: Files, expected: Expected) -> Iterator[Table]:
    files = files_of(paths)
    folders = list(map(partitions, files))
    # A folder that is the same for every file is only where they lie, unless a model needs it.
    keys = dict.fromkeys(key for own in folders for key in own)
    wanted = [k for k in keys if k in expected.names or len({own.get(k) for own in folders}) > 1]
    for path, own in zip(files, folders, strict=True):
        for block in _read_file(path, options, expected):
            for key in reversed(wanted):
                if block.find(key) is None:
                    block = block.with_first(key, pa.repeat(own.get(key, ""), len(block)))
            yield block


def has_values(table: Table, index: int) -> bool:
    if table.source.kind is SourceKind.TYPED:
        return True
    return bool(pc.max(pc.binary_length(pc.utf8_trim_whitespace(table.columns[index]))).as_py())


def _real_columns(table: Table, expected: Expected) -> list[int]:
    """All but those with neither a name nor a value. Without names, a model needs each place."""
    places = range(len(table.columns))
    if not table.source.has_header:
        return [index for index in places if expected.is_for_model or has_values(table, index)]
    return [index for index in places if table.header[index].strip() or has_values(table, index)]


def _aligned(block: Table, first: Table) -> Table:
    """`block` with the columns of `first`, in their order."""
    if block.names == first.names:
        return block
    order = [block.require(name, f"it is in {first.source.name}") for name in first.names]
    others = set(_real_columns(block, NOTHING_EXPECTED)) - set(order)
    if extra := [index for index in others if not is_predicted(block.names[index])]:
        raise TfannError(
            f"{block.source.name}, from line {block.lines[0]}: the column "
            f"{shown(block.names[min(extra)])} is not at the start of {first.source.name}. "
            "Give all parts the same columns, each with a name."
        )
    return replace(block.select(order), header=first.header)


def read_blocks(
    data: Any, options: Files, expected: Expected = NOTHING_EXPECTED
) -> Iterator[Table]:
    """At least one table, none of them empty, all with the same columns."""
    first, block, paths = None, None, paths_of(data)
    if not paths:
        block = read_python(data, expected)
        if len(block):
            yield block.unguarded()
            return
    try:
        for block in _read_files(paths, options, expected):
            if not len(block):
                continue
            if first is None:
                first = block.take(np.arange(1)).select(_real_columns(block, expected))
            yield _aligned(block, first).unguarded()
    except OSError as error:
        reason = error.strerror or error
        raise TfannError(f"Cannot read {name_of(data)}: {reason}. Check it.") from None
    if not first:
        raise NoRowsError(f"{name_of(data)} has no rows of data. Add rows below the header.", block)

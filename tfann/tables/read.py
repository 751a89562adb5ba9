"""The one way in: any supported data as a stream of tables."""

import glob
from collections.abc import Collection, Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from tfann.config.keys import Files
from tfann.errors import TfannError
from tfann.tables.delimited import read_text
from tfann.tables.layout import without_totals
from tfann.tables.table import SourceKind, Table, concatenate
from tfann.tables.typed import read_parquet, read_python
from tfann.text import shown

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
_PARTS = (".csv", ".tsv", ".gz", *PARQUET)


def is_path(data: Any) -> bool:
    return isinstance(data, str | PathLike)


def _is_part_name(path: Path) -> bool:
    return path.suffix.lower() in _PARTS and path.name[0] not in "._"


def _parts(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if path.is_dir():
        return sorted(filter(_is_part_name, path.iterdir()))
    return sorted(Path(name) for name in glob.glob(str(path)) if Path(name).is_file())


def files_of(path: Path) -> list[Path]:
    files = _parts(path)
    if not files:
        problem = "holds no CSV or Parquet parts" if path.is_dir() else "is not a file"
        raise TfannError(
            f"{path} {problem}. Check the path: in a config it is relative to the config, "
            "and on the command line to the working directory."
        )
    return files


def is_part_of(file: Path, table: Path) -> bool:
    """Whether reading `table` reads `file`, or would once that is written."""
    if file.exists():
        return any(part.exists() and file.samefile(part) for part in _parts(table))
    if table.is_dir():
        return file.resolve().parent == table.resolve() and _is_part_name(file)
    is_glob = glob.escape(str(table)) != str(table) and not table.exists()
    return is_glob and file.resolve().match(str(table.resolve()))


def _read_file(path: Path, options: Files, levels: Collection[str]) -> Iterator[Table]:
    if path.suffix.lower() in PARQUET:
        yield from read_parquet(path)
        return
    if path.suffix.lower() in WORKBOOKS:
        from tfann.tables.workbook import read_workbook

        blocks = read_workbook(path, options)
    else:
        blocks = read_text(path, options)
    previous = None
    for block in filter(len, blocks):
        if previous:
            yield previous
        previous = block
    if previous:
        yield without_totals(previous, levels)


def _filled_columns(table: Table) -> list[int]:
    """All but the columns that have neither a name nor a value."""
    if table.source.kind is not SourceKind.TEXT:
        return list(range(len(table.columns)))
    return [
        index
        for index, column in enumerate(table.columns)
        if (table.source.has_header and table.header[index].strip())
        or pc.max(pc.binary_length(pc.utf8_trim_whitespace(column))).as_py()
    ]


def _aligned(block: Table, first: Table) -> Table:
    """`block` with the columns of `first`, in their order."""
    if block.names == first.names:
        return block
    order = [block.require(name, f"it is in {first.source.name}") for name in first.names]
    if extra := set(_filled_columns(block)) - set(order):
        raise TfannError(
            f"{block.source.name}, from line {block.lines[0]}: the column "
            f"{shown(block.names[min(extra)])} is not at the start of {first.source.name}. "
            "Give all parts the same columns, each with a name."
        )
    return replace(block.select(order), header=first.header)


def read_blocks(data: Any, options: Files, levels: Collection[str] = ()) -> Iterator[Table]:
    """At least one table, none of them empty, all with the same columns.

    A closing row is not taken for a summary if its label, in lower case, is among `levels`.
    """
    first = None
    try:
        if not is_path(data) and len(whole := read_python(data)):
            yield (first := whole)
        for path in files_of(Path(data)) if is_path(data) else ():
            for block in _read_file(path, options, levels):
                if first is None:
                    first = block.take(np.arange(1)).select(_filled_columns(block))
                yield _aligned(block, first)
    except OSError as error:
        raise TfannError(f"Cannot read {data}: {error.strerror or error}. Check it.") from None
    if not first:
        name = data if is_path(data) else "The data"
        raise TfannError(f"{name} has no rows of data. Add rows below the header.")


def read_sample(data: Any, options: Files) -> tuple[Table, int]:
    """The table and its number of rows; of one too large for memory, an even sample."""
    rng = np.random.default_rng(0)
    tables: list[Table] = []
    share, rows = 1.0, 0
    for block in read_blocks(data, options):
        rows += len(block)
        tables.append(block if share == 1 else _thinned(block, share, rng))
        width = len(block.columns)
        if share == 1 and rows * width <= options.cells_in_memory:
            continue
        while sum(map(len, tables)) > max(options.cells_in_memory // (4 * width), 200):
            tables, share = [_thinned(table, 0.7, rng) for table in tables], 0.7 * share
    return concatenate(tables), rows


def _thinned(table: Table, share: float, rng: np.random.Generator) -> Table:
    return table.take(np.flatnonzero(rng.random(len(table)) < share))

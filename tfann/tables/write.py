"""Tables out: text, .xlsx or Parquet, a block at a time."""

import gzip
import math
from collections.abc import Iterable, Iterator
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfann.errors import TfannError
from tfann.files import replacing
from tfann.tables.numbers import as_text, is_text
from tfann.tables.read import PARQUET, WORKBOOKS
from tfann.tables.table import Source, Table

SHEET_ROWS, SHEET_COLUMNS, SHEET_CELL = 1_048_576, 16_384, 32_767
_SIGNED_NUMBER = r"^[-+][\d.,' ]*([eE][-+]?\d+)?%?$"
_DATE_FORMATS = {
    datetime: "yyyy-mm-dd hh:mm:ss",
    date: "yyyy-mm-dd",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}

# A block of output: the user's own table, and columns that tfann adds after it.
Block = tuple[Table, dict[str, pa.Array]]


def rounded(values: np.ndarray) -> pa.Array:
    """Twelve significant digits: the rest differ with how many rows are computed at once."""
    with np.errstate(all="ignore"):
        scale = 10.0 ** np.clip(11 - np.floor(np.log10(np.abs(values))), 0, 300)
        return pa.array(np.rint(values * scale) / scale, mask=~np.isfinite(values))


def own_block(columns: dict[str, Any]) -> Block:
    """A block made only of tfann's columns."""
    table = Table([], [], np.arange(len(next(iter(columns.values())))), Source("", "typed"))
    return table, {name: pa.array(cells, from_pandas=True) for name, cells in columns.items()}


def _inert(text: pa.Array) -> pa.Array:
    """An apostrophe before what a spreadsheet would run as a formula."""
    risky = pc.and_not(
        pc.match_substring_regex(text, r"^\s*[-+=@]"),
        pc.match_substring_regex(text, _SIGNED_NUMBER),
    )
    return pc.if_else(risky, pc.replace_substring_regex(text, "^", "'", max_replacements=1), text)


def _cells(column: pa.Array, source: Source, as_typed: bool) -> pa.Array:
    text = as_text(column).cast(pa.string())
    if pa.types.is_floating(column.type) and source.kind == "text" and source.decimal == ",":
        text = pc.replace_substring(text, ".", ",")
    elif is_text(column) and not as_typed:
        text = _inert(text)
    special = '"\r\n' + source.separator + ("\t" if source.separator == " " else "")
    content = text.buffers()[2].to_pybytes() if text.buffers()[2] else b""
    if source.separator == " " or any(mark.encode() in content for mark in special):
        pattern = "[" + "".join(f"\\x{ord(mark):02x}" for mark in special) + "]"
        needs_quotes = pc.match_substring_regex(text, pattern + "|^$" * (source.separator == " "))
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        text = pc.if_else(needs_quotes, quoted, text)
    return text


def _lines(table: Table, added: Iterable[pa.Array], source: Source) -> pa.Buffer:
    cells = [_cells(column, source, source.kind == "text") for column in table.columns]
    cells += [_cells(column, source, as_typed=False) for column in added]
    cells[-1] = pc.binary_join_element_wise(cells[-1], "", "\n")
    lines = pc.binary_join_element_wise(*cells, source.separator)
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]


def write_text(blocks: Iterable[Block], file: IO[bytes], separator: str | None = None) -> None:
    source = None
    for table, added in blocks:
        if source is None:
            source = table.source
            if separator:
                source = Source("", source.kind, separator=separator, decimal=source.decimal)
            names = Table([], [pa.array([name]) for name in table.header], table.lines, source)
            header = _lines(names, (pa.array([name]) for name in added), source)
            file.write(header)
        file.write(_lines(table, added.values(), source))


def _sheet_values(table: Table, index: int) -> list[Any]:
    if table.sheet_values:
        return table.sheet_values[index]
    cells = table.columns[index].to_pylist()
    if table.source.kind != "text":
        return cells
    return [_number_if_plain(cell, table.source.decimal) for cell in cells]


def _number_if_plain(cell: str, decimal: str | None) -> str | float:
    """A number, if a spreadsheet would show it as it was typed: not 0007 or 1.50000."""
    text = cell.replace(".", "x").replace(",", ".") if decimal == "," else cell
    try:
        number = float(text)
    except ValueError:
        return cell
    is_plain = text in (repr(number), repr(number).removesuffix(".0")) and math.isfinite(number)
    return number if is_plain else cell


def _rows(blocks: Iterable[Block]) -> Iterator[tuple[Any, ...]]:
    for number, (table, added) in enumerate(blocks):
        if number == 0:
            yield (*table.header, *added)
        columns = [_sheet_values(table, index) for index in range(len(table.columns))]
        yield from zip(*columns, *(column.to_pylist() for column in added.values()), strict=True)


def _write_workbook(blocks: Iterable[Block], path: Path) -> None:
    import xlsxwriter

    options = {"constant_memory": True, "remove_timezone": True, "tmpdir": str(path.parent)}
    with path.open("wb") as file, xlsxwriter.Workbook(file, options) as book:
        sheet = book.add_worksheet()
        formats = {kind: book.add_format({"num_format": f}) for kind, f in _DATE_FORMATS.items()}
        for row, cells in enumerate(_rows(blocks)):
            for column, cell in enumerate(cells):
                if isinstance(cell, bool):
                    status = sheet.write_boolean(row, column, cell)
                elif isinstance(cell, int | float) and abs(cell) < 1e15:
                    status = sheet.write_number(row, column, cell)
                elif isinstance(cell, tuple(formats)):
                    style = next(f for kind, f in formats.items() if isinstance(cell, kind))
                    status = sheet.write_datetime(row, column, cell, style)
                else:
                    status = cell not in (None, "") and sheet.write_string(row, column, str(cell))
                if status:
                    raise TfannError(
                        f"Row {row + 1:,} does not fit a workbook, which holds {SHEET_ROWS:,} "
                        f"rows, {SHEET_COLUMNS:,} columns and {SHEET_CELL:,} characters in a "
                        "cell. Write a .csv or .parquet file instead."
                    )


def _write_parquet(blocks: Iterable[Block], path: Path) -> None:
    import pyarrow.parquet

    writer = None
    for table, added in blocks:
        columns = list(table.columns)
        for index, cells in enumerate(table.sheet_values or ()):
            if {type(cell) for cell in cells if cell != ""} <= {int, float}:
                columns[index] = pa.array([None if c == "" else c for c in cells], pa.float64())
        batch = pa.table([*columns, *added.values()], names=[*table.names, *added])
        writer = writer or pyarrow.parquet.ParquetWriter(path, batch.schema)
        try:
            writer.write_table(batch.cast(writer.schema))
        except pa.ArrowException as error:
            writer.close()
            raise TfannError(
                f"{table.source.name} has other column types than the first part ({error}). "
                "Give all parts the same types, or write a .csv file."
            ) from None
    if writer:
        writer.close()


def write_file(blocks: Iterable[Block], path: Path) -> None:
    suffix = path.suffix.lower()
    if path.is_dir() or (suffix in WORKBOOKS and suffix != ".xlsx"):
        raise TfannError(f"Cannot write a table to {path}. Name a .csv, .xlsx or .parquet file.")
    with replacing(path) as draft:
        if suffix == ".xlsx":
            _write_workbook(blocks, draft)
        elif suffix in PARQUET:
            _write_parquet(blocks, draft)
        else:
            opener: Any = gzip.open if suffix == ".gz" else open
            with opener(draft, "wb") as file:
                write_text(blocks, file, "\t" if ".tsv" in path.name.lower() else None)

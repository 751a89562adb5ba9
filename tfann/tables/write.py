"""Tables out: text, .xlsx or Parquet, a block at a time."""

import codecs
import gzip
import io
import math
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfann.errors import TfannError
from tfann.limits import SHEET_CELL, SHEET_COLUMNS, SHEET_ROWS
from tfann.tables.numbers import as_text, is_text
from tfann.tables.paths import PARQUET, WORKBOOKS
from tfann.tables.table import FORMULA_START, Source, SourceKind, Table
from tfann.tables.typed import is_period

_PICTURES = (".svg", ".png", ".pdf")
_SHEET_DIGITS, _SHEET_FIRST_YEAR = 15, 1900
_SIGNED_NUMBER = r"^[-+][\d.,' ]*([eE][-+]?\d+)?%?$"
_DATE_FORMATS = {
    datetime: "yyyy-mm-dd hh:mm:ss",
    date: "yyyy-mm-dd",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}


@dataclass(frozen=True)
class Block:
    """Rows of output: the user's own table, and the columns that tfann adds after it."""

    table: Table
    added: dict[str, pa.Array]
    quantities: frozenset[int] = frozenset()  # the table's columns that are known to be numbers


def rounded(values: np.ndarray) -> pa.Array:
    """Twelve significant digits: the rest differ with how many rows are computed at once."""
    with np.errstate(all="ignore"):
        scale = 10.0 ** np.clip(11 - np.floor(np.log10(np.abs(values))), 0, 300)
        return pa.array(np.rint(values * scale) / scale, mask=~np.isfinite(values))


def own_block(columns: dict[str, Any], like: Source | None = None) -> Block:
    """A block made only of tfann's columns. Its text is written `like` that of a source."""
    table = Table(
        [], [], np.arange(len(next(iter(columns.values())))), like or Source("", SourceKind.TYPED)
    )
    added = {name: pa.array(cells, from_pandas=True) for name, cells in columns.items()}
    return Block(table, added)


def _inert(text: pa.Array) -> pa.Array:
    """An apostrophe before what a spreadsheet would run as a formula."""
    risky = pc.and_not(
        pc.match_substring_regex(text, f"^{FORMULA_START}"),
        pc.match_substring_regex(text, _SIGNED_NUMBER),
    )
    return pc.if_else(risky, pc.replace_substring_regex(text, "^", "'", max_replacements=1), text)


def _cells(column: pa.Array, source: Source, as_typed: bool) -> pa.Array:
    text = as_text(column).cast(pa.string())
    if (
        pa.types.is_floating(column.type)
        and source.kind is SourceKind.TEXT
        and source.decimal == ","
    ):
        text = pc.replace_substring(text, ".", ",")
    elif is_text(column) and not as_typed:
        text = _inert(text)
    special = '"\r\n' + source.separator + ("\t" if source.separator == " " else "")
    content = text.buffers()[2].to_pybytes() if text.buffers()[2] else b""
    if source.separator == " " or any(mark.encode() in content for mark in special):
        pattern = "[" + "".join(f"\\x{ord(mark):02x}" for mark in special) + "]"
        if source.separator == " ":
            pattern += "|^$"  # an empty cell would vanish between spaces
        needs_quotes = pc.match_substring_regex(text, pattern)
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        text = pc.if_else(needs_quotes, quoted, text)
    return text


def _lines(table: Table, added: Iterable[pa.Array], source: Source) -> pa.Buffer:
    as_typed = source.kind is SourceKind.TEXT and table.source.kind is SourceKind.TEXT
    columns = table.originals if as_typed and table.originals else table.columns
    cells = [_cells(column, source, as_typed) for column in columns]
    cells += [_cells(column, source, as_typed=False) for column in added]
    cells[-1] = pc.binary_join_element_wise(cells[-1], "", "\n")
    lines = pc.binary_join_element_wise(*cells, source.separator)
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]


def _text_pieces(blocks: Iterable[Block], separator: str | None = None) -> Iterator[Any]:
    """The header, and then each block's lines, in UTF-8."""
    source = None
    for block in blocks:
        table = block.table
        if source is None:
            source = replace(table.source, separator=separator or table.source.separator)
            names = Table([], [pa.array([name]) for name in table.header], table.lines, source)
            yield _lines(names, (pa.array([name]) for name in block.added), source)
        yield _lines(table, block.added.values(), source)


def print_table(blocks: Iterable[Block]) -> None:
    binary = getattr(sys.stdout, "buffer", None)  # a notebook's stream takes only text
    for piece in _text_pieces(blocks):
        if binary:
            binary.write(piece)
            binary.flush()
        else:
            print(piece.to_pybytes().decode(), end="")


def _write_text(blocks: Iterable[Block], path: Path) -> None:
    blocks = iter(blocks)
    first = next(blocks)
    pieces = _text_pieces(chain([first], blocks), "\t" if ".tsv" in path.name.lower() else None)
    start = next(pieces).to_pybytes() + next(pieces).to_pybytes()
    # Excel takes a file for UTF-8 only if it starts with this mark.
    source = first.table.source
    needs_mark = not source.is_bare_utf8 if source.kind is SourceKind.TEXT else not start.isascii()
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "wb") as file:
        file.write(codecs.BOM_UTF8 + start if needs_mark else start)
        for piece in pieces:
            file.write(piece)


def _sheet_values(block: Block, index: int) -> list[Any]:
    table = block.table
    if table.sheet_values:
        return table.sheet_values[index]
    original = (table.originals or table.columns)[index]
    cells = (table.columns[index] if is_period(original) else original).to_pylist()
    is_quantity = index in block.quantities
    if table.source.kind is SourceKind.TEXT:
        return [_as_number(cell, table.source.decimal, is_quantity) for cell in cells]
    return [float(c) if is_quantity and isinstance(c, int | Decimal) else c for c in cells]


def _as_number(cell: str, decimal: str | None, is_quantity: bool) -> str | float:
    """Any other column's cell stays text unless a sheet would show it as typed: 0007 does."""
    text = cell.replace(".", "x").replace(",", ".") if decimal == "," else cell
    try:
        number = float(text)
    except ValueError:
        return cell
    is_plain = text in (repr(number), repr(number).removesuffix(".0"))
    if is_plain and text.lstrip("-").isdigit():
        is_plain = _fits_a_sheet(int(text))
    return number if (is_plain or is_quantity) and math.isfinite(number) else cell


def _fits_a_sheet(number: int | float | Decimal) -> bool:
    """A long serial number would lose its last digits."""
    if isinstance(number, float):
        return math.isfinite(number)
    return len("".join(map(str, Decimal(number).as_tuple().digits)).rstrip("0")) <= _SHEET_DIGITS


def _rows(blocks: Iterable[Block]) -> Iterator[tuple[Any, ...]]:
    for number, block in enumerate(blocks):
        if number == 0:
            yield (*block.table.header, *block.added)
        columns = [_sheet_values(block, index) for index in range(len(block.table.columns))]
        columns += [column.to_pylist() for column in block.added.values()]
        yield from zip(*columns, strict=True)


def _write_cell(sheet: Any, place: tuple[int, int], cell: Any, formats: dict[type, Any]) -> int:
    """Not 0 if the cell does not fit."""
    if isinstance(cell, bool):
        return sheet.write_boolean(*place, cell)
    if isinstance(cell, int | float | Decimal) and _fits_a_sheet(cell):
        return sheet.write_number(*place, cell)
    if isinstance(cell, tuple(formats)):
        # A sheet's dates have no zone and start in 1900, so others are written out as text.
        is_early = getattr(cell, "year", _SHEET_FIRST_YEAR) < _SHEET_FIRST_YEAR
        if getattr(cell, "tzinfo", None) is None and not is_early:
            style = next(style for kind, style in formats.items() if isinstance(cell, kind))
            return sheet.write_datetime(*place, cell, style)
    text = "" if cell is None else str(cell)
    return sheet.write_string(*place, text) if text else 0


def _write_workbook(blocks: Iterable[Block], path: Path) -> None:
    import xlsxwriter

    packed = io.BytesIO()  # on a full disk, XlsxWriter would leave its zip file open
    with xlsxwriter.Workbook(packed, {"constant_memory": True, "tmpdir": str(path.parent)}) as book:
        sheet = book.add_worksheet()
        formats = {kind: book.add_format({"num_format": f}) for kind, f in _DATE_FORMATS.items()}
        for row, cells in enumerate(_rows(blocks)):
            for column, cell in enumerate(cells):
                if _write_cell(sheet, (row, column), cell, formats):
                    raise TfannError(
                        f"Row {row + 1:,} does not fit a workbook, which holds {SHEET_ROWS:,} "
                        f"rows, {SHEET_COLUMNS:,} columns and {SHEET_CELL:,} characters in a "
                        "cell. Write a .csv or .parquet file instead."
                    )
    path.write_bytes(packed.getbuffer())


def _typed_columns(table: Table) -> list[pa.Array]:
    columns = list(table.originals or table.columns)
    for index, cells in enumerate(table.sheet_values or ()):
        kinds = {type(cell) for cell in cells if cell != ""}
        if kinds <= {int, float}:
            columns[index] = pa.array([None if c == "" else c for c in cells], pa.float64())
        elif kinds == {date, datetime}:  # a sheet's midnight is read as a date
            with suppress(pa.ArrowInvalid):
                columns[index] = pa.array([str(c) or None for c in cells]).cast(pa.timestamp("us"))
        elif len(kinds) == 1 and kinds != {str}:
            columns[index] = pa.array([None if c == "" else c for c in cells])
    return columns


def _write_parquet(blocks: Iterable[Block], path: Path) -> None:
    from pyarrow.parquet import ParquetWriter

    with ExitStack() as stack:
        writer = None
        for block in blocks:
            columns = [*_typed_columns(block.table), *block.added.values()]
            batch = pa.table(columns, names=[*block.table.names, *block.added])
            if writer is None:
                file = stack.enter_context(path.open("wb"))
                writer = stack.enter_context(ParquetWriter(file, batch.schema))
            try:
                batch = batch.cast(writer.schema)
            except pa.ArrowException as error:
                raise TfannError(
                    f"{block.table.source.name} has other column types than the first part "
                    f"({error}). Give all parts the same types, or write a .csv file."
                ) from None
            writer.write_table(batch)


def check_table_name(path: Path) -> None:
    suffix = path.suffix.lower()
    if path.is_dir() or (suffix in WORKBOOKS and suffix != ".xlsx"):
        raise TfannError(f"Cannot write a table to {path}. Name a .csv, .xlsx or .parquet file.")


def names_a_picture(path: Path) -> bool:
    """For an output that may be a figure or a table, so that its name must say which."""
    if path.suffix.lower() not in (*_PICTURES, *PARQUET, ".csv", ".tsv", ".txt", ".gz", ".xlsx"):
        raise TfannError(
            f"Cannot tell what to write to {path}. Name a table (.csv, .xlsx or .parquet) or a "
            "figure (.svg, .png or .pdf)."
        )
    check_table_name(path)
    return path.suffix.lower() in _PICTURES


def write_file(blocks: Iterable[Block], draft: Path) -> None:
    """In the format that the name's extension says."""
    suffix = draft.suffix.lower()
    if suffix == ".xlsx":
        _write_workbook(blocks, draft)
    elif suffix in PARQUET:
        _write_parquet(blocks, draft)
    else:
        _write_text(blocks, draft)

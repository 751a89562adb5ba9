"""Text tables, read a block at a time."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tfann import limits
from tfann.config.keys import Files
from tfann.errors import TfannError
from tfann.files import detect_encoding
from tfann.notes import note
from tfann.tables.layout import FOOTER_ROWS, SAMPLE_ROWS, Layout, find_layout, footer_line
from tfann.tables.numbers import decimal_marks
from tfann.tables.separator import WHITESPACE, find_separator, split
from tfann.tables.shape import Row, is_blank, is_value
from tfann.tables.table import Expected, Source, SourceKind, Table
from tfann.tables.transposed import is_transposed, turned
from tfann.text import shown

BLOCK = 4_000_000  # characters
_SIGNATURE = 1000  # characters, in which a binary file has some that are 0
_MARK_CELLS = 5000  # that are searched for the decimal mark


def _head_lines(stream: TextIO, name: str, options: Files) -> tuple[list[str], Source]:
    lines: list[str] = []
    size = 0
    while len(lines) < SAMPLE_ROWS + (options.header or 0) and size < BLOCK:
        if not (line := _read_line(stream, name)):
            break
        lines.append(line)
        size += len(line)
    is_bare_utf8 = codecs.lookup(stream.encoding).name == "utf-8"
    if lines and lines[0].startswith("\ufeff"):
        lines[0], is_bare_utf8 = lines[0][1:], False
    declared = re.fullmatch(r'"?sep=(.)"?\s*', lines[0]) if lines else None
    if declared:
        lines[0] = "\n"
    separator = options.separator or (declared[1] if declared else find_separator(lines))
    return lines, Source(name, SourceKind.TEXT, separator=separator, is_bare_utf8=is_bare_utf8)


def _uncommented(rows: list[Row]) -> list[Row]:
    """NumPy and gnuplot put a comment sign before the names."""
    last_width = len(rows[-1][1]) if rows else 0
    for _, cells in rows:
        if cells and cells[0].startswith("# ") and not cells[0].lower().startswith("# of "):
            cells[0] = cells[0][2:]
        elif cells[:1] == ["#"] and len(cells) == last_width + 1:
            del cells[0]
    return rows


def _laid_out(
    rows: list[Row], source: Source, options: Files, expected: Expected
) -> tuple[Layout, Source]:
    layout = find_layout(rows, source.name, options, expected)
    body = [cells for line, cells in rows if line >= layout.first_line and not is_blank(cells)]
    if 0 < layout.named < len(layout.header) and body:
        layout = _with_short_header(layout, body, source.name)
    marks = decimal_marks(islice(chain(*body), _MARK_CELLS))
    decimal = options.decimal or (marks.pop() if len(marks) == 1 else None)
    return layout, replace(source, has_header=layout.has_header, decimal=decimal)


def _with_short_header(layout: Layout, body: list[list[str]], name: str) -> Layout:
    named = layout.named
    if all(layout.header[named:]) or all(is_blank(cells[named:]) for cells in body):
        return layout
    numbering = [cells[0].strip() for cells in body]
    if len(layout.header) == named + 1 and numbering == [str(i + 1) for i in range(len(body))]:
        return replace(layout, header=["", *layout.header[:-1]])  # R's row names
    raise TfannError(
        f"{name}, line {layout.first_line}: found {len(layout.header)} cells under a header of "
        f"{named}. Name every column, quote cells that hold the separator (such as numbers "
        "with a decimal comma), or set `separator` or `header`."
    )


def _read_line(stream: IO[str], name: str) -> str:
    line = stream.readline(limits.LINE_CHARACTERS + 1)
    if len(line) > limits.LINE_CHARACTERS:
        raise TfannError(
            f"{name} has a line past the limit of {limits.LINE_CHARACTERS:,} characters. "
            "Check that it is a table, with one row to a line."
        )
    return line


def _regular_block(text: str, lines: int, separator: str, layout: Layout) -> list[pa.Array] | None:
    """Columns by Arrow's fast reader, if every line is one whole row."""
    last_line = text[text.rfind("\n", 0, -1) + 1 :]
    if separator == WHITESPACE or ' "' in text or '" ' in text or last_line.count('"') % 2:
        return None
    names = [str(index) for index in range(min(len(layout.header), layout.shape.width))]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(text.encode()),
            pyarrow.csv.ReadOptions(column_names=names, block_size=2**30, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    if table.num_rows != lines:
        return None
    absent = [pa.repeat("", lines) for _ in layout.header[len(names) :]]  # named, with no cells
    return [column.chunk(0) for column in table.columns] + absent


def _even_out(rows: list[Row], width: int, source: Source) -> None:
    short = []
    for line, cells in rows:
        is_short = len(cells) < width
        if not is_blank(cells[width:]) or (is_short and source.separator == WHITESPACE):
            raise TfannError(
                f"{source.name}, line {line}: found {len(cells)} cells, expected {width}: "
                f"{shown(source.separator.join(cells))}. Give each column one cell, and quote "
                "cells that hold the separator."
            )
        if is_short:
            short.append((line, cells[:]))
        cells[:] = cells[:width] + [""] * (width - len(cells))
    for line, cells in short:
        if len(cells) == 1 and width > 2 and not is_value(cells[0]):
            raise TfannError(
                f"{source.name}, line {line}: {shown(cells[0])} is not a row of the table, which "
                f"has {width} columns. Remove the line."
            )
    if len({len(cells) for _, cells in short}) > 1 or 0 < len(short) < len(rows) / 2:
        note(f"{source.name}, line {short[0][0]}: the row ends early; its last cells are missing.")


def _check_cell_lengths(table: Table) -> None:
    for index, column in enumerate(table.columns):
        if column.nbytes > limits.CELL_CHARACTERS:
            row = int(pc.binary_length(column).to_numpy().argmax())
            if len(table.cell(row, index)) > limits.CELL_CHARACTERS:
                raise TfannError(
                    f"{table.place(row, index)}: the cell is past the limit of "
                    f"{limits.CELL_CHARACTERS:,} characters. Shorten it or remove the column."
                )


def _table_of(rows: list[Row], layout: Layout, source: Source) -> Table:
    """A line with nothing on it is no row, except of a single column."""
    width = len(layout.header)
    rows = [row for row in rows if width == 1 or len(row[1]) > 1 or not is_blank(row[1])]
    rows = [(line, [""] * width if is_blank(cells) else cells) for line, cells in rows]
    _even_out(rows, width, source)
    columns = [pa.array([cells[i] for _, cells in rows], pa.string()) for i in range(width)]
    return Table(layout.header, columns, np.array([line for line, _ in rows], int), source)


def _without_footer(text: str, first: int, layout: Layout, source: Source) -> str:
    """`text` is the end of the file, from its line `first`."""
    start, *tail = text.rstrip(f" \t\n{source.separator}").rsplit("\n", FOOTER_ROWS)
    if any(line.count('"') % 2 for line in tail):  # its lines are not its rows
        return text
    tail_line = first + start.count("\n") + 1
    tail = text[len(start) + 1 :].split("\n", len(tail))[: len(tail)]
    cut = footer_line(list(split(tail, tail_line, source.separator)), layout, source.name)
    return text if cut is None else "\n".join([start, *tail[: cut - tail_line], ""])


def _blocks(stream: TextIO, name: str, options: Files, expected: Expected) -> Iterator[Table]:
    head, source = _head_lines(stream, name, options)
    rows = _uncommented(list(split(head, 1, source.separator)))
    if is_transposed(rows, name, options, expected):
        rows = turned(list(split(chain(head, stream), 1, source.separator, name)))
        layout, source = _laid_out(rows, replace(source, is_transposed=True), options, expected)
        yield _table_of([row for row in rows if row[0] >= layout.first_line], layout, source)
        return
    layout, source = _laid_out(rows, source, options, expected)
    yield _table_of([], layout, source)  # the header, in case no row follows
    line, pending = layout.first_line, "".join(head[layout.first_line - 1 :])
    while text := pending + stream.read(BLOCK) + _read_line(stream, name):
        pending = _read_line(stream, name)
        if not pending:
            text = _without_footer(text, line, layout, source)
        count = text.count("\n") + (0 if text.endswith("\n") else 1)
        if columns := _regular_block(text, count, source.separator, layout):
            table = Table(layout.header, columns, np.arange(line, line + count), source)
        else:
            more: list[str] = []  # the rest of a quoted cell that the block's end cut
            own, ahead, rows = io.StringIO(text), io.StringIO(pending), []
            for row in split(
                chain(own, _kept(chain(ahead, stream), more)), line, source.separator, name
            ):
                rows.append(row)
                if own.tell() == len(text):
                    break
            table, count, pending = _table_of(rows, layout, source), count + len(more), ahead.read()
        _check_cell_lengths(table)
        line += count
        yield table


def _kept(lines: Iterable[str], taken: list[str]) -> Iterator[str]:
    for line in lines:
        taken.append(line)
        yield line


def read_text(path: Path, options: Files, expected: Expected) -> Iterator[Table]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    encoding = options.encoding
    try:
        if encoding is None:
            with opener(path, "rb") as file:
                encoding = detect_encoding(start := file.read(BLOCK))
            if "\0\0" in start.decode(encoding, "ignore").rstrip("\0")[:_SIGNATURE]:
                raise TfannError(
                    f"{path} is not text, and is not named as a workbook or Parquet file is. Give "
                    "such a table or, for a model, the folder that holds model.npz."
                )
            if not encoding.startswith("utf-8"):
                note(f"{path} is read as {encoding}. If names look wrong, set `encoding`.")
        with opener(path, "rt", encoding=encoding) as stream:
            yield from _blocks(stream, str(path), options, expected)
    except UnicodeError as error:
        raise TfannError(
            f"{path} is not {encoding} text throughout ({getattr(error, 'reason', error)}). "
            "Set `encoding` to the one it was saved in, such as cp1252 or gbk, or save it as UTF-8."
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise TfannError(f"{path} is not a whole gzip file ({error}). Copy it again.") from None

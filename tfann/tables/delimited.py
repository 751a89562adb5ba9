"""Text tables, read a block at a time."""

import codecs
import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from statistics import mode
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
from tfann.tables.layout import SAMPLE_ROWS, Layout, Row, find_layout, is_blank, is_value
from tfann.tables.numbers import decimal_marks
from tfann.tables.table import Source, SourceKind, Table
from tfann.text import shown

BLOCK = 4_000_000  # characters
WHITESPACE = " "
_COMMA_NUMBER = re.compile(r"-?\d+(,\d+)?")
_SPACED_CELL = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)')


def _split(
    lines: Iterable[str], first: int, separator: str, name: str | None = None
) -> Iterator[Row]:
    """Rows of cells. With the file's `name`, broken quoting is an error."""
    if separator == WHITESPACE:
        for line, text in enumerate(lines, first):
            quoted = _SPACED_CELL.findall(text) if '"' in text else None
            yield line, [a.replace('""', '"') or b for a, b in quoted] if quoted else text.split()
        return
    # People put spaces between a separator and a quote; the csv module wants none.
    mark = re.escape(separator)
    padded = re.compile(rf'(^|{mark}) *("(?:[^"]|"")*") *(?={mark}|$)')
    lines = (padded.sub(r"\1\2", text) if ' "' in text or '" ' in text else text for text in lines)
    reader = csv.reader(lines, delimiter=separator, strict=name is not None)
    line = first
    try:
        for cells in reader:
            yield line, cells
            line = first + reader.line_num
    except csv.Error as error:
        if name:
            raise TfannError(
                f"{name}, line {line}: a quote is not closed where its cell ends, or the cell is "
                f"past the limit of {limits.CELL_CHARACTERS:,} characters ({error}). Correct it."
            ) from None


def _is_glued(cell: str) -> bool:
    """Several values in one cell, the sign of a wrong separator."""
    parts = re.split(r"[\s,;|]+", cell.strip()[:200])
    values = sum(map(is_value, parts)) if len(parts) > 1 else 0
    return values >= 2 and 2 * values >= len(parts) and not is_value(cell)


def _find_separator(lines: list[str]) -> str:
    name, *cells = [line.strip() for line in lines if line.strip()] or [""]
    is_lone_name = cells and not re.search(r"[,;|\t]", name) and not is_value(name)
    if is_lone_name and any("," in c for c in cells) and all(map(_COMMA_NUMBER.fullmatch, cells)):
        return ";"  # one column, with decimal commas

    def merit(separator: str) -> float:
        rows = [cells for _, cells in _split(lines, 1, separator) if not is_blank(cells)]
        body = [cells[:50] for cells in rows[len(rows) // 2 :][-10:]]
        if not rows or (separator == WHITESPACE and not any(map(is_value, chain(*body)))):
            return -1
        width = mode(len(cells) for cells in rows[len(rows) // 2 :])
        regular = sum(len(cells) == width for cells in rows) / len(rows)
        glued = sum(any(map(_is_glued, cells)) for cells in body) / len(body)
        if width == 1:  # a comma is the harmless guess for a single column
            regular = 0.1 if separator == "," else 0.0
        return regular - 0.5 * glued

    return max(("\t", ";", "|", ",", WHITESPACE), key=merit)


def _read_head(stream: TextIO, name: str, options: Files) -> tuple[list[str], Layout, Source]:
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
    separator = options.separator or (declared[1] if declared else _find_separator(lines))
    rows = list(_split(lines, 1, separator))
    last_width = len(rows[-1][1]) if rows else 0
    for _, cells in rows:  # NumPy and gnuplot put a comment sign before the names
        if cells and cells[0].startswith("# ") and not cells[0].lower().startswith("# of "):
            cells[0] = cells[0][2:]
        elif cells[:1] == ["#"] and len(cells) == last_width + 1:
            del cells[0]
    layout = find_layout(rows, name, options.header, options.missing)
    body = [cells for line, cells in rows if line >= layout.first_line and not is_blank(cells)]
    header = next((cells for line, cells in rows if line == layout.first_line - 1), [])
    if layout.has_header and len(header) < len(layout.header) and body:
        layout = _with_short_header(layout, len(header), body, name)
    marks = decimal_marks(islice(chain(*body), 5000))
    decimal = options.decimal or (marks.pop() if len(marks) == 1 else None)
    source = Source(
        name, SourceKind.TEXT, layout.has_header, separator, decimal, is_bare_utf8=is_bare_utf8
    )
    return lines[layout.first_line - 1 :], layout, source


def _with_short_header(layout: Layout, named: int, body: list[list[str]], name: str) -> Layout:
    if layout.header[named:] != [""] * (len(layout.header) - named) or not named:
        return layout
    if all(is_blank(cells[named:]) for cells in body):
        return layout
    numbering = [cells[0].strip() for cells in body]
    if len(layout.header) == named + 1 and numbering == [str(i + 1) for i in range(len(body))]:
        return Layout(["", *layout.header[:-1]], layout.first_line)  # R's row names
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


def _regular_block(text: str, lines: int, separator: str, width: int) -> list[pa.Array] | None:
    """Columns by Arrow's fast reader, if every line is one whole row."""
    last_line = text[text.rfind("\n", 0, -1) + 1 :]
    if separator == WHITESPACE or ' "' in text or '" ' in text or last_line.count('"') % 2:
        return None
    names = [str(index) for index in range(width)]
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
    return [column.chunk(0) for column in table.columns] if table.num_rows == lines else None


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
    if short and len(short) < len(rows):
        note(f"{source.name}, line {short[0][0]}: the row ends early; its last cells are missing.")


def _tidied(table: Table) -> Table:
    """Without blank rows, and with no overlong cell."""
    blank = np.ones(len(table), bool)
    for index, column in enumerate(table.columns):
        if column.nbytes > limits.CELL_CHARACTERS:
            lengths = pc.binary_length(column).to_numpy()
            if len(table.cell(row := int(lengths.argmax()), index)) > limits.CELL_CHARACTERS:
                raise TfannError(
                    f"{table.place(row, index)}: the cell is past the limit of "
                    f"{limits.CELL_CHARACTERS:,} characters. Shorten it or remove the column."
                )
        if blank.any():
            blank &= pc.binary_length(pc.utf8_trim_whitespace(column)).to_numpy() == 0
    return table.take(np.flatnonzero(~blank)) if blank.any() else table


def _blocks(stream: TextIO, name: str, options: Files) -> Iterator[Table]:
    pending, layout, source = _read_head(stream, name, options)
    line, width = layout.first_line, len(layout.header)
    while text := "".join(pending) + stream.read(BLOCK) + _read_line(stream, name):
        pending = []
        count = text.count("\n") + (not text.endswith("\n"))
        columns = _regular_block(text, count, source.separator, width)
        lines = np.arange(line, line + count)
        if columns is None:
            more: list[str] = []  # the rest of a quoted cell that the block's end cut
            rows = []
            own = io.StringIO(text)
            for row in _split(chain(own, _kept(stream, more)), line, source.separator, name):
                if not is_blank(row[1]):
                    rows.append(row)
                if own.tell() == len(text):
                    break
            _even_out(rows, width, source)
            columns = [pa.array([r[1][i] for r in rows], pa.string()) for i in range(width)]
            lines, count = np.array([row[0] for row in rows], int), count + len(more)
        line += count
        table = _tidied(Table(layout.header, columns, lines, source))
        if width == 1 and (np.diff(table.lines) > 1).any():
            gap = table.lines[np.argmax(np.diff(table.lines) > 1)] + 1
            note(f"{name}, line {gap}: empty rows are skipped. Write NA for a missing value.")
        yield table


def _kept(lines: Iterable[str], taken: list[str]) -> Iterator[str]:
    for line in lines:
        taken.append(line)
        yield line


def read_text(path: Path, options: Files) -> Iterator[Table]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    encoding = options.encoding
    try:
        if encoding is None:
            with opener(path, "rb") as file:
                encoding = detect_encoding(file.read(BLOCK))
            if not encoding.startswith("utf-8"):
                note(f"{path} is read as {encoding}. If names look wrong, set `encoding`.")
        with opener(path, "rt", encoding=encoding) as stream:
            yield from _blocks(stream, str(path), options)
    except UnicodeError as error:
        raise TfannError(
            f"{path} is not {encoding} text throughout ({getattr(error, 'reason', error)}). "
            "Set `encoding` to the one it was saved in, such as cp1252 or gbk, or save it as UTF-8."
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise TfannError(f"{path} is not a whole gzip file ({error}). Copy it again.") from None

"""Spreadsheets: .xlsx, .xls and .ods."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from tfann.config.keys import Files
from tfann.errors import TfannError
from tfann.notes import note
from tfann.tables.layout import SAMPLE_ROWS, find_layout, is_blank
from tfann.tables.numbers import decimal_marks
from tfann.tables.table import Source, SourceKind, Table
from tfann.text import listed, shown


def _text(value: Any) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(value).upper() if isinstance(value, bool) else str(value)


def sheet_names(path: Path) -> list[str] | None:
    """None if the workbook cannot be opened."""
    try:
        with CalamineWorkbook.from_path(path) as book:
            return book.sheet_names
    except CalamineError:
        return None


def _choose_sheet(book: CalamineWorkbook, path: Path, wanted: str | None) -> str:
    names = book.sheet_names
    if wanted is not None:
        choices = {str(number): name for number, name in enumerate(names, 1)}
        choices |= {name.casefold(): name for name in names}
        if wanted.casefold() not in choices:
            raise TfannError(
                f"{path} has no sheet {shown(wanted)}. Set `sheet` to one of "
                f"{listed(map(shown, names), 12)}."
            )
        return choices[wanted.casefold()]
    if len(names) == 1:
        return names[0]
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
    sizes = {sheet.name: sheet.height * sheet.width for sheet in sheets if sheet.height}
    if not sizes:
        return names[0]
    # A cover page or a few notes may come before the table.
    name = next(name for name, size in sizes.items() if 4 * size >= max(sizes.values()))
    if len(sizes) > 1:
        note(f"{path}: reading the sheet {shown(name)} of {len(sizes)}. `sheet` picks another.")
    return name


def read_workbook(path: Path, options: Files) -> Iterator[Table]:
    try:
        with CalamineWorkbook.from_path(path) as book:
            sheet = _choose_sheet(book, path, options.sheet)
            values = book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
    except CalamineError as error:
        raise TfannError(
            f"{path} cannot be read as a workbook ({error}). Save it again without a password; "
            "if it is a text file, give it the extension .csv."
        ) from None
    name = f"{path}, sheet {shown(sheet)}"
    rows = [(line, list(map(_text, cells))) for line, cells in enumerate(values, 1)]
    rows = [row for row in rows if not is_blank(row[1])]
    sample = rows[: SAMPLE_ROWS + (options.header or 0)]
    layout = find_layout(sample, name, options.header, options.missing)
    rows = [row for row in rows if row[0] >= layout.first_line]
    named = layout.header if layout.has_header else [""] * len(layout.header)
    used = [i for i, title in enumerate(named) if title or any(cells[i] for _, cells in rows)]
    typed = [[values[line - 1][i] for line, _ in rows] for i in used]
    texts = (cell for cell in chain(*typed) if isinstance(cell, str))
    decimal = options.decimal or ("," if decimal_marks(islice(texts, 5000)) == {","} else ".")
    if decimal == ",":  # numeric cells have no mark of their own, and follow those typed as text
        for line, cells in rows:
            for i in (i for i in used if isinstance(values[line - 1][i], float)):
                cells[i] = cells[i].replace(".", ",")
    yield Table(
        [layout.header[i] for i in used] if layout.has_header else layout.header[: len(used)],
        [pa.array([cells[i] for _, cells in rows], pa.string()) for i in used],
        np.array([line for line, _ in rows], int),
        Source(
            name, SourceKind.WORKBOOK, layout.has_header, decimal=decimal, sheet_columns=tuple(used)
        ),
        typed,
    )

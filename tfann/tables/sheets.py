"""A workbook's sheet as a spreadsheet program shows it."""

import io
import zipfile
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from tfann.errors import TfannError
from tfann.notes import note
from tfann.tables.sheet_xml import Cell, SheetFacts, ods_facts, xlsx_facts
from tfann.text import listed, shown

_XML_READERS = {".xlsx": xlsx_facts, ".xlsm": xlsx_facts, ".ods": ods_facts}
_COVER_SHARE = 0.25  # of the fullest sheet's cells, below which one is a cover or a few notes
_DAMAGE = (CalamineError, zipfile.BadZipFile, ElementTree.ParseError, KeyError, StopIteration)


@dataclass(frozen=True)
class Sheet:
    name: str
    values: list[list[Any]]  # by row; "" where a cell is empty
    rows: Sequence[int]  # where each of those rows and columns is in the sheet, from 0
    columns: Sequence[int]
    facts: SheetFacts

    @property
    def size(self) -> int:
        return sum(len(cells) - cells.count("") for cells in self.values)


def sheet_names(path: Path) -> list[str] | None:
    """None if the workbook cannot be opened."""
    try:
        with CalamineWorkbook.from_path(path) as book:
            return book.sheet_names
    except CalamineError:
        return None


def _with_part(path: Path, name: str, content: bytes) -> CalamineWorkbook:
    copy = io.BytesIO()
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(copy, "w") as changed:
        for own in archive.namelist():
            changed.writestr(own, content if own == name else archive.read(own))
    copy.seek(0)
    return CalamineWorkbook.from_filelike(copy)


def _spread(sheet: Sheet, first: Cell, last: Cell) -> None:
    """A merged cell's value holds for all that it covers."""
    top, bottom = bisect_left(sheet.rows, first[0]), bisect_right(sheet.rows, last[0])
    left, right = bisect_left(sheet.columns, first[1]), bisect_right(sheet.columns, last[1])
    if top >= len(sheet.values) or left >= right or left >= len(sheet.values[top]):
        return
    cells = sheet.values[top]
    is_title = right - left > 1 and len(cells) - cells.count("") == 1
    if not is_title:
        for covered in sheet.values[top:bottom]:
            covered[left:right] = [cells[left] for _ in covered[left:right]]


def _corrected(values: list[list[Any]], facts: SheetFacts) -> list[list[Any]]:
    """Calamine leaves out a formula with no result, and so perhaps a whole last column."""
    cells = {}
    for (row, column), value in (facts.uncalculated | facts.misread).items():
        row = bisect_left(facts.rows, row) if facts.rows else row
        cells[row, bisect_left(facts.columns, column) if facts.columns else column] = value
    width = max(len(values[0]) if values else 0, *(column + 1 for _, column in cells))
    values = [*values, *([] for _ in range(max(row for row, _ in cells) + 1 - len(values)))]
    values = [own + [""] * (width - len(own)) for own in values]
    for (row, column), value in cells.items():
        values[row][column] = value
    return values


def _load(book: CalamineWorkbook, path: Path, name: str) -> Sheet:
    facts, suffix = SheetFacts(), path.suffix.lower()
    if suffix in _XML_READERS and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            facts = _XML_READERS[suffix](archive, name)
    own = _with_part(path, *facts.packed) if facts.packed else book
    loaded = own.get_sheet_by_name(name, load_merged_cells=suffix != ".ods")
    values: list[list[Any]] = loaded.to_python(skip_empty_area=False, preserve_errors=True)
    if facts.uncalculated or facts.misread:
        values = _corrected(values, facts)
    rows, columns = range(len(values)), range(len(values[0]) if values else 0)
    sheet = Sheet(name, values, facts.rows or rows, facts.columns or columns, facts)
    for first, last in facts.merges if suffix == ".ods" else loaded.merged_cell_ranges or ():
        _spread(sheet, first, last)
    return sheet


def _named(book: CalamineWorkbook, path: Path, wanted: str) -> str:
    choices = {str(number): name for number, name in enumerate(book.sheet_names, 1)}
    choices |= {name.casefold(): name for name in book.sheet_names}
    if wanted.casefold() not in choices:
        raise TfannError(
            f"{path} has no sheet {shown(wanted)}. Set `sheet` to one of "
            f"{listed(map(shown, book.sheet_names), 12)}."
        )
    return choices[wanted.casefold()]


def _likeliest(book: CalamineWorkbook, path: Path) -> Sheet:
    grids = [entry for entry in book.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet]
    visible = (entry.name for entry in grids if entry.visible == SheetVisibleEnum.Visible)
    sheets = [sheet for sheet in (_load(book, path, name) for name in visible) if sheet.values]
    if not sheets:
        hidden = [shown(entry.name) for entry in grids if entry.visible != SheetVisibleEnum.Visible]
        remedy = (
            f"Set `sheet` to read a hidden one: {listed(hidden)}."
            if hidden
            else "Export the table again."
        )
        raise TfannError(f"{path} is empty, as far as it is shown. {remedy}")
    if len(sheets) == 1:
        return sheets[0]
    sizes = [sheet.size for sheet in sheets]
    chosen = next(
        s for s, size in zip(sheets, sizes, strict=True) if size >= _COVER_SHARE * max(sizes)
    )
    note(f"{path}: reading the sheet {shown(chosen.name)} of {len(sheets)}. `sheet` picks another.")
    return chosen


def read_sheet(path: Path, wanted: str | None) -> Sheet:
    """The sheet `wanted`, or else the first visible one that holds a table."""
    try:
        with CalamineWorkbook.from_path(path) as book:
            if wanted is None:
                return _likeliest(book, path)
            return _load(book, path, _named(book, path, wanted))
    except _DAMAGE as error:
        raise TfannError(
            f"{path} cannot be read as a workbook ({error}). Save it again without a password; "
            "if it is a text file, give it the extension .csv."
        ) from None

"""What an .xlsx or .ods file says of a sheet and calamine does not tell, read from its XML."""

import html
import posixpath
import re
import zipfile
from dataclasses import dataclass, field, replace
from datetime import timedelta
from itertools import product
from typing import Any
from xml.etree import ElementTree

from tfann.limits import SHEET_COLUMNS, SHEET_ROWS
from tfann.tables.table import column_letters

Cell = tuple[int, int]  # row and column, from 0
# A grid of more cells than this, most of them absent, is packed before calamine allocates it.
_LARGE_GRID, _BYTES_PER_CELL = 2_000_000, 10
_TAG = rb"<(?:\w+:)?"
_ADDRESS = re.compile(rb"(" + _TAG + rb'c (?:[^>]*? )?r=")([A-Z]+)(\d+)')
_EXTENT = re.compile(_TAG + rb'dimension ref="(?:[A-Z]+\d+:)?([A-Z]+)(\d+)')
_FORMULA = re.compile(
    _TAG
    + rb"c ([^>]*[^/])>\s*"
    + _TAG
    + rb"f\b[^>]*?(?:/>|>([^<]*)</[^>]+>)\s*(?:"
    + _TAG
    + rb"v>([^<]*))?"
)
_SUMMARY = re.compile(r"=[\w.]+\((?:\d+[,;])?\[?\.?([A-Z]+)\d+:\.?\1\d+\]?\)")
_HIDDEN = re.compile(_TAG + rb'(row|col) ([^>]*hidden="(?:1|true)"[^>]*)')
_EMPTY_ODS_ROWS = re.compile(
    rb'(<table:table-row [^>]*number-rows-repeated=")\d{4,}'
    rb'("[^>]*>(?:<table:table-cell[^>]*/>)*</table:table-row>)'
)
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_ODS_VALUE = f"{_OFFICE}value-type"
_ODS_SIGNS = (b"-spanned=", b":formula=", b":visibility=", b":time-value=", b">#", b">Err:")
_ISO_DURATION = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")
_ERROR = re.compile(r"#[^\W\d_][\w/]*[!?]?|Err:\d+")


@dataclass(frozen=True)
class ErrorValue:
    """As calamine's CellError, which cannot be made in Python."""

    value: str


@dataclass(frozen=True)
class SheetFacts:
    uncalculated: dict[Cell, str] = field(default_factory=dict)  # formulas with no result
    hidden_rows: frozenset[int] = frozenset()
    hidden_columns: frozenset[int] = frozenset()
    merges: tuple[tuple[Cell, Cell], ...] = ()  # where calamine has none
    packed: tuple[str, bytes] | None = None  # a part of the file, with its far cells drawn in
    rows: list[int] | None = None  # where each row and column of the packed sheet really is
    columns: list[int] | None = None
    misread: dict[Cell, Any] = field(default_factory=dict)  # what these cells really hold


def _column(letters: bytes) -> int:
    return sum((code - 64) * 26**power for power, code in enumerate(letters[::-1])) - 1


def _attribute(attributes: bytes, name: bytes) -> bytes:
    match = re.search(rb"\b" + name + rb'="([^"]*)"', attributes)
    return match[1] if match else b""


def _stored_name(archive: zipfile.ZipFile, part: str) -> str:
    """Spreadsheet programs overlook the letter case and the kind of slash."""
    names = {name.replace("\\", "/").lower().lstrip("/"): name for name in archive.namelist()}
    return names[posixpath.normpath(part.replace("\\", "/")).lower().lstrip("/")]


def _read(archive: zipfile.ZipFile, part: str) -> bytes:
    return archive.read(_stored_name(archive, part))


def _part_of(archive: zipfile.ZipFile, sheet: str) -> str:
    book = ElementTree.fromstring(_read(archive, "xl/workbook.xml"))
    entry = next(e for e in book.iterfind(".//{*}sheet") if e.get("name") == sheet)
    link = next(value for name, value in entry.items() if name.endswith("}id"))
    links = ElementTree.fromstring(_read(archive, "xl/_rels/workbook.xml.rels"))
    target = next(e.get("Target", "") for e in links if e.get("Id") == link)
    return _stored_name(archive, posixpath.join("xl", target.replace("\\", "/")))


def _without_summaries(formulas: dict[Cell, str]) -> dict[Cell, str]:
    """A formula over its own column is a total, whose value nobody needs."""

    def is_summary(column: int, formula: str) -> bool:
        span = _SUMMARY.fullmatch(formula.replace("$", ""))
        return span is not None and span[1] == column_letters(column)

    return {cell: text for cell, text in formulas.items() if not is_summary(cell[1], text)}


def _uncalculated(xml: bytes, awaits_calculation: bool) -> dict[Cell, str]:
    """Programs that write formulas store no result for them, or a 0 for each."""
    if b"</f>" not in xml and b":f>" not in xml:
        return {}
    found = _FORMULA.findall(xml)
    are_stand_ins = awaits_calculation and all(result in (b"", b"0") for _, _, result in found)
    formulas = {}
    for attributes, formula, result in found:
        if are_stand_ins or (not result and _attribute(attributes, b"t") != b"str"):
            address = re.fullmatch(rb"([A-Z]+)(\d+)", _attribute(attributes, b"r"))
            if address:
                text = html.unescape(formula.decode(errors="replace"))
                formulas[int(address[2]) - 1, _column(address[1])] = f"={text}"
    return _without_summaries(formulas)


def _hidden(xml: bytes) -> tuple[frozenset[int], frozenset[int]]:
    rows, columns = set[int](), set[int]()
    for tag, attributes in (
        _HIDDEN.findall(xml) if b'hidden="1' in xml or b'hidden="t' in xml else ()
    ):
        if tag == b"row":
            rows.add(int(_attribute(attributes, b"r") or 0) - 1)
        else:
            first, last = (int(_attribute(attributes, end)) for end in (b"min", b"max"))
            columns.update(range(first - 1, min(last, SHEET_COLUMNS)))
    return frozenset(rows), frozenset(columns)


def _packed(xml: bytes) -> tuple[bytes, list[int], list[int]]:
    """Each run of absent rows becomes one row, and absent columns go."""
    addresses = _ADDRESS.findall(xml)
    present = {int(number) - 1 for _, _, number in addresses}
    rows = sorted(present | {row + 1 for row in present})
    columns = sorted({0} | {_column(letters) for _, letters, _ in addresses})
    row_places, column_places = (
        {old: new for new, old in enumerate(own)} for own in (rows, columns)
    )

    def moved(match: re.Match[bytes]) -> bytes:
        letters = column_letters(column_places[_column(match[2])])
        return match[1] + f"{letters}{row_places[int(match[3]) - 1] + 1}".encode()

    return _ADDRESS.sub(moved, xml), rows, columns


def xlsx_facts(archive: zipfile.ZipFile, sheet: str) -> SheetFacts:
    part = _part_of(archive, sheet)
    xml = archive.read(part)
    awaits_calculation = b'fullCalcOnLoad="1"' in _read(archive, "xl/workbook.xml")
    facts = SheetFacts(_uncalculated(xml, awaits_calculation), *_hidden(xml))
    extent = _EXTENT.search(xml, 0, 10_000)
    area = (_column(extent[1]) + 1) * int(extent[2]) if extent else 0
    if area <= max(_LARGE_GRID, len(xml) // _BYTES_PER_CELL):
        return facts
    xml, rows, columns = _packed(xml)
    return replace(facts, packed=(part, xml), rows=rows, columns=columns)


def _repeats(element: ElementTree.Element, name: str) -> int:
    return int(element.get(f"{_ODS}number-{name}", 1))


def _misread(cell: ElementTree.Element) -> Any:
    """Calamine takes an error for the 0 that is stored with it, and a long duration for text."""
    if span := _ISO_DURATION.fullmatch(cell.get(f"{_OFFICE}time-value", "")):
        days, hours, minutes, seconds = (float(part or 0) for part in span.groups()[1:])
        length = timedelta(days, seconds, minutes=minutes, hours=hours)
        if span[1] or length.days:
            return -length if span[1] else length
    shown = "".join(text for part in cell.iterfind("{*}p") for text in part.itertext())
    is_typed = cell.get(_ODS_VALUE) == "string" and f"{_ODS}formula" not in cell.attrib
    return ErrorValue(shown) if _ERROR.fullmatch(shown) and not is_typed else None


def ods_facts(archive: zipfile.ZipFile, sheet: str) -> SheetFacts:
    xml, cuts = _EMPTY_ODS_ROWS.subn(rb"\g<1>1000\2", archive.read("content.xml"))
    packed = ("content.xml", xml) if cuts else None
    if not any(sign in xml for sign in _ODS_SIGNS):
        return SheetFacts(packed=packed)
    tables = ElementTree.fromstring(xml).iter(f"{_ODS}table")
    table = next(own for own in tables if own.get(f"{_ODS}name") == sheet)
    hidden = {"rows": set[int](), "columns": set[int]()}
    for kind, places in hidden.items():
        start = 0
        for element in table.iter(f"{_ODS}table-{kind[:-1]}"):
            end = start + _repeats(element, f"{kind}-repeated")
            if element.get(f"{_ODS}visibility", "visible") != "visible":
                places.update(range(start, min(end, SHEET_ROWS)))
            start = end
    merges, formulas, misread, row = [], {}, dict[Cell, Any](), 0
    for cells in table.iter(f"{_ODS}table-row"):
        column = 0
        for cell in cells:
            last = (
                row + _repeats(cell, "rows-spanned") - 1,
                column + _repeats(cell, "columns-spanned") - 1,
            )
            if last != (row, column):
                merges.append(((row, column), last))
            formula = cell.get(f"{_ODS}formula")
            if formula and _ODS_VALUE not in cell.attrib and not len(cell):
                formulas[row, column] = formula.removeprefix("of:")
            columns = range(column, column + _repeats(cell, "columns-repeated"))
            if (value := _misread(cell)) is not None:
                rows = range(row, row + _repeats(cells, "rows-repeated"))
                misread |= dict.fromkeys(product(rows, columns), value)
            column = columns.stop
        row += _repeats(cells, "rows-repeated")
    return SheetFacts(
        _without_summaries(formulas),
        frozenset(hidden["rows"]),
        frozenset(hidden["columns"]),
        tuple(merges),
        packed,
        misread=misread,
    )

"""A workbook of live formulas. Each row holds inputs, outputs and then its own working."""

import io
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xlsxwriter
from python_calamine import CalamineWorkbook

from tfann.errors import TfannError
from tfann.exports import formulas as f
from tfann.exports.interface import Format, Interface
from tfann.exports.programs import NotRun, works
from tfann.exports.steps import Add, Begin, Correct, Decode, Dense, Encode, Screen, Softmax
from tfann.limits import SHEET_COLUMNS
from tfann.model.network import Layer
from tfann.schema.encoding import Column, Kind
from tfann.schema.levels import Lookup
from tfann.schema.operations import PRIMITIVES
from tfann.tables.dates import DAY
from tfann.tables.table import column_letters
from tfann.tables.zones import fixed_offset

_SHEETS = ("Predict", "About", "Constants")
EXCEL = f.Dialect(
    {name: f"{name.upper()}({{}})" for name in ("erf", *PRIMITIVES)}
    | {"floor": "INT({})", "power": "POWER({},{})", "less_equal": "IF({}<={},1,0)"}
    | {"log": "LN({})", "maximum": "MAX({},{})", "minimum": "MIN({},{})"}
    # Numbers, not logicals: Excel's SUMPRODUCT counts TRUE as 0.
    | {"where": "IF({},{},{})", "isnan": 'IF({}="",1,0)', "equal": "IF({}={},1,0)"},
    lambda number: repr(number).upper(),
)
_SERIAL_OF_1970 = {Kind.DATE: 25569, Kind.TIME: 0}
_CELL_FORMATS = {Kind.DATE: "yyyy-mm-dd hh:mm", Kind.TIME: "hh:mm:ss", Kind.CATEGORY: "@"}
_LONGEST_FORMULA = 8000
_ROW = "§"  # stands for the row's number in a formula


def _origin(column: Column) -> float | None:
    """The cell's value at which the model's is 0, if a sheet holds the column in days."""
    if column.kind in _SERIAL_OF_1970:
        return _SERIAL_OF_1970[column.kind] + (fixed_offset(column.zone) or 0) / DAY
    return 0.0 if column.is_duration else None


def _input_text(column: Column) -> str:
    text = (
        ", ".join(column.levels)
        or f"trained on {column.show(column.low)} to {column.show(column.high)}"
    )
    if column.is_duration:
        return f"{column.name}: {text} seconds; type it as h:mm:ss"
    if column.zone not in (None, "UTC"):
        text += f"; type it in {'UTC' if fixed_offset(column.zone) is None else column.zone}"
    return f"{column.name}: {text}"


class _Working:
    """The formulas of one row, from the column `first` on, and the constants that they use."""

    def __init__(self, first: int) -> None:
        self.first = first
        self.cells: list[tuple[str, str]] = []  # title, formula
        self.constants: list[Sequence[Any]] = []

    def add(self, title: str, formula: Any) -> str:
        self.cells.append((title, str(formula)))
        return f"{column_letters(self.first + len(self.cells) - 1)}{_ROW}"

    def constant(self, values: Sequence[Any]) -> str:
        self.constants.append(values)
        row = len(self.constants)
        return f"Constants!$A${row}:${column_letters(len(values) - 1)}${row}"

    def number(self, column: Column, cell: str) -> str:
        """The input as a number, "" if it is missing, or #N/A if it cannot be used."""
        found = cell
        if (origin := _origin(column)) is not None:
            found = f"({cell}-{origin!r})*{DAY:g}"
        elif column.spare_markers:
            unmet = ",".join(f"{cell}={EXCEL(marker)}" for marker in column.spare_markers)
            found = f"IF(OR({unmet}),NA(),{cell})"
        if column.log:
            found = f"IF({cell}>0,{found},NA())"
        absent = ",".join([f'TRIM({cell})=""', *(f"{cell}={EXCEL(m)}" for m in column.markers)])
        return f'IF(OR({absent}),"",IF(ISNUMBER({cell}),{found},NA()))'

    def code(self, lookup: Lookup, cell: str) -> str:
        """The same for a category."""
        blanks = [text for text, code in lookup.exact.items() if np.isnan(code)]
        is_absent = f"SUMPRODUCT(EXACT({self.constant(blanks)},TRIM({cell}))*1)>0"
        found = "NA()"
        for codes, typed in (
            (lookup.lower, f"LOWER(TRIM({cell}))"),
            (lookup.exact, f"TRIM({cell})"),
        ):
            codes = {text: code + 1 for text, code in codes.items() if not np.isnan(code)}
            if codes:
                # EXACT, because MATCH would read * and ? in a level as wildcards.
                texts, numbers = self.constant(list(codes)), self.constant(list(codes.values()))
                number = f"SUMPRODUCT(EXACT({texts},{typed})*{numbers})"
                found = f"IF({number}>0,{number}-1,{found})"
        return f'IF({is_absent},"",{found})'

    def units(self, layer: Layer, inputs: list[str]) -> list[str]:
        cells = []
        for weights, bias in zip(layer.kernel.T.tolist(), layer.bias, strict=True):
            total = EXCEL(f"SUMPRODUCT({_span(inputs)},{self.constant(weights)})") + bias
            cells.append(self.add("unit", f.activation(EXCEL, layer.activation, total)))
        return cells

    def remark(self, columns: Sequence[Column], values: list[str]) -> str:
        lows, highs = (
            self.constant([c.low for c in columns]),
            self.constant([c.high for c in columns]),
        )
        span = _span(values)
        outside = f"SUMPRODUCT(({span}<{lows})+({span}>{highs}))>0"
        return (
            f'IF(COUNT({span})<{len(values)},"an input is missing or unusable",'
            f'IF({outside},"outside the training range",""))'
        )


def _span(cells: list[str]) -> str:
    return f"{cells[0]}:{cells[-1]}"


def _formulas(interface: Interface) -> tuple[list[tuple[str, str]], _Working]:
    """The output cells and the working."""
    schema = interface.schema
    inputs = [f"{column_letters(i)}{_ROW}" for i in range(len(schema.inputs))]
    titles = [*schema.output_names(), *(["predict"] if schema.classes else []), "notes"]
    work = _Working(len(inputs) + len(titles) + 1)
    v: list[str] = []
    x: list[str] = []
    y: list[list[str]] = [[] for _ in range(schema.output_count)]
    for step in interface.steps:
        match step:
            case Screen(columns):
                for column, cell in zip(columns, inputs, strict=True):
                    lookup = interface.lookup(column)
                    value = work.code(lookup, cell) if column.levels else work.number(column, cell)
                    v.append(work.add(f"value {len(v) + 1}", value))
            case Encode():
                for feature in step.schema.features:
                    formula = f.feature_formula(EXCEL, feature, v[feature.input])
                    x.append(work.add(f"feature {len(x) + 1}", formula))
            case Begin():
                h = x
            case Dense(layer):
                h = work.units(layer, h)
            case Add(shares):
                for output in np.flatnonzero(shares):
                    y[output].append(str(EXCEL(h[output]) * shares[output]))
            case Correct(_, features):
                texts = (
                    f.feature_formula(EXCEL, feature, v[feature.input]) for feature in features
                )
                read = [EXCEL(work.add("reading", text)) for text in texts]
                y = [[work.add("formula", step.result(EXCEL, read, EXCEL(f"({'+'.join(y[0])})")))]]
            case Softmax(classes):
                sums = [work.add("sum", "+".join(terms)) for terms in y]
                odds = [work.add("odds", f"EXP({total}-MAX({_span(sums)}))") for total in sums]
                likeliest = f"MATCH(MAX({_span(odds)}),{_span(odds)},0)"
                results = [f"{cell}/SUM({_span(odds)})" for cell in odds]
                results.append(f"INDEX({work.constant(classes)},{likeliest})")
            case Decode(targets):
                sums = [work.add("sum", "+".join(terms)) for terms in y]
                results = [
                    f.decoded_formula(EXCEL, *pair) for pair in zip(targets, sums, strict=True)
                ]
    results.append(work.remark(schema.inputs, v))
    is_empty = f"COUNTA({_span(inputs)})=0"
    return [(t, f'IF({is_empty},"",{r})') for t, r in zip(titles, results, strict=True)], work


def _write_cell(sheet: Any, row: int, column: int, cell: str | float) -> None:
    if isinstance(cell, str):
        sheet.write_string(row, column, cell)
    elif not np.isnan(cell):
        sheet.write_number(row, column, cell)


def _type_inputs(book: Any, sheet: Any, interface: Interface, values: np.ndarray) -> None:
    for index, column in enumerate(interface.schema.inputs):
        shown = "[h]:mm:ss" if column.is_duration else _CELL_FORMATS.get(column.kind, "General")
        style = {"num_format": shown, "bg_color": "#FFF9E5"}
        sheet.set_column(index, index, 17, book.add_format(style))
        sheet.write_string(0, index, column.name, book.add_format({"bold": True}))
        cells = values[:, index]
        if column.levels:
            cells = interface.text_column(index, cells)
        elif (origin := _origin(column)) is not None:
            cells = cells / DAY + origin
        for row, cell in enumerate(cells.tolist(), 1):
            if cell != "":
                _write_cell(sheet, row, index, cell)


def _fill_down(sheet: Any, first: int, cells: list[tuple[str, str]], rows: int, style: Any) -> None:
    for index, (title, formula) in enumerate(cells, first):
        sheet.write_string(0, index, title, style)
        for row in range(1, rows + 1):
            # No stored result, so that every program calculates on opening.
            sheet.write_formula(row, index, formula.replace(_ROW, str(row + 1)), style, "")


def _write(interface: Interface, path: Path, values: np.ndarray) -> None:
    inputs, (outputs, work) = len(interface.schema.inputs), _formulas(interface)
    width = max(work.first + len(work.cells), *map(len, work.constants))
    if width > SHEET_COLUMNS:
        raise TfannError(
            f"The workbook would need {width:,} columns, and a sheet has {SHEET_COLUMNS:,}. "
            "Train on fewer inputs or levels, or export to c, python or onnx."
        )
    if max(len(formula) for _, formula in work.cells) > _LONGEST_FORMULA:
        raise TfannError("The formula is too long for a sheet's cell. Export to c, python or onnx.")
    packed = io.BytesIO()
    with xlsxwriter.Workbook(packed, {"in_memory": True}) as book:
        sheet, about, constants = map(book.add_worksheet, _SHEETS)
        _type_inputs(book, sheet, interface, values)
        sheet.set_column(inputs, inputs + len(outputs) - 1, 20)
        sheet.freeze_panes(1, 0)
        _fill_down(sheet, inputs, outputs, len(values), book.add_format({"bold": True}))
        grey = book.add_format({"font_color": "#888888"})
        _fill_down(sheet, work.first, work.cells, len(values), grey)
        for row, cells in enumerate(work.constants):
            for index, cell in enumerate(cells):
                _write_cell(constants, row, index, cell)
        for row, line in enumerate(description(interface)):
            about.write_string(row, 0, line)
    path.write_bytes(packed.getbuffer())


def description(interface: Interface) -> list[str]:
    return [
        "Type inputs in the shaded columns of the sheet Predict. For more, fill a whole row down.",
        "Type dates and times as usual. An empty cell is filled in; an unusable one gives #N/A.",
        *map(_input_text, interface.schema.inputs),
    ]


def write(interface: Interface, path: Path) -> None:
    if path.suffix.lower() != ".xlsx":
        raise TfannError(f"A workbook's name must end in .xlsx; rename {path.name}.")
    examples = [column.spread(np.array([0.25, 0.5, 0.75])) for column in interface.schema.inputs]
    _write(interface, path, np.column_stack(examples))


def run(interface: Interface, path: Path, values: np.ndarray) -> np.ndarray:
    """The same workbook with the check rows typed in, calculated by LibreOffice."""
    office = shutil.which("soffice") or shutil.which("libreoffice")
    if not office:
        raise NotRun("LibreOffice is not installed")
    typed = path.with_name("tfann-check.xlsx")
    _write(interface, typed, values)
    profile = f"-env:UserInstallation={path.with_name('tfann-office').absolute().as_uri()}"
    command = [office, profile, "--headless", "--convert-to", "ods", typed.name]
    if not works(command, path.parent):
        raise NotRun("LibreOffice does not work")
    if not typed.with_suffix(".ods").exists():
        raise NotRun("LibreOffice is installed without Calc")
    with CalamineWorkbook.from_path(typed.with_suffix(".ods")) as book:
        sheet = book.get_sheet_by_index(0, load_merged_cells=False)
        rows = sheet.to_python(skip_empty_area=False)[1 : len(values) + 1]
    first, count = values.shape[1], interface.schema.output_count
    cells = (cell for row in rows for cell in row[first : first + count])
    return np.array([np.nan if isinstance(cell, str) else cell for cell in cells], float)


FORMAT = Format(write, run, most_weights=10_000, sheets=_SHEETS, describe=description)

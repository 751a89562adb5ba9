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
from tfann.exports.interface import Interface, NotRun, works
from tfann.schema.encoding import Column
from tfann.tables.dates import DAY
from tfann.tables.table import column_letters
from tfann.tables.write import SHEET_COLUMNS

HAS_STRINGS = True
MOST_WEIGHTS = 10_000
SHEETS = ("Predict", "About", "Constants")
EXCEL = f.Dialect(
    {name: f"{name.upper()}({{}})" for name in ("abs", "exp", "sin", "tanh", "erf")}
    | {"log": "LN({})", "maximum": "MAX({},{})", "minimum": "MIN({},{})"}
    # Numbers, not logicals: Excel's SUMPRODUCT counts TRUE as 0.
    | {"where": "IF({},{},{})", "isnan": 'IF({}="",1,0)', "equal": "IF({}={},1,0)"},
    lambda number: repr(number).upper(),
)
_SERIAL_OF_1970 = {"date": 25569, "time": 0}
_ROW = "§"  # stands for the row's number in a formula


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

    def value(self, interface: Interface, column: Column, cell: str) -> str:
        """The input as a number, "" if it is missing, or #N/A if it cannot be used."""
        if not column.levels:
            found = (
                f"({cell}-{_SERIAL_OF_1970[column.kind]})*{DAY:g}"
                if column.kind != "number"
                else cell
            )
            found = f"IF({cell}>0,{found},NA())" if column.log else found
            absent = ",".join([f'TRIM({cell})=""', *(f"{cell}={m!r}" for m in column.markers)])
            return f'IF(OR({absent}),"",IF(ISNUMBER({cell}),{found},NA()))'
        exact, lower = interface.codes(column)
        blanks = [text for text, code in exact.items() if np.isnan(code)]
        is_absent = f"SUMPRODUCT(EXACT({self.constant(blanks)},TRIM({cell}))*1)>0"
        found = "NA()"
        for codes, typed in ((lower, f"LOWER(TRIM({cell}))"), (exact, f"TRIM({cell})")):
            codes = {text: code + 1 for text, code in codes.items() if not np.isnan(code)}
            if codes:
                # EXACT, because MATCH would read * and ? in a level as wildcards.
                texts, numbers = self.constant(list(codes)), self.constant(list(codes.values()))
                number = f"SUMPRODUCT(EXACT({texts},{typed})*{numbers})"
                found = f"IF({number}>0,{number}-1,{found})"
        return f'IF({is_absent},"",{found})'


def _formulas(interface: Interface) -> tuple[list[tuple[str, str]], _Working]:
    """The output cells and the working."""
    schema, network = interface.schema, interface.network
    inputs = [f"{column_letters(i)}{_ROW}" for i in range(len(schema.inputs))]
    work = _Working(len(inputs) + schema.output_count + bool(schema.classes) + 2)
    pairs = zip(schema.inputs, inputs, strict=True)
    values = [
        work.add(f"value {n}", work.value(interface, c, cell))
        for n, (c, cell) in enumerate(pairs, 1)
    ]
    x = [
        work.add(f"feature {n}", f.feature_formula(EXCEL, x, values[x.input]))
        for n, x in enumerate(schema.features, 1)
    ]
    sums: list[list[str]] = [[] for _ in range(schema.output_count)]
    for member, shares in zip(network.members, network.shares, strict=True):
        cells = x
        for depth, layer in enumerate(member.layers, 1):
            span = f"{cells[0]}:{cells[-1]}"
            weighted = (
                EXCEL(f"SUMPRODUCT({span},{work.constant(w)})") for w in layer.kernel.T.tolist()
            )
            summed = (total + bias for total, bias in zip(weighted, layer.bias, strict=True))
            cells = [
                work.add(f"layer {depth}", f.activation(EXCEL, layer.activation, z)) for z in summed
            ]
        for terms, cell, share in zip(sums, cells, shares, strict=True):
            terms += [str(EXCEL(cell) * share)] * bool(share)
    totals = [work.add("sum", "+".join(terms)) for terms in sums]
    if schema.classes:
        odds = [work.add("odds", f"EXP({t}-MAX({totals[0]}:{totals[-1]}))") for t in totals]
        span = f"{odds[0]}:{odds[-1]}"
        results = [f"{cell}/SUM({span})" for cell in odds]
        results.append(f"INDEX({work.constant(schema.classes)},MATCH(MAX({span}),{span},0))")
    else:
        results = [
            f.decoded_formula(EXCEL, t, total)
            for t, total in zip(schema.targets, totals, strict=True)
        ]
    lows, highs = (
        work.constant([getattr(c, end) for c in schema.inputs]) for end in ("low", "high")
    )
    span = f"{values[0]}:{values[-1]}"
    outside = f"SUMPRODUCT(({span}<{lows})+({span}>{highs}))>0"
    results.append(
        f'IF(COUNT({span})<{len(values)},"an input is missing or unusable",'
        f'IF({outside},"outside the training range",""))'
    )
    titles = [*schema.output_names(), *["predict"] * bool(schema.classes), "notes"]
    is_empty = f"COUNTA({inputs[0]}:{inputs[-1]})=0"
    return [(t, f'IF({is_empty},"",{r})') for t, r in zip(titles, results, strict=True)], work


def _write(interface: Interface, path: Path, values: np.ndarray) -> None:
    schema, (outputs, work) = interface.schema, _formulas(interface)
    width = max(work.first + len(work.cells), *map(len, work.constants))
    if width > SHEET_COLUMNS:
        raise TfannError(
            f"The workbook would need {width:,} columns, and a sheet has {SHEET_COLUMNS:,}. "
            "Train on fewer inputs or levels, or export to c, python or onnx."
        )
    options = {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}
    packed = io.BytesIO()
    with xlsxwriter.Workbook(packed, options) as book:
        sheet, about, constants = map(book.add_worksheet, SHEETS)
        bold, grey = book.add_format({"bold": True}), book.add_format({"font_color": "#888888"})
        styles = {"date": "yyyy-mm-dd hh:mm", "time": "hh:mm:ss", "category": "@"}
        for index, column in enumerate(schema.inputs):
            style = book.add_format(
                {"num_format": styles.get(column.kind, "General"), "bg_color": "#FFF9E5"}
            )
            sheet.set_column(index, index, 17, style)
            sheet.write_string(0, index, column.name, bold)
            cells = (
                interface.text_column(index, values[:, index])
                if column.levels
                else values[:, index]
            )
            if column.kind in _SERIAL_OF_1970:
                cells = cells / DAY + _SERIAL_OF_1970[column.kind]
            for row, cell in enumerate(cells.tolist(), 1):
                if cell == cell and cell != "":
                    (sheet.write_string if column.levels else sheet.write_number)(row, index, cell)
        sheet.set_column(len(schema.inputs), work.first - 2, 20)
        sheet.freeze_panes(1, 0)
        for first, formulas, style in (
            (len(schema.inputs), outputs, bold),
            (work.first, work.cells, grey),
        ):
            for index, (title, formula) in enumerate(formulas, first):
                sheet.write_string(0, index, title, style)
                for row in range(1, len(values) + 1):
                    # No stored result, so that every program calculates on opening.
                    sheet.write_formula(row, index, formula.replace(_ROW, str(row + 1)), style, "")
        for row, numbers in enumerate(work.constants):
            for index, cell in enumerate(numbers):
                (constants.write_string if isinstance(cell, str) else constants.write_number)(
                    row, index, cell
                )
        for row, line in enumerate(description(interface)):
            about.write_string(row, 0, line)
    path.write_bytes(packed.getbuffer())


def description(interface: Interface) -> list[str]:
    return [
        "Type inputs in the shaded columns of the sheet Predict. For more, fill a whole row down.",
        "Type dates and times as usual. An empty cell is filled in; an unusable one gives #N/A.",
        *(
            f"{c.name}: {', '.join(c.levels) or f'trained on {c.show(c.low)} to {c.show(c.high)}'}"
            for c in interface.schema.inputs
        ),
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
        rows = book.get_sheet_by_index(0, load_merged_cells=False).to_python(skip_empty_area=False)[
            1 : len(values) + 1
        ]
    first, count = values.shape[1], interface.schema.output_count
    cells = (cell for row in rows for cell in row[first : first + count])
    return np.array([np.nan if isinstance(cell, str) else cell for cell in cells], float)

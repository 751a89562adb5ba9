"""A workbook is what Excel shows."""

import re
import zipfile
from datetime import time, timedelta
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import xlsxwriter
from helpers import QUICK, columns_of, fault, plane, process, program, r2_on, smooth

import tfann
from tfann.tables.sheets import read_sheet

ROWS = [[n % 5 + 0.5, n * 7 % 11, 2 * (n % 5) + n * 7 % 11] for n in range(20)]


def book_of(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def as_ods(name):
    profile = f"-env:UserInstallation={Path('office').absolute().as_uri()}"
    process(program("soffice"), profile, "--headless", "--convert-to", "ods", name)
    return Path(name).with_suffix(".ods")


@pytest.mark.parametrize(
    ("name", "new"),
    [
        ("merged-cells.xlsx", "merged-cells-new.xlsx"),
        ("hidden-first-sheet.xlsx", "process-new.csv"),
    ],
)
def test_public_workbooks(name, new):
    assert r2_on(tfann.train(fault(name), **QUICK), fault(new)) > 0.99


def test_merged_hidden_and_stray_cells_also_in_ods():
    head = [["Trials"], ["batch", "T", None, "p", None, "y", "check"], [None, *["in", "out"] * 2]]
    body = [
        [n // 4 + 0.5 if n % 4 == 0 else None, n, n % 3, n % 7, n % 5, n * n % 13, n]
        for n in range(20)
    ]
    book = book_of(*head, *body)
    sheet = book.active
    for cells in ("A1:G1", "A2:A3", "B2:C2", "D2:E2", "F2:F3", "G2:G3"):
        sheet.merge_cells(cells)
    for first in range(4, 24, 4):
        sheet.merge_cells(f"A{first}:A{first + 3}")
    sheet.column_dimensions["G"].hidden = True
    sheet["Z1048576"] = " "
    old = book.create_sheet("old", 0)
    old.sheet_state, book.active = "hidden", 1
    for row in [["a", "b", "y"], *ROWS * 5]:
        old.append(row)
    book.save("t.xlsx")
    for path in (Path("t.xlsx"), as_ods("t.xlsx")):
        assert len(read_sheet(path, None).values) < 2000
        model, found = plane(path), columns_of(path)
        assert (model.inputs, model.targets) == (["batch", "T in", "T out", "p in", "p out"], ["y"])
        np.testing.assert_array_equal(found["batch"].values, np.arange(20) // 4 + 0.5)
    assert plane("t.xlsx", sheet="old").inputs == ["a", "b"]


@pytest.mark.parametrize(("cell", "value"), [("XFD1048576", "x"), ("E3", 4.5), ("A900000", "end")])
def test_what_stands_beside_the_table_is_no_part_of_it(cell, value):
    book = book_of(["a", "b", "y"], *ROWS)
    book.active[cell] = value
    book.save("t.xlsx")
    model = plane("t.xlsx")
    assert (model.inputs, model.targets, model.outcome["rows"]) == (["a", "b"], ["y"], 20)


def test_formulas_without_results_are_named():
    book_of(["a", "b", "y"], *([a, b, f"=A{n}*2"] for n, (a, b, _) in enumerate(ROWS, 2))).save(
        "none.xlsx"
    )
    for name, results in (("zeros.xlsx", False), ("done.xlsx", True)):
        with xlsxwriter.Workbook(name) as book:
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, ["a", "b", "y"])
            for n, (a, b, _) in enumerate(ROWS, 1):
                sheet.write_row(n, 0, [a, b])
                sheet.write_formula(n, 2, f"=A{n + 1}*2", None, 2 * a if results else 0)
    for name in ("none.xlsx", "zeros.xlsx"):
        with pytest.raises(tfann.TfannError, match="cell C2: the formula '=A2.2' was never calc"):
            plane(name)
        assert plane(name, ignore="y").targets == ["b"]
    assert plane("done.xlsx").predict({"a": 3, "b": 1}) == pytest.approx(6)


def test_a_target_of_errors_is_not_passed_over():
    book_of(["a", "b", "y"], *([a, b, "#DIV/0!"] for a, b, _ in ROWS)).save("t.xlsx")
    with pytest.raises(tfann.TfannError, match="only errors such as #DIV/0!"):
        plane("t.xlsx")


@pytest.mark.parametrize("style", ["[h]:mm:ss", "h:mm"])
def test_durations_are_seconds_wherever_they_are_typed(style):
    book = book_of(["cure", "y"], *([hours / 24, 3 * hours] for hours in range(2, 60, 3)))
    for cell in book.active["A"][1:]:
        cell.number_format = style
    book.save("t.xlsx")
    model = plane("t.xlsx")
    Path("new.csv").write_text('cure\n30:00:00\n8:30\n"2 days, 1:00:00"\n3600\n')
    np.testing.assert_allclose(model.predict("new.csv"), [90, 25.5, 147, 3])
    assert model.predict({"cure": [timedelta(hours=30)]}) == pytest.approx(90)
    assert model.export("python", "m.py")["largest_difference"] < 1e-9


def test_times_of_day_stay_times():
    book_of(["at", "y"], *([time(n), n] for n in range(20))).save("t.xlsx")
    assert columns_of("t.xlsx")["at"].column.kind == "time"


def test_predict_keeps_an_empty_row_of_a_sheet_and_an_empty_first_column():
    book_of(["a", "b", "y"], *ROWS).save("t.xlsx")
    model = plane("t.xlsx")
    book_of(["a", "b"], [1.5, 1], [], [2.5, 1]).save("gap.xlsx")
    np.testing.assert_allclose(model.predict("gap.xlsx"), [3, np.nan, 5])
    book_of([None, 1, 50], [None, 2, 60]).save("bare.xlsx")
    with pytest.raises(tfann.TfannError, match="Give the columns names"):
        model.predict("bare.xlsx")


def test_a_transposed_sheet():
    book_of(*zip(["a", "b", "y"], *ROWS, strict=True)).save("t.xlsx")
    with pytest.raises(tfann.TfannError, match="transpose: true"):
        plane("t.xlsx")
    np.testing.assert_allclose(
        plane("t.xlsx", transpose=True).predict("t.xlsx"), np.array(ROWS)[:, 2]
    )


@pytest.mark.parametrize("labels", [False, True])
def test_a_total_that_was_never_calculated_is_only_left_out(labels):
    frame = smooth(30)
    frame = frame.assign(a=["left", "right"] * 15) if labels else frame
    book = openpyxl.Workbook()
    for row in [list(frame), *frame.to_numpy().tolist(), ["Total", None, None, "=SUM(D2:D31)"]]:
        book.active.append(row)
    book.save("t.xlsx")
    np.testing.assert_allclose(plane("t.xlsx").predict(frame), plane(frame).predict(frame))


def test_a_target_shown_as_minutes_and_seconds():
    book = openpyxl.Workbook()
    book.active.append(["a", "lap"])
    for n in range(20):
        book.active.append([n % 7, (60 + n / 2) / 86400])
        book.active.cell(n + 2, 2).number_format = "mm:ss.0"
    book.save("t.xlsx")
    with pytest.raises(tfann.TfannError, match="durations only if --target names it"):
        plane("t.xlsx")
    lap = columns_of("t.xlsx", target="lap")["lap"]
    assert lap.column.is_duration and np.allclose(lap.values, 60 + np.arange(20) / 2)


def repacked(path, rename=str, edit=lambda content: content):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(rename(name), edit(content))


@pytest.mark.parametrize(
    "rename", [lambda name: name.replace("sheet1", "Sheet1"), lambda name: name.replace("/", "\\")]
)
def test_parts_may_be_named_loosely(rename):
    book_of(["a", "b", "y"], *ROWS).save("t.xlsx")
    repacked("t.xlsx", rename)
    assert columns_of("t.xlsx")["y"].values.tolist() == [row[2] for row in ROWS]


@pytest.mark.parametrize("hours", [[8, 36, 50.5], [24, 36, 50.5]])
@pytest.mark.parametrize("is_1904", [False, True])
def test_hours_past_a_day_are_durations_in_either_date_system(hours, is_1904):
    with xlsxwriter.Workbook("t.xlsx", {"date_1904": is_1904}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["t", "y"])
        sheet.write_column(1, 0, np.divide(hours, 24), book.add_format({"num_format": "h:mm"}))
        sheet.write_column(1, 1, [1, 2, 4])
    assert columns_of("t.xlsx")["t"].values.tolist() == [3600 * own for own in hours]


def test_long_durations_and_errors_in_ods():
    hours = [8, 36, -2, 100.5]
    book_of(["t", "q", "y"], *([timedelta(hours=h), 7, h] for h in hours)).save("t.xlsx")
    path = as_ods("t.xlsx")
    error = rb'office:value="0"\1<text:p>#DIV/0!'
    repacked(
        path, edit=lambda xml: re.sub(rb'office:value="7"([^>]*>)<text:p>7', error, xml, count=1)
    )
    columns = columns_of(path)
    assert columns["t"].values.tolist() == [3600 * own for own in hours]
    np.testing.assert_array_equal(columns["q"].values, [np.nan, 7, 7, 7])

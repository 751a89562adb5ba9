"""`predict` hands the user's cells back as what they were."""

import codecs
import io
from contextlib import redirect_stdout
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import QUICK, smooth, table

import tfann

FRESH = smooth(seed=1)


def test_output_keeps_the_dialect_and_overwrites_nothing(saved, cli):
    text = "a;b;c;predict\n1,5;1;0,25;old\n"
    Path("p.csv").write_text(text)
    assert "overwrite" in cli("predict", "p.csv", "--model", saved, "--output", "p.csv", code=2).err
    header, row = cli("predict", "p.csv", "--model", saved).out.splitlines()
    assert header == "a;b;c;predict;predict_2" and row.startswith("1,5;1;0,25;old;0,")
    assert Path("p.csv").read_text() == text


def test_users_text_stays_text(saved, cli):
    frame = FRESH[:3].assign(**{"=name": ["=1+1", "@cmd", "0007"], "signed": ["-5", "-x", "+1"]})
    frame.to_parquet("p.parquet")
    found = table(cli("predict", "p.parquet", "--model", saved).out)
    assert found["'=name"].tolist() == ["'=1+1", "'@cmd", "0007"] and found.signed.tolist() == [
        "-5",
        "'-x",
        "+1",
    ]
    frame.to_csv("p.csv", index=False)
    for name in ("out.xlsx", "out.parquet"):
        cli("predict", "p.csv", "--model", saved, "--output", name)
    cells = openpyxl.load_workbook("out.xlsx").active["E"]
    assert [(c.value, c.data_type) for c in cells] == [
        (v, "s") for v in ("=name", "=1+1", "@cmd", "0007")
    ]
    np.testing.assert_allclose(
        pd.read_excel("out.xlsx", engine="openpyxl").predict, pd.read_parquet("out.parquet").predict
    )


ROW = {"a": [1.0], "b": [1.0], "c": [1.0]}
MOMENT = datetime(2024, 7, 1, 9, 30, tzinfo=ZoneInfo("America/Denver"))


def second_row(path):
    return [cell.value for cell in openpyxl.load_workbook(path).active[2]]


def test_large_numbers_stay_numbers_and_long_serial_numbers_keep_their_digits():
    model = tfann.train(smooth().assign(a=lambda f: f.a * 1e16, y=lambda f: f.y * 1e20), **QUICK)
    Path("t.csv").write_text("a,b,c,dose,serial\n1.5E16,1,1,2e+18,1234567890123456\n")
    model.predict_file("t.csv", "out.xlsx")
    predicted = pytest.approx(model.predict("t.csv")[0])
    assert second_row("out.xlsx") == [1.5e16, 1, 1, 2e18, "1234567890123456", predicted]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_excel_can_tell_the_encoding_wherever_it_could_before(saved, encoding):
    Path("t.csv").write_text("a,b,c,température\n1,1,1,élevée\n", encoding)
    tfann.load(saved).predict_file("t.csv", "out.csv")
    mark = b"" if encoding == "utf-8" else codecs.BOM_UTF8
    assert Path("out.csv").read_bytes().startswith(mark + "a,b,c,température".encode())


def test_types_survive_in_parquet_and_as_far_as_a_sheet_has_them(saved):
    own = {"ok": [True], "price": [Decimal("1.10")], "at": [MOMENT], "born": [date(1850, 1, 2)]}
    own |= {"clock": [time(8, 15)], "took": [timedelta(hours=30)]}
    table = pa.table(ROW | own | {"tags": [[1, 2]], "site": pa.array(["x"]).dictionary_encode()})
    pq.write_table(table, "t.parquet")
    for name in ("out.parquet", "out.xlsx"):
        tfann.load(saved).predict_file("t.parquet", name)
    assert pq.read_table("out.parquet").drop_columns("predict").equals(pq.read_table("t.parquet"))
    expected = [True, 1.1, "2024-07-01 09:30:00-06:00", "1850-01-02", time(8, 15)]
    assert second_row("out.xlsx")[3:9] == [*expected, timedelta(hours=30)]


def test_a_sheets_types_survive_in_parquet(saved):
    days = [datetime(2024, 1, 2), datetime(2024, 1, 3, 8)]
    pd.DataFrame({"a": 1, "b": 1, "c": 1, "ok": [True, False], "at": days}).to_excel(
        "t.xlsx", index=False
    )
    tfann.load(saved).predict_file("t.xlsx", "out.parquet")
    found = pq.read_table("out.parquet").to_pydict()
    assert found["ok"] == [True, False] and found["at"] == days


def test_a_stream_that_takes_only_text(saved):
    with redirect_stdout(io.StringIO()) as printed:
        tfann.load(saved).predict_file(ROW, None)
    assert printed.getvalue().startswith("a,b,c,predict\n1,1,1,1.")

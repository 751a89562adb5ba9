"""The header is the line that names the columns, whatever stands around the table."""

import calendar
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, columns_of, fault, plane, r2_on, smooth

import tfann

FRAME = smooth(40).set_axis(["temp", "press", "flow", "y"], axis=1)
NAMES, BODY = FRAME.to_csv(index=False).split("\n", 1)
AROUND = {
    "station": f"TOA5,Rig,CR1000,20417\n{NAMES}\nDeg C,bar,l/min,%\nAvg,Avg,Avg,Smp\n{BODY}",
    "numeric settings": f"Gain,Rate,Offset,Range\n5,10,0,2\n\n{NAMES}\n{BODY}",
    "bare settings": f"1,2,3,4\n5,6,7,8\n{NAMES}\n{BODY}",
    "long preamble": "".join(f"Setting {n},{n}\n" for n in range(150)) + f"{NAMES}\n{BODY}",
    "keys": f"Operator:,Ann,Site:,North\n{NAMES}\n{BODY}",
    "units above": f"K,bar,m/s,kg\n{NAMES}\n{BODY}",
    "statistics": f"{NAMES}\nK,bar,m/s,kg\nMin,0,0,0\nMax,2,2,5\nMean,1,1,1\nSD,1,1,1\n{BODY}",
    "last without cells": f"{NAMES},Comment\nK,bar,m/s,kg\n{BODY}",
    "footer": f"{NAMES}\n{BODY}\nPoints,40\nOperator,Ann\nEnd of data\n",
    "padded footer": f"{NAMES}\n{BODY},,,\nPoints,40,,\nExported by Logger,,,\n,,,\n",
    "closing word": f"{NAMES}\n{BODY}[END]\n",
    "repeated header": f"{NAMES}\n" + BODY.replace("\n", f"\n{NAMES}\n", 1),
}


@pytest.mark.parametrize("form", AROUND)
def test_the_table_is_found(form):
    Path("t.csv").write_text(AROUND[form])
    model, found = plane("t.csv"), columns_of("t.csv")
    assert (model.inputs, model.targets) == (["temp", "press", "flow"], ["y"])
    np.testing.assert_array_equal(np.array([found[name].values for name in FRAME]).T, FRAME)
    np.testing.assert_array_equal(model.predict("t.csv"), model.predict(FRAME))


def test_the_public_logger_file():
    model = tfann.train(fault("logger-four-header-lines.dat"), **QUICK)
    assert model.targets == ["yield_pct"] and {"temp_c", "press_bar", "flow_lpm"} <= {*model.inputs}


def test_two_lines_of_names_are_a_doubt_that_a_model_can_settle():
    Path("t.csv").write_text(f"Oven,Vessel,Pump,Result\n{NAMES}\n{BODY}")
    with pytest.raises(tfann.TfannError, match="`header: 1` or `header: 2`"):
        plane("t.csv")
    assert len(plane("t.csv", header=2).predict("t.csv")) == 40


def test_a_header_with_line_breaks_and_one_of_two_lines():
    Path("t.csv").write_text(f'"Length\n(mm)","Width\n(mm)",flow,y\n{BODY}oops,1,1,1\n1,1,1,1\n')
    found = columns_of("t.csv")
    assert list(found)[:2] == ["Length (mm)", "Width (mm)"] and len(found["y"].values) == 42
    assert "line 44" in found["Length (mm)"].problem
    Path("t.csv").write_text(f"Inlet,,Outlet,\ntemp,flow,temp,flow\n{BODY}")
    assert list(columns_of("t.csv")) == ["Inlet temp", "Inlet flow", "Outlet temp", "Outlet flow"]


@pytest.mark.parametrize("header", [False, True, [f"Run {n}" for n in range(40)]], ids=str)
def test_a_transposed_table_is_refused_until_it_is_declared(header):
    frame = FRAME.assign(temp=FRAME.temp + 300)
    frame.T.to_csv("t.csv", header=header)
    with pytest.raises(tfann.TfannError, match="looks transposed"):
        plane("t.csv")
    model = plane("t.csv", transpose=True)
    np.testing.assert_allclose(model.predict("t.csv"), plane(frame).predict(frame))


def test_the_public_transposed_table():
    with pytest.raises(tfann.TfannError, match="transposed"):
        plane(fault("quantities-in-rows.csv"))
    model = tfann.train(fault("quantities-in-rows.csv"), transpose=True, **QUICK)
    assert r2_on(model, fault("process-new.csv")) > 0.99


def test_a_few_named_spectra_are_not_transposed():
    spectra = np.sin(np.arange(60) / 5) + np.random.default_rng(0).normal(0, 0.05, (4, 60))
    pd.DataFrame(spectra, ["olive", "corn", "palm", "soy"], range(900, 960)).assign(
        y=range(4)
    ).to_csv("t.csv")
    assert len(columns_of("t.csv")) == 62


@pytest.mark.parametrize("line", ["OVER,ERR,OPEN,FAIL", "TEMP,PRESS,FLOW,Y", "\nw,x,z,q"])
@pytest.mark.parametrize("after", [1, 2, 10])
def test_words_among_the_rows_never_cost_those_above(line, after):
    rows = BODY.splitlines()
    Path("t.csv").write_text("\n".join([NAMES, *rows[: after + 2], line, *rows[after + 2 :]]))
    with pytest.raises(tfann.TfannError, match=rf"line {after + 4 + line.count(chr(10))}\b"):
        plane("t.csv")


@pytest.mark.parametrize(
    ("above", "names", "below"),
    [
        ("Operator,Ann\n\n", "Time(s),Temp(°C),RH(%)", ""),
        ("Rig,Alpha\n\n", "T/K,Cp/R,S/R", ""),
        ("Beam test,June,\n", "L,d,F", ""),
        ("Operator,Ann,Lab 3\n", "L,d,F", ""),
        ("", "m,t,V", "kg,mins,gal\n"),
        ("", "Temp_°C,Flow_L/min,Yield_%", "Avg,Avg,Smp\n"),
        ("", "Depth,Salinity,Turbidity", "yd,PSU,NTU\n"),
        ("", "Time,Voltage,Current", "s,V,A\n"),
    ],
)
def test_names_are_told_from_units(above, names, below):
    body = FRAME.iloc[:, :3].to_csv(index=False, header=False)
    Path("t.csv").write_text(f"{above}{names}\n{below}{body}", encoding="utf-8")
    assert list(columns_of("t.csv")) == names.split(",")


@pytest.mark.parametrize(
    "text",
    ["a,b\n1,2\n3,4\n1O,\n", "a,b\n1,2\n3,4\n5 mm,\n", "n,a,b\nbase,tbd,tbd\nx,1,2\ny,3,4\n"],
)
def test_predict_names_a_mistyped_first_or_last_row(text):
    Path("t.csv").write_text(text)
    with pytest.raises(tfann.TfannError, match="expected a number"):
        plane(smooth()[["a", "b", "y"]]).predict("t.csv")


@pytest.mark.parametrize(
    "top", [["unit", *(f"Run {n}" for n in range(12))], ["unit", *calendar.month_abbr[1:]]]
)
def test_a_few_quantities_of_like_size_are_transposed_too(top):
    rows = [[name, "K", *FRAME[name][:12]] for name in FRAME]
    pd.DataFrame(rows, columns=["item", *top]).to_csv("t.csv", index=False)
    with pytest.raises(tfann.TfannError, match="looks transposed"):
        plane("t.csv")


@pytest.mark.parametrize(
    "names",
    [
        "region,2010,2011,2012",
        "region,1990,2005,2008",
        "id,400,450,500",
        ",2020-01,2020-02,2020-03",
    ],
)
def test_a_header_of_a_word_and_then_years_or_steps(names):
    rows = "".join(f"r{n},{a},{b},{c}\n" for n, (a, b, c, _) in enumerate(FRAME.to_numpy()))
    Path("t.csv").write_text(f"Output by region\n\n{names}\n{rows}")
    assert list(columns_of("t.csv"))[1:] == names.split(",")[1:]
    Path("t.csv").write_text(rows)
    assert list(columns_of("t.csv")) == ["0", "1", "2", "3"]


@pytest.mark.parametrize("decimal", [".", ","])
def test_a_labview_file(decimal):
    settings = (
        "LabVIEW Measurement\t\nSeparator\tTab\nOperator\tlab one\n***End_of_Header***\t\n\t\n"
    )
    for name, value in (("Samples", 40), ("Date", "2013/02/19"), ("X0", "0.0E+0"), ("Delta_X", 1)):
        settings += name + f"\t{value}" * 3 + "\t\n"
    head = f"{settings}***End_of_Header***\t\t\t\t\nX_Value\tp\tq\ty\tComment\n"
    Path("t.lvm").write_text((head + BODY.replace(",", "\t")).replace(".", decimal))
    assert columns_of("t.lvm")["y"].values.tolist() == FRAME.y.tolist()

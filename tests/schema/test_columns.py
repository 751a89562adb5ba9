"""Faults that people met in other tools."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, options, r2, smooth, with_alloy

import tfann

FRESH = smooth(seed=1)


def test_counters_in_a_sorted_file_are_left_out_but_time_stays():
    frame = smooth().sort_values("y", ignore_index=True)
    frame.insert(0, "sample_id", frame.index + 100)
    frame.insert(0, "label", [f"run {n}" for n in frame.index])
    frame.to_csv("t.csv")
    model = tfann.train("t.csv", **QUICK)
    assert model.inputs == ["a", "b", "c"] and r2(model.predict(FRESH), FRESH.y) > 0.9
    assert all(
        name in " ".join(model.outcome["notes"]) for name in ("Unnamed: 0", "sample_id", "label")
    )
    assert "time" in tfann.train(smooth().assign(time=range(240)), target="y", **QUICK).inputs


@pytest.mark.parametrize("features", [None, ["a", "b", "c", "pressure"]])
def test_a_constant_input_that_later_changes(features):
    model = tfann.train(smooth().assign(pressure=14.62), target="y", features=features, **QUICK)
    assert r2(model.predict(FRESH.assign(pressure=14.7)), FRESH.y) > 0.9


@pytest.mark.parametrize("levels", [["NA", "None", "KCl"], ["Co", "CO", "Ni"]])
def test_levels_stay_apart_and_cells_come_back_as_typed(cli, levels):
    with_alloy(smooth(), levels).to_csv("t.csv", index=False)
    cli("train", "t.csv", *options(**QUICK))
    rows = [f"0007,1.50000,1,1,{level}" for level in levels]
    Path("p.csv").write_text("\n".join(["code,a,b,c,alloy", *rows]))
    lines = cli("predict", "p.csv").out.splitlines()[1:]
    assert [line.rpartition(",")[0] for line in lines] == rows
    np.testing.assert_allclose(
        np.diff([float(line.rpartition(",")[2]) for line in lines]), 1, atol=0.2
    )


def test_thousands_of_levels_stay_small():
    frame = smooth(9000).assign(part=lambda f: "p" + (f.index % 3000).astype(str))
    model = tfann.train(frame, target="y", hidden_floors_num=0, optimizer="lm", total_step=2)
    assert "part" in model.inputs and len(model.fitted.schema.features) == 503


def test_dates_carry_their_season_and_their_order_to_predict():
    days = pd.date_range("2020-01-01", periods=400, freq="3D")
    frame = pd.DataFrame(
        {"day": days.strftime("%d/%m/%Y"), "y": np.sin(days.day_of_year * 2 * np.pi / 365.25)}
    )
    model = tfann.train(frame, **QUICK)
    np.testing.assert_allclose(
        model.predict({"day": ["01/04/2022", "2022-10-01"]}), [1, -1], atol=0.05
    )


def test_inspect_shows_what_train_would_refuse(cli):
    smooth().astype(object).replace({smooth().b[9]: "broken"}).to_csv("t.csv")
    columns = cli("inspect", "t.csv", "--json").json["columns"]
    assert [c["role"] for c in columns.values()] == ["ignored", "input", "input", "input", "target"]
    assert columns["b"]["kind"] == "number" and "line 11" in columns["b"]["suspect"][0]
    assert "line 11, column 'b': found 'broken'" in cli("train", "t.csv", code=2).err


def test_float32_markers_and_a_sorted_quantity_named_like_a_counter():
    frame = smooth().astype("float32").assign(**{"Reynolds No": np.arange(240) * 150 + 1000})
    frame.loc[::10, "b"] = np.float32(-999.9)
    schema = tfann.train(frame, target="y", **QUICK).fitted.schema
    assert schema.inputs[1].markers == (-999.9,) and schema.inputs[3].name == "Reynolds No"

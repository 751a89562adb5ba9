from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import mixture, plane, smooth, table, with_alloy


@pytest.fixture
def model():
    frame = with_alloy(smooth().eval("y = 2 * a - b"), ["p", ">=q", ">=q"])
    frame = frame.assign(y=2 * frame.a - frame.b + 3 * (frame.alloy == "p"))
    return plane(frame, model_save_path="model/predict_model")


def test_inputs_that_are_not_given_are_typical_and_shown(model, cli):
    ran = cli("predict", "--at", "A=1.5", "--sweep", "b=0:1", "--steps", 3)
    found = table(ran.out)
    assert found.b.tolist() == ["0", "0.5", "1"] and set(found.alloy) == {">=q"}
    assert (
        float(found.c[0]) == pytest.approx(smooth().c.median(), abs=0.02) and "typical" in ran.err
    )
    assert found.predict.astype(float).tolist() == pytest.approx([3, 2.5, 2], abs=1e-5)
    found = cli("predict", "--at", "a=1", "alloy=>=q", "--sweep", "b=0,2", "--json").json
    assert found["inputs"]["b"] == [0, 2]
    assert found["predictions"]["predict"] == pytest.approx([2, 0], abs=1e-5)


def test_sweeps_combine_and_leave_the_configs_output_alone(model, cli):
    Path("p.csv").write_text("mine")
    out = cli("predict", "--sweep", "alloy", "a", "--set", "predict_result_save_path=p.csv").out
    assert len(table(out)) == 22 and Path("p.csv").read_text() == "mine"
    found = model.what_if({"b": 0, "alloy": "p"}, {"a": (0, 1)}, steps=5)
    assert found.predict.tolist() == pytest.approx([3, 3.5, 4, 4.5, 5], abs=1e-5)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--at aloy=p", "Did you mean 'alloy'"),
        ("--at alloy=z", "expected one of"),
        ("--at a", "name=value"),
        ("--at a=1 A=2", "twice"),
        ("--at a=1 --sweep a=0:1", "both set and swept"),
        ("--sweep a=2:1", "backwards"),
        ("--sweep a b c --steps 1000", "fewer steps"),
        ("t.csv --at a=1", "one or the other"),
    ],
)
def test_mistakes(model, cli, arguments, words):
    assert words in cli("predict", *arguments.split(), code=2).err


def test_single_values_spread_over_lists(model):
    found = model.predict({"a": [0, 1], "b": np.float64(1), "c": np.array(1.0), "alloy": "p"})
    assert found == pytest.approx([2, 4], abs=1e-5)
    with pytest.raises(ValueError, match="different lengths"):
        model.predict({"a": [0, 1], "b": [1], "c": 1, "alloy": "p"})


def test_typical_values_keep_a_sum_and_follow_a_ratio():
    found = plane(mixture()).what_if(sweep={"fibre": [10, 40]})
    assert found[["resin", "filler", "fibre", "oil"]].sum(axis=1).tolist() == pytest.approx(
        [100] * 2
    )
    frame = smooth() + 1
    frame.insert(3, "ratio", (frame.a / frame.b).round(4))
    found = plane(frame).what_if(sweep={"a": [1.5, 2.5]})
    assert found.b[0] == found.b[1] and found.ratio.tolist() == pytest.approx(
        found.a / found.b, 1e-3
    )


def test_a_date_is_swept_in_days():
    frame = smooth().assign(a=pd.date_range("2024-01-01", periods=240))
    found = plane(frame).what_if(sweep={"a": "2024-02-01:2024-02-21"}, steps=3)
    assert found.a.tolist() == ["2024-02-01", "2024-02-11", "2024-02-21"]


def test_the_typical_point_of_two_kinds_of_row_is_of_one_kind():
    frame = smooth(400) / 10
    kinds = np.repeat(np.eye(3), [130, 140, 130], axis=0)
    frame[["a", "b", "c"]] += kinds  # so each median is near 0, and no row is
    found = plane(frame).what_if()
    assert sorted(found[["a", "b", "c"]].iloc[0].round()) == [0, 0, 1]


def test_a_sweep_that_is_too_large_is_refused_before_it_is_made(model, cli, monkeypatch):
    monkeypatch.delattr("tfann.explain.what_if._even_steps")
    assert "fewer steps" in cli("predict", "--sweep", "a", "b", "--steps", 4_000_000, code=2).err
    assert "too wide" in cli("predict", "--sweep", "a=-1e308:1e308", code=2).err

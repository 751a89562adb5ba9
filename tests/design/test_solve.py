import numpy as np
import pytest
from helpers import QUICK, smooth

import tfann


def test_solve_on_the_demo(demo, cli):
    tfann.train(
        demo / "train.csv",
        **QUICK | {"every_hidden_floor_num": 8},
        folds=3,
        model_save_path="model/predict_model",
    )
    answers = cli("solve", "--want", "y=20", "--fix", "x2=2", "--bounds", "x3=2:5", "--json").json[
        "answers"
    ]
    assert len({round(answer["inputs"]["x1"], 1) for answer in answers}) == 3
    for answer in answers:
        x1, x2, x3 = answer["inputs"].values()
        assert abs(6 * x1 - 3 * x2 + x3**2 - 20) < 0.3 and x2 == 2 and 2 <= x3 <= 5
        assert answer["intervals"]["y"][0] < 20 < answer["intervals"]["y"][1]
    assert "not reachable" in cli("solve", "--want", "y=500", code=1).out
    assert "Did you mean 'x1'" in cli("solve", "--want", "y=5", "--fix", "x11=1", code=2).err


def test_solve_keeps_inputs_together_unless_the_bounds_are_widened():
    frame = smooth(400).assign(
        b=lambda f: f.a + 0.05 * (f.b - 1), kind=lambda f: np.where(f.c > 1, "hot", "cold")
    )
    model = tfann.train(
        frame.assign(y=3 * frame.a - 2 * frame.b + frame.c),
        target="y",
        hidden_floors_num=0,
        optimizer="lm",
    )
    best = model.solve(maximize="y")["answers"][0]["inputs"]
    assert abs(best["a"] - best["b"]) < 0.15 and best["a"] > 1.7 and best["kind"] == "hot"
    best = model.solve(maximize="y", bounds={"b": (-1, 2)})["answers"][0]["inputs"]
    assert best["b"] == pytest.approx(-1)


def test_solve_with_two_targets_and_a_category():
    frame = smooth(400).assign(kind=["p", "q"] * 200)
    frame = frame.assign(y=frame.a + frame.b, cost=frame.a + 3 * frame.b + (frame.kind == "p"))
    model = tfann.train(frame, target=["y", "cost"], hidden_floors_num=0, optimizer="lm")
    best = model.solve(want={"y": 2}, minimize="cost")["answers"][0]
    assert best["outputs"]["y"] == pytest.approx(2, abs=0.01) and best["inputs"]["kind"] == "q"
    assert best["inputs"]["b"] < 0.5


def test_what_is_nearly_zero_is_printed_as_zero(saved, cli):
    out = cli("solve", "--model", saved, "--want", "y=0", "--answers", 1).out
    assert "e-" not in out and ["y", "(predicted)", "0"] in [
        row.split() for row in out.splitlines()
    ]

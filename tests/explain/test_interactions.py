import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, plane, smooth

import tfann
from tfann.explain.factorial import effects_table

# The filtration rates of Montgomery's Design and Analysis of Experiments, in standard order.
RATES = [45, 71, 48, 65, 68, 60, 80, 65, 43, 100, 45, 104, 75, 86, 70, 96]


def factorial(names, levels=(-1, 1)):
    runs = itertools.product(levels, repeat=len(names))
    return pd.DataFrame([run[::-1] for run in runs], columns=list(names))


def effects(frame):
    fitted = plane(frame).fitted
    values = frame.iloc[:, :-1].apply(
        lambda c: c.astype("category").cat.codes if pd.api.types.is_string_dtype(c) else c
    )
    found = effects_table(fitted.schema, values.to_numpy(float), frame.iloc[:, -1].to_numpy(float))
    return found and {row[0]: row[1:] for row in found.grid[1:]}


def test_the_textbook_effects():
    found = effects(factorial("ABCD").assign(rate=RATES))
    expected = {"A": 21.625, "A × C": -18.125, "A × D": 16.625, "D": 14.625, "C": 9.875}
    assert {name: float(found[name][0]) for name in list(found)[:5]} == expected


def test_a_half_fraction_names_its_aliases():
    full = factorial("ABCD").assign(rate=RATES)
    found = effects(full[full.eval("A * B * C * D == 1")])
    assert found["A × C"][0] == "-18.5" and found["A × C"][-1] == "B × D"


def test_three_levels_a_category_and_a_lost_run():
    frame = factorial("ABC", (10, 20, 30))[1:]
    y = 0.1 * frame.A + ((frame.B - 20) / 10) ** 2 + 5 * (frame.C == 30)
    found = effects(frame.assign(C=frame.C.map({10: "p", 20: "q", 30: "r"}), y=y))
    assert [float(found[name][0]) for name in ("A", "B²", "C (p → r)", "A × B")] == [2, 1, 5, 0]


def test_other_tables_are_no_design():
    assert effects(smooth()) is None
    assert effects(factorial("ABC").assign(C=lambda f: f.A + f.B, y=RATES[:8])) is None


def test_the_report_of_a_factorial_shows_that_an_effect_reverses():
    frame = factorial("ABCD").assign(rate=RATES)
    model = tfann.train(frame, every_hidden_floor_num=4, optimizer="lm")
    model.report("r.html", frame, figures="f")
    page = Path("r.html").read_text("utf-8")
    assert "can reverse with A" in page and "-18.125" in page
    assert page.index("A × C") < page.index("A × D")
    assert pd.read_csv("f/target1-response-input3.csv").setting.tolist() == [-1, 1]
    lines = pd.read_csv("f/target1-interaction-input1-input3.csv")
    assert lines.predicted.tolist() == pytest.approx(frame.groupby(["A", "C"]).rate.mean(), abs=1.5)


def test_pairs_are_ranked_by_their_size_and_all_that_matter_get_curves():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(-1, 1, (500, 9)), columns=list("abcdefghi"))
    frame = frame.eval("y = 3 * a * b + c * d + e + f + g + h")
    model = tfann.train(frame, **QUICK | {"every_hidden_floor_num": 12})
    study = model._study(frame, model.config)
    first, second = study.pairs(0)
    assert (first.inputs, second.inputs) == ((0, 1), (2, 3))
    assert (first.strength, second.strength) == pytest.approx((1, 1 / 3), rel=0.15)
    assert sorted(axes.get_xlabel() for axes in model.plot("responses", frame).axes) == list(
        "abcdefgh"
    )
    assert model.plot("interactions", frame).axes[0].collections  # contours
    with pytest.raises(ValueError, match="No two inputs interact"):
        plane(frame).plot("interactions")


def test_importance_is_the_slope_times_the_spread_of_a_difference():
    frame = smooth(1000).eval("y = 3 * a - b")
    found = plane(frame).importance(frame).y
    assert found.tolist() == pytest.approx(
        np.sqrt(2) * frame.std()[:3] * [3, 1, 0], rel=0.06, abs=1e-5
    )

"""Sheets as labs keep them. Each right answer comes from the formula that made the table."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, fault

import tfann


def true_yield(frame):
    """At most 79: at 50, 5 and 3."""
    u, v, w = (frame.heat - 50) / 30, (frame.press - 3) / 2, frame.flow - 2
    return 65 - 15 * u**2 + 6 * v + 4 * w + 4 * v * w


def sheet(rows=30, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.uniform([20, 1, 1], [80, 5, 3], (rows, 3)).round(2)
    frame = pd.DataFrame(values, columns=["heat", "press", "flow"])
    return frame.assign(y=(true_yield(frame) + rng.normal(0, 0.3, rows)).round(2))


def before_y(frame, **columns):
    return frame.drop(columns="y").assign(**columns, y=frame.y)


def suggested(data, **wish):
    found = tfann.suggest(data, **wish)
    runs = pd.DataFrame([run["inputs"] | run["outputs"] for run in found["runs"]])
    return runs, " ".join(found["notes"])


@pytest.mark.parametrize(
    ("per_decade", "wish"),
    [
        (6, {"minimize": "y"}),
        (12, {"minimize": "y"}),
        (6, {"minimize": "y", "log": "y"}),
        (6, {"maximize": "-2 * y"}),
        (6, {"maximize": "flow - y"}),
        (6, {"require": "y <= 1"}),
    ],
)
def test_a_result_over_decades_is_lowered_and_stays_positive(per_decade, wish):
    frame = sheet()
    runs, _ = suggested(frame.assign(y=10 ** ((75 - frame.y) / per_decade)), target="y", **wish)
    assert (true_yield(runs) > 73).sum() >= 3 and (runs.y > 0).all()


def test_a_result_over_decades_may_reach_zero():
    frame = sheet(40)
    leaks = (10 ** ((70 - frame.y) / 4)).round(0)
    runs, _ = suggested(frame.assign(y=leaks), minimize="y")
    assert (leaks == 0).any() and (true_yield(runs) > 68).sum() >= 3 and (runs.y >= 0).all()


@pytest.mark.parametrize("wish", [{}, {"log": "dose"}, {"bounds": {"dose": (0, 100)}}])
def test_doses_over_decades_may_have_a_control(wish):
    dose = np.tile([0, 0.001, 0.01, 0.1, 1, 10, 100], 3)
    bell = np.exp(-((np.log10(dose + 1e-9) + 1.5) ** 2) / 2)
    frame = pd.DataFrame({"dose": dose, "heat": sheet(21).heat, "y": 20 + 60 * bell})
    assert suggested(frame, maximize="y", **wish)[0].dose.between(0.005, 0.2).sum() >= 2
    assert set(suggested(frame, maximize="y", fix={"dose": 0})[0].dose) == {0}


@pytest.mark.parametrize("wish", [{"require": "heat + load == 200"}, {"fix": {"heat": 100.5}}])
def test_the_first_run_is_good_although_no_past_run_meets_the_goal(wish):
    for seed in range(8):
        values = np.random.default_rng(seed).uniform(50, 150, (15, 2)).round(1)
        frame = pd.DataFrame(values, columns=["heat", "load"]).eval("y = heat + 3 * load")
        bounds = {"heat": (50, 150), "load": (50, 150)}
        runs, _ = suggested(frame, target="y", maximize="y", bounds=bounds, runs=1, **wish)
        assert runs.load[0] > 130


@pytest.mark.parametrize(("mark", "keys"), [("burnt", {"missing": "burnt"}), ("-", {}), (-999, {})])
def test_new_runs_keep_away_from_failed_ones(mark, keys):
    frame = sheet(40).eval("y = y + 15 * ((heat - 50) / 30) ** 2 + 0.4 * heat").round(2)
    frame["y"] = frame.y.astype(object).where(frame.heat < 62, mark)
    frame.to_csv("t.csv", index=False)
    runs, notes = suggested("t.csv", maximize="y", bounds={"heat": (20, 80)}, **keys)
    assert runs.heat.between(50, 66).all() and "as failed" in notes and "under way:" not in notes


def test_a_level_that_always_failed_is_blamed_and_not_its_numbers():
    frame = before_y(sheet(40), resin=["a", "b"] * 20)
    runs, _ = suggested(
        frame.assign(y=frame.y.astype(str).where(frame.resin == "a", "-")), maximize="y"
    )
    assert set(runs.resin) == {"a"} and (true_yield(runs) > 73).all()


def test_a_run_has_failed_although_its_cost_is_known():
    frame = sheet(40).eval("y = y + 15 * ((heat - 50) / 30) ** 2 + 0.4 * heat")
    frame = frame.assign(y=frame.y.astype(str).where(frame.heat < 62, "failed"), cost=frame.flow**2)
    keys = {
        "target": ["y", "cost"],
        "missing": "failed",
        "bounds": {"heat": (20, 80), "flow": (1, 3)},
    }
    assert (suggested(frame, maximize="y", **keys)[0].heat < 66).all()


@pytest.mark.parametrize("factor", [0.1, 0.6])
def test_mistyped_results_are_named_and_left_out(factor):
    frame = sheet(40)
    frame.loc[[frame.y.idxmax(), 3], "y"] *= factor
    frame.to_csv("t.csv", index=False)
    runs, notes = suggested("t.csv", maximize="y")
    assert "line 5, column 'y'" in notes and notes.count("other runs suggest") == 2
    assert (true_yield(runs) > 75).sum() >= 3
    assert "other runs" not in suggested("t.csv", maximize="y", keep_outliers=True, runs=1)[1]


def test_a_result_too_good_to_believe_is_repeated_and_counts_once_it_is_confirmed():
    frame = sheet()
    frame.loc[3, "y"] += 40
    runs, notes = suggested(frame, maximize="y")
    assert runs.iloc[0, :3].tolist() == frame.iloc[3, :3].tolist() and "row 4" in notes
    assert (true_yield(runs[1:]) > 75).all()
    confirmed = pd.concat([frame, frame.iloc[[3]].assign(y=frame.y[3] + 0.2)])
    assert "other runs" not in suggested(confirmed, maximize="y", runs=1)[1]


def with_additive(kinds, nothing=0.0):
    """An additive costs 8, and each percent gives 1.3."""
    frame = sheet(60)
    kind = np.resize(kinds, 60)
    amount = np.random.default_rng(1).uniform(1, 5, 60).round(1)
    frame["y"] += np.where(kind == kinds[0], 0, 1.3 * amount - 8)
    return before_y(frame, kind=kind, amount=np.where(kind == kinds[0], nothing, amount))


@pytest.mark.parametrize("kinds", [["none", "talc", "mica"], [0, 1]])
def test_no_additive_goes_with_none_of_it(kinds):
    frame = with_additive(kinds)
    tfann.train(frame, **QUICK, model_save_path="m")
    model = tfann.load("m")
    answers = [own["inputs"] for own in model.solve(maximize="y", extrapolate=True)["answers"]]
    runs, _ = suggested(frame, maximize="y", bounds={"amount": (0, 5)})
    both = pd.concat([runs, pd.DataFrame(answers)]).query("kind == @kinds[0]")
    assert len(both) > 2 and (both.amount == 0).all()
    forced = model.solve(maximize="y", fix={"kind": kinds[0], "amount": 3})
    assert "always went with amount = 0" in str(forced["notes"])
    assert kinds[0] not in set(suggested(frame, maximize="y", fix={"amount": 3})[0].kind)


def test_an_amount_where_it_was_always_blank_is_pointed_out():
    frame = with_additive(["none", "talc"], np.nan)
    assert "a blank amount" in suggested(frame, maximize="y", fix={"kind": "none"}, runs=1)[1]


def test_a_pair_that_was_never_tried_among_all_the_others_is_not_offered():
    pairs = [pair for pair in product("abc", (1.5, 2.5, 3.5)) if pair != ("c", 3.5)] * 4
    resin, speed = map(np.array, zip(*pairs, strict=True))
    frame = sheet(32)
    frame = before_y(
        frame.assign(y=frame.y + 9 * (resin == "c") + 5 * speed), resin=resin, speed=speed
    )
    answer = tfann.train(frame, **QUICK).solve(maximize="y", extrapolate=True)["answers"][0]
    runs = pd.concat([suggested(frame, maximize="y")[0], pd.DataFrame([answer["inputs"]])])
    assert runs.query("resin == 'c' and speed > 3").empty


def composite():
    axes = 1.68 * np.vstack([np.eye(3), -np.eye(3)])
    coded = np.vstack([list(product((-1, 1), repeat=3)), axes, np.zeros((6, 3))])
    frame = pd.DataFrame([50, 3, 2] + coded * [18, 1.2, 0.6], columns=["heat", "press", "flow"])
    return frame.round(3).assign(y=true_yield(frame)), np.repeat([0, 1, 2], [8, 6, 6])


@pytest.mark.parametrize(
    "books",
    [
        lambda n, kind: {"StdOrder": n[::-1], "RunOrder": n, "PtType": kind - 1, "Blocks": n % 2},
        lambda n, kind: {"Std": n[::-1], "Block": [f"Day {k % 2}" for k in n], "Run": n},
        lambda n, kind: {"Pattern": np.array(["+-+", "0a0", "000"])[kind]},
        lambda n, kind: {"Punktart": np.array(["Ecke", "Stern", "Mitte"])[kind]},
        lambda n, kind: {"centre": (kind == 2).astype(int)},
    ],
)
def test_a_designs_bookkeeping_is_no_input(books):
    frame, kinds = composite()
    frame = before_y(frame, **books(np.arange(1, 21), kinds))
    assert tfann.train(frame, **QUICK).inputs == ["heat", "press", "flow"]
    assert list(suggested(frame, maximize="y", runs=1)[0]) == ["heat", "press", "flow", "y"]


def test_a_name_alone_makes_no_bookkeeping():
    frame = before_y(
        sheet(), block=[1, 2, 3] * 10, pattern=["grid", "line"] * 15, std=sheet(30, 1).flow
    )
    assert tfann.train(frame, **QUICK).inputs == list(frame)[:-1]


@pytest.mark.parametrize(
    "measure", ["y / 100", "exp(y / 20)", "y * flow", "y + 0.3 * sin(99 * heat)"]
)
def test_a_measurement_that_restates_the_result_is_no_setting(measure):
    frame = sheet()
    runs, notes = suggested(before_y(frame, seen=frame.eval(measure)), maximize="y", runs=1)
    assert "seen" not in runs and "measure of the result: 'seen'" in notes


def test_a_setting_that_rules_the_result_stays():
    assert "heat" in suggested(sheet().eval("y = heat + flow"), maximize="y", runs=1)[0]


@pytest.mark.parametrize("values", [{30, 44.5, 75}, "30,44.5,75"])
def test_listed_numbers(values):
    frame, bounds = sheet(), {"heat": values}
    assert set(suggested(frame, maximize="y", bounds=bounds)[0].heat) <= {30, 44.5, 75}
    model = tfann.train(frame, **QUICK)
    assert model.solve(maximize="y", bounds=bounds)["answers"][0]["inputs"]["heat"] == 44.5
    assert (
        45
        < model.solve(maximize="y", bounds={"heat": (30, 75)})["answers"][0]["inputs"]["heat"]
        < 55
    )


@pytest.mark.parametrize(
    ("name", "options", "is_right"),
    [
        ("failed-runs", ["--set", "missing=failed", "--bounds", "temp_c=20:80"], "temp_c < 66"),
        ("additive-or-none", [], "(additive != 'none' or additive_pct == 0) and yield_pct < 80"),
        ("design-sheet-point-types", [], "yield_pct < 83"),
        ("trials-with-a-typo", [], "yield_pct > 75"),
    ],
)
def test_the_public_sheets(cli, name, options, is_right):
    found = cli("suggest", fault(f"{name}.csv"), "--maximize", "yield_pct", *options, "--json").json
    assert (
        pd.DataFrame([run["inputs"] | run["outputs"] for run in found["runs"]]).eval(is_right).all()
    )

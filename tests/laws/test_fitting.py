"""A formula's parameters, their errors and its intervals, against SciPy and closed forms."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import DATA, needs_public_data, options, process, rmse, smooth, with_alloy
from scipy import stats
from scipy.optimize import curve_fit

import tfann
from tfann.sklearn import Regressor

ARRHENIUS = "A * exp(Ea / (8.314 * (T + 273.15)))"


def life(heat, factor=1e-9, energy=7.8e4):
    return factor * np.exp(energy / (8.314 * (heat + 273.15)))


def life_test(seed=0):
    heat = np.repeat([50.0, 60, 70, 80, 90], 4)
    return pd.DataFrame(
        {"T": heat, "hours": life(heat) * np.random.default_rng(seed).lognormal(0, 0.1, 20)}
    )


def column(model, key):
    return np.array([entry[key] for entry in model.outcome["parameters"].values()])


@pytest.mark.parametrize("is_weighted", [False, True])
def test_parameters_and_errors_are_curve_fits_with_no_start(is_weighted):
    frame = life_test().assign(w=np.tile([1, 4], 10) if is_weighted else 1)
    model = tfann.train(frame, formula=ARRHENIUS, target="hours", weight="w")
    values, covariance = curve_fit(life, frame["T"], frame.hours, [1e-9, 7.8e4], frame.w**-0.5)
    errors = np.sqrt(covariance.diagonal())
    np.testing.assert_allclose(column(model, "value"), values, rtol=1e-3)
    np.testing.assert_allclose(column(model, "standard_error"), errors, rtol=1e-3)
    np.testing.assert_allclose(
        column(model, "high"), values + stats.t.ppf(0.975, 18) * errors, rtol=1e-3
    )


def test_under_log_a_law_has_the_textbook_interval_far_from_the_data(caplog):
    frame = life_test()
    tfann.train(frame, formula=ARRHENIUS, log="hours").save("m")
    x, new = 1 / (frame["T"] + 273.15), 1 / (np.array([70, 25, -20]) + 273.15)
    line = stats.linregress(x, np.log(frame.hours))
    scatter = line.stderr * np.sqrt(20 * x.var(ddof=0))
    half = stats.t.ppf(0.95, 18) * np.hypot(
        scatter * np.sqrt(1 + 1 / 20), line.stderr * (new - x.mean())
    )
    expected = np.exp(line.intercept + line.slope * new + np.outer([0, -1, 1], half)).T
    np.testing.assert_allclose(
        tfann.load("m").predict({"T": [70, 25, -20]}, 0.9), expected, rtol=1e-4
    )
    assert "outside the training range" in caplog.text


@needs_public_data
@pytest.mark.parametrize("name", ["mgh10", "lanczos2", "eckerle4", "boxbod", "thurber"])
def test_nist_problems_from_their_far_start(name):
    known = json.loads((DATA / "nist-formulas" / "certified.json").read_text())[name]
    table = DATA / "nist-formulas" / f"{name}.csv"
    found = tfann.train(table, formula=known["formula"], parameters=known["far_start"]).outcome
    for key, certified in (("value", "parameters"), ("standard_error", "standard_errors")):
        values = {name: entry[key] for name, entry in found["parameters"].items()}
        assert values == pytest.approx(known[certified], rel=1e-4)


def test_a_quadratic_with_a_category_is_ordinary_least_squares_and_no_law():
    frame = with_alloy(smooth(60), ["p", "q", "r"]).assign(c=lambda f: (f.c > 1) * 5.0)
    model = tfann.train(frame, formula="Quadratic")
    a, b, c = frame[[*"abc"]].to_numpy().T
    terms = {"intercept": a**0, "a": a, "b": b, "c": c, "alloy=q": frame.alloy == "q"}
    terms |= {
        "alloy=r": frame.alloy == "r",
        "a^2": a * a,
        "a*b": a * b,
        "a*c": a * c,
        "b^2": b * b,
        "b*c": b * c,
    }
    assert list(model.outcome["parameters"]) == list(terms)
    expected = np.linalg.lstsq(np.column_stack(list(terms.values())), frame.y)[0]
    np.testing.assert_allclose(column(model, "value"), expected, atol=1e-10)
    model.save("m")
    far = tfann.load("m").predict(frame[:2].assign(a=[1, 9]), interval=0.9)
    assert far.predict.notna().all() and far.predict_low.isna().tolist() == [False, True]


def test_a_bound_holds_and_is_named():
    frame = pd.DataFrame({"x": np.arange(1.0, 11), "y": np.arange(1.0, 11) ** 2})
    model = tfann.train(frame, formula="c * x^n", parameters={"n": [0, 1.5]})
    power = frame.x**1.5
    np.testing.assert_allclose(
        column(model, "value"), [power @ frame.y / (power @ power), 1.5], rtol=1e-6
    )
    assert "A bound holds 'n'" in model.outcome["findings"][0]


def test_parameters_that_cannot_be_told_apart_get_no_errors():
    outcome = tfann.train(smooth(), formula="p * q * a + r").outcome
    assert "'p', 'q', which cannot be told apart" in outcome["findings"][0]
    assert [entry["low"] is None for entry in outcome["parameters"].values()] == [True, True, False]


def test_repeats_show_whether_the_formula_misses_more_than_their_scatter():
    frame = life_test(seed=1)
    [right] = tfann.train(frame, formula=ARRHENIUS, log="hours").outcome["findings"]
    [wrong] = tfann.train(frame, formula="linear").outcome["findings"]
    pure = ((frame.hours - frame.groupby("T").hours.transform("mean")) ** 2).sum()
    total = np.polyfit(frame["T"], frame.hours, 1, full=True)[1][0]
    assert "no more than" in right and wrong.startswith("Lack of fit")
    assert f"F = {((total - pure) / 3) / (pure / 15):.3g} on 3 and 15" in wrong


def test_names_match_exactly_and_only_the_named_columns_are_needed(caplog):
    frame = smooth().rename(columns={"b": "Temp"})
    model = tfann.train(frame, formula="k * a + temp")
    assert model.inputs == ["a"] and list(model.outcome["parameters"]) == ["k", "temp"]
    assert "If you meant 'Temp'" in caplog.text


def test_where_it_has_no_value_the_prediction_is_blank_and_the_rest_is_explained():
    frame = smooth().query("a >= b").assign(y=lambda f: 3 * np.sqrt(f.a - f.b))
    model = tfann.train(frame, formula="k * sqrt(a - b)")
    found = model.predict({"a": [2, 1, 0.5], "b": 1}, interval=0.9)
    np.testing.assert_allclose(found.predict, [3, 0, np.nan], atol=1e-9)
    parts = model.explain(frame[:3])
    np.testing.assert_allclose(parts.drop(columns="predict").sum(axis=1), frame.y[:3])
    assert model.solve(want={"y": 1.5})["answers"][0]["outputs"]["y"] == pytest.approx(
        1.5, abs=1e-4
    )


def humid(rows, seed, ends=(50, 90)):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"T": rng.uniform(*ends, rows), "damp": rng.random(rows)})
    return frame.assign(hours=life(frame["T"]) * (1 - 0.3 * frame.damp**2))


def test_a_correction_learns_what_is_left_out_and_lets_the_formula_lead_outside():
    known = humid(70, 0)
    known["hours"] += np.random.default_rng(0).normal(0, 10, 70)
    model = tfann.train(known, formula=ARRHENIUS, correction="auto")
    alone, inside, cold = (
        tfann.train(known, formula=ARRHENIUS),
        humid(500, 1),
        humid(500, 2, (25, 40)),
    )
    assert rmse(model.predict(inside), inside.hours) < 0.2 * rmse(
        alone.predict(inside), inside.hours
    )
    assert np.abs(model.predict(cold) / cold.hours - 1).max() < 0.15
    assert "A correction carries" in model.outcome["findings"][0]
    wet, soaked = model.predict({"T": 70, "damp": [1, 50]})
    assert soaked == pytest.approx(wet) and model.predict(cold, 0.9).predict_low.isna().all()


def test_a_correction_that_does_not_help_is_dropped_with_its_inputs():
    frame = life_test().assign(rack=np.random.default_rng(1).random(20))
    model = tfann.train(frame, formula=ARRHENIUS, target="hours", log="hours", correction="auto")
    assert model.inputs == ["T"] and "none is kept" in model.outcome["findings"][0]
    assert model.predict({"T": 25}, 0.9).notna().all(axis=None)


def test_the_commands_show_the_parameters_and_need_no_tensorflow():
    life_test().to_csv("t.csv", index=False)
    script = f"""
import sys
from tfann.cli.main import run
assert run(["train", "t.csv", "--formula", {ARRHENIUS!r}, "--model", "m"]) == 0
assert run(["train", "t.csv", "--config", "m/config.yaml", "--model", "again"]) == 0
for command in ("inspect", "report t.csv", "validate t.csv"):
    assert run([*command.split(), "--model", "m"]) == 0
assert not {{"tensorflow", "keras"}} & set(sys.modules)
"""
    assert process(sys.executable, "-c", script).out.count("standard error") == 3
    with open("report.html", encoding="utf-8") as page:
        assert "<td>Ea</td>" in page.read()


def test_the_estimator_takes_a_formula():
    frame = life_test()
    fitted = Regressor(formula=ARRHENIUS).fit(frame[["T"]], life(frame["T"]))
    assert fitted.predict(pd.DataFrame({"T": [25]}))[0] == pytest.approx(life(25), rel=1e-6)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"formula": "k * y"}, "which is the target"),
        ({"formula": "y = k * a"}, "right side"),
        ({"formula": "k * A"}, "names no column"),
        ({"formula": "2 * a"}, "0 parameters"),
        ({"formula": "k * a +"}, "where a name or a number"),
        ({"formula": "k * log(a - a)"}, "has no value"),
        ({"formula": "k * a", "parameters": "{K: 1}"}, "names 'K'"),
        ({"formula": "k * a", "parameters": "{k: [2, 1]}"}, "[low, high]"),
        ({"formula": "k * a", "ignore": "a"}, "Keep it in one"),
        ({"formula": "k * a", "log": "a"}, "log() in the formula"),
        ({"formula": "k * a", "target": "[y, b]"}, "gives one"),
        ({"formula": "k * a", "activation": "relu"}, "activation does not apply"),
        ({"formula": "k * a", "increasing": "a"}, "increasing does not apply"),
        ({"formula": "linear", "parameters": "{a: 1}"}, "parameters does not apply"),
        ({"correction": "auto"}, "needs a `formula`"),
    ],
)
def test_what_cannot_be_fitted_is_refused_by_name(cli, settings, words):
    smooth(30).to_csv("t.csv", index=False)
    assert words in cli("train", "t.csv", *options(**settings), code=2).err


def test_a_saved_formula_is_parsed_again_and_never_run():
    from pathlib import Path

    from tfann.store.archive import json_array, read_arrays, write_arrays

    tfann.train(life_test(), formula=ARRHENIUS).save("m")
    arrays = read_arrays(Path("m/model.npz"))
    header = json.loads(arrays["header"].tobytes())
    header["formula"]["text"] = "A * T + open('x', 'w')"
    write_arrays(Path("m/model.npz"), arrays | {"header": json_array(header)})
    with pytest.raises(tfann.TfannError, match="damaged"):
        tfann.load("m")

"""Whether a model still holds. The changes are put into the rows by the tests."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, options, plane

import tfann
from tfann.notes import muted


def source(rows, seed=0, noise=1.0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.uniform(0, 10, (rows, 2)).round(3), columns=["a", "b"])
    return frame.assign(y=50 + 3 * frame.a - frame.b + rng.normal(0, noise, rows))


def logged(rows, seed):
    return source(rows, seed).assign(day=pd.date_range("2025-01-01", periods=rows).astype(str))


@pytest.fixture(scope="module")
def model():
    return plane(source(300), folds=5)


def test_a_few_or_alike_rows_do_not_decide_the_grade(model):
    repeats = pd.DataFrame({"a": 5.0, "b": 5.0, "y": [60.3, 60.35, 60.25]})
    one_grade = source(29, 1).eval("y = y - 3 * (a - 5) + (b - 5)").assign(a=5.0, b=5.0)
    for rows in (repeats, one_grade):
        found = model.validate(rows)
        assert found["targets"]["y"]["r2"] < 0.05 and found["holds"]
        assert "still holds, and predicts y very well" in found["verdict"]["y"]
        assert f"the {len(rows)} rows" in found["verdict"]["y"]


def test_two_lucky_rows_do_not_save_a_useless_model(tmp_path):
    frame = source(100).assign(y=source(100, 1).y)
    lucky = pd.DataFrame({"a": [0.5, 9.5], "b": [9.5, 0.5]})
    lucky["y"] = plane(frame).predict(lucky)
    assert "no better than a guess" in plane(frame, folds=5).validate(lucky)["verdict"]["y"]
    lucky.to_csv("v.csv", index=False)
    assert "not known" in plane(frame, validate_data_path="v.csv").outcome["verdict"]["y"]


def test_a_batch_of_one_class():
    def labelled(rows, seed):
        return source(rows, seed, 3).eval("y = y > 60")

    model = tfann.train(labelled(400, 0), task="classification", hidden_floors_num=0, folds=3)
    batch = labelled(200, 1).query("y")
    assert "guess," not in model.validate(batch)["verdict"]["y"] and model.validate(batch)["holds"]
    assert "labels are wrong" in model.validate(batch.assign(y=False))["verdict"]["y"]


def test_alarms_are_rare_by_chance_and_sure_for_half_an_error(model):
    with muted():
        alarms = [not model.validate(logged(100, seed))["holds"] for seed in range(1, 201)]
        shifted = (source(100, seed).eval(f"y = y + {seed % 2 - 0.5}") for seed in range(1, 101))
        found = [not model.validate(rows)["holds"] for rows in shifted]
    assert np.mean(alarms) <= 0.05 and np.mean(found) >= 0.9


def test_a_change_is_named_and_is_a_warning(model):
    low = model.validate(source(100, 1).eval("y = y + 1.2"))
    assert "too low" in low["verdict"]["y"] and "WARNING" in low["notes"][0]
    assert "since" not in model.validate(logged(100, 1).eval("y = y + 0.5"))["verdict"]["y"]
    assert "the error is" in model.validate(source(100, 1, noise=2))["verdict"]["y"]
    without_folds = plane(source(300)).validate(source(100, 1, noise=15))
    assert "no better than a guess" in without_folds["verdict"]["y"] and not without_folds["holds"]


@pytest.mark.parametrize("time", ["day", "hours"])
def test_a_step_is_dated_by_a_column_that_is_no_input(cli, model, time):
    rows = logged(365, 1).rename(columns={"day": time})
    rows.loc[350:, "y"] += 4
    named = []
    if time == "hours":
        rows["hours"], named = range(365), ["--time", "hours"]
    rows.sample(frac=1, random_state=0).to_csv("v.csv", index=False)
    model.save("m")
    since = f"since {time} {rows[time][350]} (15 rows)"
    assert since in cli("validate", "v.csv", "--model", "m", *named).out.splitlines()[-1]
    cli("report", "v.csv", "--model", "m", "--figures", "f", *named)
    with open("report.html", encoding="utf-8") as report:
        page = report.read()
    assert f'"verdict bad">The model no longer holds for y: {since}' in page
    assert "in 90% interval" in page and "<th>bias</th>" in page
    drawn = pd.read_csv("f/target1-residuals-in-time.csv").sort_values("time")
    assert drawn.residual[-15:].mean() == pytest.approx(-4, abs=0.8)


def test_requirements_on_scores_set_the_exit_code(cli, model):
    model.save("m")
    source(100, 1).to_csv("v.csv", index=False)
    command = ["validate", "v.csv", "--model", "m", "--require"]
    assert "Met: rmse <= 3" in cli(*command, "rmse <= 3", "--require", "0.8 < coverage <= 1").out
    failed = cli(*command, "abs(y.bias) + RMSE < 0.5", "--json", code=1).json
    assert not failed["met"] and failed["requirements"][0]["values"]["rmse"] > 0.5
    assert "NOT MET" in cli(*command, "r2 > 1", "--model", "m", code=1).out
    assert "Did you mean 'rmse'" in cli(*command, "rms < 3", "--json", code=2).json["error"]
    assert "error" in json.loads(cli("validate", "--json", "--nonsense", code=2).out)


def test_a_tolerance_is_what_the_verdict_speaks_of(model):
    rows = source(200, 1)
    errors = np.abs(model.predict(rows) - rows.y)
    verdict = model.validate(rows, precision=0.5)["verdict"]["y"]
    assert f"{100 * (errors < 0.5).mean():.3g}% of rows within ±0.5" in verdict
    assert f"the largest error {errors.max():.3g}" in verdict and "poorly" in verdict
    assert (
        "very well: 100% of rows within ±6"
        in plane(rows, folds=5, precision=6).outcome["verdict"]["y"]
    )


def test_the_report_plots_the_later_times_that_its_verdict_rests_on(cli):
    rows = logged(300, 0)[["day", "a", "b", "y"]]
    rows["y"] += 15 * np.sin(np.arange(300) / 40)
    rows.to_csv("t.csv", index=False)
    scores = cli("train", "t.csv", *options(**QUICK, folds=5), "--json").json["harder"]["scores"]
    cli("report", "--figures", "f")
    drawn = pd.read_csv("f/target1-residuals-in-time.csv").residual
    assert np.sqrt(np.mean(drawn**2)) == pytest.approx(scores["y"]["rmse"], rel=1e-6)


def test_many_targets_get_one_table_and_one_note_of_each_kind(cli):
    def wide(seed, shift):
        rows = source(80, seed)
        targets = {f"y{n}": (rows.y - 58).clip(0) * n + shift for n in range(1, 21)}
        return rows.drop(columns="y").assign(**targets)

    wide(0, 0).mask(np.eye(80, 22, 2, dtype=bool)).to_csv("t.csv", index=False)
    wide(1, 500).to_csv("v.csv", index=False)
    names = [part for n in range(1, 21) for part in ("--target", f"y{n}")]
    for ran in (
        cli("train", "t.csv", *names, *options(**QUICK, folds=3)),
        cli("validate", "v.csv"),
    ):
        assert len((ran.out + ran.err).splitlines()) < 45 and "Likewise for" in ran.err
        assert "y20" in ran.out.splitlines()[-1]

import numpy as np
import pandas as pd
import pytest
from helpers import fault, problem_of, rmse, smooth

import tfann
from tfann.auto.search import opening
from tfann.store.checkpoint import Journal
from tfann.training.repeats import near_repeats
from tfann.training.session import Session


def outliers_in(frame, **settings):
    problem = problem_of(frame, **settings)
    contest = opening(problem, problem.folds.every, 1, False, Session(Journal.blank()))
    outliers = contest.problem.outliers
    return [] if outliers is None else np.flatnonzero(outliers).tolist()


def test_outliers_are_named_left_out_and_scored_apart(cli):
    frame, fresh = smooth(200), smooth(seed=1, noise=0)
    frame.loc[[7, 50, 120, 121], "y"] += [900, -40, 15, 3]
    frame.to_csv("t.csv", index=False)
    ran = cli("train", "t.csv", "--model", "m")
    assert "'y' in 4 rows (line 9, 52, 122, 123)" in ran.err and "without 4 outliers" in ran.out
    assert "(RMSE 63.7, R² -0.00" in ran.out and "with all rows" in ran.out
    model = tfann.load("m")
    assert rmse(model.predict(fresh), fresh.y) < 0.05
    assert model.outcome["cross_validation"]["y"]["rmse"] == pytest.approx(900 / 200**0.5, rel=0.01)
    assert model.outcome["scored"]["cross_validation"]["without_wild"]["y"]["rmse"] < 0.08
    assert "contradict" not in str(tfann.train(frame, keep_outliers=True).outcome["notes"])


def test_an_outlier_is_found_in_rows_that_no_forward_fold_holds():
    frame = smooth(150).assign(t=np.random.default_rng(0).uniform(size=150))
    first = frame.t.argmin()
    frame.loc[first, "y"] += 30
    assert outliers_in(frame, time="t", target="y") == [first]


@pytest.mark.parametrize(
    "target",
    [
        lambda f, rng: f.b + 30 / (1 + ((f.a - 0.8) / 0.03) ** 2),
        lambda f, rng: f.y + rng.lognormal(0, 1, len(f)),
        lambda f, rng: f.y + 20 * (rng.random(len(f)) < 0.1),
        lambda f, rng: rng.uniform(5, 9, len(f)) * (rng.random(len(f)) < 0.04),
    ],
    ids=["peak", "skewed", "two kinds", "mostly zero"],
)
def test_real_extremes_are_no_outliers(target):
    frame = smooth(200)
    assert outliers_in(frame.assign(y=target(frame, np.random.default_rng(0)))) == []


def test_the_top_of_a_narrow_ridge_is_no_outlier():
    rng = np.random.default_rng(0)
    x = rng.random((2400, 2))
    y = x[:, 1] + 20 / (1 + ((x[:, 0] - 0.4) / 0.006) ** 2) + rng.normal(0, 0.1, 2400)
    assert outliers_in(pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": y})[:400]) == []


def test_a_calibration_follows_its_curve_between_the_standards():
    known, between = np.repeat([0.0, 2, 5, 10, 20, 35, 60, 100], 5), np.linspace(0, 100, 50)
    signal = known / (1 + known / 200) + np.random.default_rng(0).normal(0, 0.1, 40)
    signal[22] *= 1.5
    model = tfann.train({"signal": signal, "y": known})
    assert "in 1 row (line 23)" in str(model.outcome["notes"])
    assert np.abs(model.predict({"signal": between / (1 + between / 200)}) - between).max() < 1


def test_a_real_staircase_is_no_calibration():
    x = np.random.default_rng(0).uniform(0, 8, 200)
    assert near_repeats(problem_of({"x": x, "y": x // 1})) is None


def test_levels_beyond_the_features_keep_their_effects_in_exports_too(monkeypatch):
    monkeypatch.setattr("tfann.schema.features._LEAST_LEVELS", 10)
    monkeypatch.setattr("tfann.schema.features._MOST_LEVELS", 10)
    rng = np.random.default_rng(0)
    codes, x = rng.integers(60, size=900), rng.random(900)
    y = rng.normal(0, 5, 60)[codes] + 2 * x + rng.normal(size=900)
    frame = pd.DataFrame({"x": x, "part": [f"p{code}" for code in codes], "y": y})
    train, fresh = frame[:600], frame[600:]
    model = tfann.train(train)
    assert rmse(model.predict(fresh), fresh.y) < rmse(
        fresh.part.map(train.groupby("part").y.mean()), fresh.y
    )
    assert abs(model.predict({"x": 0.5, "part": "new"})[0] - train.y.mean()) < 0.5
    for form, name in (("python", "m.py"), ("onnx", "m.onnx")):
        assert model.export(form, name)["largest_difference"] < 1e-3


def test_a_row_that_lacks_an_input_is_no_outlier():
    frame = smooth(100).assign(y=lambda f: 15 * f.a + f.y)
    frame.loc[:4, "a"] = np.nan
    assert outliers_in(frame) == []


def test_a_hit_that_its_repeat_confirms_is_fitted():
    frame = pd.read_csv(fault("hit-confirmed-by-repeat.csv"))
    assert outliers_in(frame) == []
    frame.loc[26, "yield_pct"] -= 25  # its repeat now stands alone
    assert outliers_in(frame) == [27]


@pytest.mark.parametrize(("changes", "left_out"), [([20, 14], []), ([0, 40], [9]), ([20], [])])
def test_the_few_rows_of_a_level_speak_for_each_other(changes, left_out):
    frame, rows = smooth(150), [3, 9][: len(changes)]
    frame.insert(0, "alloy", ["p", "q", "r"] * 50)
    frame.loc[rows, "alloy"] = "rare"
    frame.loc[rows, "y"] += changes
    assert outliers_in(frame) == left_out


def test_intervals_allow_for_parts_that_really_fail():
    def parts(rows, seed):
        frame = smooth(rows, seed)
        return frame.assign(y=frame.y - 6 * (np.arange(rows) % 40 == 0))

    model, fresh = tfann.train(parts(400, 0)), parts(4000, 1)
    assert "outliers" in model.outcome["verdict"]["y"]
    for level, least, most in ((0.9, 0.86, 0.94), (0.99, 0.98, 0.999)):
        _, low, high = model.predict(fresh, interval=level).to_numpy().T
        assert least < fresh.y.between(low, high).mean() < most

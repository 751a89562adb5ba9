import numpy as np
import pandas as pd
import pytest
from helpers import needs_public_data, options, problem_of, public_split, r2, rmse, smooth
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import confusion_matrix, log_loss

import tfann
from tfann.auto.adam_families import effort
from tfann.store.checkpoint import Journal
from tfann.training.session import Session


def test_no_settings_reach_the_demo_noise_with_an_honest_score(demo, cli):
    out = cli("train", demo / "train.csv").out
    assert "cross-validation" in out and "linear RMSE" in out and "+/-" in out
    model, held = (
        tfann.load("model/predict_model"),
        pd.read_csv("model/predict_model/cross_validation.csv"),
    )
    assert model.validate(demo / "validate.csv")["targets"]["y"]["rmse"] <= 0.11
    assert len(held) == 1600
    assert rmse(held.predict, held.y) == pytest.approx(
        model.outcome["cross_validation"]["y"]["rmse"]
    )
    assert 0.095 < rmse(held.predict, held.y) < 0.115


def specimens(jitter):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(np.repeat(rng.normal(size=(40, 5)), 6, axis=0), columns=[*"abcd", "y"])
    return frame + rng.normal(size=frame.shape) * [*[jitter] * 4, 0.05]


@pytest.mark.parametrize(
    ("frame", "settings"),
    [
        (smooth().assign(y=np.random.default_rng(1).normal(size=240)), {}),
        (specimens(0.01).assign(specimen=np.arange(240) // 6), {"group": "specimen"}),
        (specimens(0), {}),
    ],
    ids=["noise", "group", "identical"],
)
def test_an_unrelated_target_scores_nothing(frame, settings):
    assert tfann.train(frame, **settings).outcome["cross_validation"]["y"]["r2"] < 0.1


def test_time_folds_never_see_the_future_and_the_model_sees_it_all(cli):
    frame = smooth().assign(t=np.arange(240.0), late=np.arange(240) >= 220)
    frame["y"] += 10 * frame.late
    frame.sample(frac=1, random_state=0).to_csv("t.csv", index=False)
    cli("train", "t.csv", "--target", "y", "--model", "m", *options(time="t"))
    held = pd.read_csv("m/cross_validation.csv")
    assert len(held) == 120 and held.predict[held.y > 8].max() < 8
    assert r2(tfann.load("m").predict(frame), frame.y) > 0.9


def test_wide_ranges_go_into_logarithm_and_each_measured_cell_is_used():
    def table(seed):
        frame = smooth(seed=seed).assign(dose=lambda f: 10 ** (3 * f.a))
        return frame.assign(y=frame.dose**0.9 * (1 + frame.b), z=frame.a * frame.c).drop(
            columns="a"
        )

    train, fresh = table(0), table(1)
    train.loc[::2, "y"], train.loc[1::2, "z"] = np.nan, np.nan
    model = tfann.train(train, target=["y", "z"])
    assert [
        c.name for c in (*model.fitted.schema.inputs, *model.fitted.schema.targets) if c.log
    ] == ["dose", "y"]
    predicted = model.predict(fresh)
    assert (
        np.median(np.abs(predicted[:, 0] / fresh.y - 1)) < 0.02
        and r2(predicted[:, 1], fresh.z) > 0.99
    )


def test_ten_rows_with_more_columns_than_rows():
    rng = np.random.default_rng(0)
    level = rng.uniform(size=60)
    frame = pd.DataFrame(np.outer(level, rng.normal(size=150)) + rng.normal(0, 0.01, (60, 150)))
    frame = frame.add_prefix("nm").assign(y=3 * level)
    assert r2(tfann.train(frame[:10]).predict(frame[10:]), frame.y[10:]) > 0.9


def test_time_limit_gives_the_best_so_far():
    model = tfann.train(smooth(5000), time_limit=0.3)
    assert (
        model.outcome["stop"] == "time_limit" and model.outcome["cross_validation"]["y"]["r2"] > 0.5
    )


def test_classification(cli):
    for name, seed in (("t.csv", 0), ("v.csv", 1)):
        frame = smooth(seed=seed).assign(
            y=lambda f: pd.cut(f.y, [-9, 0.6, 1.6, 9], labels=["low", "mid", "high"])
        )
        frame.to_csv(name, index=False)
    assert "task: classification" in cli("train", "t.csv", code=2).err
    cli("train", "t.csv", *options(task="classification"))
    cli("predict", "v.csv", "--output", "p.csv")
    found, scores = pd.read_csv("p.csv"), cli("validate", "v.csv", "--json").json["targets"]["y"]
    assert scores["accuracy"] == (found.predict == found.y).mean() > 0.85
    assert scores["log_loss"] == pytest.approx(log_loss(found.y, found.filter(like="probability_")))
    assert scores["confusion"] == confusion_matrix(found.y, found.predict).tolist()
    cli("report", "v.csv")
    with open("report.html", encoding="utf-8") as page:
        assert "Confusion matrix (v.csv)" in page.read()


def test_the_linear_fit_stops_when_time_is_up(monkeypatch):
    from tfann.training.solvers import linear

    steps, minimize = [], linear.minimize

    def counted(*arguments, **options):
        steps.append((found := minimize(*arguments, **options)).nit)
        return found

    monkeypatch.setattr(linear, "minimize", counted)
    frame = smooth(2000).assign(y=lambda f: pd.qcut(f.y, 100, labels=False))
    model = tfann.train(frame, task="classification", time_limit=1e-6)
    assert model.outcome["stop"] == "time_limit" and set(steps) == {1}


@needs_public_data
def test_the_process_is_taught_to_one_small_network_that_beats_boosting():
    train, test = public_split("airfoil")
    model = tfann.train(train)
    shares = {family["family"]: family["shares"][0] for family in model.outcome["families"]}
    assert shares["Gaussian process"] > 0.2 and model.fitted.network.size < 50_000
    boosting = HistGradientBoostingRegressor().fit(train.iloc[:, :-1], train.iloc[:, -1])
    errors = (rmse(m.predict(test.iloc[:, :-1]), test.iloc[:, -1]) for m in (model, boosting))
    assert next(errors) < 0.7 * next(errors)


def test_a_longer_time_limit_buys_work_only_for_a_large_table():
    def times(rows, limit):
        return effort(problem_of(smooth(rows)), Session(Journal.blank(), limit, device="cpu"))

    assert times(200, 1000) == times(3000, None) == times(3000, 10) == 1 < times(3000, 100)


def test_a_dilution_series_does_not_dip_between_its_last_settings():
    def law(dose):
        return 2.5 * dose**1.2 / (dose**1.2 + 60)

    dose, between = np.repeat([0, 1, 3, 10, 30, 100, 300, 1000.0], 3), np.geomspace(1, 1000, 40)
    model = tfann.train(
        {"dose": dose, "y": law(dose) + np.random.default_rng(0).normal(0, 0.01, 24)}
    )
    straight = np.interp(between, dose, law(dose))
    assert rmse(model.predict({"dose": between}), law(between)) < 1.2 * rmse(straight, law(between))

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, options, problem_of, smooth, table

import tfann

RNG = np.random.default_rng(0)
NORMAL = RNG.normal(size=300)


@pytest.mark.parametrize(
    ("y", "ends"),
    [
        (NORMAL.clip(0), (0, np.inf)),
        ((80 + 15 * NORMAL).clip(max=100).round(1), (-np.inf, 100)),
        (NORMAL.clip(-1, 1), (-1, 1)),
        (np.exp(NORMAL), (0, np.inf)),
        (RNG.uniform(0.1, 50, 300), (-np.inf, np.inf)),
        ((22 + 4 * NORMAL).round(), (-np.inf, np.inf)),
        (np.repeat([10.0, 20, 40, 80, 160], [20, 20, 20, 20, 220]), (-np.inf, np.inf)),
    ],
    ids=["wear", "yield", "saturated", "pressure", "margin", "summer", "standards"],
)
def test_auto_finds_limits_only_where_values_pile_up_or_crowd_towards_zero(y, ends):
    frame = smooth(300).assign(y=y)
    (target,) = problem_of(frame).schema.targets
    assert (target.floor, target.ceiling) == ends
    for settings in ({"target_range": None}, {"target_range": "None"}, QUICK):
        (target,) = problem_of(frame, **settings).schema.targets
        assert np.isinf([target.floor, target.ceiling]).all()


def test_no_prediction_or_interval_leaves_the_range_and_clipped_rows_are_marked(cli):
    smooth().assign(y=lambda f: f.y.clip(0.5, 3)).to_csv("t.csv", index=False)
    cli("train", "t.csv", *options(**QUICK, folds=5, target_range="[0.5, 3]"))
    (smooth(seed=1) * 1.2).to_csv("new.csv", index=False)
    found = table(cli("predict", "new.csv", "--interval", "0.9", "--notes").out)
    numbers = found[["predict", "predict_low", "predict_high"]].apply(pd.to_numeric)
    assert (numbers.min().min(), numbers.max().max()) == (0.5, 3)
    assert found.notes.str.contains("clipped").equals(numbers.predict.isin([0.5, 3]))
    model = tfann.load("model/predict_model")
    assert model.config.target_range == (0.5, 3)
    assert not model.solve(want={"y": 3.5})["reachable"]


def test_each_target_may_have_its_own_range_with_an_open_end(cli):
    smooth().assign(z=lambda f: f.y - 2).to_csv("t.csv", index=False)
    settings = options(**QUICK, target="[y, z]", target_range="{z: [null, 1]}")
    assert "is outside target_range" in cli("train", "t.csv", "--model", "m", *settings).err
    assert tfann.load("m").predict(smooth()).max(axis=0).tolist() > [3, 1]
    assert tfann.load("m").predict(smooth())[:, 1].max() == 1
    cli("train", "--config", "m/config.yaml", "--model", "again")
    assert tfann.load("again").predict(smooth())[:, 1].max() == 1


@pytest.mark.parametrize(
    ("ends", "words"),
    [
        ("[3, 1]", "expected [low, high]"),
        ("5", "expected"),
        ("[10, 100]", "units"),
        ("{a: [0, 1]}", "no target"),
    ],
)
def test_a_wrong_range_is_refused(cli, ends, words):
    smooth().to_csv("t.csv", index=False)
    assert words in cli("train", "t.csv", *options(target_range=ends), code=2).err

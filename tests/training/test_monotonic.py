import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, options, plane, r2, rmse, smooth, with_alloy
from scipy.optimize import lsq_linear

import tfann

KEYS = {"increasing": "b", "decreasing": "c"}


def table(rows=130, seed=0):
    """It rises with b and falls with c, each in a concave way, and waves in a."""
    frame = smooth(rows, seed)
    noise = np.random.default_rng(seed).normal(0, 0.1, rows)
    return frame.assign(y=np.sin(3 * frame.a) + np.tanh(3 * frame.b) - frame.c**2 / 2 + noise)


def least_rise(model):
    rng = np.random.default_rng(0)
    rows = rng.normal(1, 1, (20_000, 3)) * 10 ** rng.uniform(-1, 2, (20_000, 1))
    steps = 10 ** rng.uniform(-3, 1, (20_000, 1)) * rng.choice([[0, 1, 0], [0, 0, -1]], 20_000)
    return (model.predict(rows + steps) - model.predict(rows)).min()


@pytest.mark.parametrize(
    "settings",
    [
        {"optimizer": "lm", "every_hidden_floor_num": [8], "total_step": 30},
        {
            "regularization": "bayesian",
            "every_hidden_floor_num": [8, 6],
            "activation": "softplus",
            "total_step": 80,
        },
        {
            "optimizer": "adam",
            "every_hidden_floor_num": [24, 24],
            "activation": "relu",
            "total_step": 2000,
        },
        {"optimizer": "sgd", "momentum": 0.9, "every_hidden_floor_num": [20], "total_step": 6000},
        {"max_weights": 150},
        {},
    ],
    ids=["lm", "bayesian", "adam", "sgd", "compact", "auto"],
)
def test_the_named_inputs_are_monotonic_everywhere_and_the_others_free(settings):
    model, fresh = tfann.train(table(), **KEYS, **settings), table(seed=1)
    assert least_rise(model) > -1e-9 and r2(model.predict(fresh), fresh.y) > 0.93
    assert "disagrees" not in str(model.outcome["notes"])
    if "max_weights" in settings:
        network, outcome = model.to_keras().get_layer("network"), model.outcome
        assert type(network).__name__ == "Sequential" and network.count_params() <= 150
        for scores in (outcome["cross_validation"], outcome["beside"]["blend"]):
            assert scores["y"]["rmse"] == pytest.approx(
                rmse(model.predict(fresh), fresh.y), rel=0.25
            )


def test_a_plane_is_the_bounded_least_squares_solution_and_a_wrong_key_is_named():
    frame = smooth()
    model = plane(frame, **KEYS)
    design = np.column_stack([frame[["a", "b", "c"]], np.ones(len(frame))])
    bounds = [-np.inf, 0, -np.inf, -np.inf], [np.inf, np.inf, 0, np.inf]
    expected = design @ lsq_linear(design, frame.y, bounds).x
    np.testing.assert_allclose(model.predict(frame), expected, atol=1e-4)
    (warning,) = (note for note in model.outcome["notes"] if "disagrees" in note)
    assert "`decreasing`: as 'c'" in warning


def test_a_date_has_no_season_once_it_has_a_direction():
    days = pd.date_range("2020-01-01", periods=800)
    frame = pd.DataFrame({"day": days, "y": np.arange(800) / 400 + np.sin(np.arange(800) / 58)})
    assert np.diff(tfann.train(frame, increasing="day", **QUICK).predict(frame)).min() > -1e-9


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"increasing": "alloy"}, "a category"),
        ({"increasing": "y"}, "not an input"),
        ({"increasing": "a", "decreasing": "a"}, "Keep it in one"),
        ({"increasing": "nope"}, "named by `increasing`"),
        ({"increasing": "a", "activation": "silu", "hidden_floors_num": 1}, "falls in places"),
        ({"increasing": "a", "task": "classification"}, "numeric target"),
        ({"max_weights": 4}, "even a linear model"),
        ({"max_weights": 40, "every_hidden_floor_num": 20}, "named layers make"),
    ],
)
def test_what_cannot_hold_is_refused(cli, settings, words):
    with_alloy(smooth(), ["p", "q"]).to_csv("t.csv", index=False)
    assert words in cli("train", "t.csv", *options(**settings), code=2).err

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, fault, options, smooth, table

import tfann


def noisier_with_c(rows, seed):
    frame = smooth(rows, seed, noise=0)
    return frame.assign(
        y=frame.y + np.random.default_rng(seed + 9).normal(size=rows) * (0.03 + 0.15 * frame.c)
    )


def test_intervals_cover_and_follow_the_noise_and_the_distance():
    model, fresh = tfann.train(noisier_with_c(1000, 0), **QUICK, folds=5), noisier_with_c(3000, 1)
    found = model.predict(fresh, interval=0.9)
    inside, width = (
        fresh.y.between(found.predict_low, found.predict_high),
        found.predict_high - found.predict_low,
    )
    assert 0.87 < inside.mean() < 0.94 and inside.groupby(pd.qcut(fresh.c, 3)).mean().min() > 0.8
    assert width[fresh.c > 1.5].mean() > 2 * width[fresh.c < 0.5].mean()
    past = model.predict({"a": [2, 2.15, 8], "b": 1, "c": 1}, interval=0.9)
    at_edge, near, far = past.predict_high - past.predict_low
    assert near > 1.1 * at_edge and np.isnan(far)


@pytest.mark.parametrize("activation", ["tanh", "relu"])
def test_past_the_data_an_interval_holds_or_is_blank(activation):
    frame = smooth(1500, noise=0).assign(y=lambda f: np.exp(-2 * f.a) * (1 + 0.1 * f.b))
    known, rest = frame[frame.a > 0.8][:150], frame[frame.a < 0.8]
    model = tfann.train(known, **QUICK, activation=activation, folds=5)
    found = model.predict(rest, interval=0.9).dropna()
    assert rest.y[found.index].between(found.predict_low, found.predict_high).mean() > 0.85
    assert set(rest.index[rest.a > known.a.min() - 0.04 * 1.2]) <= set(found.index)
    assert model.validate(rest)["targets"]["y"]["coverage"] > 0.85
    # An input that does nothing may go further.
    assert model.predict({"a": 1.5, "b": 1, "c": 2.4}, interval=0.9).notna().all(axis=None)


def test_intervals_need_enough_held_out_rows(saved):
    with pytest.raises(tfann.TfannError, match="at least 999 held-out rows"):
        tfann.load(saved).predict(smooth(), interval=0.999)
    smooth().to_csv("same.csv", index=False)
    smooth(seed=1).to_csv("new.csv", index=False)
    for path in (None, "same.csv"):
        with pytest.raises(tfann.TfannError, match="folds: 5"):
            tfann.train(smooth(), **QUICK, validate_data_path=path).predict(smooth(), interval=0.9)
    assert (
        len(tfann.train(smooth(), **QUICK, validate_data_path="new.csv").predict(smooth(), 0.9))
        == 240
    )


@pytest.fixture(scope="module")
def with_levels():
    def rows(seed, alloys):
        frame, effects = smooth(400, seed), np.random.default_rng(seed).normal(0, 1, alloys)
        frame.insert(0, "alloy", [f"A{seed}.{n % alloys}" for n in range(400)])
        return frame.assign(y=frame.y + effects[np.arange(400) % alloys])

    return tfann.train(rows(0, 8), **QUICK, folds=5), rows(0, 8), rows(1, 100)


@pytest.mark.parametrize("lacking", [["a"], ["b"], ["a", "c"], ["alloy"], []])
def test_intervals_reflect_a_missing_input_or_an_unseen_level(with_levels, lacking):
    model, known, unseen = with_levels
    rows = known.assign(**dict.fromkeys(lacking)) if lacking else unseen
    _, low, high = model.predict(rows, interval=0.9).to_numpy().T
    assert 0.8 < np.mean((low <= rows.y) & (rows.y <= high)) < 0.99


def test_a_recipe_that_does_not_add_up_gets_a_note_and_no_interval(cli):
    cli("train", fault("mixture-recipes.csv"), *options(**QUICK, folds=5))
    known = pd.read_csv(fault("mixture-recipes.csv")).iloc[:, :4]
    middle = known.mean()  # given as 101%, as rounding leaves it
    wrong = middle + (known.max() - middle) * 40 / (known.max() - middle).sum()
    pd.DataFrame([middle * 1.01, wrong]).to_csv("n.csv", index=False)
    ran = cli("predict", "n.csv", "--interval", 0.9, "--notes")
    right, wrong = table(ran.out).to_numpy()[:, -4:]
    assert all(right[:3]) and not right[3]
    assert wrong[0] and not any(wrong[1:3]) and "unlike" in wrong[3] and "line 3" in ran.err

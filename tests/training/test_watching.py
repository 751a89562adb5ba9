"""A named network is watched on held-out rows, and `patience` stops it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import options, smooth, weights_of

import tfann

ROWS = smooth(40, noise=0.6)
WIDE = {"every_hidden_floor_num": [40]}
OVERFIT = {
    "sgd": {"learning_rate": 2e-3, "momentum": 0.9, "total_step": 9000},
    "adam": {"optimizer": "adam", "learning_rate": 0.02, "batch_size": 16, "epochs": 900},
    "lm": {"optimizer": "lm", "total_step": 100},
}


@pytest.fixture(autouse=True)
def validation_file():
    smooth(200, seed=1, noise=0.6).to_csv("v.csv", index=False)


def scaled_square(model, part):
    return (model.outcome[part]["y"]["rmse"] / ROWS.y.std(ddof=0)) ** 2


def test_watching_changes_no_weight_and_gives_a_curve(cli):
    ROWS.to_csv("t.csv", index=False)
    settings = WIDE | {"learning_rate": 1e-3, "batch_size": 8, "dropout": 0.2, "total_step": 900}
    blind = tfann.train(ROWS, **settings)
    for part, keys in (
        ("validation", {"validate_data_path": "v.csv"}),
        ("cross_validation", {"folds": 2}),
    ):
        ran = cli("train", "t.csv", "--model", "m", *options(**settings, **keys))
        model, held = tfann.load("m"), pd.read_csv("m/history.csv").held_out_loss
        np.testing.assert_array_equal(weights_of(model), weights_of(blind))
        assert len(held) > 30 and held.notna().all()
        assert held.iloc[-1] == pytest.approx(scaled_square(model, part), rel=1e-4)
        assert "sum over rows)  held-out" in ran.err
    assert np.isnan(blind.fitted.history[:, 3]).all()


def test_a_trial_run_lends_its_losses():
    held = tfann.train(ROWS, **WIDE, optimizer="adam").fitted.history[:, 3]
    assert len(held) >= 30 and np.isfinite(held).all() and held[-1] < held[0]


@pytest.mark.parametrize("optimizer", OVERFIT)
def test_patience_stops_so_many_checks_after_the_best_and_keeps_that(optimizer):
    settings = WIDE | OVERFIT[optimizer] | {"validate_data_path": "v.csv"}
    long, model = tfann.train(ROWS, **settings), tfann.train(ROWS, **settings, patience=8)
    held = model.fitted.history[1:, 3]
    assert model.outcome["stop"] == "early_stopping" and held.argmin() == len(held) - 1 - 8
    assert scaled_square(model, "validation") == pytest.approx(held.min(), rel=1e-4)
    assert held.min() < scaled_square(long, "validation")
    assert "`patience`" in long.outcome["verdict"]["y"]
    assert "hopeful" in model.outcome["verdict"]["y"] and "hopeful" in str(model.validate("v.csv"))


def test_patience_alone_holds_a_fifth_out_whatever_folds_says():
    settings = WIDE | OVERFIT["adam"] | {"patience": 20}
    model, folded = tfann.train(ROWS, **settings), tfann.train(ROWS, **settings, folds=3)
    np.testing.assert_array_equal(weights_of(model), weights_of(folded))
    assert model.validate(ROWS)["trained_on"] == model.outcome["scored"]["train"]["rows"] == 32
    assert model.fitted.history[-1, 0] - model.outcome["steps"] == 20 * 32 / 16


@pytest.mark.parametrize("optimizer", OVERFIT)
def test_patience_goes_on_across_an_interruption(optimizer):
    settings = WIDE | OVERFIT[optimizer] | {"validate_data_path": "v.csv", "patience": 8}
    whole = tfann.train(ROWS, **settings)

    def interrupt(run, step, *rest):
        if step == whole.fitted.history[-3, 0]:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tfann.train(ROWS, **settings, model_save_path="m", watcher=interrupt)
    resumed = tfann.train(ROWS, **settings, model_save_path="m", resume=True)
    np.testing.assert_array_equal(weights_of(resumed), weights_of(whole))
    np.testing.assert_array_equal(resumed.fitted.history[:, :4], whole.fitted.history[:, :4])


@pytest.mark.parametrize("key", ["total_step", "epochs"])
def test_an_extended_run_with_patience_is_the_unbroken_one(key):
    settings = WIDE | {"learning_rate": 2e-3, "validate_data_path": "v.csv", "patience": 30}
    tfann.train(ROWS, **settings, **{key: 25}, model_save_path="m")
    resumed = tfann.train(ROWS, **settings, **{key: 700}, model_save_path="m", resume=True)
    whole = tfann.train(ROWS, **settings, **{key: 700})
    np.testing.assert_array_equal(weights_of(resumed), weights_of(whole))


def test_a_watcher_gets_the_held_out_loss_if_it_asks():
    seen, old = [], []
    settings = WIDE | OVERFIT["lm"] | {"total_step": 5, "validate_data_path": "v.csv"}
    tfann.train(ROWS, **settings, watcher=lambda *given: old.append(len(given)))
    model = tfann.train(
        ROWS, **settings, watcher=lambda *_, held_out_loss: seen.append(held_out_loss)
    )
    assert set(old) == {5} and seen == model.fitted.history[:, 3].tolist()


def test_after_a_divergence_both_rates_are_given(cli):
    ROWS.to_csv("t.csv", index=False)
    out = cli("train", "t.csv", "--model", "m", *options(learning_rate=1, total_step=50)).out
    outcome = tfann.load(Path("m")).outcome
    assert outcome["diverged_learning_rate"] == 1 and outcome["learning_rate"] < 0.01
    assert f"at rate {outcome['learning_rate']:.3g}, after 1 diverged" in out

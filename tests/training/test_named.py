import numpy as np
import pytest
from helpers import (
    QUICK,
    needs_public_data,
    public_split,
    r2,
    rmse,
    smooth,
    weights_of,
)
from sklearn.linear_model import LinearRegression

import tfann


@pytest.mark.parametrize("rate", [0.01, 1000])
def test_a_rate_that_diverges_is_lowered(demo, rate):
    model = tfann.train(
        config=demo / "demo.yaml", learning_rate=rate, total_step=5000, model_save_path=None
    )
    assert model.outcome["validation"]["y"]["r2"] > 0.95
    assert any("diverged" in note for note in model.outcome["notes"])


@pytest.mark.parametrize("reason", ["target_loss", "min_update", "time_limit"])
def test_the_reason_for_stopping_is_reported(reason):
    limit = {"target_loss": 20, "min_update": 1e-4, "time_limit": 1.5}[reason]
    model = tfann.train(
        smooth(), optimizer="sgd", every_hidden_floor_num=8, total_step=10**9, **{reason: limit}
    )
    assert model.outcome["stop"] == reason
    losses = model.fitted.history[:, 1]
    assert reason != "target_loss" or losses[-1] <= 20 < losses[-2]


def test_the_seed_decides_the_weights_and_folds_change_nothing():
    settings = {"optimizer": "adam", "batch_size": 16, "dropout": 0.1}
    first, folded, other = (
        tfann.train(smooth(), **settings, **more) for more in ({}, {"folds": 3}, {"seed": 1})
    )
    np.testing.assert_array_equal(weights_of(first), weights_of(folded))
    assert not np.allclose(weights_of(first), weights_of(other))
    assert folded.outcome["cross_validation"]["y"]["r2"] > 0.7


@pytest.mark.parametrize(
    "settings",
    [
        {"optimizer": "sgd", "scaling": "minmax", "initializer": "uniform", "momentum": 0.9},
        {"optimizer": "sgd", "batch_size": 1, "total_step": 20000},
        {"optimizer": "adam", "activation": ["relu", "gelu"], "every_hidden_floor_num": [16, 8]},
        {"optimizer": "lm", "activation": "softplus"},
        {},
    ],
    ids=str,
)
def test_solvers_fit_without_a_given_rate(settings):
    model, fresh = tfann.train(smooth(), **{"every_hidden_floor_num": 8} | settings), smooth(seed=1)
    assert r2(model.predict(fresh), fresh.y) > 0.95


def test_a_named_network_is_exactly_that_sequential():
    from tfann.backend.startup import keras

    model = tfann.train(
        smooth(),
        every_hidden_floor_num=[7, 4],
        activation=["relu", "elu"],
        optimizer="lm",
        total_step=3,
    )
    network = model.to_keras().get_layer("network")
    assert isinstance(network, keras.Sequential)
    found = [
        (type(layer).__name__, layer.units, layer.activation.__name__) for layer in network.layers
    ]
    assert found == [("Dense", 7, "relu"), ("Dense", 4, "elu"), ("Dense", 1, "linear")]


def test_unused_keys_and_useless_models_get_notes():
    notes = " ".join(
        tfann.train(smooth(), **QUICK | {"total_step": 0}, momentum=0.5).outcome["notes"]
    )
    assert "momentum is not used" in notes and "no better than the mean" in notes


def test_ten_units_under_lm_reach_the_demo_noise(demo):
    model = tfann.train(demo / "train.csv", every_hidden_floor_num=[10], optimizer="lm")
    assert model.validate(demo / "validate.csv")["targets"]["y"]["rmse"] <= 0.11


def test_bayesian_counts_the_parameters_of_a_plane():
    frame = smooth(200).assign(
        y=lambda f: f.a - 2 * f.b + np.random.default_rng(5).normal(0, 0.1, 200)
    )
    model = tfann.train(frame, hidden_floors_num=0, regularization="bayesian")
    assert 2 < model.outcome["effective_parameters"] <= 4


@needs_public_data
@pytest.mark.parametrize("name", ["concrete", "airfoil", "power-plant"])
def test_sgd_beats_linear_regression_on_real_tables(name):
    train, test = public_split(name)
    model = tfann.train(train, every_hidden_floor_num=[20], learning_rate=1e-4, total_step=5000)
    linear = (
        LinearRegression().fit(train.iloc[:, :-1], train.iloc[:, -1]).predict(test.iloc[:, :-1])
    )
    assert rmse(model.predict(test), test.iloc[:, -1]) < rmse(linear, test.iloc[:, -1])

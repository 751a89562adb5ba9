"""The Keras model is the network that was named, and can be fine-tuned and brought back."""

import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers import QUICK, smooth

import tfann
from tfann.backend.startup import keras

ROWS = smooth(60).assign(y=lambda f: 30 * f.y + 100)
X = ROWS[["a", "b", "c"]].to_numpy(np.float32)
NAMED = {"every_hidden_floor_num": [8, 4], "optimizer": "sgd", "total_step": 20}


def test_it_has_the_dropout_layers_and_bayesian_has_no_regularizer():
    model = tfann.train(ROWS, **NAMED, dropout=[0, 0.25])
    layers = model.to_keras().get_layer("network").layers
    assert [getattr(layer, "rate", None) for layer in layers] == [None, None, 0.25, None]
    np.testing.assert_allclose(model.to_keras()(X)[:, 0], model.predict(X), rtol=1e-5)
    assert not tfann.train(ROWS, **QUICK).to_keras().losses


@pytest.mark.parametrize(
    ("kind", "loss", "reduction"),
    [("L2", "mse", "sum"), ("L1", "mae", "mean"), ("L1", "mse", "sum")],
)
def test_the_penalty_has_the_same_share_of_keras_loss(kind, loss, reduction):
    rows = ROWS.assign(z=-ROWS.y)
    settings = {"regularization": kind, "regularization_rate": 0.3, "reduction": reduction}
    model = tfann.train(rows, **NAMED, **settings, loss=loss, target=["y", "z"])
    model.export("keras", "m.keras")
    loaded = keras.models.load_model("m.keras")
    loaded.compile(loss=loss)
    theirs = loaded.evaluate(X, rows[["y", "z"]], batch_size=60, verbose=0)
    kernels = np.concatenate([a.kernel.ravel() for a in model.fitted.network.members[0].layers])
    penalty = 0.3 * (np.abs(kernels).sum() if kind == "L1" else (kernels**2).sum() / 2)
    ours = model.fitted.history[-1, 1]
    assert float(sum(loaded.losses)) / theirs == pytest.approx(penalty / ours, rel=1e-4)
    assert "regularization_rate 0.3" in zipfile.ZipFile("m.keras").read("README.txt").decode()


def test_two_models_combine_and_the_callers_policy_stays_outside():
    first, second = (tfann.train(ROWS, **NAMED, seed=seed) for seed in (0, 1))
    keras.config.set_dtype_policy("mixed_float16")
    try:
        first.export("keras", "m.keras")
        assert keras.config.dtype_policy().name == "mixed_float16"
    finally:
        keras.config.set_dtype_policy("float32")
    assert b"float16" not in zipfile.ZipFile("m.keras").read("config.json")
    inputs, parts = keras.Input((3,)), (keras.models.load_model("m.keras"), second.to_keras())
    both = keras.Model(inputs, keras.layers.Add()([part(inputs) for part in parts]))
    np.testing.assert_allclose(both(X)[:, 0], first.predict(X) + second.predict(X), rtol=1e-5)


def test_a_fine_tuned_network_comes_back_and_an_edited_file_is_not_taken_for_the_model(cli):
    ROWS.to_csv("t.csv", index=False)
    settings = {"every_hidden_floor_num": 8, "dropout": 0.1, "epochs": 5, "patience": 2}
    tfann.train("t.csv", **settings, model_save_path="m")
    assert "edited" not in cli("validate", "t.csv", "--model", "m").err
    tuned = keras.models.load_model("m/model.keras")
    tuned.compile("adam", "mse")
    tuned.fit(X, ROWS.y + 5, epochs=2, verbose=0)
    tuned.save("m/model.keras")
    assert "model.keras was edited" in cli("validate", "t.csv", "--model", "m").err
    assert "3-8-1" in cli("inspect", "m/model.keras").out
    Path("m/model.keras").rename("other.keras")
    assert "encoding" not in cli("inspect", "other.keras", code=2).err
    arrays = tuned.get_layer("network").get_weights()
    weights = [{"kernel": k, "bias": b} for k, b in zip(arrays[::2], arrays[1::2], strict=True)]
    back = tfann.train(
        config="m/config.yaml", initial_weights=weights, total_step=0, model_save_path="n"
    )
    np.testing.assert_allclose(back.predict(X), tuned(X)[:, 0], rtol=1e-5)


def test_export_returns_its_notes(saved, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "self-check was not run" in tfann.load(saved).export("c", "m.h")["notes"][0]

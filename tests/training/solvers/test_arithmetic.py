"""The compiled loop against gradient descent written out in NumPy."""

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, smooth, weights_of

import tfann

FUNCTIONS = {
    "sigmoid": (lambda z: 1 / (1 + np.exp(-z)), lambda a: a * (1 - a)),
    "tanh": (np.tanh, lambda a: 1 - a**2),
    "relu": (lambda z: np.maximum(z, 0), lambda a: a > 0),
}
ERROR_SLOPES = {"squared": lambda e: 2 * e, "absolute": np.sign, "huber": lambda e: e.clip(-1, 1)}
PENALTY_SLOPES = {"None": np.zeros_like, "L1": np.sign, "L2": lambda w: w}


def start(sizes):
    rng = np.random.default_rng(1)
    shapes = zip(sizes, sizes[1:], strict=False)
    return [{"kernel": rng.normal(0, 0.5, s), "bias": rng.normal(0, 0.5, s[1])} for s in shapes]


def gradients(layers, x, y, activation, loss="squared", weights=1.0):
    function, slope = FUNCTIONS[activation]
    seen = [x]
    for layer in layers[:-1]:
        seen.append(function(seen[-1] @ layer["kernel"] + layer["bias"]))
    errors = seen[-1] @ layers[-1]["kernel"] + layers[-1]["bias"] - y
    delta, found = np.nan_to_num(ERROR_SLOPES[loss](errors)) * weights, []
    for layer, inputs in zip(layers[::-1], seen[::-1], strict=True):
        found.insert(0, {"kernel": inputs.T @ delta, "bias": delta.sum(axis=0)})
        delta = delta @ layer["kernel"].T * slope(inputs)
    return found


def descend(layers, gradient, steps, rate, penalty="None", strength=0.0, momentum=0.0):
    layers = [dict(layer) for layer in layers]
    speeds = [{"kernel": 0, "bias": 0} for _ in layers]
    for _ in range(steps):
        for layer, speed, slopes in zip(layers, speeds, gradient(layers), strict=True):
            slopes["kernel"] = slopes["kernel"] + strength * PENALTY_SLOPES[penalty](
                layer["kernel"]
            )
            for part in layer:
                speed[part] = momentum * speed[part] - rate * slopes[part]
                layer[part] = layer[part] + speed[part]
    return np.concatenate([np.append(layer["kernel"], layer["bias"]) for layer in layers])


def matrices(frame):
    return frame[["a", "b", "c"]].to_numpy(), frame[["y"]].to_numpy()


@pytest.mark.parametrize("widths", [[5], [5, 4, 3]], ids=str)
@pytest.mark.parametrize("penalty", PENALTY_SLOPES)
@pytest.mark.parametrize("activation", FUNCTIONS)
def test_two_hundred_steps_agree_with_numpy(activation, penalty, widths):
    frame, layers = smooth(40), start([3, *widths, 1])
    settings = {"regularization": penalty, "regularization_rate": 0.3, "activation": activation}
    model = tfann.train(
        frame,
        scaling="none",
        initial_weights=layers,
        learning_rate=5e-4,
        total_step=200,
        **settings,
    )
    expected = descend(
        layers, lambda now: gradients(now, *matrices(frame), activation), 200, 5e-4, penalty, 0.3
    )
    np.testing.assert_allclose(weights_of(model), expected, atol=1e-9)


@pytest.mark.parametrize("loss", ERROR_SLOPES)
def test_losses_momentum_mean_weights_and_gaps_agree_with_numpy_in_float32(loss):
    frame, layers = smooth(800), start([3, 8, 2])
    frame["z"], frame["w"] = (frame.a - frame.b).where(frame.index % 3 > 0), 1 + frame.index % 4
    x, y, shares = (
        matrices(frame)[0],
        frame[["y", "z"]].to_numpy(),
        frame[["w"]].to_numpy() / frame.w.sum(),
    )
    settings = {
        "loss": loss,
        "reduction": "mean",
        "momentum": 0.8,
        "regularization": "L2",
        "regularization_rate": 0.01,
    }
    model = tfann.train(
        frame,
        target=["y", "z"],
        weight="w",
        scaling="none",
        initial_weights=layers,
        learning_rate=0.005,
        total_step=100,
        **settings,
    )
    expected = descend(
        layers, lambda now: gradients(now, x, y, "tanh", loss, shares), 100, 0.005, "L2", 0.01, 0.8
    )
    np.testing.assert_allclose(weights_of(model), expected, atol=2e-4)


@pytest.mark.parametrize("batch", [1, 4])
def test_a_mini_batch_takes_its_share_of_the_penalty(batch):
    frame, layers = pd.concat([smooth(1)] * 12), start([3, 4, 1])  # equal rows: order cannot matter
    settings = {"regularization": "L2", "regularization_rate": 0.6, "batch_size": batch}
    model = tfann.train(
        frame,
        scaling="none",
        initial_weights=layers,
        learning_rate=0.002,
        total_step=30,
        **settings,
    )
    expected = descend(
        layers,
        lambda now: gradients(now, *matrices(frame[:batch]), "tanh"),
        30,
        0.002,
        "L2",
        0.6 * batch / 12,
    )
    np.testing.assert_allclose(weights_of(model), expected, atol=1e-10)


def test_an_epoch_of_mini_batches_sees_each_row_once():
    frame, layers = smooth(24), start([3, 4, 1])
    model = tfann.train(
        frame,
        scaling="none",
        initial_weights=layers,
        learning_rate=1e-8,
        total_step=6,
        batch_size=4,
    )
    expected = descend(layers, lambda now: gradients(now, *matrices(frame), "tanh"), 1, 1e-8)
    np.testing.assert_allclose(weights_of(model), expected, atol=1e-11, rtol=0)


def test_adam_agrees_with_keras_adamw():
    from tfann.backend.startup import keras

    frame, layers = smooth(40), start([3, 5, 1])
    settings = {
        "optimizer": "adam",
        "schedule": "constant",
        "weight_decay": 0.1,
        "reduction": "mean",
    }
    model = tfann.train(
        frame, scaling="none", initial_weights=layers, learning_rate=0.01, total_step=30, **settings
    )
    peer = keras.Sequential(
        [keras.Input((3,)), keras.layers.Dense(5, "tanh"), keras.layers.Dense(1)]
    )
    peer.set_weights([layer[part] for layer in layers for part in ("kernel", "bias")])
    optimizer = keras.optimizers.AdamW(0.01, 0.1, beta_2=0.95, epsilon=1e-8)
    optimizer.exclude_from_weight_decay(var_names=["bias"])
    peer.compile(optimizer, "mse")
    for _ in range(30):
        peer.train_on_batch(*matrices(frame))
    np.testing.assert_allclose(
        weights_of(model), np.concatenate([w.ravel() for w in peer.get_weights()]), atol=2e-5
    )


def test_lm_on_a_linear_network_gives_weighted_ridge_regression():
    from sklearn.linear_model import Ridge

    frame = smooth(60).assign(w=lambda f: 1 + f.index % 3)
    settings = {"regularization": "L2", "regularization_rate": 8, "weight": "w", "target": "y"}
    model = tfann.train(frame, hidden_floors_num=0, optimizer="lm", scaling="none", **settings)
    ridge = Ridge(alpha=4).fit(*matrices(frame), sample_weight=frame.w / frame.w.mean())
    np.testing.assert_allclose(
        weights_of(model), np.append(ridge.coef_, ridge.intercept_), atol=1e-6
    )


def test_lm_with_l1_gives_the_lasso():
    from sklearn.linear_model import Lasso

    frame = smooth(60)
    model = tfann.train(
        frame,
        hidden_floors_num=0,
        optimizer="lm",
        scaling="none",
        regularization="L1",
        regularization_rate=30,
        total_step=300,
    )
    lasso = Lasso(alpha=30 / 120, tol=1e-10).fit(*matrices(frame))
    np.testing.assert_allclose(
        weights_of(model), np.append(lasso.coef_, lasso.intercept_), atol=1e-4
    )


def test_mazurs_example(cli):
    config = ROOT / "configs" / "backprop-by-hand.yaml"
    cli("train", "--config", config, "--model", "m")
    np.testing.assert_allclose(
        pd.read_csv("m/history.csv").loss / 2, [0.298371109, 0.291027774], atol=1e-9
    )
    shown = cli("inspect", "m", "--weights").out
    assert "0.35891648" in shown and "0.40866618" in shown
    cli("train", "--config", config, "--model", "m", "--set", "total_step=10000")
    assert pd.read_csv("m/history.csv").loss.iloc[-1] / 2 == pytest.approx(3.510e-5, abs=1e-8)


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_epochs_a_schedule_and_betas_agree_with_keras_fit(optimizer):
    from tfann.backend.startup import keras

    frame, layers = pd.concat([smooth(1)] * 10), start([3, 5, 1])  # equal rows: order cannot matter
    settings = {"optimizer": optimizer, "learning_rate": 0.01, "batch_size": 4, "epochs": 14}
    settings |= {"beta_1": 0.5, "beta_2": 0.999, "schedule": "cosine", "reduction": "mean"}
    model = tfann.train(frame, scaling="none", initial_weights=layers, **settings)

    class Cosine(keras.optimizers.schedules.CosineDecay):
        def __call__(self, step):
            warmed = keras.ops.minimum(keras.ops.cast(step + 1, "float32") / (0.05 * 42), 1.0)
            return warmed * super().__call__(step)

    peer = keras.Sequential([keras.layers.Dense(5, "tanh"), keras.layers.Dense(1)])
    peer.build((None, 3))
    peer.set_weights([layer[part] for layer in layers for part in ("kernel", "bias")])
    adam = keras.optimizers.Adam(Cosine(0.01, 42), 0.5, 0.999, 1e-8)
    peer.compile(adam if optimizer == "adam" else keras.optimizers.SGD(Cosine(0.01, 42)), "mse")
    peer.fit(*matrices(frame), batch_size=4, epochs=14, verbose=0)
    assert model.outcome["steps"] == 42 and model.outcome["stop"] == "epochs"
    expected = np.concatenate([w.ravel() for w in peer.get_weights()])
    np.testing.assert_allclose(weights_of(model), expected, atol=2e-5)


def test_each_layer_drops_its_own_share_of_units():
    layers = start([3, 200, 300, 1])
    settings = {"scaling": "none", "learning_rate": 1e-4, "total_step": 1, "activation": "softsign"}
    model = tfann.train(
        smooth(1).assign(y=100), initial_weights=layers, dropout=[0.6, 0.1], **settings
    )
    trained = model.fitted.network.members[0].layers
    still = [np.mean(a.bias == b["bias"].astype("f")) for a, b in zip(trained, layers, strict=True)]
    assert still[:2] == pytest.approx([0.6, 0.1], abs=0.1)


@pytest.mark.parametrize("name", ["he_normal", "he_uniform", "glorot_normal", "lecun_normal"])
def test_starting_weights_are_spread_as_keras_spreads_them(name):
    from tfann.backend.startup import keras

    settings = {"every_hidden_floor_num": [100, 300], "optimizer": "sgd", "total_step": 0}
    layer = tfann.train(smooth(), **settings, initializer=name).fitted.network.members[0].layers[1]
    theirs, shares = np.array(keras.initializers.get(name)((100, 300))), [0, 0.1, 0.3, 0.8, 1]
    np.testing.assert_allclose(*(np.quantile(k, shares) for k in (layer.kernel, theirs)), rtol=0.1)
    assert not layer.bias.any()

"""TensorFlow's regression tutorial on auto-mpg: configs/auto-mpg.yaml against `model.fit`."""

import time

import numpy as np
import pandas as pd
from common import ROOT, keras_network
from suite import DATA

import tfann

SEEDS = range(10)


def by_keras(train: pd.DataFrame, test: pd.DataFrame, seed: int, scales_target: bool) -> np.ndarray:
    import keras

    keras.utils.set_random_seed(seed)
    x, fresh, y = train.drop(columns="mpg"), test.drop(columns="mpg"), train.mpg
    center, scale = (y.mean(), y.std()) if scales_target else (0, 1)
    model = keras_network(x.shape[1], [64, 64], "relu")
    model.compile(keras.optimizers.Adam(0.001), "mean_absolute_error")
    model.fit((x - x.mean()) / x.std(), (y - center) / scale, epochs=100, verbose=0)
    return model.predict((fresh - x.mean()) / x.std(), verbose=0)[:, 0] * scale + center


def by_tfann(train: pd.DataFrame, test: pd.DataFrame, seed: int) -> np.ndarray:
    config = ROOT / "configs" / "auto-mpg.yaml"
    return tfann.train(train, config, target="mpg", seed=seed, model_save_path=None).predict(test)


if __name__ == "__main__":
    rows = pd.read_csv(DATA / "tables" / "auto-mpg.csv").dropna()
    coded = pd.get_dummies(rows, dtype=float)
    keras_network(1, [])  # so that neither is charged for the import
    contenders = {
        "tfann": (rows, by_tfann),
        "model.fit": (coded, lambda *given: by_keras(*given, scales_target=False)),
        "model.fit, target scaled": (coded, lambda *given: by_keras(*given, scales_target=True)),
    }
    for name, (table, predict) in contenders.items():
        errors, start = [], time.perf_counter()
        for seed in SEEDS:
            train = table.sample(frac=0.8, random_state=seed)
            test = table.drop(train.index)
            errors.append(np.abs(predict(train, test, seed) - test.mpg).mean())
        seconds = (time.perf_counter() - start) / len(SEEDS)
        print(f"{name}: test MAE {np.mean(errors):.3f}, {seconds:.2f} s a fit", flush=True)

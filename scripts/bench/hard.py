"""Tables on which networks tend to fail: `auto` beside lasso, boosting and a Gaussian process.

hard.py [NAME…] [honesty]
"""

import sys
import warnings

import common  # noqa: F401  (quiets tfann)
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.linear_model import LassoCV, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder
from suite import rmse

import tfann

TEST_ROWS, PROCESS_ROWS, PROCESS_SCALES = 2000, 1000, 30


def friedman(x: np.ndarray) -> np.ndarray:
    return 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + x[:, 3:5] @ [10, 5]


def split(x: np.ndarray | pd.DataFrame, y: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
    frame = pd.DataFrame(x).add_prefix("x").assign(y=y)
    return frame[:-TEST_ROWS].copy(), frame[-TEST_ROWS:]


def few_useful(rng, columns: int, rows: int = 200):
    x = rng.random((rows + TEST_ROWS, columns))
    return split(x, friedman(x) + rng.normal(0, 0.5, len(x)))


def slips(rng):
    train, test = few_useful(rng, 5, rows=600)
    train.loc[rng.choice(600, 12, replace=False), "y"] *= 10
    return train, test


def peak(rng):
    x = rng.random((400 + TEST_ROWS, 2))
    y = x[:, 1] + 20 / (1 + ((x[:, 0] - 0.4) / 0.006) ** 2)
    return split(x, y + rng.normal(0, 0.1, len(x)))


def many_levels(rng):
    codes, x = rng.integers(1500, size=12_000 + TEST_ROWS), rng.random(12_000 + TEST_ROWS)
    y = rng.normal(0, 5, 1500)[codes] + np.sin(6 * x) + rng.normal(size=len(x))
    return split(pd.DataFrame({0: x, 1: [f"part {code}" for code in codes]}), y)


def mostly_zero(rng):
    x = rng.random((1000 + TEST_ROWS, 5))
    wear = friedman(x) - 20 + rng.normal(0, 0.5, len(x))
    return split(x, wear.clip(0))


def many_classes(rng):
    labels = rng.integers(100, size=3000 + TEST_ROWS)
    x = rng.normal(0, 1.5, (100, 10))[labels] + rng.normal(size=(len(labels), 10))
    return split(x, np.array([f"class {label}" for label in labels]))


def calibration(rng):
    y = np.append(np.repeat([0, 2, 5, 10, 20, 35, 60, 100], 5), rng.uniform(0, 100, TEST_ROWS))
    return split(y / (1 + y / 200) + rng.normal(0, 0.15, len(y)), y)


TABLES = {f"{n}-columns": lambda rng, n=n: few_useful(rng, n) for n in (100, 200, 1000)}
TABLES |= {
    f.__name__.replace("_", "-"): f
    for f in (slips, peak, many_levels, mostly_zero, many_classes, calibration)
}


def peer_errors(train: pd.DataFrame, test: pd.DataFrame) -> dict[str, float]:
    x, y, new = train.drop(columns="y"), train.y, test.drop(columns="y")
    if not pd.api.types.is_numeric_dtype(y):
        peers = {"lasso": LogisticRegression(), "boosting": HistGradientBoostingClassifier()}
        return {n: np.mean(p.fit(x, y).predict(new) != test.y) for n, p in peers.items()}
    for name in x.select_dtypes(exclude="number"):  # as level means
        means = TargetEncoder(target_type="continuous").fit(x[[name]], y)
        x[name], new[name] = means.transform(x[[name]]), means.transform(new[[name]])
    scales = np.ones(x.shape[1]) if x.shape[1] <= PROCESS_SCALES else np.sqrt(x.shape[1])
    process = GaussianProcessRegressor(
        ConstantKernel() * RBF(scales) + WhiteKernel(0.1), normalize_y=True
    )
    peers = {"lasso": LassoCV(), "boosting": HistGradientBoostingRegressor(), "process": process}
    found = {}
    for name, peer in peers.items():
        rows = slice(PROCESS_ROWS if name == "process" else None)
        found[name] = rmse(
            make_pipeline(StandardScaler(), peer).fit(x[rows], y[rows]).predict(new), test
        )
    return found


def compare(name: str) -> None:
    train, test = TABLES[name](np.random.default_rng(0))
    classifies = not pd.api.types.is_numeric_dtype(train.y)
    model = tfann.train(train, task="classification" if classifies else "regression")
    found = model.predict(test)
    own = np.mean(found != test.y) if classifies else rmse(found, test)
    peers = peer_errors(train, test)
    figures = ", ".join(f"{peer} {error:.3g}" for peer, error in peers.items())
    print(
        f"{name}: tfann {own:.3g} in {model.outcome['seconds']:.0f} s; {figures}; "
        f"over the best {own / min(peers.values()):.2f}",
        flush=True,
    )


def honesty(seeds: int = 20) -> None:
    """The cross-validated error of tiny tables over their error on fresh rows, and noise's R²."""
    for rows in (20, 40):
        errors, r2 = [], []
        for rng in map(np.random.default_rng, range(seeds)):
            x = rng.random((rows + TEST_ROWS, 3))
            y = np.sin(4 * x[:, 0]) + 2 * x[:, 1] * x[:, 2] + rng.normal(0, 0.2, len(x))
            train, test = split(x, y)
            model = tfann.train(train)
            held = model.outcome["cross_validation"]["y"]["rmse"]
            errors.append([held, rmse(model.predict(test), test)])
            noise = tfann.train(train.assign(y=rng.normal(size=rows)))
            r2.append(noise.outcome["cross_validation"]["y"]["r2"])
        held, fresh = np.mean(errors, axis=0)
        print(
            f"{rows} rows: cross-validated / fresh {held / fresh:.2f}; R² of noise: mean "
            f"{np.mean(r2):.2f}, below 0.1 in {np.sum(np.array(r2) < 0.1)} of {seeds}",
            flush=True,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or [*TABLES, "honesty"]:
        honesty() if part == "honesty" else compare(part)

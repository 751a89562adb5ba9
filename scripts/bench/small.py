"""Designed experiments and simulator samples of 13 to 90 rows, and what smooth laws should get.

small.py [experiments] [grid] [reaction] [outside]
"""

import itertools
import sys
import time

import common  # noqa: F401  (quiets tfann)
import numpy as np
import pandas as pd
from scipy.stats import qmc
from suite import FORMULAS, ishigami, rmse

import tfann

TEST_ROWS = 1000


def composite(factors: int, centres: int) -> np.ndarray:
    """A central composite design, scaled into 0 to 1."""
    corners = np.array(list(itertools.product([-1, 1], repeat=factors))) / 2 ** (factors / 4)
    points = [corners, np.eye(factors), -np.eye(factors), np.zeros((centres, factors))]
    return (np.vstack(points) + 1) / 2


def box_behnken(factors: int) -> np.ndarray:
    grid = np.array(list(itertools.product([0, 0.5, 1], repeat=factors)))
    return np.vstack([grid[(grid != 0.5).sum(axis=1) == 2], np.full((3, factors), 0.5)])


def factorial(*levels: int, repeats: int = 1) -> np.ndarray:
    return np.repeat(list(itertools.product(*(np.linspace(0, 1, n) for n in levels))), repeats, 0)


def hypercube(rows: int, inputs: int) -> np.ndarray:
    return qmc.LatinHypercube(inputs, seed=rows).random(rows)


def scaled(name: str):
    formula, bounds = FORMULAS[name]
    return lambda x: formula(qmc.scale(x, *np.transpose(bounds)))


def dome(x):
    u = 2 * x - 1
    return 80 - 6 * (u**2) @ np.linspace(1, 0.4, x.shape[1]) + 3 * u[:, 0] + 4 * u[:, 0] * u[:, 1]


def conversion(x):
    return 1 - np.exp(-np.exp(2.5 * x[:, 0] - 1.2) * (0.3 + x[:, 1]) * (0.6 + x[:, -1]))


def deflection(x):
    return (1 + x[:, 0]) * (1 + x[:, 1]) ** 3 / ((1 + x[:, 2]) * (2 + x[:, 3]) ** 3)


def branin(x):
    a, b = 15 * x[:, 0] - 5, 15 * x[:, 1]
    return (b - 0.1292 * a**2 + 1.592 * a - 6) ** 2 + 9.6 * np.cos(a) + 10


def saturation(x):
    return x[:, 0] / (0.3 + x[:, 0] + 0.5 * x[:, -1])


def friedman(x):
    return 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + x[:, 3:5] @ [10, 5]


# Each has its points, its law, and its noise as a share of the law's deviation.
EXPERIMENTS = {
    "composite 2, dome": (composite(2, 5), dome, 0.08),
    "composite 2, conversion": (composite(2, 5), conversion, 0.04),
    "composite 3, dome": (composite(3, 6), dome, 0.15),
    "composite 4, deflection": (composite(4, 6), deflection, 0.03),
    "Box-Behnken 3, conversion": (box_behnken(3), conversion, 0.05),
    "Box-Behnken 4, dome": (box_behnken(4), dome, 0.1),
    "3x3x3, conversion": (factorial(3, 3, 3), conversion, 0.03),
    "4x4 twice, saturation": (factorial(4, 4, repeats=2), saturation, 0.05),
    "5x5, Branin": (factorial(5, 5), branin, 0),
    "15 points, saturation": (hypercube(15, 1), saturation, 0.05),
    "20 points, Branin": (hypercube(20, 2), branin, 0),
    "25 points, deflection": (hypercube(25, 4), deflection, 0),
    "30 points, conversion": (hypercube(30, 5), conversion, 0.2),
    "40 points, impedance": (hypercube(40, 4), scaled("friedman-2"), 0.01),
    "50 points, Friedman": (hypercube(50, 6), friedman, 0.05),
    "60 points, phase": (hypercube(60, 4), scaled("friedman-3"), 0),
    "80 points, wing weight": (hypercube(80, 10), scaled("wing-weight"), 0),
    "90 points, Ishigami": (hypercube(90, 3), lambda x: ishigami(np.pi * (2 * x - 1)), 0),
}


def table(x: np.ndarray, y: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def covered(model: tfann.Model, rows: pd.DataFrame) -> pd.Series:
    """For the rows that get a 90% interval."""
    found = model.predict(rows, interval=0.9).dropna()
    return rows.y[found.index].between(found.predict_low, found.predict_high)


def experiments() -> None:
    """The error against the law, over the law's deviation, between the points of the design."""
    found = {}
    for (name, (x, law, noise)), seed in itertools.product(EXPERIMENTS.items(), range(2)):
        rng, start = np.random.default_rng([seed, len(x)]), time.perf_counter()
        new = rng.random((TEST_ROWS, x.shape[1]))
        new = new[np.linalg.norm(new - 0.5, axis=1) <= np.linalg.norm(x - 0.5, axis=1).max()]
        spread = law(new).std()
        known, fresh = (table(a, rng.normal(law(a), noise * spread)) for a in (x, new))
        model = tfann.train(known, seed=seed)
        found[name, seed] = {
            "seconds": time.perf_counter() - start,
            "error": rmse(model.predict(fresh), table(new, law(new))) / spread,
            "coverage": covered(model, fresh).mean(),
            "weights": model.fitted.network.size,
        }
    results = pd.DataFrame(found).T
    print(results.groupby(level=0, sort=False).mean().round(4).to_string())
    print(f"geometric mean error {np.exp(np.log(results.error).mean()):.4f}")
    print(results[["seconds", "coverage", "weights"]].median().round(2).to_string())


def grid() -> None:
    """A sensor at 9 pressures and 5 temperatures, three times, beside a 12-term polynomial."""

    def readings(x: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
        p, t = x.T
        signal = (p - 0.08 * p**2) * (1 + 0.12 * t - 0.05 * t**2) + 0.04 * t + 0.02 * t**2
        return table(np.column_stack([rng.normal(signal, 2e-4), t]), 100 * p)

    for rng in map(np.random.default_rng, range(3)):
        known = readings(factorial(9, 5, repeats=3), rng)
        fresh = readings(rng.random((TEST_ROWS, 2)), rng)
        terms = [np.polynomial.polynomial.polyvander2d(f.x0, f.x1, [3, 2]) for f in (known, fresh)]
        peer = rmse(terms[1] @ np.linalg.lstsq(terms[0], known.y)[0], fresh)
        model = tfann.train(known)
        print(
            f"error over the polynomial's {rmse(model.predict(fresh), fresh) / peer:.2f}; "
            f"coverage {covered(model, fresh).mean():.2f}"
        )


def reaction() -> None:
    """B at 20 times in A -> B -> C, and its second derivative by temperature."""

    def amounts(x: np.ndarray) -> np.ndarray:
        kelvin, catalyst, start = (320 + 40 * x[:, [0]]), 0.5 + x[:, [1]], 1 + x[:, [2]]
        first = 0.4 * catalyst * np.exp(-5000 * (1 / kelvin - 1 / 340))
        second = 0.07 * np.exp(-7000 * (1 / kelvin - 1 / 340))
        times = np.linspace(0.5, 10, 20)
        return start * first / (second - first) * (np.exp(-first * times) - np.exp(-second * times))

    x, new, step = hypercube(120, 3), 0.1 + 0.8 * hypercube(300, 3), np.array([0.01, 0, 0])
    model = tfann.train(x, amounts(x))
    ours, true = (f(new + step) - 2 * f(new) + f(new - step) for f in (model.predict, amounts))
    error = np.linalg.norm(model.predict(new) - amounts(new)) / np.linalg.norm(amounts(new))
    wrong = np.linalg.norm(ours - true) / np.linalg.norm(true)
    print(f"B is {error:.3%} wrong, and its second derivative {wrong:.1%}: {model.structure}")


def outside() -> None:
    """Trained on the upper 60% of the leading input, with intervals for the rest."""
    laws = {
        "life test": lambda x: np.exp(-4 * x[:, 0]) * (1 + 0.3 * x[:, 1]),
        "saturation": saturation,
        "conversion": conversion,
        "root": lambda x: np.sqrt(x[:, 0] + 0.01) + 0.1 * x[:, 1],
        "wave": lambda x: np.sin(7 * x[:, 0]) + 0.3 * x[:, 1],
    }
    named = {"every_hidden_floor_num": 10, "regularization": "bayesian", "folds": 5}
    relu = {"every_hidden_floor_num": [32, 32], "activation": "relu", "folds": 5}
    for (name, law), noise in itertools.product(laws.items(), (0.002, 0.05)):
        rng, found = np.random.default_rng(0), []
        x = rng.random((1200, 3))
        rows = table(x, law(x) + rng.normal(0, noise * law(x[x[:, 0] > 0.4]).std(), len(x)))
        known = rows[rows.x0 > 0.4][:150]
        rest = rows[rows.x0 < known.x0.min()]
        near = rest.x0 > known.x0.min() - 0.04 * np.ptp(known.x0)
        for settings in ({}, named, relu | {"optimizer": "adam", "total_step": 2000}):
            hits = covered(tfann.train(known, **settings), rest)
            found.append(
                f"{hits.mean():.2f} of {len(hits)} ({near[hits.index].sum()}/{near.sum()})"
            )
        print(f"{name}, noise {noise}: auto, tanh and ReLU cover {', '.join(found)}", flush=True)


if __name__ == "__main__":
    parts = {f.__name__: f for f in (experiments, grid, reaction, outside)}
    for part in sys.argv[1:] or parts:
        parts[part]()

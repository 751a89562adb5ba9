"""The accuracy benchmark's problems: public tables with fixed splits, and four formulas."""

import json
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("TFANN_DATA", ROOT.parent / "shared" / "data"))
CACHE = ROOT / ".cache" / "bench"

SMALL = [
    *("yacht", "energy", "concrete", "wine-quality-red"),
    *("airfoil", "auto-mpg", "insurance", "gasoline-nir"),
]
LARGE = ["abalone", "ames", "kin8nm", "power-plant", "cpu-act", "california"]
SPLITS = dict.fromkeys(SMALL, 3) | dict.fromkeys(LARGE, 1)


def wing_weight(x: np.ndarray) -> np.ndarray:
    area, fuel, aspect, sweep, pressure, taper, thickness, load, gross, paint = x.T
    cosine = np.cos(np.radians(sweep))
    shape = (aspect / cosine**2) ** 0.6 * taper**0.04 * (100 * thickness / cosine) ** -0.3
    loading = fuel**0.0035 * pressure**0.006 * (load * gross) ** 0.49
    return 0.036 * area**0.758 * shape * loading + area * paint


def ishigami(x: np.ndarray) -> np.ndarray:
    return np.sin(x[:, 0]) * (1 + 0.1 * x[:, 2] ** 4) + 7 * np.sin(x[:, 1]) ** 2


def reactance(x: np.ndarray) -> np.ndarray:
    return x[:, 1] * x[:, 2] - 1 / (x[:, 1] * x[:, 3])


CIRCUIT = [(0, 100), (40 * np.pi, 560 * np.pi), (0, 1), (1, 11)]
WING = [
    *[(150, 200), (220, 300), (6, 10), (-10, 10), (16, 45)],
    *[(0.5, 1), (0.08, 0.18), (2.5, 6), (1700, 2500), (0.025, 0.08)],
]
FORMULAS: dict[str, tuple[Callable[[np.ndarray], np.ndarray], list]] = {
    "wing-weight": (wing_weight, WING),
    "ishigami": (ishigami, [(-np.pi, np.pi)] * 3),
    "friedman-2": (lambda x: np.hypot(x[:, 0], reactance(x)), CIRCUIT),
    "friedman-3": (lambda x: np.arctan(reactance(x) / x[:, 0]), CIRCUIT),
}
FORMULA_DRAWS = 3


def arena_problem(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    task = json.loads((DATA / "arena" / "tasks.json").read_text())[name]
    frame = _table(name)
    if task["log_target"]:
        frame[frame.columns[-1]] = np.log(frame.iloc[:, -1])
    return frame.drop(index=task["test"]), frame.loc[task["test"]]


def _table(name: str) -> pd.DataFrame:
    return pd.read_csv(DATA / "tables" / f"{name}.csv", keep_default_na=False, na_values=[""])


def problem(name: str, split: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Training and test rows, target last. A formula's test rows are free of noise."""
    if name in FORMULAS:
        formula, bounds = FORMULAS[name]
        rng = np.random.default_rng(split)
        x = rng.uniform(*np.transpose(bounds), size=(2400, len(bounds)))
        y = formula(x)
        y[:400] += rng.normal(0, 0.01 * y.std(), 400)
        frame = pd.DataFrame(x).add_prefix("x").assign(y=y)
        return frame[:400], frame[400:]
    frame = _table(name)
    test = json.loads((DATA / "splits" / f"{name}.json").read_text())["test"][split]
    return frame.drop(index=test), frame.loc[test]


def rmse(predicted: np.ndarray, test: pd.DataFrame) -> float:
    return float(np.sqrt(np.mean((np.ravel(predicted) - test.iloc[:, -1].to_numpy()) ** 2)))

"""Fit the peers at their defaults and cache the results. Runs in an environment of its own."""

import json
import time
import warnings

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor
from pytabkit import RealMLP_TD_Regressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from suite import CACHE, FORMULA_DRAWS, FORMULAS, SPLITS, problem, rmse


def prepared(peer: str, train: pd.DataFrame, test: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Inputs of both parts, with only the preparation that the peer cannot do without."""
    x = pd.concat([train, test]).iloc[:, :-1].reset_index(drop=True)
    text = [name for name in x if not pd.api.types.is_numeric_dtype(x[name])]
    x[text] = x[text].fillna("missing").astype(object)
    if peer != "catboost":
        x = x.fillna(x[: len(train)].median(numeric_only=True))
    if peer == "mlp":
        x = pd.get_dummies(x, dtype=float)
    return x, text


def fit(peer: str, x: pd.DataFrame, y: np.ndarray, text: list[str]):
    if peer == "realmlp":
        return RealMLP_TD_Regressor(random_state=0, device="cpu").fit(x, y, cat_col_names=text)
    if peer == "catboost":
        return CatBoostRegressor(verbose=0, allow_writing_files=False, cat_features=text).fit(x, y)
    if peer == "mlp":
        inner = MLPRegressor(random_state=0)
    else:
        kernel = ConstantKernel() * RBF(np.ones(x.shape[1])) + WhiteKernel(1e-3, (1e-8, 1))
        inner = GaussianProcessRegressor(kernel, n_restarts_optimizer=2, random_state=0)
    pipeline = make_pipeline(StandardScaler(), inner)
    return TransformedTargetRegressor(pipeline, transformer=StandardScaler()).fit(x, y)


def main() -> None:
    warnings.simplefilter("ignore")
    CACHE.mkdir(parents=True, exist_ok=True)
    path = CACHE / "peers.json"
    results = json.loads(path.read_text()) if path.exists() else {}
    jobs = [(p, t, n) for t, n in SPLITS.items() for p in ("realmlp", "catboost", "mlp")]
    jobs += [(p, name, FORMULA_DRAWS) for name in FORMULAS for p in ("realmlp", "gp")]
    for peer, name, splits in jobs:
        for split in range(splits):
            if (key := f"{peer}/{name}/{split}") in results:
                continue
            train, test = problem(name, split)
            x, text = prepared(peer, train, test)
            start = time.perf_counter()
            model = fit(peer, x[: len(train)], train.iloc[:, -1].to_numpy(float), text)
            seconds = time.perf_counter() - start
            results[key] = {"rmse": rmse(model.predict(x[len(train) :]), test), "seconds": seconds}
            print(key, results[key], flush=True)
            path.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()

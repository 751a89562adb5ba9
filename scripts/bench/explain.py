"""`explain` against the shap package's model-agnostic explainers, at the same error.

All explain the same rows of the same model from the same background. The truth is shap's exact
explainer or, past 12 inputs, the mean of many random orders. Each of shap's samplers gets twice
the evaluations until its error is at most tfann's, and the time at that error is interpolated.
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from common import run_among_peers, seconds
from suite import DATA

import tfann
from tfann.explain.contributions import Shapley

TABLES = {"concrete": 20, "wine-quality-red": 10, "cpu-act": 6, "gasoline-nir": 2}  # -> rows
EXACT_INPUTS, TRUE_ROUNDS, PATIENCE = 12, 100, 20  # the last in seconds


def rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))


def time_at(error: float, explain, truth: np.ndarray, evaluations: int) -> float:
    """A lower limit, if patience runs out."""
    tried = []
    while not tried or (tried[-1][0] > error and tried[-1][1] < PATIENCE):
        start = time.perf_counter()
        tried.append((rms(explain(evaluations) - truth), time.perf_counter() - start))
        evaluations *= 2
    errors, times = np.log(np.maximum(tried[::-1][:2], 1e-12)).T
    return float(np.exp(np.interp(np.log(error), errors, times)))


def compare(folder: Path, name: str) -> None:
    import pandas as pd
    import shap

    model = tfann.load(folder / name)
    frame = pd.read_csv(DATA / "tables" / f"{name}.csv")[model.inputs].sample(
        TABLES[name], random_state=0
    )
    values, shapley, count = frame.to_numpy(float), Shapley(model.fitted), len(model.inputs)
    masker = shap.maskers.Independent(shapley.background)

    def predict(rows: np.ndarray) -> np.ndarray:
        return model.fitted.predict(rows)[:, 0]

    def exact(rows: np.ndarray = values) -> np.ndarray:
        return shap.explainers.Exact(predict, masker)(rows, silent=True).values

    def permutation(evaluations: int, rows: np.ndarray = values) -> np.ndarray:
        explainer = shap.explainers.Permutation(predict, masker, seed=0)
        return explainer(rows, max_evals=evaluations, silent=True).values

    def kernel(evaluations: int) -> np.ndarray:
        explainer = shap.KernelExplainer(predict, shapley.background)
        return explainer.shap_values(values, nsamples=evaluations, l1_reg=False, silent=True)

    permutation(2 * count + 1, values[:1])  # shap compiles on first use
    times = {}
    if count <= EXACT_INPUTS:
        truth, times["exact"] = exact(), seconds(exact)
    else:
        rng, shape = np.random.default_rng(1), (TRUE_ROUNDS, len(shapley.background), count)
        shapley.orders, shapley.tolerance = rng.random(shape).argsort(), 0
        truth = shapley.contributions(values, model.fitted.predict(values))[..., 0]
    error = rms(model.explain(frame)[model.inputs].to_numpy() - truth)
    ours = seconds(lambda: model.explain(frame), repeats=3)
    for sampler in (permutation, kernel):
        times[sampler.__name__] = time_at(max(error, 1e-9), sampler, truth, 2 * count + 1)
    ratios = ", ".join(f"{peer} {took / ours:.1f}x" for peer, took in times.items())
    print(
        f"{name}, {count} inputs: {1000 * ours / len(values):.1f} ms a row, error "
        f"{error / rms(truth):.1%} of the contributions; shap takes {ratios}",
        flush=True,
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        warnings.simplefilter("ignore")
        for table in TABLES:
            compare(Path(sys.argv[1]), table)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            for table in TABLES:
                tfann.train(DATA / "tables" / f"{table}.csv", model_save_path=Path(scratch, table))
            run_among_peers("shap", __file__, scratch)

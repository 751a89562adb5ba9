"""The linear baseline: ridge regression, or multinomial logistic regression."""

import time

import numpy as np
from scipy.optimize import minimize

from tfann.model.network import Layer
from tfann.training.problem import Problem

_MOST_VALUES = 5_000_000
# Under a time limit: cautious multiplications a second, and what is fitted however late it is.
_WORK_PER_SECOND, _EXPONENTIAL_WORK = 4e9, 50
_LEAST_ROWS, _LEAST_LOGISTIC_STEPS = 300, 10


_RIDGE_PENALTIES = np.append(0, np.logspace(-9, 3, 49))  # per row
_FREEDOM_COST = 1.2  # counting degrees of freedom dearer keeps wide tables from collapsing
_KERNEL_PENALTY, _BIAS_PENALTY = 0.5, 0.01  # logistic: enough to keep separable classes finite


def _ridge(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Kernel rows and then the bias, with the penalty that generalised cross-validation picks."""
    if not weights.any():
        return np.zeros((x.shape[1] + 1, y.shape[1]))
    x_mean, y_mean = weights @ x / weights.sum(), weights @ y / weights.sum()
    root = np.sqrt(weights / weights.mean())[:, None]
    x, y = (x - x_mean) * root, (y - y_mean) * root
    is_wide = x.shape[1] > len(x)
    spectrum, vectors = np.linalg.eigh(x @ x.T if is_wide else x.T @ x)
    real = spectrum > 1e-12 * max(spectrum[-1], 1e-12)
    spectrum, vectors = spectrum[real], vectors[:, real]
    axes = x.T @ vectors / np.sqrt(spectrum) if is_wide else vectors
    along = axes.T @ (x.T @ y) / np.sqrt(spectrum)[:, None]  # y on the left singular vectors
    penalties = len(x) * _RIDGE_PENALTIES
    kept = spectrum / (spectrum + penalties[:, None])
    residual = (y**2).sum(axis=0) - (kept * (2 - kept)) @ along**2
    spare = (len(x) - 1 - _FREEDOM_COST * kept.sum(axis=1)).round(4).clip(1e-9)
    best = (residual.clip(1e-13 * len(x)) / spare[:, None] ** 2).argmin(axis=0)
    kernel = axes @ (kept[best].T * along / np.sqrt(spectrum)[:, None])
    return np.vstack([kernel, y_mean - x_mean @ kernel])


def _logistic(x: np.ndarray, y: np.ndarray, weights: np.ndarray, seconds: float) -> np.ndarray:
    x = np.column_stack([x, np.ones(len(x))])
    penalties = np.append(np.full(x.shape[1] - 1, _KERNEL_PENALTY), _BIAS_PENALTY)[:, None]
    rows, labels, deadline = np.arange(len(x)), y.argmax(axis=1), time.monotonic() + seconds

    def cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
        kernel = flat.reshape(x.shape[1], -1)
        logits = x @ kernel
        logits -= logits.max(axis=1, keepdims=True)
        odds = np.exp(logits)
        totals = odds.sum(axis=1)
        surprise = np.log(totals) - logits[rows, labels]
        odds *= (weights / totals)[:, None]
        odds[rows, labels] -= weights
        value = (penalties * kernel**2).sum() / 2 + weights @ surprise
        return value, (x.T @ odds + penalties * kernel).ravel()

    def stop_if_late(_: np.ndarray) -> None:
        if time.monotonic() >= deadline:
            raise StopIteration

    start = np.zeros(x.shape[1] * y.shape[1])
    found = minimize(
        cost, start, jac=True, method="L-BFGS-B", options={"maxiter": 100}, callback=stop_if_late
    )
    return found.x.reshape(x.shape[1], -1)


def _affordable_rows(problem: Problem, seconds: float) -> int:
    """A ridge fit cannot be stopped, and a logistic one only between steps, so time sizes them."""
    features, outputs = problem.data.x.shape[1], problem.schema.output_count
    row_work = features * min(features, len(problem.data))
    if problem.schema.classes:
        row_work = _LEAST_LOGISTIC_STEPS * outputs * (features + _EXPONENTIAL_WORK)
    elif not problem.cell_weights.all():
        row_work *= outputs
    in_time = max(seconds * _WORK_PER_SECOND / row_work, _LEAST_ROWS)
    return int(min(max(_MOST_VALUES // features, 1000), in_time))


def fit_linear(problem: Problem, fold: int, seconds: float) -> Layer:
    features = problem.data.x.shape[1]
    rows = problem.at_most(problem.train_rows(fold), _affordable_rows(problem, seconds), fold)
    x = problem.data.x[rows].astype(np.float64)
    y, weights = problem.y[rows], problem.cell_weights[rows]
    center, scale = x.sum(axis=0) / max(len(x), 1), np.ones(features)
    for feature in problem.schema.smooth_features if len(x) else ():
        scale[feature] = x[:, feature].std() if np.ptp(x[:, feature]) else 1.0
    x = (x - center) / scale
    if problem.schema.classes:
        solved = _logistic(x, y, weights[:, 0], seconds)
    elif weights.all():
        solved = _ridge(x, y, weights[:, 0])
    else:
        parts = [(x[w > 0], t[w > 0, None], w[w > 0]) for t, w in zip(y.T, weights.T, strict=True)]
        solved = np.hstack([_ridge(*part) for part in parts])
    kernel = solved[:-1] / scale[:, None]
    return Layer(kernel, solved[-1] - center @ kernel, "linear")

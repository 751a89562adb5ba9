"""The linear baseline: ridge regression, or multinomial logistic regression."""

import numpy as np
from scipy.optimize import minimize

from tfann.network import Layer, Member
from tfann.training.problem import Problem

_MOST_VALUES = 5_000_000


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
    penalties = len(x) * np.logspace(-9, 3, 49)
    kept = spectrum / (spectrum + penalties[:, None])
    residual = (y**2).sum(axis=0) - (kept * (2 - kept)) @ along**2
    # Counting each degree of freedom 1.2 times keeps the choice from collapsing on wide tables.
    spare = (len(x) - 1 - 1.2 * kept.sum(axis=1)).clip(1e-9)
    best = (residual.clip(1e-12) / spare[:, None] ** 2).argmin(axis=0)
    kernel = axes @ (kept[best].T * along / np.sqrt(spectrum)[:, None])
    return np.vstack([kernel, y_mean - x_mean @ kernel])


def _logistic(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    x = np.column_stack([x, np.ones(len(x))])
    penalties = np.append(np.full(x.shape[1] - 1, 0.5), 0.01)[:, None]

    def cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
        kernel = flat.reshape(x.shape[1], -1)
        logits = x @ kernel
        logits -= np.logaddexp.reduce(logits, axis=1, keepdims=True)
        value = (penalties * kernel**2).sum() / 2 - weights @ (y * logits).sum(axis=1)
        return value, (x.T @ ((np.exp(logits) - y) * weights[:, None]) + penalties * kernel).ravel()

    start = np.zeros(x.shape[1] * y.shape[1])
    found = minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": 100})
    return found.x.reshape(x.shape[1], -1)


def fit_linear(problem: Problem, fold: int) -> Member:
    features = problem.data.x.shape[1]
    rows = problem.at_most(problem.train_rows(fold), max(_MOST_VALUES // features, 1000), fold)
    x, y, weights = (
        problem.data.x[rows].astype(np.float64),
        problem.y[rows],
        problem.cell_weights[rows],
    )
    center, scale = x.sum(axis=0) / max(len(x), 1), np.ones(features)
    for feature in problem.schema.smooth_features if len(x) else ():
        scale[feature] = x[:, feature].std() if np.ptp(x[:, feature]) else 1.0
    x = (x - center) / scale
    if problem.schema.classes:
        solved = _logistic(x, y, weights[:, 0])
    elif weights.all():
        solved = _ridge(x, y, weights[:, 0])
    else:
        parts = [(x[w > 0], t[w > 0, None], w[w > 0]) for t, w in zip(y.T, weights.T, strict=True)]
        solved = np.hstack([_ridge(*part) for part in parts])
    kernel = solved[:-1] / scale[:, None]
    return Member((Layer(kernel, solved[-1] - center @ kernel, "linear"),))


def cross_fit_linear(problem: Problem, folds: list[int]) -> np.ndarray:
    """(N, O): each row's outputs from the fit that held it out."""
    outputs = np.full(problem.data.y.shape, np.nan)
    for fold in folds:
        held = problem.held_rows(fold)
        outputs[held] = fit_linear(problem, fold)(problem.data.x[held])
    return outputs

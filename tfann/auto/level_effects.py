"""One learned number for each level of a category that has too many for a feature each."""

import numpy as np

from tfann.auto.screening import orthonormal_powers
from tfann.model.network import Curves, Member, linear
from tfann.schema.encoding import UNSEEN, FeatureKind
from tfann.training.problem import Problem

_ROUNDS = 6  # in which the effects and the other inputs' trend take turns
_MOST_ROWS = 300_000


def coded_features(problem: Problem) -> list[int]:
    return [i for i, f in enumerate(problem.schema.features) if f.kind is FeatureKind.CODE]


def other_features(problem: Problem) -> list[int]:
    """Those of the inputs that have no code."""
    features = problem.schema.features
    coded = {features[index].input for index in coded_features(problem)}
    return [index for index, feature in enumerate(features) if feature.input not in coded]


def _shrunk_means(codes: np.ndarray, y: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """Random effects: a level with few rows is drawn towards 0 as far as their noise calls for."""
    totals = np.bincount(codes, weights, count)
    means = np.bincount(codes, weights * y, count) / totals.clip(1e-300)
    seen = np.count_nonzero(totals)
    if len(y) <= seen:
        return np.zeros(count)
    noise = weights @ (y - means[codes]) ** 2 / (len(y) - seen)
    spread = max((totals @ means**2 - seen * noise) / totals.sum(), 0)
    return means * totals * spread / (totals * spread + noise).clip(1e-300)


def with_level_effects(problem: Problem, output: int, others: Member, fold: int) -> Member:
    """The projection `others`, followed by each coded input's effect on the fold's rows."""
    schema, rows, coded = problem.schema, problem.train_rows(fold), coded_features(problem)
    rows = problem.at_most(rows[problem.cell_weights[rows, output] > 0], _MOST_ROWS, fold)
    inputs = [schema.features[index].input for index in coded]
    count = 1 + max(len(schema.inputs[index].levels) for index in inputs)  # the first is for none
    codes = (np.nan_to_num(problem.data.values[rows][:, inputs], nan=UNSEEN) - UNSEEN).astype(int)
    y, weights = problem.y[rows, output], problem.cell_weights[rows, output]
    powers = orthonormal_powers(others(problem.data.x[rows]))
    basis = np.column_stack([np.ones(len(rows)), *powers])
    inverse = np.linalg.pinv(basis.T @ basis, hermitian=True)
    effects, of_rows = np.zeros((len(coded), count)), np.zeros((len(coded), len(rows)))
    for _ in range(_ROUNDS):
        rest = y - basis @ (inverse @ ((y - of_rows.sum(axis=0)) @ basis))
        for n, own in enumerate(codes.T):
            effects[n] = _shrunk_means(own, rest - of_rows.sum(axis=0) + of_rows[n], weights, count)
            of_rows[n] = effects[n, own]
    knots = np.array([(np.arange(count) + UNSEEN) / schema.features[i].scale for i in coded])
    (layer,) = others.layers
    kernel = np.pad(layer.kernel, ((0, len(coded)), (0, len(coded))))
    kernel[-len(coded) :, -len(coded) :] = np.eye(len(coded))
    curves = Curves(np.array(coded), knots, effects[..., None])
    return linear(kernel, np.pad(layer.bias, (0, len(coded))), curves)

import json

import numpy as np
import pandas as pd
import pytest
from helpers import DATA, QUICK, needs_public_data, rmse, smooth
from sklearn.linear_model import LinearRegression

import tfann


def test_the_baseline_is_linear_regression_on_the_same_folds():
    frame = smooth()
    tfann.train(frame, **QUICK, folds=4, model_save_path="m")
    folds, errors = pd.read_csv("m/cross_validation.csv").fold, []
    for fold in range(1, 5):
        train, held = frame[folds != fold], frame[folds == fold]
        errors += list(
            LinearRegression().fit(train[[*"abc"]], train.y).predict(held[[*"abc"]]) - held.y
        )
    found = tfann.load("m").outcome["baseline"]["cross_validation"]["y"]["rmse"]
    assert found == pytest.approx(rmse(np.array(errors), 0), rel=0.01)


def test_too_few_distinct_rows_are_split_with_a_note():
    frame = smooth().assign(a=lambda f: f.a.round() + 0.5)[["a", "y"]]
    assert "3 distinct rows" in " ".join(tfann.train(frame, **QUICK, folds=5).outcome["notes"])


@needs_public_data
@pytest.mark.parametrize(
    ("name", "most"), [("thurber", 1.25), ("hahn1", 1.1), ("gauss3", 1.1), ("chwirut1", 1.55)]
)
def test_bayesian_on_five_folds_stays_near_the_certified_noise(name, most):
    """Chwirut1 has 22 distinct inputs, so a fold that holds out an end one must extrapolate."""
    certified = json.loads((DATA / "nist" / "certified.json").read_text())[name]
    model = tfann.train(DATA / "nist" / f"{name}.csv", regularization="bayesian", folds=5)
    error = model.outcome["cross_validation"]["y"]["rmse"]
    assert 0.9 < error / certified["residual_standard_deviation"] < most

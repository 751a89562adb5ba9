import numpy as np
import pandas as pd
from helpers import problem_of, r2

import tfann
from tfann.auto.screening import useful_features
from tfann.training.problem import ALL_ROWS


def friedman(rows, columns, seed):
    """Five inputs matter; the third only by its square."""
    rng = np.random.default_rng(seed)
    x = rng.random((rows, columns))
    y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + x[:, 3:5] @ [10, 5]
    return pd.DataFrame(x).add_prefix("x").assign(y=y + rng.normal(0, 0.5, rows))


def test_a_few_useful_inputs_are_found_among_hundreds_and_honestly_scored():
    model, new = tfann.train(friedman(200, 300, 0)), friedman(1000, 300, 1)
    found = r2(model.predict(new), new.y)
    assert found > 0.95 and abs(model.outcome["cross_validation"]["y"]["r2"] - found) < 0.04


def test_a_folds_held_out_rows_have_no_say_in_its_inputs():
    frame = friedman(200, 100, 0)
    problem = problem_of(frame)
    assert set(range(5)) <= set(useful_features(problem, ALL_ROWS, 0))
    held = problem.held_rows(0)
    frame.loc[held, "y"] = 30 * frame.x50[held]
    assert useful_features(problem_of(frame), 0, 0) == useful_features(problem, 0, 0)

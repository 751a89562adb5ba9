"""Small tables and smooth laws get small, smooth models, without Keras."""

import itertools
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import problem_of, process, rmse, smooth
from numpy.polynomial.polynomial import polyvander2d

import tfann
from tfann.model.network import summed
from tfann.store.checkpoint import Journal
from tfann.training.quadratic import Quadratic
from tfann.training.session import Session


def coverage(model, rows):
    found = model.predict(rows, interval=0.9)
    return rows.y.between(found.predict_low, found.predict_high).mean()


def test_a_composite_design_gets_a_small_model_that_no_baseline_beats():
    def law(x):
        return 80 - 6 * x[:, 0] ** 2 - 3 * x[:, 1] ** 2 + 4 * x[:, 0] * x[:, 1] + 2 * x[:, 0]

    rng, star = np.random.default_rng(0), 1.414 * np.vstack([np.eye(2), -np.eye(2)])
    x = np.vstack([list(itertools.product([-1, 1], repeat=2)), star, np.zeros((5, 2))])
    model, new = tfann.train(x, rng.normal(law(x), 0.3)), rng.uniform(-1, 1, (200, 2))
    assert rmse(model.predict(new), law(new)) < 0.4 and model.fitted.network.size < 3000
    assert "does better" not in model.outcome["verdict"]["y"]


def test_the_saved_quadratic_is_the_least_squares_one():
    frame = smooth(60, noise=0).assign(y=lambda f: 3 * f.a * f.b - f.c**2, z=lambda f: f.a**2 + f.b)
    problem = problem_of(frame, target=["y", "z"])
    surface = Quadratic(problem)
    [members] = surface.members(surface.fit([-1], Session(Journal.blank())))
    found = problem.schema.decode(summed(members, problem.data.x))
    np.testing.assert_allclose(found, frame[["y", "z"]], atol=2e-3)


def test_a_calibration_grid_is_as_good_as_a_polynomial_between_its_points():
    rng = np.random.default_rng(0)

    def readings(pressure, heat):
        signal = (pressure - 0.08 * pressure**2) * (1 + 0.12 * heat) + 0.03 * heat**2
        return pd.DataFrame({"signal": rng.normal(signal, 2e-4), "heat": heat, "y": 100 * pressure})

    known = readings(*np.repeat(np.mgrid[0:1:9j, 0:1:5j].reshape(2, -1), 3, axis=1))
    fresh, model = readings(*rng.random((2, 1000))), tfann.train(known)
    terms = [polyvander2d(rows.signal, rows.heat, [3, 2]) for rows in (known, fresh)]
    polynomial = terms[1] @ np.linalg.lstsq(terms[0], known.y)[0]
    assert rmse(model.predict(fresh), fresh.y) < 1.1 * rmse(polynomial, fresh.y)
    assert 0.83 < coverage(model, fresh) < 0.98


def test_many_targets_of_a_smooth_law_have_its_curvature_also_in_float32():
    def law(x):
        return x[:, [1]] * np.exp(-np.exp(x[:, [0]]) * np.linspace(0.1, 1, 20)) + x[:, [2]] ** 2

    rng, step = np.random.default_rng(0), np.array([0.01, 0, 0])
    x, new = rng.uniform(0, 1, (120, 3)), rng.uniform(0.1, 0.9, (50, 3))
    model = tfann.train(x, law(x))
    found, true = (f(new + step) - 2 * f(new) + f(new - step) for f in (model.predict, law))
    assert np.linalg.norm(found - true) < 0.05 * np.linalg.norm(true)
    assert model.export("c", "m.h", float32=True)["largest_difference"] < 1e-4


def test_a_smooth_table_needs_no_tensorflow_and_no_second_process():
    smooth(60).to_csv("t.csv", index=False)
    script = """
import pathlib, sys, tfann
sys.path.append(pathlib.Path("."))
tfann.train("t.csv", model_save_path="m")
assert not {"tensorflow", "keras"} & set(sys.modules)
print(*sorted(path.name for path in pathlib.Path("m").iterdir()))
"""
    names = process(sys.executable, "-c", script).out.split()
    assert "model.npz" in names and "model.keras" not in names


def test_scores_and_intervals_are_those_of_the_student_that_is_saved():
    a = np.random.default_rng(0).random(3000)
    frame = pd.DataFrame({"a": a, "y": np.sin(90 * a) + a})
    model, fresh = tfann.train(frame[:1000]), frame[1000:]
    assert any(f["is_distilled"] and f["shares"][0] for f in model.outcome["families"])
    error = model.outcome["cross_validation"]["y"]["rmse"]
    assert error == pytest.approx(rmse(model.predict(fresh), fresh.y), rel=0.5)
    assert 0.85 < coverage(model, fresh) < 0.97

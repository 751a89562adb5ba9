import numpy as np
from helpers import problem_of, smooth

from tfann.auto.blend import blend_shares


def test_unrelated_errors_are_weighted_by_their_inverse_variances():
    problem = problem_of(smooth(200))
    directions = np.linalg.qr(np.random.default_rng(0).normal(size=(200, 3)))[0].T[..., None]
    outputs = problem.y + directions * np.array([1, 2, 30])[:, None, None]
    shares = blend_shares(problem, outputs, np.arange(200))
    np.testing.assert_allclose(shares[:, 0], [0.8, 0.2, 0], atol=0.01)


def test_no_share_is_negative_or_goes_to_a_family_that_skips_the_target():
    problem = problem_of(smooth(50).assign(z=lambda f: f.a * f.b), target=["y", "z"])
    outputs = problem.y + np.array([[1, 1], [2, 2], [np.nan, 0]])[:, None]
    shares = blend_shares(problem, outputs, np.arange(50))
    np.testing.assert_allclose(shares, [[1, 0], [0, 0], [0, 1]], atol=1e-6)

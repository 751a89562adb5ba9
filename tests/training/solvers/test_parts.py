"""The solvers' parts against answers that are worked out in another way."""

import numpy as np
import pytest
from helpers import problem_of, smooth

from tfann.config.keys import KEYS
from tfann.model.network import Layer, Member, Stack
from tfann.training.solvers.lm_network import LmNetwork
from tfann.training.solvers.normal_equations import NormalEquations
from tfann.training.solvers.registry import OPTIMIZERS


@pytest.mark.parametrize("activation", ["tanh", "silu", "softplus"])
@pytest.mark.parametrize("has_skip", [False, True])
def test_the_jacobian_equals_finite_differences(activation, has_skip):
    rng, stack = np.random.default_rng(0), Stack((3, 4, 5, 2), (activation, activation, "linear"))
    network = LmNetwork(stack, None, (0, 1), has_skip)
    weights, x, roots = rng.normal(size=network.size), rng.normal(size=(7, 3)), rng.random((7, 2))
    nudges = 1e-6 * np.eye(network.size)
    slopes = np.array([network(weights + h, x) - network(weights - h, x) for h in nudges]) / 2e-6
    found = np.stack(list(network.jacobians(weights, x, roots, np.float64)), axis=-1)
    np.testing.assert_allclose(found, slopes * roots, atol=1e-6)


@pytest.mark.parametrize(("rows", "is_dual"), [(8, True), (60, False)])
def test_the_dual_and_the_primal_solve_the_same_equations(rows, is_dual):
    rng = np.random.default_rng(0)
    jacobian, errors, diagonal = rng.normal(size=(30, rows)), rng.normal(size=rows), rng.random(30)
    blocks = [(jacobian[:, :3], errors[:3]), (jacobian[:, 3:], errors[3:])]
    normal = NormalEquations(blocks, 30, rows)
    inverse = np.linalg.inv(jacobian @ jacobian.T + np.diag(diagonal))
    assert normal.is_dual == is_dual
    np.testing.assert_allclose(normal.solve(diagonal, normal.gradient), inverse @ jacobian @ errors)
    np.testing.assert_allclose(normal.determined(diagonal), 1 - diagonal * np.diag(inverse))


def test_a_projection_and_a_skip_fold_into_members():
    rng = np.random.default_rng(0)
    projection = Layer(rng.normal(size=(6, 3)), rng.normal(size=3), "linear")
    network = LmNetwork(
        Stack((3, 4, 1), ("tanh", "linear")), None, (1,), True, Member((projection,))
    )
    weights, x = rng.normal(size=network.size), rng.normal(size=(9, 6))
    expected = network(weights, x @ projection.kernel + projection.bias) * [0, 1]
    np.testing.assert_allclose(sum(m(x) for m in network.members(weights, 2)), expected)


@pytest.mark.parametrize("mixes", [0, 3])
@pytest.mark.parametrize("thin", [0, 4])
def test_bins_fold_into_curves(mixes, thin):
    from tfann.auto.binned_graph import BinnedGraph
    from tfann.backend.startup import ops

    frame = smooth(90).assign(kind=["p", "q", "r"] * 30, b=lambda f: f.b.round())
    problem, rng = problem_of(frame, target="y"), np.random.default_rng(0)
    graph = BinnedGraph(problem, (5, 4), 8, mixes, obeys=False)
    weights = rng.normal(0, 0.5, len(graph.pace)).astype(np.float32)
    x = np.vstack([problem.data.x, 4 * problem.data.x])  # beyond the knots too
    rows = ops.convert_to_tensor(graph.prepare(x).T, "float32")
    trained = graph.forward(ops.convert_to_tensor(weights), rows, (), thin)
    np.testing.assert_allclose(graph.member(weights)(x), np.transpose(trained), atol=1e-5)


def test_the_key_offers_the_registered_optimizers():
    assert KEYS["optimizer"].metadata["rule"].expects == f"one of auto, {', '.join(OPTIMIZERS)}"

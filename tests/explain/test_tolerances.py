import numpy as np
import pytest
from helpers import mixture, plane, smooth
from scipy.stats import norm

import tfann


@pytest.fixture(scope="module")
def model():
    return plane(smooth().eval("y = 1 + 2 * a - 3 * b + c"), folds=3)


def test_a_plane_of_normal_and_uniform_inputs(cli, model):
    model.save("m")
    command = [
        "predict",
        "--model",
        "m",
        "--at",
        "c=1",
        "--vary",
        "a=1+-0.1",
        "--vary",
        "b=0.8:1.2",
    ]
    found = cli(*command, "--json").json["targets"]["y"]
    variances = np.array([0.2**2, 1.2**2 / 12])
    assert [found["mean"], found["deviation"]] == pytest.approx([1, variances.sum() ** 0.5], 1e-3)
    shares = list(found["variance_shares"].values())
    assert shares == pytest.approx(variances / variances.sum(), abs=2e-3)
    ran = cli(*command, "--require", "y >= 1")
    assert "50% of the draws meet y >= 1" in ran.out and "own RMSE" in ran.out


@pytest.mark.parametrize(("given", "at"), [("1±0.1", {}), ("1 +/- 10%", {}), ("+-0.1", {"a": 1})])
def test_percentiles_and_the_share_that_meets_a_specification(model, given, at):
    found = model.vary({"a": given}, at | {"b": 1, "c": 1}, require=["y >= 0.7", "y < 1.1"])
    y = norm(1, 0.2)
    assert found["share_met"] == pytest.approx(y.cdf(1.1) - y.cdf(0.7), abs=1e-3)
    assert found["targets"]["y"]["percentiles"]["95"] == pytest.approx(y.ppf(0.95), abs=1e-3)
    assert not found["notes"]


def test_a_product_shares_its_joint_variance():
    model = tfann.train(smooth().eval("y = a * b"), formula="k * a * b")
    found = model.vary({"a": "0+-1", "b": "1+-1"})["targets"]["y"]
    assert found["deviation"] == pytest.approx(2**0.5, abs=0.02)
    assert found["variance_shares"] == pytest.approx({"a": 0.75, "b": 0.25}, abs=0.02)


def test_it_says_when_draws_leave_the_data(model):
    found = model.vary({"a": (1, 3)})
    assert found["share_outside"] == pytest.approx(0.5, abs=0.02)
    assert "WARNING" in found["notes"][-1] and "a passes" in found["notes"][-1]


def test_the_other_parts_of_a_mixture_give_way():
    found = plane(mixture()).vary(
        {"resin": "30+-2"}, require="abs(resin + filler + fibre + oil - 100) < 1e-6"
    )
    assert found["share_met"] == 1


@pytest.mark.parametrize(
    ("vary", "words"),
    [
        ({"a": "1"}, "70.-1"),
        ({"a": "1+--1"}, "negative"),
        ({"c": "0:1"}, "both set"),
        ({}, "which"),
    ],
)
def test_mistakes(model, vary, words):
    with pytest.raises(tfann.TfannError, match=words):
        model.vary(vary, at={"c": 1})

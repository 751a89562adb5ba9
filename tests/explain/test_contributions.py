import itertools
import math
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, plane, smooth, with_alloy

import tfann
from tfann.model.network import Layer, Member, single
from tfann.model.typical import made_up_rows


def test_a_plane_gives_each_slope_times_the_distance_from_the_mean():
    frame = smooth().assign(a=lambda f: np.exp(2 * f.a))  # skewed, so that the median would not do
    frame = frame.assign(y=2 * frame.a - 5 * frame.b + 1)
    found = plane(frame).explain(frame[10:30])
    expected = (frame[["a", "b", "c"]] - frame[["a", "b", "c"]].mean()) * [2, -5, 0]
    pd.testing.assert_frame_equal(found[["a", "b", "c"]], expected[10:30], atol=1e-5)
    assert found.baseline.to_numpy() == pytest.approx(frame.y.mean())


def test_a_category_and_a_date_are_one_input_each():
    frame = with_alloy(smooth().assign(y=0.0), ["p", "q", "r", "s"])
    frame.insert(0, "day", pd.date_range("2020-01-01", periods=240, freq="4D"))
    found = plane(frame).explain(frame[:4])
    assert list(found) == ["day", "a", "b", "c", "alloy", "baseline", "predict"]
    assert found.alloy.tolist() == pytest.approx([-1.5, -0.5, 0.5, 1.5], abs=1e-5)


def by_definition(model, row):
    """The sum over all coalitions."""
    background, count = made_up_rows(model.fitted), len(row)
    coalitions = list(itertools.product([False, True], repeat=count))
    worth = {own: model.predict(np.where(own, row, background)).mean() for own in coalitions}
    found = np.zeros(count)
    for own, index in itertools.product(coalitions, range(count)):
        if not own[index]:
            gain = worth[(*own[:index], True, *own[index + 1 :])] - worth[own]
            found[index] += gain / count / math.comb(count - 1, sum(own))
    return found


@pytest.mark.parametrize(("count", "error"), [(1, 1e-9), (2, 1e-9), (4, 1e-9), (7, 0.04)])
def test_a_network_gives_what_the_definition_gives(count, error):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 2, (200, count))
    model = plane(x, y=x.sum(axis=1))
    hidden = Layer(rng.normal(size=(count, 8)) / 2, rng.normal(size=8), "tanh")
    member = Member((hidden, Layer(rng.normal(size=(8, 1)), np.zeros(1), "linear")))
    model.fitted = replace(model.fitted, network=single(member))
    found, expected = model.explain(x[:1]).to_numpy()[0], by_definition(model, x[0])
    np.testing.assert_allclose(found[:count], expected, atol=error * np.abs(expected).max())
    assert found[:-1].sum() == pytest.approx(model.predict(x[:1])[0], abs=1e-12)


def test_a_product_is_shared_equally_between_its_factors():
    """With a target in logarithm, a plane of logged inputs is exactly a*b."""
    frame = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (400, 6)), columns=list("abcdef"))
    model = plane(frame.assign(y=frame.a * frame.b), log=["a", "b", "y"])
    found = model.explain(at={"a": 2, "b": 2}).iloc[0]
    assert found[["a", "b"]].tolist() == pytest.approx([(4 - 1.5**2) / 2] * 2, abs=0.03)
    assert found[list("cdef")].abs().max() < 1e-6


def test_four_hundred_inputs():
    rng = np.random.default_rng(0)
    x, slopes = rng.normal(size=(600, 400)), rng.normal(size=400)
    found = plane(x, y=x @ slopes).explain(x[:3]).to_numpy()[:, :400]
    np.testing.assert_allclose(found, (x[:3] - x.mean(axis=0)) * slopes, atol=1e-4)


def test_the_command_from_the_saved_model_alone(saved, cli):
    Path("m").mkdir()
    Path("m/model.npz").write_bytes((saved / "model.npz").read_bytes())
    smooth(5, seed=2).to_csv("t.csv", index=False)
    rows = cli("explain", "t.csv", "--model", "m", "--json", "--output", "all.csv").json["rows"]
    predicted = cli("predict", "t.csv", "--model", "m", "--json").json["predictions"]["predict"]
    for row, expected in zip(rows, predicted, strict=True):
        own = row["y"]
        assert own["baseline"] + sum(own["contributions"].values()) == pytest.approx(expected)
        assert own["predict"] == pytest.approx(expected)
    assert pd.read_csv("all.csv").b.tolist() == pytest.approx(
        [r["y"]["contributions"]["b"] for r in rows]
    )
    [third] = cli("explain", "t.csv", "--model", "m", "--row", 3, "--json").json["rows"]
    assert third["y"]["contributions"] == pytest.approx(rows[2]["y"]["contributions"])
    out = cli(
        "explain", "t.csv", "--model", "m", "--row", 3, "--at", "b=2", "--output", "w.svg"
    ).out
    assert "baseline" in out and "####" in out
    assert "b = 2" in "".join(ElementTree.parse("w.svg").getroot().itertext())
    for words, *arguments in (
        ("has no row 6", "t.csv", "--row", 6),
        ("count from 1", "t.csv", "--row", 0),
        ("--row N", "t.csv", "--output", "w.svg"),
        ("would overwrite", "t.csv", "--output", "t.csv"),
        ("Say what to explain",),
    ):
        assert words in cli("explain", *arguments, "--model", "m", code=2).err


def test_several_targets_gaps_and_a_row_with_no_prediction():
    frame = smooth().assign(z=lambda f: np.exp(f.a), b=lambda f: f.b + 1)
    model = tfann.train(frame, target=["y", "z"], log=["z", "b"], **QUICK)
    rows = frame[:3].assign(a=[1, np.nan, 1], b=[1, 2, -1])
    found = model.explain(rows, output="e.csv")
    for place, name in enumerate("yz"):
        total = found[name].drop(columns="predict").sum(axis=1, skipna=False)
        np.testing.assert_allclose(total, model.predict(rows)[:, place])
    assert found["y"].a.isna().tolist() == [False, False, True]
    assert pd.read_csv("e.csv")[["row", "target"]].values.tolist()[:3] == [
        [1, "y"],
        [1, "z"],
        [2, "y"],
    ]


def test_made_up_rows_keep_spreads_gaps_and_links_but_no_row():
    frame = smooth(600).assign(b=lambda f: -f.a + 0.2 * f.b, c=lambda f: f.c.where(f.index % 4 > 0))
    rows = made_up_rows(plane(frame).fitted)
    assert np.corrcoef(rows[:, 0], rows[:, 1])[0, 1] == pytest.approx(
        frame.a.corr(frame.b), abs=0.03
    )
    assert np.nanstd(rows, axis=0) == pytest.approx(frame.std()[:3], rel=0.02)
    assert np.isnan(rows[:, 2]).mean() == 0.25
    few = smooth(12)
    assert not np.isin(made_up_rows(plane(few).fitted), few).any()


@pytest.mark.parametrize("seed", range(4))
def test_the_baseline_of_a_logged_target_is_its_mean_prediction(seed):
    frame = smooth(600, seed).assign(y=lambda f: np.exp(2 * (f.a + f.b - f.c)))
    expected = (np.expm1(4) / 4) ** 2 * -np.expm1(-4) / 4  # the mean over uniform inputs
    assert plane(frame, log="y").explain(frame[:1]).baseline[0] == pytest.approx(expected, rel=0.2)

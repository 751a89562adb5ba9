from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import columns_of, mixture, problem_of, smooth
from scipy.integrate import quad
from scipy.spatial.distance import cdist, pdist
from scipy.stats import norm

import tfann
from tfann.design.promise import _log_improvement
from tfann.design.surrogate import Surrogate


def hill(frame):
    return frame.assign(y=-((frame.a - 1.4) ** 2) - (frame.b - 0.6) ** 2)


START = hill(smooth(8)[["a", "b"]])


def runs(data, **wish):
    return pd.DataFrame([run["inputs"] for run in tfann.suggest(data, **wish)["runs"]])


@pytest.mark.parametrize("z", [-30, -4, 0, 2, 9])
def test_the_expected_improvement_is_its_integral(z):
    integral = quad(
        lambda gain: gain * np.exp(norm.logpdf(gain - z) - norm.logpdf(min(z, 0))), 0, 20
    )
    expected = np.log(integral[0]) + norm.logpdf(min(z, 0))
    assert _log_improvement(np.array([z]))[0] == pytest.approx(expected, abs=1e-4)


def test_the_posterior_is_the_textbooks():
    problem, new, planned = (
        problem_of(START, folds=2),
        np.array([[0.3, 1.0]]),
        np.array([[0.4, 1.1]]),
    )
    surrogate = Surrogate(problem, np.array([[0.0, 0], [2, 2]]))
    surrogate.expect(planned)
    kernel = surrogate._posteriors[0].kernel
    points = kernel.points(problem.schema.encode(np.vstack([problem.data.values, planned, new])))
    shared = kernel.covariance(points, points)

    def weights(count):
        return np.linalg.solve(
            shared[:count, :count] + surrogate.noise * np.eye(count), shared[:count, -1]
        )

    variances = [shared[-1, -1] - weights(count) @ shared[:count, -1] for count in (8, 9)]
    expected = [weights(8) @ problem.y[:, 0], *variances]
    assert surrogate.moments(new).ravel() == pytest.approx(expected, rel=1e-5)


def test_batches_climb_the_hill_with_runs_that_differ():
    frame = START
    for _ in range(3):
        found = runs(frame, maximize="y", bounds={"a": (0, 2), "b": (0, 2)})
        assert pdist(found).min() > 0.05 and cdist(found, frame[["a", "b"]]).min() > 0.009
        frame = pd.concat([frame, hill(found)], ignore_index=True)
    assert frame.y.max() > -0.005 > START.y.max()


def test_with_no_aim_it_goes_where_no_run_was_and_rows_under_way_count():
    frame = smooth(40).eval("a = a / 2")
    found = runs(frame, bounds={"a": (0, 3)}, runs=2)
    assert (found.a > 2).all()
    waiting = tfann.suggest(pd.concat([frame, found]), bounds={"a": (0, 3)}, runs=2)
    later = pd.DataFrame([run["inputs"] for run in waiting["runs"]])
    assert cdist(later, found).min() > 0.5 and "under way: 2 rows" in str(waiting["notes"])


def test_a_mixture_with_a_category_a_count_and_requirements():
    frame = mixture(20).assign(passes=[1, 2, 3, 5] * 5, mill=list("ppqqq") * 4)
    frame["y"] = frame.pop("y") + 9 * (frame.mill == "p") + frame.passes
    wish = {"minimize": "resin + 2*passes", "require": ["y >= 60", "oil/resin >= 0.3"]}
    found = tfann.suggest(frame, **wish, target="y", bounds={"oil": (0, 40)}, runs=5)["runs"]
    inputs = pd.DataFrame([run["inputs"] for run in found])
    assert inputs.iloc[:, :4].sum(axis=1).tolist() == pytest.approx([100] * 5, abs=1e-6)
    assert set(inputs.passes) <= {1, 2, 3, 4, 5} and "p" in set(inputs.mill)
    assert (inputs.oil / inputs.resin >= 0.3).all() and min(r["outputs"]["y"] for r in found) >= 60


def test_confidence_and_a_wanted_value():
    frame = smooth(30)
    for run in tfann.suggest(frame, target="y", minimize="b + c", require="y >= 2", confidence=0.9)[
        "runs"
    ]:
        assert run["intervals"]["y"][0] >= 2
    for run in tfann.suggest(frame, want={"y": 1.5}, runs=3)["runs"]:
        assert run["outputs"]["y"] == pytest.approx(1.5, abs=0.01)
    assert "best chance" in str(tfann.suggest(frame, require="y >= 50", runs=1)["notes"])


def test_the_file_is_ready_to_fill_in_and_to_be_read_again(cli):
    frame = START.assign(oven="B", note="")[["a", "b", "oven", "y", "note"]]
    frame.insert(0, "date", pd.date_range("2026-03-20", periods=8))
    frame.insert(0, "run", range(1, 9))
    frame.to_csv("t.csv", sep=";", decimal=",", index=False)
    cli("suggest", "t.csv", "--maximize", "y", "--runs", 3, "--output", "next.csv")
    found = pd.read_csv("next.csv", sep=";", decimal=",")
    assert list(found) == [*frame, "predict", "predict_low", "predict_high"] and len(found) == 3
    assert found[["run", "date", "y"]].isna().all(axis=None) and set(found.oven) == {"B"}
    pd.concat([frame, hill(found)]).to_csv("t.csv", index=False)
    again = cli("suggest", "t.csv", "--maximize", "y", "--json").json["runs"][0]
    assert list(again["inputs"]) == ["a", "b"] and list(again["outputs"]) == ["y"]
    before = Path("t.csv").read_bytes()
    assert "would overwrite" in cli("suggest", "t.csv", "--output", "t.csv", code=2).err
    assert Path("t.csv").read_bytes() == before


def test_the_results_are_the_targets_or_else_the_last_column():
    frame = START.assign(z=START.a / 2 + START.b**2 / 9)
    wish = {"maximize": "y", "require": "z <= 1", "runs": 1}
    assert list(runs(frame, **wish, target=["y", "z"])) == ["a", "b"]
    assert list(runs(START.assign(predict=1.5), maximize="y", fix={"a": 1}, runs=1)) == ["a", "b"]
    for wish in (
        {"maximize": "b"},
        {"minimize": "y + a"},
        {"require": "a <= 1"},
        {"want": {"b": 1}},
    ):
        with pytest.raises(tfann.TfannError, match="--target"):
            tfann.suggest(START, **wish)


def test_a_setting_that_never_changed_is_explored_if_it_gets_bounds():
    found = runs(START.assign(c=5.5)[["a", "b", "c", "y"]], bounds={"c": (1, 9)})
    assert found.c.max() - found.c.min() > 4


def test_a_small_grid_runs_out():
    frame = pd.DataFrame({"a": [1, 1, 2, 2], "b": list("pqpr"), "y": [1.0, 2, 4, 3]})
    assert sorted(runs(frame, maximize="y").itertuples(False, None)) == [(1, "r"), (2, "q")]


@pytest.mark.parametrize(
    ("wish", "words"),
    [
        (
            {"require": ["a >= 1.5", "b <= 1", "a + b <= 1.2"]},
            '"a >= 1.5" and "a . b <= 1.2" conflict',
        ),
        ({"minimize": "a + b"}, "names only settings"),
        ({"runs": 0}, "1 to 200"),
        ({"maximize": "yy"}, "Did you mean 'y'"),
    ],
)
def test_mistakes(wish, words):
    with pytest.raises(tfann.TfannError, match=words):
        tfann.suggest(START, target="y", **wish)


def test_a_filled_in_file_is_read_beside_the_first_and_never_overwritten(cli):
    START.to_csv("t.csv", index=False)
    goal = ["--target", "y", "--maximize", "y - a/9", "--require", "a + b <= 3"]
    cli("suggest", "t.csv", *goal, "--output", "next.csv")
    cli("suggest", "t.csv", *goal, "--output", "next.csv")
    assert "under way: 4 rows" in cli("suggest", "t.csv", "next.csv", *goal).err
    hill(pd.read_csv("next.csv")).to_csv("next.csv", index=False)
    assert "holds results" in cli("suggest", "t.csv", "--output", "next.csv", code=2).err
    assert cli("inspect", "t.csv", "next.csv", "--json").json["rows"] == 12


def test_whole_numbers_so_far_do_not_overrule_the_goal():
    frame = pd.DataFrame(
        {"pH": range(4, 10), "dose": [1, 2] * 3, "extra": 0, "y": [1, 3, 6, 8, 5, 2.5]}
    )
    found = runs(frame, target="y", maximize="y", bounds={"extra": (0, 0.5)}, require="dose == 1.5")
    assert (
        found.dose.tolist() == pytest.approx([1.5] * 4) and found.extra.max() > 0 and "pH" in found
    )
    stepped = frame.assign(dose=10 * frame.pH - 5)
    found = runs(stepped, bounds={"pH": (4, 9), "dose": (30, 90)})
    assert (found.dose != 10 * found.pH - 5).any()


@pytest.mark.parametrize("edit", [lambda text: text + "a remark\n", lambda text: text.upper()])
def test_a_sheet_is_replaced_only_while_it_is_as_it_was_written(cli, edit):
    START.to_csv("t.csv", index=False)
    command = ["suggest", "t.csv", "--maximize", "y", "--runs", 1, "--output", "next.csv"]
    cli(*command)
    Path("next.csv").write_text(edited := edit(Path("next.csv").read_text()))
    assert "left alone" in cli(*command, code=2).err and Path("next.csv").read_text() == edited


def test_a_sheet_reads_back_with_its_levels_names_and_durations(cli):
    frame = smooth(12).rename(columns={"a": "-log a"})
    frame["b"], frame["c"] = ["+N", "=K", "@P"] * 4, [f"{20 + n * 5 % 12}:30:00" for n in range(12)]
    frame.to_csv("t.csv", index=False)
    proposed = cli("suggest", "t.csv", "--maximize", "y", "--output", "next.csv", "--json").json
    sheet = pd.read_csv("next.csv")
    assert sheet.columns[0] == "'-log a" and sheet.b.str.startswith("'").all()
    sheet.assign(y=1.0).to_csv("next.csv", index=False)
    columns = columns_of(["t.csv", "next.csv"], target="y")
    assert columns["b"].column.levels == ("+N", "=K", "@P") and not columns["c"].problem
    assert columns["c"].values[12:].tolist() == [run["inputs"]["c"] for run in proposed["runs"]]


@pytest.mark.parametrize("size", [1e11, 1e13, 1e40, 1e308])
def test_a_vast_bound_gives_runs_or_a_message(size):
    try:
        assert len(runs(START, maximize="y", bounds={"a": (-size, size)}, runs=1)) == 1
    except tfann.TfannError as error:
        assert size > 1e12 and "reaches so far" in str(error)

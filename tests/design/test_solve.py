import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, fault, mixture, plane, process, smooth

import tfann
from tfann.store.archive import json_array, read_arrays, write_arrays


def test_solve_on_the_demo(demo, cli):
    tfann.train(
        demo / "train.csv",
        **QUICK | {"every_hidden_floor_num": 8},
        folds=3,
        model_save_path="model/predict_model",
    )
    answers = cli("solve", "--want", "y=20", "--fix", "x2=2", "--bounds", "x3=2:5", "--json").json[
        "answers"
    ]
    assert len({round(answer["inputs"]["x1"], 1) for answer in answers}) == 3
    for answer in answers:
        x1, x2, x3 = answer["inputs"].values()
        assert abs(6 * x1 - 3 * x2 + x3**2 - 20) < 0.3 and x2 == 2 and 2 <= x3 <= 5
        assert answer["intervals"]["y"][0] < 20 < answer["intervals"]["y"][1]
    assert "not reachable" in cli("solve", "--want", "y=500", code=1).out
    assert "Did you mean 'x1'" in cli("solve", "--want", "y=5", "--fix", "x11=1", code=2).err


def test_solve_keeps_inputs_together_unless_it_may_extrapolate():
    frame = smooth(400).assign(
        b=lambda f: f.a + 0.05 * (f.b - 1), kind=lambda f: np.where(f.c > 1, "hot", "cold")
    )
    model = tfann.train(
        frame.assign(y=3 * frame.a - 2 * frame.b + frame.c),
        target="y",
        hidden_floors_num=0,
        optimizer="lm",
    )
    best = model.solve(maximize="y")["answers"][0]["inputs"]
    assert abs(best["a"] - best["b"]) < 0.15 and best["a"] > 1.7 and best["kind"] == "hot"
    best = model.solve(maximize="y", bounds={"b": (-1, 2)}, extrapolate=True)["answers"][0][
        "inputs"
    ]
    assert best["b"] == pytest.approx(-1)


def test_solve_with_two_targets_and_a_category():
    frame = smooth(400).assign(kind=["p", "q"] * 200)
    frame = frame.assign(y=frame.a + frame.b, cost=frame.a + 3 * frame.b + (frame.kind == "p"))
    model = tfann.train(frame, target=["y", "cost"], hidden_floors_num=0, optimizer="lm")
    best = model.solve(want={"y": 2}, minimize="cost")["answers"][0]
    assert best["outputs"]["y"] == pytest.approx(2, abs=0.01) and best["inputs"]["kind"] == "q"
    assert best["inputs"]["b"] < 0.5


def test_what_is_nearly_zero_is_printed_as_zero(saved, cli):
    out = cli("solve", "--model", saved, "--want", "y=0", "--answers", 1).out
    assert "e-" not in out and ["y", "(predicted)", "0"] in [
        row.split() for row in out.splitlines()
    ]


@pytest.fixture(scope="module")
def flat():
    """y = a + b and z = a, exactly, over 0 to 2."""
    frame = smooth(400).eval("y = a + b").eval("z = a")
    return plane(frame, target=["y", "z"])


@pytest.fixture(scope="module")
def recipes():
    return tfann.train(mixture(), **QUICK, folds=3)


def best(model, **wish):
    found = model.solve(**wish)
    assert found["reachable"]
    answer = found["answers"][0]
    return answer["inputs"] | answer["outputs"] | answer.get("formulas", {})


def test_a_linear_programme(flat):
    wish = {"minimize": "3*a + b + c", "require": ["y >= 1.5", "b/a <= 2", "0.2 <= c <= 1"]}
    found = best(flat, **wish, extrapolate=True)
    assert [found[name] for name in "abc"] == pytest.approx([0.5, 1, 0.2], abs=1e-4)
    assert (
        found["y"] >= 1.5 and found["b/a"] <= 2 and found["3*a + b + c"] == pytest.approx(2.7, 1e-4)
    )
    found = best(flat, maximize="a*b", require="a + 2*b == 2", extrapolate=True)
    assert [found["a"], found["b"]] == pytest.approx([1, 0.5], abs=1e-3)
    assert found["a"] + 2 * found["b"] == pytest.approx(2, abs=1e-6)


def test_the_best_of_many_hills_is_found_however_many_are_shown(flat):
    hills = "+".join(f"({x} - 1.3)^2 - cos(9*({x} - 1.3))" for x in "abc")
    found = [flat.solve(minimize=hills, answers=count)["answers"] for count in (1, 3, 10)]
    assert found[0][0] == found[1][0] == found[2][0] and len(found[2]) > 1
    assert list(found[0][0]["inputs"].values()) == pytest.approx([1.3] * 3, abs=1e-3)
    assert len({str(flat.solve({"y": 2}, answers=n)["answers"][0]) for n in (1, 12)}) == 1


def test_a_bound_only_narrows_and_a_sum_always_holds(recipes):
    def solved(**ways):
        found = best(recipes, maximize="y", **ways)
        assert sum(found[name] for name in recipes.inputs) == pytest.approx(100, abs=1e-6)
        return found

    assert solved(bounds={"fibre": (0, 100)}) == solved() and solved()["y"] < 92
    found = solved(bounds={"fibre": (0, 100)}, extrapolate=True)
    assert (found["y"], found["fibre"]) == pytest.approx((95.125, 47.5), abs=2)
    assert 85 <= solved(bounds={"fibre": (85, 90)})["fibre"] <= 90  # wholly outside the data
    assert best(recipes, maximize="y", fix=dict.fromkeys(recipes.inputs, 25.1))["oil"] == 25.1
    with pytest.raises(tfann.TfannError, match="oil = 100 in the data, which conflicts"):
        recipes.solve(maximize="y", fix={"fibre": 60, "resin": 60})


def test_a_model_of_format_3_keeps_its_sum(recipes):
    recipes.save("m")
    arrays = read_arrays(Path("m/model.npz"))
    header = json.loads(arrays["header"].tobytes()) | {"format": 3}
    del arrays["quantiles"], header["ties"]
    write_arrays(Path("m/model.npz"), arrays | {"header": json_array(header)})
    found = best(tfann.load("m"), maximize="y", bounds={"fibre": (0, 100)}, extrapolate=True)
    assert sum(found[name] for name in recipes.inputs) == pytest.approx(100, abs=1e-4)


def test_a_computed_column_follows_and_whole_parts_add_up():
    frame = smooth() + 1
    frame.insert(3, "ratio", frame.a / (frame.b + frame.c))
    found = best(plane(frame.eval("y = ratio - a")), maximize="y", bounds={"a": (4, 5)})
    assert found["ratio"] == pytest.approx(found["a"] / (found["b"] + found["c"]))
    parts = mixture().round().eval("oil = 100 - resin - filler - fibre")
    found = best(plane(parts), maximize="y", require="resin/fibre <= 0.77")
    parts = [found[name] for name in ("resin", "filler", "fibre", "oil")]
    assert sum(parts) == 100 and parts == np.rint(parts).tolist()


def test_confidence_holds_at_the_cautious_end(saved):
    model = tfann.load(saved)
    for sign, end in ((">=", 0), ("<=", 1)):
        aim = {"minimize" if sign == ">=" else "maximize": "b + c"}
        found = model.solve(**aim, require=f"y {sign} 2", confidence=0.8)
        ends = model.predict(found["answers"][0]["inputs"], interval=0.8).iloc[0, 1:].tolist()
        assert ends[end] == pytest.approx(2, abs=1e-3) and (ends[0] >= 2 or ends[1] <= 2)
    with pytest.raises(tfann.TfannError, match="is for requirements"):
        model.solve(maximize="y", confidence=0.9)


def test_a_conflict_names_only_its_own_parts(flat, cli):
    flat.save("m")
    parts = ["--require", "c >= 1", "--require", "y >= 2.6", "--require", "a <= 0.5"]
    ran = cli("solve", "--model", "m", *parts, "--minimize", "c", "--output", "a.csv", code=1)
    assert '"y >= 2.6" and "a <= 0.5" conflict' in ran.out and not Path("a.csv").exists()
    found = flat.solve(require=["y >= 2.6", "c >= 1"], fix={"a": 0.5, "c": 1.5})
    assert found["conflict"] == ["y >= 2.6", "a = 0.5"]
    closest = flat.solve({"y": 50})["answers"][0]["outputs"]["y"]
    assert closest == pytest.approx(best(flat, maximize="y")["y"], abs=1e-3)


def is_undominated(aims):
    return not any((a <= b).all() and (a < b).any() for a in aims for b in aims)


def test_a_hollow_front(flat, cli):
    """A weighted sum would find only the two ends of 4 - a^2 against a."""
    flat.save("m")
    aims = ["--model", "m", "--minimize", "z", "--minimize", "4 - a^2 + (b - 1)^2", "--extrapolate"]
    cli("solve", *aims, "--tradeoff", 7, "--output", "front.csv")
    front = pd.read_csv("front.csv")
    assert len(front) == 7 and is_undominated(
        front.iloc[:, -3:].drop(columns="predict_y").to_numpy()
    )
    assert front.b.tolist() == pytest.approx([1] * 7, abs=0.02) and front.a.diff().max() < 0.6
    assert (front.a.min(), front.a.max()) == pytest.approx((0, 2), abs=0.03)
    cli("solve", *aims, "--tradeoff", 2, "--output", "front.svg")
    assert "lower is better" in Path("front.svg").read_text("utf-8")
    assert "two aims" in cli("solve", *aims[:4], "--tradeoff", 5, code=2).err


def test_a_front_of_three_aims_and_aims_that_agree(flat):
    wish = {"maximize": ["a", "b", "c"], "require": "a^2 + b^2 + c^2 <= 3", "extrapolate": True}
    points = np.array(
        [list(own["inputs"].values()) for own in flat.solve(**wish, tradeoff=8)["answers"]]
    )
    assert len(points) == 8 and is_undominated(-points)
    assert (points**2).sum(axis=1) == pytest.approx(3, abs=0.01)
    found = flat.solve(maximize=["y", "z"], extrapolate=True, tradeoff=5)
    assert len(found["answers"]) == 1 and "hardly conflict" in str(found["notes"])


def test_many_inputs():
    x = np.random.default_rng(0).uniform(0, 1, (400, 90))
    model = plane(x, y=x[:, :5].sum(axis=1))
    assert best(model, maximize="y", extrapolate=True)["y"] == pytest.approx(5, abs=0.05)


def test_one_odd_row_does_not_open_the_way_far_past_its_cluster():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(120, 3)), columns=list("abc")) / 10
    frame["b"] += 3 * frame.a
    frame[60:] += 3  # a second kind of row, in which a and b also move together
    frame.loc[60, "b"] += 0.9
    model = plane(frame.assign(y=frame.b))
    assert best(model, minimize="y", bounds={"c": (2.9, 3.1)})["b"] > frame.b[60:].min() - 1.2


def test_more_equations_than_inputs():
    frame = smooth()[["a", "b"]]
    slopes = np.random.default_rng(0).normal(size=(16, 2))
    targets = {f"y{n}": frame @ own for n, own in enumerate(slopes)}
    plane(frame.assign(**targets), target=list(targets), model_save_path="m")
    want = dict(zip(targets, (slopes @ [0.7, 1.2]).tolist(), strict=True))
    script = f"import tfann; print(tfann.load('m').solve({want})['answers'][0]['inputs']['a'])"
    assert float(process(sys.executable, "-c", script).out) == pytest.approx(0.7, abs=1e-3)


def test_a_setting_that_looks_like_a_marker_can_be_chosen():
    model = tfann.train(fault("setting-of-minus-200.csv"), **QUICK)
    assert model.solve(maximize="yield_pct")["answers"][0]["inputs"]["bias_v"] == -200


@pytest.mark.parametrize("step", [1, 0.5])
def test_no_answer_is_a_number_that_means_no_reading(step):
    model = plane({"x": step * np.arange(20), "y": np.arange(20.0)})
    [answer] = model.solve(maximize="y", bounds={"x": (0, 999)}, extrapolate=True, answers=1)[
        "answers"
    ]
    assert answer["inputs"]["x"] > 990
    assert model.predict(answer["inputs"])[0] == pytest.approx(answer["outputs"]["y"])
    with pytest.raises(tfann.TfannError, match="no reading"):
        model.solve(maximize="y", fix={"x": 999})


def test_no_requirement_rests_on_a_guessed_limit():
    frame = smooth(600).assign(y=lambda f: 50 * (f.a + f.b + f.c - 3.5)).query("y > 0")
    model = tfann.train(frame)
    assert model.fitted.schema.targets[0].floor == 0
    answer = model.solve(minimize="a + b + c", require="y >= 0", extrapolate=True)["answers"][0]
    assert sum(answer["inputs"].values()) == pytest.approx(3.5, abs=0.05)

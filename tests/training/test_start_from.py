import runpy

import numpy as np
import pytest
from helpers import QUICK, options, rmse, smooth, snapshot, weights_of, with_alloy

import tfann
from tfann.model.network import Network


def shifted(rows, seed):
    return smooth(rows, seed).assign(y=lambda f: 1.1 * f.y + 0.5)


def test_a_few_new_rows_move_a_model_and_both_are_scored_on_them(cli, earlier):
    before, few, fresh = snapshot(earlier), shifted(12, 1), shifted(500, 2)
    few[["c", "y", "b", "a"]].to_csv("new.csv", index=False)
    out = cli("train", "new.csv", "--model", "n", *options(start_from="m")).out
    assert "the model it started from" in out and snapshot(earlier) == before
    old, new, alone = tfann.load("m"), tfann.load("n"), tfann.train(few, **QUICK)
    assert new.fitted.schema.features == old.fitted.schema.features
    assert rmse(new.predict(fresh), fresh.y) < 0.5 * rmse(alone.predict(fresh), fresh.y)
    beside = new.outcome["beside"]["start_from"]["y"]["rmse"]
    assert beside == pytest.approx(rmse(old.predict(few), few.y))
    assert new.outcome["cross_validation"]["y"]["rmse"] < beside / 3


def test_converged_weights_do_not_diverge_and_a_wild_rate_still_does(earlier):
    layers = tfann.load("m").fitted.network.members[0].layers
    weights = [{"kernel": a.kernel.tolist(), "bias": a.bias.tolist()} for a in layers]
    steps = {"optimizer": "adam", "schedule": "constant", "total_step": 1000}
    model = tfann.train("t.csv", initial_weights=weights, learning_rate=0.02, **steps)
    assert "diverged" not in str(model.outcome["notes"])
    assert model.validate("t.csv")["targets"]["y"]["rmse"] < 0.07
    model = tfann.train("t.csv", start_from="m", learning_rate=1.0, total_step=10)
    assert "diverged" in str(model.outcome["notes"])


def test_levels_and_directions_are_the_old_ones():
    frame = with_alloy(smooth(), ["p", "q", "r"])
    old = tfann.train(frame, **QUICK, increasing="b", model_save_path="m")
    new = tfann.train(frame[frame.alloy == "r"], start_from="m", total_step=0, model_save_path="m")
    np.testing.assert_array_equal(weights_of(new), weights_of(old))
    np.testing.assert_array_equal(tfann.load("m").predict(frame), old.predict(frame))
    assert new.config.increasing == ("b",)


def test_what_cannot_go_on_is_refused_with_a_way_out(cli, earlier):
    def refusal(**settings):
        return cli("train", "t.csv", *options(**settings), code=2).err

    assert "which has 6" in refusal(start_from="m", every_hidden_floor_num=9)
    assert "There is no model" in refusal(start_from="nowhere")
    model = tfann.load("m")
    vars(model.fitted)["network"] = Network(model.fitted.network.members * 2, np.full((2, 1), 0.5))
    model.save("blend")
    assert "OLD.csv NEW.csv --config" in refusal(start_from="blend")


OFFSETS = {"M1": 0, "M2": 2, "M3": 10, "M4": -6}


def machines(names, rows=60, seed=1):
    frame = smooth(rows, seed)
    frame.insert(0, "machine", np.resize(names, rows))
    return frame.assign(y=frame.y + frame.machine.map(OFFSETS))


@pytest.fixture
def two_machines():
    tfann.train(machines(["M1", "M2"], 240, 0), **QUICK, model_save_path="old")


@pytest.mark.parametrize("names", [["M3"], ["M1", "M3"], ["M3", "M4"], ["M2"]])
def test_a_level_is_right_or_unknown_after_new_rows(two_machines, names):
    model = tfann.train(machines(names), start_from="old", model_save_path="new")
    known = model.fitted.schema.inputs[0].levels
    assert set(names) <= set(known)
    for name in OFFSETS:
        fresh = machines([name], 200, 2)
        if name in known:
            assert rmse(model.predict(fresh), fresh.y) < 0.3, name
        elif name in ("M1", "M2"):
            assert any(
                "no longer knows" in note and name in note for note in model.outcome["notes"]
            )
    answer = model.solve(maximize="y", fix={"machine": names[-1]})["answers"][0]
    assert answer["outputs"]["y"] == pytest.approx(OFFSETS[names[-1]] + 4.5, abs=1)
    for form, path in (("python", "m.py"), ("html", "m.html")):
        model.export(form, path)
    fresh = machines(names)
    np.testing.assert_allclose(runpy.run_path("m.py")["predict"](fresh), model.predict(fresh))


def test_a_lost_level_beside_a_single_one_has_no_interval(two_machines):
    found = tfann.train(machines(["M3"]), start_from="old").predict(machines(["M1", "M3"], 2), 0.9)
    assert found.predict_low.isna().tolist() == [True, False]


def test_new_gaps_and_markers_are_learned(two_machines):
    frame = machines(["M1", "M2"], 120)
    frame.loc[::3, ["a", "y"]] = np.column_stack([[-999] * 40, frame.y[::3] + 5])
    model = tfann.train(frame, start_from="old")
    assert rmse(model.predict(frame[::3]), frame.y[::3]) < 1


def test_what_is_new_and_cannot_be_learned_is_refused_by_name():
    tfann.train(
        smooth().assign(k=1, a=lambda f: f.a + 1), **QUICK, target="y", log="a", model_save_path="m"
    )
    rows = smooth(30, 1).assign(a=lambda f: f.a + 1)
    for name in ("k", "humidity"):
        frame = rows.assign(**{name: smooth(30, 2).a})
        with pytest.raises(tfann.TfannError, match=f"no input '{name}'"):
            tfann.train(frame, start_from="m")
        assert tfann.train(frame, start_from="m", ignore=name).inputs == ["a", "b", "c"]
    with pytest.raises(tfann.TfannError, match="column 'a'.*logarithm"):
        tfann.train(rows.assign(a=rows.a - 2), start_from="m")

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

"""A score is not flattered by leaks or luck, nor spoilt by what should not count."""

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, fault, options, plane, r2, rmse, smooth

import tfann

CROSSED = QUICK | {"folds": 5}


def test_the_public_input_that_restates_its_target_is_named(cli):
    ran = cli("train", fault("input-restates-target.csv"), *options(**CROSSED))
    assert "WARNING: the input 'yield_frac'" in ran.err
    assert ran.out.splitlines()[-1].startswith("Do not trust") and "'yield_frac'" in ran.out


@pytest.mark.parametrize("form", [lambda y: 1.8 * y + 32, np.exp, lambda y: (-y).round(2)])
def test_any_restatement_is_named_and_a_calibration_is_not(form):
    frame = smooth()
    frame.insert(0, "copy", form(frame.y))
    assert "'copy' gives it away" in plane(frame).outcome["verdict"]["y"]
    assert "gives it away" not in plane(frame[["copy", "y"]]).outcome["verdict"]["y"]


def test_a_target_that_wraps_round_is_named_with_the_remedy(cli):
    ran = cli("train", fault("compass-direction.csv"), *options(**CROSSED))
    assert "wraps round at 360" in ran.out and "sine and cosine" in ran.err


def test_an_angle_that_does_not_wrap_is_an_ordinary_target():
    frame = smooth().assign(y=lambda f: 359 * (f.y - f.y.min()) / np.ptp(f.y))
    assert not plane(frame).outcome["caveats"]


def test_a_step_between_two_levels_is_no_angle():
    frame = smooth().assign(y=lambda f: np.where(f.a + f.b > 2, 350, 10) + f.c)
    assert not plane(frame.rename(columns={"y": "power_w"})).outcome["caveats"]


@pytest.mark.parametrize(("policy", "is_said"), [("limit", True), ("missing", False)])
def test_the_verdict_counts_targets_that_are_only_bounds(policy, is_said):
    frame = smooth().assign(y=lambda f: f.y.astype(str).mask(f.y > 3, ">3"))
    verdict = plane(frame, detection_limit=policy).outcome["verdict"]["y"]
    assert (f"In {(frame.y == '>3').sum()} rows, y is only a bound" in verdict) == is_said


def test_validation_rows_that_were_trained_on_are_counted_and_the_others_scored_apart(cli):
    known, mixed = (pd.read_csv(fault(f"overlap-{part}.csv")) for part in ("train", "validate"))
    new = mixed.merge(known, how="left", indicator=True).query("_merge == 'left_only'")
    settings = options(validate_data_path=fault("overlap-validate.csv"), **QUICK)
    ran = cli("train", fault("overlap-train.csv"), "--model", "m", *settings)
    error = rmse(tfann.load("m").predict(new), new.yield_pct)
    assert "trained on 40 of the 60" in ran.err and f"RMSE {error:.3g}" in ran.out.splitlines()[-1]
    assert "on 40 of the 60" in cli("validate", fault("overlap-validate.csv"), "--model", "m").err


def test_twenty_rows_score_alike_with_any_seed_and_beside_a_response_surface():
    frame = smooth(20, noise=0.15)
    found = [tfann.train(frame, seed=seed).outcome for seed in range(3)]
    assert np.ptp([own["cross_validation"]["y"]["r2"] for own in found]) < 0.1
    x = frame[[*"abc"]].to_numpy()
    terms = np.column_stack(
        [np.ones(20), x, *(x[:, i] * x[:, j] for i in range(3) for j in range(i + 1))]
    )
    fitted = terms @ np.linalg.lstsq(terms, frame.y)[0]
    assert found[0]["quadratic"]["train"]["y"]["r2"] == pytest.approx(r2(fitted, frame.y), abs=0.03)


def test_scores_follow_the_weights(caplog):
    frame = smooth().assign(w=np.tile([1, 1e-4], 120))
    frame.loc[1::2, "y"] = np.random.default_rng(0).normal(0, 20, 120)
    model = tfann.train(frame, target="y", weight="w", **CROSSED)
    expected = np.sqrt(np.average((model.predict(frame) - frame.y) ** 2, weights=frame.w))
    assert model.outcome["train"]["y"]["rmse"] == pytest.approx(expected)
    assert model.validate(frame)["targets"]["y"]["rmse"] == pytest.approx(expected)
    assert "not rely" not in caplog.text + model.outcome["verdict"]["y"]


@pytest.mark.parametrize("column", ["a", "y"])
def test_one_wild_cell_does_not_decide_the_verdict(column, caplog):
    frame = smooth(300)
    frame.loc[7, column] = 25
    verdict = tfann.train(frame).outcome["verdict"]["y"]
    assert "not rely" not in caplog.text + verdict and " well" in verdict


def test_a_streamed_tables_rare_levels_are_learnt():
    frame = smooth(20_000)
    frame.insert(0, "alloy", "usual")
    rare = np.arange(30) * 600 + 5
    frame.loc[rare, "alloy"] = [f"rare {n % 10}" for n in range(30)]
    frame.to_csv("t.csv", index=False)
    model = tfann.train("t.csv", cells_in_memory=5000, optimizer="adam", total_step=20)
    assert set(model.fitted.schema.inputs[0].levels) == set(frame.alloy)


def test_validate_says_when_the_error_is_clearly_above_the_cross_validated_one(saved, cli):
    smooth(seed=5).to_csv("like.csv", index=False)
    smooth(seed=5).eval("y = y + 1").to_csv("shifted.csv", index=False)
    like, shifted = (cli("validate", f"{n}.csv", "--model", saved) for n in ("like", "shifted"))
    assert "does not hold" in shifted.err and "does not hold" not in like.err
    assert "bias" in like.out and "90%" in like.out


def test_accuracy_is_shown_only_for_a_stated_precision(cli):
    smooth().to_csv("t.csv", index=False)
    quiet = cli("train", "t.csv", *options(**QUICK))
    assert "accuracy" not in (quiet.out + quiet.err + cli("validate", "t.csv").out).lower()
    assert "accuracy" in cli("validate", "t.csv", "--json").json["targets"]["y"]
    assert "accuracy" in pd.read_csv("model/predict_model/history.csv")
    assert "accuracy" in cli("train", "t.csv", *options(**QUICK, precision=0.1)).out.lower()


def test_a_signal_that_another_input_corrects_restates_nothing():
    frame = smooth()[["a", "b"]].assign(y=lambda f: 100 * f.a + 0.3 * f.b + smooth(seed=1).c / 50)
    assert not plane(frame).outcome["caveats"]

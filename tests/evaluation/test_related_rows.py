"""Scores and intervals hold for later times and new specimens, and other tables are left alone."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, fault, needs_public_data, options, public_split, rmse, smooth

import tfann

CROSSED = QUICK | {"every_hidden_floor_num": [12], "folds": 5}


def drifting(seed):
    """400 days to train on, and the next 100."""
    rng, days = np.random.default_rng(seed), np.arange(500)
    frame = pd.DataFrame({"date": pd.date_range("2022-01-01", periods=500)})
    frame["temp"] = 15 + 8 * np.sin(days / 58) + rng.normal(0, 2, 500)
    frame["load"] = rng.uniform(0, 10, 500)
    frame["y"] = 1.5 * frame.temp + 2 * frame.load + np.cumsum(rng.normal(0, 1, 500))
    return frame[:400], frame[400:]


def specimens(form, count=30, first=0):
    """Each is measured eight times, and is off the law by its own amount, of deviation 1."""
    rng, own = np.random.default_rng(first), np.repeat(np.arange(count), 8)
    frame = pd.DataFrame(rng.uniform(0, 2, (count, 3))[own], columns=[*"abc"])
    if form == "measured anew":
        frame += rng.normal(0, 0.01, frame.shape)
    elif form == "only named":
        frame[:] = rng.uniform(0, 2, frame.shape)
    y = 2 * frame.a + frame.b * frame.c + rng.normal(0, 1, count)[own]
    if form == "swept":
        frame["load"] = np.tile(np.arange(8.0), count)
        y += 0.3 * frame.load
    if form == "only named":
        frame.insert(0, "batch", [f"B{first + n}" for n in own])
    return frame.assign(y=y + rng.normal(0, 0.1, len(own))).sample(frac=1, random_state=0)


def coverage(model, rows):
    _, low, high = model.predict(rows, interval=0.9).to_numpy().T
    return np.mean((low <= rows.y) & (rows.y <= high))


def test_unrelated_slow_signals_are_not_said_to_predict(cli):
    ran = cli("train", fault("unrelated-slow-signals.csv"), *options(**CROSSED))
    verdict = ran.out.splitlines()[-1]
    assert "no better than a guess for later times" in verdict and "between known rows" in verdict
    assert "`time` to 'timestamp'" in verdict and "WARNING" in ran.err


@pytest.mark.parametrize("time", [None, "date"])
def test_intervals_hold_on_the_next_months_of_a_drifting_series(time):
    pairs = [drifting(seed) for seed in range(3)]
    models = [tfann.train(known, time=time, **CROSSED) for known, _ in pairs]
    covered = [coverage(m, later) for m, (_, later) in zip(models, pairs, strict=True)]
    assert np.mean(covered) > 0.8
    for model, (known, later) in zip(models, pairs, strict=True):
        assert "for later times" in model.outcome["verdict"]["y"]
        _, low, high = model.predict(pd.concat([known[-100:], later]), interval=0.9).to_numpy().T
        # A drift is one draw, so the width is bounded: the walk alone needs 33 on the last day.
        assert (high - low)[:100].mean() < (high - low)[100:].mean() < 3 * 33


@pytest.mark.parametrize("form", ["measured anew", "swept", "only named"])
def test_a_new_specimen_gets_its_own_score_and_intervals(form):
    model, new = tfann.train(specimens(form)), specimens(form, 100, first=100)
    verdict, harder = model.outcome["verdict"]["y"], model.outcome["harder"]["scores"]["y"]
    assert "for a new specimen" in verdict and "`group`" in verdict and "very well" not in verdict
    assert 0.6 < harder["rmse"] / rmse(model.predict(new), new.y) < 1.7
    found, low, high = model.predict(new, interval=0.9).to_numpy().T
    needed = 2 * np.quantile(abs(found - new.y), 0.9)
    assert coverage(model, new) > 0.8 and np.median(high - low) < 1.8 * needed


def test_a_known_specimen_keeps_narrow_intervals_where_its_name_tells():
    known = specimens("only named")
    _, low, high = tfann.train(known, **CROSSED).predict(known, interval=0.9).to_numpy().T
    assert (high - low).mean() < 1  # the noise alone needs 0.33, and a new specimen 3.3


@pytest.mark.parametrize("levels", [[1, 2, 3, 4, 5, 6], [*"uvwxyz"]])
def test_a_name_alone_adds_a_sentence_and_changes_no_verdict_or_interval(levels):
    frame = smooth(120).rename(columns={"c": "dose_level"})
    codes = np.arange(120) % 6
    frame = frame.assign(dose_level=np.array(levels)[codes], y=frame.a + 3 * np.sin(1.5 * codes))
    frame["y"] += np.random.default_rng(0).normal(0, 0.05, 120)
    renamed = frame.rename(columns={"dose_level": "dose_group"})
    plain, named = (tfann.train(rows, **CROSSED) for rows in (frame, renamed))
    assert named.outcome["verdict"] == plain.outcome["verdict"]
    assert "for a new 'dose_group'; set `group`" in str(named.outcome["notes"])
    np.testing.assert_array_equal(named.predict(renamed, 0.9), plain.predict(frame, 0.9))


def test_inputs_that_would_be_new_reach_the_verdict_if_the_model_is_useless_there():
    rng, tree = np.random.default_rng(0), np.repeat(np.arange(12.0), 15)
    frame = pd.DataFrame({"tree": tree, "age": np.tile(np.arange(15.0), 12), "plot": tree // 4})
    frame["y"] = np.sin(2 * tree) + rng.normal(0, 0.05, 180)
    verdict = tfann.train(frame, **CROSSED | {"total_step": 200}).outcome["verdict"]["y"]
    assert "no better than a guess for new values of 'tree'" in verdict


def dated(frame):
    return frame.assign(day=pd.date_range("2020-01-01", periods=len(frame)))[["day", *"abcy"]]


QUIET = {
    "unrelated": smooth(),
    "sorted by target": smooth().sort_values("y"),
    "sorted by an input": smooth().sort_values("a"),
    "dated, without drift": dated(smooth()),
    "exact repeats, which folds keep together": specimens("exact"),
}


@pytest.mark.parametrize("form", QUIET)
def test_nothing_is_said_of_unrelated_rows(form):
    assert "harder" not in tfann.train(QUIET[form], **CROSSED).outcome


@needs_public_data
def test_a_sweep_gets_both_scores_and_the_intervals_of_its_shuffled_rows():
    known, new = public_split("airfoil")
    models = [
        tfann.train(rows, **CROSSED) for rows in (known, known.sample(frac=1, random_state=0))
    ]
    assert re.search("for new values of [^;]*'displacement_th", str(models[0].outcome["notes"]))
    assert "new values" not in models[0].outcome["verdict"][known.columns[-1]]
    widths = [np.ptp(model.predict(new, interval=0.9), axis=1).mean() for model in models]
    assert widths[0] == pytest.approx(widths[1], rel=0.2)


def test_group_may_name_the_target_of_a_calibration():
    rng, standards = np.random.default_rng(0), np.repeat([0.0, 1, 2, 5, 10, 20], 5)
    frame = pd.DataFrame(
        {"signal": np.sqrt(1 + standards) + rng.normal(0, 0.01, 30), "y": standards}
    )
    tfann.train(frame, group="y", **CROSSED).save("m")
    held = pd.read_csv("m/cross_validation.csv")
    assert (held.groupby(frame.y[held.line - 1].to_numpy()).fold.nunique() == 1).all()


def test_a_log_with_a_numeric_clock_is_in_time_too_but_a_kinetic_curve_is_not():
    known, later = (f.assign(date=f.index).rename(columns={"date": "hours"}) for f in drifting(1))
    model = tfann.train(known, **CROSSED)
    assert "for later times" in model.outcome["verdict"]["y"] and coverage(model, later) > 0.8
    curve = pd.DataFrame({"hours": np.arange(100), "y": np.sin(np.arange(100) / 9)})
    assert "later times" not in tfann.train(curve, **CROSSED).outcome["verdict"]["y"]


def test_validate_does_not_warn_of_an_error_that_training_foresaw():
    model = tfann.train(specimens("only named"), **CROSSED)
    found = model.validate(specimens("only named", first=100))
    assert "for a new" in found["verdict"]["y"] and "WARNING" not in str(found["notes"])


def test_a_full_design_of_categories_is_scored_on_its_repeats():
    rng = np.random.default_rng(0)
    material, operator = rng.integers(0, 4, 150), rng.integers(0, 3, 150)
    y = rng.normal(0, 2, (4, 3))[material, operator] + rng.normal(0, 0.2, 150)
    frame = pd.DataFrame({"m": np.array([*"ABCD"])[material], "o": np.array([*"xyz"])[operator]})
    found = tfann.train(frame.assign(y=y), **CROSSED).outcome["cross_validation"]["y"]
    assert found["rmse"] == pytest.approx(0.2, rel=0.3)

"""Seeded properties: clean tables lose nothing, and names and units decide nothing."""

import itertools

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, smooth, surveyed

import tfann


def observations(rng):
    rows = rng.integers(8, 60)
    frame = pd.DataFrame({"a": rng.normal(0, 90, rows).round(1), "b": rng.integers(0, 5, rows)})
    return frame.assign(y=np.floor(rng.lognormal(1, 1.6, rows)))


def design(rng):
    levels = [rng.choice([-200, -99, -1, 0, 1, 2, 3, 50, 999], 2, replace=False) for _ in range(3)]
    x = np.repeat(list(itertools.product(*levels)), rng.integers(1, 4), axis=0)
    return (
        pd.DataFrame(x).add_prefix("x").assign(y=x @ rng.normal(size=3) + rng.normal(size=len(x)))
    )


def calibration(rng):
    ladder = rng.choice([2, 3, 5, 10]) ** np.arange(rng.integers(4, 8.0))
    conc = np.repeat(np.append(0, ladder) if rng.random() < 0.5 else ladder, rng.integers(1, 5))
    return pd.DataFrame({"signal": (conc * rng.normal(0.05, 2e-4, len(conc))).round(4), "y": conc})


@pytest.mark.parametrize("make", [observations, design, calibration])
def test_a_clean_table_loses_no_row_or_cell(make):
    for seed in range(150):
        frame = make(np.random.default_rng(seed))
        found = surveyed(frame)
        assert len(found.kept) == len(frame), seed
        assert not any(profile.missing for profile in found.profiles), seed


@pytest.mark.parametrize("seed", range(3))
def test_renaming_or_scaling_a_measured_input_changes_no_prediction_or_interval(seed):
    known, fresh = smooth(60, seed), smooth(20, seed + 10)

    def predicted(change):
        model = tfann.train(change(known), **QUICK, folds=5)
        return model.predict(change(fresh), interval=0.9)

    expected = predicted(lambda frame: frame)
    for name in ("sample", "id", "time", "batch No", "angle"):
        found = predicted(lambda frame, name=name: frame.rename(columns={"a": name}))
        np.testing.assert_array_equal(found, expected)
    for factor in (1e-6, 37, 1e5):
        found = predicted(lambda frame, factor=factor: frame.assign(a=factor * frame.a))
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("form", ["all flags", "all flags but one", "a seldom used part"])
def test_a_sum_holds_in_the_rare_rows_too(form):
    rng = np.random.default_rng(0)
    parts = np.eye(12)[np.arange(120) % 12]
    if form == "a seldom used part":
        parts = np.column_stack([rng.integers(10, 40, (120, 2)), 8 * parts[:, 0]])
        parts = np.column_stack([100 - parts.sum(axis=1), parts])
    kept = parts[:, 1:] if form == "all flags but one" else parts
    frame = pd.DataFrame(kept).add_prefix("p").assign(y=rng.normal(size=120))
    found = [len(tie.others) + 1 for tie in tfann.train(frame, **QUICK).fitted.ties]
    assert found == ([] if form == "all flags but one" else [parts.shape[1]])

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import (
    TFANN,
    options,
    process,
    rmse,
    smooth,
    weights_of,
)

import tfann


def test_the_demo_config_works_as_typed_and_quietly(demo, cli):
    ran = process(*TFANN, "train", "--config", demo / "demo.yaml", "--model", "m", "--json")
    scores = ran.json["validation"]["y"]
    assert scores["accuracy"] >= 0.99 and scores["rmse"] <= 0.15
    assert ran.json["stop"] == "total_step"
    assert all(
        line.startswith(("Note: ", "Optimizer: sgd, on the", "fit: "))
        for line in ran.err.splitlines()
    )
    assert pd.read_csv("m/history.csv").step.tolist() == list(range(0, 200_001, 1000))
    out = cli("predict", "--config", demo / "demo.yaml", "--model", "m", "--output", "-").out
    truth = pd.read_csv(demo / "validate.csv").y
    assert rmse(pd.read_csv(io.StringIO(out)).predict, truth) == pytest.approx(scores["rmse"])


def test_the_saved_config_repeats_the_run(cli):
    smooth().to_csv("t.csv", index=False)
    out = cli(
        "train", "t.csv", "--model", "a/m", *options(learning_rate=1e-3, total_step=50, seed=3)
    ).out
    assert "Saved to a/m" in out and "Next: tfann predict" in out and "CPU" in out
    cli("train", "--config", "a/m/config.yaml", "--model", "again")
    np.testing.assert_array_equal(weights_of(tfann.load("a/m")), weights_of(tfann.load("again")))
    files = {path.name for path in Path("again").glob("[!.]*")}
    assert files == {"model.npz", "model.keras", "config.yaml", "history.csv"}

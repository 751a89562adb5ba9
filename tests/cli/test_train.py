import io
import re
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


def test_the_help_is_short_and_one_more_flag_lists_every_key():
    short, whole = (process(*TFANN, "train", flag).out for flag in ("--help", "--help-keys"))
    assert len(short.splitlines()) < 45 and all(
        f in short for f in ("--time", "--group", "--ignore")
    )
    assert "regularization_rate" in whole and "regularization_rate" not in short


def test_flags_name_the_group_and_the_columns_to_ignore(cli):
    smooth().assign(lot=np.arange(240) % 12)[["lot", *"abcy"]].to_csv("t.csv", index=False)
    flags = ["--group", "lot", "--ignore", "a", "--ignore", "b"]
    ran = cli("train", "t.csv", *flags, *options(every_hidden_floor_num=3, optimizer="lm", folds=3))
    assert "Inputs:  c\n" in ran.out and "3 folds, by lot" in ran.out


@pytest.mark.parametrize("key", ["layers", "hidden_layer_sizes"])
def test_other_tools_names_for_the_layers_lead_to_ours(cli, key):
    assert "Did you mean 'every_hidden_floor_num'" in cli("train", "--set", f"{key}=3", code=2).err


def test_auto_shows_one_progress_and_leaves_the_blend_to_inspect(cli):
    smooth(130).to_csv("t.csv", index=False)
    ran = cli("train", "t.csv")
    shares = [int(share) for share in re.findall(r"^training: (\d+)%", ran.err, re.M)]
    assert shares and shares == sorted(shares) and "step" not in ran.err
    assert "Levenberg" not in ran.out and "Levenberg" in cli("inspect").out

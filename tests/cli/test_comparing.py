from pathlib import Path

import pytest
from helpers import QUICK, rmse, smooth

import tfann


def test_each_model_gets_a_row_with_the_keys_that_differ(earlier, cli):
    fresh = smooth(seed=1)
    fresh.to_csv("v.csv", index=False)
    tfann.train(smooth(), **QUICK | {"every_hidden_floor_num": 2}, folds=5, model_save_path="n")
    for command in (["inspect", "m", "n"], ["validate", "v.csv", "--model", "m", "--model", "n"]):
        titles, first, second = cli(*command).out.splitlines()
        assert titles.endswith("every_hidden_floor_num") and "folds" not in titles
        assert (first[0], first[-3:], second[0], second[-3:]) == ("m", "[6]", "n", "[2]")
    for entry in cli(*command, "--json").json["models"]:
        expected = rmse(tfann.load(entry["model"]).predict(fresh), fresh.y)
        assert entry["targets"]["y"]["rmse"] == pytest.approx(expected)
    assert "n: The model was trained on all" in cli("validate", "t.csv", *command[2:]).err
    assert "takes one" in cli("predict", "v.csv", *command[2:], code=2).err
    assert "no model in t.csv" in cli("inspect", "m", "t.csv", code=2).err


def test_a_config_that_changed_since_training_is_named(cli):
    smooth().to_csv("t.csv", index=False)
    text = "train_data_path: t.csv\nvalidate_data_path: t.csv\noptimizer: lm\ntotal_step: 3\n"
    Path("c.yaml").write_text(text + "every_hidden_floor_num: [3, 2]\nactivation: relu\n")
    cli("train", "--config", "c.yaml")
    Path("c.yaml").write_text(text + "every_hidden_floor_num: [3, 2]\nactivation: [ReLU, relu]\n")
    assert "WARNING: c.yaml" not in cli("validate", "--config", "c.yaml").err
    Path("c.yaml").write_text(text + "every_hidden_floor_num: [9, 2]\n")
    said = cli("validate", "--config", "c.yaml").err
    assert "every_hidden_floor_num is [9, 2] (was [3, 2])" in said and "tanh (was relu)" in said

import re
import subprocess

import numpy as np
import pandas as pd
import pytest
from helpers import TFANN, options, smooth

import tfann


def test_tune_keeps_given_keys_resumes_and_writes_a_config(cli):
    smooth(120).to_csv("t.csv", index=False)
    command = [
        "tune",
        "t.csv",
        *options(optimizer="lm", activation="tanh", hidden_floors_num=1, total_step=20, folds=3),
    ]
    first = cli(*command, "--trials", 3, "--json").json
    more = cli(*command, "--trials", 6, "--json").json
    assert len(more["trials"]) == 6 and all(trial in more["trials"] for trial in first["trials"])
    assert not any("activation" in trial["settings"] for trial in more["trials"])
    assert "*" in cli(*command, "--trials", 6).out
    trained = cli("train", "--config", "tuned.yaml", "--json").json
    assert trained["cross_validation"]["y"]["rmse"] == pytest.approx(more["trials"][0]["error"])


def test_two_processes_share_one_search(cli):
    smooth(120).to_csv("t.csv", index=False)
    command = [
        "tune",
        "t.csv",
        "--storage",
        "sqlite:///s.db",
        "--trials",
        "8",
        *options(optimizer="lm", total_step=15, folds=2),
    ]
    runs = [
        subprocess.Popen([*TFANN, *command], stderr=subprocess.PIPE, text=True) for _ in range(2)
    ]
    numbers = [re.findall(r"Trial (\d+)", running.communicate()[1]) for running in runs]
    assert [running.returncode for running in runs] == [0, 0] and not set(numbers[0]) & set(
        numbers[1]
    )
    assert 8 <= len(cli(*command, "--json").json["trials"]) == len(numbers[0] + numbers[1]) <= 9


def test_tune_mends_a_torn_record_and_needs_no_symbolic_links(cli, monkeypatch):
    monkeypatch.delattr("os.symlink")
    smooth(60).to_csv("t.csv", index=False)
    command = ["tune", "t.csv", "--json", *options(optimizer="lm", total_step=3, folds=2)]
    cli(*command, "--trials", 2)
    with open("tuned.trials", "a") as record:
        record.write('{"op_code":4,"wor')
    assert len(cli(*command, "--trials", 3).json["trials"]) == 3
    assert len(cli(*command, "--trials", 4).json["trials"]) == 4


def test_tune_keeps_lm_within_its_limit_on_a_wide_table():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 401))).add_prefix("x")
    trials = tfann.tune(frame, optimizer="lm", total_step=2, folds=2, trials=6)["trials"]
    assert len(trials) == 6 and max(trial["weights"] for trial in trials) <= 3000

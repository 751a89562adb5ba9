"""Killed runs, full disks, rivals and damaged files lose nothing."""

import errno
import json
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import QUICK, ROOT, TFANN, options, smooth, snapshot, weights_of

import tfann
from tfann.archive import json_array, read_arrays, write_arrays
from tfann.folder import CHECKPOINT, claimed

LONG = {"every_hidden_floor_num": 30, "learning_rate": 1e-4, "batch_size": 128, "momentum": 0.5}
LONG |= {"dropout": 0.1, "total_step": 150_000}


@pytest.fixture
def earlier(saved):
    smooth().to_csv("t.csv", index=False)
    return Path(shutil.copytree(saved, "m"))


def test_a_run_killed_three_ways_resumes_to_the_same_weights(earlier, cli):
    before = (earlier / "model.npz").read_bytes()
    command = ["train", "t.csv", "--model", "m", *options(**LONG)]
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
        with subprocess.Popen(
            [*TFANN, *command],
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as running:
            next(line for line in running.stderr if line.startswith("fit: "))
            time.sleep(0.9)
            running.send_signal(number)
            rest = running.stderr.read()
        assert number == signal.SIGKILL or (running.returncode == 130 and "--resume" in rest)
        assert (earlier / "model.npz").read_bytes() == before and (earlier / CHECKPOINT).exists()
        command += ["--resume"]
    assert "seed was 0 and is now 1" in cli(*command, "--set", "seed=1", code=2).err
    smooth(seed=1).to_csv("other.csv", index=False)
    assert "training data" in cli("train", "other.csv", *command[2:], code=2).err
    assert "step 0/" not in cli(*command).err
    np.testing.assert_array_equal(
        weights_of(tfann.load("m")), weights_of(tfann.train("t.csv", **LONG))
    )
    assert not (earlier / CHECKPOINT).exists()


def test_auto_resumes_in_the_middle_of_a_family():
    def interrupt(run, step, *rest):
        if "Adam" in run and step:
            raise KeyboardInterrupt

    frame = smooth(60, noise=0.3).rename(columns={"y": "|Z|"}).assign(phase=lambda f: f.a * f.b)
    with pytest.raises(KeyboardInterrupt):
        tfann.train(frame, target=["|Z|", "phase"], model_save_path="m", watcher=interrupt)
    runs = []
    resumed = tfann.train(
        frame,
        target=["|Z|", "phase"],
        model_save_path="m",
        resume=True,
        watcher=lambda run, *_: runs.append(run),
    )
    assert "Adam" in runs[0]
    np.testing.assert_array_equal(
        weights_of(resumed), weights_of(tfann.train(frame, target=["|Z|", "phase"]))
    )


def test_finished_sgd_goes_on_to_a_larger_total_step():
    tfann.train(smooth(), **LONG | {"total_step": 1500}, model_save_path="m")
    steps, longer = [], LONG | {"total_step": 3000}
    resumed = tfann.train(
        smooth(),
        **longer,
        model_save_path="m",
        resume=True,
        watcher=lambda _, step, *rest: steps.append(step),
    )
    assert steps == [2000, 3000]
    np.testing.assert_array_equal(weights_of(resumed), weights_of(tfann.train(smooth(), **longer)))


def test_a_finished_model_is_not_resumed_over(earlier, cli):
    smooth(149, seed=1).to_csv("new.csv", index=False)
    before = snapshot(earlier)
    assert "drop --resume" in cli("train", "new.csv", "--model", "m", "--resume", code=2).err
    assert snapshot(earlier) == before


def full(*arguments, **arrays):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_no_room_for_the_model_changes_nothing(earlier, cli, monkeypatch):
    monkeypatch.setattr("numpy.savez", full)
    before = snapshot(earlier)
    assert "No space left" in cli("train", "t.csv", "--model", "m", *options(**QUICK), code=2).err
    assert snapshot(earlier) == before


@pytest.mark.parametrize("fault", [full, lambda *_: 1 / 0])
def test_a_failed_companion_does_not_cost_the_model(earlier, cli, monkeypatch, fault):
    monkeypatch.setattr("tfann.exports.keras_file.write", fault)
    ran = cli("train", "t.csv", "--model", "m", *options(**QUICK, seed=5))
    assert "model.keras is not updated" in ran.err and not (earlier / "model.keras").exists()
    assert tfann.load("m").config.seed == 5 and "seed: 5" in (earlier / "config.yaml").read_text()


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="needs a folder that root cannot write")
def test_an_unwritable_folder_is_found_before_training(earlier, cli):
    ran = cli("train", "t.csv", "--model", "/proc/self/model", code=2)
    assert "Cannot write" in ran.err and "Optimizer" not in ran.err


def test_a_second_run_is_turned_away(earlier, cli):
    with claimed(earlier):
        assert "Another run" in cli("train", "t.csv", "--model", "m", code=2).err


def test_absent_truncated_and_newer_models(earlier, cli):
    assert "Train one first" in cli("predict", "t.csv", code=2).err
    path = earlier / "model.npz"
    arrays = read_arrays(path)
    write_arrays(path, arrays | {"header": json_array({"format": 99})})
    assert "Upgrade tfann" in cli("predict", "t.csv", "--model", "m", code=2).err
    path.write_bytes(path.read_bytes()[:900])
    assert "cut short" in cli("validate", "t.csv", "--model", "m", code=2).err
    cli("train", "t.csv", "--model", "m", *options(**QUICK))


def test_stale_files_go_and_the_users_stay(earlier, cli):
    (earlier / "config.yaml").write_text("# mine")
    (earlier / "notes.txt").write_text("mine")
    assert "left alone" in cli("train", "t.csv", "--model", "m", *options(**QUICK)).err
    assert not (earlier / "cross_validation.csv").exists()
    assert (earlier / "config.yaml").read_text() == "# mine" and (earlier / "notes.txt").exists()


def test_a_model_of_format_1_still_predicts_the_same():
    folder = ROOT / "tests" / "format-1"
    model, expected = tfann.load(folder), json.loads((folder / "expected.json").read_text("utf-8"))
    found = model.predict(expected["rows"], interval=0.9)
    np.testing.assert_allclose(found, expected["predictions"], rtol=1e-9)
    assert model.solve(maximize="y")["answers"] and model.outcome["cross_validation"]
